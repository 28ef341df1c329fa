/* connect.c - introduces two groups to each other through a port.
 *
 * The first members meet by messages, whose tags come from the port and so cannot be guessed: the
 * connector calls, the acceptor replies, and the connector confirms that it is still there. Each
 * then broadcasts the other group to its own.
 */
#include "internal/api/context.h"

#include <stdlib.h>
#include <string.h>

enum { PORT_CHECK_MS = 2000, CONFIRMATION_MS = 10000 };

rte_status rte_open_port(rte_ctx *ctx, char port[RTE_MAX_PORT])
{
    rte_writer answer = { 0 };
    ctx->holds_names = true;
    return rte_take_string(ctx, rte_ask_about(ctx, RTE_ASK_OPEN_PORT, NULL, &answer), &answer,
                           port);
}

rte_status rte_close_port(rte_ctx *ctx, const char *port)
{
    return rte_ask_about(ctx, RTE_ASK_CLOSE_PORT, port, NULL);
}

/* The meeting of the first members */

typedef struct meeting {
    rte_ctx *ctx;
    const char *port;
    int64_t deadline;
    rte_buffer ours; /* our name, a tag for this meeting, and our group */
    uint64_t tag;
    bool met;
    rte_writer theirs; /* the same from the other side */
} meeting;

static rte_status dial_port(const meeting *meet, rte_name *owner)
{
    rte_writer answer = { 0 };
    rte_status status = rte_ask_about(meet->ctx, RTE_ASK_DIAL, meet->port, &answer);
    rte_reader fields = rte_reading(rte_written(&answer));
    *owner = rte_read_name(&fields);
    rte_writer_clear(&answer);
    return status;
}

static uint64_t tag_of_port(const char *port)
{
    return RTE_OWN_TAG(rte_hash64(port, strlen(port)));
}

static rte_status tell_other_side(const meeting *meet, rte_name to, uint64_t tag, size_t size)
{
    rte_request *send = rte_send_borrowed(meet->ctx, to, tag, (rte_bytes){ meet->ours.data, size });
    return rte_request_finish(meet->ctx, send, meet->deadline, NULL);
}

static rte_status call_acceptor(meeting *meet)
{
    rte_ctx *ctx = meet->ctx;
    rte_name owner;
    if (dial_port(meet, &owner) != RTE_OK ||
        tell_other_side(meet, owner, tag_of_port(meet->port), meet->ours.size) != RTE_OK)
        return ctx->error.status;
    rte_request *reply = rte_receive_own(ctx, owner, meet->tag);
    /* The owner may take hours to accept, but may also close the port instead. */
    while (reply && rte_deadline(PORT_CHECK_MS) < meet->deadline &&
           rte_pump(ctx, rte_request_is_done, reply, rte_deadline(PORT_CHECK_MS)) == RTE_ETIMEDOUT)
        if (dial_port(meet, &owner) != RTE_OK && !reply->done) {
            rte_cancel(ctx, reply);
            return ctx->error.status;
        }
    if (rte_request_finish(ctx, reply, meet->deadline, &meet->theirs) != RTE_OK)
        return ctx->error.status;
    return tell_other_side(meet, owner, meet->tag, 0);
}

static rte_status await_connector(meeting *meet)
{
    rte_ctx *ctx = meet->ctx;
    rte_name owner;
    if (dial_port(meet, &owner) != RTE_OK)
        return ctx->error.status;
    if (!rte_same_name(owner, ctx->self.name))
        return rte_fail(&ctx->error, RTE_EINVAL, "the group's first member did not open this port");
    for (;;) {
        rte_writer_clear(&meet->theirs);
        rte_request *call =
            rte_receive_own(ctx, (rte_name){ 0, RTE_ANY_RANK }, tag_of_port(meet->port));
        if (rte_request_finish(ctx, call, meet->deadline, &meet->theirs) != RTE_OK)
            return ctx->error.status;
        rte_reader fields = rte_reading(rte_written(&meet->theirs));
        rte_name connector = rte_read_name(&fields);
        uint64_t tag = rte_read_u64(&fields);
        /* A connector that has given up, or died, must not spoil the wait for the next. */
        if (tell_other_side(meet, connector, tag, meet->ours.size) == RTE_OK &&
            rte_request_finish(ctx, rte_receive_own(ctx, connector, tag),
                               RTE_MIN(meet->deadline, rte_deadline(CONFIRMATION_MS)),
                               NULL) == RTE_OK)
            return RTE_OK;
    }
}

static rte_status meet_other_side(meeting *meet, const rte_group *group,
                                  rte_status (*role)(meeting *meet))
{
    rte_ctx *ctx = meet->ctx;
    if (!meet->port || !rte_random(&meet->tag, sizeof meet->tag))
        return rte_fail(&ctx->error, RTE_EINVAL, "the group's first member must give the port");
    meet->tag = RTE_OWN_TAG(meet->tag);
    rte_writer writer = { 0 };
    rte_write_name(&writer, ctx->self.name);
    rte_write_u64(&writer, meet->tag);
    if (rte_buffer_wrote(&meet->ours, &writer) != RTE_OK)
        return rte_fail_memory(&ctx->error);
    return rte_pack_peers(ctx, &meet->ours, group, RTE_FULL) == RTE_OK ? role(meet)
                                                                       : ctx->error.status;
}

/* Telling the group */

/* A launcher reaches a new family the way that it reaches someone who already can. */
static rte_status learn_route(rte_ctx *ctx, uint64_t job, rte_name via)
{
    rte_writer fields = rte_body_of(RTE_FAMILY_OF(job));
    rte_write_u32(&fields, RTE_FAMILY_OF(via.job));
    return rte_request_settle(ctx, rte_ask(ctx, RTE_ASK_ROUTE, &fields), NULL);
}

static rte_status take_other_side(rte_ctx *ctx, const rte_block *news, rte_group **remote)
{
    rte_reader fields = rte_reading((rte_bytes){ news->data, news->size });
    rte_status status = (rte_status)rte_read_index(&fields, RTE_EPROTO + 1);
    if (status != RTE_OK)
        return rte_fail(&ctx->error, status, "%s", rte_read_string(&fields));
    rte_name their_first = rte_read_name(&fields);
    rte_read_u64(&fields);
    rte_buffer packed = { .data = (void *)fields.at, .size = fields.left };
    rte_introduction *peers;
    size_t count;
    if (rte_unpack_peers(ctx, &packed, &peers, &count) != RTE_OK)
        return ctx->error.status;
    if (!(*remote = rte_group_new(count)))
        status = rte_fail_memory(&ctx->error);
    bool beside_first = RTE_FAMILY_OF(news->from.job) == RTE_FAMILY_OF(ctx->self.name.job);
    for (size_t i = 0; *remote && i < count && status == RTE_OK; i++) {
        rte_name name = peers[i].peer.name;
        ((rte_name *)(*remote + 1))[i] = name;
        if (RTE_FAMILY_OF(name.job) != RTE_FAMILY_OF(ctx->self.name.job) &&
            (i == 0 || name.job != peers[i - 1].peer.name.job))
            status = learn_route(ctx, name.job, beside_first ? their_first : news->from);
    }
    free(peers);
    return status;
}

/* Tells the other side's first member how ours has fared, and if well, hears the same from it. */
static rte_status exchange_outcomes(const meeting *meet, rte_status ours)
{
    rte_ctx *ctx = meet->ctx;
    rte_reader fields = rte_reading(rte_written(&meet->theirs));
    rte_name their_first = rte_read_name(&fields);
    uint8_t failed = ours != RTE_OK;
    rte_request *word =
        rte_send_borrowed(ctx, their_first, rte_read_u64(&fields), (rte_bytes){ &failed, failed });
    rte_writer theirs = { 0 };
    if (rte_request_settle(ctx, word, NULL) != RTE_OK || failed ||
        rte_request_finish(ctx, rte_receive_own(ctx, their_first, meet->tag),
                           rte_deadline(ctx->timeout_ms), &theirs) != RTE_OK)
        return failed ? ours : ctx->error.status;
    failed = theirs.size > 0;
    rte_writer_clear(&theirs);
    return failed ? rte_fail(&ctx->error, RTE_ELOST, "the other group has lost a member") : RTE_OK;
}

/* Nobody sends until every launcher on the way has its routes: a barrier on each side, a word
 * between the first members, and that word passed on. `status` is how this member has fared so far.
 */
static rte_status agree_to_begin(const meeting *meet, const rte_group *group, rte_status status)
{
    rte_ctx *ctx = meet->ctx;
    if (status == RTE_OK)
        status = rte_barrier(ctx, group, NULL);
    rte_error error = ctx->error;
    uint8_t outcome = (uint8_t)(meet->met ? exchange_outcomes(meet, status) : RTE_OK);
    if (status != RTE_OK) {
        ctx->error = error;
        return status;
    }
    if (rte_broadcast(ctx, group, rte_group_member(ctx, group, 0), &outcome, 1, NULL) != RTE_OK)
        return ctx->error.status;
    return outcome ? rte_fail(&ctx->error, (rte_status)outcome,
                              "the other group did not complete the connection")
                   : RTE_OK;
}

static rte_status join_groups(rte_ctx *ctx, const rte_group *group, const char *port,
                              rte_status (*role)(meeting *meet), rte_group **remote)
{
    *remote = NULL;
    rte_contacts_sweep(ctx);
    rte_group *members;
    if (rte_group_expand(ctx, group, &members) != RTE_OK)
        return ctx->error.status;
    meeting meet = { .ctx = ctx, .port = port, .deadline = rte_deadline(ctx->timeout_ms) };
    int64_t started_us = rte_errand_begin(ctx, RTE_IN_CONNECT);
    rte_writer news = { 0 };
    if (rte_group_index(ctx, members, ctx->self.name) == 0) {
        rte_status met = meet_other_side(&meet, members, role);
        meet.met = met == RTE_OK;
        rte_write_u32(&news, met);
        if (met == RTE_OK)
            rte_write_raw(&news, meet.theirs.data, meet.theirs.size);
        else
            rte_write_string(&news, ctx->error.text);
    }
    rte_block *blocks;
    rte_status status = rte_allgather(ctx, members, news.data, news.size, &blocks, NULL);
    if (status == RTE_OK)
        status = take_other_side(ctx, blocks, remote);
    status = agree_to_begin(&meet, members, status);
    if (status != RTE_OK) {
        free(*remote);
        *remote = NULL;
    }
    free(blocks);
    rte_writer_clear(&news);
    rte_writer_clear(&meet.theirs);
    free(meet.ours.data);
    free(members);
    rte_errand_end(ctx, started_us, 0);
    return status;
}

rte_status rte_accept(rte_ctx *ctx, const rte_group *group, const char *port, rte_group **remote)
{
    return join_groups(ctx, group, port, await_connector, remote);
}

rte_status rte_connect(rte_ctx *ctx, const rte_group *group, const char *port, rte_group **remote)
{
    return join_groups(ctx, group, port, call_acceptor, remote);
}

rte_status rte_disconnect(rte_ctx *ctx, const rte_group *remote)
{
    rte_group *members;
    if (rte_group_expand(ctx, remote, &members) != RTE_OK)
        return ctx->error.status;
    rte_status status = RTE_OK;
    for (size_t i = 0; i < rte_group_size(ctx, members); i++)
        if (rte_group_member(ctx, members, i).job == ctx->self.name.job)
            status = rte_fail(&ctx->error, RTE_EINVAL, "a job cannot disconnect from itself");
    if (status == RTE_OK)
        status = rte_messages_deliver(ctx, members, rte_deadline(ctx->timeout_ms));
    if (status == RTE_OK)
        status = rte_forget_peers(ctx, members);
    rte_contacts_sweep(ctx);
    free(members);
    return status;
}
