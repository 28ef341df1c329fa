/* pmi.h - sends an input to the server's end of a PMI socket, in either version. */
#ifndef RTE_TEST_FUZZ_PMI_H
#define RTE_TEST_FUZZ_PMI_H

#include "test/fuzz/fuzz.h"

#include "internal/pmi/pmi_socket.h"
#include "internal/pmi/pmi_spawn.h"

#include <sys/socket.h>
#include <unistd.h>

typedef struct server {
    rte_pmi_socket socket;
    rte_writer spawn;
    rte_pool *pool;
} server;

static void check_spawn(server *self, const char *request)
{
    if (!rte_pmi_gather_spawn(self->socket.version, request, &self->spawn))
        return;
    char *whole = rte_pool_copy(self->pool, self->spawn.data, self->spawn.size - 1);
    rte_writer_clear(&self->spawn);
    rte_spec spec = { 0 };
    rte_error error = { 0 };
    if (!succeeded(rte_pmi_read_spawn(self->socket.version, whole, &spec, self->pool, &error),
                   &error))
        return;
    for (size_t i = 0; i < spec.app_count; i++)
        check_hosts(&spec.apps[i].hosts);
    check_spec(&spec, self->pool);
}

/* Any value makes one whole message, and comes back unless it has a newline in PMI-1. */
static void check_value(rte_pmi_version version, const char *value)
{
    char message[RTE_PMI_MESSAGE_MAX];
    size_t size = rte_pmi_join(version, RTE_PMI_LINE({ "cmd", "x" }, { "value", value }), message);
    assert(size || strlen(value) > RTE_PMI_VALUE_MAX);
    if (!size)
        return;
    assert(rte_pmi_message_length(version, (rte_bytes){ message, size }) == size);
    message[size - 1] = '\0';
    rte_pmi_line line;
    rte_pmi_split_message(version, message, &line);
    assert(line.count == 2);
    assert(rte_pmi_field_is(&line, "value", value) ||
           (version == RTE_PMI_1 && strchr(value, '\n')));
}

static void serve(void *context, char *request)
{
    server *self = context;
    rte_pmi_line line = { 0 };
    if (rte_pmi_is_spawn(self->socket.version, request))
        check_spawn(self, request);
    else
        rte_pmi_split_message(self->socket.version,
                              rte_pool_copy(self->pool, request, strlen(request)), &line);
    rte_pmi_reply(&self->socket, line.count ? &line : NULL);
}

static void check_pmi(rte_pmi_version version, rte_bytes input, const char *text, rte_pool *pool)
{
    check_value(version, text);
    assert(rte_pmi_message_length(version, input) <= input.size);

    int ends[2];
    struct event_base *base = event_base_new();
    server self = { .pool = pool };
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    rte_turnstile turnstile;
    rte_turnstile_init(&turnstile, base);
    assert(rte_pmi_socket_open(&self.socket, base, &turnstile, ends[0], serve, &self));
    self.socket.version = version;
    size_t half = input.size / 2;
    send(ends[1], text, half, MSG_NOSIGNAL);
    event_base_loop(base, EVLOOP_NONBLOCK);
    send(ends[1], text + half, input.size - half, MSG_NOSIGNAL);
    rte_pmi_socket_finish(&self.socket);
    close(ends[1]);
    rte_writer_clear(&self.spawn);
    event_base_free(base);
}

#endif
