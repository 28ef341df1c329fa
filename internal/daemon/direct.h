/* direct.h - TCP links that take a job's data off the lifelines, once it has enough to gain. */
#ifndef RTE_DIRECT_H
#define RTE_DIRECT_H

#include "internal/daemon/daemon.h"

/* Up to this many daemons may all link to each other. In a larger tree a daemon links only to its
 * parent, its children and the launcher. */
#ifndef RTE_DIRECT_LIMIT
#define RTE_DIRECT_LIMIT 256
#endif

typedef struct rte_direct_link rte_direct_link;

/* Sends a message to `peer`, unless no direct link carries its lane there: then returns false. */
bool rte_direct_send(rte_daemon *daemon, uint32_t peer, const rte_message *message);

/* Notes a message that has just left for `hop`, and opens a link when there have been enough. */
void rte_direct_count(rte_daemon *daemon, const rte_message *message, uint32_t hop);
/* Opens the link that traffic for `peer` would earn, without waiting for that traffic. */
void rte_direct_warm(rte_daemon *daemon, uint32_t peer);

typedef enum rte_direct_state {
    RTE_DIRECT_CLOSED,
    RTE_DIRECT_OPENING,
    RTE_DIRECT_OPEN
} rte_direct_state;
rte_direct_state rte_direct_state_of(const rte_daemon *daemon, uint32_t peer);

void rte_direct_beat(rte_daemon *daemon);
/* Accepts NULL. No other is ever opened to that peer. */
void rte_direct_close(rte_direct_link *direct);
void rte_direct_close_all(rte_daemon *daemon);

void rte_on_direct_ask(rte_delivery *delivery);
void rte_on_direct_offer(rte_delivery *delivery);
void rte_on_direct_decline(rte_delivery *delivery);
void rte_on_direct_switch(rte_delivery *delivery);

#endif
