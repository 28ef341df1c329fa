/* send.c - cuts messages into letters of bounded size, and sends them on the receiver's credit. */
#include "internal/api/context.h"

enum {
    LETTER_BYTES = 120 * 1024, /* fits one frame, with every header */
    TRAFFIC_WORTH_A_CHANNEL = 16
};

typedef struct send_request {
    rte_request request;
    uint64_t tag;
    rte_bytes rest;
    bool started;
} send_request;

rte_link *rte_contact_link(const rte_contact *contact)
{
    return contact->out.in_use ? contact->out.link : contact->ctx->link;
}

static void send_next_letter(rte_contact *contact, send_request *send)
{
    rte_bytes piece = { send->rest.data, RTE_MIN(send->rest.size, (size_t)LETTER_BYTES) };
    uint8_t start[16];
    rte_store_u64(start, send->tag);
    rte_store_u64(start + 8, send->rest.size);
    rte_contact_write_on(contact, rte_contact_link(contact), RTE_CALL_POST,
                         send->started ? RTE_LETTER_MORE : RTE_LETTER_START,
                         (rte_bytes){ start, send->started ? 0 : sizeof start }, piece);
    send->started = contact->sent_to = true;
    if (piece.size)
        send->rest =
            (rte_bytes){ (const char *)piece.data + piece.size, send->rest.size - piece.size };
    contact->credit -= (int64_t)piece.size + RTE_LETTER_COST;
    contact->traffic += 1 + (uint32_t)(piece.size / 16384);
    if (contact->traffic >= TRAFFIC_WORTH_A_CHANNEL)
        rte_channel_want(contact);
}

/* A send is complete only once the kernel has it all, since nothing moves between our calls. */
void rte_sends_advance(rte_contact *contact)
{
    for (send_request *send; (send = contact->sends.first) && rte_contact_link(contact) &&
                             !rte_link_backlog(rte_contact_link(contact));) {
        if (contact->ctx->lost.status == RTE_ENOMEM) /* the last letter may not have gone */
            break;
        if (send->started && send->rest.size == 0)
            rte_request_complete(&send->request);
        else if (contact->open && contact->credit > 0)
            send_next_letter(contact, send);
        else
            break;
    }
    if (contact->sends.first)
        rte_contact_watch(contact);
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
    send->request.note = (rte_wait_note){ RTE_IN_SEND, RTE_NO_SERIES, (uint32_t)tag, to };
    send->request.size = bytes.size;
    send->tag = tag;
    send->rest = bytes;
    rte_request_queue(&send->request, &contact->sends);
    rte_contact_mark_busy(contact);
    if (contact->gone)
        rte_fail_for_contact(&send->request, contact);
    return &send->request;
}

void rte_sends_lose(rte_contact *contact)
{
    /* A receiver may take all of a message, and leave, before its sender has noticed. */
    for (send_request *send; (send = contact->sends.first);)
        if (send->started && send->rest.size == 0)
            rte_request_complete(&send->request);
        else
            rte_fail_for_contact(&send->request, contact);
}

rte_status rte_send(rte_ctx *ctx, rte_name to, uint32_t tag, const void *data, size_t size,
                    rte_request **later)
{
    if (rte_check_message(ctx, tag, false, data, size) != RTE_OK)
        return RTE_EINVAL;
    return rte_request_settle(ctx, rte_send_borrowed(ctx, to, tag, (rte_bytes){ data, size }),
                              later);
}
