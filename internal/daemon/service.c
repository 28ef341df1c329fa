/* service.c - lets the ranks that use rte.h in, takes their calls, and sees them out. */
#include "internal/daemon/service.h"

#include "internal/daemon/ask.h"
#include "internal/daemon/direct.h"
#include "internal/daemon/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Where a job's ranks are, as records */

static void write_whereabouts(rte_writer *records, const rte_job *job)
{
    uint32_t *counts = calloc(job->daemon->router.size, 2 * sizeof *counts);
    records->failed = records->failed || !counts;
    for (uint32_t rank = 0; counts && rank < job->size; rank++)
        counts[2 * job->daemons[rank]]++;
    for (uint32_t rank = 0; counts && rank < job->size; rank++) {
        uint32_t *on_host = &counts[2 * job->daemons[rank]]; /* in all, and so far */
        const rte_seat *seat = rte_job_seat(job, rank);
        rte_whereabouts whereabouts = { .peer = { .name = { job->id, rank },
                                                  .job_size = job->size,
                                                  .local_rank = on_host[1]++,
                                                  .local_size = on_host[0],
                                                  .app = job->apps[rank],
                                                  .host = rte_job_host(job, rank),
                                                  .architecture = "" },
                                        .core = seat ? seat->core : RTE_NONE,
                                        .numa = seat ? seat->numa : RTE_NONE,
                                        .package = seat ? seat->package : RTE_NONE };
        rte_write_whereabouts_record(records, &whereabouts);
    }
    free(counts);
}

static bool prepare_service(rte_service *service)
{
    if (service->keys.base)
        return true;
    rte_writer records = { 0 };
    write_whereabouts(&records, service->job);
    bool prepared = !records.failed && rte_collect_prepare(service) &&
                    rte_keys_add(&service->keys, rte_written(&records));
    rte_writer_clear(&records);
    return prepared;
}

/* Calls */

static rte_name name_of_client(const rte_client *client)
{
    const rte_job *job = client->service->job;
    return (rte_name){ job->id, job->ranks[client->local].rank };
}

static void close_client(rte_client *client)
{
    rte_link_free(client->link);
    client->link = NULL;
    rte_close(&client->socket);
}

static void see_out(rte_client *client)
{
    if (client->gone)
        return;
    client->gone = true;
    close_client(client);
    rte_post_bye(client);
    rte_collect_review(client->service);
    if (client->service->job->spec.external)
        rte_job_rank_left(client->service->job, client->local);
}

static void on_client_broken(void *context, int error)
{
    (void)error;
    see_out(context);
}

static void post_for(rte_client *client, rte_reader *body, int fd)
{
    rte_letter letter = rte_read_letter(body);
    letter.from = name_of_client(client);
    if (!body->bad)
        rte_post(client->service->job->daemon, &letter, fd);
    rte_close(&fd);
}

static void ask_for(rte_client *client, rte_reader *body)
{
    uint32_t request = rte_read_u32(body);
    rte_question question = (rte_question)rte_read_index(body, RTE_ASK_COUNT);
    body->bad = body->bad || request == RTE_PMI_REQUEST;
    if (!body->bad)
        rte_ask_launcher(client->service->job, client->local, request, question,
                         rte_read_rest(body));
}

static void warm_for(rte_daemon *daemon, rte_name name)
{
    uint32_t host;
    if (rte_route_to(&daemon->router, name, &host) == RTE_OK && host < daemon->router.size)
        rte_direct_warm(daemon, host);
}

static void on_client_call(void *context, const rte_message *message)
{
    rte_client *client = context;
    rte_job *job = client->service->job;
    rte_reader body = rte_reading(message->head);
    switch (message->type) {
    case RTE_CALL_POST:
        post_for(client, &body, -1);
        break;
    case RTE_CALL_POST_WITH_FD:
        post_for(client, &body, rte_link_take_fd(client->link));
        break;
    case RTE_CALL_COLLECT:
        rte_collect_enter(client, &body);
        break;
    case RTE_CALL_SLEEP:
        rte_collect_sleep(client, &body);
        break;
    case RTE_CALL_WAKE:
        rte_collect_review(client->service);
        break;
    case RTE_CALL_ASK:
        ask_for(client, &body);
        break;
    case RTE_CALL_WARM:
        warm_for(job->daemon, rte_read_name(&body));
        break;
    case RTE_CALL_ABORT:
        rte_job_abort(job, client->local, (int)rte_read_u32(&body), "rte_abort");
        break;
    case RTE_CALL_FINALIZE:
        client->finalized = true;
        rte_job_report_finalized(job, client->local);
        rte_service_answer(client, rte_read_u32(&body), RTE_OK, (rte_bytes){ 0 });
        break;
    case RTE_CALL_TRACE:
        rte_trace_call(job, job->ranks[client->local].rank, &body);
        break;
    default:
        body.bad = true;
    }
    if (body.bad)
        see_out(client);
}

/* Telling */

static void tell_relative(rte_client *client, uint64_t job, bool complete, rte_bytes records)
{
    rte_writer head = { 0 };
    rte_write_u64(&head, job);
    rte_write_u32(&head, complete);
    rte_service_tell(client, RTE_CALL_RELATIVE, &head, records);
}

static void tell_death(rte_client *client)
{
    rte_writer head = rte_body_of(client->service->first_death);
    rte_service_tell(client, RTE_CALL_DEATH, &head, (rte_bytes){ 0 });
}

/* Makes the rank's link, with the welcome first in its queue. */
static bool prepare_client(rte_client *client)
{
    rte_service *service = client->service;
    rte_job *job = service->job;
    if (client->link || client->gone)
        return client->link;
    if (prepare_service(service))
        client->link = rte_link_new(job->daemon->base,
                                    (rte_link_owner){ on_client_call, on_client_broken, client });
    if (!client->link) {
        rte_job_fail(job, RTE_EXIT_RUNTIME, RTE_FATAL, "cannot serve rte.h on %s: %s",
                     rte_daemon_host(job->daemon, job->daemon->router.self), strerror(errno));
        return false;
    }
    rte_link_allow_fds(client->link);
    rte_service_share_keys(client);
    rte_writer head = { 0 };
    rte_write_name(&head, name_of_client(client));
    rte_write_name(&head, job->spec.parent);
    rte_write_u32(&head, job->daemon->settings.direct != RTE_DIRECT_NONE);
    rte_write_u32(&head, job->daemon->settings.tracing == RTE_TRACE_RANKS);
    if (job->spec.parent_keys.size)
        tell_relative(client, job->spec.parent.job, true, job->spec.parent_keys);
    rte_service_tell_with_fd(client, RTE_CALL_WELCOME, &head, (rte_bytes){ 0 }, service->board_fd);
    if (service->first_death != RTE_NONE)
        tell_death(client);
    return true;
}

void rte_service_tell_with_fd(rte_client *client, rte_call call, rte_writer *head, rte_bytes data,
                              int fd)
{
    if (prepare_client(client) && fd >= 0)
        rte_link_attach_fd(client->link, fd);
    rte_daemon_check(client->service->job->daemon, rte_link_say(client->link, call, head, data));
}

void rte_service_tell(rte_client *client, rte_call call, rte_writer *head, rte_bytes data)
{
    rte_service_tell_with_fd(client, call, head, data, -1);
}

void rte_service_answer(rte_client *client, uint32_t request, rte_status status, rte_bytes fields)
{
    rte_writer head = rte_body_of(request);
    rte_write_u32(&head, status);
    rte_service_tell(client, RTE_CALL_ANSWER, &head, fields);
}

void rte_service_share_keys(rte_client *client)
{
    const rte_keys *keys = &client->service->keys;
    if (client->keys_generation == keys->generation)
        return;
    client->keys_generation = keys->generation;
    rte_service_tell_with_fd(client, RTE_CALL_KEYS, NULL, (rte_bytes){ 0 }, keys->fd);
}

/* Parents and children. Only a spawn through rte.h brings the parent's keys, and wants these. */

static void tell_parents(const rte_job *parent, uint64_t child, bool complete, rte_bytes records)
{
    for (uint32_t local = 0; parent && parent->service && local < parent->local_count; local++)
        tell_relative(&parent->service->clients[local], child, complete, records);
}

static const rte_job *parent_to_tell(const rte_job *child)
{
    return child->spec.parent_keys.size
               ? rte_job_find(child->daemon, RTE_NUMBER_OF(child->spec.parent.job))
               : NULL;
}

void rte_service_introduce(const rte_job *child)
{
    const rte_job *parent = parent_to_tell(child);
    if (!parent || !parent->service)
        return;
    rte_writer records = { 0 };
    write_whereabouts(&records, child);
    if (rte_daemon_check(child->daemon, !records.failed))
        tell_parents(parent, child->id, false, rte_written(&records));
    rte_writer_clear(&records);
}

void rte_service_bid_farewell(const rte_job *child)
{
    tell_parents(parent_to_tell(child), child->id, true, (rte_bytes){ 0 });
}

void rte_on_child_keys(rte_delivery *delivery)
{
    rte_writer body = rte_body_of(delivery->job->number);
    rte_daemon_send_data(delivery->daemon, RTE_EVERY_DAEMON, RTE_MSG_INTRODUCE, &body,
                         rte_read_rest(&delivery->body));
}

void rte_on_introduce(rte_delivery *delivery)
{
    tell_parents(parent_to_tell(delivery->job), delivery->job->id, true,
                 rte_read_rest(&delivery->body));
}

void rte_on_recheck(rte_delivery *delivery)
{
    RTE_EACH(rte_job, job, &delivery->daemon->jobs)
        for (uint32_t local = 0; job->service && local < job->local_count; local++)
            if (job->service->clients[local].came_in)
                rte_service_tell(&job->service->clients[local], RTE_CALL_RECHECK, NULL,
                                 (rte_bytes){ 0 });
}

/* Coming and going */

static void turn_away(int socket, const char *why)
{
    rte_link_send_once(socket,
                       &(rte_message){ .type = RTE_CALL_REFUSED, .head = rte_text_bytes(why) });
    close(socket);
}

static void let_in(rte_service *service, rte_reader *knock, int socket)
{
    rte_job *job = service->job;
    bool same_version = rte_read_u32(knock) == RTE_CALLS_VERSION;
    uint32_t local = rte_job_local_index(job, rte_read_u32(knock));
    const char *secret = job->spec.external ? job->daemon->door_secret : "";
    fcntl(socket, F_SETFL, O_NONBLOCK);
    if (!same_version) {
        turn_away(socket, "the launcher and this program have different versions of rte");
    } else if (local == RTE_NONE || strcmp(rte_read_string(knock), secret) != 0) {
        turn_away(socket, "the daemon expects no such rank");
    } else if (service->clients[local].came_in || !prepare_client(&service->clients[local])) {
        turn_away(socket, "another process has already taken this rank");
    } else {
        rte_client *client = &service->clients[local];
        client->came_in = true;
        client->socket = socket;
        rte_link_read_from(client->link, socket);
        rte_link_write_to(client->link, socket);
    }
}

static void on_knock(void *context)
{
    rte_service *service = context;
    uint8_t bytes[128];
    int fds[RTE_MAX_PASSED_FDS];
    size_t count;
    ssize_t size = rte_receive_fds(service->door, bytes, sizeof bytes, MSG_DONTWAIT, fds, &count);
    rte_reader knock = rte_reading((rte_bytes){ bytes, (size_t)RTE_MAX(size, 0) });
    if (count == 1)
        let_in(service, &knock, fds[--count]);
    while (count > 0)
        close(fds[--count]);
}

bool rte_service_detach(rte_service *service, uint32_t local)
{
    rte_client *client = &service->clients[local];
    if (client->socket >= 0) /* what it has sent is still read, and then comes end of file */
        shutdown(client->socket, SHUT_RD);
    else
        see_out(client);
    return client->came_in && !client->finalized;
}

void rte_service_dismiss(rte_service *service)
{
    for (uint32_t local = 0; local < service->job->local_count; local++)
        see_out(&service->clients[local]);
}

void rte_service_note_gone(rte_service *service, rte_rank_exit exit)
{
    if (exit.collectives < service->earliest_gone.collectives) {
        service->earliest_gone = exit;
        rte_collect_review(service);
    }
    if (exit.status == 0 || service->first_death != RTE_NONE)
        return;
    service->first_death = exit.rank;
    for (uint32_t local = 0; local < service->job->local_count; local++)
        if (service->clients[local].link)
            tell_death(&service->clients[local]);
}

rte_service *rte_service_new(rte_job *job, int door)
{
    rte_service *service = rte_pool_alloc(&job->pool, 1, sizeof *service);
    rte_client *clients = rte_pool_alloc(&job->pool, job->local_count, sizeof *clients);
    if (service && clients) {
        *service = (rte_service){ .job = job,
                                  .door = door,
                                  .clients = clients,
                                  .keys.shared = true,
                                  .first_death = RTE_NONE,
                                  .board_fd = -1,
                                  .earliest_gone.collectives = RTE_NONE };
        for (uint32_t local = 0; local < job->local_count; local++)
            clients[local] = (rte_client){ .service = service, .local = local, .socket = -1 };
        rte_watch_init(&service->knock, job->daemon->base, door, EV_READ | EV_PERSIST, on_knock,
                       service);
        if (rte_watch_start(&service->knock))
            return service;
    }
    close(door);
    return NULL;
}

void rte_service_free(rte_service *service)
{
    if (!service)
        return;
    for (uint32_t local = 0; local < service->job->local_count; local++) {
        rte_client *client = &service->clients[local];
        client->gone = true;
        close_client(client);
        if (!service->job->daemon->stopping)
            rte_post_bye(client);
        rte_writer_clear(&client->watchers);
    }
    rte_collect_clear(service);
    rte_keys_clear(&service->keys);
    rte_watch_stop(&service->knock);
    close(service->door);
}
