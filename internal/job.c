/* job.c - the life of a job on one host: start its ranks, watch them end, tell the launcher.
 *
 * A rank's fate is decided once, when it has been reaped, and never by a socket that closes. Its
 * exit is reported behind its output.
 */
#include "internal/job.h"

#include "internal/environment.h"
#include "internal/iof.h"
#include "internal/keeper.h"
#include "internal/lifeline.h"
#include "internal/mpi.h"
#include "internal/outfiles.h"
#include "internal/pmi_server.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Exits come in bursts, and one message serves a burst. */
enum { EXIT_BATCH_MS = 10 };

rte_job *rte_job_find(const rte_daemon *daemon, uint32_t number)
{
    RTE_EACH(rte_job, job, &daemon->jobs)
        if (job->number == number)
            return job;
    return NULL;
}

const char *rte_job_host(const rte_job *job, uint32_t rank)
{
    return rte_daemon_host(job->daemon, job->daemons[rank]);
}

const rte_seat *rte_job_seat(const rte_job *job, uint32_t rank)
{
    return job->seat_indexes[rank] == RTE_NONE ? NULL : &job->seats[job->seat_indexes[rank]];
}

/* Reports */

static void report_failure(rte_job *job, int exit_status, bool fatal, const char *text)
{
    if (job->ending) /* it is only the echo of an earlier failure */
        return;
    job->ending = fatal;
    rte_writer body = rte_body_of(job->number);
    rte_write_u32(&body, (uint32_t)exit_status);
    rte_write_u32(&body, fatal);
    rte_write_string(&body, text);
    rte_daemon_send(job->daemon, 0, RTE_MSG_FAILED, &body);
}

void rte_job_fail(rte_job *job, int exit_status, const char *format, ...)
{
    rte_error why;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why.text, sizeof why.text, format, arguments);
    va_end(arguments);
    report_failure(job, exit_status, true, why.text);
}

void rte_job_abort(rte_job *job, uint32_t local, int code, const char *how)
{
    uint32_t rank = job->ranks[local].rank;
    rte_iof_drain(job->iof, local, true);
    /* A code that would wrap round to 0 must not look like success. */
    int exit_status = code && !(code & 0xff) ? 1 : code & 0xff;
    rte_job_fail(job, exit_status, "rank %u on %s called %s with code %d", rank,
                 rte_job_host(job, rank), how, code);
}

static void send_exits(void *context)
{
    rte_job *job = context;
    rte_watch_stop(&job->exits_due);
    if (job->exits.size == 0)
        return;
    rte_writer body = rte_body_of(job->number);
    rte_daemon_send_data(job->daemon, 0, RTE_MSG_EXITED, &body, rte_written(&job->exits));
    job->exits.size = 0;
}

static void queue_exit(rte_job *job, const rte_rank *rank)
{
    if (job->exits.size == 0)
        rte_daemon_check(job->daemon, rte_watch_after(&job->exits_due, EXIT_BATCH_MS));
    rte_write_exit(&job->exits, (rte_rank_exit){ rank->rank, rank->exit_status, rank->barriers });
    rte_daemon_check(job->daemon, !job->exits.failed);
}

void rte_job_report(rte_job *job)
{
    for (rte_rank *rank; (rank = job->unreported.first) &&
                         rte_iof_drain(job->iof, (uint32_t)(rank - job->ranks), false);)
        queue_exit(job, rte_list_pop(&job->unreported));
    if (job->done || !job->no_process_left || job->unreported.first ||
        (job->iof && !rte_iof_finish(job->iof)))
        return;
    job->done = true;
    rte_outfiles_close(job->files);
    send_exits(job);
    rte_writer body = rte_body_of(job->number);
    rte_daemon_send(job->daemon, 0, RTE_MSG_DONE, &body);
}

/* What the keeper says */

static void on_rank_started(void *context, uint32_t local, pid_t pid, const int fds[RTE_FD_DOOR])
{
    rte_job *job = context;
    job->ranks[local].pid = pid;
    rte_iof_attach(job->iof, local, fds);
    rte_pmi_server_attach(job->pmi, local, fds[RTE_FD_PMI]);
}

static void fail_to_start(rte_job *job, uint32_t rank, int exit_status, const char *what,
                          const char *why)
{
    rte_job_fail(job, exit_status, "cannot start rank %u on %s: %s: %s", rank,
                 rte_job_host(job, rank), what, why);
}

static void on_rank_not_started(void *context, uint32_t local, int error)
{
    rte_job *job = context;
    uint32_t rank = job->ranks[local].rank;
    bool our_fault = error == EAGAIN || error == ENOMEM || error == EMFILE || error == ENFILE;
    int exit_status = our_fault         ? RTE_EXIT_RUNTIME
                      : error == ENOENT ? RTE_EXIT_NOT_FOUND
                                        : RTE_EXIT_NOT_EXECUTABLE;
    /* The file was there a moment ago. */
    const char *why =
        error == ENOENT ? "its interpreter or loader does not exist" : strerror(error);
    fail_to_start(job, rank, exit_status, job->spec.apps[job->apps[rank]].argv.items[0], why);
}

/* Returns the rank's exit status, and for one that is not 0 says why. */
static int judge_exit(int wait_status, bool left_unfinalized, rte_error *why)
{
    if (WIFSIGNALED(wait_status)) {
        int signal = WTERMSIG(wait_status);
        if (rte_signal_name(signal))
            rte_fail(why, RTE_ELOST, "was killed by %s (%s)", rte_signal_name(signal),
                     strsignal(signal));
        else
            rte_fail(why, RTE_ELOST, "was killed by signal %d", signal);
        return RTE_EXIT_SIGNAL + signal;
    }
    if (WEXITSTATUS(wait_status) != 0) {
        rte_fail(why, RTE_ELOST, "exited with status %d", WEXITSTATUS(wait_status));
        return WEXITSTATUS(wait_status);
    }
    if (left_unfinalized)
        rte_fail(why, RTE_ELOST, "exited without finalizing PMI; is MPI_Finalize missing?");
    return left_unfinalized;
}

static void on_rank_exited(void *context, uint32_t local, int wait_status)
{
    rte_job *job = context;
    rte_rank *rank = &job->ranks[local];
    bool left_unfinalized = rte_pmi_server_detach(job->pmi, local);
    rte_iof_close_input(job->iof, local);
    rte_error why;
    rank->exit_status = judge_exit(wait_status, left_unfinalized, &why);
    if (rank->exit_status != 0 && !job->ending) {
        rte_iof_drain(job->iof, local, true);
        rte_fail(&why, RTE_ELOST, "rank %u on %s %s%s", rank->rank, rte_job_host(job, rank->rank),
                 why.text, rank->named_open_mpi ? "\n" RTE_OPEN_MPI_ADVICE : "");
        /* The ranks of an MPI program are not independent, and would wait for it forever. */
        report_failure(job, rank->exit_status, left_unfinalized || !job->spec.keep_going, why.text);
    }
    rte_list_append(&job->unreported, rank);
    rte_job_report(job);
}

/* Whatever we did not start, and is not in our session, has fallen to us from a keeper. */
static bool is_no_orphan(void *context, pid_t pid)
{
    const rte_daemon *daemon = context;
    RTE_EACH(rte_job, job, &daemon->jobs)
        if (job->keeper && rte_keeper_pid(job->keeper) == pid)
            return true;
    return rte_lifelines_own_process(daemon, pid) || getsid(pid) == getsid(0);
}

static void on_keeper_finished(void *context, int error)
{
    rte_job *job = context;
    const char *host = rte_daemon_host(job->daemon, job->daemon->router.self);
    if (error == ESRCH)
        rte_job_fail(job, RTE_EXIT_RUNTIME, "the keeper of the ranks on %s was killed", host);
    else if (error)
        rte_job_fail(job, RTE_EXIT_RUNTIME, "cannot start %u ranks on %s: %s%s", job->local_count,
                     host, strerror(error),
                     error == EMFILE ? "\neach takes three; raise the hard limit, ulimit -Hn" : "");
    if (error && job->daemon->owns_process)
        rte_kill_children(is_no_orphan, job->daemon);
    job->no_process_left = true;
    rte_job_report(job);
}

/* Starting */

static bool prepare_program(rte_job *job, uint32_t rank)
{
    const rte_app *app = &job->spec.apps[job->apps[rank]];
    rte_program *program = &job->programs[job->apps[rank]];
    if (program->file)
        return true;
    rte_error why;
    int exit_status = rte_program_prepare(job, app, program, &why);
    if (exit_status)
        rte_job_fail(job, exit_status, "cannot start rank %u on %s: %s", rank,
                     rte_job_host(job, rank), why.text);
    return exit_status == 0;
}

static bool start_keeper(rte_job *job)
{
    rte_keeper_plan plan = { .count = job->local_count,
                             .stdin_index = rte_iof_stdin_index(job),
                             .merge_stderr = job->spec.merge_stderr,
                             .terminal_rows =
                                 job->spec.output_files[0] ? 0 : job->spec.terminal_rows,
                             .terminal_columns = job->spec.terminal_columns,
                             .grace_ms = job->spec.grace_ms,
                             .door = -1,
                             .context = job,
                             .describe = rte_describe_rank,
                             .started = on_rank_started,
                             .not_started = on_rank_not_started,
                             .exited = on_rank_exited,
                             .finished = on_keeper_finished };
    job->keeper = rte_keeper_new(job->daemon->base, &plan);
    if (!job->keeper)
        fail_to_start(job, job->ranks->rank, RTE_EXIT_RUNTIME, "fork", strerror(errno));
    return job->keeper;
}

static bool start_ranks_here(rte_job *job)
{
    for (uint32_t local = 0; local < job->local_count; local++)
        if (!prepare_program(job, job->ranks[local].rank))
            return false;
    job->iof = rte_iof_new(job);
    job->pmi = rte_pmi_server_new(job);
    if (!rte_daemon_check(job->daemon, job->iof && job->pmi) || !start_keeper(job))
        return false;
    rte_mpi_after_start(job);
    return true;
}

static bool find_local_ranks(rte_job *job)
{
    uint32_t self = job->daemon->router.self, count = 0;
    for (uint32_t rank = 0; rank < job->size; rank++)
        count += job->daemons[rank] == self;
    job->ranks = rte_pool_alloc(&job->pool, count, sizeof *job->ranks);
    job->programs = rte_pool_alloc(&job->pool, job->spec.app_count, sizeof *job->programs);
    for (uint32_t rank = 0; job->ranks && rank < job->size; rank++)
        if (job->daemons[rank] == self)
            job->ranks[job->local_count++].rank = rank;
    return !job->pool.failed;
}

void rte_on_launch(rte_delivery *delivery)
{
    rte_daemon *daemon = delivery->daemon;
    rte_job *job = calloc(1, sizeof *job);
    if (!job) {
        rte_daemon_check(daemon, false);
        return;
    }
    job->daemon = daemon;
    daemon->newest_job = job->number = rte_read_u32(&delivery->body);
    job->id = RTE_JOB_ID(daemon->router.family, job->number);
    rte_watch_init(&job->exits_due, daemon->base, -1, 0, send_exits, job);
    rte_list_append(&daemon->jobs, job);

    rte_reader body = rte_read_lasting(&delivery->body, &job->pool);
    rte_read_launch(&body, job);
    delivery->body.bad = body.bad;
    if (!rte_daemon_check(daemon, !job->pool.failed) || body.bad ||
        !rte_daemon_check(daemon,
                          find_local_ranks(job) &&
                              rte_route_add_job(&daemon->router, job->id, job->daemons, job->size)))
        return;
    rte_lifelines_flush(daemon); /* the hosts below start while we do */
    bool files_open = rte_outfiles_open(job);
    if (job->local_count > 0 && (!files_open || !start_ranks_here(job))) {
        job->no_process_left = true;
        rte_job_report(job);
    }
}

/* What the launcher says */

void rte_on_signal(rte_delivery *delivery)
{
    rte_job *job = delivery->job;
    int signal = rte_signal_number(rte_read_string(&delivery->body));
    bool ends = rte_read_u32(&delivery->body);
    job->ending = job->ending || ends;
    if (signal == SIGSTOP || signal == SIGCONT || ends)
        job->stopped = signal == SIGSTOP;
    if (job->keeper && signal)
        rte_keeper_signal(job->keeper, signal, ends);
}

void rte_on_gone(rte_delivery *delivery)
{
    rte_job *job = delivery->job;
    while (job->pmi && rte_reader_more(&delivery->body))
        rte_pmi_server_note_gone(job->pmi, rte_read_exit(&delivery->body, job));
}

void rte_on_forget(rte_delivery *delivery)
{
    rte_job_free(delivery->job);
}

void rte_job_free(rte_job *job)
{
    rte_daemon *daemon = job->daemon;
    rte_list_remove(&daemon->jobs, job);
    rte_keeper_free(job->keeper);
    rte_pmi_server_free(job->pmi);
    rte_iof_free(job->iof);
    rte_outfiles_free(job->files);
    rte_coll_abandon(&daemon->coll, job->id);
    rte_route_remove_job(&daemon->router, job->id);
    rte_watch_stop(&job->exits_due);
    rte_writer_clear(&job->exits);
    rte_pool_clear(&job->pool);
    free(job);
}
