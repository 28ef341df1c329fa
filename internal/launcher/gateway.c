/* gateway.c - links between separate launchers. */
#include "internal/launcher/gateway.h"

#ifdef RTE_MINIMAL

void rte_gateway_listen(rte_port *port, rte_invitation *invitation)
{
    (void)port, (void)invitation;
}

bool rte_gateway_dial(const rte_asker *asker, uint32_t family, const rte_invitation *invitation)
{
    (void)asker, (void)family, (void)invitation;
    return false;
}

bool rte_gateway_route(rte_daemon *daemon, uint32_t family, uint32_t via)
{
    (void)daemon, (void)family, (void)via;
    return false;
}

bool rte_gateway_post(rte_daemon *daemon, uint32_t gateway, const rte_letter *letter)
{
    (void)daemon, (void)gateway, (void)letter;
    return false;
}

void rte_gateways_close(rte_daemon *daemon)
{
    (void)daemon;
}

#else

#include "internal/daemon/lifeline.h"
#include "internal/daemon/service.h"
#include "internal/launcher/launcher_state.h"

#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

enum { DIAL_TIMEOUT_MS = 4000, FIRST_GATEWAY = INT32_MAX };

/* The caller speaks first, so that the way back is there before its asker can use the way out. */
typedef enum gateway_message {
    GATEWAY_CALLER, /* its family, and whether it only checks the port */
    GATEWAY_OWNER,  /* the name behind the port */
    GATEWAY_LETTER
} gateway_message;

typedef struct gateway {
    rte_node node;
    rte_daemon *daemon;
    uint32_t number;
    rte_handshake *call;
    int socket;
    rte_link *link;
    rte_watch deadline; /* until it is established; then the next check */
    unsigned silent_checks;
    bool calling, established;
    rte_asker asker; /* a caller's */
    rte_name port_owner;
    uint32_t family;
    rte_writer routed; /* the families that it leads to */
} gateway;

static uint32_t route_of_family(const rte_daemon *daemon, uint32_t family)
{
    return rte_route_lookup(&daemon->router, RTE_WHOLE_FAMILY(family));
}

static gateway *find_gateway(const rte_daemon *daemon, uint32_t number)
{
    RTE_EACH(gateway, way, &daemon->launcher->gateways)
        if (way->number == number)
            return way;
    return NULL;
}

/* A family keeps the first route that it gets, which keeps its letters in order. */
static bool route_through(gateway *way, uint32_t family)
{
    rte_daemon *daemon = way->daemon;
    if (route_of_family(daemon, family) != RTE_NONE || family == daemon->router.family)
        return true;
    rte_write_u32(&way->routed, family);
    return rte_daemon_check(
        daemon, !way->routed.failed &&
                    rte_route_update(&daemon->router, RTE_WHOLE_FAMILY(family), way->number));
}

static void close_gateway(gateway *way)
{
    for (rte_reader routed = rte_reading(rte_written(&way->routed)); rte_reader_more(&routed);)
        rte_route_delete(&way->daemon->router, RTE_WHOLE_FAMILY(rte_read_u32(&routed)));
    rte_list_remove(&way->daemon->launcher->gateways, way);
    rte_handshake_free(way->call);
    rte_watch_stop(&way->deadline);
    rte_link_free(way->link);
    rte_close(&way->socket);
    rte_writer_clear(&way->routed);
    free(way);
}

static void lose_gateway(void *context)
{
    gateway *way = context;
    rte_daemon *daemon = way->daemon;
    bool had_routes = way->routed.size;
    if (way->calling && !way->established)
        rte_refuse(&way->asker, RTE_ENOROUTE, "the port is closed, or out of reach");
    close_gateway(way);
    if (had_routes)
        rte_daemon_send(daemon, RTE_EVERY_DAEMON, RTE_MSG_RECHECK, NULL);
}

static void on_gateway_broken(void *context, int error)
{
    (void)error;
    lose_gateway(context);
}

/* Heartbeats would not survive a Ctrl-Z over there, and nor would TCP_USER_TIMEOUT, which counts a
 * full window as silence. So we watch whether the other kernel acknowledges what ours sends and
 * probes. */
static void check_other_host(void *context)
{
    gateway *way = context;
    uint32_t period_ms = RTE_MAX(way->daemon->settings.host_timeout_ms / RTE_BEATS_TO_TIME_OUT, 1U);
    struct tcp_info tcp = { 0 };
    getsockopt(way->socket, IPPROTO_TCP, TCP_INFO, &tcp, &(socklen_t){ sizeof tcp });
    /* Linux leaves a probe unanswered if it comes too soon after another. */
    bool awaits_reply = tcp.tcpi_probes > 1 || tcp.tcpi_last_data_sent < tcp.tcpi_last_ack_recv;
    bool is_silent = awaits_reply && tcp.tcpi_last_ack_recv >= period_ms;
    way->silent_checks = is_silent ? way->silent_checks + 1 : 0;
    if (way->silent_checks == RTE_BEATS_TO_TIME_OUT)
        lose_gateway(way);
    else
        rte_daemon_check(way->daemon, rte_watch_after(&way->deadline, period_ms));
}

static void send_on_gateway(gateway *way, gateway_message type, rte_writer *head, rte_bytes data)
{
    rte_daemon_check(way->daemon, rte_link_say(way->link, type, head, data));
}

static void greet_caller(gateway *way, rte_reader *body)
{
    way->family = rte_read_u32(body);
    if (!rte_read_u32(body) && !body->bad)
        route_through(way, way->family);
    rte_writer head = { 0 };
    rte_write_name(&head, way->port_owner);
    send_on_gateway(way, GATEWAY_OWNER, &head, (rte_bytes){ 0 });
}

static void on_gateway_message(void *context, const rte_message *message)
{
    gateway *way = context;
    rte_reader body = rte_reading(message->head);
    gateway_message expected = way->established ? GATEWAY_LETTER
                               : way->calling   ? GATEWAY_OWNER
                                                : GATEWAY_CALLER;
    if (message->type != expected) {
        lose_gateway(way);
        return;
    }
    if (!way->established) {
        rte_watch_init(&way->deadline, way->daemon->base, -1, 0, check_other_host, way);
        rte_daemon_check(way->daemon, rte_watch_after(&way->deadline, 0));
    }
    way->established = true;
    if (expected == GATEWAY_CALLER) {
        greet_caller(way, &body);
    } else if (expected == GATEWAY_OWNER) {
        rte_answer(&way->asker, RTE_OK, NULL, message->head);
        if (way->family == RTE_NONE)
            close_gateway(way);
        else
            route_through(way, way->family);
    } else {
        rte_letter letter = rte_read_letter(&body);
        /* A letter that would go straight back could circle for ever. */
        if (!body.bad && route_of_family(way->daemon, RTE_FAMILY_OF(letter.to.job)) != way->number)
            rte_post(way->daemon, &letter, -1);
    }
}

static gateway *new_gateway(rte_daemon *daemon)
{
    gateway *way = malloc(sizeof *way);
    if (!way)
        return NULL;
    uint32_t number = FIRST_GATEWAY + daemon->launcher->gateways_made++ % INT32_MAX;
    *way = (gateway){ .daemon = daemon, .number = number, .socket = -1 };
    rte_list_append(&daemon->launcher->gateways, way);
    rte_watch_init(&way->deadline, daemon->base, -1, 0, lose_gateway, way);
    return way;
}

/* Takes the socket. On failure the gateway is gone. */
static bool open_gateway(gateway *way, int socket)
{
    way->socket = socket;
    way->link = socket < 0
                    ? NULL
                    : rte_link_open(way->daemon->base, socket,
                                    (rte_link_owner){ on_gateway_message, on_gateway_broken, way });
    if (!way->link || !rte_watch_after(&way->deadline, DIAL_TIMEOUT_MS)) {
        lose_gateway(way);
        return false;
    }
    return true;
}

static void on_port_called(void *context, int socket)
{
    const rte_port *port = context;
    gateway *way = new_gateway(port->daemon);
    if (!way) {
        close(socket);
        return;
    }
    way->port_owner = port->owner;
    open_gateway(way, socket);
}

void rte_gateway_listen(rte_port *port, rte_invitation *invitation)
{
    rte_invitation listening;
    port->listener = rte_handshake_listen(port->daemon->base, &listening, on_port_called, port);
    if (port->listener)
        *invitation = listening;
}

static void on_dialled(void *context, int socket)
{
    gateway *way = context;
    if (!open_gateway(way, socket))
        return;
    /* With a link to that launcher already, this one has only to show that the port is open. */
    const gateway *known = find_gateway(way->daemon, route_of_family(way->daemon, way->family));
    bool checking = known && known->family == way->family;
    if (checking)
        way->family = RTE_NONE;
    rte_writer head = rte_body_of(way->daemon->router.family);
    rte_write_u32(&head, checking);
    send_on_gateway(way, GATEWAY_CALLER, &head, (rte_bytes){ 0 });
}

bool rte_gateway_dial(const rte_asker *asker, uint32_t family, const rte_invitation *invitation)
{
    gateway *way = new_gateway(asker->daemon);
    if (!way)
        return false;
    way->calling = true;
    way->asker = *asker;
    way->family = family;
    way->call =
        rte_handshake_call(asker->daemon->base, invitation, DIAL_TIMEOUT_MS, on_dialled, way);
    if (way->call)
        return true;
    close_gateway(way);
    return false;
}

bool rte_gateway_route(rte_daemon *daemon, uint32_t family, uint32_t via)
{
    gateway *way = find_gateway(daemon, route_of_family(daemon, via));
    return route_of_family(daemon, family) != RTE_NONE || (way && route_through(way, family));
}

bool rte_gateway_post(rte_daemon *daemon, uint32_t number, const rte_letter *letter)
{
    gateway *way = find_gateway(daemon, number);
    if (!way)
        return false;
    rte_writer head = { 0 };
    rte_write_letterhead(&head, letter);
    send_on_gateway(way, GATEWAY_LETTER, &head, letter->fields);
    return true;
}

void rte_gateways_close(rte_daemon *daemon)
{
    RTE_EACH(gateway, way, &daemon->launcher->gateways) {
        if (way->link)
            rte_link_flush(way->link);
        close_gateway(way);
    }
}

#endif
