/* pmi_socket.c - the server's end of one rank's PMI socket.
 *
 * PMI costs what its context switches cost. On Linux, taking bytes out of a stream socket wakes the
 * sender even though it waits for the reply, not for room. So we only peek at requests, and take
 * them out now and then, just after a reply has woken the sender anyway.
 */
#include "internal/pmi/pmi_socket.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

enum { PMI_READ_SIZE = 2048, MOST_PEEKED = 512 };

void rte_pmi_socket_close(rte_pmi_socket *socket)
{
    rte_turn_end(&socket->turn);
    rte_watch_stop(&socket->readable);
    rte_watch_stop(&socket->writable);
    rte_watch_stop(&socket->next_turn);
    rte_close(&socket->fd);
    rte_writer_clear(&socket->unsent);
    if (!socket->serving)
        rte_writer_clear(&socket->input);
}

static void discard_peeked(rte_pmi_socket *socket)
{
    char bytes[MOST_PEEKED + PMI_READ_SIZE];
    for (ssize_t size = 1; socket->peeked > 0 && size > 0;
         socket->peeked -= (size_t)RTE_MAX(size, 0))
        size = recv(socket->fd, bytes, RTE_MIN(socket->peeked, sizeof bytes), MSG_DONTWAIT);
}

static void read_requests(rte_pmi_socket *socket)
{
    if (socket->mode == RTE_PMI_UNREAD)
        socket->mode =
            setsockopt(socket->fd, SOL_SOCKET, SO_PEEK_OFF, &(int){ 0 }, sizeof(int)) == 0
                ? RTE_PMI_PEEKING
                : RTE_PMI_READING;
    bool peeking = socket->mode == RTE_PMI_PEEKING;
    char bytes[PMI_READ_SIZE];
    ssize_t size = recv(socket->fd, bytes, sizeof bytes, MSG_DONTWAIT | (peeking ? MSG_PEEK : 0));
    socket->more_to_read = size == sizeof bytes;
    if (size > 0) {
        socket->peeked += peeking ? (size_t)size : 0;
        rte_write_raw(&socket->input, bytes, (size_t)size);
        if (bytes[size - 1] != (socket->version == RTE_PMI_1 ? '\n' : ';'))
            discard_peeked(socket); /* the sender may need the room to finish */
    }
    if (size == 0 || (size < 0 && errno != EAGAIN) || socket->input.failed ||
        socket->input.size > RTE_PMI_LONGEST_REQUEST)
        rte_pmi_socket_close(socket);
}

/* A thread or a signal handler may abort while the rank waits in a barrier. */
static bool may_serve_next(const rte_pmi_socket *socket)
{
    static const char abort[] = "cmd=abort";
    size_t start = RTE_MIN(socket->input.size, 2 * sizeof abort);
    return socket->fd >= 0 && !socket->unsent.size &&
           (!socket->awaiting_reply ||
            (start && memmem(socket->input.data, start, abort, strlen(abort))));
}

/* Returns false if it stopped only to give other sockets a turn. */
static bool serve_for_a_while(rte_pmi_socket *socket)
{
    for (int steps = 0; may_serve_next(socket); steps++) {
        /* A program that died in PMI-2 may be followed by another, which begins in PMI-1. */
        if (socket->version != RTE_PMI_1 && socket->input.size && socket->input.data[0] == 'c')
            socket->version = RTE_PMI_1;
        size_t length = rte_pmi_message_length(socket->version, rte_written(&socket->input));
        if (length == 0 && !socket->more_to_read)
            break;
        if (steps == 64)
            return false;
        if (length == 0) {
            discard_peeked(socket);
            read_requests(socket);
            continue;
        }
        socket->input.data[length - 1] = '\0';
        socket->awaiting_reply = socket->serving = true;
        socket->serve(socket->context, (char *)socket->input.data);
        socket->serving = false;
        rte_writer_drop(&socket->input, length);
    }
    return true;
}

static void look_for_requests(rte_pmi_socket *socket)
{
    socket->more_to_read = true;
    if (socket->fd >= 0 && !socket->unsent.size && !socket->input.size)
        read_requests(socket);
}

/* The event is edge-triggered, since what we have peeked at keeps the socket readable. */
static void on_pmi_readable(void *context)
{
    rte_pmi_socket *socket = context;
    if (!rte_turn_take(&socket->turn))
        return;
    look_for_requests(socket);
    if (!serve_for_a_while(socket) && !rte_watch_after(&socket->next_turn, 0))
        rte_pmi_socket_close(socket);
    if (socket->awaiting_reply)
        rte_turn_end(&socket->turn);
}

static void send_reply(rte_pmi_socket *socket, const void *text, size_t size)
{
    ssize_t sent = size ? send(socket->fd, text, size, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
    /* If the rank has gone, what else it said before that still counts. */
    size_t gone = sent >= 0 ? (size_t)sent : errno == EAGAIN ? 0 : size;
    if (text == socket->unsent.data)
        rte_writer_drop(&socket->unsent, gone);
    else
        rte_write_raw(&socket->unsent, (const char *)text + gone, size - gone);
    if (socket->peeked >= MOST_PEEKED)
        discard_peeked(socket);
    if (socket->unsent.failed || (socket->unsent.size && !rte_watch_start(&socket->writable)))
        rte_pmi_socket_close(socket);
    else if (!socket->serving && (socket->more_to_read || socket->input.size))
        rte_watch_soon(&socket->readable);
}

static void on_pmi_writable(void *context)
{
    rte_pmi_socket *socket = context;
    send_reply(socket, socket->unsent.data, socket->unsent.size);
}

void rte_pmi_reply(rte_pmi_socket *socket, const rte_pmi_line *reply)
{
    char message[RTE_PMI_MESSAGE_MAX];
    size_t size = reply ? rte_pmi_join(socket->version, reply, message) : 0;
    socket->awaiting_reply = false;
    if (reply && size == 0) /* the rank must not wait for what cannot be said */
        rte_pmi_socket_close(socket);
    if (socket->fd >= 0)
        send_reply(socket, message, size);
}

bool rte_pmi_socket_open(rte_pmi_socket *socket, struct event_base *base, rte_turnstile *turnstile,
                         int fd, void (*serve)(void *, char *), void *context)
{
    *socket = (rte_pmi_socket){ .fd = fd, .serve = serve, .context = context };
    socket->turn = (rte_turn){ .turnstile = turnstile, .resume = &socket->next_turn };
    rte_watch_init(&socket->readable, base, fd, EV_READ | EV_PERSIST | EV_ET, on_pmi_readable,
                   socket);
    rte_watch_init(&socket->writable, base, fd, EV_WRITE | EV_ET, on_pmi_writable, socket);
    rte_watch_init(&socket->next_turn, base, -1, 0, on_pmi_readable, socket);
    return rte_watch_start(&socket->readable);
}

void rte_pmi_socket_finish(rte_pmi_socket *socket)
{
    look_for_requests(socket);
    for (int turns = 0; turns < 64 && !serve_for_a_while(socket); turns++)
        continue;
    rte_pmi_socket_close(socket);
}
