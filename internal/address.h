/* address.h - this host's names and addresses. Asks no name server, which could be slow or down. */
#ifndef RTE_ADDRESS_H
#define RTE_ADDRESS_H

#include "internal/map.h"
#include "internal/table.h"

#include <netinet/in.h>

/* Returns a cluster whose host 0 is this host, under all its names and addresses, or NULL when out
 * of memory. They are kept in `names`, an empty table that the caller clears afterwards. With NULL
 * it has none. */
rte_cluster *rte_cluster_here(rte_table *names);

typedef union rte_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} rte_address;

/* Reads a numeric address of either family. */
bool rte_address_parse(const char *text, uint16_t port, rte_address *address);

/* Starts to listen, without blocking, where other hosts are likeliest to reach us. Returns the
 * socket, or -1. */
int rte_address_listen(char text[INET6_ADDRSTRLEN], uint16_t *port);
/* Starts to connect, without blocking. Returns the socket, or -1. */
int rte_address_connect(const char *text, uint16_t port);

#endif
