/* listener.c - takes the callers of a listening socket. */
#include "internal/protocol/listener.h"

#include <errno.h>
#include <sys/socket.h>

enum { LISTENER_REST_MS = 100 };

static void on_rested(void *context)
{
    rte_listener *listener = context;
    if (!rte_watch_start(&listener->caller))
        rte_watch_after(&listener->rest, LISTENER_REST_MS);
}

static void on_caller(void *context)
{
    rte_listener *listener = context;
    int socket = accept4(listener->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    bool starved = socket < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM);
    /* The caller stays in the queue, and would wake us again at once. */
    if (starved && rte_watch_after(&listener->rest, LISTENER_REST_MS))
        rte_watch_stop(&listener->caller);
    if (socket >= 0 || starved)
        listener->accepted(listener->context, socket);
}

bool rte_listener_start(rte_listener *listener, struct event_base *base, int socket,
                        void (*accepted)(void *context, int socket), void *context)
{
    *listener = (rte_listener){ .socket = socket, .accepted = accepted, .context = context };
    rte_watch_init(&listener->caller, base, socket, EV_READ | EV_PERSIST, on_caller, listener);
    rte_watch_init(&listener->rest, base, -1, 0, on_rested, listener);
    return socket >= 0 && rte_watch_start(&listener->caller);
}

void rte_listener_stop(rte_listener *listener)
{
    rte_watch_stop(&listener->caller);
    rte_watch_stop(&listener->rest);
}
