/* rte_saver.c - each rank saves BYTES, and rank 0 prints the milliseconds until all are on disk.
 *
 *   rte_saver BYTES checkpoint
 *   rte_saver BYTES write DIR   into a file of its own, with write and fsync
 *   rte_saver BYTES fetch DIR   the same, but plain ssh writes it, from n1 for rank 0 and so on
 *   rte_saver BYTES send        the other end of that
 *
 * The clock starts once all have filled their memory and logged in.
 */
#include "rte.h"
#include "test/bench/bench.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static rte_ctx *rte;

static void check(rte_status status)
{
    if (status != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
}

static double when_all_are_here(void)
{
    check(rte_barrier(rte, NULL, NULL));
    return now_ms();
}

/* Bytes that no layer can shrink. */
static void *new_state(size_t size)
{
    uint64_t *state = malloc(size + sizeof *state), word = (uint64_t)getpid();
    if (!state)
        err(1, "malloc");
    for (size_t i = 0; i <= size / sizeof *state; i++)
        state[i] = word = word * 6364136223846793005U + 1;
    return state;
}

static void write_all(int fd, const char *data, size_t size)
{
    for (ssize_t done; size > 0; data += done, size -= (size_t)done)
        if ((done = write(fd, data, size)) < 0)
            err(1, "write");
}

static void await_byte(int fd)
{
    if (read(fd, &(char){ 0 }, 1) != 1)
        errx(1, "the other end is gone");
}

static int open_file(const char *directory)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%u", directory, rte_self(rte)->name.rank);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        err(1, "%s", path);
    return file;
}

static void sync_file(int file)
{
    if (fsync(file) != 0 || close(file) != 0)
        err(1, "fsync");
}

/* Each way of saving returns when it began. */

static double by_checkpoint(size_t size)
{
    const void *state = new_state(size);
    double began = when_all_are_here();
    check(rte_checkpoint(rte, state, size));
    return began;
}

static double by_write(size_t size, const char *directory)
{
    const void *state = new_state(size);
    double began = when_all_are_here();
    int file = open_file(directory);
    write_all(file, state, size);
    sync_file(file);
    return began;
}

/* The sender says on stderr that it is ready, and hears on stdin when to begin. */
static double by_ssh(const char *self, const char *size, const char *directory)
{
    char host[16];
    snprintf(host, sizeof host, "n%u", rte_self(rte)->name.rank + 1);
    int file = open_file(directory), ends[2], status;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        err(1, "socketpair");
    pid_t ssh = fork();
    if (ssh == 0) {
        dup2(ends[1], STDIN_FILENO);
        dup2(file, STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execlp("ssh", "ssh", host, self, size, "send", (char *)NULL);
        _exit(127);
    }
    close(ends[1]);
    await_byte(ends[0]);
    double began = when_all_are_here();
    write_all(ends[0], "\n", 1);
    if (waitpid(ssh, &status, 0) != ssh || status != 0)
        errx(1, "ssh %s failed", host);
    sync_file(file);
    return began;
}

static void send_state(size_t size)
{
    const void *state = new_state(size);
    write_all(STDERR_FILENO, "\n", 1);
    await_byte(STDIN_FILENO);
    write_all(STDOUT_FILENO, state, size);
}

int main(int argc, char **argv)
{
    const char *way = argc > 2 ? argv[2] : "";
    size_t size = (size_t)number_from(argv[1]);
    if (strcmp(way, "send") == 0) {
        send_state(size);
        return 0;
    }
    check(rte_init(&rte));
    double began;
    if (strcmp(way, "checkpoint") == 0)
        began = by_checkpoint(size);
    else if (strcmp(way, "write") == 0 && argc == 4)
        began = by_write(size, argv[3]);
    else if (strcmp(way, "fetch") == 0 && argc == 4)
        began = by_ssh(argv[0], argv[1], argv[3]);
    else
        errx(2, "usage: rte_saver BYTES checkpoint | write DIR | fetch DIR | send");
    double elapsed = when_all_are_here() - began;
    if (rte_self(rte)->name.rank == 0)
        printf("%.3f\n", elapsed);
    return rte_finalize(rte) != RTE_OK;
}
