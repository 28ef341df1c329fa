/* api_messages.c - tagged messages between processes: cutting, matching and credit.
 *
 * A message travels as letters of bounded size, on credit from its receiver. Credit is repaid when
 * the bytes have been claimed, or when what the receiver waits for may be behind them: it has named
 * that sender, or it would take anyone's message and that sender has more in its queue.
 */
#include "internal/context.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    LETTER_BYTES = 120 * 1024, /* fits one frame, with every header */
    LETTER_COST = 64,          /* so that empty messages cost something too */
    WORTH_REPAYING = RTE_SEND_WINDOW / 4,
    TRAFFIC_WORTH_A_CHANNEL = 16
};

#define ANY_USER_TAG ((uint64_t)RTE_ANY_TAG)

typedef struct send_request {
    rte_request request;
    uint64_t tag;
    rte_bytes rest;
    bool started;
} send_request;

typedef struct receive_request {
    rte_request request;
    rte_contact *from; /* NULL: anyone */
    uint64_t tag;
    enum { INTO_BUFFER, INTO_OWN, PROBE_ONLY } mode;
    uint8_t *buffer;
    size_t room;
    rte_envelope *envelope;
    struct rte_arrival *arrival; /* the one that it is being filled from */
} receive_request;

/* A message that has begun to come, and has not been handed over. */
typedef struct rte_arrival {
    rte_node node;
    rte_contact *from;
    uint64_t tag;
    size_t size, received, cost;
    uint8_t *bytes;         /* while it is unclaimed */
    receive_request *taker; /* once it is claimed */
} arrival;

/* Contacts */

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

static void mark_busy(rte_contact *contact)
{
    if (contact->busy)
        return;
    contact->busy = true;
    contact->next_busy = contact->ctx->busy;
    contact->ctx->busy = contact;
}

static void write_letter(rte_contact *contact, rte_link *link, rte_call call, rte_letter_kind kind,
                         rte_bytes fields, rte_bytes data)
{
    rte_writer head = { 0 };
    rte_write_letterhead(&head,
                         &(rte_letter){ contact->ctx->self.name, contact->name, kind, { 0 } });
    rte_write_raw(&head, fields.data, fields.size);
    if (!rte_call_send(link, call, &head, data))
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
    write_letter(contact, ctx->link, fd < 0 ? RTE_CALL_POST : RTE_CALL_POST_WITH_FD, kind,
                 rte_written(fields), (rte_bytes){ 0 });
    rte_writer_clear(fields);
}

/* Whoever waits for a process must hear if it goes. */
static void watch_contact(rte_contact *contact)
{
    if (!contact->watched && !contact->gone)
        rte_contact_write(contact, RTE_LETTER_WATCH, NULL, -1);
    contact->watched = true;
}

static void fail_for_contact(rte_request *request, const rte_contact *contact)
{
    const char *fate = contact->gone == RTE_ELOST ? "has ended" : "does not exist, or has ended";
    if (contact->name.job == contact->ctx->self.name.job)
        rte_request_fail(request, contact->gone, "rank %u %s", contact->name.rank, fate);
    else
        rte_request_fail(request, contact->gone, "rank %u of job %" PRIx64 " %s",
                         contact->name.rank, contact->name.job, fate);
}

/* Sending */

static rte_link *link_to(const rte_contact *contact)
{
    return contact->out.in_use ? contact->out.link : contact->ctx->link;
}

static void send_next_letter(rte_contact *contact, send_request *send)
{
    rte_bytes piece = { send->rest.data, RTE_MIN(send->rest.size, (size_t)LETTER_BYTES) };
    uint8_t start[16];
    rte_store_u64(start, send->tag);
    rte_store_u64(start + 8, send->rest.size);
    write_letter(contact, link_to(contact), RTE_CALL_POST,
                 send->started ? RTE_LETTER_MORE : RTE_LETTER_START,
                 (rte_bytes){ start, send->started ? 0 : sizeof start }, piece);
    send->started = contact->sent_to = true;
    if (piece.size)
        send->rest =
            (rte_bytes){ (const char *)piece.data + piece.size, send->rest.size - piece.size };
    contact->credit -= (int64_t)piece.size + LETTER_COST;
    contact->traffic += 1 + (uint32_t)(piece.size / 16384);
    if (contact->traffic >= TRAFFIC_WORTH_A_CHANNEL)
        rte_channel_want(contact);
}

/* A send is complete only once the kernel has it all, since nothing moves between our calls. */
static void advance_sends(rte_contact *contact)
{
    for (send_request *send; (send = contact->sends.first) && link_to(contact) &&
                             !rte_link_backlog(link_to(contact));) {
        if (send->started && send->rest.size == 0)
            rte_request_complete(&send->request);
        else if (contact->open && contact->credit > 0)
            send_next_letter(contact, send);
        else
            break;
    }
    if (contact->sends.first)
        watch_contact(contact);
    if (contact->sends.first != contact->sends.last && contact->credit <= 0 &&
        !contact->told_of_queue) {
        contact->told_of_queue = true;
        rte_contact_write(contact, RTE_LETTER_QUEUE, NULL, -1);
    }
}

static bool let_go_of_send(rte_request *request)
{
    send_request *send = (send_request *)request;
    if (request->done || !send->started)
        return false;
    rte_writer copy = { 0 };
    rte_write_raw(&copy, send->rest.data, send->rest.size);
    if (copy.failed) /* half a message would spoil all that follow it */
        rte_lose_daemon(request->ctx, RTE_ENOMEM, "out of memory");
    rte_writer_clear(&request->own);
    request->own = copy;
    send->rest = rte_written(&copy);
    return true;
}

rte_request *rte_send_borrowed(rte_ctx *ctx, rte_name to, uint64_t tag, rte_bytes bytes)
{
    rte_contact *contact = rte_contact_of(ctx, to);
    send_request *send = contact ? rte_request_new(ctx, sizeof *send) : NULL;
    if (!send)
        return NULL;
    send->request.let_go = let_go_of_send;
    send->tag = tag;
    send->rest = bytes;
    rte_request_queue(&send->request, &contact->sends);
    mark_busy(contact);
    if (contact->gone)
        fail_for_contact(&send->request, contact);
    return &send->request;
}

/* Receiving */

static bool is_match(const receive_request *receive, const arrival *message)
{
    return (!receive->from || receive->from == message->from) &&
           (receive->tag == ANY_USER_TAG ? message->tag <= RTE_MAX_TAG
                                         : receive->tag == message->tag);
}

static void free_arrival(arrival *message)
{
    rte_contact *from = message->from;
    rte_list_remove(&from->ctx->arrivals, message);
    from->unclaimed -= message->cost;
    if (from->arriving == message)
        from->arriving = NULL;
    if (message->taker)
        message->taker->arrival = NULL;
    free(message->bytes);
    free(message);
}

static void hand_over_if_whole(arrival *message)
{
    receive_request *taker = message->taker;
    if (message->received < message->size)
        return;
    if (message->from->arriving == message)
        message->from->arriving = NULL;
    if (!taker)
        return;
    free_arrival(message);
    rte_request_complete(&taker->request);
}

/* Shows a message to a receive that matches it. Returns whether the receive has claimed it. */
static bool offer_arrival(arrival *message, receive_request *receive)
{
    rte_request *request = &receive->request;
    if (receive->envelope)
        *receive->envelope =
            (rte_envelope){ message->from->name, (uint32_t)message->tag, message->size };
    if (receive->mode == INTO_OWN) {
        receive->buffer = rte_writer_reserve(&request->own, message->size);
        receive->room = request->own.size = receive->buffer ? message->size : 0;
    }
    if (receive->mode == PROBE_ONLY) {
        rte_request_complete(request);
        return false;
    }
    if (message->size > receive->room) {
        rte_request_fail(request, receive->mode == INTO_OWN ? RTE_ENOMEM : RTE_EINVAL,
                         "there is no room for a message of %zu bytes", message->size);
        return false;
    }
    if (message->received)
        memcpy(receive->buffer, message->bytes, message->received);
    free(message->bytes);
    message->bytes = NULL;
    message->from->unclaimed -= message->cost;
    message->cost = 0;
    mark_busy(message->from);
    message->taker = receive;
    receive->arrival = message;
    rte_request_queue(request, NULL);
    return true;
}

/* Finds a message a taker, or else memory of its own. */
static bool place_arrival(arrival *message, const uint8_t *so_far)
{
    rte_ctx *ctx = message->from->ctx;
    message->bytes = message->received ? malloc(message->size) : NULL;
    if (message->bytes)
        memcpy(message->bytes, so_far, message->received);
    else if (message->received)
        return false;
    /* A receive that completes may start others, so each offer begins the search again. */
    for (receive_request *receive = ctx->receives.first; receive && !message->taker;) {
        bool matches = is_match(receive, message);
        if (matches)
            offer_arrival(message, receive);
        receive = matches ? ctx->receives.first : receive->request.node.next;
    }
    if (!message->taker && !message->bytes)
        message->bytes = malloc(message->size + !message->size);
    return message->taker || message->bytes;
}

static bool let_go_of_receive(rte_request *request)
{
    receive_request *receive = (receive_request *)request;
    arrival *message = receive->arrival;
    rte_request_queue(request, NULL);
    if (message) { /* the message goes back to waiting, with what has come of it */
        message->taker = NULL;
        if (!place_arrival(message, receive->buffer))
            rte_lose_daemon(request->ctx, RTE_ENOMEM, "out of memory");
    }
    return false;
}

static void fail_if_hopeless(receive_request *receive)
{
    rte_ctx *ctx = receive->request.ctx;
    if (receive->from && receive->from->gone)
        fail_for_contact(&receive->request, receive->from);
    else if (!receive->from && ctx->first_death != RTE_NONE)
        rte_request_fail(&receive->request, RTE_ELOST, "rank %u has failed", ctx->first_death);
}

static rte_request *start_receive(rte_ctx *ctx, rte_name from, const receive_request *wanted)
{
    rte_contact *contact = from.rank == RTE_ANY_RANK ? NULL : rte_contact_of(ctx, from);
    receive_request *receive =
        contact || from.rank == RTE_ANY_RANK ? rte_request_new(ctx, sizeof *receive) : NULL;
    if (!receive)
        return NULL;
    rte_request request = receive->request;
    *receive = *wanted;
    receive->request = request;
    receive->request.let_go = let_go_of_receive;
    receive->from = contact;
    RTE_EACH(arrival, message, &ctx->arrivals)
        if (!message->taker && is_match(receive, message)) {
            if (message->received < message->size)
                watch_contact(message->from);
            if (offer_arrival(message, receive))
                hand_over_if_whole(message);
            return &receive->request;
        }
    rte_request_queue(&receive->request, &ctx->receives);
    if (contact)
        watch_contact(contact);
    fail_if_hopeless(receive);
    return &receive->request;
}

rte_request *rte_receive_own(rte_ctx *ctx, rte_name from, uint64_t tag)
{
    return start_receive(ctx, from, &(receive_request){ .tag = tag, .mode = INTO_OWN });
}

static bool take_message_bytes(rte_contact *contact, rte_letter_kind kind, rte_reader *fields)
{
    if (kind == RTE_LETTER_START && !contact->arriving) {
        uint64_t tag = rte_read_u64(fields), size = rte_read_u64(fields);
        arrival *message = size <= SIZE_MAX / 2 ? malloc(sizeof *message) : NULL;
        if (!message)
            return false;
        *message = (arrival){ .from = contact, .tag = tag, .size = (size_t)size };
        rte_list_append(&contact->ctx->arrivals, message);
        contact->arriving = message;
        if (!place_arrival(message, NULL))
            return false;
    }
    arrival *message = contact->arriving;
    rte_bytes piece = rte_read_rest(fields);
    if (!message || piece.size > message->size - message->received)
        return true; /* its sender has been given up */
    if (piece.size)
        memcpy((message->taker ? message->taker->buffer : message->bytes) + message->received,
               piece.data, piece.size);
    message->received += piece.size;
    size_t cost = piece.size + LETTER_COST;
    contact->unrepaid += cost;
    contact->unclaimed += message->taker ? 0 : cost;
    message->cost += message->taker ? 0 : cost;
    mark_busy(contact);
    if (message->received < message->size || contact->name.job != contact->ctx->self.name.job)
        watch_contact(contact);
    hand_over_if_whole(message);
    return true;
}

/* Credit */

static bool is_waited_for(const rte_contact *contact)
{
    for (const receive_request *receive = contact->ctx->receives.first; receive;
         receive = receive->request.node.next)
        if (receive->from ? receive->from == contact : contact->has_queue)
            return true;
    if (contact->arriving && contact->arriving->taker)
        return true;
    /* Two that both send before they receive would otherwise wait for each other. */
    return contact->sends.first || contact->ctx->leaving;
}

static void repay_contact(rte_contact *contact)
{
    if (contact->unrepaid < WORTH_REPAYING || contact->gone)
        return;
    size_t due = contact->unrepaid;
    if (contact->unclaimed && !is_waited_for(contact))
        due -= RTE_MIN(contact->unclaimed, due);
    if (due < WORTH_REPAYING)
        return;
    contact->unrepaid -= due;
    contact->has_queue = false;
    uint8_t count[4];
    rte_store_u32(count, (uint32_t)due);
    bool channel_is_free = link_to(contact) && !rte_link_backlog(link_to(contact));
    rte_link *link = channel_is_free ? link_to(contact) : contact->ctx->link;
    write_letter(contact, link, RTE_CALL_POST, RTE_LETTER_CREDIT,
                 (rte_bytes){ count, sizeof count }, (rte_bytes){ 0 });
}

void rte_messages_advance(rte_ctx *ctx)
{
    rte_contact *waiting = NULL; /* those that stay busy */
    for (rte_contact *contact; (contact = ctx->busy);) {
        ctx->busy = contact->next_busy;
        advance_sends(contact);
        repay_contact(contact);
        contact->busy =
            contact->sends.first || (contact->unrepaid >= WORTH_REPAYING && !contact->gone);
        contact->next_busy = waiting;
        waiting = contact->busy ? contact : waiting;
    }
    ctx->busy = waiting;
}

/* Letters and losses */

static void fail_hopeless_receives(rte_ctx *ctx)
{
    RTE_EACH(rte_request, request, &ctx->receives)
        fail_if_hopeless((receive_request *)request);
}

void rte_contact_review(rte_contact *contact)
{
    if (!contact->bye || contact->gone || contact->in.in_use)
        return;
    rte_whereabouts known;
    bool existed = contact->open || rte_find_whereabouts(contact->ctx, contact->name, &known);
    contact->gone = existed ? RTE_ELOST : contact->bye;
    contact->pings = 0;
    rte_channel_close(&contact->in);
    rte_channel_close(&contact->out);
    receive_request *taker = contact->arriving ? contact->arriving->taker : NULL;
    if (contact->arriving)
        free_arrival(contact->arriving);
    if (taker)
        fail_for_contact(&taker->request, contact);
    /* A receiver may take all of a message, and leave, before its sender has noticed. */
    for (send_request *send; (send = contact->sends.first);)
        if (send->started && send->rest.size == 0)
            rte_request_complete(&send->request);
        else
            fail_for_contact(&send->request, contact);
    fail_hopeless_receives(contact->ctx);
}

void rte_take_letter(rte_ctx *ctx, rte_reader *body, int fd)
{
    rte_letter letter = rte_read_letter(body);
    rte_reader fields = rte_reading(letter.fields);
    rte_contact *contact = rte_contact_of(ctx, letter.from);
    if (!contact) {
        rte_lose_daemon(ctx, RTE_ENOMEM, "out of memory");
    } else if (letter.kind == RTE_LETTER_START || letter.kind == RTE_LETTER_MORE) {
        contact->open = true;
        if (!take_message_bytes(contact, letter.kind, &fields))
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
        contact->bye = rte_read_u32(&fields) == RTE_ENOROUTE ? RTE_ENOROUTE : RTE_ELOST;
        rte_contact_review(contact);
    } else if (!contact->gone) {
        rte_channel_take_letter(contact, &letter, &fd);
    }
    rte_close(&fd);
}

void rte_messages_take_death(rte_ctx *ctx, uint32_t rank)
{
    ctx->first_death = rank;
    fail_hopeless_receives(ctx);
}

static void ping_contact(rte_contact *contact)
{
    watch_contact(contact);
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
    RTE_EACH(arrival, message, &ctx->arrivals)
        free_arrival(message);
    RTE_EACH(struct rte_request_entry, entry, &ctx->requests)
        rte_request_free(entry->request);
    RTE_EACH(rte_contact, contact, &ctx->contacts)
        free_contact(contact);
    rte_table_clear(&ctx->contacts_by_name, NULL);
}

/* The calls */

static rte_status check_message(rte_ctx *ctx, uint32_t tag, bool may_be_any, const void *data,
                                size_t size)
{
    if (tag > RTE_MAX_TAG && !(may_be_any && tag == RTE_ANY_TAG))
        return rte_fail(&ctx->error, RTE_EINVAL, "a tag is at most %" PRIu32, RTE_MAX_TAG);
    return size && !data ? rte_fail(&ctx->error, RTE_EINVAL, "the buffer is NULL") : RTE_OK;
}

rte_status rte_send(rte_ctx *ctx, rte_name to, uint32_t tag, const void *data, size_t size,
                    rte_request **later)
{
    if (check_message(ctx, tag, false, data, size) != RTE_OK)
        return RTE_EINVAL;
    return rte_request_settle(ctx, rte_send_borrowed(ctx, to, tag, (rte_bytes){ data, size }),
                              later);
}

rte_status rte_receive(rte_ctx *ctx, rte_name from, uint32_t tag, void *buffer, size_t room,
                       rte_envelope *envelope, rte_request **later)
{
    if (check_message(ctx, tag, true, buffer, room) != RTE_OK)
        return RTE_EINVAL;
    receive_request wanted = { .tag = tag, .buffer = buffer, .room = room, .envelope = envelope };
    return rte_request_settle(ctx, start_receive(ctx, from, &wanted), later);
}

rte_status rte_probe(rte_ctx *ctx, rte_name from, uint32_t tag, rte_envelope *envelope,
                     rte_request **later)
{
    if (check_message(ctx, tag, true, NULL, 0) != RTE_OK)
        return RTE_EINVAL;
    receive_request wanted = { .tag = tag, .mode = PROBE_ONLY, .envelope = envelope };
    return rte_request_settle(ctx, start_receive(ctx, from, &wanted), later);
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
