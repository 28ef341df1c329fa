/* libpmi2_client.c - a program on Slurm's PMI-2 library, whose argument says what it does. */
#include <slurm/pmi2.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct self {
    int spawned, size, rank, app;
    char *program;
    char **words;
} self;

#define MUST(call) must(call, #call)

static void must(int status, const char *call)
{
    if (status == PMI2_SUCCESS)
        return;
    fprintf(stderr, "%s gave %d\n", call, status);
    exit(EXIT_FAILURE);
}

static void hello(self me)
{
    printf("rank %d of %d runs program %d%s\n", me.rank, me.size, me.app,
           me.spawned ? ", spawned" : "");
}

static void show_key(const char *key)
{
    char job[256], value[PMI2_MAX_VALLEN];
    int length = 0;
    MUST(PMI2_Job_GetId(job, sizeof job));
    int status = PMI2_KVS_Get(job, PMI2_ID_NULL, key, value, sizeof value, &length);
    printf("%s: %s\n", key, status == PMI2_SUCCESS ? value : "absent");
}

/* Shows the key of the next rank. */
static void keys(self me)
{
    char key[32], value[64];
    snprintf(key, sizeof key, "key-%d", me.rank);
    snprintf(value, sizeof value, "a b=c;d=%d;", me.rank);
    MUST(PMI2_KVS_Put(key, value));
    MUST(PMI2_KVS_Fence());
    snprintf(key, sizeof key, "key-%d", (me.rank + 1) % me.size);
    show_key(key);
    show_key("other");
}

static void job_attributes(self me)
{
    for (char **key = me.words; *key; key++) {
        char value[PMI2_MAX_VALLEN];
        int found = 0;
        MUST(PMI2_Info_GetJobAttr(*key, value, sizeof value, &found));
        printf("%s: %s\n", *key, found ? value : "absent");
    }
}

/* The first rank of each host puts its number, for which the others wait. */
static void node_attributes(self me)
{
    char value[PMI2_MAX_VALLEN];
    int found = 0;
    MUST(PMI2_Info_GetNodeAttr("first", value, sizeof value, &found, 0));
    MUST(found);
    MUST(PMI2_KVS_Fence());
    const char *local_rank = getenv("RTE_LOCAL_RANK");
    if (local_rank && strcmp(local_rank, "0") == 0) {
        usleep(100000); /* so that they most likely ask first */
        snprintf(value, sizeof value, "%d", me.rank);
        MUST(PMI2_Info_PutNodeAttr("first", value));
    }
    MUST(PMI2_Info_GetNodeAttr("first", value, sizeof value, &found, 1));
    printf("%d is with %s\n", me.rank, found ? value : "nobody");
}

static void names(self me)
{
    char port[256];
    if (me.rank == 0)
        MUST(PMI2_Nameserv_publish("my service", NULL, "my;port"));
    MUST(PMI2_KVS_Fence());
    MUST(PMI2_Nameserv_lookup("my service", NULL, port, sizeof port));
    printf("found %s\n", port);
    MUST(PMI2_KVS_Fence());
    if (me.rank == 0)
        MUST(PMI2_Nameserv_unpublish("my service", NULL));
    MUST(PMI2_KVS_Fence());
    printf("then %s\n",
           PMI2_Nameserv_lookup("my service", NULL, port, sizeof port) ? "gone" : port);
}

/* Spawns this program, and the one that is named with a directory of its own. */
static void spawn(self me)
{
    const char *arguments[] = { "child", "a b;c=d" };
    const MPID_Info wdir = { .key = "wdir", .value = "/" }, preput = { .key = "k", .value = "v" };
    char job[256] = "";
    int errors[3];
    int status = PMI2_Job_Spawn(2, (const char *[]){ me.program, *me.words }, (int[]){ 2, 0 },
                                (const char **[]){ arguments, arguments }, (int[]){ 1, 2 },
                                (int[]){ 0, 1 }, (const MPID_Info *[]){ NULL, &wdir }, 1,
                                (const MPID_Info *[]){ &preput }, job, sizeof job, errors);
    puts(status == PMI2_SUCCESS ? "spawned" : "the spawn failed");
}

static void child(self me)
{
    hello(me);
    puts(*me.words);
    show_key("k");
}

static void call_abort(self me)
{
    if (me.rank == 1)
        PMI2_Abort(1, "no fuel");
    pause();
}

static void ring(self me)
{
    char left[16], right[16];
    int status = PMIX_Ring("value", &me.rank, &me.size, left, right, sizeof left);
    puts(status == PMI2_SUCCESS ? "served" : "refused");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(self me);
    } modes[] = {
        { "hello", hello },      { "keys", keys },   { "job", job_attributes },
        { "names", names },      { "spawn", spawn }, { "child", child },
        { "abort", call_abort }, { "ring", ring },   { "node", node_attributes },
    };

    for (size_t i = 0; argc >= 2 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) != 0)
            continue;
        self me = { .program = argv[0], .words = argv + 2 };
        MUST(PMI2_Init(&me.spawned, &me.size, &me.rank, &me.app));
        modes[i].run(me);
        MUST(PMI2_Finalize());
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "usage: %s MODE [WORD...]\n", argv[0]);
    return EXIT_FAILURE;
}
