/* link.h - messages over a pair of descriptors, in lanes.
 *
 * Messages of one lane keep their order. They travel in small frames and a lower lane goes first,
 * so bulk data never holds up a command. A link has no limit of its own: what it queues is bounded
 * by credits, end to end.
 */
#ifndef RTE_LINK_H
#define RTE_LINK_H

#include "internal/base/system.h"

typedef enum rte_lane { RTE_LANE_CONTROL, RTE_LANE_DATA, RTE_LANE_STDIO, RTE_LANES } rte_lane;

#define RTE_MAX_MESSAGE (1U << 30)

typedef struct rte_message {
    uint8_t type, lane;
    uint32_t source, destination;
    /* The body is `head` and then `data`, which spares a sender copying one behind the other. A
     * receiver gets all of it in `head`. */
    rte_bytes head, data;
} rte_message;

typedef struct rte_link rte_link;

/* Both run from the event loop, never from inside a call on the link, and may free the link. */
typedef struct rte_link_owner {
    void (*receive)(void *context, const rte_message *message);
    /* `error` is an errno value, or 0 at end of file. Nothing is delivered afterwards. */
    void (*broken)(void *context, int error);
    void *context;
} rte_link_owner;

/* A new link queues what it is sent until it has a descriptor to write to. NULL: out of memory. */
rte_link *rte_link_new(struct event_base *base, rte_link_owner owner);
/* The same, reading from and writing to a socket that it borrows. */
rte_link *rte_link_open(struct event_base *base, int socket, rte_link_owner owner);
void rte_link_free(rte_link *link);

/* Each borrows a non-blocking descriptor, which the owner closes after freeing the link. */
void rte_link_read_from(rte_link *link, int fd);
void rte_link_write_to(rte_link *link, int fd);

/* Copies the message. A failure breaks the link. */
void rte_link_send(rte_link *link, const rte_message *message);
/* The same for `head`, which it clears and which may be NULL, and then `data`. With no link they
 * are dropped. Returns false if `head` had run out of memory. */
bool rte_link_say(rte_link *link, unsigned type, rte_writer *head, rte_bytes data);
/* Writes now what the descriptor will take, without waiting for the event loop. */
void rte_link_flush(rte_link *link);
/* Writes one short message to a socket that has no link. Returns whether it all went. */
bool rte_link_send_once(int socket, const rte_message *message);
size_t rte_link_backlog(const rte_link *link);

/* On a Unix socket, descriptors can go along with messages. Each arrives no later than the message
 * that is sent after it was attached, and they are taken in the order in which they were. */
void rte_link_allow_fds(rte_link *link);
/* Copies `fd`. */
void rte_link_attach_fd(rte_link *link, int fd);
/* The caller owns the result. -1 if there is none. */
int rte_link_take_fd(rte_link *link);

/* To be called at intervals. Returns how many have passed since the last byte came in. */
unsigned rte_link_count_silence(rte_link *link);

#endif
