/* local.c - the usual driver: this process is the launcher, for one job. */
#include "cli/driver.h"
#include "internal/lifeline.h"

typedef struct local_launch {
    rte_daemon *daemon;
    rte_run *run;
} local_launch;

static void *start_local(rte_daemon *daemon, const rte_options *options, const rte_owner *owner,
                         rte_error *error)
{
    if (!rte_launcher_new(daemon, &options->settings, error))
        return NULL;
    daemon->external_pmi = options->singleton;
    local_launch *local = rte_pool_alloc(&daemon->pool, 1, sizeof *local);
    rte_run *run = local ? rte_run_start(daemon->launcher, &options->spec, owner) : NULL;
    if (!run) {
        rte_launcher_free(daemon->launcher);
        rte_fail_memory(error);
        return NULL;
    }
    *local = (local_launch){ daemon, run };
    return local;
}

static void release_local(void *state)
{
    rte_launcher_free(((local_launch *)state)->daemon->launcher);
}

static void signal_local(void *state, int signal)
{
    rte_run_signal(((local_launch *)state)->run, signal);
}

static void end_local(void *state, int exit_status, int signal)
{
    rte_run_end(((local_launch *)state)->run, exit_status, signal);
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
                                      .hold_output = hold_local_output,
                                      .input_room = local_input_room,
                                      .input = give_local_input,
                                      .pause = pause_local,
                                      .flush = flush_local,
                                      .describe_wait = describe_local_wait };
