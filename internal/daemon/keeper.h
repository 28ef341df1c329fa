/* keeper.h - the process that starts a job's ranks on one host, and outlives them.
 *
 * A keeper is a fork of the daemon and the subreaper of everything that the ranks start. When its
 * socket closes, however the daemon went, it kills them all.
 */
#ifndef RTE_KEEPER_H
#define RTE_KEEPER_H

#include "internal/base/process.h"
#include "internal/base/system.h"

/* The descriptors of a rank, by number. The door is shared by the ranks of a host. */
enum { RTE_FD_STDIN, RTE_FD_STDOUT, RTE_FD_STDERR, RTE_FD_PMI, RTE_FD_DOOR };

/* Ranks are counted from 0 on each host. With none, the keeper only stands by to clean. */
typedef struct rte_keeper_plan {
    uint32_t count;
    uint32_t stdin_index; /* who gets a pipe: one rank, RTE_STDIN_ALL or RTE_NONE */
    bool merge_stderr;
    uint32_t terminal_rows, terminal_columns;
    uint32_t grace_ms;
    int door;
    /* A session of their own keeps the ranks from a terminal. Where there is none it is better left
     * out, since the kernel schedules sessions as groups, and that makes each switch cost more. */
    bool stays_in_session;
    bool stirs; /* see stir.h */

    void *context;
    /* Runs in the keeper, on several threads: fills in all of `command` but its descriptors. */
    void (*describe)(const void *context, uint32_t index, rte_pool *pool, rte_command *command);

    /* These run in the daemon. `fds` are our ends, or -1, and the callee takes them. */
    void (*started)(void *context, uint32_t index, pid_t pid, int64_t when_us,
                    const int fds[RTE_FD_DOOR]);
    void (*not_started)(void *context, uint32_t index, int error);
    void (*exited)(void *context, uint32_t index, int wait_status);
    /* The last call: no process is left. `error` is 0, or an errno value: ESRCH if it was killed.
     */
    void (*finished)(void *context, int error);
} rte_keeper_plan;

typedef struct rte_keeper rte_keeper;

/* Returns NULL, with errno set, if the keeper cannot be started. */
rte_keeper *rte_keeper_new(struct event_base *base, const rte_keeper_plan *plan);
/* Kills whatever still runs, and waits for that. */
void rte_keeper_free(rte_keeper *keeper);

pid_t rte_keeper_pid(const rte_keeper *keeper);
/* Signals each rank's process group. If it `ends` the job, SIGKILL follows after the grace time. */
void rte_keeper_signal(rte_keeper *keeper, int signal, bool ends);
/* Has the files and trees that match a glob pattern removed once the ranks are gone. */
void rte_keeper_clean_later(rte_keeper *keeper, const char *pattern);

/* Between the two halves, keeper.c in the daemon and keeper_main.c in the keeper. */

typedef struct rte_keeper_order {
    int signal; /* 0: `pattern` is to be cleaned */
    bool ends;
    char pattern[256];
} rte_keeper_order;

typedef struct rte_keeper_news {
    enum { RTE_RANK_STARTED, RTE_RANK_NOT_STARTED, RTE_RANK_EXITED, RTE_KEEPER_FINISHED } kind;
    uint32_t index;
    int value;        /* a pid, an errno value or a wait status */
    unsigned fd_mask; /* which of the rank's descriptors are attached, in order */
    int64_t when_us;  /* of a start */
} rte_keeper_news;

enum { RTE_KEEPER_NEWS_AT_ONCE = 128 };

_Noreturn void rte_keeper_main(const rte_keeper_plan *plan, int socket);
void rte_keeper_clean(const rte_strings *patterns);

#endif
