/* rankfile.c - a rankfile, which brings its own hosts or has to keep to a list. */
#include "test/fuzz/fuzz.h"

void fuzz_one(rte_bytes input, char *text, rte_pool *pool)
{
    (void)input, (void)pool;
    rte_app apps[] = { { .count = 0 }, { .count = 0 } };
    rte_spec spec = { .apps = apps, .app_count = 1 };
    spec.policy = (rte_policy){ .map_by = "rankfile", .rankfile_name = "f", .rankfile_text = text };
    check_placing(&spec, SMALL_HOST);

    rte_host_entry hosts[] = { { "a", NULL, 2, 3 }, { "b", NULL, RTE_NONE, RTE_NONE } };
    spec.hosts = (rte_host_list){ hosts, RTE_COUNT(hosts), false };
    spec.policy.map_by = "rankfile:HWTCPUS:NOOVERSUBSCRIBE";
    spec.app_count = 2;
    apps[0].count = 1;
    check_placing(&spec, SMALL_HOST);
}
