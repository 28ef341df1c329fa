/* mpi_allgather.c - allgather.h in MPI. */
#include "test/bench/allgather.h"

#include <mpi.h>

static int ranks;
static char *blocks;

static void allgather(const char *data, size_t size)
{
    if (!blocks && !(blocks = calloc((size_t)ranks, size)))
        err(1, "calloc");
    MPI_Allgather(data, (int)size, MPI_BYTE, blocks, (int)size, MPI_BYTE, MPI_COMM_WORLD);
}

static const char *block_of(long rank, size_t size)
{
    return blocks + (size_t)rank * size;
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    time_allgathers(rank, ranks, argc, argv);
    return MPI_Finalize();
}
