/* rte_client.c - does the tasks of client.h through rte.h. */
#include "rte.h"
#include "test/bench/client.h"

#include <stdio.h>

static rte_ctx *rte;

static void check(rte_status status)
{
    if (status != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
}

static void put_and_fence(long bytes)
{
    const char *value = value_of(rte_self(rte)->name.rank, bytes);
    check(rte_put(rte, RTE_SCOPE_JOB, "address", rte_string_value(value)));
    check(rte_fence(rte, NULL));
}

static void get(uint32_t rank, long bytes)
{
    rte_value got;
    check(rte_get(rte, (rte_name){ rte_self(rte)->name.job, rank }, "address", &got));
    if (strcmp(got.as.string, value_of(rank, bytes)) != 0)
        errx(1, "got a wrong value for rank %u", rank);
}

static void exchange(long bytes)
{
    put_and_fence(bytes);
    for (uint32_t rank = 0; rank < rte_self(rte)->job_size; rank++)
        get(rank, bytes);
}

static void neighbours(long bytes)
{
    put_and_fence(bytes);
    get((rte_self(rte)->name.rank + 1) % rte_self(rte)->job_size, bytes);
}

static void barriers(long count)
{
    while (count-- > 0)
        check(rte_barrier(rte, NULL, NULL));
}

static void spawns(long count)
{
    const char *argv[] = { "/bin/true", NULL };
    rte_app_spec app = { .argv = argv, .count = 1 };
    for (uint64_t job; count-- > 0;)
        check(rte_spawn(rte, &(rte_job_spec){ .apps = &app, .app_count = 1 }, &job));
}

static void names(long count)
{
    for (char port[RTE_MAX_PORT]; count-- > 0;) {
        check(rte_publish(rte, "service", "port"));
        check(rte_lookup(rte, "service", 0, port));
        check(rte_unpublish(rte, "service"));
    }
}

int main(int argc, char **argv)
{
    static void (*const work[])(long) = { [EXCHANGE] = exchange,
                                          [NEIGHBOURS] = neighbours,
                                          [BARRIERS] = barriers,
                                          [SPAWNS] = spawns,
                                          [NAMES] = names };
    task chosen = task_from(argc, argv);
    check(rte_init(&rte));
    work[chosen](number_from(argv[2]));
    if (rte_finalize(rte) != RTE_OK)
        errx(1, "cannot finalize");
    puts("ok");
    return 0;
}
