/* hello.c - an MPI rank that prints "ok" if an allreduce finds RANKS ranks. */
#include "test/bench/bench.h"

#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: hello RANKS");
    int one = 1, ranks = 0;
    MPI_Init(NULL, NULL);
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    if (ranks != number_from(argv[1]))
        errx(1, "found %d ranks, not %s", ranks, argv[1]);
    puts("ok");
    return 0;
}
