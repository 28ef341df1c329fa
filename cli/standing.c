/* standing.c - the socket at which standing daemons are found. */
#include "cli/standing.h"

#ifndef RTE_MINIMAL

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { LONGEST_STANDING_NAME = 64, STOP_WAIT_MS = 30000 };

static int open_standing_socket(const char *name, bool listening, rte_error *error)
{
    if (name && strlen(name) > LONGEST_STANDING_NAME) {
        rte_fail(error, RTE_EINVAL, "--name takes %d bytes at most", LONGEST_STANDING_NAME);
        return -1;
    }
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "rterun/%u/%s",
                          (unsigned)geteuid(), name ? name : "");
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 &&
        (listening ? bind(fd, (struct sockaddr *)&address, size) || listen(fd, SOMAXCONN)
                   : connect(fd, (struct sockaddr *)&address, size)) == 0 &&
        fcntl(fd, F_SETFL, O_NONBLOCK) == 0)
        return fd;
    const char *named = name ? " named " : "";
    name = name ? name : "";
    if (errno == EADDRINUSE)
        rte_fail(error, RTE_EEXIST,
                 "standing daemons%s%s are already running\nend them with --stop, or choose "
                 "another --name",
                 named, name);
    else if (errno == ECONNREFUSED)
        rte_fail(error, RTE_ENOTFOUND,
                 "no standing daemons%s%s are running\nstart them with --serve", named, name);
    else
        rte_fail(error, RTE_ESYSTEM, "cannot open a socket: %s", strerror(errno));
    rte_close(&fd);
    return -1;
}

static bool is_our_user(int socket)
{
    struct ucred peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 &&
           peer.uid == geteuid();
}

int rte_standing_listen(const char *name, rte_error *error)
{
    return open_standing_socket(name, true, error);
}

int rte_standing_connect(const char *name, rte_error *error)
{
    int socket = open_standing_socket(name, false, error);
    if (socket >= 0 && !is_our_user(socket)) {
        rte_fail(error, RTE_ESYSTEM, "another user has taken that name; choose another --name");
        rte_close(&socket);
    }
    return socket;
}

int rte_standing_accept(int listener)
{
    int socket = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket >= 0 && !is_our_user(socket))
        rte_close(&socket);
    return socket;
}

rte_status rte_stop_serving(const char *name, rte_error *error)
{
    int socket = rte_standing_connect(name, error);
    if (socket < 0)
        return error->status;
    bool stopped = rte_link_send_once(socket, &(rte_message){ .type = RTE_STANDING_STOP }) &&
                   poll(&(struct pollfd){ .fd = socket, .events = POLLIN }, 1, STOP_WAIT_MS) == 1;
    close(socket);
    return stopped ? RTE_OK : rte_fail(error, RTE_ETIMEDOUT, "the standing daemons do not answer");
}

#endif
