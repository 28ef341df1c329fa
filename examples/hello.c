/* hello.c - each rank says who and where it is.
 *
 *   rterun -n 4 hello
 */
#include "rte.h"

#include <err.h>
#include <stdio.h>

int main(void)
{
    rte_ctx *rte;
    if (rte_init(&rte) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
    const rte_peer *self = rte_self(rte);
    printf("hello from rank %u of %u on %s\n", self->name.rank, self->job_size, self->host);
    return rte_finalize(rte) != RTE_OK;
}
