/* messages.c - send, receive and probe. A pair is the first rank and the last. */
#include "test/api/scenario.h"

SCENARIO(messages_between_all)
{
    for (uint32_t rank = 0; rank < job_size; rank++)
        send_pattern(sibling(rank), 1000, my_rank * 16 + rank);
    for (uint32_t rank = 0; rank < job_size; rank++)
        expect_pattern(sibling(rank), 1000, rank * 16 + my_rank);
}

/* Every pair earns a socket of its own at about the same time. */
SCENARIO(all_pairs_get_busy)
{
    for (uint32_t round = 0; round < 20; round++) {
        for (uint32_t rank = 0; rank < job_size; rank++)
            send_number(sibling(rank), round);
        for (uint32_t rank = 0; rank < job_size; rank++)
            CHECK_EQ(receive_number(sibling(rank)), round);
    }
}

/* Enough traffic to earn a faster way in the middle of it. */
SCENARIO(messages_stay_in_order)
{
    static const size_t sizes[] = { 8, 0, 1, 64 * KB, 100, 64 * KB + 1, 3, 4 * KB, 17 };
    for (size_t i = 0; i < 2000; i++) {
        size_t size = i % 500 == 499 ? 2 * RTE_SEND_WINDOW : sizes[i % COUNT(sizes)];
        if (my_rank == 0)
            expect_pattern(last_rank(), size, i);
        else if (is_me(last_rank()))
            send_pattern(sibling(0), size, i);
    }
}

SCENARIO(warming_keeps_the_order)
{
    rte_name next = sibling((my_rank + 1) % job_size);
    rte_name previous = sibling((my_rank + job_size - 1) % job_size);
    for (uint64_t round = 0; round < 200; round++) {
        send_number(next, 2 * round);
        if (round == 1)
            OK(rte_warm(rte, next));
        send_number(next, 2 * round + 1);
        CHECK_EQ(receive_number(previous), 2 * round);
        CHECK_EQ(receive_number(previous), 2 * round + 1);
    }
}

static char letter_with_tag(uint32_t tag, uint32_t expected_tag)
{
    char letter = 0;
    rte_envelope envelope;
    OK(rte_receive(rte, last_rank(), tag, &letter, 1, &envelope, NULL));
    CHECK_EQ(envelope.tag, expected_tag);
    return letter;
}

SCENARIO(tags_select_messages)
{
    static const uint32_t tags[] = { 5, RTE_MAX_TAG, 0, 5 };
    for (size_t i = 0; is_me(last_rank()) && i < COUNT(tags); i++)
        OK(rte_send(rte, sibling(0), tags[i], &"abcd"[i], 1, NULL));
    if (my_rank == 0) {
        CHECK_EQ(letter_with_tag(0, 0), 'c');
        CHECK_EQ(letter_with_tag(5, 5), 'a');
        CHECK_EQ(letter_with_tag(RTE_ANY_TAG, RTE_MAX_TAG), 'b');
        CHECK_EQ(letter_with_tag(RTE_ANY_TAG, 5), 'd');
    }
}

SCENARIO(messages_from_anyone)
{
    OK(rte_send(rte, sibling(0), my_rank, &my_rank, sizeof my_rank, NULL));
    uint64_t seen = 0;
    for (uint32_t i = 0; my_rank == 0 && i < job_size; i++) {
        uint32_t sender = 0;
        rte_envelope envelope;
        OK(rte_receive(rte, sibling(RTE_ANY_RANK), RTE_ANY_TAG, &sender, sizeof sender, &envelope,
                       NULL));
        CHECK(same_name(envelope.from, sibling(sender)));
        CHECK_EQ(envelope.tag, sender);
        CHECK(!(seen >> sender & 1));
        seen |= UINT64_C(1) << sender;
    }
}

SCENARIO(receives_match_in_the_order_posted)
{
    uint64_t numbers[3] = { 0 };
    rte_request *requests[COUNT(numbers)];
    for (size_t i = 0; i < COUNT(numbers); i++)
        OK(rte_receive(rte, sibling(i == 1 ? RTE_ANY_RANK : 0), i ? 0 : RTE_ANY_TAG, &numbers[i],
                       sizeof *numbers, NULL, &requests[i]));
    OK(rte_barrier(rte, NULL, NULL));
    for (uint32_t rank = 0; my_rank == 0 && rank < job_size; rank++)
        for (size_t i = 0; i < COUNT(numbers); i++)
            send_number(sibling(rank), 100 + i);
    for (size_t i = COUNT(numbers); i-- > 0;) {
        OK(rte_wait(rte, requests[i], RTE_FOREVER));
        CHECK_EQ(numbers[i], 100 + i);
    }
}

static void look_before_receiving(size_t size)
{
    char small[9];
    rte_envelope probed, refused;
    OK(rte_probe(rte, sibling(RTE_ANY_RANK), RTE_ANY_TAG, &probed, NULL));
    CHECK(same_name(probed.from, last_rank()));
    CHECK_EQ(probed.size, size);
    RETURNS(RTE_EINVAL, rte_receive(rte, last_rank(), 0, small, sizeof small, &refused, NULL));
    CHECK_EQ(refused.size, size);
    expect_pattern(last_rank(), size, 1);
}

SCENARIO(a_message_stays_until_there_is_room)
{
    static const size_t sizes[] = { 10, 3 * RTE_SEND_WINDOW };
    for (size_t i = 0; i < COUNT(sizes); i++) {
        if (my_rank == 0)
            look_before_receiving(sizes[i]);
        else if (is_me(last_rank()))
            send_pattern(sibling(0), sizes[i], 1);
    }
}

SCENARIO(bad_messages)
{
    RETURNS(RTE_ENOROUTE, rte_send(rte, sibling(job_size), 0, "x", 1, NULL));
    RETURNS(RTE_ENOROUTE, rte_send(rte, (rte_name){ myself().job + 9, 0 }, 0, "x", 1, NULL));
    RETURNS(RTE_ENOROUTE, rte_send(rte, (rte_name){ ~myself().job, 0 }, 0, "x", 1, NULL));
    RETURNS(RTE_EINVAL, rte_send(rte, myself(), RTE_MAX_TAG + 1, "x", 1, NULL));
    RETURNS(RTE_EINVAL, rte_send(rte, myself(), RTE_ANY_TAG, "x", 1, NULL));
    RETURNS(RTE_EINVAL, rte_send(rte, myself(), 0, NULL, 1, NULL));
    RETURNS(RTE_EINVAL, rte_receive(rte, myself(), 0, NULL, 1, NULL, NULL));
    send_number(myself(), 7);
    CHECK_EQ(receive_number(myself()), 7);
}

SCENARIO(huge_messages_cross)
{
    enum { SIZE = 64 * MB };
    if (my_rank != 0 && !is_me(last_rank()))
        return;
    rte_name other = sibling(job_size - 1 - my_rank);
    void *data = new_pattern(SIZE, my_rank);
    rte_request *sending;
    OK(rte_send(rte, other, 0, data, SIZE, &sending));
    expect_pattern(other, SIZE, other.rank);
    OK(rte_wait(rte, sending, RTE_FOREVER));
    free(data);
}

/* The receiver does not even call the library until the sender has finished with it. */
SCENARIO(a_sender_runs_ahead_and_leaves)
{
    enum { PIECE = RTE_SEND_WINDOW / 16, PIECES = 15 };
    if (is_me(last_rank())) {
        for (size_t i = 0; i < PIECES; i++)
            send_pattern(sibling(0), PIECE, i);
        write_file("sent", "");
    } else if (my_rank == 0) {
        await_file("sent");
        for (size_t i = 0; i < PIECES; i++)
            expect_pattern(last_rank(), PIECE, i);
    }
}

/* ---- Flow control ---- */

enum { PIECE = 32 * KB, PIECES = 4096 };

static void flood(void)
{
    static const char piece[PIECE];
    size_t sent = 0;
    rte_request *sending;
    rte_status status;
    do {
        CHECK(sent++ * PIECE <= RTE_SEND_WINDOW + PIECE);
        OK(rte_send(rte, sibling(0), 0, piece, PIECE, &sending));
    } while ((status = rte_wait(rte, sending, 3 * A_MOMENT)) == RTE_OK);
    RETURNS(RTE_EAGAIN, status);

    OK(rte_barrier(rte, NULL, NULL));
    OK(rte_wait(rte, sending, RTE_FOREVER));
    for (; sent < PIECES; sent++)
        OK(rte_send(rte, sibling(0), 0, piece, PIECE, NULL));
}

/* The receiver is in a barrier until the sender has stalled, and then takes 128 MB. */
SCENARIO(a_flood)
{
    static char piece[PIECE];
    uint64_t peak_kb = status_field("/proc/self/status", "VmHWM:", 10);
    if (is_me(last_rank()))
        flood();
    else
        OK(rte_barrier(rte, NULL, NULL));
    for (size_t i = 0; my_rank == 0 && i < PIECES; i++)
        OK(rte_receive(rte, last_rank(), 0, piece, PIECE, NULL, NULL));
    CHECK(status_field("/proc/self/status", "VmHWM:", 10) - peak_kb < 24 * KB);
    announce();
    await_file("go");
}

SCENARIO(a_flood_past_a_listener)
{
    rte_request *listening;
    OK(rte_receive(rte, sibling(RTE_ANY_RANK), 1, NULL, 0, NULL, &listening));
    a_flood();
}

SCENARIO(a_large_message_overtakes_another)
{
    enum { SIZE = 4 * RTE_SEND_WINDOW };
    char *bytes = calloc(1, SIZE);
    CHECK(bytes);
    bool sends = rte_self(rte)->name.rank == 0;
    for (uint32_t tag = 1; tag <= 2 && sends; tag++)
        OK(rte_send(rte, sibling(1), tag, memset(bytes, (int)tag, SIZE), SIZE, NULL));
    for (uint32_t tag = 2; tag >= 1 && !sends; tag--) {
        OK(rte_receive(rte, sibling(0), tag, bytes, SIZE, NULL, NULL));
        CHECK_EQ(bytes[SIZE - 1], tag);
    }
    free(bytes);
}
