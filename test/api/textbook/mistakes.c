/* mistakes.c - the last rank makes the beginner's mistake that the argument names. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    const char *mistake = argc > 1 ? argv[1] : "";
    int rank, size, numbers[2] = { 0 };
    double real = 1, result;
    if (strcmp(mistake, "early") != 0)
        MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int last = size - 1;

    if (strcmp(mistake, "abort") == 0 && rank == last) {
        printf("giving up\n");
        MPI_Abort(MPI_COMM_WORLD, 7);
    }
    if (strcmp(mistake, "rank") == 0 && rank == last)
        MPI_Send(numbers, 1, MPI_INT, size, 0, MPI_COMM_WORLD);
    if (strcmp(mistake, "tag") == 0 && rank == last)
        MPI_Send(numbers, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD);
    if (strcmp(mistake, "count") == 0 && rank == last)
        MPI_Send(numbers, -1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    if (strcmp(mistake, "room") == 0 && rank == 0)
        MPI_Send(numbers, 2, MPI_INT, last, 0, MPI_COMM_WORLD);
    if (strcmp(mistake, "room") == 0 && rank == last)
        MPI_Recv(numbers, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (strcmp(mistake, "lengths") == 0)
        MPI_Reduce(numbers, &size, rank == last ? 1 : 2, MPI_INT, MPI_SUM, last, MPI_COMM_WORLD);
    if (strcmp(mistake, "operation") == 0)
        MPI_Reduce(&real, &result, 1, MPI_DOUBLE, MPI_BAND, last, MPI_COMM_WORLD);

    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
