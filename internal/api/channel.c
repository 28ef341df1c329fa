/* channel.c - a socket from one process straight to another, once their traffic has earned it.
 *
 * The sender asks; the receiver offers one end of a socket pair or, from another host, a TCP
 * invitation. The sender's last letter the old way says that it has switched, and only then does
 * the receiver read the channel, so the order holds. If anything fails, letters just go on as
 * before.
 */
#include "internal/api/context.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

enum { MAX_CHANNELS = 64, CHANNEL_CALL_MS = 5000, CHANNEL_BUFFER = RTE_SEND_WINDOW };

static bool is_outgoing(const rte_channel *channel)
{
    return channel == &channel->contact->out;
}

void rte_channel_close(rte_channel *channel)
{
    rte_handshake_free(channel->handshake);
    channel->handshake = NULL;
    rte_link_free(channel->link);
    channel->link = NULL;
    if (channel->socket >= 0) /* a child of fork() may hold a copy */
        shutdown(channel->socket, is_outgoing(channel) ? SHUT_WR : SHUT_RD);
    rte_close(&channel->socket);
    channel->contact->ctx->channels[is_outgoing(channel)] -= channel->counted;
    channel->counted = false;
    channel->contact->ctx->sockets_changed = true;
}

/* Each pair gets one try in each direction. */
static bool may_try(rte_channel *channel)
{
    rte_contact *contact = channel->contact;
    uint32_t *count = &contact->ctx->channels[is_outgoing(channel)];
    if (channel->tried || *count >= MAX_CHANNELS ||
        RTE_FAMILY_OF(contact->name.job) != RTE_FAMILY_OF(contact->ctx->self.name.job))
        return false;
    (*count)++;
    return channel->tried = channel->counted = true;
}

static void on_channel_letter(void *context, const rte_message *message)
{
    const rte_channel *channel = context;
    rte_reader body = rte_reading(message->head);
    rte_take_letter(channel->contact->ctx, &body, -1);
}

/* Letters may be lost, though both processes live. No daemon knows, so we tell the other. */
static void cut_off(rte_contact *contact)
{
    rte_writer fields = rte_body_of(RTE_ESYSTEM);
    rte_contact_write(contact, RTE_LETTER_BYE, &fields, -1);
    contact->bye = RTE_ESYSTEM;
}

/* The other process has left, or else the connection has failed. */
static void on_channel_broken(void *context, int error)
{
    rte_channel *channel = context;
    if (error == ENOMEM) /* the fault is ours */
        rte_lose_daemon(channel->contact->ctx, RTE_ENOMEM, "out of memory");
    rte_channel_close(channel);
    if (!is_outgoing(channel)) {
        /* Credit may still come the old way; its daemon says the rest. */
        channel->in_use = false;
    } else {
        rte_contact_watch(channel->contact);
    }
    /* A receiver may leave with a reset. A sender has nothing unread, so it never does. */
    if (error && !(is_outgoing(channel) && (error == EPIPE || error == ECONNRESET)))
        cut_off(channel->contact);
    rte_contact_review(channel->contact);
}

static bool use_socket(rte_channel *channel, int socket)
{
    channel->socket = socket;
    rte_handshake_free(channel->handshake);
    channel->handshake = NULL;
    if (socket >= 0)
        channel->link =
            rte_link_new(channel->contact->ctx->base,
                         (rte_link_owner){ on_channel_letter, on_channel_broken, channel });
    channel->contact->ctx->sockets_changed = true;
    return channel->link;
}

/* The sender's side */

void rte_channel_want(rte_contact *contact)
{
    if (!rte_same_name(contact->name, contact->ctx->self.name) && may_try(&contact->out))
        rte_contact_write(contact, RTE_LETTER_ASK_CHANNEL, NULL, -1);
}

static void on_channel_reached(void *context, int socket)
{
    rte_channel *channel = context;
    channel->in_use = use_socket(channel, socket);
    if (channel->in_use)
        rte_link_write_to(channel->link, socket);
    else
        rte_channel_close(channel);
    rte_writer fields = rte_body_of(channel->in_use);
    rte_contact_write(channel->contact, RTE_LETTER_USE_CHANNEL, &fields, -1);
}

static void take_offer(rte_channel *channel, rte_reader *fields, int *fd)
{
    rte_ctx *ctx = channel->contact->ctx;
    const char *text = rte_read_optional_string(fields);
    rte_invitation invitation;
    if (!channel->counted || channel->handshake || channel->link)
        return;
    if (text && rte_invitation_parse(text, &invitation))
        channel->handshake = rte_handshake_call(ctx->base, &invitation, CHANNEL_CALL_MS,
                                                on_channel_reached, channel);
    ctx->sockets_changed = true;
    if (channel->handshake)
        return;
    on_channel_reached(channel, *fd);
    *fd = -1;
}

/* The receiver's side */

static void on_channel_called(void *context, int socket)
{
    if (!use_socket(context, socket))
        rte_lose_daemon(((rte_channel *)context)->contact->ctx, RTE_ENOMEM, "out of memory");
}

static bool is_on_our_host(const rte_contact *contact)
{
    rte_whereabouts there;
    return rte_find_whereabouts(contact->ctx, contact->name, &there) &&
           strcmp(there.peer.host, contact->ctx->self.host) == 0;
}

static void make_offer(rte_channel *channel)
{
    rte_ctx *ctx = channel->contact->ctx;
    int pair[2] = { -1, -1 };
    rte_invitation invitation;
    char text[RTE_INVITATION_SIZE];
    if (!may_try(channel)) {
        /* An offer of nothing tells the sender to stop hoping. */
    } else if (!is_on_our_host(channel->contact)) {
        if (ctx->may_use_tcp)
            channel->handshake =
                rte_handshake_listen(ctx->base, &invitation, on_channel_called, channel);
    } else if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) == 0) {
        setsockopt(pair[1], SOL_SOCKET, SO_SNDBUF, &(int){ CHANNEL_BUFFER }, sizeof(int));
        on_channel_called(channel, pair[0]);
    }
    ctx->sockets_changed = true;
    rte_writer fields = { 0 };
    rte_write_string(&fields, channel->handshake ? rte_invitation_text(&invitation, text) : NULL);
    rte_contact_write(channel->contact, RTE_LETTER_OFFER_CHANNEL, &fields, pair[1]);
    rte_close(&pair[1]);
}

void rte_channel_take_letter(rte_contact *contact, const rte_letter *letter, int *fd)
{
    rte_reader fields = rte_reading(letter->fields);
    rte_channel *in = &contact->in;
    if (letter->kind == RTE_LETTER_ASK_CHANNEL && !in->tried) {
        make_offer(in);
    } else if (letter->kind == RTE_LETTER_OFFER_CHANNEL) {
        take_offer(&contact->out, &fields, fd);
    } else if (letter->kind == RTE_LETTER_USE_CHANNEL && !in->in_use) {
        in->in_use = rte_read_u32(&fields) && in->link;
        if (in->in_use)
            rte_link_read_from(in->link, in->socket);
        else
            rte_channel_close(in);
    }
}
