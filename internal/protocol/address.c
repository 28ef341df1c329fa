/* address.c - numeric addresses, and TCP sockets at them. */
#include "internal/protocol/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool rte_address_parse(const char *text, uint16_t port, rte_address *address)
{
    *address = (rte_address){ .v4 = { .sin_family = AF_INET, .sin_port = htons(port) } };
    if (inet_pton(AF_INET, text, &address->v4.sin_addr) == 1)
        return true;
    *address = (rte_address){ .v6 = { .sin6_family = AF_INET6, .sin6_port = htons(port) } };
    return inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1;
}

bool rte_address_text(const struct sockaddr *any, char text[INET6_ADDRSTRLEN])
{
    const rte_address *address = (const void *)any;
    if (any && any->sa_family == AF_INET)
        return inet_ntop(AF_INET, &address->v4.sin_addr, text, INET6_ADDRSTRLEN);
    if (any && any->sa_family == AF_INET6)
        return inet_ntop(AF_INET6, &address->v6.sin6_addr, text, INET6_ADDRSTRLEN);
    return false;
}

static int tcp_socket(const rte_address *address)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* Accepted sockets inherit these. An idle one notices a dead host in 25 s. */
    static const int options[][3] = { { IPPROTO_TCP, TCP_NODELAY, 1 },
                                      { SOL_SOCKET, SO_KEEPALIVE, 1 },
                                      { IPPROTO_TCP, TCP_KEEPIDLE, 10 },
                                      { IPPROTO_TCP, TCP_KEEPINTVL, 3 },
                                      { IPPROTO_TCP, TCP_KEEPCNT, 5 } };
    for (size_t i = 0; fd >= 0 && i < RTE_COUNT(options); i++)
        setsockopt(fd, options[i][0], options[i][1], &options[i][2], sizeof(int));
    return fd;
}

static int listen_at(const char *text, uint16_t *port)
{
    rte_address address;
    socklen_t size = sizeof address;
    int fd = rte_address_parse(text, 0, &address) ? tcp_socket(&address) : -1;
    if (fd < 0)
        return -1;
    if (bind(fd, &address.any, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, &address.any, &size) != 0) {
        close(fd);
        return -1;
    }
    *port = ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
    return fd;
}

static bool first_outside_address(char text[INET6_ADDRSTRLEN])
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return false;
    bool found = false;
    for (const struct ifaddrs *at = interfaces; at && !found; at = at->ifa_next)
        found = (at->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING && at->ifa_addr &&
                at->ifa_addr->sa_family == AF_INET && rte_address_text(at->ifa_addr, text);
    freeifaddrs(interfaces);
    return found;
}

int rte_address_listen(char text[INET6_ADDRSTRLEN], uint16_t *port)
{
    /* sshd sets "CLIENT PORT SERVER PORT": the third word has just been shown to work. But what
     * srun hands on is of the login at which the job was submitted. */
    const char *login = getenv("SLURM_STEP_ID") ? NULL : getenv("SSH_CONNECTION");
    int fd = login && sscanf(login, "%*s %*s %45s", text) == 1 ? listen_at(text, port) : -1;
    if (fd >= 0)
        return fd;
    if (!first_outside_address(text))
        snprintf(text, INET6_ADDRSTRLEN, "127.0.0.1");
    return listen_at(text, port);
}

int rte_address_connect(const char *text, uint16_t port)
{
    rte_address address;
    int fd = rte_address_parse(text, port, &address) ? tcp_socket(&address) : -1;
    if (fd >= 0 && connect(fd, &address.any, sizeof address) != 0 && errno != EINPROGRESS) {
        close(fd);
        return -1;
    }
    return fd;
}
