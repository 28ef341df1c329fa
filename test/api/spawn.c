/* spawn.c - child jobs. Most scenarios are played by the parent and by its children. */
#include "test/api/scenario.h"

#include <unistd.h>

enum { CHILDREN = 3 };

static uint64_t spawn_copies(void)
{
    return spawn_scenario(command[1], CHILDREN);
}

static void meet_parents(void)
{
    rte_name parent = rte_parent(rte);
    for (uint32_t rank = 0; rank < describe(parent).job_size; rank++)
        check_card((rte_name){ parent.job, rank });
    CHECK_EQ(receive_number(parent), myself().job);
    OK(rte_send(rte, parent, 0, rte_self(rte)->host, strlen(rte_self(rte)->host) + 1, NULL));
}

static void meet_children(uint64_t job)
{
    CHECK_EQ(job >> 32, myself().job >> 32);
    for (uint32_t rank = 0; rank < CHILDREN; rank++) {
        rte_name child = { job, rank };
        char host[256];
        CHECK_EQ(describe(child).job_size, CHILDREN);
        check_card(child);
        send_number(child, job);
        OK(rte_receive(rte, child, 0, host, sizeof host, NULL, NULL));
        CHECK_TEXT(describe(child).host, host);
        CHECK_EQ(describe(child).nearness, strcmp(host, rte_self(rte)->host) ? 0 : RTE_SAME_HOST);
    }
}

/* Every rank of the first job spawns. */
SCENARIO(parent_and_children_meet)
{
    share_card();
    if (is_spawned())
        meet_parents();
    else
        meet_children(spawn_copies());
}

/* Rank 0 spawns; the other ranks only hear the id, and then the two jobs act as one group. */
SCENARIO(two_jobs_form_a_group)
{
    share_card();
    rte_name jobs[] = { { rte_parent(rte).job, RTE_ANY_RANK }, sibling(RTE_ANY_RANK) };
    if (!is_spawned()) {
        jobs[0].job = myself().job;
        jobs[1].job = my_rank == 0 ? spawn_copies() : 0;
        OK(rte_broadcast(rte, NULL, sibling(0), &jobs[1].job, sizeof jobs[1].job, NULL));
    }
    rte_block *blocks;
    uint32_t parents = describe((rte_name){ jobs[0].job, 0 }).job_size;
    OK(rte_allgather(rte, &(rte_group){ jobs, 2 }, &my_rank, sizeof my_rank, &blocks, NULL));
    for (uint32_t i = 0; i < parents + CHILDREN; i++) {
        rte_name member = { jobs[i >= parents].job, i >= parents ? i - parents : i };
        CHECK(same_name(blocks[i].from, member));
        CHECK_EQ(*(const uint32_t *)blocks[i].data, member.rank);
        check_card(member);
    }
    free(blocks);
}

SCENARIO(four_generations)
{
    uint64_t descendants = 0;
    if ((myself().job & UINT32_MAX) < 4)
        descendants = receive_number((rte_name){ spawn_scenario(command[1], 1), 0 });
    if (is_spawned())
        send_number(rte_parent(rte), descendants + 1);
    else
        CHECK_EQ(descendants, 3);
}

SCENARIO(a_child_that_never_fences_has_no_keys)
{
    uint64_t job;
    rte_value value;
    const char *script = "until [ -e go ]; do sleep 0.02; done";
    OK(rte_spawn(rte, JOB_OF(.argv = WORDS("sh", "-c", script), .count = 1), &job));
    rte_set_timeout(rte, A_MOMENT);
    RETURNS(RTE_ETIMEDOUT, rte_get(rte, (rte_name){ job, 0 }, "card", &value));
    rte_set_timeout(rte, RTE_FOREVER);
    write_file("go", "");
    RETURNS(RTE_ENOTFOUND, rte_get(rte, (rte_name){ job, 0 }, "card", &value));
    RETURNS(RTE_ELOST, rte_receive(rte, (rte_name){ job, 0 }, 0, NULL, 0, NULL, NULL));
}

SCENARIO(reports_its_setting)
{
    char directory[4 * KB];
    CHECK(getcwd(directory, sizeof directory));
    const char *colour = getenv("COLOUR"), *shape = getenv("SHAPE");
    printf("rank %u, program %u: %s %s in %s\n", my_rank, rte_self(rte)->app, colour ? colour : "-",
           shape ? shape : "-", strrchr(directory, '/') + 1);
}

/* The test makes the directory sub, and the program hidden in the argument's directory. */
SCENARIO(spawns_two_programs)
{
    rte_app_spec apps[] = {
        { .argv = WORDS(command[0], "reports_its_setting"),
          .count = 1,
          .env = WORDS("COLOUR=red") },
        { .argv = WORDS("hidden", "reports_its_setting"),
          .count = 2,
          .directory = "sub",
          .path = arguments[0] },
    };
    uint64_t job;
    OK(rte_spawn(rte, &(rte_job_spec){ .apps = apps, .app_count = COUNT(apps) }, &job));
    CHECK_EQ(describe((rte_name){ job, 2 }).app, 1);
}

static const char *unless_empty(const char *word)
{
    return *word ? word : NULL;
}

/* Spawns a job for each COUNT HOSTS MAP_BY of its arguments, and prints where the ranks are. */
SCENARIO(spawns_and_locates)
{
    for (char **words = arguments; my_rank == 0 && *words; words += 3) {
        rte_job_spec *spec =
            JOB_OF(.argv = WORDS("sh", "-c", "until [ -e go ]; do sleep 0.02; done"),
                   .count = (uint32_t)strtoul(words[0], NULL, 10), .hosts = unless_empty(words[1]));
        spec->map_by = unless_empty(words[2]);
        uint64_t job;
        rte_status status = rte_spawn(rte, spec, &job);
        if (status == RTE_ENOSLOTS) {
            printf("no slots\n");
            continue;
        }
        OK(status);
        uint32_t size = describe((rte_name){ job, 0 }).job_size;
        for (uint32_t rank = 0; rank < size; rank++)
            printf("%s%c", describe((rte_name){ job, rank }).host, rank + 1 < size ? ' ' : '\n');
    }
    OK(rte_barrier(rte, NULL, NULL));
    write_file("go", "");
}

/* Its arguments are a script for two children, their hosts or "", and maybe the parent's. */
SCENARIO(spawns_a_script)
{
    uint64_t job;
    OK(rte_spawn(rte,
                 JOB_OF(.argv = WORDS("sh", "-c", arguments[0]), .count = 2,
                        .hosts = unless_empty(arguments[1])),
                 &job));
    if (arguments[2])
        CHECK(execlp("sh", "sh", "-c", arguments[2], (char *)NULL) == 0);
}

SCENARIO(outlives_a_failed_child)
{
    uint64_t job;
    OK(rte_spawn(rte, JOB_OF(.argv = WORDS("sh", "-c", "exit 3"), .count = 1), &job));
    rte_ctx *leaving = rte;
    rte = NULL;
    RETURNS(RTE_ELOST, rte_finalize(leaving));
}

static void check_spawn_fails(rte_status status, const rte_job_spec *spec, const char *cause)
{
    uint64_t job;
    RETURNS(status, rte_spawn(rte, spec, &job));
    if (!strstr(rte_last_error(rte), cause))
        CHECK_TEXT(rte_last_error(rte), cause);
}

SCENARIO(failed_spawns)
{
    rte_app_spec half_good[] = { { .argv = WORDS("sleep", "600"), .count = 2 },
                                 { .argv = WORDS("no-such-program"), .count = 1 } };
    check_spawn_fails(RTE_ENOTFOUND, &(rte_job_spec){ .apps = half_good, .app_count = 2 },
                      "no-such-program");
    check_spawn_fails(RTE_ESYSTEM,
                      JOB_OF(.argv = WORDS("true"), .count = 1, .directory = "nowhere"), "nowhere");
    check_spawn_fails(RTE_ESYSTEM, JOB_OF(.argv = WORDS("/dev/null"), .count = 1), "/dev/null");
    check_spawn_fails(RTE_EINVAL, JOB_OF(.argv = WORDS("true"), .hosts = "n[1"), "n[1");
    check_spawn_fails(RTE_EINVAL, &(rte_job_spec){ half_good, 1, .map_by = "whim" }, "whim");
    check_spawn_fails(RTE_EINVAL, &(rte_job_spec){ half_good, 1, .bind_to = "whim" }, "whim");
    check_spawn_fails(RTE_EINVAL, JOB_OF(.count = 1), "");
    check_spawn_fails(RTE_EINVAL, &(rte_job_spec){ 0 }, "");
    spawn_scenario("is_alone", 1);
}

SCENARIO(spawns_on_a_missing_host)
{
    check_spawn_fails(RTE_ESYSTEM, JOB_OF(.argv = WORDS("true"), .count = 1, .hosts = "n99"),
                      "n99");
    spawn_scenario("is_alone", 1);
}

SCENARIO(answers_its_parent)
{
    share_card();
    send_number(rte_parent(rte), myself().job);
    leave();
    _exit(0); /* without a word */
}

static void spawn_in_turn(int count)
{
    while (count-- > 0) {
        rte_name child = { spawn_scenario("answers_its_parent", 1), 0 };
        CHECK_EQ(receive_number(child), child.job);
        RETURNS(RTE_ELOST, rte_receive(rte, child, 0, NULL, 0, NULL, NULL));
    }
}

/* Pauses twice for the test to take measurements. */
SCENARIO(a_thousand_spawns)
{
    announce();
    spawn_in_turn(100);
    write_file("warm", "");
    await_file("resume");
    spawn_in_turn(1000);
    write_file("done", "");
    await_file("go");
}
