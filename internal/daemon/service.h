/* service.h - the daemon's side of rte.h, for a job's ranks on this host, by local index.
 *
 * Until the first rank comes in, or is sent something, it is a socket and nothing more.
 */
#ifndef RTE_SERVICE_H
#define RTE_SERVICE_H

#include "internal/daemon/job.h"
#include "internal/protocol/calls.h"
#include "internal/protocol/keys.h"

typedef struct rte_client {
    struct rte_service *service;
    uint32_t local;
    int socket;     /* -1 before it has come in, and after it has gone */
    rte_link *link; /* made when first needed, and queues until it has come in */
    bool came_in, finalized, gone;
    uint32_t keys_generation;
    rte_writer watchers; /* names */
} rte_client;

typedef struct rte_service {
    rte_job *job;
    int door;
    rte_watch knock;
    rte_client *clients;
    rte_keys keys;
    uint32_t first_death; /* a rank, or RTE_NONE */

    /* collect.c */
    uint32_t fences;
    int board_fd;
    rte_board_line *board;
    rte_list sleepers, collectors;
    rte_rank_exit earliest_gone; /* the rank that left after the fewest collectives */
} rte_service;

/* Takes the reading end of the door. NULL when out of memory. */
rte_service *rte_service_new(rte_job *job, int door);
void rte_service_free(rte_service *service);

/* To be called when a rank has exited. Returns whether it came in and did not finalize. */
bool rte_service_detach(rte_service *service, uint32_t local);
/* Hangs up on every rank, which is all that we can do to end an external job. */
void rte_service_dismiss(rte_service *service);
/* Notes that a rank, on any host, has exited. */
void rte_service_note_gone(rte_service *service, rte_rank_exit exit);

/* As rte_link_say(). What is sent to a rank that has gone is dropped. */
void rte_service_tell(rte_client *client, rte_call call, rte_writer *head, rte_bytes data);
/* The same with a descriptor, which it copies. */
void rte_service_tell_with_fd(rte_client *client, rte_call call, rte_writer *head, rte_bytes data,
                              int fd);
void rte_service_answer(rte_client *client, uint32_t request, rte_status status, rte_bytes fields);
/* Gives a rank the job's keys, unless it has the newest mapping. */
void rte_service_share_keys(rte_client *client);

/* Tells the ranks here of the job that spawned `child` where the child's ranks are. */
void rte_service_introduce(const rte_job *child);
/* Tells them that it has ended. */
void rte_service_bid_farewell(const rte_job *child);

void rte_on_child_keys(rte_delivery *delivery);
void rte_on_introduce(rte_delivery *delivery);
void rte_on_recheck(rte_delivery *delivery);

/* collect.c: collectives of the whole job */

/* Makes the board. */
bool rte_collect_prepare(rte_service *service);
void rte_collect_enter(rte_client *client, rte_reader *body);
void rte_collect_sleep(rte_client *client, rte_reader *body);
/* Answers those who need wait no longer, for better or worse. */
void rte_collect_review(rte_service *service);
void rte_collect_clear(rte_service *service);

/* post.c: letters */

/* Takes a letter towards its addressee. `fd` is borrowed, or -1. */
void rte_post(rte_daemon *daemon, const rte_letter *letter, int fd);
/* Tells those who watch a rank that it has gone. */
void rte_post_bye(rte_client *client);
void rte_on_post(rte_delivery *delivery);

#endif
