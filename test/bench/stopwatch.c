/* stopwatch.c - times one command, and reads its output as fast as it comes.
 *
 *   stopwatch [-l] SECONDS COMMAND [ARG]...
 *
 * Prints the milliseconds until the command has exited and its stdout is at its end, then the
 * bytes it wrote and, with -l, the lines. Exits with the command's status, or 124 after SECONDS.
 * Nothing that the command started on this host survives, to disturb the next measurement.
 */
#include "test/bench/bench.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIMED_OUT = 124 };

typedef struct tally {
    bool counts_lines; /* which takes time that would show in the fastest rows */
    long long bytes, lines;
} tally;

static void interrupt(int signal)
{
    (void)signal;
}

/* From then on, blocking calls fail. The alarm repeats in case it comes between two of them. */
static void set_deadline(long seconds)
{
    struct itimerval timer = { .it_value.tv_sec = seconds, .it_interval.tv_usec = 10000 };
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL);
    setitimer(ITIMER_REAL, &timer, NULL);
}

static pid_t start(char **command, int output)
{
    pid_t pid;
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    if (!failure)
        failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!failure)
        failure = posix_spawnp(&pid, command[0], &actions, NULL, command, environ);
    if (failure)
        errx(127, "%s: %s", command[0], strerror(failure));
    posix_spawn_file_actions_destroy(&actions);
    close(output);
    return pid;
}

/* Returns false at the deadline. */
static bool drain(int input, tally *seen)
{
    char buffer[128 * 1024];
    ssize_t size;
    while ((size = read(input, buffer, sizeof buffer)) > 0) {
        seen->bytes += size;
        const char *end = buffer + size;
        for (const char *at = buffer;
             seen->counts_lines && (at = memchr(at, '\n', (size_t)(end - at))); at++)
            seen->lines++;
    }
    return size == 0;
}

/* We are a subreaper, so each generation of orphans becomes our children in turn. */
static void end_descendants(void)
{
    do {
        FILE *children = fopen("/proc/thread-self/children", "r");
        if (!children)
            err(2, "/proc/thread-self/children");
        for (char pid[16]; fscanf(children, "%15s", pid) == 1;)
            kill((pid_t)number_from(pid), SIGKILL);
        fclose(children);
    } while (wait(NULL) > 0);
}

int main(int argc, char **argv)
{
    tally seen = { .counts_lines = argc > 1 && strcmp(argv[1], "-l") == 0 };
    int first = 1 + seen.counts_lines;
    if (argc < first + 2)
        errx(2, "usage: stopwatch [-l] SECONDS COMMAND [ARG]...");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        err(2, "cannot set up");
    set_deadline(number_from(argv[first]));

    int status = 0;
    double began = now_ms();
    pid_t pid = start(argv + first + 1, ends[1]);
    bool in_time = drain(ends[0], &seen) && waitpid(pid, &status, 0) == pid;
    double elapsed = now_ms() - began;

    set_deadline(0);
    end_descendants();
    if (!in_time)
        return TIMED_OUT;
    printf("%.3f %lld %lld\n", elapsed, seen.bytes, seen.lines);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
