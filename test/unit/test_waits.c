/* test_waits.c - who waits for whom, from sightings that are made up. */
#include "internal/launcher/waits.h"
#include "test/unit/check.h"

#ifndef RTE_MINIMAL

#include <stdio.h>

#define CYCLE "a cycle of waits, and so a deadlock unless a message is on its way: "

enum { MOST_RANKS = 100000, JOB = 1 };

static rte_member hosts[] = { { .name = "n1" }, { .name = "n2" } };
static rte_daemon launcher = { .members = hosts, .router.size = 2 };
static uint32_t host_of[MOST_RANKS];
static rte_sighting ranks[MOST_RANKS];
static rte_job job;
static char said[4096];

/* The ranks sleep on n1 and n2 in turn, with pids from 100. */
static void begin(uint32_t size)
{
    job = (rte_job){
        .daemon = &launcher, .number = JOB, .id = JOB, .size = size, .daemons = host_of
    };
    for (uint32_t rank = 0; rank < size; rank++) {
        host_of[rank] = rank % 2;
        ranks[rank] = (rte_sighting){ true, (pid_t)(100 + rank), .process.state = 'S' };
    }
}

static void enter(uint32_t rank, rte_activity call, uint32_t number)
{
    ranks[rank].wait = (rte_wait_note){ call, RTE_ON_TREE, number, { 0 } };
    ranks[rank].entered[RTE_ON_TREE] = number;
}

static void await_peer(uint32_t rank, rte_activity call, uint32_t peer)
{
    ranks[rank].wait = (rte_wait_note){ call, RTE_NO_SERIES, RTE_ANY_TAG, { JOB, peer } };
}

static void keep_line(void *context, const char *line)
{
    (void)context;
    size_t used = strlen(said);
    assert_true(used + strlen(line) + 1 < sizeof said);
    snprintf(said + used, sizeof said - used, "%s\n", line);
}

static const char *description(void)
{
    *said = '\0';
    bool any = rte_describe_waits(&job, ranks, keep_line, NULL);
    assert_int_equal(any, *said != '\0');
    return said;
}

static const char *cycle(void)
{
    const char *line = strstr(description(), CYCLE);
    return line ? line + strlen(CYCLE) : "";
}

static void test_nothing_is_said_if_nobody_waits(void **state)
{
    (void)state;
    begin(3);
    assert_string_equal(description(), "");
}

static void test_a_few_who_are_missing_are_described_and_more_are_listed(void **state)
{
    (void)state;
    begin(5);
    enter(0, RTE_IN_FENCE, 1);
    assert_string_equal(description(), "rank 0 waits in a fence for ranks 1-4, such as rank 1 "
                                       "(n2, pid 101, sleeping)\n");
    enter(1, RTE_IN_FENCE, 1);
    ranks[2].process.state = 'T';
    ranks[3] = (rte_sighting){ 0 };
    ranks[4] = (rte_sighting){ .answered = true };
    assert_string_equal(description(),
                        "ranks 0-1 wait in a fence for rank 2 (n1, pid 102, stopped), "
                        "rank 3 (n2, no answer) and rank 4 (n1, starting)\n");
}

static void test_a_silent_host_is_not_taken_for_one_where_nobody_waits(void **state)
{
    (void)state;
    begin(4);
    ranks[1] = ranks[3] = (rte_sighting){ 0 };
    assert_string_equal(description(), "nothing is known of ranks 1, 3: n2 does not answer\n");
}

static void test_the_count_of_collectives_may_wrap(void **state)
{
    (void)state;
    begin(3);
    enter(0, RTE_IN_BARRIER, 0);
    ranks[1].entered[RTE_ON_TREE] = 1;
    ranks[2].entered[RTE_ON_TREE] = UINT32_MAX;
    assert_string_equal(description(),
                        "rank 0 waits in a barrier for rank 2 (n1, pid 102, sleeping)\n");
}

static void test_a_rank_whose_call_is_unread_does_not_wait_for_itself(void **state)
{
    (void)state;
    begin(2);
    enter(0, RTE_IN_ALLGATHER, 1);
    ranks[0].entered[RTE_ON_TREE] = 0;
    assert_string_equal(description(),
                        "rank 0 waits in an allgather for rank 1 (n2, pid 101, sleeping)\n");
}

static void test_the_members_of_a_list_wait_for_whom_its_first_does(void **state)
{
    (void)state;
    begin(3);
    await_peer(0, RTE_IN_BARRIER, 2);
    await_peer(1, RTE_IN_BARRIER, 0);
    assert_string_equal(description(),
                        "ranks 0-1 wait in a barrier for rank 2 (n1, pid 102, sleeping)\n");
    ranks[1].wait.number = 5; /* another list */
    assert_non_null(strstr(description(), "rank 1 waits in a barrier for rank 0 "));
}

static void test_a_peer_that_does_not_exist_is_harmless(void **state)
{
    (void)state;
    begin(1);
    await_peer(0, RTE_IN_BARRIER, 4000000000U);
    assert_string_equal(description(), "rank 0 waits in a barrier for rank 4000000000 of job 1\n");
}

static void test_a_cycle_leaves_out_those_who_only_wait_for_it(void **state)
{
    (void)state;
    begin(3);
    await_peer(0, RTE_IN_RECEIVE, 1);
    await_peer(1, RTE_IN_SEND, 2);
    assert_string_equal(cycle(), "");
    await_peer(2, RTE_IN_RECEIVE, 1);
    assert_string_equal(cycle(), "rank 1 -> rank 2 -> rank 1\n");
    await_peer(2, RTE_IN_RECEIVE, 2);
    assert_string_equal(cycle(), "rank 2 -> rank 2\n");
}

static void test_a_cycle_may_pass_through_any_rank_that_a_collective_lacks(void **state)
{
    (void)state;
    begin(5);
    enter(0, RTE_IN_BARRIER, 1);
    enter(4, RTE_IN_BARRIER, 1);
    await_peer(1, RTE_IN_RECEIVE, 3);
    await_peer(2, RTE_IN_SEND, 1);
    assert_string_equal(cycle(), "");
    await_peer(2, RTE_IN_RECEIVE, 4);
    assert_string_equal(cycle(), "rank 2 -> rank 4 -> rank 2\n");
}

static void test_a_long_ring_takes_twelve_lines(void **state)
{
    (void)state;
    begin(MOST_RANKS);
    for (uint32_t rank = 0; rank < MOST_RANKS; rank++)
        await_peer(rank, RTE_IN_RECEIVE, (rank + 1) % MOST_RANKS);
    size_t lines = 0;
    for (const char *at = description(); *at; at++)
        lines += *at == '\n';
    assert_int_equal(lines, 12);
    assert_non_null(strstr(said, "\nand 99990 more wait\n"));
    assert_non_null(strstr(said, " -> rank 15 -> 99984 more -> rank 0\n"));
}

static void test_scattered_ranks_take_one_short_line(void **state)
{
    (void)state;
    begin(MOST_RANKS);
    for (uint32_t rank = 0; rank < MOST_RANKS; rank += 2)
        enter(rank, RTE_IN_BARRIER, 1);
    assert_string_equal(description(),
                        "ranks 0, 2, 4, 6, 8, 10, 12, 14 and 49992 more wait in a barrier for "
                        "ranks 1, 3, 5, 7, 9, 11, 13, 15 and 49992 more, "
                        "such as rank 1 (n2, pid 101, sleeping)\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_nothing_is_said_if_nobody_waits),
        cmocka_unit_test(test_a_few_who_are_missing_are_described_and_more_are_listed),
        cmocka_unit_test(test_a_silent_host_is_not_taken_for_one_where_nobody_waits),
        cmocka_unit_test(test_the_count_of_collectives_may_wrap),
        cmocka_unit_test(test_a_rank_whose_call_is_unread_does_not_wait_for_itself),
        cmocka_unit_test(test_the_members_of_a_list_wait_for_whom_its_first_does),
        cmocka_unit_test(test_a_peer_that_does_not_exist_is_harmless),
        cmocka_unit_test(test_a_cycle_leaves_out_those_who_only_wait_for_it),
        cmocka_unit_test(test_a_cycle_may_pass_through_any_rank_that_a_collective_lacks),
        cmocka_unit_test(test_a_long_ring_takes_twelve_lines),
        cmocka_unit_test(test_scattered_ranks_take_one_short_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
    return 0;
}

#endif
