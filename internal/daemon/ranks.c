/* ranks.c - the lives of a job's ranks on this host, from their start to the verdict on their exit.
 *
 * A rank's fate is decided once, when it has been reaped, and never by a socket that closes.
 */
#include "internal/daemon/environment.h"
#include "internal/daemon/keeper.h"
#include "internal/daemon/lifeline.h"
#include "internal/daemon/mpi.h"
#include "internal/daemon/pmi_server.h"
#include "internal/daemon/pmix_host.h"
#include "internal/daemon/service.h"
#include "internal/daemon/trace.h"
#include "internal/iof.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a filter behind a rank that ended well, as in `prog > >(tee log)`, has to finish. */
enum { LINGER_MS = 250 };

/* Ending */

/* Returns the rank's exit status, and for one that is not 0 says why. */
static int judge_exit(int wait_status, const char *unfinished, rte_error *why)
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
    if (unfinished)
        rte_fail(why, RTE_ELOST, "exited without %s", unfinished);
    return unfinished != NULL;
}

/* Time in which we kept the leftovers waiting does not count against them. */
static void on_linger_over(void *context)
{
    rte_job *job = context;
    if (job->no_process_left || job->ending)
        return;
    if (job->stopped || rte_iof_has_held_back(job->iof))
        rte_daemon_check(job->daemon, rte_watch_after(&job->linger, LINGER_MS));
    else
        rte_keeper_signal(job->keeper, SIGKILL, true);
}

static void trace_exit(rte_job *job, const rte_rank *rank)
{
    const char *program = job->spec.apps[job->apps[rank->rank]].argv.items[0];
    rte_trace_rank(job, rank->rank, rte_base_name(program), rank->started_us, "pid %d",
                   (int)rank->pid);
    rte_trace_rank(job, rank->rank, "rank exit", RTE_INSTANT, "status %d", rank->exit_status);
    if (job->exited + 1 == job->local_count)
        rte_trace_here(job->daemon, "ranks exited", RTE_INSTANT, "%u of job %u", job->local_count,
                       job->number);
}

static void on_rank_exited(void *context, uint32_t local, int wait_status)
{
    rte_job *job = context;
    rte_rank *rank = &job->ranks[local];
    bool inside_mpi = rte_pmi_server_detach(job->pmi, local);
    inside_mpi |= rte_pmix_detach(job, local);
    bool inside_rte = rte_service_detach(job->service, local);
    rte_iof_close_input(job->iof, local);
    rte_error why;
    const char *unfinished = inside_mpi   ? "finalizing PMI; is MPI_Finalize missing?"
                             : inside_rte ? "calling rte_finalize"
                                          : NULL;
    rank->exit_status = judge_exit(wait_status, unfinished, &why);
    rank->exited = true;
    trace_exit(job, rank);
    if (rank->exit_status != 0 && !job->told_to_end && !rank->aborted) {
        rte_iof_drain(job->iof, local, true);
        /* The ranks of an MPI program are not independent, and would wait for it forever. */
        rte_severity severity = job->spec.keep_going && !inside_mpi ? RTE_TOLERABLE
                                : WIFSIGNALED(wait_status)          ? RTE_CRASHED
                                                                    : RTE_FAILED;
        rte_job_fail(job, rank->exit_status, severity, "%srank %u on %s %s%s",
                     job->spec.parent.job ? "spawned " : "", rank->rank,
                     rte_job_host(job, rank->rank), why.text,
                     rank->named_open_mpi ? "\n" RTE_OPEN_MPI_ADVICE : "");
    }
    rte_list_append(&job->unreported, rank);
    if (++job->exited == job->local_count && job->keeper) {
        rte_iof_start_lingering(job->iof);
        rte_watch_init(&job->linger, job->daemon->base, -1, 0, on_linger_over, job);
        rte_daemon_check(job->daemon, rte_watch_after(&job->linger, LINGER_MS));
    }
    rte_job_report(job);
}

void rte_job_rank_left(rte_job *job, uint32_t local)
{
    job->no_process_left = job->exited + 1 == job->local_count;
    on_rank_exited(job, local, 0);
}

/* A daemon that a login has started for itself has no terminal, and no stranger in its session. */
static bool has_session_to_itself(const rte_daemon *daemon)
{
    return !daemon->launcher && daemon->owns_process && getsid(0) == getpid();
}

/* Whatever we did not start, and did not inherit, has fallen to us from a keeper. */
static bool is_no_orphan(void *context, pid_t pid)
{
    const rte_daemon *daemon = context;
    RTE_EACH(rte_job, job, &daemon->jobs)
        if (job->keeper && rte_keeper_pid(job->keeper) == pid)
            return true;
    return rte_lifelines_own_process(daemon, pid) ||
           (!has_session_to_itself(daemon) && getsid(pid) == getsid(0));
}

static void on_keeper_finished(void *context, int error)
{
    rte_job *job = context;
    const char *host = rte_daemon_host(job->daemon, job->daemon->router.self);
    if (error == ESRCH)
        rte_job_fail(job, RTE_EXIT_RUNTIME, RTE_CRASHED, "the keeper of the ranks on %s was killed",
                     host);
    else if (error)
        rte_job_fail(job, RTE_EXIT_RUNTIME, RTE_FATAL, "cannot start %u ranks on %s: %s%s",
                     job->local_count, host, strerror(error),
                     error == EMFILE ? "\neach takes three; raise the hard limit, ulimit -Hn" : "");
    if (error && job->daemon->owns_process)
        rte_kill_children(is_no_orphan, job->daemon);
    job->no_process_left = true;
    rte_job_report(job);
}

/* Starting */

static void on_rank_started(void *context, uint32_t local, pid_t pid, int64_t when_us,
                            const int fds[RTE_FD_DOOR])
{
    rte_job *job = context;
    rte_rank *rank = &job->ranks[local];
    rank->pid = pid;
    rank->started_us = when_us;
    rte_trace(job->daemon, &(rte_event){ "rank start", job->daemon->router.self, job->number,
                                         rank->rank, when_us, when_us, "" });
    rte_iof_attach(job->iof, local, fds);
    rte_pmi_server_attach(job->pmi, local, fds[RTE_FD_PMI]);
    if (++job->started < job->local_count)
        return;
    rte_trace_here(job->daemon, "ranks started", RTE_INSTANT, "%u of job %u", job->local_count,
                   job->number);
    if (job->spec.parent.job) {
        rte_writer body = rte_body_of(job->number);
        rte_daemon_send(job->daemon, 0, RTE_MSG_STARTED, &body);
    }
}

/* Returns false. */
static bool fail_to_start(rte_job *job, uint32_t rank, int exit_status, rte_error *why)
{
    rte_fail(why, RTE_ESYSTEM, "cannot start rank %u on %s: %s", rank, rte_job_host(job, rank),
             why->text);
    rte_job_fail(job, exit_status, RTE_NEVER_STARTED, "%s", why->text);
    return false;
}

static bool fail_for_errno(rte_job *job)
{
    rte_error why;
    rte_fail(&why, RTE_ESYSTEM, "%s", strerror(errno));
    return fail_to_start(job, job->ranks->rank, RTE_EXIT_RUNTIME, &why);
}

static void on_rank_not_started(void *context, uint32_t local, int error)
{
    rte_job *job = context;
    uint32_t rank = job->ranks[local].rank;
    const rte_seat *seat = rte_job_seat(job, rank);
    const char *program = job->spec.apps[job->apps[rank]].argv.items[0];
    rte_error why;
    int exit_status = RTE_EXIT_RUNTIME;
    if (error == EINVAL && seat && seat->cpus) {
        rte_fail(&why, RTE_ESYSTEM, "cannot bind it to CPUs %s", seat->cpus);
    } else if (error == ENOENT) { /* the file itself was there a moment ago */
        rte_fail(&why, RTE_ESYSTEM, "%s: its interpreter or loader does not exist", program);
        exit_status = RTE_EXIT_NOT_FOUND;
    } else {
        rte_fail(&why, RTE_ESYSTEM, "%s: %s", program, strerror(error));
        if (error != EAGAIN && error != ENOMEM && error != EMFILE && error != ENFILE)
            exit_status = RTE_EXIT_NOT_EXECUTABLE;
    }
    fail_to_start(job, rank, exit_status, &why);
}

static bool prepare_programs(rte_job *job)
{
    rte_error why;
    for (uint32_t local = 0; local < job->local_count; local++) {
        uint32_t rank = job->ranks[local].rank, app = job->apps[rank];
        int exit_status = job->programs[app].file ? 0
                                                  : rte_program_prepare(job, &job->spec.apps[app],
                                                                        &job->programs[app], &why);
        if (exit_status)
            return fail_to_start(job, rank, exit_status, &why);
    }
    return rte_pmix_prepare(job, &why) == RTE_OK ||
           fail_to_start(job, job->ranks->rank, RTE_EXIT_RUNTIME, &why);
}

/* Takes `door`. */
static bool open_services(rte_job *job, int door)
{
    job->iof = rte_iof_new(job);
    job->pmi = rte_pmi_server_new(job);
    if (job->iof && job->pmi)
        job->service = rte_service_new(job, door);
    else
        close(door);
    return job->service;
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
                             .door = job->ranks_door,
                             .stirs = rte_mpi_spins_in_a_crowd(job),
                             .stays_in_session = has_session_to_itself(job->daemon),
                             .context = job,
                             .describe = rte_describe_rank,
                             .started = on_rank_started,
                             .not_started = on_rank_not_started,
                             .exited = on_rank_exited,
                             .finished = on_keeper_finished };
    job->keeper = rte_keeper_new(job->daemon->base, &plan);
    return job->keeper || fail_for_errno(job);
}

void rte_ranks_release(rte_job *job)
{
    if (job->ranks_door < 0)
        return;
    bool started = !job->ending && prepare_programs(job) && start_keeper(job);
    rte_close(&job->ranks_door);
    if (started) {
        rte_mpi_after_start(job);
        rte_pmix_after_start(job);
    } else {
        job->no_process_left = true;
        rte_job_report(job);
    }
}

static void on_singleton_hung_up(void *context)
{
    rte_service_dismiss(((rte_job *)context)->service);
}

/* The one rank is an MPI program that was started alone, and has now called for a launcher. */
static bool take_singleton(rte_job *job, int socket)
{
    int copy = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0)
        rte_pmi_server_attach(job->pmi, 0, copy);
    rte_watch_init(&job->singleton_gone, job->daemon->base, socket, EV_CLOSED, on_singleton_hung_up,
                   job);
    return copy >= 0 && rte_watch_start(&job->singleton_gone);
}

bool rte_ranks_prepare(rte_job *job)
{
    rte_daemon *daemon = job->daemon;
    int door[2] = { -1, -1 };
    if (job->spec.external && daemon->door >= 0) {
        door[0] = daemon->door;
        daemon->door = -1;
    } else if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, door) != 0) {
        return fail_for_errno(job);
    }
    bool opened = open_services(job, door[0]) && (!job->spec.external || daemon->external_pmi < 0 ||
                                                  take_singleton(job, daemon->external_pmi));
    if (opened && !job->spec.external)
        job->ranks_door = door[1];
    else
        rte_close(&door[1]);
    return opened || fail_for_errno(job);
}
