/* packing.c - values, arrays and lists of processes in buffers. */
#include "test/api/scenario.h"

static rte_buffer reader_of(const rte_buffer *packed, size_t size)
{
    return (rte_buffer){ .data = packed->data, .size = size };
}

static rte_value unpack(rte_buffer *buffer, rte_type type)
{
    rte_value value;
    OK(rte_unpack(buffer, &value));
    CHECK_EQ(value.type, type);
    return value;
}

EARLY_SCENARIO(packs_values)
{
    rte_buffer packed = { 0 };
    void *bytes = new_pattern(MB, 1);
    OK(rte_pack(&packed, rte_int_value(INT64_MIN)));
    OK(rte_pack(&packed, rte_string_value("text")));
    OK(rte_pack(&packed, rte_uint_value(UINT64_MAX)));
    OK(rte_pack(&packed, rte_bytes_value(bytes, MB)));
    OK(rte_pack(&packed, rte_double_value(-1e-310)));
    RETURNS(RTE_EINVAL, rte_pack(&packed, (rte_value){ 0 }));
    free(bytes);

    rte_buffer reader = reader_of(&packed, packed.size);
    rte_value beyond;
    CHECK_EQ(unpack(&reader, RTE_INT).as.integer, INT64_MIN);
    CHECK_TEXT(unpack(&reader, RTE_STRING).as.string, "text");
    CHECK_EQ(unpack(&reader, RTE_UINT).as.natural, UINT64_MAX);
    CHECK(has_pattern(unpack(&reader, RTE_BYTES).as.bytes, MB, 1));
    CHECK(unpack(&reader, RTE_DOUBLE).as.real == -1e-310);
    CHECK_EQ(reader.position, packed.size);
    RETURNS(RTE_EPROTO, rte_unpack(&reader, &beyond));
    free(packed.data);
}

EARLY_SCENARIO(packs_arrays)
{
    enum { NUMBERS = 1000 };
    void *numbers = new_pattern(NUMBERS * 8, 1);
    rte_buffer packed = { 0 };
    for (size_t width = 1; width <= 8; width *= 2)
        OK(rte_pack_array(&packed, numbers, NUMBERS, width));
    RETURNS(RTE_EINVAL, rte_pack_array(&packed, numbers, NUMBERS, 3));
    CHECK(rte_pack_array(&packed, numbers, SIZE_MAX / 8 + 2, 8) != RTE_OK);

    rte_buffer reader = reader_of(&packed, packed.size);
    for (size_t width = 1; width <= 8; width *= 2) {
        memset(numbers, 0, NUMBERS * 8);
        OK(rte_unpack_array(&reader, numbers, NUMBERS, width));
        CHECK(has_pattern(numbers, NUMBERS * width, 1));
    }
    RETURNS(RTE_EPROTO, rte_unpack_array(&reader, numbers, 1, 1));
    free(numbers);
    free(packed.data);
}

SCENARIO(refuses_damaged_buffers)
{
    rte_buffer text = { 0 }, list = { 0 };
    rte_value value;
    rte_introduction *peers;
    size_t count;
    share_card();
    OK(rte_pack(&text, rte_string_value("some text")));
    OK(rte_pack_peers(rte, &list, NULL, RTE_FULL));
    for (size_t size = 0; size < text.size; size++) {
        rte_buffer cut = reader_of(&text, size);
        RETURNS(RTE_EPROTO, rte_unpack(&cut, &value));
    }
    for (size_t size = 0; size < list.size; size++) {
        rte_buffer cut = reader_of(&list, size);
        RETURNS(RTE_EPROTO, rte_unpack_peers(rte, &cut, &peers, &count));
    }
    rte_buffer not_a_list = reader_of(&text, text.size);
    RETURNS(RTE_EPROTO, rte_unpack_peers(rte, &not_a_list, &peers, &count));
    free(text.data);
    free(list.data);
}

SCENARIO(unpacking_keeps_what_is_known)
{
    rte_buffer packed = { 0 };
    OK(rte_put(rte, RTE_SCOPE_JOB, "version", rte_int_value(1)));
    OK(rte_fence(rte, NULL));
    OK(rte_pack_peers(rte, &packed, NULL, RTE_FULL));
    OK(rte_put(rte, RTE_SCOPE_JOB, "version", rte_int_value(2)));
    OK(rte_fence(rte, NULL));

    rte_buffer reader = reader_of(&packed, packed.size);
    rte_introduction *peers;
    size_t count;
    OK(rte_unpack_peers(rte, &reader, &peers, &count));
    CHECK_EQ(count, job_size);
    for (uint32_t rank = 0; rank < count; rank++) {
        rte_value version;
        CHECK(same_name(peers[rank].peer.name, sibling(rank)));
        CHECK(!peers[rank].is_new);
        CHECK_EQ(peers[rank].peer.nearness, describe(sibling(rank)).nearness);
        OK(rte_get(rte, sibling(rank), "version", &version));
        CHECK_EQ(version.as.integer, 2);
    }
    free(peers);
    free(packed.data);
}

/* ---- A parent introduces one child job to another ---- */

enum { STRANGERS = 3 };

SCENARIO(a_stranger)
{
    share_card();
    rte_envelope envelope;
    OK(rte_probe(rte, sibling(RTE_ANY_RANK), 0, &envelope, NULL));
    send_number(envelope.from, receive_number(envelope.from) + 1);
}

/* The caller frees the list. */
static rte_introduction *receive_introductions(bool are_new)
{
    char bytes[8 * KB];
    rte_envelope envelope;
    OK(rte_receive(rte, rte_parent(rte), 0, bytes, sizeof bytes, &envelope, NULL));
    rte_introduction *peers;
    size_t count;
    OK(rte_unpack_peers(rte, &(rte_buffer){ .data = bytes, .size = envelope.size }, &peers,
                        &count));
    explicit_bzero(bytes, sizeof bytes);
    CHECK_EQ(count, STRANGERS);
    for (uint32_t rank = 0; rank < STRANGERS; rank++) {
        const rte_peer *peer = &peers[rank].peer;
        CHECK_EQ(peers[rank].is_new, are_new);
        CHECK_EQ(peer->name.rank, rank);
        CHECK_EQ(peer->job_size, STRANGERS);
        CHECK_TEXT(peer->architecture, rte_self(rte)->architecture);
        CHECK_TEXT(describe(peer->name).host, peer->host);
        CHECK_EQ(peer->nearness, strcmp(peer->host, rte_self(rte)->host) ? 0 : RTE_SAME_HOST);
    }
    return peers;
}

SCENARIO(meets_strangers)
{
    rte_value value;
    rte_introduction *peers = receive_introductions(true);
    RETURNS(RTE_ENOTFOUND, rte_get(rte, peers[0].peer.name, "card", &value));
    free(peers);

    peers = receive_introductions(false);
    for (uint32_t rank = 0; rank < STRANGERS; rank++) {
        check_card(peers[rank].peer.name);
        send_number(peers[rank].peer.name, rank);
        CHECK_EQ(receive_number(peers[rank].peer.name), rank + 1);
    }
    free(peers);
}

static void introduce(uint64_t job, rte_detail detail, rte_name to)
{
    rte_name all = { job, RTE_ANY_RANK };
    rte_buffer packed = { 0 };
    OK(rte_pack_peers(rte, &packed, &(rte_group){ &all, 1 }, detail));
    OK(rte_send(rte, to, 0, packed.data, packed.size, NULL));
    free(packed.data);
}

SCENARIO(introduces_its_children)
{
    uint64_t strangers = spawn_scenario("a_stranger", STRANGERS);
    rte_name newcomer = { spawn_scenario("meets_strangers", 1), 0 };
    check_card((rte_name){ strangers, 0 }); /* waits until they have fenced */
    introduce(strangers, RTE_SHORT, newcomer);
    introduce(strangers, RTE_FULL, newcomer);
}
