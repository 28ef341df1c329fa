/* collectives.c - every collective, type and operation, for up to eight ranks. */
#include <mpi.h>
#include <stdio.h>

enum { MAX_RANKS = 8 };

static int rank, size, root;

static void show(const char *title, const int *numbers, int count)
{
    printf("%d: %s:", rank, title);
    for (int i = 0; i < count; i++)
        printf(" %d", numbers[i]);
    printf("\n");
}

static void move_data(void)
{
    int all[2 * MAX_RANKS] = { 0 }, mine[2];
    for (int i = 0; rank == root && i < 2 * size; i++)
        all[i] = 100 + i;
    MPI_Scatter(all, 2, MPI_INT, mine, 2, MPI_INT, root, MPI_COMM_WORLD);
    show("scatter", mine, 2);
    mine[0] *= -1;
    MPI_Gather(mine, 2, MPI_INT, rank == root ? all : NULL, 2, MPI_INT, root, MPI_COMM_WORLD);
    show("gather", all, 2 * size);
    MPI_Bcast(all, 2 * size, MPI_INT, root, MPI_COMM_WORLD);
    show("broadcast", all, 2 * size);
    MPI_Allgather(&mine[1], 1, MPI_INT, all, 1, MPI_INT, MPI_COMM_WORLD);
    show("allgather", all, size);
    MPI_Bcast(NULL, 0, MPI_INT, root, MPI_COMM_WORLD);
}

static void work_in_place(void)
{
    int all[MAX_RANKS] = { 0 };
    int *mine = &all[rank];
    *mine = 7 * rank + 1;
    MPI_Gather(rank == root ? MPI_IN_PLACE : mine, 1, MPI_INT, all, 1, MPI_INT, root,
               MPI_COMM_WORLD);
    show("gather in place", all, size);
    MPI_Reduce(rank == root ? MPI_IN_PLACE : all, rank == root ? all : NULL, size, MPI_INT, MPI_SUM,
               root, MPI_COMM_WORLD);
    show("reduce in place", all, size);
    MPI_Scatter(all, 1, MPI_INT, rank == root ? MPI_IN_PLACE : mine, 1, MPI_INT, root,
                MPI_COMM_WORLD);
    show("scatter in place", all, size);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, 1, MPI_INT, MPI_COMM_WORLD);
    show("allgather in place", all, size);
    MPI_Allreduce(MPI_IN_PLACE, all, size, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    show("allreduce in place", all, size);
}

static const MPI_Op operations[] = { MPI_MAX, MPI_MIN,  MPI_SUM,  MPI_PROD, MPI_LAND,
                                     MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR,  MPI_BXOR };
enum { ARITHMETIC = 4, ALL = 10 };

/* Applies the first `count` operations. In a signed type the second element is negative. */
#define REDUCE(type, datatype, count)                                                              \
    for (int op = 0; op < (count); op++) {                                                         \
        typedef type number;                                                                       \
        number sign = (number)-1 < 1 ? (number)-1 : 1;                                             \
        number mine[2] = { (number)(rank % 3 + 1), (number)(sign * (number)(rank % 2)) }, all[2];  \
        MPI_Allreduce(mine, all, 2, datatype, operations[op], MPI_COMM_WORLD);                     \
        printf("%d: " #type " %d: %g %g\n", rank, op, (double)all[0], (double)all[1] + 0);         \
    }

#define LOCATE(type, datatype)                                                                     \
    do {                                                                                           \
        struct {                                                                                   \
            type value;                                                                            \
            int index;                                                                             \
        } mine = { (type)(rank % 2), 50 - rank }, most, least;                                     \
        MPI_Allreduce(&mine, &most, 1, datatype, MPI_MAXLOC, MPI_COMM_WORLD);                      \
        MPI_Allreduce(&mine, &least, 1, datatype, MPI_MINLOC, MPI_COMM_WORLD);                     \
        printf("%d: " #type " %g at %d, %g at %d\n", rank, (double)most.value, most.index,         \
               (double)least.value, least.index);                                                  \
    } while (0)

static void reduce(void)
{
    REDUCE(signed char, MPI_SIGNED_CHAR, ALL)
    REDUCE(unsigned char, MPI_UNSIGNED_CHAR, ALL)
    REDUCE(short, MPI_SHORT, ALL)
    REDUCE(unsigned short, MPI_UNSIGNED_SHORT, ALL)
    REDUCE(int, MPI_INT, ALL)
    REDUCE(unsigned, MPI_UNSIGNED, ALL)
    REDUCE(long, MPI_LONG, ALL)
    REDUCE(unsigned long, MPI_UNSIGNED_LONG, ALL)
    REDUCE(long long, MPI_LONG_LONG_INT, ALL)
    REDUCE(unsigned long long, MPI_UNSIGNED_LONG_LONG, ALL)
    REDUCE(float, MPI_FLOAT, ARITHMETIC)
    REDUCE(double, MPI_DOUBLE, ARITHMETIC)
    REDUCE(long double, MPI_LONG_DOUBLE, ARITHMETIC)
    LOCATE(int, MPI_2INT);
    LOCATE(long, MPI_LONG_INT);
    LOCATE(float, MPI_FLOAT_INT);
    LOCATE(double, MPI_DOUBLE_INT);

    int alone;
    MPI_Allreduce(&rank, &alone, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
    show("by itself", &alone, 1);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    root = size / 2;
    move_data();
    work_in_place();
    reduce();
    MPI_Finalize();
    return 0;
}
