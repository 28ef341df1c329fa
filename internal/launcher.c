/* launcher.c - takes each job from request to end: place it, launch it, count its hosts out.
 *
 * Messages and calls only change state. The steps are all taken in review(), from the event loop.
 */
#include "internal/address.h"
#include "internal/launcher_state.h"
#include "internal/lifeline.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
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
        if (status != RTE_OK)
            return status;
    }
    if (launch->run->owner.placed_wants_topologies &&
        want_missing_topologies(launcher, &launch->placement))
        return rte_fleet_describe(launcher, use, error);
    return RTE_OK;
}

/* Launching */

static void send_launch(rte_launch *launch)
{
    rte_job_run *run = launch->run;
    rte_daemon *daemon = run->launcher->daemon;
    launch->number = ++run->launcher->jobs_launched;
    /* MPICH names shared memory after it, so it must differ from every other job's on a host. */
    char pmi_name[32];
    snprintf(pmi_name, sizeof pmi_name, "rte-%08" PRIx32 "-%u", daemon->router.family,
             launch->number);
    /* The daemons have no use for what has gone into the placement. */
    rte_spec spec = launch->spec;
    spec.hosts = (rte_host_list){ 0 };
    spec.policy = (rte_policy){ 0 };
    rte_writer body = { 0 };
    rte_write_launch(&body, launch->number, pmi_name, &spec, run->launcher->cluster,
                     &launch->placement);
    rte_daemon_send(daemon, RTE_EVERY_DAEMON, RTE_MSG_LAUNCH, &body);
    if (launch == run->first && rte_run_input_room(run))
        run->owner.wants_input(run->owner.context);
}

static void advance_launch(rte_launch *launch)
{
    rte_job_run *run = launch->run;
    if (!launch->placed) {
        rte_error error;
        rte_status status = run->launcher->unanswered ? RTE_EAGAIN : place_launch(launch, &error);
        if (status == RTE_EAGAIN)
            return;
        if (status == RTE_OK && run->owner.placed)
            status = run->owner.placed(run->owner.context, run->launcher->cluster,
                                       &launch->placement, &error);
        if (status == RTE_EAGAIN)
            run->ending = true;
        else if (status != RTE_OK)
            rte_run_fail(run, rte_exit_status_of(&error), true, error.text);
        if (status != RTE_OK)
            return;
        launch->placed = true;
        rte_fleet_grow(run->launcher);
    }
    if (rte_fleet_is_settled(run->launcher) && !run->launcher->daemon->stopping)
        send_launch(launch);
}

/* Ending */

rte_launch *rte_launch_of(const rte_delivery *delivery)
{
    RTE_EACH(rte_launch, launch, &delivery->daemon->launcher->launches)
        if (launch->number == delivery->job->number)
            return delivery->source < launch->share_count ? launch : NULL;
    return NULL;
}

static void release_rank(rte_launch *launch, uint32_t rank)
{
    if (launch->released && launch->released[rank])
        return;
    rte_map_release(launch->run->launcher->cluster, &launch->placement, rank);
    if (launch->released)
        launch->released[rank] = true;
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
    bool fatal = rte_read_u32(&delivery->body);
    const char *text = rte_read_string(&delivery->body);
    if (launch && !delivery->body.bad)
        rte_run_fail(launch->run, exit_status, fatal, text);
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
    while (rte_reader_more(body))
        release_rank(launch, rte_read_exit(body, delivery->job).rank);
}

void rte_on_done(rte_delivery *delivery)
{
    rte_launch *launch = rte_launch_of(delivery);
    if (launch)
        count_out(launch, delivery->source);
}

void rte_launches_lose_hosts(rte_launcher *launcher, const char *text)
{
    RTE_EACH(rte_launch, launch, &launcher->launches) {
        bool hit = !launch->placed; /* it was waiting to hear from them */
        for (uint32_t id = 0; id < RTE_MIN(launch->share_count, launcher->daemon->router.size);
             id++)
            if (launch->shares[id].busy && launcher->daemon->members[id].lost) {
                count_out(launch, id);
                hit = true;
            }
        if (hit)
            rte_run_fail(launch->run, RTE_EXIT_RUNTIME, true, text);
    }
}

static void free_launch(rte_launch *launch)
{
    rte_job_run *run = launch->run;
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
    for (uint32_t rank = 0; rank < launch->placement.size; rank++)
        release_rank(launch, rank);
    if (launch->number) {
        rte_writer body = rte_body_of(launch->number);
        rte_daemon_send(launch->run->launcher->daemon, RTE_EVERY_DAEMON, RTE_MSG_FORGET, &body);
    }
    free_launch(launch);
}

static void review(void *context)
{
    rte_launcher *launcher = context;
    RTE_EACH(rte_launch, launch, &launcher->launches) {
        if (!launch->number && !launch->run->ending)
            advance_launch(launch);
        if (launch->number ? launch->busy_count == 0 : launch->run->ending)
            finish_launch(launch);
    }
    RTE_EACH(rte_job_run, run, &launcher->runs)
        if (run->launch_count == 0) {
            run->owner.ended(run->owner.context, run->exit_status);
            rte_run_free(run);
        }
}

/* Life cycle */

rte_launch *rte_launch_new(rte_job_run *run, const rte_spec *spec)
{
    rte_launch *launch = calloc(1, sizeof *launch);
    if (!launch)
        return NULL;
    launch->run = run;
    run->launch_count++;
    rte_list_append(&run->launcher->launches, launch);
    rte_watch_init(&launch->gone_due, run->launcher->daemon->base, -1, 0, send_gone, launch);

    rte_writer packed = { 0 };
    rte_write_spec(&packed, spec);
    rte_reader reader = rte_reading(rte_written(&packed));
    reader = rte_read_lasting(&reader, &launch->pool);
    launch->spec = rte_read_spec(&reader, &launch->pool);
    rte_writer_clear(&packed);
    if (reader.bad || launch->pool.failed) {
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
        launcher->cluster = rte_cluster_here(&launcher->own_names);
    if (!launcher || !launcher->cluster) {
        rte_fail(error, RTE_ESYSTEM, "cannot start: %s", strerror(errno));
        return NULL;
    }
    launcher->daemon = daemon;
    rte_watch_init(&launcher->review, daemon->base, -1, 0, review, launcher);
    daemon->settings = *settings;
    return daemon->launcher = launcher;
}

void rte_launcher_pause(rte_launcher *launcher, bool paused)
{
    rte_writer body = rte_body_of(paused);
    rte_daemon_send(launcher->daemon, RTE_EVERY_DAEMON, RTE_MSG_PAUSE, &body);
    rte_lifelines_flush(launcher->daemon);
}

void rte_launcher_free(rte_launcher *launcher)
{
    if (!launcher)
        return;
    RTE_EACH(rte_launch, launch, &launcher->launches)
        free_launch(launch);
    RTE_EACH(rte_job_run, run, &launcher->runs)
        rte_run_free(run);
    rte_watch_stop(&launcher->review);
    rte_cluster_free(launcher->cluster);
    rte_table_clear(&launcher->own_names, NULL);
}
