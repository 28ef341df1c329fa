/* launcher.h - what daemon 0 does for all: it places jobs, grows the tree and decides endings. */
#ifndef RTE_LAUNCHER_H
#define RTE_LAUNCHER_H

#include "internal/daemon/job.h"

typedef struct rte_launcher rte_launcher;

/* Makes `daemon` the root of a new family. `settings` is borrowed. NULL with `error` on failure. */
rte_launcher *rte_launcher_new(rte_daemon *daemon, const rte_settings *settings, rte_error *error);
void rte_launcher_free(rte_launcher *launcher);

/* Says that a host's daemon already runs, and how to call it. Returns false when out of memory. */
bool rte_launcher_invite(rte_launcher *launcher, const char *host, const char *invitation);

/* From now on, when a host is lost, those below it are started again as our children. */
void rte_launcher_keep_hosts(rte_launcher *launcher);
/* Words the logins or the copying that a launch is waiting for, or returns false. */
bool rte_launcher_describe_wait(const rte_launcher *launcher, char *text, size_t size);

/* Tells the daemons not to expect heartbeats, just before the process stops itself, or to again. */
void rte_launcher_pause(rte_launcher *launcher, bool paused);

/* A run is what one command starts: a job and those that it spawns, with one owner and status. */
typedef struct rte_run rte_run;

/* The owner of a run. All of these are called from the event loop. */
typedef struct rte_owner {
    void *context;
    /* Optional. The job starts only on RTE_OK; RTE_EAGAIN ends the run in success. */
    rte_status (*placed)(void *context, const rte_cluster *cluster, const rte_placement *placement,
                         rte_error *error);
    bool placed_wants_topologies;
    /* Whole lines, or a piece that is too old or too long to wait for the rest. */
    void (*output)(void *context, rte_name from, uint32_t stream, rte_bytes text);
    /* Optional. A rank has exited; see the spec's `exits_follow_output`. */
    void (*exited)(void *context, rte_name rank, int exit_status);
    /* rte_run_input_room() has become more than 0. */
    void (*wants_input)(void *context);
    /* A failure, in words: the first, and the one that ends the run if that is another. With an
     * `exit_status` of 0 it is only news, such as a failure that a restart may yet make good. */
    void (*report)(void *context, int exit_status, const char *text);
    /* The last call: no rank is left and all output has been delivered. The run is gone. */
    void (*ended)(void *context, int exit_status);
} rte_owner;

/* Copies `spec` and `owner`. Returns NULL when out of memory; other failures go to the owner. */
rte_run *rte_run_start(rte_launcher *launcher, const rte_spec *spec, const rte_owner *owner);

/* Sends a signal to every rank, unless it is the one that asks for a checkpoint. */
void rte_run_signal(rte_run *run, int signal);
/* The same, and SIGKILL after the grace time. The first status that a run is given stands. */
void rte_run_end(rte_run *run, int exit_status, int signal);

/* Gives the run its status unless it has one, tells the owner, and ends it unless that is
 * tolerable. Once it is ending, this can only settle whether it restarts. */
void rte_run_fail(rte_run *run, int exit_status, rte_severity severity, const char *text);
/* Reports to the owner who waits for whom. */
void rte_run_explain(rte_run *run);

/* While a stream is held the hosts get no more credit for it, so its output soon stops. */
void rte_run_hold_output(rte_run *run, uint32_t stream, bool held);

/* How much stdin the ranks can be sent now. */
size_t rte_run_input_room(const rte_run *run);
/* No bytes is end of file. */
void rte_run_input(rte_run *run, rte_bytes bytes);

#endif
