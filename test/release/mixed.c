/* mixed.c - for ranks of unlike architectures: each checks what the others put, pack and send.
 *
 * No number here reads the same with its bytes reversed or its upper half cut off. Each rank prints
 * its architecture as the next rank has learnt it.
 */
#include "rte.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(truth) check(truth, #truth)
#define CALL(call) check((call) == RTE_OK, #call)

enum { ROUNDS = 40, NUMBERS = 20000, TAG = 0x01020304 }; /* enough to earn direct links */

static rte_ctx *rte;

static void check(bool holds, const char *what)
{
    if (!holds)
        errx(1, "%s (%s)", what, rte_last_error(rte));
}

static rte_name name_of(uint32_t rank)
{
    return (rte_name){ rte_self(rte)->name.job, rank % rte_self(rte)->job_size };
}

static int64_t integer_of(rte_name name)
{
    return -INT64_C(0x0102030405060708) - name.rank;
}

static double real_of(rte_name name)
{
    return 1234.5625 + name.rank;
}

static void exchange_keys(rte_name self)
{
    CALL(rte_put(rte, RTE_SCOPE_JOB, "integer", rte_int_value(integer_of(self))));
    CALL(rte_put(rte, RTE_SCOPE_JOB, "real", rte_double_value(real_of(self))));
    CALL(rte_fence(rte, NULL));
    for (uint32_t rank = 0; rank < rte_self(rte)->job_size; rank++) {
        rte_value value;
        CALL(rte_get(rte, name_of(rank), "integer", &value));
        CHECK(value.type == RTE_INT && value.as.integer == integer_of(name_of(rank)));
        CALL(rte_get(rte, name_of(rank), "real", &value));
        CHECK(value.type == RTE_DOUBLE && value.as.real == real_of(name_of(rank)));
    }
}

static void gather_integers(rte_name self)
{
    rte_buffer mine = { 0 };
    rte_block *blocks;
    CALL(rte_pack(&mine, rte_int_value(integer_of(self))));
    CALL(rte_allgather(rte, NULL, mine.data, mine.size, &blocks, NULL));
    for (uint32_t rank = 0; rank < rte_self(rte)->job_size; rank++) {
        rte_buffer theirs = { .data = (void *)blocks[rank].data, .size = blocks[rank].size };
        rte_value value;
        CALL(rte_unpack(&theirs, &value));
        CHECK(value.as.integer == integer_of(name_of(rank)));
    }
    free(blocks);
    free(mine.data);
}

static void fill(uint32_t numbers[NUMBERS], rte_name owner)
{
    for (uint32_t i = 0; i < NUMBERS; i++)
        numbers[i] = i << 8 | owner.rank;
}

/* Sends an array and our own description to `to`, and checks those that come from `from`. */
static void pass_message(rte_name self, rte_name from, rte_name to)
{
    static uint32_t numbers[NUMBERS], expected[NUMBERS];
    static char received[2 * sizeof numbers];
    rte_buffer out = { 0 };
    rte_envelope envelope;
    fill(numbers, self);
    CALL(rte_pack_array(&out, numbers, NUMBERS, sizeof *numbers));
    CALL(rte_pack_peers(rte, &out, &(rte_group){ &self, 1 }, RTE_FULL));
    CALL(rte_send(rte, to, TAG, out.data, out.size, NULL));
    CALL(rte_receive(rte, from, RTE_ANY_TAG, received, sizeof received, &envelope, NULL));
    CHECK(envelope.tag == TAG && envelope.from.rank == from.rank);

    rte_buffer in = { .data = received, .size = envelope.size };
    rte_introduction *peers;
    size_t count;
    fill(expected, from);
    CALL(rte_unpack_array(&in, numbers, NUMBERS, sizeof *numbers));
    CHECK(memcmp(numbers, expected, sizeof numbers) == 0);
    CALL(rte_unpack_peers(rte, &in, &peers, &count));
    CHECK(count == 1 && peers->peer.name.job == from.job && peers->peer.name.rank == from.rank);
    free(peers);
    free(out.data);
}

int main(void)
{
    CALL(rte_init(&rte));
    rte_name self = rte_self(rte)->name;
    rte_name previous = name_of(self.rank + rte_self(rte)->job_size - 1);
    exchange_keys(self);
    gather_integers(self);
    for (int round = 0; round < ROUNDS; round++) {
        pass_message(self, previous, name_of(self.rank + 1));
        CALL(rte_barrier(rte, NULL, NULL));
    }
    rte_peer peer;
    CALL(rte_describe(rte, previous, &peer));
    printf("%s %s\n", peer.host, strchr(peer.architecture, ' ') + 1);
    return rte_finalize(rte) != RTE_OK;
}
