/* listener.h - takes the callers of a listening socket. */
#ifndef RTE_LISTENER_H
#define RTE_LISTENER_H

#include "internal/base/system.h"

/* A zeroed listener is idle. */
typedef struct rte_listener {
    int socket;
    rte_watch caller, rest;
    void (*accepted)(void *context, int socket);
    void *context;
} rte_listener;

/* Borrows a non-blocking socket. `accepted` takes each caller's, which is non-blocking too, and may
 * stop the listener. It gets -1 when descriptors have run out; callers then wait a moment. */
bool rte_listener_start(rte_listener *listener, struct event_base *base, int socket,
                        void (*accepted)(void *context, int socket), void *context);
void rte_listener_stop(rte_listener *listener);

#endif
