/* process.h - starts one process, and hunts down those that are left over. */
#ifndef RTE_PROCESS_H
#define RTE_PROCESS_H

#include "internal/base/base.h"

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

/* fork(), but the child begins with every signal blocked, so that no handler of ours runs in it. */
pid_t rte_fork(void);
/* Waits for a child, and returns its wait status; or -1 if somebody else has had that. */
int rte_reap(pid_t pid);

void rte_reset_signals(void);
void rte_close_from(int first);

/* Visits every process that /proc lists. */
void rte_each_process(void (*visit)(void *context, pid_t pid), void *context);

typedef struct rte_process_facts {
    char state; /* as ps shows it, or 0 if the process has gone */
    pid_t parent;
    uint64_t cpu_ms, resident_kb; /* its time includes the children that it has waited for */
} rte_process_facts;

rte_process_facts rte_process_inspect(pid_t pid);

bool rte_is_our_descendant(pid_t pid);

/* Kills and reaps our children until none is left but those that `spare` accepts (it may be NULL).
 * In a subreaper that is every descendant, since each one's children then fall to us. */
void rte_kill_children(bool (*spare)(void *context, pid_t pid), void *context);

#endif
