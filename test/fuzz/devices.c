/* devices.c - a file of device parameters. */
#include "test/fuzz/fuzz.h"

void fuzz_one(rte_bytes input, char *text, rte_pool *pool)
{
    (void)input, (void)pool;
    rte_spec spec = { .apps = &(rte_app){ .count = 2 }, .app_count = 1 };
    spec.policy.map_by = "package";
    spec.policy.device_files = (rte_strings){ (const char *[]){ "file", text }, 2 };
    check_placing(&spec, SMALL_HOST);
}
