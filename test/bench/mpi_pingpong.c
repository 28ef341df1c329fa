/* mpi_pingpong.c - pingpong.h over MPI. */
#include "test/bench/pingpong.h"

#include <mpi.h>

static int rank;

static void send_bytes(const char *data, size_t size)
{
    MPI_Send(data, (int)size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
}

static void receive_bytes(char *data, size_t size)
{
    MPI_Recv(data, (int)size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    ping_pong(rank, argc, argv);
    return MPI_Finalize();
}
