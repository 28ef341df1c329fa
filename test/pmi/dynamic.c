/* dynamic.c - an ordinary MPI program that spawns, publishes or connects, as its arguments say. */
#include <mpi.h>

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank_in(MPI_Comm comm)
{
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

/* Shows that messages pass: returns the size of both groups, as counted by a reduction. */
static int count_and_part(MPI_Comm *other)
{
    MPI_Comm both;
    int one = 1, count = 0;
    MPI_Intercomm_merge(*other, 0, &both);
    MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, both);
    MPI_Comm_free(&both);
    MPI_Comm_disconnect(other);
    return count;
}

/* COUNT [KEY=VALUE...] PROGRAM [ARGUMENT...] */
static void spawn_from(MPI_Comm parents, char **words)
{
    int count = (int)strtol(*words++, NULL, 10);
    MPI_Info info;
    MPI_Info_create(&info);
    for (; strchr(*words, '='); words++) {
        const char *key = strsep(words, "=");
        MPI_Info_set(info, key, *words);
    }
    MPI_Comm children;
    MPI_Comm_set_errhandler(parents, MPI_ERRORS_RETURN);
    if (MPI_Comm_spawn(*words, words + 1, count, info, 0, parents, &children,
                       MPI_ERRCODES_IGNORE) == MPI_SUCCESS)
        printf("spawned, together %d\n", count_and_part(&children));
    else
        puts("the spawn failed");
    MPI_Info_free(&info);
}

static void spawn(char **words)
{
    spawn_from(MPI_COMM_WORLD, words);
}

static void spawn_each(char **words)
{
    spawn_from(MPI_COMM_SELF, words);
}

/* PROGRAM */
static void spawn_multiple(char **words)
{
    char *programs[] = { *words, *words };
    char **arguments[] = { (char *[]){ "say", "first", NULL },
                           (char *[]){ "say", "second", NULL } };
    MPI_Comm children;
    MPI_Comm_spawn_multiple(2, programs, arguments, (int[]){ 1, 2 },
                            (MPI_Info[]){ MPI_INFO_NULL, MPI_INFO_NULL }, 0, MPI_COMM_WORLD,
                            &children, MPI_ERRCODES_IGNORE);
    printf("spawned, together %d\n", count_and_part(&children));
}

static void say(char **words)
{
    int *app = NULL, found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &app, &found);
    printf("rank %d of program %d says", rank_in(MPI_COMM_WORLD), found ? *app : -1);
    for (; *words; words++)
        printf(" [%s]", *words);
    putchar('\n');
}

static void where(char **words)
{
    (void)words;
    char host[256] = "", directory[PATH_MAX];
    gethostname(host, sizeof host - 1);
    printf("on %s in %s\n", host, getcwd(directory, sizeof directory));
}

static void call_abort(char **words)
{
    (void)words;
    MPI_Abort(MPI_COMM_WORLD, 7);
}

/* In a job of two, the rank `who` makes the call, and then says how it went. */
#define IN_TURN(who, what, call)                                                                   \
    do {                                                                                           \
        if (rank_in(MPI_COMM_WORLD) == (who))                                                      \
            printf("%s: %s\n", what, (call) == MPI_SUCCESS ? "yes" : "no");                        \
        MPI_Barrier(MPI_COMM_WORLD);                                                               \
    } while (0)

static void names(char **words)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    IN_TURN(0, "published", MPI_Publish_name(*words, MPI_INFO_NULL, "tag#0$port#1$"));
    IN_TURN(1, "published again", MPI_Publish_name(*words, MPI_INFO_NULL, "other"));
    IN_TURN(1, "unpublished by another", MPI_Unpublish_name(*words, MPI_INFO_NULL, "other"));
    IN_TURN(1, "found", MPI_Lookup_name(*words, MPI_INFO_NULL, port));
    if (*port)
        puts(port);
    IN_TURN(0, "unpublished", MPI_Unpublish_name(*words, MPI_INFO_NULL, "tag#0$port#1$"));
    IN_TURN(1, "still found", MPI_Lookup_name(*words, MPI_INFO_NULL, port));
}

/* NAME. Makes a file of that name once it has published it. */
static void serve(char **words)
{
    char port[MPI_MAX_PORT_NAME] = "";
    if (rank_in(MPI_COMM_WORLD) == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name(*words, MPI_INFO_NULL, port);
        FILE *sign = fopen(*words, "w");
        if (sign)
            fclose(sign);
    }
    MPI_Comm clients;
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &clients);
    printf("accepted, together %d\n", count_and_part(&clients));
}

/* NAME */
static void visit(char **words)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm servers;
    MPI_Lookup_name(*words, MPI_INFO_NULL, port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &servers);
    printf("connected, together %d\n", count_and_part(&servers));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(char **words);
    } modes[] = {
        { "spawn", spawn }, { "spawn-each", spawn_each }, { "spawn-multiple", spawn_multiple },
        { "say", say },     { "where", where },           { "abort", call_abort },
        { "names", names }, { "serve", serve },           { "visit", visit },
    };

    for (size_t i = 0; argc >= 2 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) != 0)
            continue;
        MPI_Comm parent;
        MPI_Init(&argc, &argv);
        /* Without a buffer of ours, glibc would go on with that of one byte. */
        static char line[BUFSIZ];
        setvbuf(stdout, line, _IOLBF, sizeof line);
        MPI_Comm_get_parent(&parent);
        if (parent != MPI_COMM_NULL)
            count_and_part(&parent);
        modes[i].run(argv + 2);
        MPI_Finalize();
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "usage: %s MODE [WORD...]\n", argv[0]);
    return EXIT_FAILURE;
}
