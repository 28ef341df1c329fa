/* identity.c - who a process is, and how the library behaves as its guest. */
#include "test/api/scenario.h"

#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

static void put_in_words(const rte_peer *peer, char *text, size_t room)
{
    snprintf(text, room, "rank %u of %u, %u of %u on %s, program %u", peer->name.rank,
             peer->job_size, peer->local_rank, peer->local_size, peer->host, peer->app);
}

SCENARIO(introduces_itself)
{
    char text[512];
    put_in_words(rte_self(rte), text, sizeof text);
    printf("%s\n", text);
}

SCENARIO(describes_peers)
{
    char text[512] = "";
    rte_block *blocks;
    put_in_words(rte_self(rte), text, sizeof text);
    OK(rte_allgather(rte, NULL, text, sizeof text, &blocks, NULL));
    for (uint32_t rank = 0; rank < job_size; rank++) {
        rte_peer peer = describe(sibling(rank));
        put_in_words(&peer, text, sizeof text);
        CHECK_TEXT(text, blocks[rank].data);
        bool is_here = strcmp(peer.host, rte_self(rte)->host) == 0;
        if (rank != my_rank)
            CHECK_EQ(peer.nearness, is_here ? RTE_SAME_HOST : 0);
    }
    free(blocks);

    rte_peer nobody;
    RETURNS(RTE_ENOROUTE, rte_describe(rte, sibling(job_size), &nobody));
    RETURNS(RTE_ENOROUTE, rte_describe(rte, (rte_name){ myself().job + 1, 0 }, &nobody));
}

SCENARIO(is_a_first_job)
{
    CHECK_EQ(myself().job & UINT32_MAX, 1);
    CHECK_EQ(rte_parent(rte).job, 0);
    CHECK(!rte_nic_parameter(rte, NULL));
}

SCENARIO(learns_architectures)
{
    struct utsname system;
    char expected[128];
    CHECK(uname(&system) == 0);
    snprintf(expected, sizeof expected, "%s %zu %s", system.machine, 8 * sizeof(void *),
             __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? "little" : "big");
    CHECK_TEXT(rte_self(rte)->architecture, expected);
    OK(rte_fence(rte, NULL));
    rte_peer early = describe(last_rank());
    for (uint32_t rank = 0; rank < job_size; rank++)
        CHECK_TEXT(describe(sibling(rank)).architecture, expected);

    for (int round = 0; round < 3; round++)
        share_card();
    CHECK_TEXT(early.architecture, expected);
    CHECK_TEXT(early.host, describe(last_rank()).host);
}

SCENARIO(prints_nearness)
{
    for (uint32_t rank = 1; my_rank == 0 && rank < job_size; rank++) {
        unsigned near = describe(sibling(rank)).nearness;
        printf("%u:%s%s%s%s\n", rank, near & RTE_SAME_HOST ? " host" : "",
               near & RTE_SAME_PACKAGE ? " package" : "", near & RTE_SAME_NUMA ? " numa" : "",
               near & RTE_SAME_CORE ? " core" : "");
    }
}

SCENARIO(prints_nic)
{
    CHECK(rte_nic_parameter(rte, NULL) && rte_nic_parameter(rte, "mtu"));
    CHECK(!rte_nic_parameter(rte, "colour"));
    printf("%s %s\n", rte_nic_parameter(rte, NULL), rte_nic_parameter(rte, "mtu"));
}

SCENARIO(prints_arguments)
{
    for (char **word = arguments; *word; word++)
        printf("<%s>\n", *word);
}

SCENARIO(joins_only_once)
{
    rte_ctx *again;
    CHECK(rte_init(&again) != RTE_OK);
    CHECK(*rte_last_error(again));
    rte_finalize(again);
    OK(rte_barrier(rte, NULL, NULL));
}

SCENARIO(is_alone)
{
    CHECK_EQ(job_size, 1);
    OK(rte_barrier(rte, NULL, NULL));
}

SCENARIO(runs_a_program)
{
    char *argv[] = { command[0], "is_alone", NULL };
    pid_t child;
    int status = -1;
    CHECK(posix_spawnp(&child, argv[0], NULL, NULL, argv, environ) == 0);
    CHECK(waitpid(child, &status, 0) == child);
    CHECK_EQ(status, 0);
    OK(rte_barrier(rte, NULL, NULL));
}

EARLY_SCENARIO(is_refused)
{
    rte_ctx *refused;
    RETURNS(RTE_EPROTO, rte_init(&refused));
    printf("%s\n", rte_last_error(refused));
    rte_finalize(refused);
}

/* ---- A guest ---- */

/* Of the standard signals: the C library keeps some of the others for its threads. */
static uint64_t signals_in(const char *path, const char *field)
{
    return status_field(path, field, 16) & INT32_MAX;
}

static void check_other_threads_take_no_signals(void)
{
    const uint64_t common = 1U << (SIGINT - 1) | 1U << (SIGTERM - 1) | 1U << (SIGCHLD - 1) |
                            1U << (SIGUSR1 - 1) | 1U << (SIGALRM - 1) | 1U << (SIGPIPE - 1);
    glob_t threads;
    CHECK(glob("/proc/self/task/*/status", 0, NULL, &threads) == 0);
    CHECK(threads.gl_pathc <= 2);
    for (size_t i = 0; i < threads.gl_pathc; i++)
        if (status_field(threads.gl_pathv[i], "\nPid:", 10) != (uint64_t)getpid())
            CHECK_EQ(signals_in(threads.gl_pathv[i], "SigBlk:") & common, common);
    globfree(&threads);
}

EARLY_SCENARIO(leaves_signals_alone)
{
    static const char *const fields[] = { "SigBlk:", "SigIgn:", "SigCgt:" };
    uint64_t before[COUNT(fields)], job;
    for (size_t i = 0; i < COUNT(fields); i++)
        before[i] = signals_in("/proc/self/status", fields[i]);

    join();
    share_card();
    if (my_rank == 0)
        OK(rte_spawn(rte, JOB_OF(.argv = WORDS("true"), .count = 1), &job));

    for (size_t i = 0; i < COUNT(fields); i++)
        CHECK_EQ(signals_in("/proc/self/status", fields[i]), before[i]);
    check_other_threads_take_no_signals();
    int is_subreaper = 1;
    CHECK(prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) == 0 && !is_subreaper);
}

static size_t open_descriptors(void)
{
    glob_t descriptors;
    CHECK(glob("/proc/self/fd/*", 0, NULL, &descriptors) == 0);
    size_t count = descriptors.gl_pathc;
    globfree(&descriptors);
    return count;
}

EARLY_SCENARIO(leaves_nothing_behind)
{
    size_t before = open_descriptors();
    join();
    share_card();
    rte_request *forgotten;
    OK(rte_receive(rte, last_rank(), 0, NULL, 0, NULL, &forgotten));
    leave();
    CHECK(open_descriptors() <= before);
    CHECK(waitpid(-1, NULL, WNOHANG) < 0);
}
