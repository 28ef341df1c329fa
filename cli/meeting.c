/* meeting.c - abstract sockets that only their own user can use. */
#include "cli/meeting.h"

#ifndef RTE_MINIMAL

#include "internal/base/system.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MEETING_ADDRESS "rterun/%u/%s/%s"

static int open_meeting(const char *purpose, const char *name, bool listening)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, MEETING_ADDRESS,
             (unsigned)geteuid(), purpose, name);
    socklen_t size =
        (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && (listening ? bind(fd, (struct sockaddr *)&address, size) || listen(fd, SOMAXCONN)
                              : connect(fd, (struct sockaddr *)&address, size)) != 0)
        rte_close(&fd);
    return fd;
}

int rte_meeting_listen(const char *purpose, const char *name)
{
    return open_meeting(purpose, name, true);
}

int rte_meeting_connect(const char *purpose, const char *name)
{
    int socket = open_meeting(purpose, name, false);
    if (socket >= 0 && !rte_is_our_user(socket)) {
        rte_close(&socket);
        errno = EACCES;
    }
    return socket;
}

bool rte_is_our_user(int socket)
{
    struct ucred peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0 &&
           peer.uid == geteuid();
}

bool rte_meetings_list(const char *purpose, rte_pool *pool, rte_strings *names)
{
    const char *prefix =
        rte_pool_format(pool, "@" MEETING_ADDRESS, (unsigned)geteuid(), purpose, "");
    FILE *sockets = prefix ? fopen("/proc/net/unix", "re") : NULL;
    if (!sockets)
        return false;
    /* The columns are: slot, references, protocol, flags, type, state, inode and address. */
    for (char line[256], flags[16], address[128]; fgets(line, sizeof line, sockets);)
        if (sscanf(line, "%*s %*s %*s %15s %*s %*s %*s %127s", flags, address) == 2 &&
            strcmp(flags, "00010000") == 0 && rte_starts_with(address, prefix)) /* it listens */
            rte_strings_add(names, pool, rte_pool_format(pool, "%s", address + strlen(prefix)));
    fclose(sockets);
    return !pool->failed;
}

#endif
