/* routing.h - the tree of daemons and the routes through it. Touches no socket or clock. */
#ifndef RTE_ROUTING_H
#define RTE_ROUTING_H

#include "internal/base/table.h"

#ifndef RTE_RADIX
#define RTE_RADIX 64
#endif

/* The tree, by arithmetic. Daemon 0 is the root, and a daemon's parent does not depend on how many
 * there are, so a tree can grow. */

#ifdef RTE_ROUTING_BINOMIAL
#define RTE_TREE_NAME "binomial"
#else
#define RTE_QUOTED(text) #text
#define RTE_RADIX_NAME(radix) "radix " RTE_QUOTED(radix)
#define RTE_TREE_NAME RTE_RADIX_NAME(RTE_RADIX)
#endif

/* RTE_NONE for the root. */
uint32_t rte_tree_parent(uint32_t daemon);
/* The index-th child in a tree of `size` daemons, or RTE_NONE past the last. */
uint32_t rte_tree_child(uint32_t daemon, uint32_t index, uint32_t size);

/* Names in routes. Job 0 of a family holds its daemons. */

#define RTE_WHOLE_FAMILY(family) ((rte_name){ RTE_JOB_ID(family, RTE_NONE), RTE_ANY_RANK })
#define RTE_DEFAULT_ROUTE ((rte_name){ RTE_ANY_JOB, RTE_ANY_RANK })

/* One daemon's view of the tree. Set the first three fields and zero the rest. */
typedef struct rte_router {
    uint32_t family, self;
    uint32_t size; /* daemons in the tree; may grow */
    rte_table routes, jobs;
} rte_router;

/* Where some ranks are, as one daemon sees it. */
typedef struct rte_census {
    uint32_t total;
    uint32_t below; /* on this daemon or below it */
} rte_census;

void rte_router_clear(rte_router *router);

/* The route table leads from a name, or a pattern with wildcards, to a daemon. Look-up tries the
 * exact name, any rank of its job, its rank in any job, its family and the default route, in that
 * order, and returns RTE_NONE if none is there. Update returns false when out of memory. */
bool rte_route_update(rte_router *router, rte_name pattern, uint32_t daemon);
void rte_route_delete(rte_router *router, rte_name pattern);
uint32_t rte_route_lookup(const rte_router *router, rte_name name);

/* Records that the launcher, and not its parent in the tree, holds a daemon's lifeline. */
bool rte_route_adopt(rte_router *router, uint32_t daemon);
/* The tree as it really is, adoptions included. */
uint32_t rte_route_parent(const rte_router *router, uint32_t daemon);
/* Whether `daemon` is `top` or below it. */
bool rte_route_is_below(const rte_router *router, uint32_t daemon, uint32_t top);
/* The neighbour that leads to another daemon. */
uint32_t rte_route_next_hop(const rte_router *router, uint32_t daemon);

/* Makes a job's ranks reachable. `daemons` gives each rank's, and is borrowed until removal. */
bool rte_route_add_job(rte_router *router, uint64_t job, const uint32_t *daemons, uint32_t size);
void rte_route_remove_job(rte_router *router, uint64_t job);
/* Finds the daemon that takes messages for a process, or returns RTE_ENOROUTE. */
rte_status rte_route_to(const rte_router *router, rte_name name, uint32_t *daemon);
/* Counts one rank or, with RTE_ANY_RANK, a job. Returns false for what was never added. */
bool rte_route_census(const rte_router *router, rte_name name, rte_census *census);

#endif
