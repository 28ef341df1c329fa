/* login.h - gets a daemon running on another host, as far as its greeting.
 *
 * If the host lacks this program, a second login sends it. A login that fails may be tried again.
 */
#ifndef RTE_LOGIN_H
#define RTE_LOGIN_H

#include "internal/daemon/agent.h"

/* The one argument of a copy that has just been sent, followed by the hash that it should have. */
#define RTE_VERIFY_ARGUMENT "--rte-verify="

typedef struct rte_login rte_login;

/* Runs from the event loop, and may free the login. With a NULL `failure` the daemon has greeted us
 * and awaits its hello, and the callee takes the agent. */
typedef void rte_logged_in(void *context, rte_agent agent, const char *failure);

/* Returns NULL when out of memory. */
rte_login *rte_login_start(rte_daemon *daemon, uint32_t member, rte_logged_in *done, void *context);
void rte_login_free(rte_login *login);
pid_t rte_login_pid(const rte_login *login);

/* On the other side. Each returns 0 or an errno value. */
int rte_login_greet(int fd);
int rte_login_verify(const char *hash);

#endif
