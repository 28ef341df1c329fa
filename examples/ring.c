/* ring.c - a token goes once round the job, and each rank adds its number to it.
 *
 *   rterun -n 4 ring
 */
#include "rte.h"

#include <err.h>
#include <stdio.h>

enum { TOKEN_TAG };

static rte_name neighbour(rte_ctx *rte, uint32_t steps)
{
    const rte_peer *self = rte_self(rte);
    return (rte_name){ self->name.job, (self->name.rank + steps) % self->job_size };
}

static void pass_on(rte_ctx *rte, uint32_t token)
{
    if (rte_send(rte, neighbour(rte, 1), TOKEN_TAG, &token, sizeof token, NULL) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
}

static uint32_t take(rte_ctx *rte)
{
    rte_name previous = neighbour(rte, rte_self(rte)->job_size - 1);
    uint32_t token;
    if (rte_receive(rte, previous, TOKEN_TAG, &token, sizeof token, NULL, NULL) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
    return token;
}

int main(void)
{
    rte_ctx *rte;
    if (rte_init(&rte) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
    uint32_t rank = rte_self(rte)->name.rank;
    if (rank == 0) {
        pass_on(rte, 0);
        printf("the ranks add up to %u\n", take(rte));
    } else {
        pass_on(rte, take(rte) + rank);
    }
    return rte_finalize(rte) != RTE_OK;
}
