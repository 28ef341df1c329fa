/* ports.c - the launcher's list of open ports. */
#include "internal/launcher/ports.h"

#include "internal/launcher/gateway.h"
#include "internal/launcher/launcher_state.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static rte_port *find_port(const rte_daemon *daemon, const char *text)
{
    RTE_EACH(rte_port, port, &daemon->launcher->ports)
        if (strcmp(port->text, text) == 0)
            return port;
    return NULL;
}

static void close_port(rte_port *port)
{
    rte_list_remove(&port->daemon->launcher->ports, port);
    rte_handshake_free(port->listener);
    free(port);
}

void rte_ports_forget(rte_daemon *daemon, rte_name owner)
{
    RTE_EACH(rte_port, port, &daemon->launcher->ports)
        if (rte_name_matches(owner, port->owner))
            close_port(port);
}

void rte_ask_open_port(const rte_asker *asker, rte_reader *fields)
{
    (void)fields;
    rte_daemon *daemon = asker->daemon;
    rte_invitation invitation = { .address = "-" };
    rte_port *port = calloc(1, sizeof *port);
    if (!port || !rte_random(invitation.token, sizeof invitation.token)) {
        rte_refuse(asker, RTE_ESYSTEM, "cannot open a port: %s", strerror(errno));
        free(port);
        return;
    }
    port->daemon = daemon;
    port->owner = asker->name;
    if (daemon->settings.direct != RTE_DIRECT_NONE)
        rte_gateway_listen(port, &invitation);
    char text[RTE_INVITATION_SIZE];
    snprintf(port->text, sizeof port->text, "%08" PRIx32 "/%s", daemon->router.family,
             rte_invitation_text(&invitation, text));
    rte_list_append(&daemon->launcher->ports, port);
    rte_writer answer = { 0 };
    rte_write_string(&answer, port->text);
    rte_answer(asker, RTE_OK, &answer, (rte_bytes){ 0 });
}

void rte_ask_close_port(const rte_asker *asker, rte_reader *fields)
{
    rte_port *port = find_port(asker->daemon, rte_read_string(fields));
    if (port && rte_same_name(port->owner, asker->name)) {
        close_port(port);
        rte_answer(asker, RTE_OK, NULL, (rte_bytes){ 0 });
    } else if (!fields->bad) {
        rte_refuse(asker, RTE_ENOTFOUND, "this process has no such port open");
    }
}

void rte_ask_dial(const rte_asker *asker, rte_reader *fields)
{
    const char *text = rte_read_string(fields);
    const rte_port *port = find_port(asker->daemon, text);
    char *end;
    uint32_t family = (uint32_t)strtoul(text, &end, 16);
    rte_invitation invitation;
    if (port) {
        rte_writer answer = { 0 };
        rte_write_name(&answer, port->owner);
        rte_answer(asker, RTE_OK, &answer, (rte_bytes){ 0 });
    } else if (*end != '/' || !rte_invitation_parse(end + 1, &invitation)) {
        rte_refuse(asker, RTE_EINVAL, "that is not a port from rte_open_port()");
    } else if (family == asker->daemon->router.family ||
               !rte_gateway_dial(asker, family, &invitation)) {
        rte_refuse(asker, RTE_ENOROUTE, "the port is closed, or out of reach");
    }
}

void rte_ask_route(const rte_asker *asker, rte_reader *fields)
{
    uint32_t family = rte_read_u32(fields), via = rte_read_u32(fields);
    if (family == asker->daemon->router.family || rte_gateway_route(asker->daemon, family, via))
        rte_answer(asker, RTE_OK, NULL, (rte_bytes){ 0 });
    else
        rte_refuse(asker, RTE_ENOROUTE, "no connected launcher leads to family %08" PRIx32, family);
}
