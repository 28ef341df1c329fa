/* fleet.c - the launcher's view of the daemons: starting them, asking them, and losing them. */
#include "internal/daemon/preload.h"
#include "internal/daemon/tree.h"
#include "internal/launcher/launcher_state.h"
#include "internal/launcher/tracer.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

static rte_host *host_of_daemon(const rte_launcher *launcher, uint32_t id)
{
    return rte_cluster_host(launcher->cluster, rte_cluster_host_of_daemon(launcher->cluster, id));
}

/* Reading the whole program to name its copies would slow every launch, so its age stands in. */
static bool find_own_program(rte_daemon *daemon)
{
    char path[PATH_MAX];
    struct stat status;
    ssize_t length = readlink("/proc/self/exe", path, sizeof path);
    if (length <= 0 || stat("/proc/self/exe", &status) != 0) {
        rte_daemon_fail(daemon, RTE_ESYSTEM, "cannot read /proc/self/exe: %s", strerror(errno));
        return false;
    }
    daemon->settings.daemon_path = rte_pool_copy(&daemon->pool, path, (size_t)length);
    daemon->settings.copy_name = rte_pool_format(
        &daemon->pool, "rterun-" RTE_VERSION "-%jx-%jx.%lx", (uintmax_t)status.st_size,
        (uintmax_t)status.st_mtim.tv_sec, (unsigned long)status.st_mtim.tv_nsec);
    return rte_daemon_check(daemon, !daemon->pool.failed);
}

static void grow_tree(rte_launcher *launcher, bool all_adopted)
{
    rte_daemon *daemon = launcher->daemon;
    uint32_t known = daemon->router.size, count = rte_cluster_daemon_count(launcher->cluster);
    if (known == count)
        return;
    if (count > 1 && !daemon->settings.daemon_path && !find_own_program(daemon))
        return;
    struct utsname system;
    uname(&system);
    rte_writer body = { 0 };
    for (uint32_t id = known; id < count; id++) {
        rte_daemon_state *states =
            rte_pool_grow(&daemon->pool, launcher->daemons, id, sizeof *states);
        if (!states) {
            body.failed = true;
            break;
        }
        launcher->daemons = states;
        uint32_t parent = id ? rte_tree_parent(id) : 0;
        bool adopted = all_adopted || (parent < known && daemon->members[parent].lost);
        states[id].starting = id != 0;
        launcher->starting_far += parent != 0 && !adopted;
        const rte_host *host = host_of_daemon(launcher, id);
        /* The user may have called the launch host "localhost", which means nothing to others. */
        rte_member member = { .name = id ? host->name : system.nodename,
                              .user = host->user,
                              .invitation = rte_table_get(&launcher->invitations, host->name,
                                                          strlen(host->name)) };
        rte_write_member(&body, &member, adopted);
    }
    rte_daemon_send(daemon, RTE_EVERY_DAEMON, RTE_MSG_GROW, &body);
}

void rte_fleet_grow(rte_launcher *launcher)
{
    grow_tree(launcher, false);
}

void rte_launcher_keep_hosts(rte_launcher *launcher)
{
    launcher->keeps_hosts = true;
}

bool rte_launcher_describe_wait(const rte_launcher *launcher, char *text, size_t size)
{
    enum { NAMES_SHOWN = 4 };
    const rte_daemon *daemon = launcher->daemon;
    uint32_t starting = 0;
    rte_error names = { .text = "" };
    for (uint32_t id = 1; id < daemon->router.size; id++)
        if (launcher->daemons[id].starting && ++starting <= NAMES_SHOWN)
            rte_fail(&names, RTE_OK, "%s%s%s", names.text, starting > 1 ? ", " : "",
                     rte_daemon_host(daemon, id));
    if (starting) {
        snprintf(text, size, "%u of %u hosts are up; waiting for %.200s%s",
                 daemon->router.size - 1 - starting, daemon->router.size - 1, names.text,
                 starting > NAMES_SHOWN ? ", ..." : "");
        return true;
    }
    const rte_job *job = daemon->jobs.last;
    return job && rte_preload_describe(job->preload, text, size);
}

bool rte_fleet_is_settled(const rte_launcher *launcher)
{
    return launcher->starting_far == 0;
}

static void stop_waiting_for(rte_launcher *launcher, uint32_t id)
{
    rte_daemon_state *state = &launcher->daemons[id];
    if (state->starting && rte_route_parent(&launcher->daemon->router, id) != 0 &&
        --launcher->starting_far == 0)
        rte_watch_soon(&launcher->review);
    state->starting = false;
}

void rte_on_daemon_up(rte_delivery *delivery)
{
    uint32_t id = rte_read_index(&delivery->body, delivery->daemon->router.size);
    stop_waiting_for(delivery->daemon->launcher, id);
    rte_tracer_add_daemon(delivery->daemon->tracer, id);
}

/* Topologies */

static void note_answer(rte_launcher *launcher, uint32_t id)
{
    if (launcher->daemons[id].asked && --launcher->unanswered == 0)
        rte_watch_soon(&launcher->review);
    launcher->daemons[id].asked = false;
}

static rte_status describe_launch_host(rte_launcher *launcher, rte_topology_use use,
                                       rte_error *error)
{
    char *text;
    if (rte_topology_export(use, &text, error) != RTE_OK)
        return error->status;
    rte_status status = rte_cluster_describe(launcher->cluster, 0, text, error);
    free(text);
    return status;
}

rte_status rte_fleet_describe(rte_launcher *launcher, rte_topology_use use, rte_error *error)
{
    rte_cluster *cluster = launcher->cluster;
    bool remote = false;
    for (uint32_t host = 1; host < rte_cluster_size(cluster); host++)
        if (rte_cluster_host(cluster, host)->wants_topology)
            remote = rte_cluster_enlist(cluster, host);
    rte_fleet_grow(launcher);
    for (uint32_t id = 1; id < launcher->daemon->router.size && rte_fleet_is_settled(launcher);
         id++) {
        if (!host_of_daemon(launcher, id)->wants_topology || launcher->daemons[id].asked ||
            launcher->daemon->members[id].lost)
            continue;
        launcher->daemons[id].asked = true;
        launcher->unanswered++;
        rte_writer body = rte_body_of(use);
        rte_daemon_send(launcher->daemon, id, RTE_MSG_DESCRIBE, &body);
    }
    if (!launcher->daemon->stopping && rte_cluster_host(cluster, 0)->wants_topology) {
        if (describe_launch_host(launcher, use, error) != RTE_OK)
            return error->status;
        launcher->daemons[0].described = true;
    }
    return remote || launcher->daemon->stopping ? RTE_EAGAIN : RTE_OK;
}

/* Losses */

static void lose_daemon(rte_launcher *launcher, uint32_t top, const rte_error *why)
{
    rte_daemon *daemon = launcher->daemon;
    rte_trace_host(daemon, top, "lost", RTE_INSTANT, "%s", why->text);
    rte_writer body = rte_body_of(top);
    rte_daemon_send(daemon, RTE_EVERY_DAEMON, RTE_MSG_LOSE, &body);
    for (uint32_t id = top; id < daemon->router.size; id++)
        if (rte_route_is_below(&daemon->router, id, top)) {
            stop_waiting_for(launcher, id);
            note_answer(launcher, id);
            rte_host *host = host_of_daemon(launcher, id);
            if (host->daemon != id || host->lost) /* it was lost before */
                continue;
            /* Those below have only lost their lifelines, and can be started again. */
            host->lost = id == top || !launcher->keeps_hosts ||
                         !rte_cluster_enlist_again(launcher->cluster, id);
        }
    grow_tree(launcher, launcher->keeps_hosts);
    rte_launches_lose_hosts(launcher, why);
    rte_daemon_send(daemon, RTE_EVERY_DAEMON, RTE_MSG_RECHECK, NULL);
}

void rte_on_daemon_down(rte_delivery *delivery)
{
    rte_daemon *daemon = delivery->daemon;
    uint32_t id = rte_read_index(&delivery->body, daemon->router.size);
    bool was_up = rte_read_u32(&delivery->body);
    const char *cause = rte_read_string(&delivery->body);
    if (id == 0 || daemon->members[id].lost || daemon->members[delivery->source].lost)
        return;
    if (!was_up && delivery->source != 0) {
        /* Hosts that cannot log in to each other are common, so we try it ourselves. */
        stop_waiting_for(daemon->launcher, id);
        rte_writer body = rte_body_of(id);
        rte_daemon_send(daemon, RTE_EVERY_DAEMON, RTE_MSG_ADOPT, &body);
        return;
    }
    rte_error why;
    rte_fail(&why, was_up ? RTE_ELOST : RTE_ESYSTEM, "%s %s: %s",
             was_up ? "lost host" : "cannot start a daemon on", rte_daemon_host(daemon, id), cause);
    lose_daemon(daemon->launcher, id, &why);
}

void rte_on_topology(rte_delivery *delivery)
{
    rte_launcher *launcher = delivery->daemon->launcher;
    uint32_t id = delivery->source, host = rte_cluster_host_of_daemon(launcher->cluster, id);
    const char *text = rte_read_optional_string(&delivery->body);
    rte_error why;
    rte_fail(&why, RTE_ESYSTEM, "%s", rte_read_string(&delivery->body));
    note_answer(launcher, id);
    launcher->daemons[id].described = true;
    if (text && rte_cluster_describe(launcher->cluster, host, text, &why) == RTE_OK)
        return;
    rte_fail(&why, why.status, "cannot use host %s: %s", rte_daemon_host(delivery->daemon, id),
             why.text);
    lose_daemon(launcher, id, &why);
}
