/* archivist.h - the process that keeps a run's snapshots, so that no disk holds up the launcher.
 *
 * It is a fork of the launcher, which passes the ranks' questions on to it. It holds the lock on
 * the directory, and ends when its socket closes.
 */
#ifndef RTE_ARCHIVIST_H
#define RTE_ARCHIVIST_H

#include "internal/protocol/spec.h"

/* State travels in pieces. A few ranks stream at a time, each a few pieces ahead at most, and that
 * bounds the memory of every daemon on the way. */
enum { RTE_STATE_PIECE = 120 * 1024, RTE_PIECES_UNDER_WAY = 8, RTE_STREAMING_RANKS = 8 };

typedef enum rte_archive_message {
    /* To the archivist */
    RTE_ARCHIVE_QUESTION, /* name, request, the job's size, rte_question, fields */
    RTE_ARCHIVE_FORGET,   /* a rank that has ended */
    RTE_ARCHIVE_RESTART,  /* no rank is left: choose a snapshot to go on from */

    /* From it */
    RTE_ARCHIVE_READY,  /* rte_status, cause, the snapshot to go on from or 0; first, and to RESTART
                         */
    RTE_ARCHIVE_ANSWER, /* name, request, rte_status, fields */
    RTE_ARCHIVE_DAMAGE, /* text */
    RTE_ARCHIVE_SAVED   /* sequence */
} rte_archive_message;

_Noreturn void rte_archivist_main(const rte_recovery_spec *plan, int socket);

#endif
