/* job.h - a job as each daemon sees it: where all its ranks are, and the life of those here. */
#ifndef RTE_JOB_H
#define RTE_JOB_H

#include "internal/base/program.h"
#include "internal/daemon/daemon.h"
#include "internal/map.h"

/* A rank on this host. Its index among those is its local rank. */
typedef struct rte_rank {
    rte_node node; /* in the job's `unreported` */
    uint32_t rank;
    pid_t pid; /* 0 until it has started */
    bool aborted, exited;
    int exit_status;
    uint32_t barriers;    /* the PMI barriers that it has entered */
    uint32_t collectives; /* and those of rte.h */
    bool named_open_mpi;
    int64_t started_us, entered_us; /* for a trace: when it began, and its last PMI barrier did */
} rte_rank;

/* An app as this host runs it. */
typedef struct rte_program {
    const char *file; /* NULL unless it has a rank here */
    rte_program_kind kind;
    rte_strings argv, env;
} rte_program;

struct rte_job {
    rte_node node;
    rte_daemon *daemon;
    uint32_t number;
    uint64_t id;
    const char *pmi_name;
    rte_spec spec;

    uint32_t size, universe, host_count;
    uint32_t *daemons, *apps, *seat_indexes; /* by rank */
    rte_seat *seats;

    rte_rank *ranks;
    uint32_t local_count;
    rte_program *programs; /* by app */
    struct rte_keeper *keeper;
    struct rte_iof *iof;
    struct rte_outfiles *files;
    struct rte_pmi_server *pmi;
    struct rte_service *service;
    struct rte_pmix_job *pmix;
    int64_t launched_us;
    uint32_t started, exited; /* of the ranks here */
    int ranks_door;           /* their end of it, until they are released; or -1 */
    struct rte_preload *preload;
    rte_watch linger; /* for what outlasts the ranks */
    rte_watch singleton_gone;

    rte_list unreported; /* ranks that have exited, but whose output is still to go */
    rte_writer exits;    /* for the next RTE_MSG_EXITED */
    rte_watch exits_due;
    int64_t resumed_at;
    bool stopped; /* by SIGSTOP */
    bool told_to_end;
    bool ending; /* it has been told to, or has to */
    bool no_process_left, done;
    rte_pool pool;
};

/* Writes the body of RTE_MSG_LAUNCH. The placement's hosts must have been enlisted. */
void rte_write_launch(rte_writer *body, uint32_t number, const char *pmi_name, const rte_spec *spec,
                      const rte_cluster *cluster, const rte_placement *placement);
/* Fills in the job from it, but for the number, which has been read. */
void rte_read_launch(rte_reader *body, rte_job *job);

/* One entry of RTE_MSG_EXITED and RTE_MSG_GONE. */
typedef struct rte_rank_exit {
    uint32_t rank;
    int status;
    uint32_t barriers, collectives;
    bool only_finalized; /* it has left rte.h, and its exit is yet to come */
} rte_rank_exit;

void rte_write_exit(rte_writer *body, rte_rank_exit exit);
rte_rank_exit rte_read_exit(rte_reader *body, const rte_job *job);

/* What a failure means for its job. All but the first end it, and the last two allow a restart. */
typedef enum rte_severity {
    RTE_TOLERABLE,
    RTE_FATAL,         /* it would only happen again, or the user has asked for it */
    RTE_NEVER_STARTED, /* the same, but a rank that spawned the job is told instead */
    RTE_ABORTED,       /* a rank has asked for the end, perhaps because another has crashed */
    RTE_FAILED,        /* a rank has exited badly */
    RTE_CRASHED,       /* a process was killed, or a host is lost */
    RTE_SEVERITIES
} rte_severity;

rte_job *rte_job_find(const rte_daemon *daemon, uint32_t number);
/* Kills what is left of it. */
void rte_job_free(rte_job *job);

/* Tells the launcher, unless it is only the echo of an earlier failure. */
void rte_job_fail(rte_job *job, int exit_status, rte_severity severity, const char *format, ...)
    RTE_PRINTF(4, 5);
/* The same for a rank that asks for it. What the rank has written goes first. */
void rte_job_abort(rte_job *job, uint32_t local, int code, const char *how);
/* Lets those who would wait for a rank in a collective of rte.h know that it has left. */
void rte_job_report_finalized(rte_job *job, uint32_t local);
/* Sends the reports that were waiting for output to go. */
void rte_job_report(rte_job *job);

/* In ranks.c. Makes ready to serve the ranks here, or reports why not and returns false. */
bool rte_ranks_prepare(rte_job *job);
/* Starts them, unless that has been done or the job is ending. */
void rte_ranks_release(rte_job *job);
/* For an external job, in which there is no exit to see: the rank has hung up. */
void rte_job_rank_left(rte_job *job, uint32_t local);

/* RTE_NONE if the rank is not on this host. */
uint32_t rte_job_local_index(const rte_job *job, uint32_t rank);
const char *rte_job_host(const rte_job *job, uint32_t rank);
/* NULL if the rank has none. */
const rte_seat *rte_job_seat(const rte_job *job, uint32_t rank);

void rte_on_launch(rte_delivery *delivery);
void rte_on_signal(rte_delivery *delivery);
void rte_on_gone(rte_delivery *delivery);
void rte_on_forget(rte_delivery *delivery);

#endif
