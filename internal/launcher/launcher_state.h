/* launcher_state.h - shared by the launcher's files. */
#ifndef RTE_LAUNCHER_STATE_H
#define RTE_LAUNCHER_STATE_H

#include "internal/iof.h"
#include "internal/launcher/launcher.h"
#include "internal/launcher/names.h"
#include "internal/placement/topology.h"

/* What only the launcher knows of a daemon. */
typedef struct rte_daemon_state {
    bool starting;
    bool asked, described; /* for its topology */
} rte_daemon_state;

struct rte_launcher {
    rte_daemon *daemon;
    rte_cluster *cluster;
    rte_table own_names;
    rte_daemon_state *daemons;
    uint32_t starting_far; /* daemons that are not up yet, and are not our children */
    uint32_t unanswered;   /* requests for a topology */
    bool keeps_hosts;
    rte_list launches, runs;
    uint32_t jobs_launched;
    rte_watch review;
    rte_table invitations; /* by host */
    uint32_t surveys_made;

    /* What ranks have asked for */
    rte_names names;
    rte_list ports, gateways, owned_runs;
    uint32_t gateways_made;
};

/* One daemon's part in a job. */
typedef struct rte_share {
    bool busy; /* it has ranks, and is not done */
    bool takes_input;
    uint32_t input_in_flight;
    uint32_t credit_owed[RTE_STREAMS];
} rte_share;

/* A job, from the request to its end. */
typedef struct rte_launch {
    rte_node node;
    rte_run *run;
    rte_spec spec;
    rte_asker asker; /* a rank that waits to hear that it has started; else its daemon is NULL */
    uint32_t hosts_starting;
    rte_error refusal; /* set if it is being withdrawn, without harm to its run */
    bool placed;
    bool may_drop_policy; /* for a restart, if the hosts that are left cannot keep to it */
    rte_placement placement;
    uint32_t number;   /* 0 until it is launched */
    rte_share *shares; /* by daemon */
    uint32_t share_count, busy_count;
    bool *released;  /* by rank: its slot has been given back */
    rte_writer gone; /* for the next RTE_MSG_GONE */
    rte_watch gone_due;
    rte_list surveys;
    rte_pool pool;
} rte_launch;

struct rte_run {
    rte_node node;
    rte_launcher *launcher;
    rte_owner owner;
    uint32_t launch_count;
    rte_launch *first; /* the one with stdin; NULL once it has ended */
    int exit_status;
    bool has_status, ending;
    rte_severity cause; /* of its ending */
    bool held[RTE_STREAMS];
    rte_watch timeout;
    uint32_t timeout_ms;
    bool timed_out;

    struct rte_recovery *recovery; /* if it has snapshots or restarts */
    bool preparing;                /* its first job must wait for the archivist */
    uint32_t restarts_left;
    rte_writer input_copy; /* all of stdin, while a restart could want it again */
    size_t input_sent;
    bool keeps_input, input_ended;
};

/* fleet.c: the daemons */

/* Starts a daemon on each host that has been enlisted since the last call. */
void rte_fleet_grow(rte_launcher *launcher);
/* Whether messages can be sent to every daemon. Those for our own children can wait on the
 * lifeline, but any other daemon may yet have to be adopted. */
bool rte_fleet_is_settled(const rte_launcher *launcher);
/* Sees to it that each host that wants its topology will get it. RTE_EAGAIN: some must answer. */
rte_status rte_fleet_describe(rte_launcher *launcher, rte_topology_use use, rte_error *error);

/* launcher.c: the jobs */

/* Returns NULL when out of memory. */
rte_launch *rte_launch_new(rte_run *run, const rte_spec *spec);
rte_launch *rte_launch_find(const rte_launcher *launcher, uint32_t number);
/* Signals its ranks, if it has been launched. */
void rte_launch_signal(const rte_launch *launch, int signal, bool ends);
rte_launch *rte_launch_of(const rte_delivery *delivery);
/* Fails each job that needs a host which has just been marked lost. */
void rte_launches_lose_hosts(rte_launcher *launcher, const rte_error *why);

/* run.c: the owner's side */

void rte_run_free(rte_run *run);
/* Gives the owner news that is no verdict. */
void rte_run_tell(rte_run *run, const char *format, ...) RTE_PRINTF(2, 3);
/* Sends what stdin there is room for, and asks the owner for more. */
void rte_run_offer_input(rte_run *run);

/* hooks.c, and the handlers that it names */

const rte_launcher_hooks *rte_hooks_of_launcher(void);

void rte_on_daemon_up(rte_delivery *delivery);
void rte_on_daemon_down(rte_delivery *delivery);
void rte_on_topology(rte_delivery *delivery);
void rte_on_started(rte_delivery *delivery);
void rte_on_failed(rte_delivery *delivery);
void rte_on_exited(rte_delivery *delivery);
void rte_on_done(rte_delivery *delivery);
void rte_on_output(rte_delivery *delivery);
void rte_on_input_taken(rte_delivery *delivery);

#endif
