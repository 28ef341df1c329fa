/* question.h - what a rank can ask of the launcher, through rte.h or through PMI.
 *
 * Each entry gives the fields of the question and, after the colon, of its answer. An answer that
 * is not RTE_OK has one string instead: the cause.
 */
#ifndef RTE_QUESTION_H
#define RTE_QUESTION_H

#include "internal/protocol/calls.h"

typedef enum rte_question {
    /* The spec needs only its apps, `map_by`, `bind_to` and `pmi_keys`. An app's directory may be
     * relative to the asker's app's, or "". All else is taken from the asker's job. */
    RTE_ASK_SPAWN, /* spec : job id, size, name for PMI */
    RTE_ASK_START, /* a request for its events (owner.h), and the same; the asker owns it */
    RTE_ASK_STEER, /* that request, an order : no answer */

    RTE_ASK_PUBLISH,   /* name, value : */
    RTE_ASK_HAND_OVER, /* the same for a value of any size, which the first look-up takes away */
    RTE_ASK_LOOKUP,    /* name, milliseconds to wait or RTE_NONE : value */
    RTE_ASK_UNPUBLISH, /* name : */

    RTE_ASK_OPEN_PORT,  /* : port */
    RTE_ASK_CLOSE_PORT, /* port : */
    RTE_ASK_DIAL,       /* port : the name of the process that opened it */
    RTE_ASK_ROUTE,      /* a family, and one whose launcher knows the way there : */

    RTE_ASK_LEAVE, /* withdraws the asker's names and ports, and kills its jobs : */

    /* Snapshots, in the lane for bulk data. A digest is a size and a checksum. */
    RTE_ASK_WISH,        /* : once a signal has asked for a checkpoint */
    RTE_ASK_DRAFT,       /* : its directory, rte_compression */
    RTE_ASK_STORED,      /* the digest of the file that the asker has put there itself : */
    RTE_ASK_COMMIT,      /* (the launcher adds how the ranks are placed) : */
    RTE_ASK_FIND_STATE,  /* : the directory to go on from, rte_compression, the asker's digest */
    RTE_ASK_OPEN_STATE,  /* whether to write : once it is the asker's turn */
    RTE_ASK_STATE_PIECE, /* bytes to write : bytes that were read */
    RTE_ASK_CLOSE_STATE, /* the size in all : */

    RTE_ASK_COUNT
} rte_question;

#define RTE_NO_SNAPSHOT "this job has not been restarted from a snapshot"

/* What a rank that waits for the answer is said to be in. */
rte_activity rte_activity_of_question(rte_question question);

/* Whether it and its answer go in the lane for bulk data. */
bool rte_is_about_snapshots(rte_question question);

#endif
