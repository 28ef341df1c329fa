/* server.c - publishes a port, accepts one job of client.c, and greets each of its ranks.
 *
 *   rterun --share-names DIR -n 1 server
 */
#include "rte.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    rte_ctx *rte;
    if (rte_init(&rte) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));

    char port[RTE_MAX_PORT];
    rte_group alone = { &rte_self(rte)->name, 1 };
    rte_group *clients;
    if (rte_open_port(rte, port) != RTE_OK || rte_publish(rte, "greeter", port) != RTE_OK ||
        rte_accept(rte, &alone, port, &clients) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));

    for (size_t i = 0; i < clients->count; i++) {
        char text[64];
        int length = snprintf(text, sizeof text, "welcome, %zu of %zu", i + 1, clients->count);
        if (rte_send(rte, clients->members[i], 0, text, (size_t)length, NULL) != RTE_OK)
            errx(1, "%s", rte_last_error(rte));
    }

    if (rte_disconnect(rte, clients) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
    free(clients);
    return rte_finalize(rte) != RTE_OK; /* the name and the port go with us */
}
