/* handshake.h - a TCP connection between two sides that share a secret token.
 *
 * The caller sends one half of the token and the listener answers with the other, so each knows
 * whom it has reached. Strangers on the port cost a descriptor at most, and delay nobody.
 */
#ifndef RTE_HANDSHAKE_H
#define RTE_HANDSHAKE_H

#include "internal/base/system.h"

#include <netinet/in.h>

enum { RTE_TOKEN_SIZE = 32 };

/* All that a caller needs. Keep it secret. */
typedef struct rte_invitation {
    char address[INET6_ADDRSTRLEN];
    uint16_t port;
    uint8_t token[RTE_TOKEN_SIZE];
} rte_invitation;

/* As text, it is "address/port/token". */
enum { RTE_INVITATION_SIZE = INET6_ADDRSTRLEN + 8 + 2 * RTE_TOKEN_SIZE };

const char *rte_invitation_text(const rte_invitation *invitation, char text[RTE_INVITATION_SIZE]);
bool rte_invitation_parse(const char *text, rte_invitation *invitation);

typedef struct rte_handshake rte_handshake;

/* Runs from the event loop and may free the handshake. The callee takes the non-blocking socket;
 * -1 means that a call has failed. */
typedef void rte_connected(void *context, int socket);

/* Listens, and fills in `invitation`. Serves callers until it is freed. NULL on failure. */
rte_handshake *rte_handshake_listen(struct event_base *base, rte_invitation *invitation,
                                    rte_connected *connected, void *context);
/* Calls a listener, for `timeout_ms` at most. NULL on failure. */
rte_handshake *rte_handshake_call(struct event_base *base, const rte_invitation *invitation,
                                  uint32_t timeout_ms, rte_connected *connected, void *context);
void rte_handshake_free(rte_handshake *handshake);

#endif
