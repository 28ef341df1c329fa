/* pmi_socket.h - the server's end of one rank's PMI socket: a request, then its reply, in turn. */
#ifndef RTE_PMI_SOCKET_H
#define RTE_PMI_SOCKET_H

#include "internal/base/turnstile.h"
#include "internal/pmi/pmi.h"

/* A spawn request holds command lines. Whoever sends more is cut off. */
enum { RTE_PMI_LONGEST_REQUEST = 4 * 1024 * 1024 };

typedef struct rte_pmi_socket {
    int fd;                  /* -1: closed */
    rte_pmi_version version; /* the server's to change, between requests */
    /* Gets the text of a request, and may change it. No other comes until the reply. */
    void (*serve)(void *context, char *request);
    void *context;
    rte_watch readable, writable, next_turn;
    rte_turn turn;
    rte_writer input, unsent;
    enum { RTE_PMI_UNREAD, RTE_PMI_PEEKING, RTE_PMI_READING } mode;
    size_t peeked;
    bool more_to_read, awaiting_reply, serving;
} rte_pmi_socket;

/* Takes `fd`. Returns false when the system is out of resources. */
bool rte_pmi_socket_open(rte_pmi_socket *socket, struct event_base *base, rte_turnstile *turnstile,
                         int fd, void (*serve)(void *, char *), void *context);
void rte_pmi_socket_close(rte_pmi_socket *socket);
/* Serves what has been sent so far, and closes. */
void rte_pmi_socket_finish(rte_pmi_socket *socket);

/* Answers the request in hand, at once or later. NULL just lets the next one in. */
void rte_pmi_reply(rte_pmi_socket *socket, const rte_pmi_line *reply);

#endif
