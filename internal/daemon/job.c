/* job.c - a job on one daemon: taking it in, hearing the launcher's word on it, and reporting back.
 *
 * The ranks' own lives are in ranks.c.
 */
#include "internal/daemon/job.h"

#include "internal/daemon/keeper.h"
#include "internal/daemon/lifeline.h"
#include "internal/daemon/outfiles.h"
#include "internal/daemon/pmi_server.h"
#include "internal/daemon/pmix_host.h"
#include "internal/daemon/preload.h"
#include "internal/daemon/service.h"
#include "internal/iof.h"

#include <signal.h>
#include <stdlib.h>

/* Exits come in bursts, and one message serves a burst. */
enum { EXIT_BATCH_MS = 10 };

rte_job *rte_job_find(const rte_daemon *daemon, uint32_t number)
{
    RTE_EACH(rte_job, job, &daemon->jobs)
        if (job->number == number)
            return job;
    return NULL;
}

static int compare_to_rank(const void *number, const void *rank)
{
    uint32_t wanted = *(const uint32_t *)number, found = ((const rte_rank *)rank)->rank;
    return (wanted > found) - (wanted < found);
}

uint32_t rte_job_local_index(const rte_job *job, uint32_t rank)
{
    const rte_rank *found =
        bsearch(&rank, job->ranks, job->local_count, sizeof *found, compare_to_rank);
    return found ? (uint32_t)(found - job->ranks) : RTE_NONE;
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

void rte_job_fail(rte_job *job, int exit_status, rte_severity severity, const char *format, ...)
{
    /* A crash is seen only at the reaping, by when a peer may have aborted over it. */
    if (severity == RTE_CRASHED ? job->told_to_end : job->ending)
        return;
    job->ending = severity != RTE_TOLERABLE;
    rte_error why;
    RTE_WORD_ARGUMENTS(&why, format);
    rte_writer body = rte_body_of(job->number);
    rte_write_u32(&body, (uint32_t)exit_status);
    rte_write_u32(&body, severity);
    rte_write_string(&body, why.text);
    rte_daemon_send(job->daemon, 0, RTE_MSG_FAILED, &body);
}

void rte_job_abort(rte_job *job, uint32_t local, int code, const char *how)
{
    uint32_t rank = job->ranks[local].rank;
    job->ranks[local].aborted = true;
    rte_iof_drain(job->iof, local, true);
    /* A code that would wrap round to 0 must not look like success. */
    int exit_status = code && !(code & 0xff) ? 1 : code & 0xff;
    rte_job_fail(job, exit_status, RTE_ABORTED, "rank %u on %s called %s with code %d", rank,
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

static void queue_exit(rte_job *job, const rte_rank *rank, bool only_finalized)
{
    if (job->exits.size == 0)
        rte_daemon_check(job->daemon, rte_watch_after(&job->exits_due, EXIT_BATCH_MS));
    rte_write_exit(&job->exits, (rte_rank_exit){ rank->rank, rank->exit_status, rank->barriers,
                                                 rank->collectives, only_finalized });
    rte_daemon_check(job->daemon, !job->exits.failed);
}

void rte_job_report_finalized(rte_job *job, uint32_t local)
{
    queue_exit(job, &job->ranks[local], true);
}

void rte_job_report(rte_job *job)
{
    /* Others may be waiting for a rank that has gone, so unless the order has been asked for, a
     * stalled reader does not hold the news back. */
    for (rte_rank *rank; (rank = job->unreported.first) &&
                         (rte_iof_drain(job->iof, (uint32_t)(rank - job->ranks), false) ||
                          !job->spec.exits_follow_output);)
        queue_exit(job, rte_list_pop(&job->unreported), false);
    if (job->done || !job->no_process_left || job->unreported.first ||
        (job->iof && !rte_iof_finish(job->iof)))
        return;
    job->done = true;
    rte_outfiles_close(job->files);
    rte_preload_free(job->preload);
    send_exits(job);
    /* A restart must not be placed on a host that is going. Its loss will count it out. */
    if (job->daemon->leaving && job->spec.recovery.max_restarts)
        return;
    rte_writer body = rte_body_of(job->number);
    rte_daemon_send(job->daemon, 0, RTE_MSG_DONE, &body);
}

/* What the launcher says */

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
    job->ranks_door = -1;
    job->launched_us = rte_now_us();
    daemon->newest_job = job->number = rte_read_u32(&delivery->body);
    job->id = RTE_JOB_ID(daemon->router.family, job->number);
    rte_watch_init(&job->exits_due, daemon->base, -1, 0, send_exits, job);
    rte_list_append(&daemon->jobs, job);

    rte_reader body = rte_read_lasting(&delivery->body, &job->pool);
    rte_read_launch(&body, job);
    delivery->body.bad = body.bad;
    bool known = !body.bad && !job->pool.failed && find_local_ranks(job) &&
                 rte_route_add_job(&daemon->router, job->id, job->daemons, job->size);
    if (!rte_daemon_check(daemon, known || (body.bad && !job->pool.failed)) || !known)
        return;
    rte_lifelines_flush(daemon); /* the hosts below start while we do */
    rte_service_introduce(job);
    bool files_open = rte_outfiles_open(job);
    if (job->local_count > 0 && (!files_open || !rte_ranks_prepare(job))) {
        job->no_process_left = true;
        rte_job_report(job);
    } else if (job->spec.preload_files.count) {
        rte_preload_start(job);
    } else {
        rte_ranks_release(job);
    }
}

void rte_on_signal(rte_delivery *delivery)
{
    rte_job *job = delivery->job;
    int signal = rte_signal_number(rte_read_string(&delivery->body));
    bool ends = rte_read_u32(&delivery->body);
    job->told_to_end = job->told_to_end || ends;
    job->ending = job->ending || ends;
    if (job->stopped && (signal == SIGCONT || ends))
        job->resumed_at = rte_now_ms();
    if (signal == SIGSTOP || signal == SIGCONT || ends)
        job->stopped = signal == SIGSTOP;
    if (job->keeper && signal)
        rte_keeper_signal(job->keeper, signal, ends);
    else if (job->service && job->spec.external && ends)
        rte_service_dismiss(job->service);
    else if (ends)
        rte_ranks_release(job);
}

void rte_on_gone(rte_delivery *delivery)
{
    rte_job *job = delivery->job;
    while (job->service && rte_reader_more(&delivery->body)) {
        rte_rank_exit exit = rte_read_exit(&delivery->body, job);
        rte_service_note_gone(job->service, exit);
        if (exit.only_finalized)
            continue;
        rte_pmi_server_note_gone(job->pmi, exit);
        rte_pmix_note_gone(job, exit);
    }
}

void rte_on_forget(rte_delivery *delivery)
{
    rte_service_bid_farewell(delivery->job);
    rte_job_free(delivery->job);
    rte_daemon_trim(delivery->daemon);
}

void rte_job_free(rte_job *job)
{
    rte_daemon *daemon = job->daemon;
    rte_list_remove(&daemon->jobs, job);
    rte_keeper_free(job->keeper);
    rte_close(&job->ranks_door);
    rte_preload_free(job->preload);
    rte_pmix_free_job(job);
    rte_service_free(job->service);
    rte_pmi_server_free(job->pmi);
    rte_iof_free(job->iof);
    rte_outfiles_free(job->files);
    rte_coll_abandon(&daemon->coll, job->id);
    rte_route_remove_job(&daemon->router, job->id);
    rte_watch_stop(&job->exits_due);
    rte_watch_stop(&job->linger);
    rte_watch_stop(&job->singleton_gone);
    rte_writer_clear(&job->exits);
    rte_pool_clear(&job->pool);
    free(job);
}
