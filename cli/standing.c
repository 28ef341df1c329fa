/* standing.c - the socket at which standing daemons are found. */
#include "cli/standing.h"

#ifndef RTE_MINIMAL

#include "cli/meeting.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LONGEST_STANDING_NAME = 64, STOP_WAIT_MS = 30000 };

static int open_standing_socket(const char *name, bool listening, rte_error *error)
{
    if (name && strlen(name) > LONGEST_STANDING_NAME) {
        rte_fail(error, RTE_EINVAL, "--name takes %d bytes at most", LONGEST_STANDING_NAME);
        return -1;
    }
    const char *named = name ? " named " : "";
    name = name ? name : "";
    int fd =
        listening ? rte_meeting_listen("standing", name) : rte_meeting_connect("standing", name);
    if (fd >= 0)
        return fd;
    if (errno == EADDRINUSE)
        rte_fail(error, RTE_EEXIST,
                 "standing daemons%s%s are already running\nend them with --stop, or choose "
                 "another --name",
                 named, name);
    else if (errno == ECONNREFUSED)
        rte_fail(error, RTE_ENOTFOUND,
                 "no standing daemons%s%s are running\nstart them with --serve", named, name);
    else if (errno == EACCES)
        rte_fail(error, RTE_ESYSTEM, "another user has taken that name; choose another --name");
    else
        rte_fail(error, RTE_ESYSTEM, "cannot open a socket: %s", strerror(errno));
    return -1;
}

int rte_standing_listen(const char *name, rte_error *error)
{
    return open_standing_socket(name, true, error);
}

int rte_standing_connect(const char *name, rte_error *error)
{
    return open_standing_socket(name, false, error);
}

static pid_t launcher_at(int socket)
{
    struct ucred peer = { 0 };
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer });
    return peer.pid;
}

/* A launcher also hangs up on a caller for whom it has no memory. */
static bool still_stands(const char *name, pid_t launcher)
{
    int socket = rte_standing_connect(name, &(rte_error){ 0 });
    bool stands = socket >= 0 && launcher_at(socket) == launcher;
    rte_close(&socket);
    return stands;
}

rte_status rte_stop_serving(const char *name, rte_error *error)
{
    int socket = rte_standing_connect(name, error);
    if (socket < 0)
        return error->status;
    bool stopped = rte_link_send_once(socket, &(rte_message){ .type = RTE_STANDING_STOP }) &&
                   poll(&(struct pollfd){ .fd = socket, .events = POLLIN }, 1, STOP_WAIT_MS) == 1 &&
                   !still_stands(name, launcher_at(socket));
    close(socket);
    return stopped ? RTE_OK : rte_fail(error, RTE_ETIMEDOUT, "the standing daemons do not answer");
}

#endif
