/* daemon.h - one host's daemon: its event loop, and the post between it and the others.
 *
 * Daemon 0 is the launcher. Everything runs on the one thread that calls rte_daemon_run().
 */
#ifndef RTE_DAEMON_H
#define RTE_DAEMON_H

#include "internal/coll.h"
#include "internal/protocol/calls.h"
#include "internal/protocol/protocol.h"
#include "internal/protocol/spec.h"

#include <sys/resource.h>

typedef struct rte_job rte_job;
struct rte_event;

/* Any daemon of the tree, as this one knows it. */
typedef struct rte_member {
    const char *name, *user;
    const char *invitation; /* if it already runs, and is to be called instead of started */
    bool lost;
    struct rte_lifeline *lifeline;  /* to a child or the parent */
    struct rte_direct_link *direct; /* once one has been asked for */
    uint32_t traffic;               /* what we have sent it that a direct link would carry */
} rte_member;

typedef struct rte_daemon {
    struct event_base *base;
    rte_settings settings;
    rte_strings environment; /* as we found it */
    rte_router router;
    rte_member *members; /* router.size of them */
    rte_coll coll;
    struct rte_launcher *launcher; /* on daemon 0, as are its hooks */
    const struct rte_launcher_hooks *launcher_hooks;

    rte_list lifelines, direct_links;
    rte_watch heartbeat;
    bool launcher_paused;

    rte_list jobs;
    uint32_t newest_job;
    rte_list to_self, early; /* messages that wait */
    rte_watch to_self_ready;

    struct rte_shared_topology *shared_topology; /* once an MPI library has had it */

    int64_t born_us;
    rte_writer events;         /* for a trace, until the launcher asks for them */
    struct rte_tracer *tracer; /* on the launcher, if there is a trace; and who takes it */
    void (*event_sink)(void *context, const struct rte_event *event);
    void *event_context;

    struct rte_pmix *pmix;
    int door;         /* for the ranks of an external job, until it has been launched; or -1 */
    int external_pmi; /* likewise: the PMI socket of its one rank, if that is how it comes */
    char door_secret[RTE_DOOR_SECRET_SIZE];

    bool owns_process;
    struct rlimit inherited_file_limit;
    bool leaving; /* it has been told to end, and will once its ranks have had their grace time */
    bool stopping;
    rte_error error;
    rte_pool pool;
} rte_daemon;

/* The version and the options that daemons must have in common. */
const char *rte_build_name(void);

/* Returns a daemon that is in no tree yet, or NULL with `error` set. */
rte_daemon *rte_daemon_new(rte_error *error);
/* Ends every process that it has started, here and below, and frees it. Free a launcher first. */
void rte_daemon_free(rte_daemon *daemon);

/* For a process that is nothing but a daemon: ignores SIGPIPE, raises the limit on open files and
 * becomes a subreaper, which lets it clean up after a killed keeper. */
void rte_daemon_take_process(rte_daemon *daemon);

/* If no job is left, gives the memory that they used back to the system. */
void rte_daemon_trim(const rte_daemon *daemon);

/* Serves until it is stopped. Anything but RTE_OK is explained in daemon->error. */
rte_status rte_daemon_run(rte_daemon *daemon);
void rte_daemon_stop(rte_daemon *daemon);
/* Stops the daemon over something that it cannot go on from. The first cause is kept. */
void rte_daemon_fail(rte_daemon *daemon, rte_status status, const char *format, ...)
    RTE_PRINTF(3, 4);
/* Returns `succeeded`, and fails the daemon for lack of memory if that is false. */
bool rte_daemon_check(rte_daemon *daemon, bool succeeded);

const char *rte_daemon_host(const rte_daemon *daemon, uint32_t member);

/* As a destination: every daemon, from the launcher. It takes its own copy before the call returns.
 * Any other message to oneself arrives from the event loop. */
#define RTE_EVERY_DAEMON RTE_NONE

/* Sends `body`, which it clears and which may be NULL, and then `data`. A message for a lost host
 * is dropped, since its loss has been reported. */
void rte_daemon_send_data(rte_daemon *daemon, uint32_t destination, rte_message_type type,
                          rte_writer *body, rte_bytes data);
void rte_daemon_send(rte_daemon *daemon, uint32_t destination, rte_message_type type,
                     rte_writer *body);

/* Takes a message from a link or from ourselves, and delivers it or passes it on. */
void rte_daemon_route(rte_daemon *daemon, const rte_message *message);

/* A message at its destination. A handler that finds `body` bad only has to return. */
typedef struct rte_delivery {
    rte_daemon *daemon;
    uint8_t type;
    uint32_t source;
    rte_job *job; /* if the body began with one */
    rte_reader body;
} rte_delivery;

/* All that a daemon knows of the launcher which stands on it. */
typedef struct rte_launcher_hooks {
    void (*handlers[RTE_MSG_COUNT])(rte_delivery *delivery); /* of the messages that are for it */
    /* Sends a letter to another family, or returns false if that gateway has gone. */
    bool (*post_abroad)(rte_daemon *daemon, uint32_t gateway, const rte_letter *letter);
    bool (*knows_other_hosts)(const struct rte_launcher *launcher);
} rte_launcher_hooks;

/* In dispatch.c: the table of messages. */
rte_lane rte_lane_of(rte_message_type type);
/* Returns false if the message has come before its job. */
bool rte_dispatch(rte_daemon *daemon, const rte_message *message);

#endif
