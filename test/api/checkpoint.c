/* checkpoint.c - processes that save their states and get them back. */
#include "test/api/scenario.h"

#ifndef RTE_MINIMAL

#include <ctype.h>
#include <unistd.h>

/* Rank 0's state is the number of the round. The others have patterns that depend on it, of the
 * sizes that the arguments from the second on give in turn. */
static size_t state_size(void)
{
    size_t count = 0;
    while (arguments[1 + count])
        count++;
    return count ? strtoul(arguments[1 + (my_rank - 1) % count], NULL, 10) : 1000;
}

static size_t seed_of(uint32_t round)
{
    return my_rank + 17 * (size_t)round;
}

static rte_status save_round(uint32_t round)
{
    if (my_rank == 0)
        return rte_checkpoint(rte, &round, sizeof round);
    void *state = new_pattern(state_size(), seed_of(round));
    rte_status status = rte_checkpoint(rte, state_size() ? state : NULL, state_size());
    free(state);
    return status;
}

/* Returns 0 at the beginning. */
static uint32_t restore_round(void)
{
    uint32_t round = 0;
    size_t room = my_rank ? state_size() : sizeof round, size = 1;
    void *state = new_pattern(room, seed_of(0));
    rte_status status = rte_restore(rte, my_rank ? state : &round, room, &size);
    CHECK(status == RTE_OK || status == RTE_ENOTFOUND);
    OK(rte_broadcast(rte, NULL, sibling(0), &round, sizeof round, NULL));
    CHECK_EQ(status, round ? RTE_OK : RTE_ENOTFOUND);
    CHECK_EQ(size, round ? room : 0);
    CHECK(my_rank == 0 || has_pattern(state, room, seed_of(round)));
    free(state);
    if (my_rank == 0)
        printf("from round %u\n", round);
    return round;
}

static void hold_if_asked(void)
{
    if (!file_exists("hold"))
        return;
    announce();
    await_file("go");
}

/* Saves as many more rounds as its first argument says. */
SCENARIO(saves)
{
    uint32_t round = restore_round();
    for (unsigned long left = strtoul(arguments[0], NULL, 10); left > 0; left--)
        OK(save_round(++round));
    hold_if_asked();
}

/* The same, until there is no room or the rounds are over. It then saves a round of tiny states. */
SCENARIO(fills_the_disk)
{
    uint32_t round = restore_round();
    rte_status status = RTE_OK;
    while (status == RTE_OK && round < strtoul(arguments[0], NULL, 10))
        status = save_round(++round);
    RETURNS(RTE_ESYSTEM, status);
    CHECK(strstr(rte_last_error(rte), "No space left on device"));
    if (my_rank == 0)
        printf("round %u failed\n", round);
    hold_if_asked();
    OK(rte_checkpoint(rte, "x", 1));
}

SCENARIO(has_nowhere_to_save)
{
    char state[] = "as it was";
    size_t size = 1;
    RETURNS(RTE_ENOTFOUND, rte_restore(rte, state, sizeof state, &size));
    CHECK_TEXT(state, "as it was");
    CHECK_EQ(size, 0);
    for (int turn = 0; turn < 20; turn++) {
        RETURNS(RTE_ENOTFOUND, rte_checkpoint(rte, state, sizeof state));
        bool wanted = true;
        OK(rte_checkpoint_wanted(rte, &wanted));
        CHECK(!wanted);
    }
}

SCENARIO(spawns_a_job_that_cannot_save)
{
    OK(rte_checkpoint(rte, NULL, 0));
    if (my_rank == 0)
        spawn_scenario("has_nowhere_to_save", 1);
}

SCENARIO(asks_for_the_size_first)
{
    char state[8] = "";
    size_t size;
    RETURNS(RTE_EINVAL, rte_checkpoint(rte, NULL, 1));
    RETURNS(RTE_EINVAL, rte_restore(rte, NULL, 1, &size));
    if (rte_restore(rte, NULL, 0, &size) == RTE_ENOTFOUND) {
        OK(rte_checkpoint(rte, "seven", 6));
        return;
    }
    CHECK_EQ(size, 6);
    RETURNS(RTE_EINVAL, rte_restore(rte, state, 5, &size));
    CHECK_TEXT(state, "");
    OK(rte_restore(rte, state, sizeof state, &size));
    CHECK_EQ(size, 6);
    CHECK_TEXT(state, "seven");
    printf("restored\n");
}

/* Its argument is the rank that does. */
SCENARIO(one_leaves_without_saving)
{
    OK(rte_checkpoint(rte, "first", 5));
    if (my_rank != strtoul(arguments[0], NULL, 10))
        RETURNS(RTE_ELOST, rte_checkpoint(rte, "second", 6));
}

/* Saves twice, each time when it is asked. All must be asked in the same turn. */
SCENARIO(saves_when_asked)
{
    announce();
    for (uint32_t turn = 0, round = 0; round < 2; turn++) {
        bool wanted;
        OK(rte_checkpoint_wanted(rte, &wanted));
        bool first_wanted = wanted;
        OK(rte_broadcast(rte, NULL, sibling(0), &first_wanted, sizeof wanted, NULL));
        CHECK_EQ(wanted, first_wanted);
        CHECK(!wanted || file_exists(round ? "asked.2" : "asked.1"));
        if (wanted) {
            OK(rte_checkpoint(rte, NULL, 0));
            round++;
            turn = 0;
        }
        if (turn == 10 && my_rank == 0)
            write_file(round ? "calm.2" : "calm.1", "");
        usleep(1000);
    }
}

/* Saves nothing of note, and prints what a restart must keep. */
SCENARIO(tells_its_command)
{
    OK(rte_checkpoint(rte, NULL, 0));
    const char *word = getenv("WORD");
    char directory[4 * KB];
    CHECK(getcwd(directory, sizeof directory));
    printf("rank %u of %u, program %u, on %s in %s, WORD=%s:", my_rank, job_size,
           rte_self(rte)->app, rte_self(rte)->host, strrchr(directory, '/') + 1, word ? word : "");
    for (char **argument = arguments; *argument; argument++) {
        printf(" <");
        for (const char *at = *argument; *at; at++)
            printf(isprint((unsigned char)*at) ? "%c" : "%%%02x", (unsigned char)*at);
        printf(">");
    }
    printf("\n");
}

#endif
