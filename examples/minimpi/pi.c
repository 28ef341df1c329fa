/* pi.c - the first program of every MPI course: integrates 4 / (1 + x^2) from 0 to 1. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, size, steps = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    if (rank == 0)
        steps = 1000000;
    MPI_Bcast(&steps, 1, MPI_INT, 0, MPI_COMM_WORLD);

    double part = 0, pi = 0;
    for (int step = rank; step < steps; step += size) {
        double x = (step + 0.5) / steps;
        part += 4 / (1 + x * x) / steps;
    }
    MPI_Reduce(&part, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("pi is about %.8f\n", pi);

    MPI_Finalize();
    return 0;
}
