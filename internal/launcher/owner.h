/* owner.h - the owner of a run, when it is another process.
 *
 * A proxy stands in for it on the launcher. It turns the run's callbacks into events and takes
 * orders, both as plain bytes; who carries them is the caller's business.
 */
#ifndef RTE_OWNER_H
#define RTE_OWNER_H

#include "internal/iof.h"
#include "internal/launcher/launcher.h"

/* How much output of a stream an owner is sent before it has said that it took any. */
enum { RTE_OWNER_WINDOW = 1024 * 1024 };

typedef struct rte_proxy {
    /* Set these two, and zero the rest. `head` is to be cleared. After the last event the run is
     * gone, and the proxy may be freed. */
    void (*send)(void *context, rte_writer *head, rte_bytes data, bool last);
    void *context;

    rte_run *run; /* the caller's to set; NULL once it has ended */
    size_t untaken[RTE_STREAMS], input_granted;
    bool drops_output;
} rte_proxy;

/* The owner to start the run with. */
rte_owner rte_proxy_owner(rte_proxy *proxy);
/* Carries out an order. One that makes no sense leaves `order` bad. */
void rte_proxy_obey(rte_proxy *proxy, rte_reader *order);
/* From now on, output that the owner is too slow for is dropped instead of waiting. */
void rte_proxy_drop_output(rte_proxy *proxy);
/* The owner has gone: kills the run and drops its output. The last event still comes. */
void rte_proxy_abandon(rte_proxy *proxy);

/* On the owner's side. Orders stand for the rte_run calls of the same names. */

void rte_order_signal(rte_writer *order, int signal);
void rte_order_end(rte_writer *order, int exit_status, int signal);
void rte_order_explain(rte_writer *order);
void rte_order_input(rte_writer *order, rte_bytes bytes);
/* Output stops soon unless the owner says that it has taken it. */
void rte_order_taken(rte_writer *order, uint32_t stream, size_t size);

/* Makes the callback that an event stands for. Before `wants_input` it adds to *input_room what may
 * be sent. Returns false if the event makes no sense. */
bool rte_replay_event(rte_reader *event, const rte_owner *owner, size_t *input_room);

#endif
