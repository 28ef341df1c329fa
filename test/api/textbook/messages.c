/* messages.c - the point-to-point exercises of an MPI course, for two ranks or more. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size;

static void report(const char *exercise, const MPI_Status *status, MPI_Datatype type)
{
    int count;
    MPI_Get_count(status, type, &count);
    printf("%d: %s: %d elements from %d with tag %d\n", rank, exercise, count, status->MPI_SOURCE,
           status->MPI_TAG);
}

static void greetings(void)
{
    char host[MPI_MAX_PROCESSOR_NAME], text[MPI_MAX_PROCESSOR_NAME + 64];
    int length;
    MPI_Get_processor_name(host, &length);
    snprintf(text, sizeof text, "greetings from %d of %d on %s (%d)", rank, size, host, length);
    if (rank != 0)
        MPI_Send(text, (int)strlen(text) + 1, MPI_CHAR, 0, rank, MPI_COMM_WORLD);
    for (int i = 1; rank == 0 && i < size; i++) {
        MPI_Status status;
        MPI_Recv(text, sizeof text, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        report(text, &status, MPI_CHAR);
    }
}

static void unknown_length(void)
{
    short numbers[7] = { 1, 2, 3, 4, 5, 6, 7 };
    if (rank == 0) {
        MPI_Send(numbers, 7, MPI_SHORT, 1, 32767, MPI_COMM_WORLD);
        MPI_Send(NULL, 0, MPI_INT, 1, 4, MPI_COMM_WORLD);
    } else if (rank == 1) {
        MPI_Status status;
        int count;
        MPI_Recv(NULL, 0, MPI_INT, 0, 4, MPI_COMM_WORLD, &status);
        report("empty", &status, MPI_INT);
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        report("probed", &status, MPI_SHORT);
        MPI_Get_count(&status, MPI_DOUBLE, &count);
        printf("as doubles it is %s\n", count == MPI_UNDEFINED ? "undefined" : "defined");
        MPI_Recv(numbers, 7, MPI_SHORT, 0, status.MPI_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void halo(void)
{
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int right = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    double cells[3] = { -1, rank + 0.5, -1 };
    MPI_Status status;
    MPI_Sendrecv(&cells[1], 1, MPI_DOUBLE, right, 0, &cells[0], 1, MPI_DOUBLE, left, 0,
                 MPI_COMM_WORLD, &status);

    MPI_Request requests[2];
    MPI_Irecv(&cells[2], 1, MPI_DOUBLE, right, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&cells[1], 1, MPI_DOUBLE, left, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    printf("%d: halo %g %g %g%s%s\n", rank, cells[0], cells[1], cells[2],
           status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG ? ", at the edge"
                                                                               : "",
           requests[0] == MPI_REQUEST_NULL ? ", requests freed" : "");
}

/* Round a ring, and with a step of 0 to itself. */
static void shift(int step)
{
    enum { COUNT = 1000000 };
    static long mine[COUNT], theirs[COUNT];
    for (int i = 0; i < COUNT; i++)
        mine[i] = (long)rank * i;
    MPI_Status status;
    MPI_Sendrecv(mine, COUNT, MPI_LONG, (rank + step) % size, 5, theirs, COUNT, MPI_LONG,
                 (rank + size - step) % size, 5, MPI_COMM_WORLD, &status);
    report("shift", &status, MPI_LONG);
    printf("%d: shift ends with %ld\n", rank, theirs[COUNT - 1]);
}

static void by_itself(void)
{
    int sent = 10 * rank, received, own_rank, own_size;
    MPI_Status status;
    MPI_Comm_rank(MPI_COMM_SELF, &own_rank);
    MPI_Comm_size(MPI_COMM_SELF, &own_size);
    MPI_Sendrecv(&sent, 1, MPI_INT, 0, 6, &received, 1, MPI_INT, MPI_ANY_SOURCE, 6, MPI_COMM_SELF,
                 &status);
    report("by itself", &status, MPI_INT);
    printf("%d: is %d of %d and received %d\n", rank, own_rank, own_size, received);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    double began = MPI_Wtime();
    greetings();
    MPI_Barrier(MPI_COMM_WORLD);
    unknown_length();
    MPI_Barrier(MPI_COMM_WORLD);
    halo();
    shift(1);
    shift(0);
    by_itself();
    printf("%d: time %s\n", rank, MPI_Wtime() > began ? "has passed" : "stands still");
    return MPI_Finalize() == MPI_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}
