/* jobs.c - starting, watching and stopping jobs. The first argument, if any, is a list of hosts. */
#include "test/api/scenario.h"

#include <pthread.h>
#include <signal.h>

enum { RANKS = 3 };

typedef struct watched {
    uint64_t job;
    int exit_status;
    rte_request *ended;
    pthread_t thread;
    char events[RANKS][256]; /* each rank's stdout, and then its exit status */
    char errors[RANKS][256];
    size_t lines;
} watched;

static void append(char log[256], const char *text, size_t size)
{
    CHECK(strlen(log) + size < 256);
    strncat(log, text, size);
}

static void on_output(void *context, rte_name from, int stream, const char *text, size_t size)
{
    watched *w = context;
    CHECK(pthread_equal(pthread_self(), w->thread));
    CHECK(from.rank < RANKS && (stream == 1 || stream == 2));
    CHECK(size > 0 && text[size - 1] == '\n');
    append(stream == 1 ? w->events[from.rank] : w->errors[from.rank], text, size);
    for (size_t at = 0; at < size; at++)
        w->lines += text[at] == '\n';
}

static void on_exited(void *context, rte_name rank, int exit_status)
{
    watched *w = context;
    char text[32];
    CHECK(pthread_equal(pthread_self(), w->thread) && rank.rank < RANKS);
    append(w->events[rank.rank], text, (size_t)snprintf(text, sizeof text, "exit %d", exit_status));
}

static void start(watched *w, const char *script)
{
    *w = (watched){ .exit_status = -1, .thread = pthread_self() };
    rte_job_watcher watcher = { w, on_output, on_exited };
    OK(rte_job_start(
        rte, JOB_OF(.argv = WORDS("sh", "-c", script), .count = RANKS, .hosts = arguments[0]),
        &watcher, &w->job, &w->exit_status, &w->ended));
}

/* For a script that prints a line when it is ready, and does not end by itself. */
static void start_and_settle(watched *w, const char *script)
{
    start(w, script);
    while (w->lines < RANKS)
        RETURNS(RTE_EAGAIN, rte_wait(rte, w->ended, 10));
}

static int finish(watched *w)
{
    OK(rte_wait(rte, w->ended, RTE_FOREVER));
    return w->exit_status;
}

SCENARIO(watches_a_job)
{
    watched w;
    start(&w, "printf 'rank '; echo $PMI_RANK; echo trouble >&2; echo done");
    CHECK_EQ(finish(&w), 0);
    CHECK_EQ(w.job, myself().job + 1);
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        char expected[64];
        snprintf(expected, sizeof expected, "rank %u\ndone\nexit 0", rank);
        CHECK_TEXT(w.events[rank], expected);
        CHECK_TEXT(w.errors[rank], "trouble\n");
    }
}

SCENARIO(survives_a_failed_job)
{
    watched bystander, failing;
    start_and_settle(&bystander, "echo ready; until [ -e go ]; do sleep 0.02; done");
    start(&failing, "[ $PMI_RANK != 1 ] || exit 3; exec sleep 600");
    CHECK_EQ(finish(&failing), 3);
    CHECK(strstr(rte_last_error(rte), "rank 1"));
    CHECK_TEXT(failing.events[1], "exit 3");
    CHECK_TEXT(failing.events[0], "exit 143");
    write_file("go", "");
    CHECK_EQ(finish(&bystander), 0);
}

SCENARIO(signals_a_job)
{
    watched w;
    start_and_settle(
        &w, "trap 'echo caught; exit 0' USR1; echo ready; while :; do sleep 0.02 & wait; done");
    OK(rte_job_signal(rte, w.job, SIGUSR1));
    finish(&w);
    for (uint32_t rank = 0; rank < RANKS; rank++)
        CHECK_TEXT(w.events[rank], "ready\ncaught\nexit 0");
}

SCENARIO(stops_a_stubborn_job)
{
    watched w;
    start_and_settle(&w, "trap '' TERM; echo ready; exec sleep 600");
    OK(rte_job_signal(rte, w.job, SIGTERM));
    CHECK_EQ(finish(&w), 128 + SIGTERM);
    CHECK_TEXT(w.events[0], "ready\nexit 137");
}

SCENARIO(leaves_a_job_running)
{
    static watched w;
    start_and_settle(&w, "echo ready; exec sleep 600");
}

SCENARIO(does_not_watch_a_job)
{
    watched w;
    OK(rte_job_start(rte, JOB_OF(.argv = WORDS("sh", "-c", "seq 1000000; exit 4"), .count = 1),
                     &(rte_job_watcher){ 0 }, &w.job, &w.exit_status, &w.ended));
    CHECK_EQ(finish(&w), 4);
}

SCENARIO(bad_jobs)
{
    watched w;
    RETURNS(RTE_ENOTFOUND,
            rte_job_start(rte, JOB_OF(.argv = WORDS("no-such-program"), .count = 1),
                          &(rte_job_watcher){ 0 }, &w.job, &w.exit_status, &w.ended));
    CHECK(strstr(rte_last_error(rte), "no-such-program"));
    CHECK(rte_job_signal(rte, myself().job, SIGTERM) != RTE_OK);
    start(&w, "true");
    CHECK_EQ(finish(&w), 0);
}
