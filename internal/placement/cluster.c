/* cluster.c - the hosts that a launcher knows: their names, daemons and hardware. */
#include "internal/placement/cluster.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool make_room_for_daemon(rte_cluster *cluster)
{
    uint32_t *hosts =
        rte_pool_grow(&cluster->pool, cluster->daemon_hosts, cluster->daemon_room, sizeof *hosts);
    if (hosts) {
        cluster->daemon_hosts = hosts;
        cluster->daemon_room++;
    }
    return hosts;
}

/* The roster and the daemons grow with the hosts, so that adding to them later cannot fail. */
static rte_machine *add_machine(rte_cluster *cluster, const char *name)
{
    rte_pool *pool = &cluster->pool;
    uint32_t size = cluster->size;
    rte_machine **machines = rte_pool_grow(pool, cluster->machines, size, sizeof(rte_machine *));
    rte_machine **roster = rte_pool_grow(pool, cluster->roster, size, sizeof(rte_machine *));
    make_room_for_daemon(cluster);
    rte_machine *machine = rte_pool_alloc(pool, 1, sizeof *machine);
    name = rte_pool_copy(pool, name, strlen(name));
    if (pool->failed)
        return NULL;
    *machine = (rte_machine){ .host = { .name = name, .daemon = RTE_NONE },
                              .number = size,
                              .roll = RTE_NONE };
    cluster->machines = machines;
    cluster->roster = roster;
    return machines[cluster->size++] = machine;
}

rte_cluster *rte_cluster_new(const char *local_name, bool (*is_local)(void *, const char *name),
                             void *context)
{
    rte_cluster *cluster = calloc(1, sizeof *cluster);
    if (!cluster || !add_machine(cluster, local_name)) {
        rte_cluster_free(cluster);
        return NULL;
    }
    cluster->is_local = is_local;
    cluster->context = context;
    rte_cluster_enlist(cluster, 0);
    return cluster;
}

void rte_cluster_free(rte_cluster *cluster)
{
    if (!cluster)
        return;
    rte_table_clear(&cluster->machines_by_name, NULL);
    rte_table_clear(&cluster->hardware_by_text, NULL);
    rte_pool_clear(&cluster->pool);
    free(cluster);
}

uint32_t rte_cluster_size(const rte_cluster *cluster)
{
    return cluster->size;
}

rte_host *rte_cluster_host(const rte_cluster *cluster, uint32_t host)
{
    return &cluster->machines[host]->host;
}

static rte_machine *name_local_machine(rte_cluster *cluster, const char *name)
{
    if (!cluster->local_is_named) {
        if (!(name = rte_pool_copy(&cluster->pool, name, strlen(name))))
            return NULL;
        cluster->machines[0]->host.name = name;
        cluster->local_is_named = true;
    }
    return cluster->machines[0];
}

static rte_status set_host_user(rte_cluster *cluster, rte_host *host, const char *user,
                                rte_error *error)
{
    if (host->user && strcmp(host->user, user) != 0)
        return rte_fail(error, RTE_EINVAL, "%s is listed with two users, %s and %s", host->name,
                        host->user, user);
    if (!host->user && !(host->user = rte_pool_copy(&cluster->pool, user, strlen(user))))
        return rte_fail_memory(error);
    return RTE_OK;
}

rte_status rte_cluster_meet(rte_cluster *cluster, const char *name, const char *user,
                            rte_machine **machine, rte_error *error)
{
    char key[256];
    size_t size = 0;
    for (; name[size] && size < sizeof key; size++)
        key[size] = (char)tolower((unsigned char)name[size]);
    if (!(*machine = rte_table_get(&cluster->machines_by_name, key, size))) {
        bool local = cluster->is_local(cluster->context, name);
        if (!local && cluster->size > RTE_MAX_HOSTS)
            return rte_fail(error, RTE_EINVAL, "the limit is %u hosts", RTE_MAX_HOSTS);
        *machine = local ? name_local_machine(cluster, name) : add_machine(cluster, name);
        if (!*machine || !rte_table_set(&cluster->machines_by_name, key, size, *machine))
            return rte_fail_memory(error);
    }
    return user ? set_host_user(cluster, &(*machine)->host, user, error) : RTE_OK;
}

void rte_cluster_enrol(rte_cluster *cluster, rte_machine *machine)
{
    machine->roll = cluster->roster_size++;
    machine->slots = machine->max_slots = RTE_NONE;
    machine->least_slots = 1;
    machine->elastic = false;
    cluster->roster[machine->roll] = machine;
}

uint32_t rte_machine_slots(const rte_machine *machine, rte_level level)
{
    if (machine->slots != RTE_NONE)
        return machine->slots;
    return RTE_MAX(machine->hardware->layers[level].count, machine->least_slots);
}

void rte_cluster_cut_roster(rte_cluster *cluster, uint32_t size)
{
    while (cluster->roster_size > size)
        cluster->roster[--cluster->roster_size]->roll = RTE_NONE;
}

uint32_t rte_cluster_enlist(rte_cluster *cluster, uint32_t host)
{
    uint32_t *daemon = &cluster->machines[host]->host.daemon;
    if (*daemon == RTE_NONE) {
        *daemon = cluster->daemon_count++;
        cluster->daemon_hosts[*daemon] = host;
    }
    return *daemon;
}

bool rte_cluster_enlist_again(rte_cluster *cluster, uint32_t daemon)
{
    uint32_t host = cluster->daemon_hosts[daemon];
    if (!make_room_for_daemon(cluster))
        return false;
    cluster->machines[host]->host.daemon = RTE_NONE;
    rte_cluster_enlist(cluster, host);
    return true;
}

uint32_t rte_cluster_daemon_count(const rte_cluster *cluster)
{
    return cluster->daemon_count;
}

uint32_t rte_cluster_host_of_daemon(const rte_cluster *cluster, uint32_t daemon)
{
    return cluster->daemon_hosts[daemon];
}

/* Like hosts send the same text, and share what was read from it. */
static const rte_hardware *shared_hardware(rte_cluster *cluster, const char *text, rte_error *error)
{
    rte_hardware *hardware = rte_table_get(&cluster->hardware_by_text, text, strlen(text));
    if (hardware)
        return hardware;
    hardware = rte_pool_alloc(&cluster->pool, 1, sizeof *hardware);
    if (hardware && rte_hardware_parse(hardware, text, &cluster->pool, error) != RTE_OK)
        return NULL;
    if (!hardware || !rte_table_set(&cluster->hardware_by_text, text, strlen(text), hardware)) {
        rte_fail_memory(error);
        return NULL;
    }
    if (!cluster->smallest || hardware->thread_count < cluster->smallest->thread_count)
        cluster->smallest = hardware;
    return hardware;
}

/* Running ranks refer to a host's threads and NICs by number, so a host that has been described can
 * only gain its NICs. */
rte_status rte_cluster_describe(rte_cluster *cluster, uint32_t host, const char *text,
                                rte_error *error)
{
    rte_machine *machine = cluster->machines[host];
    const rte_hardware *known = machine->hardware,
                       *hardware = shared_hardware(cluster, text, error);
    if (!hardware)
        return rte_fail(error, error->status, "%s: %s", machine->host.name, error->text);
    if (known && known->thread_count != hardware->thread_count)
        return rte_fail(error, RTE_EPROTO, "%s had %u hardware threads and now has %u",
                        machine->host.name, known->thread_count, hardware->thread_count);
    if (!known)
        machine->thread_load =
            rte_pool_alloc(&cluster->pool, hardware->thread_count, sizeof(uint32_t));
    if (!known || (hardware->nics_probed && !known->nics_probed)) {
        machine->nic_load = rte_pool_alloc(&cluster->pool, hardware->nic_count, sizeof(uint32_t));
        if (cluster->pool.failed)
            return rte_fail_memory(error);
        machine->hardware = hardware;
    }
    machine->host.wants_topology = false;
    return RTE_OK;
}
