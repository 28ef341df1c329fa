/* self_launch.c - a program that is its own launcher and daemon. Rank 0 lists the job's hosts.
 *
 *   self_launch [-n 4 --host a:2,b:2] [GREETING]
 */
#include "rte.h"

#include <err.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    rte_main_self(argc, argv); /* returns only in a rank, without the launch options */
    const char *greeting = argc > 1 ? argv[1] : "hello";

    rte_ctx *rte;
    if (rte_init(&rte) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
    const rte_peer *self = rte_self(rte);
    for (uint32_t rank = 0; self->name.rank == 0 && rank < self->job_size; rank++) {
        rte_peer peer;
        if (rte_describe(rte, (rte_name){ self->name.job, rank }, &peer) != RTE_OK)
            errx(1, "%s", rte_last_error(rte));
        if (peer.local_rank == 0)
            printf("%s, %s: %u of %u ranks\n", greeting, peer.host, peer.local_size, peer.job_size);
    }
    return rte_finalize(rte) != RTE_OK;
}
