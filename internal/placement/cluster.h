/* cluster.h - the inside of a cluster, for the code that maps onto it and draws it. */
#ifndef RTE_CLUSTER_H
#define RTE_CLUSTER_H

#include "internal/base/table.h"
#include "internal/map.h"
#include "internal/placement/topology.h"

/* A host, with its size and what is in use. */
typedef struct rte_machine {
    rte_host host;
    uint32_t number;
    uint32_t roll;            /* its index on the roster, or RTE_NONE */
    uint32_t slots;           /* RTE_NONE: one for each core */
    uint32_t least_slots;     /* with one for each core: what a later list has raised that to */
    uint32_t max_slots, used; /* RTE_NONE: no limit */
    bool elastic;             /* it came from a list that may be oversubscribed unasked */

    const rte_hardware *hardware;     /* NULL until it is described */
    uint32_t *thread_load, *nic_load; /* the ranks that hold each */
    struct rte_stop *stop;            /* deal.c's, while it reads a list */
} rte_machine;

struct rte_cluster {
    rte_machine **machines; /* by host */
    rte_machine **roster;   /* the hosts that jobs were given, in the order of their lists */
    uint32_t *daemon_hosts;
    uint32_t size, roster_size, daemon_count, daemon_room;
    uint32_t bookmark;            /* on the roster: where the last job's mapping ended */
    const rte_hardware *smallest; /* of all that have been described */

    rte_table machines_by_name, hardware_by_text;
    bool (*is_local)(void *, const char *);
    void *context;
    bool local_is_named;
    rte_pool pool;
};

/* Finds a host by name, in any letter case, or adds it. `user` may be NULL. */
rte_status rte_cluster_meet(rte_cluster *cluster, const char *name, const char *user,
                            rte_machine **machine, rte_error *error);
/* Puts a host at the end of the roster, with no limit and one slot for each core. */
void rte_cluster_enrol(rte_cluster *cluster, rte_machine *machine);
/* A host's slots, given that each `level` makes one. Needs its topology unless a list gave them. */
uint32_t rte_machine_slots(const rte_machine *machine, rte_level level);
/* Takes off the roster all but the first `size` hosts. */
void rte_cluster_cut_roster(rte_cluster *cluster, uint32_t size);

#endif
