/* test_map.c - what one command line cannot show: further jobs, unlike hosts, who is asked what. */
#include "internal/placement/cluster.h"
#include "internal/placement/hostlist.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* A launcher on "head". A host whose name starts with "big" has 8 cores, and any other 4. */
typedef struct world {
    rte_cluster *cluster;
    rte_placement jobs[8];
    size_t job_count;
    unsigned rounds, hosts_asked;
    rte_pool pool;
    rte_error error;
} world;

static bool is_head(void *context, const char *name)
{
    (void)context;
    return strcmp(name, "head") == 0 || strcmp(name, "localhost") == 0;
}

static int make_world(void **state)
{
    world *w = *state = calloc(1, sizeof *w);
    return !w || !(w->cluster = rte_cluster_new("head", is_head, NULL));
}

static int free_world(void **state)
{
    world *w = *state;
    for (size_t i = 0; i < w->job_count; i++)
        rte_pool_clear(&w->jobs[i].pool);
    rte_pool_clear(&w->pool);
    rte_cluster_free(w->cluster);
    free(w);
    return 0;
}

static void describe(world *w, uint32_t host, const char *synthetic, rte_topology_use use)
{
    char *text;
    assert_int_equal(rte_topology_imagine(synthetic, use, &text, &w->error), RTE_OK);
    assert_int_equal(rte_cluster_describe(w->cluster, host, text, &w->error), RTE_OK);
    free(text);
}

static void answer_round(world *w, const rte_spec *spec)
{
    assert_true(++w->rounds < 10);
    for (uint32_t i = 0; i < rte_cluster_size(w->cluster); i++) {
        const rte_host *host = rte_cluster_host(w->cluster, i);
        if (host->wants_topology) {
            w->hosts_asked++;
            describe(w, i, rte_starts_with(host->name, "big") ? "core:8 pu:1" : "core:4 pu:1",
                     rte_map_wants_devices(spec) ? RTE_TOPOLOGY_DEVICES : RTE_TOPOLOGY_CPUS);
        }
    }
}

/* Maps a job, and returns its first ranks as words like "a" or "a/0-1", or else the message. */
static const char *map(world *w, const char *host_file, uint32_t count, rte_policy policy)
{
    rte_spec spec = { .apps = &(rte_app){ .count = count }, .app_count = 1, .policy = policy };
    if (host_file)
        assert_int_equal(rte_hostlist_parse_file(&spec.hosts, "f", host_file, &w->pool, &w->error),
                         RTE_OK);
    rte_placement *job = &w->jobs[w->job_count];
    rte_status status;
    while ((status = rte_map(w->cluster, &spec, job, &w->error)) == RTE_EAGAIN)
        answer_round(w, &spec);
    if (status != RTE_OK)
        return w->error.text;
    w->job_count++;
    const char *words = "";
    for (uint32_t rank = 0; rank < RTE_MIN(job->size, 20); rank++) {
        rte_place place = job->places[rank];
        const char *cpus = place.seat == RTE_NONE ? NULL : job->seats[place.seat].cpus;
        words = rte_pool_format(&w->pool, "%s%s%s%s%s", words, rank ? " " : "",
                                rte_cluster_host(w->cluster, place.host)->name, cpus ? "/" : "",
                                cpus ? cpus : "");
    }
    return words;
}

static const rte_policy plain = { 0 }, crowded = { .oversubscribe = true },
                        bound = { .bind_to = "core" }, by_node = { .map_by = "node" };

static void test_a_plain_launch_asks_for_no_topology(void **state)
{
    world *w = *state;
    assert_string_equal(map(w, NULL, 5, plain), "head head head head head");
    assert_int_equal(w->jobs[0].universe, 0);
    assert_string_equal(map(w, "a:2\nb:2", 3, plain), "a a b");
    assert_string_equal(map(w, "c\nd\ne", 3, by_node), "c d e");
    assert_string_equal(map(w, "f:2", 2, (rte_policy){ .map_by = "numa", .bind_to = "none" }),
                        "f f");
    assert_int_equal(w->hosts_asked, 0);
}

static void test_a_small_job_asks_few_of_many_hosts(void **state)
{
    world *w = *state;
    assert_string_equal(map(w, "n[1-1000]", 2, plain), "n1 n1");
    assert_int_equal(w->rounds, 1);
    assert_int_equal(w->hosts_asked, 1);
}

static void test_a_large_job_asks_just_its_own_hosts_in_two_rounds(void **state)
{
    world *w = *state;
    map(w, "n[1-1000]", 2000, bound);
    assert_int_equal(w->jobs[0].size, 2000);
    assert_int_equal(w->rounds, 2);
    assert_int_equal(w->hosts_asked, 500);
    assert_ptr_equal(w->cluster->machines[1]->hardware, w->cluster->machines[500]->hardware);
    assert_int_equal(w->jobs[0].seat_count, 4);
}

static void test_hosts_that_run_out_of_cores_cost_one_more_round(void **state)
{
    world *w = *state;
    map(w, "n[1-1000]:64", 1600, (rte_policy){ .map_by = "slot:PE=2" });
    assert_int_equal(w->rounds, 2);
    assert_int_equal(w->hosts_asked, 800);
}

static void test_each_host_has_its_own_size(void **state)
{
    world *w = *state;
    assert_string_equal(map(w, "a\nbig", 0, (rte_policy){ .map_by = "node:PE=2" }),
                        "a/0-1 big/0-1 a/2-3 big/2-3 big/4-5 big/6-7");
    assert_int_equal(w->rounds, 1);
    assert_int_equal(w->jobs[0].universe, 12);
}

static void test_a_further_job_starts_at_the_bookmark(void **state)
{
    world *w = *state;
    assert_string_equal(map(w, "a:2\nhead:2\nc:2", 3, plain), "a a head");
    rte_map_release(w->cluster, &w->jobs[0], 0);
    assert_string_equal(map(w, NULL, 1, plain), "head");
    assert_string_equal(map(w, NULL, 3, plain), "c c a");
    assert_non_null(strstr(map(w, NULL, 1, plain), "not enough slots"));
}

static void test_when_all_are_full_the_least_overloaded_is_next(void **state)
{
    world *w = *state;
    assert_string_equal(map(w, "a:1\nb:1\nc:1 max_slots=2", 4, crowded), "a a b c");
    assert_string_equal(map(w, NULL, 1, crowded), "b");
    assert_string_equal(map(w, NULL, 1, crowded), "c");
    assert_string_equal(map(w, NULL, 4, crowded), "a a b b");
}

static void test_cores_come_back_when_ranks_end(void **state)
{
    world *w = *state;
    assert_string_equal(map(w, "a", 4, bound), "a/0 a/1 a/2 a/3");
    rte_map_release(w->cluster, &w->jobs[0], 1);
    rte_map_release(w->cluster, &w->jobs[0], 3);
    assert_string_equal(map(w, NULL, 1, (rte_policy){ .map_by = "slot:PE=2" }), "a/1,3");
}

static void test_a_refusal_takes_nothing(void **state)
{
    world *w = *state;
    assert_non_null(strstr(map(w, "a:6\nb:1", 6, bound), "not enough cores on a"));
    assert_string_equal(map(w, "a:4", 0, bound), "a/0 a/1 a/2 a/3");
    assert_int_equal(w->jobs[0].universe, 4);
}

static void test_a_known_host_keeps_its_slots(void **state)
{
    world *w = *state;
    assert_string_equal(map(w, "a:3", 1, plain), "a");
    assert_string_equal(map(w, "A:1", 2, plain), "a a");
    assert_string_equal(map(w, "a:9\nb:1", 0, plain), "b");
}

static void test_a_lost_host_is_skipped(void **state)
{
    world *w = *state;
    assert_string_equal(map(w, "a:2\nb:2", 1, plain), "a");
    rte_cluster_host(w->cluster, 1)->lost = true;
    assert_string_equal(map(w, NULL, 0, plain), "b b");
    assert_non_null(strstr(map(w, "a", 1, crowded), "is lost"));
}

static void test_aliases_are_one_host_under_the_first_name(void **state)
{
    world *w = *state;
    assert_string_equal(map(w, "localhost:1\nb:1\nhead:1", 0, plain), "localhost localhost b");
    assert_int_equal(w->jobs[0].places[0].host, 0);
    assert_non_null(strstr(map(w, "me@c\nyou@c", 1, plain), "two users"));
}

static void test_daemons_are_numbered_as_they_are_needed(void **state)
{
    world *w = *state;
    map(w, "a:1\nb:1", 1, plain);
    assert_int_equal(rte_cluster_enlist(w->cluster, 2), 1);
    assert_int_equal(rte_cluster_enlist(w->cluster, 0), 0);
    assert_int_equal(rte_cluster_enlist(w->cluster, 2), 1);
    assert_int_equal(rte_cluster_daemon_count(w->cluster), 2);
    assert_int_equal(rte_cluster_host_of_daemon(w->cluster, 1), 2);
}

static void test_a_seat_has_os_indexes_and_its_objects(void **state)
{
    world *w = *state;
    describe(w, 0, "pack:2 numa:1 core:2 pu:2(indexes=0,4,1,5,2,6,3,7)", RTE_TOPOLOGY_CPUS);
    assert_string_equal(map(w, NULL, 2, (rte_policy){ .map_by = "package", .bind_to = "core" }),
                        "head/0,4 head/2,6");
    const rte_seat *seat = &w->jobs[0].seats[w->jobs[0].places[1].seat];
    assert_string_equal(seat->pus, "4-5");
    assert_int_equal(seat->core, 2);
    assert_int_equal(seat->numa, 1);
    assert_int_equal(seat->package, 1);
    assert_string_equal(map(w, NULL, 1, (rte_policy){ .map_by = "package" }), "head/0-1,4-5");
    assert_int_equal(w->jobs[1].seats[0].core, RTE_NONE);
}

#ifndef RTE_MINIMAL
static void test_a_host_is_asked_again_for_its_devices(void **state)
{
    world *w = *state;
    assert_string_equal(map(w, "a", 1, bound), "a/0");
    rte_policy with_nics = { .bind_to = "core",
                             .device_files = { (const char *[]){ "f", "[default]" }, 2 } };
    assert_string_equal(map(w, NULL, 1, with_nics), "a/1");
    assert_int_equal(w->hosts_asked, 2);
}
#endif

static void test_a_damaged_topology_is_refused(void **state)
{
    world *w = *state;
    const char *good = "2 0 1 1 0 1 0 1 0 0 0 0 2 0 1 2 0 1 1 eth0 1 2 0 2";
    const char *bad[] = { "",
                          "<?xml",
                          "99999 0",
                          "2 0 1 1 0 1 0 1 0 0 0 0 2 0 1 2 0",
                          "2 0 1 1 0 1 0 1 0 0 0 0 2 0 2 2 0 1",
                          "2 0 1 1 0 1 0 1 0 0 0 0 2 1 0 2 0 1",
                          "2 0 1 1 0 1 0 1 0 0 0 0 0 2 0 1",
                          "2 0 1 1 0 1 0 1 0 0 0 0 2 0 1 2 0 1 1 eth0 1 2 0 3",
                          "2 0 1 1 0 1 0 1 0 0 0 0 2 0 1 2 0 1 0 more" };
    for (size_t i = 0; i < RTE_COUNT(bad); i++)
        assert_int_equal(rte_cluster_describe(w->cluster, 0, bad[i], &w->error), RTE_EPROTO);
    assert_int_equal(rte_cluster_describe(w->cluster, 0, good, &w->error), RTE_OK);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_world, free_world)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_plain_launch_asks_for_no_topology),
        TEST(test_a_small_job_asks_few_of_many_hosts),
        TEST(test_a_large_job_asks_just_its_own_hosts_in_two_rounds),
        TEST(test_hosts_that_run_out_of_cores_cost_one_more_round),
        TEST(test_each_host_has_its_own_size),
        TEST(test_a_further_job_starts_at_the_bookmark),
        TEST(test_when_all_are_full_the_least_overloaded_is_next),
        TEST(test_cores_come_back_when_ranks_end),
        TEST(test_a_refusal_takes_nothing),
        TEST(test_a_known_host_keeps_its_slots),
        TEST(test_a_lost_host_is_skipped),
        TEST(test_aliases_are_one_host_under_the_first_name),
        TEST(test_daemons_are_numbered_as_they_are_needed),
        TEST(test_a_seat_has_os_indexes_and_its_objects),
#ifndef RTE_MINIMAL
        TEST(test_a_host_is_asked_again_for_its_devices),
#endif
        TEST(test_a_damaged_topology_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
