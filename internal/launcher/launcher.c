/* launcher.c - takes each job from request to end: place it, launch it, count its hosts out.
 *
 * A job is placed, launched and finished only in review(), from the event loop.
 */
#include "internal/daemon/trace.h"
#include "internal/launcher/gateway.h"
#include "internal/launcher/launcher_state.h"
#include "internal/launcher/own_names.h"
#include "internal/launcher/recovery.h"
#include "internal/launcher/spawn.h"
#include "internal/launcher/survey.h"
#include "internal/pmi/pmi.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { GONE_BATCH_MS = 10 };

/* Placing */

static bool want_missing_topologies(rte_launcher *launcher, const rte_placement *placement)
{
    bool wanted = false;
    for (uint32_t rank = 0; rank < placement->size; rank++) {
        rte_host *host = rte_cluster_host(launcher->cluster, placement->places[rank].host);
        if (host->daemon >= launcher->daemon->router.size ||
            !launcher->daemons[host->daemon].described)
            wanted = host->wants_topology = true;
    }
    return wanted;
}

static rte_status make_shares(rte_launch *launch, rte_error *error)
{
    rte_cluster *cluster = launch->run->launcher->cluster;
    const rte_placement *placement = &launch->placement;
    uint32_t stdin_rank = launch->spec.stdin_rank;
    if (stdin_rank < RTE_STDIN_ALL && stdin_rank >= placement->size)
        return rte_fail(error, RTE_EINVAL, "--stdin %u names no rank: the last is %u", stdin_rank,
                        placement->size - 1);
    for (uint32_t rank = 0; rank < placement->size; rank++)
        rte_cluster_enlist(cluster, placement->places[rank].host);
    uint32_t count = rte_cluster_daemon_count(cluster);
    launch->shares = rte_pool_alloc(&launch->pool, count, sizeof *launch->shares);
    launch->released = rte_pool_alloc(&launch->pool, placement->size, sizeof *launch->released);
    if (launch->pool.failed)
        return rte_fail_memory(error);
    launch->share_count = count;
    for (uint32_t rank = 0; rank < placement->size; rank++) {
        rte_share *share =
            &launch->shares[rte_cluster_host(cluster, placement->places[rank].host)->daemon];
        launch->busy_count += !share->busy;
        share->busy = true;
        share->takes_input =
            share->takes_input || stdin_rank == rank || stdin_rank == RTE_STDIN_ALL;
    }
    return RTE_OK;
}

static void mention_lost_host(const rte_cluster *cluster, rte_error *error)
{
    for (uint32_t host = 0; host < rte_cluster_size(cluster); host++)
        if (rte_cluster_host(cluster, host)->lost) {
            rte_fail(error, error->status, "%s (%s has been lost)", error->text,
                     rte_cluster_host(cluster, host)->name);
            return;
        }
}

/* RTE_EAGAIN: hosts have been asked for their topologies. */
static rte_status place_launch(rte_launch *launch, rte_error *error)
{
    rte_launcher *launcher = launch->run->launcher;
    rte_topology_use use =
        rte_map_wants_devices(&launch->spec) ? RTE_TOPOLOGY_DEVICES : RTE_TOPOLOGY_CPUS;
    while (!launch->placement.size) {
        rte_status status = rte_map(launcher->cluster, &launch->spec, &launch->placement, error);
        if (status == RTE_EAGAIN)
            status = rte_fleet_describe(launcher, use, error);
        else if (status == RTE_OK)
            status = make_shares(launch, error);
        else if (status != RTE_ENOMEM && rte_recovery_drop_policy(launch, error))
            continue;
        if (status == RTE_ENOSLOTS)
            mention_lost_host(launcher->cluster, error);
        if (status != RTE_OK)
            return status;
    }
    if (launch->run->owner.placed_wants_topologies &&
        want_missing_topologies(launcher, &launch->placement))
        return rte_fleet_describe(launcher, use, error);
    return RTE_OK;
}

/* Launching */

void rte_launch_signal(const rte_launch *launch, int signal, bool ends)
{
    if (!launch->number)
        return;
    rte_writer body = rte_body_of(launch->number);
    rte_write_string(&body, rte_signal_name(signal));
    rte_write_u32(&body, ends);
    rte_daemon_send(launch->run->launcher->daemon, RTE_EVERY_DAEMON, RTE_MSG_SIGNAL, &body);
}

static bool is_withdrawn(const rte_launch *launch)
{
    return launch->refusal.status != RTE_OK;
}

/* A job that cannot be started fails its run, unless a rank is there to be told instead. */
static void fail_launch(rte_launch *launch, int exit_status, rte_severity severity,
                        const rte_error *why)
{
    if (!launch->asker.daemon) {
        rte_run_fail(launch->run, exit_status, severity, why->text);
    } else if (!is_withdrawn(launch)) {
        launch->refusal = *why;
        rte_launch_signal(launch, SIGKILL, true);
        rte_watch_soon(&launch->run->launcher->review);
    }
}

static uint64_t id_of_launch(const rte_launch *launch)
{
    return RTE_JOB_ID(launch->run->launcher->daemon->router.family, launch->number);
}

static void send_launch(rte_launch *launch)
{
    rte_run *run = launch->run;
    launch->number = ++run->launcher->jobs_launched;
    launch->hosts_starting = launch->busy_count;
    /* The daemons have no use for what has gone into the placement. */
    rte_spec spec = launch->spec;
    spec.hosts = (rte_host_list){ 0 };
    spec.policy = (rte_policy){ 0 };
    spec.recovery = (rte_recovery_spec){ .max_restarts = run->restarts_left };
    rte_trace_here(run->launcher->daemon, "launch", RTE_INSTANT, "job %u, %u rank%s on %u host%s",
                   launch->number, launch->placement.size, launch->placement.size == 1 ? "" : "s",
                   launch->busy_count, launch->busy_count == 1 ? "" : "s");
    rte_writer body = { 0 };
    char name[RTE_PMI_NAME_MAX];
    rte_pmi_name_job(id_of_launch(launch), name);
    rte_write_launch(&body, launch->number, name, &spec, run->launcher->cluster,
                     &launch->placement);
    rte_daemon_send(run->launcher->daemon, RTE_EVERY_DAEMON, RTE_MSG_LAUNCH, &body);
    if (launch == run->first)
        rte_run_offer_input(run);
}

static void advance_launch(rte_launch *launch)
{
    rte_run *run = launch->run;
    if (!launch->placed) {
        rte_error error;
        rte_status status = run->launcher->unanswered ? RTE_EAGAIN : place_launch(launch, &error);
        if (status == RTE_EAGAIN)
            return;
        if (status == RTE_OK && run->owner.placed && launch == run->first)
            status = run->owner.placed(run->owner.context, run->launcher->cluster,
                                       &launch->placement, &error);
        if (status == RTE_EAGAIN)
            run->ending = true;
        else if (status != RTE_OK)
            fail_launch(launch, rte_exit_status_of(&error), RTE_FATAL, &error);
        if (status != RTE_OK)
            return;
        launch->placed = true;
        rte_recovery_note_placement(launch);
        rte_fleet_grow(run->launcher);
    }
    if (rte_fleet_is_settled(run->launcher) && !run->launcher->daemon->stopping)
        send_launch(launch);
}

static void answer_asker(rte_launch *launch)
{
    rte_asker asker = launch->asker;
    launch->asker.daemon = NULL;
    if (!asker.daemon)
        return;
    if (is_withdrawn(launch) || !launch->number) {
        rte_refuse(&asker, is_withdrawn(launch) ? launch->refusal.status : RTE_ELOST, "%s",
                   is_withdrawn(launch) ? launch->refusal.text
                                        : "the job was ended before it started");
        return;
    }
    rte_writer fields = { 0 };
    char name[RTE_PMI_NAME_MAX];
    rte_pmi_name_job(id_of_launch(launch), name);
    rte_write_u64(&fields, id_of_launch(launch));
    rte_write_u32(&fields, launch->placement.size);
    rte_write_string(&fields, name);
    rte_answer(&asker, RTE_OK, &fields, (rte_bytes){ 0 });
}

rte_launch *rte_launch_find(const rte_launcher *launcher, uint32_t number)
{
    RTE_EACH(rte_launch, launch, &launcher->launches)
        if (launch->number == number)
            return launch;
    return NULL;
}

rte_launch *rte_launch_of(const rte_delivery *delivery)
{
    rte_launch *launch = rte_launch_find(delivery->daemon->launcher, delivery->job->number);
    return launch && delivery->source < launch->share_count ? launch : NULL;
}

void rte_on_started(rte_delivery *delivery)
{
    rte_launch *launch = rte_launch_of(delivery);
    if (launch && --launch->hosts_starting == 0 && !is_withdrawn(launch))
        answer_asker(launch);
}

/* Ending */

/* Takes back all that a rank held: its slot, its names, its ports and the jobs that it owned. */
static void release_rank(rte_launch *launch, uint32_t rank)
{
    if (launch->released && launch->released[rank])
        return;
    rte_map_release(launch->run->launcher->cluster, &launch->placement, rank);
    if (launch->released)
        launch->released[rank] = true;
    rte_daemon *daemon = launch->run->launcher->daemon;
    rte_name name = { id_of_launch(launch), rank };
    rte_names_forget(daemon, name);
    rte_ports_forget(daemon, name);
    rte_spawn_forget(daemon, name);
    rte_recovery_forget(launch, rank);
}

static void count_out(rte_launch *launch, uint32_t daemon)
{
    rte_share *share = &launch->shares[daemon];
    if (share->busy && --launch->busy_count == 0)
        rte_watch_soon(&launch->run->launcher->review);
    share->busy = false;
}

static void send_gone(void *context)
{
    rte_launch *launch = context;
    rte_writer body = rte_body_of(launch->number);
    rte_daemon_send_data(launch->run->launcher->daemon, RTE_EVERY_DAEMON, RTE_MSG_GONE, &body,
                         rte_written(&launch->gone));
    rte_writer_clear(&launch->gone);
}

void rte_on_failed(rte_delivery *delivery)
{
    rte_launch *launch = rte_launch_of(delivery);
    int exit_status = (int)rte_read_index(&delivery->body, 256);
    rte_severity severity = (rte_severity)rte_read_index(&delivery->body, RTE_SEVERITIES);
    rte_error why;
    rte_fail(&why, exit_status == RTE_EXIT_NOT_FOUND ? RTE_ENOTFOUND : RTE_ESYSTEM, "%s",
             rte_read_string(&delivery->body));
    if (!launch || delivery->body.bad || is_withdrawn(launch))
        return;
    if (severity == RTE_NEVER_STARTED)
        fail_launch(launch, exit_status, RTE_FATAL, &why);
    else
        rte_run_fail(launch->run, exit_status, severity, why.text);
}

void rte_on_exited(rte_delivery *delivery)
{
    rte_launch *launch = rte_launch_of(delivery);
    if (!launch)
        return;
    rte_reader *body = &delivery->body;
    if (!launch->gone.size)
        rte_daemon_check(delivery->daemon, rte_watch_after(&launch->gone_due, GONE_BATCH_MS));
    rte_write_raw(&launch->gone, body->at, body->left);
    rte_daemon_check(delivery->daemon, !launch->gone.failed);
    const rte_owner *owner = &launch->run->owner;
    while (rte_reader_more(body)) {
        rte_rank_exit exit = rte_read_exit(body, delivery->job);
        if (exit.only_finalized)
            continue;
        release_rank(launch, exit.rank);
        if (owner->exited && !is_withdrawn(launch))
            owner->exited(owner->context, (rte_name){ delivery->job->id, exit.rank }, exit.status);
    }
}

void rte_on_done(rte_delivery *delivery)
{
    rte_launch *launch = rte_launch_of(delivery);
    if (launch)
        count_out(launch, delivery->source);
}

void rte_launches_lose_hosts(rte_launcher *launcher, const rte_error *why)
{
    RTE_EACH(rte_launch, launch, &launcher->launches) {
        bool hit =
            !launch->placed && !launch->run->preparing; /* it was waiting to hear from them */
        for (uint32_t id = 0; id < RTE_MIN(launch->share_count, launcher->daemon->router.size);
             id++)
            if (launch->shares[id].busy && launcher->daemon->members[id].lost) {
                count_out(launch, id);
                hit = true;
            }
        if (hit)
            fail_launch(launch, RTE_EXIT_RUNTIME, RTE_CRASHED, why);
    }
}

static void free_launch(rte_launch *launch)
{
    rte_run *run = launch->run;
    rte_list_remove(&run->launcher->launches, launch);
    run->launch_count--;
    if (run->first == launch)
        run->first = NULL;
    rte_watch_stop(&launch->gone_due);
    rte_writer_clear(&launch->gone);
    rte_pool_clear(&launch->placement.pool);
    rte_pool_clear(&launch->pool);
    free(launch);
}

static void finish_launch(rte_launch *launch)
{
    rte_surveys_conclude(launch);
    for (uint32_t rank = 0; rank < launch->placement.size; rank++)
        release_rank(launch, rank);
    if (launch->number) {
        rte_writer body = rte_body_of(launch->number);
        rte_daemon_send(launch->run->launcher->daemon, RTE_EVERY_DAEMON, RTE_MSG_FORGET, &body);
    }
    answer_asker(launch);
    free_launch(launch);
}

static bool is_ending(const rte_launch *launch)
{
    return launch->run->ending || is_withdrawn(launch);
}

static void review(void *context)
{
    rte_launcher *launcher = context;
    RTE_EACH(rte_launch, launch, &launcher->launches) {
        if (!launch->number && !is_ending(launch) && !launch->run->preparing)
            advance_launch(launch);
        /* A login that hangs has no ranks behind it to wait for. */
        for (uint32_t id = 0; launch->number && is_ending(launch) && id < launch->share_count; id++)
            if (launcher->daemons[id].starting)
                count_out(launch, id);
        if (launch->number ? launch->busy_count == 0 : is_ending(launch))
            finish_launch(launch);
    }
    RTE_EACH(rte_run, run, &launcher->runs)
        if (run->launch_count == 0 && !rte_recovery_restart(run)) {
            run->owner.ended(run->owner.context, run->exit_status);
            rte_run_free(run);
        }
}

/* Life cycle */

rte_launch *rte_launch_new(rte_run *run, const rte_spec *spec)
{
    rte_launch *launch = calloc(1, sizeof *launch);
    if (!launch)
        return NULL;
    launch->run = run;
    run->launch_count++;
    rte_list_append(&run->launcher->launches, launch);
    rte_watch_init(&launch->gone_due, run->launcher->daemon->base, -1, 0, send_gone, launch);
    if (!rte_spec_copy(&launch->spec, spec, &launch->pool)) {
        free_launch(launch);
        return NULL;
    }
    rte_watch_soon(&run->launcher->review);
    return launch;
}

rte_launcher *rte_launcher_new(rte_daemon *daemon, const rte_settings *settings, rte_error *error)
{
    rte_launcher *launcher = rte_pool_alloc(&daemon->pool, 1, sizeof *launcher);
    if (launcher && rte_random(&daemon->router.family, sizeof daemon->router.family))
        launcher->cluster =
            rte_cluster_here(settings->no_host_is_local ? NULL : &launcher->own_names);
    if (!launcher || !launcher->cluster) {
        rte_fail(error, RTE_ESYSTEM, "cannot start: %s", strerror(errno));
        return NULL;
    }
    launcher->daemon = daemon;
    rte_watch_init(&launcher->review, daemon->base, -1, 0, review, launcher);
    daemon->settings = *settings;
    daemon->launcher_hooks = rte_hooks_of_launcher();
    return daemon->launcher = launcher;
}

bool rte_launcher_invite(rte_launcher *launcher, const char *host, const char *invitation)
{
    char *copy = rte_pool_format(&launcher->daemon->pool, "%s", invitation);
    return copy && rte_table_set(&launcher->invitations, host, strlen(host), copy);
}

void rte_launcher_pause(rte_launcher *launcher, bool paused)
{
    rte_writer body = rte_body_of(paused);
    rte_daemon_send(launcher->daemon, RTE_EVERY_DAEMON, RTE_MSG_PAUSE, &body);
}

void rte_launcher_free(rte_launcher *launcher)
{
    if (!launcher)
        return;
    RTE_EACH(rte_launch, launch, &launcher->launches) {
        rte_surveys_conclude(launch);
        free_launch(launch);
    }
    RTE_EACH(rte_run, run, &launcher->runs)
        rte_run_free(run);
    rte_spawn_clear(launcher->daemon);
    rte_names_forget(launcher->daemon, (rte_name){ RTE_ANY_JOB, RTE_ANY_RANK });
    rte_ports_forget(launcher->daemon, (rte_name){ RTE_ANY_JOB, RTE_ANY_RANK });
    rte_gateways_close(launcher->daemon);
    rte_table_clear(&launcher->invitations, NULL);
    rte_watch_stop(&launcher->review);
    rte_cluster_free(launcher->cluster);
    rte_table_clear(&launcher->own_names, NULL);
}
