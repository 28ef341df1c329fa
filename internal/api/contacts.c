/* contacts.c - the processes that we exchange messages with, from the first letter to their
 * end. */
#include "internal/api/context.h"

#include <inttypes.h>
#include <stdlib.h>

static rte_contact *find_contact(const rte_ctx *ctx, rte_name name)
{
    return rte_table_get(&ctx->contacts_by_name, (uint64_t[]){ name.job, name.rank }, 16);
}

rte_contact *rte_contact_of(rte_ctx *ctx, rte_name name)
{
    rte_contact *contact = find_contact(ctx, name);
    if (contact)
        return contact;
    contact = malloc(sizeof *contact);
    if (!contact ||
        !rte_table_set(&ctx->contacts_by_name, (uint64_t[]){ name.job, name.rank }, 16, contact)) {
        free(contact);
        rte_fail_memory(&ctx->error);
        return NULL;
    }
    bool in_our_job = name.job == ctx->self.name.job;
    bool exists = in_our_job && name.rank < ctx->self.job_size;
    *contact = (rte_contact){ .ctx = ctx,
                              .name = name,
                              .open = exists, /* any other has to be found first */
                              .gone = in_our_job && !exists ? RTE_ENOROUTE : RTE_OK,
                              .credit = RTE_SEND_WINDOW,
                              .out = { .contact = contact, .socket = -1 },
                              .in = { .contact = contact, .socket = -1 } };
    rte_list_append(&ctx->contacts, contact);
    return contact;
}

void rte_contact_mark_busy(rte_contact *contact)
{
    if (contact->busy)
        return;
    contact->busy = true;
    contact->next_busy = contact->ctx->busy;
    contact->ctx->busy = contact;
}

void rte_contact_write_on(rte_contact *contact, rte_link *link, rte_call call, rte_letter_kind kind,
                          rte_bytes fields, rte_bytes data)
{
    rte_writer head = { 0 };
    rte_write_letterhead(&head,
                         &(rte_letter){ contact->ctx->self.name, contact->name, kind, { 0 } });
    rte_write_raw(&head, fields.data, fields.size);
    if (!rte_link_say(link, call, &head, data))
        rte_lose_daemon(contact->ctx, RTE_ENOMEM, "out of memory");
    else if (link)
        rte_link_flush(link);
}

void rte_contact_write(rte_contact *contact, rte_letter_kind kind, rte_writer *fields, int fd)
{
    rte_ctx *ctx = contact->ctx;
    rte_writer none = { 0 };
    fields = fields ? fields : &none;
    if (fields->failed)
        rte_lose_daemon(ctx, RTE_ENOMEM, "out of memory");
    if (fd >= 0 && ctx->link)
        rte_link_attach_fd(ctx->link, fd);
    rte_contact_write_on(contact, ctx->link, fd < 0 ? RTE_CALL_POST : RTE_CALL_POST_WITH_FD, kind,
                         rte_written(fields), (rte_bytes){ 0 });
    rte_writer_clear(fields);
}

void rte_contact_watch(rte_contact *contact)
{
    if (!contact->watched && !contact->gone)
        rte_contact_write(contact, RTE_LETTER_WATCH, NULL, -1);
    contact->watched = true;
}

void rte_fail_for_contact(rte_request *request, const rte_contact *contact)
{
    const char *fate = contact->bye == RTE_ESYSTEM  ? "is cut off: the connection to it broke"
                       : contact->gone == RTE_ELOST ? "has ended"
                                                    : "does not exist, or has ended";
    if (contact->name.job == contact->ctx->self.name.job)
        rte_request_fail(request, contact->gone, "rank %u %s", contact->name.rank, fate);
    else
        rte_request_fail(request, contact->gone, "rank %u of job %" PRIx64 " %s",
                         contact->name.rank, contact->name.job, fate);
}

rte_status rte_check_message(rte_ctx *ctx, uint32_t tag, bool may_be_any, const void *data,
                             size_t size)
{
    if (tag > RTE_MAX_TAG && !(may_be_any && tag == RTE_ANY_TAG))
        return rte_fail(&ctx->error, RTE_EINVAL, "a tag is at most %" PRIu32, RTE_MAX_TAG);
    return size && !data ? rte_fail(&ctx->error, RTE_EINVAL, "the buffer is NULL") : RTE_OK;
}

void rte_messages_advance(rte_ctx *ctx)
{
    rte_contact *waiting = NULL; /* those that stay busy */
    for (rte_contact *contact; (contact = ctx->busy);) {
        ctx->busy = contact->next_busy;
        rte_sends_advance(contact);
        rte_receives_repay(contact);
        contact->busy =
            contact->sends.first || (contact->unrepaid >= RTE_WORTH_REPAYING && !contact->gone);
        contact->next_busy = waiting;
        waiting = contact->busy ? contact : waiting;
    }
    ctx->busy = waiting;
}

rte_status rte_warm(rte_ctx *ctx, rte_name to)
{
    rte_peer peer;
    rte_contact *contact = rte_describe(ctx, to, &peer) == RTE_OK ? rte_contact_of(ctx, to) : NULL;
    if (!contact)
        return ctx->error.status;
    rte_writer head = { 0 };
    rte_write_name(&head, to);
    rte_call_daemon(ctx, RTE_CALL_WARM, &head, (rte_bytes){ 0 });
    rte_channel_want(contact);
    return rte_progress(ctx);
}

/* Letters and losses */

void rte_contact_review(rte_contact *contact)
{
    if (!contact->bye || contact->gone || contact->in.in_use)
        return;
    rte_whereabouts known;
    bool existed = contact->open || rte_find_whereabouts(contact->ctx, contact->name, &known);
    contact->gone = existed || contact->bye != RTE_ENOROUTE ? RTE_ELOST : RTE_ENOROUTE;
    contact->pings = 0;
    rte_channel_close(&contact->in);
    rte_channel_close(&contact->out);
    rte_sends_lose(contact);
    rte_receives_lose(contact);
}

void rte_take_letter(rte_ctx *ctx, rte_reader *body, int fd)
{
    rte_letter letter = rte_read_letter(body);
    rte_reader fields = rte_reading(letter.fields);
    /* Once a letter has been dropped, the next would be taken for it. */
    rte_contact *contact = ctx->lost.status == RTE_ENOMEM ? NULL : rte_contact_of(ctx, letter.from);
    if (!contact) {
        rte_lose_daemon(ctx, RTE_ENOMEM, "out of memory");
    } else if (letter.kind == RTE_LETTER_START || letter.kind == RTE_LETTER_MORE) {
        contact->open = true;
        if (!rte_receives_take_bytes(contact, letter.kind, &fields))
            rte_lose_daemon(ctx, RTE_ENOMEM, "out of memory for a message");
    } else if (letter.kind == RTE_LETTER_CREDIT) {
        contact->credit += rte_read_u32(&fields);
        contact->told_of_queue = false;
    } else if (letter.kind == RTE_LETTER_QUEUE) {
        contact->has_queue = true;
    } else if (letter.kind == RTE_LETTER_OPEN) {
        contact->open = true;
    } else if (letter.kind == RTE_LETTER_PONG) {
        contact->pings -= contact->pings > 0;
    } else if (letter.kind == RTE_LETTER_BYE) {
        uint32_t why = rte_read_u32(&fields);
        contact->bye = why == RTE_ENOROUTE || why == RTE_ESYSTEM ? (rte_status)why : RTE_ELOST;
        rte_contact_review(contact);
    } else if (!contact->gone) {
        rte_channel_take_letter(contact, &letter, &fd);
    }
    rte_close(&fd);
}

static void ping_contact(rte_contact *contact)
{
    rte_contact_watch(contact);
    contact->pings++;
    rte_contact_write(contact, RTE_LETTER_PING, NULL, -1);
}

void rte_messages_recheck(rte_ctx *ctx)
{
    RTE_EACH(rte_contact, contact, &ctx->contacts)
        if (contact->watched && !contact->gone)
            ping_contact(contact);
}

/* Leaving */

static bool has_sent_all(const void *subject)
{
    const rte_contact *contact = subject;
    return contact->gone || (!contact->sends.first && !contact->pings &&
                             (!contact->out.link || !rte_link_backlog(contact->out.link)));
}

rte_status rte_messages_deliver(rte_ctx *ctx, const rte_group *group, int64_t deadline)
{
    /* Once our job is over its routes go, and letters for another must have arrived by then. */
    for (int round = 0; round < 2; round++)
        for (rte_contact *contact = ctx->contacts.first; contact; contact = contact->node.next) {
            if (group && rte_group_index(ctx, group, contact->name) == RTE_NONE)
                continue;
            if (rte_pump(ctx, has_sent_all, contact, deadline) != RTE_OK)
                return ctx->error.status;
            if (round == 0 && contact->sent_to && !contact->gone &&
                contact->name.job != ctx->self.name.job)
                ping_contact(contact);
        }
    return RTE_OK;
}

static void free_contact(rte_contact *contact)
{
    rte_channel_close(&contact->in);
    rte_channel_close(&contact->out);
    rte_table_remove(&contact->ctx->contacts_by_name,
                     (uint64_t[]){ contact->name.job, contact->name.rank }, 16);
    rte_list_remove(&contact->ctx->contacts, contact);
    free(contact);
}

void rte_contacts_sweep(rte_ctx *ctx)
{
    RTE_EACH(rte_contact, contact, &ctx->contacts)
        if (contact->gone && !contact->busy && !contact->unclaimed &&
            contact->name.job != ctx->self.name.job)
            free_contact(contact);
}

void rte_messages_clear(rte_ctx *ctx)
{
    rte_receives_clear(ctx);
    RTE_EACH(struct rte_request_entry, entry, &ctx->requests)
        rte_request_free(entry->request);
    RTE_EACH(rte_contact, contact, &ctx->contacts)
        free_contact(contact);
    rte_table_clear(&ctx->contacts_by_name, NULL);
}
