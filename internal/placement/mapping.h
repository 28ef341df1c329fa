/* mapping.h - one attempt to place a job, as shared by its steps: deal.c, seat.c and rankfile.c. */
#ifndef RTE_MAPPING_H
#define RTE_MAPPING_H

#include "internal/placement/cluster.h"
#include "internal/placement/device.h"
#include "internal/placement/policy.h"

/* A rank in the making. It holds one of its host's slots, and its seat if it has one. */
typedef struct rte_pick {
    rte_place place;
    uint32_t host_order; /* where its host first comes in the list */
    uint32_t object;     /* the one that ppr gives it, or RTE_NONE; later, what it is ranked by */
    uint32_t turn;       /* the order in which it was dealt */
} rte_pick;

typedef struct rte_mapping {
    rte_cluster *cluster;
    uint32_t old_roster_size; /* earlier jobs have settled these hosts' slots */
    rte_rules rules;
    rte_devices devices;
    rte_pick *picks;
    uint32_t pick_count;
    const rte_machine *last_dealt;
    bool guessed; /* a host that mattered has no topology yet, so this attempt only finds others */
    rte_placement *placement;
    rte_table seats_made;
    struct rte_seat_key *seat_key;
    rte_pool pool; /* for the attempt alone */
    rte_error *error;
} rte_mapping;

/* map.c */

/* Whether the host's topology is at hand. If not, it is now wanted. */
bool rte_mapping_sees(rte_mapping *mapping, rte_machine *machine);
/* Makes room for `count` more picks, unless that passes the limit on ranks. */
rte_status rte_mapping_reserve(rte_mapping *mapping, uint64_t count);
/* Adds a pick, in reserved room, and takes a slot for it. */
rte_pick *rte_mapping_pick(rte_mapping *mapping, rte_machine *machine);

/* deal.c */

/* A host list as it is walked. */
typedef struct rte_tour {
    struct rte_stop *stops;
    uint32_t count;
    bool cycles;    /* entries are visited in turn, each program going on from the last */
    bool wraps;     /* it is in Hydra's dialect */
    bool elastic;   /* it may be oversubscribed */
    uint32_t dealt; /* to earlier programs */
} rte_tour;

/* Enrols the hosts of a list. An empty one stands for those of earlier jobs, or else this host. */
rte_status rte_tour_plan(rte_mapping *mapping, const rte_host_list *list, rte_tour *tour);
/* Adds the picks of one program. A `count` of 0 means as many as the tour has room for. */
rte_status rte_tour_deal(rte_mapping *mapping, rte_tour *tour, uint32_t count);

/* seat.c: each of these needs the host's topology. */

/* How many more ranks the host's idle CPUs can take. */
uint32_t rte_seat_vacancies(const rte_rules *rules, const rte_machine *machine);
/* Seats a pick on the least used CPUs that the rules allow. */
rte_status rte_seat_choose(rte_mapping *mapping, rte_pick *pick, bool may_overload);
/* Seats a pick on exactly these threads, which may be none. */
rte_status rte_seat_assign(rte_mapping *mapping, rte_pick *pick, rte_threads threads);
void rte_seat_vacate(rte_machine *machine, const rte_seat *seat);

/* rankfile.c */

/* Adds the picks of a whole job, seated. */
rte_status rte_rankfile_place(rte_mapping *mapping, const rte_spec *spec);

#endif
