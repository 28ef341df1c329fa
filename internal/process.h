/* process.h - starts one process, and hunts down those that are left over. */
#ifndef RTE_PROCESS_H
#define RTE_PROCESS_H

#include "internal/base.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/types.h>

enum { RTE_MAX_INHERITED_FDS = 5 };

typedef struct rte_command {
    const char *file;
    const char *const *argv, *const *env;
    const char *directory;          /* NULL: ours */
    int fds[RTE_MAX_INHERITED_FDS]; /* become 0, 1, 2 and so on; no other is inherited */
    int fd_count;
    const cpu_set_t *cpus; /* NULL: ours */
    size_t cpus_size;
    const struct rlimit *file_limit; /* NULL: ours */
    const uint32_t *file_mask;       /* NULL: our umask */
    bool own_session;                /* otherwise it only has its own process group */
    bool signals_are_default;        /* ours are, which saves resetting them */
} rte_command;

/* Returns the pid once the program runs, or -1 with errno set. The process starts with no signal
 * blocked or ignored, and is killed if the calling thread ends. */
pid_t rte_process_start(const rte_command *command);

void rte_reset_signals(void);
void rte_close_from(int first);

/* Visits every process that /proc lists. */
void rte_each_process(void (*visit)(void *context, pid_t pid), void *context);

bool rte_is_our_descendant(pid_t pid);

/* Kills and reaps our children until none is left but those that `spare` accepts (it may be NULL).
 * In a subreaper that is every descendant, since each one's children then fall to us. */
void rte_kill_children(bool (*spare)(void *context, pid_t pid), void *context);

#endif
