/* policy.h - what the words of --map-by, --rank-by and --bind-to mean. */
#ifndef RTE_POLICY_H
#define RTE_POLICY_H

#include "internal/placement/topology.h"
#include "internal/protocol/spec.h"

/* How ranks are dealt to hosts. */
typedef enum rte_dealing {
    RTE_DEAL_FILL,    /* all of a host's slots, then the next host's */
    RTE_DEAL_ROTATE,  /* one rank for each object of each host, round and round */
    RTE_DEAL_PATTERN, /* per_object ranks for each object of each host, once */
    RTE_DEAL_SEQ,     /* one rank for each entry of the list */
    RTE_DEAL_RANKFILE
} rte_dealing;

/* How the ranks of one program are numbered, given the objects of rank_level that they are on. */
typedef enum rte_ranking {
    RTE_RANK_AS_DEALT,
    RTE_RANK_FILL,  /* host by host, object by object */
    RTE_RANK_CYCLE, /* host by host, its objects in turn */
    RTE_RANK_SPAN   /* the objects of all hosts in turn */
} rte_ranking;

/* For what the user may allow, forbid or leave to the defaults. */
typedef enum rte_consent { RTE_UNSAID, RTE_ALLOWED, RTE_FORBIDDEN } rte_consent;

typedef struct rte_rules {
    rte_dealing dealing;
    rte_level map_level;
    uint32_t per_object;       /* the N of ppr:N */
    uint32_t ranks_per_pass;   /* -ppn, or 0 */
    rte_level slot_level;      /* a host of unstated size has a slot for each of these */
    rte_consent oversubscribe; /* more ranks than slots */
    bool no_local;

    rte_ranking ranking;
    rte_level rank_level;

    bool binds;
    rte_level bind_level;
    rte_level cpu_level;  /* what a rank occupies: cores or hardware threads */
    uint32_t pe;          /* how many of them, or 0 if PE was not given */
    uint32_t rival_pe;    /* an earlier PE that differs, or 0 */
    rte_consent overload; /* more ranks than CPUs */
    bool nics;
} rte_rules;

rte_status rte_rules_parse(rte_rules *rules, const rte_policy *policy, rte_pool *pool,
                           rte_error *error);

#endif
