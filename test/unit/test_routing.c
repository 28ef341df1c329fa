/* test_routing.c - the tree's arithmetic against a tree that is dealt out, and the route table.
 *
 * routing.c is compiled in, so that a file which includes this one can choose the tree.
 */
#include "routing.c" // NOLINT(bugprone-suspicious-include)

#include "test/unit/check.h"

/* Enough for a partial third level at radix 64. */
enum { SIZE = 5000, FAMILY = 7, OTHER_FAMILY = 8 };

#define JOB RTE_JOB_ID(FAMILY, 1)
#define FOREIGN_JOB RTE_JOB_ID(OTHER_FAMILY, 1)

/* The model: each daemon's parent, found without arithmetic. */
static uint32_t parents[SIZE];

/* In each round some daemons take children in turn. In a binomial tree all that exist take one; in
 * a radix tree those of the last level take RTE_RADIX. */
static int build_model(void **state)
{
    (void)state;
    parents[0] = RTE_NONE;
    for (uint32_t first = 0, next = 1; next < SIZE;) {
        uint32_t end = next;
#ifdef RTE_ROUTING_BINOMIAL
        uint32_t turns = 1, first_of_next_round = 0;
#else
        uint32_t turns = RTE_RADIX, first_of_next_round = end;
#endif
        for (uint32_t turn = 0; turn < turns; turn++)
            for (uint32_t parent = first; parent < end && next < SIZE; parent++)
                parents[next++] = parent;
        first = first_of_next_round;
    }
    return 0;
}

static bool is_below_in_model(uint32_t daemon, uint32_t top)
{
    while (daemon != top && daemon != RTE_NONE)
        daemon = parents[daemon];
    return daemon == top;
}

static uint32_t distance_in_model(uint32_t from, uint32_t to)
{
    uint32_t hops = 0;
    for (; !is_below_in_model(to, from); from = parents[from])
        hops++;
    for (; to != from; to = parents[to])
        hops++;
    return hops;
}

/* Favours the top of the tree, where most daemons have others below them. */
static uint32_t draw_daemon(uint64_t *seed)
{
    return draw(seed, (SIZE >> draw(seed, 12)));
}

static rte_router router_of(uint32_t self)
{
    return (rte_router){ .family = FAMILY, .self = self, .size = SIZE };
}

/* The tree */

static void test_the_first_daemons_have_the_parents_in_the_picture(void **state)
{
    (void)state;
#ifdef RTE_ROUTING_BINOMIAL
    /* 0 -> {1, 2, 4, 8}, 1 -> {3, 5, 9}, 2 -> {6, 10}, 3 -> {7} */
    static const uint32_t picture[] = { RTE_NONE, 0, 0, 1, 0, 1, 2, 3, 0, 1, 2 };
    assert_string_equal(RTE_TREE_NAME, "binomial");
#elif RTE_RADIX == 2
    /* 0 -> {1, 2}, 1 -> {3, 5}, 2 -> {4, 6}, 3 -> {7, 11}, 4 -> {8}, 5 -> {9}, 6 -> {10} */
    static const uint32_t picture[] = { RTE_NONE, 0, 0, 1, 2, 1, 2, 3, 4, 5, 6, 3 };
    assert_string_equal(RTE_TREE_NAME, "radix 2");
#else
    /* 0 -> {1 .. RTE_RADIX}, and the next goes to 1 */
    static const uint32_t picture[] = { RTE_NONE, [RTE_RADIX + 1] = 1 };
    assert_true(rte_starts_with(RTE_TREE_NAME, "radix "));
#endif
    for (uint32_t daemon = 0; daemon < RTE_COUNT(picture); daemon++)
        assert_int_equal(rte_tree_parent(daemon), picture[daemon]);
}

static void test_every_parent_is_the_one_that_dealing_gives(void **state)
{
    (void)state;
    for (uint32_t daemon = 0; daemon < SIZE; daemon++)
        assert_int_equal(rte_tree_parent(daemon), parents[daemon]);
}

static void test_each_daemon_is_a_child_once_in_a_tree_of_any_size(void **state)
{
    (void)state;
    for (uint32_t size = 1; size <= SIZE; size += 1 + size / 70) {
        uint32_t children_so_far[SIZE] = { 0 };
        for (uint32_t child = 1; child < size; child++) {
            uint32_t parent = parents[child];
            assert_int_equal(rte_tree_child(parent, children_so_far[parent]++, size), child);
        }
        for (uint32_t daemon = 0; daemon < size; daemon++)
            assert_int_equal(rte_tree_child(daemon, children_so_far[daemon], size), RTE_NONE);
    }
}

static void test_the_arithmetic_does_not_wrap_round_in_the_largest_tree(void **state)
{
    (void)state;
    uint32_t size = UINT32_MAX, last = size - 1, parent = rte_tree_parent(last), index = 0;
    while (rte_tree_child(parent, index, size) < last)
        index++;
    assert_int_equal(rte_tree_child(parent, index, size), last);
    assert_int_equal(rte_tree_child(last, 0, size), RTE_NONE);
    assert_int_equal(rte_tree_child(0, UINT32_MAX, size), RTE_NONE);
}

static void test_below_means_on_the_way_to_the_root(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int trial = 0; trial < 50000; trial++) {
        uint32_t daemon = draw_daemon(&seed), top = draw_daemon(&seed);
        assert_int_equal(rte_route_is_below(&(rte_router){ .size = RTE_NONE }, daemon, top),
                         is_below_in_model(daemon, top));
    }
}

/* Routes between daemons */

static void assert_routes_follow_the_model(rte_router *router)
{
    uint64_t seed = 2;
    for (int trial = 0; trial < 5000; trial++) {
        uint32_t at = draw_daemon(&seed), to = draw_daemon(&seed);
        assert_int_equal(rte_route_parent(router, at), parents[at]);
        assert_int_equal(rte_route_is_below(router, to, at), is_below_in_model(to, at));
        for (uint32_t hops = distance_in_model(at, to); hops > 0; hops--) {
            router->self = at;
            at = rte_route_next_hop(router, to);
            assert_int_equal(distance_in_model(router->self, at), 1);
        }
        assert_int_equal(at, to);
    }
}

static void test_next_hops_take_the_shortest_way_along_the_tree(void **state)
{
    (void)state;
    rte_router router = router_of(0);
    assert_routes_follow_the_model(&router);
}

static void test_an_adopted_daemon_moves_to_the_launcher_with_all_below_it(void **state)
{
    (void)state;
    rte_router router = router_of(0);
    for (uint32_t daemon = 3; daemon < SIZE; daemon += 7) {
        assert_true(rte_route_adopt(&router, daemon));
        parents[daemon] = 0;
    }
    assert_routes_follow_the_model(&router);
    rte_router_clear(&router);
}

static void test_wildcard_routes_do_not_bend_the_tree(void **state)
{
    (void)state;
    rte_router router = router_of(0);
    assert_true(rte_route_update(&router, RTE_DEFAULT_ROUTE, 0));
    assert_true(rte_route_update(&router, RTE_WHOLE_FAMILY(FAMILY), 0));
    assert_routes_follow_the_model(&router);
    rte_router_clear(&router);
}

/* The route table */

/* Routes that all lead {FOREIGN_JOB, 5} somewhere: the closest match to 10, the next to 11, ... */
static const rte_name *add_overlapping_routes(rte_router *router)
{
    static rte_name patterns[5];
    patterns[0] = (rte_name){ FOREIGN_JOB, 5 };
    patterns[1] = (rte_name){ FOREIGN_JOB, RTE_ANY_RANK };
    patterns[2] = (rte_name){ RTE_ANY_JOB, 5 };
    patterns[3] = RTE_WHOLE_FAMILY(OTHER_FAMILY);
    patterns[4] = RTE_DEFAULT_ROUTE;
    for (uint32_t i = 0; i < RTE_COUNT(patterns); i++)
        assert_true(rte_route_update(router, patterns[i], 10 + i));
    return patterns;
}

static void test_the_closest_match_wins_until_it_is_deleted(void **state)
{
    (void)state;
    rte_router router = router_of(0);
    const rte_name *patterns = add_overlapping_routes(&router);
    for (uint32_t i = 0; i < 5; i++) {
        assert_int_equal(rte_route_lookup(&router, patterns[0]), 10 + i);
        rte_route_delete(&router, patterns[i]);
    }
    assert_int_equal(rte_route_lookup(&router, patterns[0]), RTE_NONE);
    rte_router_clear(&router);
}

static void test_a_pattern_matches_only_what_it_names(void **state)
{
    (void)state;
    rte_router router = router_of(0);
    add_overlapping_routes(&router);
    assert_int_equal(rte_route_lookup(&router, (rte_name){ FOREIGN_JOB, 6 }), 11);
    assert_int_equal(rte_route_lookup(&router, (rte_name){ JOB, 5 }), 12);
    assert_int_equal(rte_route_lookup(&router, (rte_name){ RTE_JOB_ID(OTHER_FAMILY, 2), 6 }), 13);
    assert_int_equal(rte_route_lookup(&router, (rte_name){ JOB, 6 }), 14);
    rte_router_clear(&router);
}

static void test_an_update_replaces_a_route_and_a_second_delete_is_harmless(void **state)
{
    (void)state;
    rte_router router = router_of(0);
    rte_name name = { FOREIGN_JOB, 0 };
    assert_true(rte_route_update(&router, name, 3));
    assert_true(rte_route_update(&router, name, 0));
    assert_int_equal(rte_route_lookup(&router, name), 0);
    for (int times = 0; times < 2; times++) {
        rte_route_delete(&router, name);
        assert_int_equal(rte_route_lookup(&router, name), RTE_NONE);
    }
    rte_router_clear(&router);
}

/* Routes to processes */

/* The daemon that takes a process's messages, or RTE_NONE for a no-route error. */
static uint32_t daemon_for(const rte_router *router, uint64_t job, uint32_t rank)
{
    uint32_t daemon;
    rte_status status = rte_route_to(router, (rte_name){ job, rank }, &daemon);
    assert_int_equal(status, daemon == RTE_NONE ? RTE_ENOROUTE : RTE_OK);
    return daemon;
}

static void test_a_process_is_reached_at_its_host_while_its_job_lasts(void **state)
{
    (void)state;
    rte_router router = router_of(1);
    static const uint32_t hosts[] = { 4, 1, 0 };
    assert_true(rte_route_add_job(&router, JOB, hosts, RTE_COUNT(hosts)));
    for (uint32_t rank = 0; rank < RTE_COUNT(hosts); rank++)
        assert_int_equal(daemon_for(&router, JOB, rank), hosts[rank]);
    rte_route_remove_job(&router, JOB);
    assert_int_equal(daemon_for(&router, JOB, 0), RTE_NONE);
    rte_router_clear(&router);
}

static void test_an_unknown_process_or_family_has_no_route(void **state)
{
    (void)state;
    rte_router router = router_of(0);
    static const uint32_t host = 4;
    assert_true(rte_route_add_job(&router, JOB, &host, 1));
    assert_int_equal(daemon_for(&router, JOB, 1), RTE_NONE);
    assert_int_equal(daemon_for(&router, RTE_JOB_ID(FAMILY, 2), 0), RTE_NONE);
    assert_int_equal(daemon_for(&router, FOREIGN_JOB, 0), RTE_NONE);

    /* A default route is for jobs that we do not know, not for ranks that we know do not exist. */
    assert_true(rte_route_update(&router, RTE_DEFAULT_ROUTE, 9));
    assert_int_equal(daemon_for(&router, FOREIGN_JOB, 0), 9);
    assert_int_equal(daemon_for(&router, JOB, 0), host);
    assert_int_equal(daemon_for(&router, JOB, 1), RTE_NONE);
    rte_router_clear(&router);
}

static void assert_census(const rte_router *router, uint32_t rank, rte_census expected)
{
    rte_census census = { 0 };
    assert_true(rte_route_census(router, (rte_name){ JOB, rank }, &census));
    assert_int_equal(census.total, expected.total);
    assert_int_equal(census.below, expected.below);
}

static void test_a_census_counts_the_ranks_on_and_below_a_daemon(void **state)
{
    (void)state;
    uint64_t seed = 3;
    uint32_t hosts[200];
    for (uint32_t rank = 0; rank < RTE_COUNT(hosts); rank++)
        hosts[rank] = draw_daemon(&seed);
    for (uint32_t self = 0; self < 20; self++) {
        rte_router router = router_of(self);
        assert_true(rte_route_add_job(&router, JOB, hosts, RTE_COUNT(hosts)));
        rte_census whole = { .total = RTE_COUNT(hosts) };
        for (uint32_t rank = 0; rank < whole.total; rank++) {
            bool below = is_below_in_model(hosts[rank], self);
            assert_census(&router, rank, (rte_census){ 1, below });
            whole.below += below;
        }
        assert_census(&router, RTE_ANY_RANK, whole);
        assert_false(rte_route_census(&router, (rte_name){ JOB, whole.total }, &whole));
        assert_false(rte_route_census(&router, (rte_name){ FOREIGN_JOB, RTE_ANY_RANK }, &whole));
        rte_router_clear(&router);
    }
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup(name, build_model)
    const struct CMUnitTest tests[] = {
        TEST(test_the_first_daemons_have_the_parents_in_the_picture),
        TEST(test_every_parent_is_the_one_that_dealing_gives),
        TEST(test_each_daemon_is_a_child_once_in_a_tree_of_any_size),
        TEST(test_the_arithmetic_does_not_wrap_round_in_the_largest_tree),
        TEST(test_below_means_on_the_way_to_the_root),
        TEST(test_next_hops_take_the_shortest_way_along_the_tree),
        TEST(test_an_adopted_daemon_moves_to_the_launcher_with_all_below_it),
        TEST(test_wildcard_routes_do_not_bend_the_tree),
        TEST(test_the_closest_match_wins_until_it_is_deleted),
        TEST(test_a_pattern_matches_only_what_it_names),
        TEST(test_an_update_replaces_a_route_and_a_second_delete_is_harmless),
        TEST(test_a_process_is_reached_at_its_host_while_its_job_lasts),
        TEST(test_an_unknown_process_or_family_has_no_route),
        TEST(test_a_census_counts_the_ranks_on_and_below_a_daemon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
