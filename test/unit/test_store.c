/* test_store.c - a host's keys, and the news that carries them to other hosts. */
#include "internal/pmi/store.h"
#include "test/unit/check.h"

#include <stdio.h>

static const char *value_of(const rte_store *store, const char *key)
{
    const char *value = rte_store_get(store, key);
    return value ? value : "(absent)";
}

/* Hands the news of all hosts, end to end, to each. */
static void fence(rte_store *hosts, size_t count)
{
    rte_writer all = { 0 };
    for (rte_store *host = hosts; host < hosts + count; host++) {
        rte_write_raw(&all, host->news.data, host->news.size);
        rte_writer_clear(&host->news);
    }
    for (rte_store *host = hosts; host < hosts + count; host++)
        assert_true(rte_store_merge(host, rte_written(&all)));
    rte_writer_clear(&all);
}

static void clear_all(rte_store *hosts, size_t count)
{
    while (count > 0)
        rte_store_clear(&hosts[--count]);
}

static void test_a_key_is_found_only_by_its_whole_name(void **state)
{
    (void)state;
    rte_store store = { 0 };
    assert_null(rte_store_get(&store, "key"));
    assert_true(rte_store_set(&store, "key", ""));
    assert_string_equal(value_of(&store, "key"), "");
    assert_null(rte_store_get(&store, "ke"));
    assert_null(rte_store_get(&store, "keys"));
    assert_null(rte_store_get(&store, "KEY"));
    rte_store_clear(&store);
}

static void test_values_are_copied_even_from_the_one_that_they_replace(void **state)
{
    (void)state;
    rte_store store = { 0 };
    char value[] = "old news";
    assert_true(rte_store_put(&store, "key", value));
    memset(value, '?', strlen(value));
    assert_true(rte_store_put(&store, "key", value_of(&store, "key") + strlen("old ")));
    assert_string_equal(value_of(&store, "key"), "news");
    rte_store_clear(&store);
}

static void test_a_put_travels_with_the_fence_and_a_set_stays_at_home(void **state)
{
    (void)state;
    rte_store hosts[2] = { 0 };
    assert_true(rte_store_put(&hosts[0], "put", "a b=c"));
    assert_true(rte_store_set(&hosts[0], "set", "here"));
    assert_string_equal(value_of(&hosts[0], "put"), "a b=c");
    fence(hosts, 2);
    assert_string_equal(value_of(&hosts[1], "put"), "a b=c");
    assert_string_equal(value_of(&hosts[0], "set"), "here");
    assert_null(rte_store_get(&hosts[1], "set"));
    clear_all(hosts, 2);
}

static void test_what_has_been_merged_is_not_news_again(void **state)
{
    (void)state;
    rte_store hosts[2] = { 0 };
    assert_true(rte_store_put(&hosts[0], "key", "value"));
    fence(hosts, 2);
    assert_int_equal(hosts[0].news.size + hosts[1].news.size, 0);
    clear_all(hosts, 2);
}

static void test_after_each_fence_all_hosts_agree_on_the_last_put(void **state)
{
    (void)state;
    enum { HOSTS = 4, KEYS = 300 };
    static char keys[KEYS][16], latest[KEYS][32];
    for (int key = 0; key < KEYS; key++) {
        snprintf(keys[key], sizeof *keys, "key-%d", key);
        snprintf(latest[key], sizeof *latest, "(absent)");
    }
    rte_store hosts[HOSTS] = { 0 };
    uint64_t seed = 1;
    for (int round = 0; round < 10; round++) {
        for (int put = 0; put < 50 * HOSTS; put++) {
            uint32_t key = draw(&seed, KEYS);
            snprintf(latest[key], sizeof *latest, "%d.%d", round, put);
            assert_true(rte_store_put(&hosts[put / 50], keys[key], latest[key]));
        }
        fence(hosts, HOSTS);
        for (int host = 0; host < HOSTS; host++)
            for (int key = 0; key < KEYS; key++)
                assert_string_equal(value_of(&hosts[host], keys[key]), latest[key]);
    }
    clear_all(hosts, HOSTS);
}

static void test_news_that_is_cut_short_is_refused(void **state)
{
    (void)state;
    rte_store hosts[2] = { 0 };
    assert_true(rte_store_put(&hosts[0], "key", "value"));
    for (size_t size = 1; size < hosts[0].news.size; size++) {
        assert_false(rte_store_merge(&hosts[1], (rte_bytes){ hosts[0].news.data, size }));
        assert_null(rte_store_get(&hosts[1], "key"));
    }
    clear_all(hosts, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_key_is_found_only_by_its_whole_name),
        cmocka_unit_test(test_values_are_copied_even_from_the_one_that_they_replace),
        cmocka_unit_test(test_a_put_travels_with_the_fence_and_a_set_stays_at_home),
        cmocka_unit_test(test_what_has_been_merged_is_not_news_again),
        cmocka_unit_test(test_after_each_fence_all_hosts_agree_on_the_last_put),
        cmocka_unit_test(test_news_that_is_cut_short_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
