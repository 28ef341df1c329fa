/* daemon.c - the event loop, and the post: which link a message leaves by. */
#include "internal/daemon/daemon.h"

#include "internal/daemon/direct.h"
#include "internal/daemon/job.h"
#include "internal/daemon/lifeline.h"
#include "internal/daemon/mpi.h"
#include "internal/daemon/pmix_host.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Messages that wait */

typedef struct waiting_message {
    rte_node node;
    rte_message message;
    uint8_t body[];
} waiting_message;

static void keep_message(rte_daemon *daemon, rte_list *queue, const rte_message *message)
{
    rte_bytes head = message->head, data = message->data;
    waiting_message *copy = malloc(sizeof *copy + head.size + data.size);
    if (!copy) {
        rte_daemon_check(daemon, false);
        return;
    }
    if (head.size)
        memcpy(copy->body, head.data, head.size);
    if (data.size)
        memcpy(copy->body + head.size, data.data, data.size);
    copy->message = *message;
    copy->message.head = (rte_bytes){ copy->body, head.size + data.size };
    copy->message.data = (rte_bytes){ 0 };
    rte_list_append(queue, copy);
}

static void dispatch_or_keep(rte_daemon *daemon, const rte_message *message)
{
    if (!daemon->stopping && !rte_dispatch(daemon, message))
        keep_message(daemon, &daemon->early, message);
}

/* Takes only what is there now: a handler may add to the queue. */
static void deliver_queue(rte_daemon *daemon, rte_list *queue)
{
    rte_list batch = *queue;
    *queue = (rte_list){ 0 };
    for (waiting_message *waiting; (waiting = rte_list_pop(&batch)); free(waiting))
        dispatch_or_keep(daemon, &waiting->message);
}

static void deliver_to_self(void *context)
{
    rte_daemon *daemon = context;
    deliver_queue(daemon, &daemon->to_self);
}

/* The post */

static void pass_towards(rte_daemon *daemon, const rte_message *message)
{
    if (rte_direct_send(daemon, message->destination, message))
        return;
    uint32_t hop = rte_route_next_hop(&daemon->router, message->destination);
    if (!rte_direct_send(daemon, hop, message))
        rte_lifeline_send(daemon->members[hop].lifeline, message);
    rte_direct_count(daemon, message, hop);
}

void rte_daemon_route(rte_daemon *daemon, const rte_message *message)
{
    if (message->destination == RTE_EVERY_DAEMON) {
        rte_lifelines_send_down(daemon, message);
    } else if (message->destination != daemon->router.self) {
        if (message->destination < daemon->router.size)
            pass_towards(daemon, message);
        return;
    }
    dispatch_or_keep(daemon, message);
    if (message->type == RTE_MSG_LAUNCH)
        deliver_queue(daemon, &daemon->early);
}

void rte_daemon_send_data(rte_daemon *daemon, uint32_t destination, rte_message_type type,
                          rte_writer *body, rte_bytes data)
{
    rte_writer empty = { 0 };
    body = body ? body : &empty;
    if (destination == RTE_EVERY_DAEMON) { /* our own copy must be in one piece */
        rte_write_raw(body, data.data, data.size);
        data.size = 0;
    }
    rte_message message = { .type = (uint8_t)type,
                            .lane = (uint8_t)rte_lane_of(type),
                            .source = daemon->router.self,
                            .destination = destination,
                            .head = rte_written(body),
                            .data = data };
    if (body->failed) {
        rte_daemon_check(daemon, false);
    } else if (destination == daemon->router.self) {
        keep_message(daemon, &daemon->to_self, &message);
        rte_watch_soon(&daemon->to_self_ready);
    } else {
        rte_daemon_route(daemon, &message);
    }
    rte_writer_clear(body);
}

void rte_daemon_send(rte_daemon *daemon, uint32_t destination, rte_message_type type,
                     rte_writer *body)
{
    rte_daemon_send_data(daemon, destination, type, body, (rte_bytes){ 0 });
}

static void send_collective(void *context, uint32_t neighbour, rte_bytes note, rte_bytes data)
{
    rte_writer body = rte_body_of(RTE_NUMBER_OF(rte_coll_newest_job(note)));
    rte_write_raw(&body, note.data, note.size);
    rte_daemon_send_data(context, neighbour, RTE_MSG_COLLECTIVE, &body, data);
}

static void refuse_collective_size(void *context, uint64_t id)
{
    rte_job *job = rte_job_find(context, RTE_NUMBER_OF(id));
    if (job)
        rte_job_fail(job, RTE_EXIT_RUNTIME, RTE_FATAL,
                     "a fence or collective carries more than %d MB in all",
                     RTE_MAX_COLLECTIVE >> 20);
}

const char *rte_daemon_host(const rte_daemon *daemon, uint32_t member)
{
    return member < daemon->router.size ? daemon->members[member].name : "an unknown host";
}

/* Life cycle */

const char *rte_build_name(void)
{
    return RTE_VERSION " (" RTE_TREE_NAME " tree, protocol " RTE_PROTOCOL
#ifdef RTE_MINIMAL
                       ", minimal"
#endif
#ifdef RTE_PMIX
                       ", PMIx"
#endif
                       ")";
}

rte_daemon *rte_daemon_new(rte_error *error)
{
    rte_daemon *daemon = calloc(1, sizeof *daemon);
    if (daemon) {
        daemon->born_us = rte_now_us();
        daemon->door = daemon->external_pmi = -1;
        daemon->base = rte_event_base_new();
        for (char **variable = environ; variable && *variable; variable++)
            rte_strings_add(&daemon->environment, &daemon->pool,
                            rte_pool_copy(&daemon->pool, *variable, strlen(*variable)));
    }
    if (!daemon || !daemon->base || daemon->pool.failed) {
        rte_fail(error, RTE_ESYSTEM, "cannot start an event loop: %s", strerror(errno));
        rte_daemon_free(daemon);
        return NULL;
    }
    daemon->coll = (rte_coll){ .router = &daemon->router,
                               .send = send_collective,
                               .overflow = refuse_collective_size,
                               .context = daemon };
    rte_watch_init(&daemon->to_self_ready, daemon->base, -1, 0, deliver_to_self, daemon);
    return daemon;
}

void rte_daemon_take_process(rte_daemon *daemon)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    getrlimit(RLIMIT_NOFILE, &daemon->inherited_file_limit);
    rlim_t most = daemon->inherited_file_limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most });
    /* hwloc's plug-ins cost milliseconds, and one of them probes X displays. */
    setenv("HWLOC_PLUGINS_PATH", "", 1);
#ifdef __GLIBC__
    /* Long lines and large collectives come again and again, and fresh pages cost more than the
     * copying. rte_daemon_trim() gives back what is kept for that. */
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
    daemon->owns_process = true;
}

void rte_daemon_trim(const rte_daemon *daemon)
{
    (void)daemon;
#ifdef __GLIBC__
    if (daemon->owns_process && !daemon->jobs.first)
        malloc_trim(0);
#endif
}

rte_status rte_daemon_run(rte_daemon *daemon)
{
    if (!daemon->stopping && event_base_loop(daemon->base, EVLOOP_NO_EXIT_ON_EMPTY) < 0)
        rte_daemon_fail(daemon, RTE_ESYSTEM, "the event loop failed: %s", strerror(errno));
    return daemon->error.status;
}

void rte_daemon_stop(rte_daemon *daemon)
{
    daemon->stopping = true;
    event_base_loopbreak(daemon->base);
}

void rte_daemon_fail(rte_daemon *daemon, rte_status status, const char *format, ...)
{
    if (daemon->error.status == RTE_OK) {
        RTE_WORD_ARGUMENTS(&daemon->error, format);
        daemon->error.status = status;
    }
    rte_daemon_stop(daemon);
}

bool rte_daemon_check(rte_daemon *daemon, bool succeeded)
{
    if (!succeeded)
        rte_daemon_fail(daemon, RTE_ENOMEM, "out of memory");
    return succeeded;
}

void rte_daemon_free(rte_daemon *daemon)
{
    if (!daemon)
        return;
    daemon->stopping = true;
    /* The hosts below clean up while we do. */
    rte_lifelines_hang_up(daemon);
    while (daemon->jobs.first)
        rte_job_free(daemon->jobs.first);
    rte_direct_close_all(daemon);
    rte_lifelines_free(daemon);

    while (daemon->to_self.first)
        free(rte_list_pop(&daemon->to_self));
    while (daemon->early.first)
        free(rte_list_pop(&daemon->early));
    rte_watch_stop(&daemon->to_self_ready);
    rte_writer_clear(&daemon->events);
    rte_close(&daemon->door);
    rte_close(&daemon->external_pmi);
    rte_pmix_free(daemon);
    rte_mpi_free_topology(daemon);
    rte_coll_abandon(&daemon->coll, RTE_ANY_JOB);
    rte_router_clear(&daemon->router);
    if (daemon->base)
        event_base_free(daemon->base);
    rte_pool_clear(&daemon->pool);
    free(daemon);
}
