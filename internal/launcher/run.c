/* run.c - the owner's side of a job: its status, its signals, and the credits for its stdio. */
#include "internal/daemon/outfiles.h"
#include "internal/launcher/launcher_state.h"
#include "internal/launcher/recovery.h"
#include "internal/launcher/waits.h"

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
    if (!rte_recovery_take_signal(run, signal))
        signal_launches(run, signal, false);
}

void rte_run_end(rte_run *run, int exit_status, int signal)
{
    if (!run->has_status)
        run->exit_status = exit_status;
    run->has_status = true;
    run->cause = RTE_FATAL;
    if (!run->ending || signal == SIGKILL)
        signal_launches(run, signal, true);
    run->ending = true;
    rte_watch_soon(&run->launcher->review);
}

void rte_run_fail(rte_run *run, int exit_status, rte_severity severity, const char *text)
{
    /* Ranks abort when a peer crashes, and the two reports race. */
    bool explains_abort =
        run->restarts_left && run->cause == RTE_ABORTED && severity == RTE_CRASHED;
    if (severity == RTE_FATAL && run->restarts_left && run->cause >= RTE_FAILED)
        rte_run_tell(run, "not restarting: %s", text);
    if (severity == RTE_FATAL)
        run->cause = severity;
    if (!explains_abort && (run->ending || (run->has_status && severity == RTE_TOLERABLE)))
        return;
    if (severity == RTE_TOLERABLE)
        run->exit_status = exit_status;
    else
        rte_run_end(run, exit_status, SIGTERM);
    run->has_status = true;
    run->cause = severity;
    run->owner.report(run->owner.context, run->restarts_left ? 0 : exit_status, text);
}

void rte_run_tell(rte_run *run, const char *format, ...)
{
    rte_error news;
    RTE_WORD_ARGUMENTS(&news, format);
    run->owner.report(run->owner.context, 0, news.text);
}

/* Who waits for whom */

static void fail_for_time(rte_run *run)
{
    rte_error why;
    char awaited[256] = "";
    bool is_starting = rte_launcher_describe_wait(run->launcher, awaited, sizeof awaited);
    rte_fail(&why, RTE_ETIMEDOUT, "the job timed out after %g s%s%s", run->timeout_ms / 1000.0,
             is_starting ? "\n" : "", awaited);
    rte_run_fail(run, RTE_EXIT_TIMEOUT, RTE_FATAL, why.text);
}

#ifndef RTE_MINIMAL

static void tell_line(void *run, const char *line)
{
    rte_run_tell(run, "%s", line);
}

static void on_run_surveyed(void *context, const rte_job *job, const rte_sighting *ranks)
{
    rte_run *run = context;
    if (run->timed_out)
        fail_for_time(run);
    if (!rte_describe_waits(job, ranks, tell_line, run) && !run->timed_out)
        rte_run_tell(run, "no %srank waits in a call of the runtime",
                     job->spec.parent.job ? "spawned " : "");
}

/* Returns whether there was a job to ask about. */
static bool survey_run(rte_run *run)
{
    bool asked = false;
    RTE_EACH(rte_launch, launch, &run->launcher->launches) {
        rte_job *job = rte_job_find(run->launcher->daemon, launch->number);
        if (launch->run == run && job && rte_survey_start(job, on_run_surveyed, run))
            asked = true;
    }
    return asked;
}

#else
#define survey_run(run) false
#endif

void rte_run_explain(rte_run *run)
{
    char awaited[256];
    if (rte_launcher_describe_wait(run->launcher, awaited, sizeof awaited))
        rte_run_tell(run, "%s", awaited);
    else
        (void)survey_run(run);
}

/* The ranks are looked at before any is signalled, which would change what the others wait for. */
static void on_run_timeout(void *context)
{
    rte_run *run = context;
    run->timed_out = true;
    if (run->ending || !survey_run(run))
        fail_for_time(run);
    run->restarts_left = 0;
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

static size_t room_at_hosts(const rte_run *run)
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

static void send_input(rte_run *run, rte_bytes bytes)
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

/* A job that starts again reads its input again, so a run that may restart keeps a copy. */
static void send_from_copy(rte_run *run)
{
    const rte_writer *copy = &run->input_copy;
    size_t size = RTE_MIN(copy->size - run->input_sent, room_at_hosts(run));
    if (size)
        send_input(run, (rte_bytes){ copy->data + run->input_sent, size });
    run->input_sent += size;
    if (run->input_sent < copy->size)
        return;
    if (run->input_ended)
        send_input(run, (rte_bytes){ 0 });
    if (copy->size > RTE_MAX_INPUT_COPY) {
        rte_writer_clear(&run->input_copy);
        run->input_sent = 0;
        run->keeps_input = false;
    }
}

size_t rte_run_input_room(const rte_run *run)
{
    return run->input_sent < run->input_copy.size ? 0 : room_at_hosts(run);
}

void rte_run_input(rte_run *run, rte_bytes bytes)
{
    if (!run->keeps_input) {
        send_input(run, bytes);
        return;
    }
    run->input_ended = bytes.size == 0;
    rte_write_raw(&run->input_copy, bytes.data, bytes.size);
    if (rte_daemon_check(run->launcher->daemon, !run->input_copy.failed))
        send_from_copy(run);
}

void rte_run_offer_input(rte_run *run)
{
    send_from_copy(run);
    if (rte_run_input_room(run))
        run->owner.wants_input(run->owner.context);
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
    rte_run_offer_input(launch->run);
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
    if ((!spec->timeout_ms || rte_watch_after(&run->timeout, spec->timeout_ms)) &&
        rte_recovery_start(run, spec))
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
    rte_recovery_free(run->recovery);
    rte_writer_clear(&run->input_copy);
    free(run);
}
