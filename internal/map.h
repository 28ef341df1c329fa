/* map.h - decides where ranks run. Touches no socket, clock or process. */
#ifndef RTE_MAP_H
#define RTE_MAP_H

#include "internal/protocol/spec.h"

/* The hosts that a launcher knows, with what its jobs use of them. Hosts are numbered as they are
 * met and never forgotten. Host 0 is the launch host, whether or not a list names it. */
typedef struct rte_cluster rte_cluster;

typedef struct rte_host {
    const char *name, *user;
    bool wants_topology; /* rte_map cannot go on without it */
    bool lost;           /* set by the launcher: takes no more ranks */
    uint32_t daemon;     /* RTE_NONE until it is enlisted; 0 for host 0 */
} rte_host;

/* Hardware threads of one host, by hwloc's logical index. */
typedef struct rte_threads {
    const uint32_t *items;
    uint32_t count;
} rte_threads;

/* What a rank gets within its host. Ranks in the same position on like hosts share one. */
typedef struct rte_seat {
    const char *cpus;             /* OS indexes in hwloc's list form; NULL: unbound */
    uint32_t core, numa, package; /* the object that holds all those CPUs, or RTE_NONE */
    rte_strings env;              /* NAME=VALUE defaults, which the user's own variables override */

    /* Of use only where the job was mapped. */
    const char *pus;   /* `cpus` by logical index */
    rte_threads bound; /* the same as numbers */
    rte_threads held;  /* those that count as taken: one core, say, of a whole package */
    uint32_t nic;      /* index among the host's, or RTE_NONE */
} rte_seat;

typedef struct rte_place {
    uint32_t host, app;
    uint32_t seat; /* index into the placement's seats, or RTE_NONE */
} rte_place;

typedef struct rte_placement {
    rte_place *places; /* by rank */
    uint32_t size;
    rte_seat *seats;
    uint32_t seat_count;
    uint32_t universe; /* slots on the job's hosts, or 0 if that took topologies we did not need */
    rte_pool pool;     /* owns all of the above */
} rte_placement;

/* `is_local` is asked once for each new name; all names that it accepts are host 0, which takes
 * the first of them as its own. Returns NULL when out of memory. */
rte_cluster *rte_cluster_new(const char *local_name, bool (*is_local)(void *, const char *name),
                             void *context);
void rte_cluster_free(rte_cluster *cluster);
uint32_t rte_cluster_size(const rte_cluster *cluster);
/* The pointer holds until the cluster is freed. */
rte_host *rte_cluster_host(const rte_cluster *cluster, uint32_t host);
/* Gives a host the topology that rte_topology_export() described, and clears wants_topology. */
rte_status rte_cluster_describe(rte_cluster *cluster, uint32_t host, const char *text,
                                rte_error *error);

/* Daemons are numbered in the order in which their hosts are needed; host 0 has daemon 0. */

/* Returns the host's daemon, giving it the next number if it has none. Cannot fail. */
uint32_t rte_cluster_enlist(rte_cluster *cluster, uint32_t host);
/* Gives the host of a daemon that is gone a new one. Returns false when out of memory. */
bool rte_cluster_enlist_again(rte_cluster *cluster, uint32_t daemon);
uint32_t rte_cluster_daemon_count(const rte_cluster *cluster);
uint32_t rte_cluster_host_of_daemon(const rte_cluster *cluster, uint32_t daemon);

/* Whether the topologies that this job asks for must include network devices. */
bool rte_map_wants_devices(const rte_spec *spec);

/* Places a job, from the bookmark on, and takes its slots. On RTE_OK the caller owns *placement and
 * clears its pool. RTE_EAGAIN, which leaves `error` alone, means that some hosts now want their
 * topology: describe them and call again. RTE_EINVAL and RTE_ENOSLOTS are refusals. Only RTE_OK
 * takes anything. */
rte_status rte_map(rte_cluster *cluster, const rte_spec *spec, rte_placement *placement,
                   rte_error *error);
/* Gives back the slot and the cores of a rank that has ended. */
void rte_map_release(rte_cluster *cluster, const rte_placement *placement, uint32_t rank);

#endif
