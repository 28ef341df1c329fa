/* receive.c - matches the messages that arrive with receives, and repays their senders' credit.
 *
 * Credit is repaid when the bytes have been claimed, or when what we wait for may be behind them:
 * we have named that sender, or would take anyone's message and that sender has more in its queue.
 */
#include "internal/api/context.h"

#include <stdlib.h>
#include <string.h>

#define ANY_USER_TAG ((uint64_t)RTE_ANY_TAG)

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
    request->note.peer = message->from->name;
    request->note.number = (uint32_t)message->tag;
    request->size = message->size;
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
    if (receive->buffer && message->bytes)
        memcpy(receive->buffer, message->bytes, message->received);
    free(message->bytes);
    message->bytes = NULL;
    message->from->unclaimed -= message->cost;
    message->cost = 0;
    rte_contact_mark_busy(message->from);
    message->taker = receive;
    receive->arrival = message;
    rte_request_queue(request, NULL);
    return true;
}

/* Finds a message a taker, or else memory of its own. */
static bool place_arrival(arrival *message, const uint8_t *so_far)
{
    rte_ctx *ctx = message->from->ctx;
    if (so_far && !(message->bytes = malloc(message->size)))
        return false;
    if (so_far)
        memcpy(message->bytes, so_far, message->received);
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
        rte_fail_for_contact(&receive->request, receive->from);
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
    receive->request.note = (rte_wait_note){ RTE_IN_RECEIVE, RTE_NO_SERIES, (uint32_t)wanted->tag,
                                             contact ? from : (rte_name){ 0 } };
    receive->from = contact;
    RTE_EACH(arrival, message, &ctx->arrivals)
        if (!message->taker && is_match(receive, message)) {
            if (message->received < message->size)
                rte_contact_watch(message->from);
            if (offer_arrival(message, receive))
                hand_over_if_whole(message);
            return &receive->request;
        }
    rte_request_queue(&receive->request, &ctx->receives);
    if (contact)
        rte_contact_watch(contact);
    fail_if_hopeless(receive);
    return &receive->request;
}

rte_request *rte_receive_own(rte_ctx *ctx, rte_name from, uint64_t tag)
{
    return start_receive(ctx, from, &(receive_request){ .tag = tag, .mode = INTO_OWN });
}

bool rte_receives_take_bytes(rte_contact *contact, rte_letter_kind kind, rte_reader *fields)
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
    size_t cost = piece.size + RTE_LETTER_COST;
    contact->unrepaid += cost;
    contact->unclaimed += message->taker ? 0 : cost;
    message->cost += message->taker ? 0 : cost;
    rte_contact_mark_busy(contact);
    if (message->received < message->size || contact->name.job != contact->ctx->self.name.job)
        rte_contact_watch(contact);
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

void rte_receives_repay(rte_contact *contact)
{
    if (contact->unrepaid < RTE_WORTH_REPAYING || contact->gone)
        return;
    size_t due = contact->unrepaid;
    if (contact->unclaimed && !is_waited_for(contact))
        due -= RTE_MIN(contact->unclaimed, due);
    if (due < RTE_WORTH_REPAYING)
        return;
    contact->unrepaid -= due;
    contact->has_queue = false;
    uint8_t count[4];
    rte_store_u32(count, (uint32_t)due);
    bool channel_is_free =
        rte_contact_link(contact) && !rte_link_backlog(rte_contact_link(contact));
    rte_link *link = channel_is_free ? rte_contact_link(contact) : contact->ctx->link;
    rte_contact_write_on(contact, link, RTE_CALL_POST, RTE_LETTER_CREDIT,
                         (rte_bytes){ count, sizeof count }, (rte_bytes){ 0 });
}

/* Losses */

static void fail_hopeless_receives(rte_ctx *ctx)
{
    RTE_EACH(rte_request, request, &ctx->receives)
        fail_if_hopeless((receive_request *)request);
}

void rte_receives_lose(rte_contact *contact)
{
    receive_request *taker = contact->arriving ? contact->arriving->taker : NULL;
    if (contact->arriving)
        free_arrival(contact->arriving);
    if (taker)
        rte_fail_for_contact(&taker->request, contact);
    fail_hopeless_receives(contact->ctx);
}

void rte_messages_take_death(rte_ctx *ctx, uint32_t rank)
{
    ctx->first_death = rank;
    fail_hopeless_receives(ctx);
}

void rte_receives_clear(rte_ctx *ctx)
{
    RTE_EACH(arrival, message, &ctx->arrivals)
        free_arrival(message);
}

/* The calls */

rte_status rte_receive(rte_ctx *ctx, rte_name from, uint32_t tag, void *buffer, size_t room,
                       rte_envelope *envelope, rte_request **later)
{
    if (rte_check_message(ctx, tag, true, buffer, room) != RTE_OK)
        return RTE_EINVAL;
    receive_request wanted = { .tag = tag, .buffer = buffer, .room = room, .envelope = envelope };
    return rte_request_settle(ctx, start_receive(ctx, from, &wanted), later);
}

rte_status rte_probe(rte_ctx *ctx, rte_name from, uint32_t tag, rte_envelope *envelope,
                     rte_request **later)
{
    if (rte_check_message(ctx, tag, true, NULL, 0) != RTE_OK)
        return RTE_EINVAL;
    receive_request wanted = { .tag = tag, .mode = PROBE_ONLY, .envelope = envelope };
    return rte_request_settle(ctx, start_receive(ctx, from, &wanted), later);
}
