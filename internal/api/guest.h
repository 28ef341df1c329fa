/* guest.h - a daemon on a thread of one of its own ranks, where no launcher of ours has started
 * them.
 *
 * Its job is external: the ranks already run, and come in by a door with an abstract address.
 */
#ifndef RTE_GUEST_H
#define RTE_GUEST_H

#include "internal/protocol/calls.h"
#include "internal/protocol/handshake.h"

typedef struct rte_guest rte_guest;

/* What the others need to find a guest. Both are secret. */
typedef struct rte_guest_card {
    char door[64];                        /* for the ranks of its host: address/secret */
    char invitation[RTE_INVITATION_SIZE]; /* for its parent in the tree */
} rte_guest_card;

/* Makes the daemon of rank 0, or one that waits to be called. NULL with `error` on failure. */
rte_guest *rte_guest_new(bool is_launcher, rte_guest_card *card, rte_error *error);

/* The launcher must be told each rank's host, in order, and then each other host's invitation. */
bool rte_guest_add_rank(rte_guest *guest, const char *host, const char *invitation);
/* Starts the thread. */
rte_status rte_guest_start(rte_guest *guest, rte_error *error);

/* Waits for the job to end, or without `patient` ends it. Returns RTE_OK if it went well; else the
 * cause is in `error`. Accepts NULL. */
rte_status rte_guest_free(rte_guest *guest, bool patient, rte_error *error);

/* Sends a socket through a door: one that was inherited, or with -1 the one on a card. */
bool rte_knock(int door, const char *card_door, uint32_t rank, int socket);

#endif
