/* calls.h - what a process on rte.h and its daemon say to each other, over a link of their own. */
#ifndef RTE_CALLS_H
#define RTE_CALLS_H

#include "internal/protocol/link.h"

#include <arpa/inet.h>
#include <stdatomic.h>

/* A process comes in by sending a socket through the door, a datagram socket that the ranks of a
 * host share, with: RTE_CALLS_VERSION, its rank, and the door's secret as a string. */
enum { RTE_CALLS_VERSION = 1, RTE_DOOR_SECRET_SIZE = 33 };

/* "request" is a number that the answer repeats. "+fd": a descriptor comes with it. */
typedef enum rte_call {
    /* To the daemon */
    RTE_CALL_COLLECT,  /* request, host-scope records as a blob, a contribution */
    RTE_CALL_SLEEP,    /* request, a barrier on the board to be woken from */
    RTE_CALL_WAKE,     /* the board has sleepers, and a barrier has just completed */
    RTE_CALL_ASK,      /* request, rte_question, its fields */
    RTE_CALL_WARM,     /* name */
    RTE_CALL_ABORT,    /* exit status */
    RTE_CALL_FINALIZE, /* request */
    RTE_CALL_TRACE,    /* a call that has ended: rte_activity, its start and end, what it did */

    /* Either way */
    RTE_CALL_POST,         /* a letter */
    RTE_CALL_POST_WITH_FD, /* a letter +fd, within one host */

    /* To the process */
    RTE_CALL_REFUSED,  /* why it cannot come in */
    RTE_CALL_WELCOME,  /* name, parent, whether TCP may be used, whether calls are traced, +fd: the
                          board */
    RTE_CALL_KEYS,     /* +fd: the job's keys */
    RTE_CALL_RELATIVE, /* a parent or child job, whether its keys are all there, records */
    RTE_CALL_ANSWER,   /* request, rte_status, fields or cause */
    RTE_CALL_LARGE_ANSWER, /* request +fd: the fields */
    RTE_CALL_DEATH,        /* a rank of the job that has failed */
    RTE_CALL_RECHECK,      /* a host or launcher is lost, with the watches that it held */
} rte_call;

typedef enum rte_collective_kind {
    RTE_BARRIER,
    RTE_FENCE,
    RTE_BROADCAST,
    RTE_ALLGATHER,
    RTE_COLLECTIVE_KINDS
} rte_collective_kind;

/* One member's part. A collective's result is all of them, end to end. */
typedef struct rte_contribution {
    rte_collective_kind kind;
    uint32_t member; /* its index in the group */
    rte_bytes data;
} rte_contribution;

/* Writes all but the data, which must follow. */
void rte_write_contribution_head(rte_writer *writer, const rte_contribution *contribution);
rte_contribution rte_read_contribution(rte_reader *reader);
/* Finds the kind of a result, or fails because the members made different calls. */
rte_status rte_agree_on_kind(rte_bytes result, rte_collective_kind *kind, rte_error *error);

/* A letter goes from one process to another: from, to, kind, then the fields below. */
typedef enum rte_letter_kind {
    /* Answered by the addressee's daemon */
    RTE_LETTER_WATCH, /* OPEN now, and BYE when the addressee has gone */
    RTE_LETTER_PING,  /* PONG */
    /* From that daemon, in the addressee's name and behind all that it sent */
    RTE_LETTER_OPEN,
    RTE_LETTER_PONG,
    /* RTE_ELOST or RTE_ENOROUTE; also the answer to what cannot be delivered. From a process,
     * RTE_ESYSTEM: a channel between the two has failed. */
    RTE_LETTER_BYE,
    /* Between the processes themselves */
    RTE_LETTER_START,  /* tag, size, the first bytes of a message */
    RTE_LETTER_MORE,   /* more of them */
    RTE_LETTER_CREDIT, /* count */
    RTE_LETTER_QUEUE,  /* out of credit, with further messages behind the one in hand */
    RTE_LETTER_ASK_CHANNEL,
    RTE_LETTER_OFFER_CHANNEL, /* an invitation, or NULL +fd */
    RTE_LETTER_USE_CHANNEL    /* whether the sender now does; its last letter the old way */
} rte_letter_kind;

typedef struct rte_letter {
    rte_name from, to;
    uint32_t kind;
    rte_bytes fields;
} rte_letter;

/* Writes all but the fields. */
void rte_write_letterhead(rte_writer *writer, const rte_letter *letter);
rte_letter rte_read_letter(rte_reader *reader);

/* What a rank can be waiting in. */
typedef enum rte_activity {
    RTE_IN_NO_CALL,
    RTE_IN_BARRIER, /* these four are in the order of rte_collective_kind */
    RTE_IN_FENCE,
    RTE_IN_BROADCAST,
    RTE_IN_ALLGATHER,
    RTE_IN_SEND,
    RTE_IN_RECEIVE,
    RTE_IN_SPAWN,
    RTE_IN_JOB,
    RTE_IN_LOOKUP,
    RTE_IN_CONNECT,
    RTE_IN_CHECKPOINT,
    RTE_IN_RESTORE,
    RTE_IN_FINALIZE,
    RTE_IN_REQUEST,
    RTE_ACTIVITIES
} rte_activity;

/* One word, such as "barrier". */
const char *rte_activity_name(rte_activity activity);

/* A whole job's collectives come in series, each of which its ranks enter in one order. */
typedef enum rte_series {
    RTE_ON_BOARD,
    RTE_ON_TREE,
    RTE_IN_PMI,
    RTE_SERIES,
    RTE_NO_SERIES = RTE_SERIES
} rte_series;

typedef struct rte_wait_note {
    rte_activity activity;
    rte_series series; /* RTE_NO_SERIES if it waits for `peer` instead */
    uint32_t number;   /* in that series; or a message's tag, or what tells a group from another */
    rte_name peer;     /* job 0: nobody in particular */
} rte_wait_note;

/* The board is memory that a job's ranks on one host share with their daemon, a cache line each.
 * There a rank notes what it waits for, and a job that fits on one host does its barriers by
 * counting arrivals. Numbers are big-endian. */
typedef struct rte_board_line {
    _Alignas(64) _Atomic uint32_t value;
    _Atomic uint32_t note[6];
} rte_board_line;

void rte_board_post(rte_board_line *line, const rte_wait_note *note);
rte_wait_note rte_board_note(const rte_board_line *line);

/* The first line says whether anyone sleeps; the ranks' lines follow. */
enum { RTE_BOARD_SLEEPERS, RTE_BOARD_RANKS };

/* The first rank from `rank` on that has not reached a barrier, or `size`. */
uint32_t rte_board_laggard(const rte_board_line *board, uint32_t size, uint32_t barrier,
                           uint32_t rank);

#endif
