/* singleton.c - answers the call of an MPICH program that was started alone. */
#include "cli/singleton.h"

#include "internal/base/system.h"
#include "internal/pmi/pmi.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

enum { SINGLETON_PATIENCE_SECONDS = 10 };

static bool tell_singleton(int socket, const char *line)
{
    return send(socket, line, strlen(line), MSG_NOSIGNAL) == (ssize_t)strlen(line);
}

/* It says one line, and then waits for us. */
static bool hear_singleton(int socket)
{
    char text[256];
    size_t size = 0;
    while (rte_pmi_request_length((rte_bytes){ text, size }) == 0) {
        errno = EPROTO; /* unless the call says otherwise */
        ssize_t got = size < sizeof text ? recv(socket, text + size, sizeof text - size, 0) : 0;
        if (got <= 0)
            return false;
        size += (size_t)got;
    }
    text[size - 1] = '\0';
    rte_pmi_line greeting;
    rte_pmi_split(text, &greeting);
    return rte_pmi_field_is(&greeting, "cmd", "singinit");
}

/* Its job has no name yet, but the server lets a rank that it did not start use any. */
static bool greet_singleton(int socket, uint16_t port)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_port = htons(port),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    struct timeval patience = { .tv_sec = SINGLETON_PATIENCE_SECONDS };
    return setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
           connect(socket, (struct sockaddr *)&address, sizeof address) == 0 &&
           tell_singleton(socket, "cmd=singinit authtype=none\n") && hear_singleton(socket) &&
           tell_singleton(socket, "cmd=singinit_info versionok=yes stdio=no kvsname=singleton\n");
}

int rte_singleton_connect(int argc, char **argv, rte_error *error)
{
    uint32_t port;
    error->status = RTE_OK;
    if (argc != 6 || strcmp(argv[1], "-pmi_args") != 0 ||
        !rte_parse_u32(argv[2], UINT16_MAX, &port))
        return -1;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || !greet_singleton(fd, (uint16_t)port)) {
        rte_fail(error, RTE_ESYSTEM, "cannot reach the MPI program (process %s) on port %u: %s",
                 argv[5], port, strerror(errno == EAGAIN ? ETIMEDOUT : errno));
        rte_close(&fd);
    }
    return fd;
}
