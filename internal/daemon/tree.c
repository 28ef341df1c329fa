/* tree.c - a daemon's part in the tree: joining it, starting its children, and losses. */
#include "internal/daemon/tree.h"

#include "internal/daemon/direct.h"
#include "internal/daemon/lifeline.h"
#include "internal/daemon/trace.h"
#include "internal/placement/topology.h"

#include <stdlib.h>

void rte_write_member(rte_writer *body, const rte_member *member, bool adopted)
{
    rte_write_string(body, member->name);
    rte_write_string(body, member->user);
    rte_write_string(body, member->invitation);
    rte_write_u32(body, adopted);
    rte_write_u32(body, member->lost);
}

static bool read_members(rte_daemon *daemon, rte_reader *body)
{
    rte_router *router = &daemon->router;
    while (rte_reader_more(body)) {
        rte_member member = { .name = rte_read_string(body) };
        member.user = rte_read_optional_string(body);
        member.invitation = rte_read_optional_string(body);
        bool adopted = rte_read_u32(body);
        member.lost = rte_read_u32(body);
        rte_member *members =
            rte_pool_grow(&daemon->pool, daemon->members, router->size, sizeof *members);
        if (!members || (adopted && !rte_route_adopt(router, router->size)))
            return rte_daemon_check(daemon, false);
        daemon->members = members;
        members[router->size++] = member;
    }
    return !body->bad;
}

static void start_child(rte_daemon *daemon, uint32_t child)
{
    const rte_router *router = &daemon->router;
    rte_writer hello = rte_body_of(router->family);
    rte_write_u32(&hello, child);
    rte_write_u32(&hello, daemon->newest_job);
    rte_write_settings(&hello, &daemon->settings);
    for (uint32_t id = 0; id < router->size; id++)
        rte_write_member(&hello, &daemon->members[id],
                         rte_route_parent(router, id) != rte_tree_parent(id));
    if (rte_daemon_check(daemon, !hello.failed))
        rte_lifeline_to_child(daemon, child, rte_written(&hello));
    rte_writer_clear(&hello);
}

static void start_children_from(rte_daemon *daemon, uint32_t first)
{
    for (uint32_t id = first; id < daemon->router.size; id++)
        if (rte_route_parent(&daemon->router, id) == daemon->router.self &&
            !daemon->members[id].lost)
            start_child(daemon, id);
}

void rte_on_hello(rte_delivery *delivery)
{
    rte_daemon *daemon = delivery->daemon;
    rte_reader *body = &delivery->body;
    *body = rte_read_lasting(body, &daemon->pool);
    if (daemon->router.size > 0) {
        body->bad = true;
        return;
    }
    daemon->router.family = rte_read_u32(body);
    daemon->router.self = rte_read_u32(body);
    daemon->newest_job = rte_read_u32(body);
    daemon->settings = rte_read_settings(body, &daemon->pool);
    body->bad = !read_members(daemon, body) || daemon->router.self == 0 ||
                daemon->router.self >= daemon->router.size || !daemon->settings.daemon_path;
    /* The launcher knows the way to whatever we do not. */
    if (body->bad ||
        !rte_daemon_check(daemon, !daemon->pool.failed &&
                                      rte_route_update(&daemon->router, RTE_DEFAULT_ROUTE, 0)))
        return;
    rte_lifeline_name_parent(daemon);
    rte_trace(daemon, &(rte_event){ "daemon start", daemon->router.self, 0, RTE_NONE,
                                    daemon->born_us, daemon->born_us, "" });
    start_children_from(daemon, daemon->router.self + 1);
    if (daemon->settings.direct == RTE_DIRECT_ALL)
        rte_direct_warm(daemon, 0);
}

void rte_on_grow(rte_delivery *delivery)
{
    uint32_t first = delivery->daemon->router.size;
    delivery->body = rte_read_lasting(&delivery->body, &delivery->daemon->pool);
    if (read_members(delivery->daemon, &delivery->body))
        start_children_from(delivery->daemon, first);
}

void rte_on_adopt(rte_delivery *delivery)
{
    rte_daemon *daemon = delivery->daemon;
    uint32_t child = rte_read_index(&delivery->body, daemon->router.size);
    if (child && rte_daemon_check(daemon, rte_route_adopt(&daemon->router, child)) &&
        daemon->launcher)
        start_child(daemon, child);
}

void rte_on_lose(rte_delivery *delivery)
{
    rte_daemon *daemon = delivery->daemon;
    uint32_t top = rte_read_index(&delivery->body, daemon->router.size);
    for (uint32_t id = top; top && id < daemon->router.size; id++) {
        rte_member *member = &daemon->members[id];
        if (!rte_route_is_below(&daemon->router, id, top))
            continue;
        member->lost = true;
        rte_direct_close(member->direct);
        if (id > daemon->router.self)
            rte_lifeline_cut(member->lifeline);
    }
}

void rte_tree_report_down(rte_daemon *daemon, uint32_t member, bool was_up, const char *cause)
{
    rte_writer body = rte_body_of(member);
    rte_write_u32(&body, was_up);
    rte_write_string(&body, cause);
    rte_daemon_send(daemon, 0, RTE_MSG_DAEMON_DOWN, &body);
}

void rte_on_describe(rte_delivery *delivery)
{
    rte_topology_use use = (rte_topology_use)rte_read_index(&delivery->body, RTE_TOPOLOGY_FOR_MPI);
    rte_error error = { 0 };
    char *text;
    if (rte_topology_export(use, &text, &error) != RTE_OK)
        text = NULL;
    rte_writer body = { 0 };
    rte_write_string(&body, text);
    rte_write_string(&body, error.text);
    rte_daemon_send(delivery->daemon, 0, RTE_MSG_TOPOLOGY, &body);
    free(text);
}
