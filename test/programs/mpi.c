/* mpi.c - an ordinary MPI program, whose argument says what it does between Init and Finalize. */
#include <mpi.h>

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct world {
    int rank, size;
} world;

static void hello(world w)
{
    int sum = 0;
    MPI_Allreduce(&w.rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d, sum %d\n", w.rank, w.size, sum);
}

/* Passes a megabyte to the next rank, and prints how much of what came was right. */
static void ring(world w)
{
    enum { SIZE = 1 << 20 };
    static unsigned char bytes[SIZE];
    int next = (w.rank + 1) % w.size;
    int previous = (w.rank + w.size - 1) % w.size;
    memset(bytes, w.rank, SIZE);
    MPI_Sendrecv_replace(bytes, SIZE, MPI_BYTE, next, 0, previous, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    int right = 0;
    for (int i = 0; i < SIZE; i++)
        right += bytes[i] == previous;
    printf("%d\n", right);
}

/* Prints the lowest rank with which MPI believes that this one shares memory. */
static void neighbours(world w)
{
    MPI_Comm host;
    int lowest = 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Allreduce(&w.rank, &lowest, 1, MPI_INT, MPI_MIN, host);
    MPI_Comm_free(&host);
    printf("%d is with %d\n", w.rank, lowest);
}

static void appnum(world w)
{
    int *number = NULL;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &number, &found);
    printf("rank %d runs program %d\n", w.rank, found ? *number : -1);
}

/* Once all have got this far, returns on rank 1 only. They meet through files, and the others then
 * sleep, because inside MPI they might see rank 1 go and fail in their turn. */
static void single_out_rank_1(world w)
{
    char file[32];
    snprintf(file, sizeof file, "initialized.%d", w.rank);
    close(creat(file, 0600));
    while (w.rank != 1)
        pause();
    for (int rank = 0; rank < w.size; rank++) {
        snprintf(file, sizeof file, "initialized.%d", rank);
        while (access(file, F_OK) != 0)
            usleep(10000);
    }
}

static void call_abort(world w)
{
    single_out_rank_1(w);
    MPI_Abort(MPI_COMM_WORLD, 7);
}

static void crash(world w)
{
    single_out_rank_1(w);
    raise(SIGKILL);
}

static void leave(world w)
{
    single_out_rank_1(w);
    _exit(0);
}

static void hang(world w)
{
    single_out_rank_1(w);
    puts("hanging");
    pause();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(world w);
    } modes[] = {
        { "hello", hello }, { "ring", ring },   { "neighbours", neighbours }, { "appnum", appnum },
        { "crash", crash }, { "leave", leave }, { "abort", call_abort },      { "hang", hang },
    };

    for (size_t i = 0; argc == 2 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) != 0)
            continue;
        world w;
        setvbuf(stdout, NULL, _IOLBF, 0);
        MPI_Init(&argc, &argv);
        MPI_Comm_rank(MPI_COMM_WORLD, &w.rank);
        MPI_Comm_size(MPI_COMM_WORLD, &w.size);
        modes[i].run(w);
        MPI_Finalize();
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "usage: %s MODE\n", argv[0]);
    return EXIT_FAILURE;
}
