/* hosts.c - a host file, a host list, and Slurm's list with its counts on a second line. */
#include "test/fuzz/fuzz.h"

#include "cli/allocation.h"
#include "internal/placement/hostlist.h"

#include <unistd.h>

static void check_allocation(char **variables)
{
    rte_options options = { 0 };
    rte_error error = { 0 };
    char **real = environ;
    environ = variables;
    rte_status status = rte_options_take_allocation(&options, &error);
    environ = real;
    if (succeeded(status, &error))
        check_hosts(&options.spec.hosts);
    rte_pool_clear(&options.pool);
}

void fuzz_one(rte_bytes input, char *text, rte_pool *pool)
{
    (void)input;
    rte_host_list hosts = { 0 };
    rte_error error = { 0 };
    if (succeeded(rte_hostlist_parse_file(&hosts, "file", text, pool, &error), &error))
        assert(hosts.count > 0);
    check_hosts(&hosts);

    char *nodes = rte_pool_format(pool, "SLURM_JOB_NODELIST=%s", cut_line(&text));
    char *counts = rte_pool_format(pool, "SLURM_TASKS_PER_NODE=%s", cut_line(&text));
    check_allocation((char *[]){ nodes, counts, NULL });
}
