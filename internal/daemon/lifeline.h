/* lifeline.h - the link between a daemon and its parent, which is the launch agent's stdio.
 *
 * A daemon lives as long as the lifeline to its parent does. The parent reports a child's fate to
 * the launcher: RTE_MSG_DAEMON_UP once, or RTE_MSG_DAEMON_DOWN.
 */
#ifndef RTE_LIFELINE_H
#define RTE_LIFELINE_H

#include "internal/daemon/daemon.h"

#include <sys/types.h>

typedef struct rte_lifeline rte_lifeline;

/* Silence is counted in heartbeats, not seconds, so that a daemon which was itself kept off the CPU
 * does not blame the others. */
enum { RTE_BEATS_TO_TIME_OUT = 10 };

/* Greets the parent and awaits its hello. The descriptors are borrowed. */
void rte_lifeline_to_parent(rte_daemon *daemon, int in, int out);
/* To be called once the hello has said who the parent is. */
void rte_lifeline_name_parent(rte_daemon *daemon);

/* Starts a child's daemon. `hello`, and whatever else it is sent, waits until it has greeted us. */
void rte_lifeline_to_child(rte_daemon *daemon, uint32_t child, rte_bytes hello);
/* Drops a child without a report. Accepts NULL. */
void rte_lifeline_cut(rte_lifeline *lifeline);

/* With no lifeline, or a broken one, the message is dropped. */
void rte_lifeline_send(rte_lifeline *lifeline, const rte_message *message);
void rte_lifelines_send_down(rte_daemon *daemon, const rte_message *message);
/* Writes out what is queued, without waiting for the event loop. Returns whether all of it went to
 * the children that have greeted us. */
bool rte_lifelines_flush(rte_daemon *daemon);
bool rte_lifelines_own_process(const rte_daemon *daemon, pid_t pid);

/* Sends a heartbeat on a link to `peer`. Returns false if the peer has been silent for too long. */
bool rte_link_beat(rte_daemon *daemon, rte_link *link, uint32_t peer);

/* Hanging up tells the children to end. Freeing gives them a moment for it. */
void rte_lifelines_hang_up(rte_daemon *daemon);
void rte_lifelines_free(rte_daemon *daemon);

void rte_on_pause(rte_delivery *delivery);

#endif
