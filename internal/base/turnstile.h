/* turnstile.h - lets only a few of many talkative clients talk at a time.
 *
 * When hundreds of ranks share a few CPUs and each has a long string of requests, serving them in
 * rotation finds every one with a cold cache. All finish sooner if a few at a time have their say.
 */
#ifndef RTE_TURNSTILE_H
#define RTE_TURNSTILE_H

#include "internal/base/list.h"
#include "internal/base/system.h"

typedef struct rte_turnstile {
    rte_list inside, queue;
    uint32_t room;
    rte_watch check;
} rte_turnstile;

/* One client. Set the first two pointers and zero the rest. */
typedef struct rte_turn {
    rte_node node;
    rte_turnstile *turnstile;
    rte_watch *resume; /* fired when a turn that was refused has come */
    rte_list *place;   /* inside, in the queue, or NULL */
    uint32_t streak;
    bool spoke; /* since the last check */
} rte_turn;

void rte_turnstile_init(rte_turnstile *turnstile, struct event_base *base);
/* Once every turn has ended. */
void rte_turnstile_clear(rte_turnstile *turnstile);

/* For a client that has spoken: returns whether it may be served now. */
bool rte_turn_take(rte_turn *turn);
/* For one that will be quiet for a while, or has gone. */
void rte_turn_end(rte_turn *turn);

#endif
