/* client.c - finds server.c by name, connects the whole job to it, and prints what it says.
 *
 *   rterun --share-names DIR -n 2 client
 */
#include "rte.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

enum { PATIENCE_MS = 30 * 1000 };

int main(void)
{
    rte_ctx *rte;
    if (rte_init(&rte) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));

    char port[RTE_MAX_PORT] = ""; /* only the first member's counts */
    if (rte_self(rte)->name.rank == 0 && rte_lookup(rte, "greeter", PATIENCE_MS, port) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
    rte_group *server;
    if (rte_connect(rte, NULL, port, &server) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));

    char text[64];
    rte_envelope envelope;
    if (rte_receive(rte, server->members[0], 0, text, sizeof text, &envelope, NULL) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
    printf("the server says: %.*s\n", (int)envelope.size, text);

    if (rte_disconnect(rte, server) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
    free(server);
    return rte_finalize(rte) != RTE_OK;
}
