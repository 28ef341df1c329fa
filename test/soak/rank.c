/* rank.c - the program of every job in the soak: rank JOB LINES.
 *
 * It leaves its pid in pid.RANK, then talks to the other ranks and prints LINES numbered lines. It
 * holds the second half of them back, still talking, until there is a file called go.
 */
#include "rte.h"

#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ROUNDS = 20 };

static rte_ctx *rte;

static void must(rte_status status)
{
    if (status != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
}

static void announce(uint32_t rank)
{
    char name[32];
    snprintf(name, sizeof name, "pid.%u", rank);
    FILE *file = fopen(name, "w");
    if (!file || fprintf(file, "%d\n", (int)getpid()) < 0 || fclose(file) != 0)
        abort();
}

static void pass_round(rte_name self, uint32_t size, uint32_t turn)
{
    uint32_t got;
    must(
        rte_send(rte, (rte_name){ self.job, (self.rank + 1) % size }, 0, &turn, sizeof turn, NULL));
    must(rte_receive(rte, (rte_name){ self.job, (self.rank + size - 1) % size }, 0, &got,
                     sizeof got, NULL, NULL));
    if (got != turn)
        abort();
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: rank JOB LINES");
    long lines = strtol(argv[2], NULL, 10), printed = 0;
    must(rte_init(&rte));
    rte_name self = rte_self(rte)->name;
    announce(self.rank);
    for (uint32_t turn = 0, round = 0; round < ROUNDS; turn++) {
        pass_round(self, rte_self(rte)->job_size, turn);
        bool go = self.rank == 0 && (round < ROUNDS / 2 || access("go", F_OK) == 0);
        must(rte_broadcast(rte, NULL, (rte_name){ self.job, 0 }, &go, sizeof go, NULL));
        if (!go)
            poll(NULL, 0, 2);
        for (round += go; printed < lines * round / ROUNDS; printed++)
            printf("%s %u %ld %0200d\n", argv[1], self.rank, printed, 0);
        fflush(stdout);
    }
    return rte_finalize(rte) != RTE_OK;
}
