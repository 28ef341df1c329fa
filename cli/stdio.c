/* stdio.c - non-blocking use of our stdin, stdout and stderr. */
#include "cli/stdio.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { PUMP_SIZE = 64 * 1024, BACKGROUND_POLL_MS = 100 };

void rte_stdio_reserve(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH); /* can be neither read nor written, like a closed one */
}

/* Set before the pump of stdin hangs up. */
static atomic_int input_failure;

typedef struct pump {
    int from, to;
} pump;

/* With SIGTTIN blocked, a terminal answers a job in its background with EIO. */
static bool is_in_background(int fd)
{
    pid_t foreground = tcgetpgrp(fd);
    return foreground > 0 && foreground != getpgrp();
}

/* Returns 0 at end of file, or an errno value. */
static int pump_until_end(pump ends)
{
    char bytes[PUMP_SIZE];
    for (int error = 0;;) {
        ssize_t size = read(ends.from, bytes, sizeof bytes);
        if (size > 0)
            error = rte_write_all(ends.to, (rte_bytes){ bytes, (size_t)size });
        else if (size < 0 && errno == EAGAIN)
            poll(&(struct pollfd){ .fd = ends.from, .events = POLLIN }, 1, -1);
        else if (size < 0 && errno == EIO && is_in_background(ends.from))
            poll(NULL, 0, BACKGROUND_POLL_MS);
        else if (size == 0 || errno != EINTR)
            return size == 0 ? 0 : errno;
        if (error)
            return error;
    }
}

static void *run_pump(void *context)
{
    pump ends = *(pump *)context;
    free(context);
    int error = pump_until_end(ends);
    bool is_input = ends.from == STDIN_FILENO;
    if (is_input && (error == ECONNRESET || error == ETIMEDOUT)) /* others mean that it has none */
        input_failure = error;
    if (!is_input)
        rte_write_all(ends.from, (rte_bytes){ &error, sizeof error });
    close(is_input ? ends.to : ends.from);
    return NULL;
}

static bool start_pump(rte_stdio *stdio, int shared_fd)
{
    int sockets[2];
    pump *ends = malloc(sizeof *ends);
    if (!ends || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
        free(ends);
        return false;
    }
    *ends = shared_fd == STDIN_FILENO ? (pump){ shared_fd, sockets[1] }
                                      : (pump){ sockets[1], shared_fd };
    pthread_t thread;
    int error = rte_thread_start(&thread, run_pump, ends);
    if (error) {
        free(ends);
        close(sockets[0]);
        close(sockets[1]);
        errno = error;
        return false;
    }
    pthread_detach(thread); /* it may be blocked for good, and ends with the process */
    fcntl(sockets[0], F_SETFL, O_NONBLOCK);
    *stdio = (rte_stdio){ sockets[0], true };
    return true;
}

bool rte_stdio_open(rte_stdio *stdio, int shared_fd)
{
    *stdio = (rte_stdio){ .fd = -1 };
    struct stat status;
    if (fstat(shared_fd, &status) != 0)
        return false;
    /* Devices of major 1 are /dev/null and its kin. */
    if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ||
        (S_ISCHR(status.st_mode) && major(status.st_rdev) == 1))
        return (stdio->fd = fcntl(shared_fd, F_DUPFD_CLOEXEC, 0)) >= 0;
    int access = shared_fd == STDIN_FILENO ? O_RDONLY : O_WRONLY;
    if (S_ISFIFO(status.st_mode) && (fcntl(shared_fd, F_GETFL) & O_ACCMODE) == access) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", shared_fd);
        stdio->fd = open(path, access | O_NONBLOCK | O_CLOEXEC);
    }
    return stdio->fd >= 0 || start_pump(stdio, shared_fd);
}

ssize_t rte_stdio_read(const rte_stdio *input, void *data, size_t size)
{
    ssize_t got = read(input->fd, data, size);
    if (got != 0 || !input_failure)
        return got;
    errno = input_failure;
    return -1;
}

int rte_stdio_outcome(const rte_stdio *stdio)
{
    int error;
    return read(stdio->fd, &error, sizeof error) == sizeof error ? error : EIO;
}
