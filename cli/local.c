/* local.c - the usual driver: this process is the launcher, for one job. */
#include "cli/driver.h"

#include "cli/status.h"
#include "cli/timeline.h"
#include "internal/daemon/lifeline.h"

typedef struct local_launch {
    rte_daemon *daemon;
    rte_run *run;
    rte_desk *desk;
    rte_timeline *timeline;
} local_launch;

static void release_local(void *state)
{
    local_launch *local = state;
    rte_desk_close(local->desk);
    rte_timeline_close(local->timeline);
    rte_launcher_free(local->daemon->launcher);
}

static void *start_local(rte_daemon *daemon, const rte_options *options, const rte_owner *owner,
                         rte_error *error)
{
    local_launch *local = rte_pool_alloc(&daemon->pool, 1, sizeof *local);
    if (!local)
        rte_fail_memory(error);
    if (!local || !rte_launcher_new(daemon, &options->settings, error))
        return NULL;
    daemon->external_pmi = options->singleton;
    *local = (local_launch){ .daemon = daemon, .desk = rte_desk_open(daemon) };
    if (rte_timeline_start(&local->timeline, daemon, options, owner, error) == RTE_OK &&
        !(local->run = rte_run_start(daemon->launcher, &options->spec, owner)))
        rte_fail_memory(error);
    if (local->run)
        return local;
    release_local(local);
    return NULL;
}

static void signal_local(void *state, int signal)
{
    rte_run_signal(((local_launch *)state)->run, signal);
}

static void end_local(void *state, int exit_status, int signal)
{
    rte_run_end(((local_launch *)state)->run, exit_status, signal);
}

static void explain_local(void *state)
{
    rte_run_explain(((local_launch *)state)->run);
}

static void hold_local_output(void *state, uint32_t stream, bool held)
{
    rte_run_hold_output(((local_launch *)state)->run, stream, held);
}

static size_t local_input_room(const void *state)
{
    return rte_run_input_room(((const local_launch *)state)->run);
}

static void give_local_input(void *state, rte_bytes bytes)
{
    rte_run_input(((local_launch *)state)->run, bytes);
}

static void pause_local(void *state, bool paused)
{
    rte_launcher_pause(((local_launch *)state)->daemon->launcher, paused);
}

static bool flush_local(void *state)
{
    return rte_lifelines_flush(((local_launch *)state)->daemon);
}

static bool describe_local_wait(const void *state, char *text, size_t size)
{
    return rte_launcher_describe_wait(((const local_launch *)state)->daemon->launcher, text, size);
}

const rte_driver rte_local_driver = { .start = start_local,
                                      .release = release_local,
                                      .signal = signal_local,
                                      .end = end_local,
                                      .explain = explain_local,
                                      .hold_output = hold_local_output,
                                      .input_room = local_input_room,
                                      .input = give_local_input,
                                      .pause = pause_local,
                                      .flush = flush_local,
                                      .describe_wait = describe_local_wait };
