/* direct.c - moves traffic between two daemons to a TCP link of their own.
 *
 * The daemon with the higher number listens, so the launcher never opens a port. It sends the
 * invitation over the lifelines, and the other calls or declines. Traffic keeps flowing the old way
 * meanwhile. To switch, each side sends a last message the old way, and reads the new link only
 * once it has the other's: that is what keeps the order.
 */
#include "internal/daemon/direct.h"

#include "internal/daemon/lifeline.h"
#include "internal/daemon/tree.h"
#include "internal/protocol/handshake.h"

#include <errno.h>
#include <stdlib.h>

enum {
    /* Opening a link costs about as much as this many small messages through ssh. */
    TRAFFIC_WORTH_A_LINK = 16,
    BYTES_PER_TRAFFIC = 16 * 1024,
    CALL_TIMEOUT_MS = 5000,
    /* When a host goes, its lifeline says more about why than we can. */
    REPORT_DELAY_MS = 700
};

struct rte_direct_link {
    rte_node node;
    rte_daemon *daemon;
    uint32_t peer;
    rte_handshake *handshake;
    int socket;
    rte_link *link;
    bool switched;     /* we send on it */
    unsigned switches; /* the lanes for which the peer has said that it does */
    rte_watch report;
    const char *cause;
};

static unsigned moved_lanes(const rte_daemon *daemon)
{
    return daemon->settings.direct == RTE_DIRECT_ALL ? 2 : 1;
}

static bool is_moved(const rte_daemon *daemon, unsigned lane)
{
    return lane != RTE_LANE_CONTROL && lane <= moved_lanes(daemon);
}

bool rte_direct_send(rte_daemon *daemon, uint32_t peer, const rte_message *message)
{
    const rte_direct_link *direct = daemon->members[peer].direct;
    if (!direct || !direct->switched || !is_moved(daemon, message->lane))
        return false;
    /* A broken link swallows the rest, since to deliver what follows a gap would be worse. */
    if (direct->link)
        rte_link_send(direct->link, message);
    return true;
}

rte_direct_state rte_direct_state_of(const rte_daemon *daemon, uint32_t peer)
{
    const rte_direct_link *direct = daemon->members[peer].direct;
    if (direct && direct->handshake)
        return RTE_DIRECT_OPENING;
    return direct && direct->link ? RTE_DIRECT_OPEN : RTE_DIRECT_CLOSED;
}

void rte_direct_close(rte_direct_link *direct)
{
    if (!direct)
        return;
    rte_watch_stop(&direct->report);
    rte_handshake_free(direct->handshake);
    direct->handshake = NULL;
    rte_link_free(direct->link);
    direct->link = NULL;
    rte_close(&direct->socket);
}

void rte_direct_close_all(rte_daemon *daemon)
{
    for (rte_direct_link *direct; (direct = rte_list_pop(&daemon->direct_links)); free(direct))
        rte_direct_close(direct);
}

/* A working link */

static void report_broken_link(void *context)
{
    rte_direct_link *direct = context;
    uint32_t self = direct->daemon->router.self;
    /* The launcher cannot be given up, so a daemon that has lost touch with it gives up itself. */
    uint32_t lost = direct->peer ? direct->peer : self;
    rte_error why;
    rte_fail(&why, RTE_ELOST, "its direct link to %s %s",
             rte_daemon_host(direct->daemon, direct->peer ? self : 0), direct->cause);
    rte_tree_report_down(direct->daemon, lost, true, why.text);
}

static void break_direct_link(rte_direct_link *direct, const char *cause)
{
    rte_direct_close(direct);
    direct->cause = cause;
    rte_daemon_check(direct->daemon, rte_watch_after(&direct->report, REPORT_DELAY_MS));
}

static void on_direct_broken(void *context, int error)
{
    break_direct_link(context, error == EPROTO ? "carried nonsense" : "broke");
}

static void on_direct_message(void *context, const rte_message *message)
{
    rte_direct_link *direct = context;
    if (message->type == RTE_MSG_HEARTBEAT)
        return;
    if (is_moved(direct->daemon, rte_lane_of(message->type)) &&
        message->destination != RTE_EVERY_DAEMON)
        rte_daemon_route(direct->daemon, message);
    else
        on_direct_broken(direct, EPROTO);
}

void rte_direct_beat(rte_daemon *daemon)
{
    RTE_EACH(rte_direct_link, direct, &daemon->direct_links)
        if (direct->link && direct->switches == moved_lanes(daemon) &&
            !rte_link_beat(daemon, direct->link, direct->peer))
            break_direct_link(direct, "went silent");
}

/* Switching */

static void switch_over(rte_direct_link *direct)
{
    rte_daemon *daemon = direct->daemon;
    for (uint8_t lane = RTE_LANE_DATA; is_moved(daemon, lane); lane++)
        rte_daemon_route(daemon, &(rte_message){ .type = RTE_MSG_DIRECT_SWITCH,
                                                 .lane = lane,
                                                 .source = daemon->router.self,
                                                 .destination = direct->peer });
    direct->switched = true;
}

void rte_on_direct_switch(rte_delivery *delivery)
{
    rte_direct_link *direct = delivery->daemon->members[delivery->source].direct;
    if (!direct || !direct->link)
        return;
    if (!direct->switched)
        switch_over(direct);
    if (++direct->switches == moved_lanes(delivery->daemon))
        rte_link_read_from(direct->link, direct->socket);
}

static void on_direct_connected(void *context, int socket)
{
    rte_direct_link *direct = context;
    rte_daemon *daemon = direct->daemon;
    rte_direct_close(direct);
    if (socket < 0) {
        rte_daemon_send(daemon, direct->peer, RTE_MSG_DIRECT_DECLINE, NULL);
        return;
    }
    direct->socket = socket;
    direct->link =
        rte_link_new(daemon->base, (rte_link_owner){ on_direct_message, on_direct_broken, direct });
    if (!rte_daemon_check(daemon, direct->link))
        return;
    rte_link_write_to(direct->link, socket);
    /* Only the caller knows that the handshake has gone through both ways. */
    if (daemon->router.self < direct->peer)
        switch_over(direct);
}

/* Opening */

/* Returns the record of the one attempt that each pair gets, or NULL if there is to be none. */
static rte_direct_link *attempt_with(rte_daemon *daemon, uint32_t peer)
{
    rte_member *member = &daemon->members[peer];
    if (daemon->settings.direct == RTE_DIRECT_NONE || member->lost || member->direct)
        return NULL;
    rte_direct_link *direct = malloc(sizeof *direct);
    if (!direct)
        return NULL;
    *direct = (rte_direct_link){ .daemon = daemon, .peer = peer, .socket = -1 };
    rte_watch_init(&direct->report, daemon->base, -1, 0, report_broken_link, direct);
    rte_list_append(&daemon->direct_links, direct);
    return member->direct = direct;
}

static void open_direct_link(rte_daemon *daemon, uint32_t peer)
{
    rte_direct_link *direct = attempt_with(daemon, peer);
    if (!direct)
        return;
    if (daemon->router.self < peer) {
        rte_daemon_send(daemon, peer, RTE_MSG_DIRECT_ASK, NULL);
        return;
    }
    rte_invitation invitation;
    direct->handshake =
        rte_handshake_listen(daemon->base, &invitation, on_direct_connected, direct);
    if (!direct->handshake)
        return;
    rte_writer body = { 0 };
    char text[RTE_INVITATION_SIZE];
    rte_write_string(&body, rte_invitation_text(&invitation, text));
    rte_daemon_send(daemon, peer, RTE_MSG_DIRECT_OFFER, &body);
}

void rte_on_direct_ask(rte_delivery *delivery)
{
    open_direct_link(delivery->daemon, delivery->source);
}

void rte_on_direct_offer(rte_delivery *delivery)
{
    rte_daemon *daemon = delivery->daemon;
    rte_invitation invitation;
    delivery->body.bad = !rte_invitation_parse(rte_read_string(&delivery->body), &invitation);
    attempt_with(daemon, delivery->source);
    rte_direct_link *direct = daemon->members[delivery->source].direct;
    if (direct && (direct->handshake || direct->link))
        delivery->body.bad = true;
    if (delivery->body.bad)
        return;
    if (direct)
        direct->handshake = rte_handshake_call(daemon->base, &invitation, CALL_TIMEOUT_MS,
                                               on_direct_connected, direct);
    if (!direct || !direct->handshake)
        rte_daemon_send(daemon, delivery->source, RTE_MSG_DIRECT_DECLINE, NULL);
}

void rte_on_direct_decline(rte_delivery *delivery)
{
    rte_direct_close(delivery->daemon->members[delivery->source].direct);
}

static bool may_link(const rte_daemon *daemon, uint32_t peer)
{
    return daemon->router.size <= RTE_DIRECT_LIMIT || daemon->router.self == 0 || peer == 0;
}

void rte_direct_warm(rte_daemon *daemon, uint32_t peer)
{
    if (peer != daemon->router.self)
        open_direct_link(daemon,
                         may_link(daemon, peer) ? peer : rte_route_next_hop(&daemon->router, peer));
}

void rte_direct_count(rte_daemon *daemon, const rte_message *message, uint32_t hop)
{
    if (message->lane != RTE_LANE_DATA || message->type == RTE_MSG_DIRECT_SWITCH)
        return;
    /* The sender earns a link to the destination; a relay, one to its next hop. */
    bool ours = message->source == daemon->router.self && may_link(daemon, message->destination);
    uint32_t peer = ours ? message->destination : hop;
    rte_member *member = &daemon->members[peer];
    member->traffic +=
        1 + (uint32_t)((message->head.size + message->data.size) / BYTES_PER_TRAFFIC);
    if (member->traffic >= TRAFFIC_WORTH_A_LINK || daemon->settings.direct == RTE_DIRECT_ALL)
        open_direct_link(daemon, peer);
}
