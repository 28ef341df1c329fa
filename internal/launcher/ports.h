/* ports.h - the launcher's list of open ports: secret strings that each lead to one process. */
#ifndef RTE_PORTS_H
#define RTE_PORTS_H

#include "internal/launcher/answer.h"
#include "internal/protocol/handshake.h"

typedef struct rte_port {
    rte_node node;
    rte_daemon *daemon;
    rte_name owner;
    rte_handshake *listener; /* for other launchers; may be NULL */
    char text[RTE_MAX_PORT]; /* the family in hex, a slash, and an invitation */
} rte_port;

/* Closes the ports of a process that has ended, or with RTE_ANY_JOB all of them. */
void rte_ports_forget(rte_daemon *daemon, rte_name owner);

void rte_ask_open_port(const rte_asker *asker, rte_reader *fields);
void rte_ask_close_port(const rte_asker *asker, rte_reader *fields);
void rte_ask_dial(const rte_asker *asker, rte_reader *fields);
void rte_ask_route(const rte_asker *asker, rte_reader *fields);

#endif
