/* pmi2_client.c - does the exchange of client.h through Slurm's PMI-2 library. */
#include "test/bench/client.h"

#include <slurm/pmi2.h>
#include <stdio.h>

static void check(int status, const char *call)
{
    if (status != PMI2_SUCCESS)
        errx(1, "%s gave %d", call, status);
}

int main(int argc, char **argv)
{
    if (task_from(argc, argv) != EXCHANGE)
        errx(2, "only the exchange is done through PMI-2");
    long bytes = number_from(argv[2]);
    int spawned, size, rank, app, length;
    char job[256], key[PMI2_MAX_KEYLEN], got[PMI2_MAX_VALLEN];
    check(PMI2_Init(&spawned, &size, &rank, &app), "init");
    check(PMI2_Job_GetId(job, sizeof job), "job-getid");
    snprintf(key, sizeof key, "address-%d", rank);
    check(PMI2_KVS_Put(key, value_of(rank, bytes)), "put");
    check(PMI2_KVS_Fence(), "fence");
    for (int owner = 0; owner < size; owner++) {
        snprintf(key, sizeof key, "address-%d", owner);
        check(PMI2_KVS_Get(job, owner, key, got, sizeof got, &length), "get");
        if (strcmp(got, value_of(owner, bytes)) != 0)
            errx(1, "rank %d got a wrong value for rank %d", rank, owner);
    }
    check(PMI2_Finalize(), "finalize");
    puts("ok");
    return 0;
}
