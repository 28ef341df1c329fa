/* keys.c - how an MPI library wires itself up: put an address, fence, and get those of others.
 *
 *   rterun -n 4 keys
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

    char address[300];
    snprintf(address, sizeof address, "%s:%u", self->host, 7000 + self->local_rank);
    if (rte_put(rte, RTE_SCOPE_JOB, "address", rte_string_value(address)) != RTE_OK ||
        rte_fence(rte, NULL) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));

    rte_name next = { self->name.job, (self->name.rank + 1) % self->job_size };
    rte_value value;
    if (rte_get(rte, next, "address", &value) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
    printf("rank %u finds rank %u at %s\n", self->name.rank, next.rank, value.as.string);
    return rte_finalize(rte) != RTE_OK;
}
