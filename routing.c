/* routing.c - the tree of daemons, the route table and the next hop.
 *
 * The tree is arithmetic and takes no memory. The table holds only what arithmetic cannot know:
 * daemons that the launcher had to adopt, and the way to other families.
 */
#include "internal/routing.h"

#include <assert.h>
#include <stdlib.h>

#ifdef RTE_ROUTING_BINOMIAL

/* The lowest power of two above `daemon`. */
static uint64_t power_above(uint32_t daemon)
{
    return daemon ? UINT64_C(1) << (32 - __builtin_clz(daemon)) : 1;
}

uint32_t rte_tree_parent(uint32_t daemon)
{
    return daemon ? daemon - (uint32_t)(power_above(daemon) / 2) : RTE_NONE;
}

uint32_t rte_tree_child(uint32_t daemon, uint32_t index, uint32_t size)
{
    uint64_t child = index < 32 ? daemon + (power_above(daemon) << index) : size;
    return child < size ? (uint32_t)child : RTE_NONE;
}

#else

_Static_assert(RTE_RADIX >= 1, "RTE_RADIX is the number of children of a daemon");

typedef struct tree_level {
    uint64_t first, width;
} tree_level;

static tree_level level_of(uint32_t daemon)
{
    tree_level level = { 0, 1 };
    while (daemon >= level.first + level.width)
        level = (tree_level){ level.first + level.width, level.width * RTE_RADIX };
    return level;
}

/* Each level is dealt in turn to the level above, which keeps a partial level balanced. */
uint32_t rte_tree_parent(uint32_t daemon)
{
    if (daemon == 0)
        return RTE_NONE;
    tree_level level = level_of(daemon);
    uint64_t above = level.width / RTE_RADIX;
    return (uint32_t)(level.first - above + (daemon - level.first) % above);
}

uint32_t rte_tree_child(uint32_t daemon, uint32_t index, uint32_t size)
{
    uint64_t child = index < RTE_RADIX ? daemon + level_of(daemon).width * (index + 1) : size;
    return child < size ? (uint32_t)child : RTE_NONE;
}

#endif

/* The route table */

typedef struct route_key {
    uint64_t job, rank;
} route_key;

static uint32_t *exact_route(const rte_router *router, rte_name pattern)
{
    return rte_table_get(&router->routes, &(route_key){ pattern.job, pattern.rank },
                         sizeof(route_key));
}

bool rte_route_update(rte_router *router, rte_name pattern, uint32_t daemon)
{
    uint32_t *route = exact_route(router, pattern);
    if (!route) {
        route_key key = { pattern.job, pattern.rank };
        route = malloc(sizeof *route);
        if (!route || !rte_table_set(&router->routes, &key, sizeof key, route)) {
            free(route);
            return false;
        }
    }
    *route = daemon;
    return true;
}

void rte_route_delete(rte_router *router, rte_name pattern)
{
    route_key key = { pattern.job, pattern.rank };
    free(rte_table_remove(&router->routes, &key, sizeof key));
}

uint32_t rte_route_lookup(const rte_router *router, rte_name name)
{
    const rte_name patterns[] = { name,
                                  { name.job, RTE_ANY_RANK },
                                  { RTE_ANY_JOB, name.rank },
                                  RTE_WHOLE_FAMILY(RTE_FAMILY_OF(name.job)),
                                  RTE_DEFAULT_ROUTE };
    for (size_t i = 0; i < RTE_COUNT(patterns); i++) {
        const uint32_t *route = exact_route(router, patterns[i]);
        if (route)
            return *route;
    }
    return RTE_NONE;
}

void rte_router_clear(rte_router *router)
{
    rte_table_clear(&router->routes, free);
    rte_table_clear(&router->jobs, free);
}

/* Routes between daemons */

static rte_name name_of_daemon(const rte_router *router, uint32_t daemon)
{
    return (rte_name){ RTE_JOB_ID(router->family, 0), daemon };
}

bool rte_route_adopt(rte_router *router, uint32_t daemon)
{
    return rte_route_update(router, name_of_daemon(router, daemon), 0);
}

uint32_t rte_route_parent(const rte_router *router, uint32_t daemon)
{
    const uint32_t *exception = exact_route(router, name_of_daemon(router, daemon));
    return exception ? *exception : rte_tree_parent(daemon);
}

bool rte_route_is_below(const rte_router *router, uint32_t daemon, uint32_t top)
{
    while (daemon > top)
        daemon = rte_route_parent(router, daemon);
    return daemon == top;
}

uint32_t rte_route_next_hop(const rte_router *router, uint32_t daemon)
{
    assert(daemon != router->self);
    while (daemon > router->self) {
        uint32_t parent = rte_route_parent(router, daemon);
        if (parent == router->self)
            return daemon;
        daemon = parent;
    }
    return rte_route_parent(router, router->self);
}

/* Routes to processes */

typedef struct routed_job {
    const uint32_t *daemons;
    rte_census census;
} routed_job;

bool rte_route_add_job(rte_router *router, uint64_t job, const uint32_t *daemons, uint32_t size)
{
    routed_job *routed = malloc(sizeof *routed);
    if (!routed || !rte_table_set(&router->jobs, &job, sizeof job, routed)) {
        free(routed);
        return false;
    }
    *routed = (routed_job){ daemons, { .total = size } };
    for (uint32_t rank = 0; rank < size; rank++)
        routed->census.below += rte_route_is_below(router, daemons[rank], router->self);
    return true;
}

void rte_route_remove_job(rte_router *router, uint64_t job)
{
    free(rte_table_remove(&router->jobs, &job, sizeof job));
}

rte_status rte_route_to(const rte_router *router, rte_name name, uint32_t *daemon)
{
    const routed_job *routed = rte_table_get(&router->jobs, &name.job, sizeof name.job);
    if (routed)
        *daemon = name.rank < routed->census.total ? routed->daemons[name.rank] : RTE_NONE;
    else
        *daemon = rte_route_lookup(router, name);
    return *daemon == RTE_NONE ? RTE_ENOROUTE : RTE_OK;
}

bool rte_route_census(const rte_router *router, rte_name name, rte_census *census)
{
    const routed_job *routed = rte_table_get(&router->jobs, &name.job, sizeof name.job);
    if (!routed || (name.rank != RTE_ANY_RANK && name.rank >= routed->census.total))
        return false;
    if (name.rank == RTE_ANY_RANK)
        *census = routed->census;
    else
        *census =
            (rte_census){ 1, rte_route_is_below(router, routed->daemons[name.rank], router->self) };
    return true;
}
