/* coll.h - collectives over the tree of daemons. Touches no socket or clock. */
#ifndef RTE_COLL_H
#define RTE_COLL_H

#include "internal/base/list.h"
#include "internal/base/wire.h"
#include "internal/routing.h"

/* What tells one collective from another. Every member gives the same. */
typedef struct rte_coll_key {
    uint64_t id;       /* may be used again once the collective is done */
    rte_bytes members; /* names by rte_write_name(), none twice; RTE_ANY_RANK is a whole job */
} rte_coll_key;

/* Receives all contributions end to end, in an order that is the same on every daemon. It may
 * enter the next collective. */
typedef void rte_coll_done(void *context, const rte_coll_key *key, rte_bytes gathered);

/* One daemon's part in all collectives. Set the first four fields and zero the rest. */
typedef struct rte_coll {
    const rte_router *router;
    /* Carries `note` and then `data`, as one message, to rte_coll_receive() on a neighbour. */
    void (*send)(void *context, uint32_t neighbour, rte_bytes note, rte_bytes data);
    /* Says that a collective has passed RTE_MAX_COLLECTIVE, and so will never complete. */
    void (*overflow)(void *context, uint64_t job);
    void *context;
    rte_table by_key;
    rte_list open;
} rte_coll;

/* Enters one member that lives on this daemon. An allgather is what this is; in a barrier no member
 * has data, and in a broadcast one has. `done` runs once on this daemon, however many entered, and
 * maybe before this call returns. Fails with RTE_ENOMEM, or RTE_EINVAL for a malformed key. */
rte_status rte_coll_enter(rte_coll *coll, const rte_coll_key *key, rte_bytes data,
                          rte_coll_done *done, void *context);

/* Takes a neighbour's message, whether or not anyone here has entered yet. The jobs with members on
 * or below this daemon must be in the router. Fails with RTE_ENOMEM or RTE_EPROTO. */
rte_status rte_coll_receive(rte_coll *coll, uint32_t neighbour, rte_bytes message);

/* The newest job that takes part in the collective of a note. */
uint64_t rte_coll_newest_job(rte_bytes note);

/* Drops every collective in which `job` takes part, or all with RTE_ANY_JOB. */
void rte_coll_abandon(rte_coll *coll, uint64_t job);

#endif
