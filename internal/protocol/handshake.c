/* handshake.c - a TCP connection between two sides that share a secret token. */
#include "internal/protocol/handshake.h"

#include "internal/base/list.h"
#include "internal/protocol/address.h"
#include "internal/protocol/listener.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HALF_TOKEN = RTE_TOKEN_SIZE / 2, MAX_UNPROVEN = 64 };

/* A connection whose other end has yet to show its half. */
typedef struct unproven {
    rte_node node;
    rte_handshake *handshake;
    int socket;
    rte_watch ready;
    uint8_t heard[HALF_TOKEN];
    size_t heard_size;
} unproven;

struct rte_handshake {
    struct event_base *base;
    uint8_t ours[HALF_TOKEN], theirs[HALF_TOKEN];
    rte_connected *connected;
    void *context;
    int listener; /* -1 for a caller */
    rte_listener callers;
    rte_watch deadline; /* of a call */
    rte_list waiting;
    size_t waiting_count;
};

const char *rte_invitation_text(const rte_invitation *invitation, char text[RTE_INVITATION_SIZE])
{
    int length =
        snprintf(text, RTE_INVITATION_SIZE, "%s/%u/", invitation->address, invitation->port);
    rte_hex(text + length, invitation->token, sizeof invitation->token);
    return text;
}

bool rte_invitation_parse(const char *text, rte_invitation *invitation)
{
    char port[6], token[2 * RTE_TOKEN_SIZE + 1], more;
    uint32_t number;
    if (sscanf(text, "%45[^/]/%5[0-9]/%64[0-9a-f]%c", invitation->address, port, token, &more) !=
            3 ||
        strlen(token) != sizeof token - 1 || !rte_parse_u32(port, UINT16_MAX, &number))
        return false;
    invitation->port = (uint16_t)number;
    for (size_t i = 0; i < RTE_TOKEN_SIZE; i++)
        invitation->token[i] =
            (uint8_t)strtol((char[]){ token[2 * i], token[2 * i + 1], 0 }, NULL, 16);
    return true;
}

/* Returns the socket, which is then the caller's. */
static int release_unproven(unproven *connection)
{
    int socket = connection->socket;
    rte_watch_stop(&connection->ready);
    rte_list_remove(&connection->handshake->waiting, connection);
    connection->handshake->waiting_count--;
    free(connection);
    return socket;
}

static bool show_our_half(const rte_handshake *handshake, int socket)
{
    return send(socket, handshake->ours, HALF_TOKEN, MSG_NOSIGNAL) == HALF_TOKEN;
}

static void conclude(unproven *connection, bool proven)
{
    rte_handshake *handshake = connection->handshake;
    bool calling = handshake->listener < 0;
    int socket = release_unproven(connection);
    if (!proven || (!calling && !show_our_half(handshake, socket)))
        rte_close(&socket);
    if (calling)
        rte_watch_stop(&handshake->deadline);
    if (calling || socket >= 0)
        handshake->connected(handshake->context, socket);
}

static void on_token_bytes(void *context)
{
    unproven *connection = context;
    ssize_t size = read(connection->socket, connection->heard + connection->heard_size,
                        HALF_TOKEN - connection->heard_size);
    if (size > 0)
        connection->heard_size += (size_t)size;
    if (size > 0 ? connection->heard_size < HALF_TOKEN : size < 0 && errno == EAGAIN)
        return;
    unsigned difference = size <= 0; /* in constant time */
    for (size_t i = 0; i < HALF_TOKEN; i++)
        difference |= connection->heard[i] ^ connection->handshake->theirs[i];
    conclude(connection, difference == 0);
}

static bool await(unproven *connection, short what, void (*fire)(void *))
{
    rte_watch_init(&connection->ready, connection->handshake->base, connection->socket, what, fire,
                   connection);
    return rte_watch_start(&connection->ready);
}

/* Takes the socket, even on failure. */
static bool add_unproven(rte_handshake *handshake, int socket, short what, void (*fire)(void *))
{
    unproven *connection = socket >= 0 ? calloc(1, sizeof *connection) : NULL;
    if (!connection) {
        rte_close(&socket);
        return false;
    }
    connection->handshake = handshake;
    connection->socket = socket;
    rte_list_append(&handshake->waiting, connection);
    handshake->waiting_count++;
    if (await(connection, what, fire))
        return true;
    close(release_unproven(connection));
    return false;
}

static void on_unproven_caller(void *context, int socket)
{
    rte_handshake *handshake = context;
    bool full = socket < 0 || handshake->waiting_count == MAX_UNPROVEN;
    if (full && handshake->waiting.first) /* a real caller speaks at once, so the oldest is none */
        close(release_unproven(handshake->waiting.first));
    add_unproven(handshake, socket, EV_READ | EV_PERSIST, on_token_bytes);
}

static void on_call_through(void *context)
{
    unproven *connection = context;
    if (!show_our_half(connection->handshake, connection->socket) ||
        !await(connection, EV_READ | EV_PERSIST, on_token_bytes))
        conclude(connection, false);
}

static void on_call_deadline(void *context)
{
    rte_handshake *handshake = context;
    conclude(handshake->waiting.first, false);
}

static rte_handshake *new_handshake(struct event_base *base, const uint8_t *token, bool calling,
                                    rte_connected *connected, void *context)
{
    rte_handshake *handshake = malloc(sizeof *handshake);
    if (!handshake)
        return NULL;
    *handshake =
        (rte_handshake){ .base = base, .connected = connected, .context = context, .listener = -1 };
    memcpy(calling ? handshake->ours : handshake->theirs, token, HALF_TOKEN);
    memcpy(calling ? handshake->theirs : handshake->ours, token + HALF_TOKEN, HALF_TOKEN);
    return handshake;
}

rte_handshake *rte_handshake_listen(struct event_base *base, rte_invitation *invitation,
                                    rte_connected *connected, void *context)
{
    rte_handshake *handshake =
        rte_random(invitation->token, sizeof invitation->token)
            ? new_handshake(base, invitation->token, false, connected, context)
            : NULL;
    if (!handshake)
        return NULL;
    handshake->listener = rte_address_listen(invitation->address, &invitation->port);
    if (rte_listener_start(&handshake->callers, base, handshake->listener, on_unproven_caller,
                           handshake))
        return handshake;
    rte_handshake_free(handshake);
    return NULL;
}

rte_handshake *rte_handshake_call(struct event_base *base, const rte_invitation *invitation,
                                  uint32_t timeout_ms, rte_connected *connected, void *context)
{
    rte_handshake *handshake = new_handshake(base, invitation->token, true, connected, context);
    if (!handshake)
        return NULL;
    rte_watch_init(&handshake->deadline, base, -1, 0, on_call_deadline, handshake);
    if (add_unproven(handshake, rte_address_connect(invitation->address, invitation->port),
                     EV_WRITE, on_call_through) &&
        rte_watch_after(&handshake->deadline, timeout_ms))
        return handshake;
    rte_handshake_free(handshake);
    return NULL;
}

void rte_handshake_free(rte_handshake *handshake)
{
    if (!handshake)
        return;
    RTE_EACH(unproven, connection, &handshake->waiting)
        close(release_unproven(connection));
    rte_watch_stop(&handshake->deadline);
    rte_listener_stop(&handshake->callers);
    rte_close(&handshake->listener);
    free(handshake);
}
