/* post.c - carries letters between processes, by the route table.
 *
 * Between two processes letters always take the same way, so they keep their order, and the news
 * that one has gone arrives behind the last thing that it said.
 */
#include "internal/daemon/service.h"

static void reply_for(rte_daemon *daemon, const rte_letter *letter, rte_letter_kind kind,
                      rte_status status)
{
    uint8_t fields[4];
    rte_store_u32(fields, status);
    rte_post(daemon, &(rte_letter){ letter->to, letter->from, kind, { fields, sizeof fields } },
             -1);
}

static void bounce(rte_daemon *daemon, const rte_letter *letter, rte_status why)
{
    /* What a daemon wrote is never answered, or two dead processes could keep it up forever. */
    if (letter->kind < RTE_LETTER_OPEN || letter->kind > RTE_LETTER_BYE)
        reply_for(daemon, letter, RTE_LETTER_BYE, why);
}

static void deliver_letter(rte_client *client, const rte_letter *letter, int fd)
{
    rte_daemon *daemon = client->service->job->daemon;
    if (client->gone) {
        bounce(daemon, letter, RTE_ELOST);
    } else if (letter->kind == RTE_LETTER_WATCH) {
        rte_write_name(&client->watchers, letter->from);
        rte_daemon_check(daemon, !client->watchers.failed);
        reply_for(daemon, letter, RTE_LETTER_OPEN, RTE_OK);
    } else if (letter->kind == RTE_LETTER_PING) {
        reply_for(daemon, letter, RTE_LETTER_PONG, RTE_OK);
    } else {
        rte_writer head = { 0 };
        rte_write_letterhead(&head, letter);
        rte_service_tell_with_fd(client, fd < 0 ? RTE_CALL_POST : RTE_CALL_POST_WITH_FD, &head,
                                 letter->fields, fd);
    }
}

static rte_client *client_named(rte_daemon *daemon, rte_name name)
{
    rte_job *job = rte_job_find(daemon, RTE_NUMBER_OF(name.job));
    uint32_t local = job && job->id == name.job ? rte_job_local_index(job, name.rank) : RTE_NONE;
    return local != RTE_NONE && job->service ? &job->service->clients[local] : NULL;
}

void rte_post(rte_daemon *daemon, const rte_letter *letter, int fd)
{
    uint32_t next;
    bool routed = rte_route_to(&daemon->router, letter->to, &next) == RTE_OK;
    rte_client *client =
        routed && next == daemon->router.self ? client_named(daemon, letter->to) : NULL;
    if (client) {
        deliver_letter(client, letter, fd);
    } else if (!routed || next >= daemon->router.size) {
        if (!routed || !daemon->launcher ||
            !daemon->launcher_hooks->post_abroad(daemon, next, letter))
            bounce(daemon, letter, RTE_ENOROUTE);
    } else if (next == daemon->router.self || daemon->members[next].lost) {
        bounce(daemon, letter, RTE_ELOST);
    } else {
        rte_writer body = rte_body_of(daemon->newest_job);
        rte_write_letterhead(&body, letter);
        rte_daemon_send_data(daemon, next, RTE_MSG_POST, &body, letter->fields);
    }
}

void rte_on_post(rte_delivery *delivery)
{
    rte_letter letter = rte_read_letter(&delivery->body);
    if (!delivery->body.bad)
        rte_post(delivery->daemon, &letter, -1);
}

void rte_post_bye(rte_client *client)
{
    const rte_job *job = client->service->job;
    rte_letter watch = { .to = { job->id, job->ranks[client->local].rank } };
    for (rte_reader watchers = rte_reading(rte_written(&client->watchers));
         rte_reader_more(&watchers);) {
        watch.from = rte_read_name(&watchers);
        reply_for(job->daemon, &watch, RTE_LETTER_BYE, RTE_ELOST);
    }
    rte_writer_clear(&client->watchers);
}
