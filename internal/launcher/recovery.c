/* recovery.c - starts a failed run again, and stands between its ranks and its archivist. */
#include "internal/launcher/recovery.h"

#ifndef RTE_MINIMAL

#include "internal/base/process.h"
#include "internal/daemon/trace.h"
#include "internal/placement/cluster.h"
#include "internal/snapshot/archivist.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Time to clear away a draft. What it leaves, the next job in that directory removes. */
enum { ARCHIVIST_EXIT_MS = 1000 };

struct rte_recovery {
    rte_run *run;
    rte_spec spec;
    rte_pool pool;

    pid_t archivist;
    int socket;
    rte_link *link; /* NULL if there is no archivist */
    int start_error;
    rte_watch not_started;

    bool wished;
    rte_asker awaits_wish; /* its daemon is NULL if nobody does */
};

static rte_daemon *daemon_of_recovery(const rte_recovery *recovery)
{
    return recovery->run->launcher->daemon;
}

static void tell_archivist(rte_recovery *recovery, rte_archive_message type, rte_writer *head,
                           rte_bytes data)
{
    rte_daemon_check(daemon_of_recovery(recovery), rte_link_say(recovery->link, type, head, data));
}

/* Restarting */

static uint32_t restarts_done(const rte_recovery *recovery)
{
    return recovery->spec.recovery.max_restarts - recovery->run->restarts_left;
}

static void announce_restart(const rte_recovery *recovery, uint32_t snapshot)
{
    const rte_cluster *cluster = recovery->run->launcher->cluster;
    rte_error lost = { .text = "" };
    for (uint32_t host = 0; host < rte_cluster_size(cluster); host++)
        if (rte_cluster_host(cluster, host)->lost)
            rte_fail(&lost, RTE_OK, "%s, %s%s", lost.text, *lost.text ? "" : "without ",
                     rte_cluster_host(cluster, host)->name);
    char source[32] = "the beginning";
    if (snapshot)
        snprintf(source, sizeof source, "snapshot %u", snapshot);
    rte_run_tell(recovery->run, "restarting from %s%s (restart %u of %u)", source, lost.text,
                 restarts_done(recovery), recovery->spec.recovery.max_restarts);
}

static bool has_lost_every_host(const rte_cluster *cluster)
{
    for (uint32_t i = 0; i < cluster->roster_size; i++)
        if (!cluster->roster[i]->host.lost && cluster->roster[i]->slots != 0)
            return false;
    return cluster->roster_size > 0;
}

static bool may_restart(rte_run *run)
{
    if (run->cause != RTE_FAILED && run->cause != RTE_CRASHED)
        return false;
    uint32_t allowed = run->recovery->spec.recovery.max_restarts;
    if (allowed && !run->restarts_left && !run->timed_out)
        rte_run_tell(run, "giving up after %u restart%s", allowed, allowed == 1 ? "" : "s");
    else if (run->restarts_left && !run->keeps_input)
        rte_run_tell(run, "cannot restart: the job's stdin was over %d MB, too much to keep",
                     RTE_MAX_INPUT_COPY >> 20);
    else if (run->restarts_left && has_lost_every_host(run->launcher->cluster))
        rte_run_tell(run, "cannot restart: no host is left");
    else
        return run->restarts_left;
    return false;
}

bool rte_recovery_restart(rte_run *run)
{
    rte_recovery *recovery = run->recovery;
    if (!recovery || !may_restart(run))
        return false;
    recovery->spec.is_restart = recovery->spec.policy.oversubscribe = true;
    run->first = rte_launch_new(run, &recovery->spec);
    if (!rte_daemon_check(run->launcher->daemon, run->first))
        return false;
    run->first->may_drop_policy = true;
    run->restarts_left--;
    run->has_status = run->ending = false;
    run->exit_status = 0;
    run->cause = RTE_TOLERABLE;
    run->input_sent = 0;
    recovery->awaits_wish.daemon = NULL;
    run->preparing = recovery->link != NULL;
    if (recovery->link)
        tell_archivist(recovery, RTE_ARCHIVE_RESTART, NULL, (rte_bytes){ 0 });
    else
        announce_restart(recovery, 0);
    return true;
}

void rte_recovery_note_placement(const rte_launch *launch)
{
    rte_recovery *recovery = launch->run->recovery;
    if (!recovery || launch != launch->run->first)
        return;
    for (size_t app = 0; app < recovery->spec.app_count; app++)
        recovery->spec.apps[app].count = 0;
    for (uint32_t rank = 0; rank < launch->placement.size; rank++)
        recovery->spec.apps[launch->placement.places[rank].app].count++;
    rte_launcher_keep_hosts(launch->run->launcher);
}

bool rte_recovery_drop_policy(rte_launch *launch, const rte_error *why)
{
    rte_spec *spec = &launch->spec;
    if (!launch->may_drop_policy)
        return false;
    launch->may_drop_policy = false;
    rte_run_tell(launch->run, "the placement cannot be kept: %.*s", (int)strcspn(why->text, "\n"),
                 why->text);
    spec->policy = (rte_policy){ .device_files = spec->policy.device_files, .oversubscribe = true };
    spec->hosts = (rte_host_list){ 0 };
    for (size_t app = 0; app < spec->app_count; app++)
        spec->apps[app].hosts = spec->hosts;
    return true;
}

/* The signal */

static void grant_wish(rte_recovery *recovery)
{
    if (!recovery->wished || !recovery->awaits_wish.daemon)
        return;
    rte_answer(&recovery->awaits_wish, RTE_OK, NULL, (rte_bytes){ 0 });
    recovery->wished = false;
    recovery->awaits_wish.daemon = NULL;
}

bool rte_recovery_take_signal(rte_run *run, int signal)
{
    const char *asks = run->recovery ? run->recovery->spec.recovery.signal : NULL;
    if (!asks || rte_signal_number(asks) != signal)
        return false;
    run->recovery->wished = true;
    grant_wish(run->recovery);
    return true;
}

/* From the ranks */

static void write_places(rte_writer *fields, const rte_launch *launch)
{
    const rte_policy *policy = &launch->spec.policy;
    rte_write_u32(fields, policy->map_by || policy->rank_by || policy->bind_to);
    for (uint32_t rank = 0; rank < launch->placement.size; rank++) {
        rte_place place = launch->placement.places[rank];
        const rte_host *host = rte_cluster_host(launch->run->launcher->cluster, place.host);
        rte_write_string(fields, host->user);
        rte_write_string(fields, host->name);
        rte_write_u32(fields, place.app);
    }
}

void rte_ask_about_snapshots(const rte_asker *asker, rte_reader *fields)
{
    const rte_launch *launch =
        rte_launch_find(asker->daemon->launcher, RTE_NUMBER_OF(asker->name.job));
    rte_recovery *recovery = launch && launch == launch->run->first ? launch->run->recovery : NULL;
    if (asker->question == RTE_ASK_WISH) {
        if (recovery) {
            recovery->awaits_wish = *asker;
            grant_wish(recovery);
        }
    } else if (recovery && recovery->link) {
        rte_writer head = { 0 };
        rte_write_name(&head, asker->name);
        rte_write_u32(&head, asker->request);
        rte_write_u32(&head, launch->placement.size);
        rte_write_u32(&head, asker->question);
        if (asker->question == RTE_ASK_COMMIT)
            write_places(&head, launch);
        tell_archivist(recovery, RTE_ARCHIVE_QUESTION, &head, rte_read_rest(fields));
    } else {
        rte_refuse(asker, RTE_ENOTFOUND, "%s",
                   asker->question == RTE_ASK_FIND_STATE ? RTE_NO_SNAPSHOT
                   : launch && launch->spec.parent.job
                       ? "a spawned job cannot save snapshots"
                       : "the job has nowhere to save snapshots; use rterun --checkpoint-dir");
    }
}

void rte_recovery_forget(const rte_launch *launch, uint32_t rank)
{
    if (!launch->run->recovery || launch != launch->run->first)
        return;
    rte_writer head = rte_body_of(rank);
    tell_archivist(launch->run->recovery, RTE_ARCHIVE_FORGET, &head, (rte_bytes){ 0 });
}

/* From the archivist */

static void take_readiness(rte_recovery *recovery, rte_reader *body)
{
    rte_run *run = recovery->run;
    rte_error outcome = { .status = (rte_status)rte_read_u32(body) };
    const char *cause = rte_read_string(body);
    run->preparing = false;
    rte_watch_soon(&run->launcher->review);
    if (outcome.status != RTE_OK)
        rte_run_fail(run, rte_exit_status_of(&outcome), RTE_FATAL, cause);
    else if (restarts_done(recovery) && !run->ending)
        announce_restart(recovery, rte_read_u32(body));
}

static void pass_on_answer(rte_daemon *daemon, rte_reader *body)
{
    rte_asker asker = { .daemon = daemon, .name = rte_read_name(body), .question = RTE_ASK_DRAFT };
    asker.request = rte_read_u32(body);
    rte_status status = (rte_status)rte_read_u32(body);
    rte_answer(&asker, status, NULL, rte_read_rest(body));
}

static void on_archivist_message(void *context, const rte_message *message)
{
    rte_recovery *recovery = context;
    rte_reader body = rte_reading(message->head);
    if (message->type == RTE_ARCHIVE_ANSWER)
        pass_on_answer(daemon_of_recovery(recovery), &body);
    else if (message->type == RTE_ARCHIVE_READY)
        take_readiness(recovery, &body);
    else if (message->type == RTE_ARCHIVE_DAMAGE)
        rte_run_tell(recovery->run, "%s", rte_read_string(&body));
    else
        rte_trace_here(daemon_of_recovery(recovery), "snapshot", RTE_INSTANT, "%u is saved",
                       rte_read_u32(&body));
}

static void on_archivist_gone(void *context, int error)
{
    (void)error;
    rte_run_fail(((rte_recovery *)context)->run, RTE_EXIT_RUNTIME, RTE_FATAL,
                 "the process that keeps the snapshots has died");
}

/* Life cycle */

static void on_archivist_not_started(void *context)
{
    const rte_recovery *recovery = context;
    rte_error why;
    rte_fail(&why, RTE_ESYSTEM, "cannot start a process to keep the snapshots: %s",
             strerror(recovery->start_error));
    rte_run_fail(recovery->run, RTE_EXIT_RUNTIME, RTE_FATAL, why.text);
}

static bool start_archivist(rte_recovery *recovery)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    recovery->socket = ends[0];
    recovery->archivist = rte_fork();
    if (recovery->archivist == 0)
        rte_archivist_main(&recovery->spec.recovery, ends[1]);
    close(ends[1]);
    if (recovery->archivist > 0)
        recovery->link =
            rte_link_open(daemon_of_recovery(recovery)->base, recovery->socket,
                          (rte_link_owner){ on_archivist_message, on_archivist_gone, recovery });
    return recovery->link;
}

bool rte_recovery_start(rte_run *run, const rte_spec *spec)
{
    if (!spec->recovery.directory && !spec->recovery.max_restarts)
        return true;
    rte_recovery *recovery = run->recovery = malloc(sizeof *recovery);
    if (!recovery)
        return false;
    *recovery = (rte_recovery){ .run = run, .socket = -1 };
    if (!rte_spec_copy(&recovery->spec, spec, &recovery->pool))
        return false;
    run->restarts_left = spec->recovery.max_restarts;
    run->keeps_input = run->restarts_left > 0;
    run->preparing = spec->recovery.directory;
    if (run->preparing && !start_archivist(recovery)) { /* the owner hears it from the event loop */
        recovery->start_error = errno;
        rte_watch_init(&recovery->not_started, run->launcher->daemon->base, -1, 0,
                       on_archivist_not_started, recovery);
        rte_watch_soon(&recovery->not_started);
    }
    return true;
}

static bool has_hung_up(int socket)
{
    return poll(&(struct pollfd){ .fd = socket }, 1, ARCHIVIST_EXIT_MS) > 0;
}

void rte_recovery_free(rte_recovery *recovery)
{
    if (!recovery)
        return;
    rte_watch_stop(&recovery->not_started);
    rte_link_free(recovery->link);
    if (recovery->archivist > 0) {
        shutdown(recovery->socket, SHUT_WR);
        if (!has_hung_up(recovery->socket))
            kill(recovery->archivist, SIGKILL);
        if (has_hung_up(recovery->socket)) /* or else it is stuck in a disk, and we must not be */
            rte_reap(recovery->archivist);
    }
    rte_close(&recovery->socket);
    rte_pool_clear(&recovery->pool);
    free(recovery);
}

#endif
