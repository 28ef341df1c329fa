/* rte_pingpong.c - pingpong.h over rte.h. */
#include "rte.h"
#include "test/bench/pingpong.h"

static rte_ctx *rte;
static rte_name other;

static void send_bytes(const char *data, size_t size)
{
    if (rte_send(rte, other, 0, data, size, NULL) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
}

static void receive_bytes(char *data, size_t size)
{
    if (rte_receive(rte, other, 0, data, size, NULL, NULL) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
}

int main(int argc, char **argv)
{
    if (rte_init(&rte) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
    rte_name self = rte_self(rte)->name;
    other = (rte_name){ self.job, !self.rank };
    if (rte_warm(rte, other) != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
    ping_pong((long)self.rank, argc, argv);
    return rte_finalize(rte) != RTE_OK;
}
