/* keys.c - records of keys, and a buffer of packed values, arrays and peers. */
#include "test/fuzz/fuzz.h"

#include "internal/api/context.h"

static bool keep_all(void *context, rte_name owner)
{
    (void)context, (void)owner;
    return true;
}

/* The last record is found, even after a move to another mapping. */
static void check_records(rte_bytes input)
{
    rte_reader reader = rte_reading(input);
    rte_record last = { 0 }, found;
    while (rte_reader_more(&reader))
        last = rte_read_record(&reader);
    rte_keys keys = { 0 };
    assert(rte_keys_add(&keys, input) == !reader.bad);
    if (last.key && !reader.bad) {
        assert(rte_keys_filter(&keys, keep_all, NULL));
        assert(rte_keys_find(&keys, last.owner, last.key, &found));
        assert(found.scope == last.scope && same_bytes(found.value, last.value));
    }
    rte_keys_clear(&keys);
}

/* Each of these takes the next item if it is of that kind, and packs it again. */

static bool copy_value(rte_buffer *from, rte_buffer *to)
{
    rte_value value;
    if (rte_unpack(from, &value) != RTE_OK)
        return false;
    assert(rte_pack(to, value) == RTE_OK);
    return true;
}

static bool copy_array(rte_buffer *from, rte_buffer *to)
{
    uint8_t numbers[8];
    for (size_t width = 1; width <= 8; width *= 2)
        if (rte_unpack_array(from, numbers, 8 / width, width) == RTE_OK)
            return rte_pack_array(to, numbers, 8 / width, width) == RTE_OK;
    return false;
}

static void check_peers(rte_buffer *buffer)
{
    rte_ctx ctx = { .lost = { RTE_ELOST, "there is no daemon" } };
    rte_introduction *peers;
    size_t count, before = buffer->position;
    if (succeeded(rte_unpack_peers(&ctx, buffer, &peers, &count), &ctx.error))
        for (size_t i = 0; i < count; i++)
            assert(peers[i].is_new && peers[i].peer.host && peers[i].peer.architecture);
    else
        assert(!peers && buffer->position == before);
    free(peers);
    rte_keys_clear(&ctx.known);
    rte_table_clear(&ctx.strings, free);
}

void fuzz_one(rte_bytes input, char *text, rte_pool *pool)
{
    (void)text, (void)pool;
    check_records(input);
    rte_buffer from = { .data = (void *)input.data, .size = input.size }, to = { 0 };
    while (copy_value(&from, &to) || copy_array(&from, &to))
        assert(from.position <= from.size);
    assert(same_bytes((rte_bytes){ from.data, from.position }, (rte_bytes){ to.data, to.size }));
    free(to.data);
    check_peers(&from);
}
