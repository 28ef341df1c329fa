/* features.c - an Open MPI program that uses what only a PMIx server gives it. */
#include <mpi.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank_in(MPI_Comm comm)
{
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

/* The size of a communicator, by a reduction that shows that messages pass. Frees it. */
static int count_and_free(MPI_Comm comm)
{
    int one = 1, count = 0;
    MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, comm);
    MPI_Comm_free(&comm);
    return count;
}

static MPI_Comm merged(MPI_Comm groups, int last)
{
    MPI_Comm both;
    MPI_Intercomm_merge(groups, last, &both);
    return both;
}

static void cores(const char *program)
{
    (void)program;
    MPI_Comm core;
    MPI_Comm_split_type(MPI_COMM_WORLD, OMPI_COMM_TYPE_CORE, 0, MPI_INFO_NULL, &core);
    printf("%d on my core\n", count_and_free(core));
}

static void universe(const char *program)
{
    (void)program;
    int *size = NULL, found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &size, &found);
    printf("%d\n", found ? *size : -1);
}

static void blunder(const char *program)
{
    MPI_Send(program, 1, MPI_CHAR, 99, 0, MPI_COMM_WORLD);
}

/* Rank 1 connects to rank 0 through one port, twice. */
static void reconnect(const char *program)
{
    (void)program;
    char port[MPI_MAX_PORT_NAME] = "";
    if (rank_in(MPI_COMM_WORLD) == 0)
        MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
    for (int round = 0; round < 2; round++) {
        MPI_Comm other;
        if (rank_in(MPI_COMM_WORLD) == 0)
            MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
        else
            MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
        printf("round %d, together %d\n", round, count_and_free(merged(other, 0)));
        MPI_Comm_disconnect(&other);
    }
}

/* Joins one of two communicators that the parent is in to the other. Each has a child. */
static void meet_sibling(MPI_Comm ours, MPI_Comm bridge)
{
    MPI_Comm across;
    MPI_Intercomm_create(ours, 0, bridge, rank_in(MPI_COMM_WORLD) == 0, 0, &across);
    printf("%d in the family\n", count_and_free(merged(across, 0)));
    MPI_Comm_free(&across);
    MPI_Comm_free(&ours);
}

/* Ranks 0 and 1 spawn a child each, on n3 and n4. The children then talk without a connect. */
static void siblings(const char *program)
{
    MPI_Comm other;
    MPI_Comm_get_parent(&other);
    int is_child = other != MPI_COMM_NULL;
    if (!is_child) {
        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Info_set(info, "host", rank_in(MPI_COMM_WORLD) == 0 ? "n3" : "n4");
        MPI_Comm_spawn(program, (char *[]){ "siblings", NULL }, 1, info, 0, MPI_COMM_SELF, &other,
                       MPI_ERRCODES_IGNORE);
        MPI_Info_free(&info);
    }
    meet_sibling(merged(other, is_child), MPI_COMM_WORLD);
    MPI_Comm_disconnect(&other);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(const char *program);
    } modes[] = {
        { "cores", cores },         { "universe", universe }, { "blunder", blunder },
        { "reconnect", reconnect }, { "siblings", siblings },
    };

    for (size_t i = 0; argc == 2 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) != 0)
            continue;
        MPI_Init(&argc, &argv);
        setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
        modes[i].run(argv[0]);
        MPI_Finalize();
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "usage: %s MODE\n", argv[0]);
    return EXIT_FAILURE;
}
