/* gateway.h - links between separate launchers. They carry letters, and nothing else.
 *
 * In the launcher's route table a gateway stands where a daemon would, with a number above them
 * all. Without the extras there are none, and every call here fails.
 */
#ifndef RTE_GATEWAY_H
#define RTE_GATEWAY_H

#include "internal/launcher/ports.h"
#include "internal/protocol/calls.h"

/* Lets other launchers reach a port, if it can, and then fills in `invitation`. */
void rte_gateway_listen(rte_port *port, rte_invitation *invitation);
/* Calls another launcher's port. If it returns true, it answers the asker in the end. */
bool rte_gateway_dial(const rte_asker *asker, uint32_t family, const rte_invitation *invitation);
/* Routes a family the same way as `via`, unless it has a route. Returns whether it has one now. */
bool rte_gateway_route(rte_daemon *daemon, uint32_t family, uint32_t via);
bool rte_gateway_post(rte_daemon *daemon, uint32_t gateway, const rte_letter *letter);
void rte_gateways_close(rte_daemon *daemon);

#endif
