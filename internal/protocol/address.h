/* address.h - numeric addresses, and TCP sockets at them. */
#ifndef RTE_ADDRESS_H
#define RTE_ADDRESS_H

#include "internal/base/base.h"

#include <netinet/in.h>

typedef union rte_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} rte_address;

/* Reads a numeric address of either family. */
bool rte_address_parse(const char *text, uint16_t port, rte_address *address);
/* Writes one. Returns false for NULL, or for another family. */
bool rte_address_text(const struct sockaddr *address, char text[INET6_ADDRSTRLEN]);

/* Starts to listen, without blocking, where other hosts are likeliest to reach us. Returns the
 * socket, or -1. */
int rte_address_listen(char text[INET6_ADDRSTRLEN], uint16_t *port);
/* Starts to connect, without blocking. Returns the socket, or -1. */
int rte_address_connect(const char *text, uint16_t port);

#endif
