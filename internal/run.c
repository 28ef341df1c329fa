/* run.c - the owner's side of a job: its status, its signals, and the credits for its stdio. */
#include "internal/launcher_state.h"
#include "internal/outfiles.h"

#include <signal.h>
#include <stdlib.h>

enum { INPUT_WINDOW = 1024 * 1024 };

/* Signals and endings */

static void signal_launches(rte_run *run, int signal, bool ends)
{
    RTE_EACH(rte_launch, launch, &run->launcher->launches)
        if (launch->run == run)
            rte_launch_signal(launch, signal, ends);
}

void rte_run_signal(rte_run *run, int signal)
{
    signal_launches(run, signal, false);
}

void rte_run_end(rte_run *run, int exit_status, int signal)
{
    if (!run->has_status)
        run->exit_status = exit_status;
    run->has_status = true;
    if (!run->ending || signal == SIGKILL)
        signal_launches(run, signal, true);
    run->ending = true;
    rte_watch_soon(&run->launcher->review);
}

void rte_run_fail(rte_run *run, int exit_status, bool fatal, const char *text)
{
    if (run->ending || (run->has_status && !fatal))
        return;
    if (fatal)
        rte_run_end(run, exit_status, SIGTERM);
    else
        run->exit_status = exit_status;
    run->has_status = true;
    run->owner.failed(run->owner.context, exit_status, text);
}

static void on_run_timeout(void *context)
{
    rte_run *run = context;
    rte_error why;
    rte_fail(&why, RTE_ETIMEDOUT, "the job timed out after %g s", run->timeout_ms / 1000.0);
    rte_run_fail(run, RTE_EXIT_TIMEOUT, true, why.text);
}

/* Output */

/* Credit goes back in halves of the window, so that it takes few messages and never runs dry. */
static void repay_credit(rte_launch *launch, const rte_job *job, uint32_t daemon, uint32_t stream)
{
    uint32_t *owed = &launch->shares[daemon].credit_owed[stream];
    if (launch->run->held[stream] || *owed < rte_iof_window(job) / 2)
        return;
    rte_writer body = rte_body_of(launch->number);
    rte_write_u32(&body, stream);
    rte_write_u32(&body, *owed);
    *owed = 0;
    rte_daemon_send(job->daemon, daemon, RTE_MSG_OUTPUT_CREDIT, &body);
}

void rte_on_output(rte_delivery *delivery)
{
    rte_launch *launch = rte_launch_of(delivery);
    rte_job *job = delivery->job;
    rte_name from = { job->id, rte_read_index(&delivery->body, job->size) };
    uint32_t stream = rte_read_index(&delivery->body, RTE_STREAMS);
    rte_bytes text = rte_read_rest(&delivery->body);
    if (!launch || text.size == 0)
        return;
    if (!rte_outfiles_write_shared(job, stream, text))
        launch->run->owner.output(launch->run->owner.context, from, stream, text);
    launch->shares[delivery->source].credit_owed[stream] += (uint32_t)text.size;
    repay_credit(launch, job, delivery->source, stream);
}

void rte_run_hold_output(rte_run *run, uint32_t stream, bool held)
{
    bool released = run->held[stream] && !held;
    run->held[stream] = held;
    if (!released)
        return;
    RTE_EACH(rte_launch, launch, &run->launcher->launches) {
        const rte_job *job = rte_job_find(run->launcher->daemon, launch->number);
        for (uint32_t daemon = 0; launch->run == run && job && daemon < launch->share_count;
             daemon++)
            repay_credit(launch, job, daemon, stream);
    }
}

/* Input */

size_t rte_run_input_room(const rte_run *run)
{
    const rte_launch *launch = run->first;
    if (!launch || !launch->number)
        return 0;
    /* Each reader gets its own copy, so many of them share the window. */
    uint32_t readers = 0, most_in_flight = 0;
    for (uint32_t daemon = 0; daemon < launch->share_count; daemon++)
        if (launch->shares[daemon].takes_input) {
            readers++;
            most_in_flight = RTE_MAX(most_in_flight, launch->shares[daemon].input_in_flight);
        }
    uint32_t window = readers ? RTE_MAX(INPUT_WINDOW / readers, 64U * 1024) : 0;
    return window > most_in_flight ? window - most_in_flight : 0;
}

void rte_run_input(rte_run *run, rte_bytes bytes)
{
    rte_launch *launch = run->first;
    for (uint32_t daemon = 0; launch && launch->number && daemon < launch->share_count; daemon++) {
        rte_share *share = &launch->shares[daemon];
        if (!share->takes_input)
            continue;
        share->input_in_flight += (uint32_t)bytes.size;
        share->takes_input = bytes.size > 0;
        rte_writer body = rte_body_of(launch->number);
        rte_daemon_send_data(run->launcher->daemon, daemon, RTE_MSG_INPUT, &body, bytes);
    }
}

void rte_on_input_taken(rte_delivery *delivery)
{
    rte_launch *launch = rte_launch_of(delivery);
    if (!launch)
        return;
    rte_share *share = &launch->shares[delivery->source];
    uint32_t taken = rte_read_u32(&delivery->body);
    share->takes_input = share->takes_input && taken != RTE_NONE;
    share->input_in_flight -= RTE_MIN(taken, share->input_in_flight);
    if (rte_run_input_room(launch->run))
        launch->run->owner.wants_input(launch->run->owner.context);
}

/* Life cycle */

rte_run *rte_run_start(rte_launcher *launcher, const rte_spec *spec, const rte_owner *owner)
{
    rte_run *run = malloc(sizeof *run);
    if (!run)
        return NULL;
    *run = (rte_run){ .launcher = launcher, .owner = *owner, .timeout_ms = spec->timeout_ms };
    rte_list_append(&launcher->runs, run);
    rte_watch_init(&run->timeout, launcher->daemon->base, -1, 0, on_run_timeout, run);
    if (!spec->timeout_ms || rte_watch_after(&run->timeout, spec->timeout_ms))
        run->first = rte_launch_new(run, spec);
    if (run->first)
        return run;
    rte_run_free(run);
    return NULL;
}

void rte_run_free(rte_run *run)
{
    rte_list_remove(&run->launcher->runs, run);
    rte_watch_stop(&run->timeout);
    free(run);
}
