/* beside_mpi.c - uses rte.h inside an MPI program, joining before MPI_Init or after it. */
#include "rte.h"

#include <err.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static rte_ctx *rte;

static void check(rte_status status)
{
    if (status != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
}

#ifndef RTE_MINIMAL
/* Adds up the sums of all its runs. Rank 1 of the first is killed once that is saved. */
static int add_to_saved(int rank, int sum)
{
    int total = 0;
    size_t size;
    rte_status status = rte_restore(rte, &total, sizeof total, &size);
    check(status == RTE_ENOTFOUND ? RTE_OK : status);
    total += sum;
    check(rte_checkpoint(rte, &total, sizeof total));
    if (status == RTE_OK)
        return total;
    if (rank == 1)
        raise(SIGKILL);
    for (;;)
        pause();
}
#endif

int main(int argc, char **argv)
{
    bool joins_first = argc > 1 && strcmp(argv[1], "before") == 0;
    if (joins_first)
        check(rte_init(&rte));
    MPI_Init(&argc, &argv);
    if (!joins_first)
        check(rte_init(&rte));

    int rank = 0, size = 0, sum = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    check(rte_put(rte, RTE_SCOPE_JOB, "MPI rank", rte_int_value(rank)));
    check(rte_fence(rte, NULL));
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
#ifndef RTE_MINIMAL
    if (argc > 2 && strcmp(argv[2], "saving") == 0)
        sum = add_to_saved(rank, sum);
#endif
    const rte_peer *self = rte_self(rte);
    rte_name next = { self->name.job, (self->name.rank + 1) % self->job_size };
    rte_value value;
    check(rte_get(rte, next, "MPI rank", &value));
    printf("rank %d of %d, next %d, sum %d\n", rank, size, (int)value.as.integer, sum);

    if (joins_first)
        MPI_Finalize();
    if (rte_finalize(rte) != RTE_OK)
        errx(1, "rte_finalize failed");
    if (!joins_first)
        MPI_Finalize();
    return 0;
}
