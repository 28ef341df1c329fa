/* heat.c - heat spreads through a plate, and the job survives being killed.
 *
 *   rterun -n 4 --checkpoint-dir saved --max-restarts 5 heat --steps 1000 --checkpoint-every 100
 *   rterun --restart saved
 *
 * Each rank has a strip of rows, and swaps its edges with its neighbours at every step. The last
 * line is a checksum of the whole plate, which no failure and restart may change.
 */
#include "rte.h"

#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 16, COLUMNS = 64, HOT = 1 << 30, EDGE_TAG = 0 };

/* All that a rank needs to go on. Whole numbers make the result the same on every machine. The
 * first and last rows are copies of the neighbours' edges. */
typedef struct strip {
    uint32_t step;
    uint32_t cells[ROWS + 2][COLUMNS];
} strip;

typedef struct settings {
    uint32_t steps, checkpoint_every, pause_ms;
} settings;

static rte_ctx *rte;

static void check(rte_status status)
{
    if (status != RTE_OK)
        errx(1, "%s", rte_last_error(rte));
}

static settings read_settings(int argc, char **argv)
{
    static const struct option options[] = { { "steps", required_argument, NULL, 0 },
                                             { "checkpoint-every", required_argument, NULL, 1 },
                                             { "pause-ms", required_argument, NULL, 2 },
                                             { 0 } };
    const char *usage = "usage: heat [--steps N] [--checkpoint-every K] [--pause-ms M]";
    settings chosen = { .steps = 100 };
    uint32_t *values[] = { &chosen.steps, &chosen.checkpoint_every, &chosen.pause_ms };
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        char *end = NULL;
        long long value = option == '?' ? -1 : strtoll(optarg, &end, 10);
        if (value < 0 || value > INT32_MAX || end == optarg || *end)
            errx(2, "%s", usage);
        *values[option] = (uint32_t)value;
    }
    if (optind < argc)
        errx(2, "%s", usage);
    return chosen;
}

static void swap_edges(strip *mine)
{
    rte_name self = rte_self(rte)->name;
    rte_name above = { self.job, self.rank - 1 }, below = { self.job, self.rank + 1 };
    bool has_above = self.rank > 0, has_below = below.rank < rte_self(rte)->job_size;
    size_t size = sizeof *mine->cells;
    if (has_above)
        check(rte_send(rte, above, EDGE_TAG, mine->cells[1], size, NULL));
    if (has_below)
        check(rte_send(rte, below, EDGE_TAG, mine->cells[ROWS], size, NULL));
    if (has_above)
        check(rte_receive(rte, above, EDGE_TAG, mine->cells[0], size, NULL, NULL));
    if (has_below)
        check(rte_receive(rte, below, EDGE_TAG, mine->cells[ROWS + 1], size, NULL, NULL));
}

/* Each cell becomes the mean of its four neighbours, and a burner wanders over the strip. */
static void take_step(strip *mine)
{
    swap_edges(mine);
    const strip before = *mine;
    for (int row = 1; row <= ROWS; row++)
        for (int column = 1; column < COLUMNS - 1; column++)
            mine->cells[row][column] =
                before.cells[row - 1][column] / 4 + before.cells[row + 1][column] / 4 +
                before.cells[row][column - 1] / 4 + before.cells[row][column + 1] / 4;
    uint32_t place = mine->step++ + 7 * rte_self(rte)->name.rank;
    mine->cells[1 + place % ROWS][1 + place % (COLUMNS - 2)] = HOT;
}

/* The work so far is still good if this fails, so the job goes on. */
static void save(const strip *mine)
{
    static rte_status last = RTE_OK;
    rte_status status = rte_checkpoint(rte, mine, sizeof *mine);
    if (status != RTE_ESYSTEM && status != RTE_ENOTFOUND)
        check(status);
    else if (status != last && rte_self(rte)->name.rank == 0)
        warnx("no checkpoint at step %u: %s", mine->step, rte_last_error(rte));
    last = status;
}

static void resume(strip *mine)
{
    size_t size;
    rte_status status = rte_restore(rte, mine, sizeof *mine, &size);
    if (status == RTE_ENOTFOUND)
        return;
    check(status);
    if (rte_self(rte)->name.rank == 0)
        printf("resumed at step %u\n", mine->step);
    fflush(stdout);
}

static uint64_t checksum_of_plate(const strip *mine)
{
    uint64_t own = 0, sum = 0;
    for (int row = 1; row <= ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            own = own * 1000003 + mine->cells[row][column];
    rte_block *all;
    check(rte_allgather(rte, NULL, &own, sizeof own, &all, NULL));
    for (uint32_t rank = 0; rank < rte_self(rte)->job_size; rank++)
        sum = sum * 1000003 + *(const uint64_t *)all[rank].data;
    free(all);
    return sum;
}

int main(int argc, char **argv)
{
    settings chosen = read_settings(argc, argv);
    check(rte_init(&rte));
    strip mine = { 0 };
    resume(&mine);
    while (mine.step < chosen.steps) {
        take_step(&mine);
        poll(NULL, 0, (int)chosen.pause_ms);
        bool wanted;
        check(rte_checkpoint_wanted(rte, &wanted));
        if (wanted || (chosen.checkpoint_every && mine.step % chosen.checkpoint_every == 0))
            save(&mine);
    }
    uint64_t sum = checksum_of_plate(&mine);
    if (rte_self(rte)->name.rank == 0)
        printf("after %u steps: checksum %016" PRIx64 "\n", mine.step, sum);
    return rte_finalize(rte) != RTE_OK;
}
