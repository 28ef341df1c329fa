/* status.h - --status: every launcher has a desk, at which its own user can ask what it runs. */
#ifndef RTE_STATUS_H
#define RTE_STATUS_H

#include "cli/options.h"
#include "internal/daemon/daemon.h"

/* A desk's name is the launcher's pid, a dash and its family. */
#define RTE_DESK_PURPOSE "status"

/* A request is a message of one of these types, with a job's number or 0 for all. The answer is
 * text to print, so that launchers of other versions can be asked too. */
typedef enum rte_desk_request {
    RTE_DESK_ROWS,  /* a line a job */
    RTE_DESK_RANKS, /* the same, each with a heading and a table of its ranks */
    RTE_DESK_JSON   /* an object a job, each after a comma */
} rte_desk_request;

#define RTE_JOB_ROW "%-10s %7s %6s %10s  "
#define RTE_JOB_HEADING RTE_JOB_ROW "COMMAND\n", "JOB", "RANKS", "HOSTS", "ELAPSED"

typedef struct rte_desk rte_desk;

#ifndef RTE_MINIMAL

/* For a launcher. NULL if it cannot be had, which is no reason to fail a job. */
rte_desk *rte_desk_open(rte_daemon *daemon);
/* Once the daemon has stopped. Accepts NULL. */
void rte_desk_close(rte_desk *desk);

/* Asks the desks, and returns what to print, in the options' pool; or NULL with `error`. */
const char *rte_ask_status(rte_options *options, rte_error *error);

#else

#define rte_desk_open(daemon) NULL
#define rte_desk_close(desk) ((void)0)

#endif

#endif
