/* floor.c - the least that a launcher must do: start the processes and wait for them.
 *
 *   floor COUNT PROGRAM [ARG]...
 *
 * PROGRAM is a path. A word {} becomes n1 for the first process, n2 for the second, and so on.
 * vfork holds its caller until the exec, so there is a thread for each CPU.
 */
#include "test/bench/bench.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_WORDS = 32 };

typedef struct work {
    char **command;
    long count;
    atomic_long taken;
} work;

static void start(char **command, long number)
{
    char host[32];
    char *words[MAX_WORDS + 1] = { 0 };
    snprintf(host, sizeof host, "n%ld", number);
    for (size_t i = 0; command[i]; i++)
        words[i] = strcmp(command[i], "{}") == 0 ? host : command[i];
    pid_t pid = vfork(); /* NOLINT(*.vfork): nothing starts a process faster */
    if (pid == 0) {
        execv(words[0], words);
        _exit(127);
    }
    if (pid < 0)
        err(1, "vfork");
}

static void *start_all(void *argument)
{
    work *shared = argument;
    for (long number; (number = ++shared->taken) <= shared->count;)
        start(shared->command, number);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc - 2 > MAX_WORDS)
        errx(2, "usage: floor COUNT PROGRAM [ARG]..., in at most %d words", MAX_WORDS);
    work shared = { .command = argv + 2, .count = number_from(argv[1]) };
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        err(1, "sched_getaffinity");
    pthread_t threads[CPU_SETSIZE];
    long helpers = (shared.count < CPU_COUNT(&cpus) ? shared.count : CPU_COUNT(&cpus)) - 1;
    for (long i = 0; i < helpers; i++)
        if (pthread_create(&threads[i], NULL, start_all, &shared) != 0)
            errx(1, "cannot start a thread");
    start_all(&shared);
    for (long i = 0; i < helpers; i++)
        pthread_join(threads[i], NULL);

    long succeeded = 0;
    for (int status; wait(&status) > 0;)
        succeeded += status == 0;
    return succeeded != shared.count;
}
