/* protocol.h - what daemons say to each other.
 *
 * Each entry gives the fields of its body. "job" is a job's number; a message that begins with one
 * waits at its destination until that job has been launched there, and is dropped once it is over.
 */
#ifndef RTE_PROTOCOL_H
#define RTE_PROTOCOL_H

/* Part of the name of a build, which daemons compare before anything else. */
#define RTE_PROTOCOL "1"

/* The one argument that makes rte_main a daemon. */
#define RTE_DAEMON_ARGUMENT "--rte-daemon"

typedef enum rte_message_type {
    /* Between neighbours */
    RTE_MSG_HELLO, /* family, the child's number, newest job, settings, members */
    RTE_MSG_HEARTBEAT,

    /* The tree */
    RTE_MSG_GROW,        /* members, each: name, user, invitation, adopted, lost */
    RTE_MSG_DAEMON_UP,   /* daemon */
    RTE_MSG_DAEMON_DOWN, /* daemon, whether it had been up, cause */
    RTE_MSG_ADOPT,       /* daemon */
    RTE_MSG_LOSE,        /* daemon */
    RTE_MSG_PAUSE,       /* whether the launcher is about to be silent */
    RTE_MSG_DESCRIBE,    /* rte_topology_use */
    RTE_MSG_TOPOLOGY,    /* XML or NULL, cause */

    /* Direct links */
    RTE_MSG_DIRECT_ASK,
    RTE_MSG_DIRECT_OFFER, /* an invitation */
    RTE_MSG_DIRECT_DECLINE,
    RTE_MSG_DIRECT_SWITCH, /* the last of its lane to go the old way */

    /* Jobs */
    RTE_MSG_LAUNCH,     /* number, name for PMI, spec, placement */
    RTE_MSG_SIGNAL,     /* job, signal's name, whether it ends the job */
    RTE_MSG_STARTED,    /* job: all its ranks on the sender run; only for a job that was spawned */
    RTE_MSG_FAILED,     /* job, exit status, rte_severity, text */
    RTE_MSG_EXITED,     /* job, each an rte_rank_exit */
    RTE_MSG_DONE,       /* job: nothing of it is left on the sender */
    RTE_MSG_GONE,       /* job, the exits of all hosts */
    RTE_MSG_FORGET,     /* job */
    RTE_MSG_COLLECTIVE, /* job, a message of coll.c */

    /* For ranks */
    RTE_MSG_POST,     /* the sender's newest job, which it waits for as for its own; a letter */
    RTE_MSG_QUESTION, /* job, rank, request, rte_question, fields */
    RTE_MSG_ANSWER,   /* job, rank, request, rte_status, fields */
    RTE_MSG_BULK_QUESTION, /* the same two, behind commands */
    RTE_MSG_BULK_ANSWER,
    RTE_MSG_CHILD_KEYS, /* job, the records of its first fence */
    RTE_MSG_INTRODUCE,  /* the same, from the launcher to the ranks of that job's parent */
    RTE_MSG_RECHECK,    /* a host or a family has been lost */

    /* Preloading */
    RTE_MSG_FILE_PIECE, /* job, mode, bytes */
    RTE_MSG_FILE_TAKEN, /* job, the pieces written so far */

    /* Seeing inside */
    RTE_MSG_SURVEY,     /* job, the survey's number */
    RTE_MSG_SIGHTINGS,  /* job, that number, each rank's rte_sighting */
    RTE_MSG_TRACE_POLL, /* whether to send events */
    RTE_MSG_TRACE,      /* the sender's clock, each an rte_event */

    /* stdio */
    RTE_MSG_OUTPUT,        /* job, rank, stream, bytes */
    RTE_MSG_OUTPUT_CREDIT, /* job, stream, count */
    RTE_MSG_INPUT,         /* job, bytes: none is end of file */
    RTE_MSG_INPUT_TAKEN,   /* job, count: RTE_NONE if no more is wanted */

    /* PMIx */
    RTE_MSG_PMIX_FETCH, /* a job that it waits for, a rank's name, the daemon that asks, request */
    RTE_MSG_PMIX_DATA,  /* request, whether it was found, what that rank has committed */

    RTE_MSG_COUNT
} rte_message_type;

#endif
