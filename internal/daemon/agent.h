/* agent.h - the process, ssh by default, that starts a daemon on another host. */
#ifndef RTE_AGENT_H
#define RTE_AGENT_H

#include "internal/daemon/daemon.h"

typedef struct rte_agent {
    pid_t pid;                 /* 0: none */
    int input, output, errors; /* our ends of its stdio, non-blocking, or -1 */
    char last_words[512];      /* the end of what it has written to stderr */
} rte_agent;

#define RTE_NO_AGENT ((rte_agent){ .input = -1, .output = -1, .errors = -1 })

/* How long an agent has to finish once its stdout has closed, or its stdin. */
enum { RTE_AGENT_EXIT_MS = 500 };

/* Makes `text` one word for the remote shell. */
const char *rte_shell_word(rte_pool *pool, const char *text);

/* Has the agent run a shell command on `host`. */
rte_status rte_agent_start(rte_agent *agent, const rte_daemon *daemon, const rte_member *host,
                           const char *shell_command, rte_error *error);
/* Reads what there is on its stderr. Returns false at end of file. */
bool rte_agent_listen(rte_agent *agent);
/* Kills it if it still runs, reaps it and closes its pipes. Returns its wait status. */
int rte_agent_end(rte_agent *agent);
/* Its last line on stderr, or "". */
const char *rte_agent_last_line(rte_agent *agent);

#endif
