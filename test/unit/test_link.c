/* test_link.c - messages over real sockets and pipes: their frames, their order, and breaks. */
#include "internal/protocol/link.h"
#include "test/unit/check.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { FRAME = 128 * 1024, MOST_MESSAGES = 300, NOT_BROKEN = -1 };

/* Bodies are cut from this. */
static uint8_t noise[32 * FRAME];

/* One end of a connection, and what has arrived there. */
typedef struct end {
    rte_link *link;
    int fd;
    rte_message inbox[MOST_MESSAGES];
    size_t count;
    int broken_by;
    bool frees_on_receipt;
    rte_pool pool;
} end;

typedef struct connection {
    struct event_base *base;
    end near, far;
} connection;

static void drop_link(end *side)
{
    rte_link_free(side->link);
    side->link = NULL;
}

static void on_message(void *context, const rte_message *message)
{
    end *side = context;
    assert_int_equal(side->broken_by, NOT_BROKEN);
    assert_true(side->count < MOST_MESSAGES);
    rte_message *copy = &side->inbox[side->count++];
    *copy = *message;
    copy->head.data = must(rte_pool_copy(&side->pool, message->head.data, message->head.size));
    if (side->frees_on_receipt)
        drop_link(side);
}

static void on_broken(void *context, int error)
{
    end *side = context;
    side->broken_by = error;
    drop_link(side);
}

static void open_end(end *side, struct event_base *base, int fd)
{
    side->fd = fd;
    side->broken_by = NOT_BROKEN;
    side->link = must(rte_link_new(base, (rte_link_owner){ on_message, on_broken, side }));
}

static connection *new_connection(int near, int far)
{
    connection *both = must(calloc(1, sizeof *both));
    both->base = must(event_base_new());
    open_end(&both->near, both->base, near);
    open_end(&both->far, both->base, far);
    rte_link_read_from(both->far.link, far);
    return both;
}

/* The near end cannot write yet. */
static int over_a_pipe(void **state)
{
    int fds[2];
    assert_int_equal(pipe2(fds, O_NONBLOCK), 0);
    *state = new_connection(fds[1], fds[0]);
    return 0;
}

static int over_sockets(void **state)
{
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    connection *both = *state = new_connection(fds[0], fds[1]);
    rte_link_read_from(both->near.link, fds[0]);
    rte_link_write_to(both->near.link, fds[0]);
    rte_link_write_to(both->far.link, fds[1]);
    return 0;
}

static void close_end(end *side)
{
    drop_link(side);
    rte_close(&side->fd);
    rte_pool_clear(&side->pool);
}

static int disconnect(void **state)
{
    connection *both = *state;
    close_end(&both->near);
    close_end(&both->far);
    event_base_free(both->base);
    free(both);
    return 0;
}

/* Runs the loop until nothing is ready. */
static void settle(connection *both)
{
    assert_true(event_base_loop(both->base, EVLOOP_NONBLOCK) >= 0);
}

static void write_raw(connection *both, rte_bytes bytes)
{
    assert_int_equal(write(both->near.fd, bytes.data, bytes.size), bytes.size);
    settle(both);
}

static void send_noise(end *from, rte_lane lane, size_t size)
{
    rte_link_send(from->link, &(rte_message){ .lane = (uint8_t)lane, .head = { noise, size } });
}

/* Frames */

/* 5 bytes of type 9 in lane 1, the last frame of its message, from daemon 2 to daemon 0x304. */
#define HELLO_FRAME "\0\0\0\5\x09\1\0\0\0\0\0\2\0\0\3\4hello"

static void test_a_frame_is_a_header_of_16_bytes_and_the_body(void **state)
{
    connection *both = *state;
    drop_link(&both->far);
    rte_link_send(both->near.link, &(rte_message){ 9, 1, 2, 0x304, BYTES("he"), BYTES("llo") });
    rte_link_flush(both->near.link);
    char bytes[100];
    assert_int_equal(read(both->far.fd, bytes, sizeof bytes), BYTES(HELLO_FRAME).size);
    assert_memory_equal(bytes, HELLO_FRAME, BYTES(HELLO_FRAME).size);
}

static void test_a_frame_may_come_a_byte_at_a_time(void **state)
{
    connection *both = *state;
    for (size_t i = 0; i < BYTES(HELLO_FRAME).size; i++) {
        assert_int_equal(both->far.count, 0);
        write_raw(both, (rte_bytes){ &HELLO_FRAME[i], 1 });
    }
    const rte_message *message = both->far.inbox;
    assert_int_equal(both->far.count, 1);
    assert_int_equal(message->type, 9);
    assert_int_equal(message->lane, 1);
    assert_int_equal(message->source, 2);
    assert_int_equal(message->destination, 0x304);
    assert_same_bytes(message->head, BYTES("hello"));
}

static void test_a_header_that_makes_no_sense_breaks_the_link(void **state)
{
    (void)state;
    static const char headers[][16] = {
        "\0\2\0\1",         /* a byte more than a frame can hold */
        "\0\0\0\0\0\3",     /* no such lane */
        "\0\0\0\0\0\0\2",   /* neither the last frame nor not */
        "\0\0\0\0\0\0\0\1", /* not zero */
        "Last login: Mon",
    };
    for (size_t i = 0; i < RTE_COUNT(headers); i++) {
        void *opened;
        over_a_pipe(&opened);
        connection *both = opened;
        write_raw(both, BYTES(HELLO_FRAME));
        write_raw(both, (rte_bytes){ headers[i], sizeof *headers });
        assert_int_equal(both->far.count, 1);
        assert_int_equal(both->far.broken_by, EPROTO);
        disconnect(&opened);
    }
}

/* Order */

static size_t draw_size(uint64_t *seed)
{
    static const uint32_t edges[] = { 1, 4096 - 16, 8192, FRAME, 2 * FRAME };
    return draw(seed, 2) ? draw(seed, 200)
                         : edges[draw(seed, RTE_COUNT(edges))] - 1 + draw(seed, 3);
}

/* A message's source is its number, which is also where in the noise its body begins. */
static void assert_any_traffic_arrives_whole_and_in_order(connection *both)
{
    uint64_t seed = 1;
    rte_message sent[MOST_MESSAGES];
    for (uint32_t i = 0; i < MOST_MESSAGES; i++) {
        size_t size = draw_size(&seed), cut = draw(&seed, (uint32_t)size + 1);
        sent[i] = (rte_message){ .lane = (uint8_t)draw(&seed, RTE_LANES),
                                 .source = i,
                                 .head = { noise + i, cut },
                                 .data = { noise + i + cut, size - cut } };
        rte_link_send(both->near.link, &sent[i]);
        if (draw(&seed, 3) == 0)
            event_base_loop(both->base, EVLOOP_NONBLOCK | (draw(&seed, 4) ? EVLOOP_ONCE : 0));
    }
    settle(both);
    assert_int_equal(rte_link_backlog(both->near.link), 0);
    assert_int_equal(both->far.count, MOST_MESSAGES);
    uint32_t next_in_lane[RTE_LANES] = { 0 };
    for (const rte_message *got = both->far.inbox; got < both->far.inbox + MOST_MESSAGES; got++) {
        uint32_t i = got->source;
        assert_in_range(i, next_in_lane[got->lane], MOST_MESSAGES - 1);
        next_in_lane[got->lane] = i + 1;
        assert_int_equal(got->lane, sent[i].lane);
        assert_same_bytes(got->head,
                          ((rte_bytes){ noise + i, sent[i].head.size + sent[i].data.size }));
    }
}

static void test_each_lane_keeps_its_messages_whole_and_in_order(void **state)
{
    assert_any_traffic_arrives_whole_and_in_order(*state);
}

static void test_pipes_serve_as_well_as_sockets(void **state)
{
    connection *both = *state;
    rte_link_write_to(both->near.link, both->near.fd);
    assert_any_traffic_arrives_whole_and_in_order(both);
}

static void test_a_command_overtakes_bulk_data_that_has_begun_to_go(void **state)
{
    connection *both = *state;
    send_noise(&both->near, RTE_LANE_STDIO, sizeof noise);
    assert_in_range(rte_link_backlog(both->near.link), 1, sizeof noise - 1);
    send_noise(&both->near, RTE_LANE_DATA, 2 * (size_t)FRAME);
    send_noise(&both->near, RTE_LANE_CONTROL, 1);
    settle(both);
    assert_int_equal(both->far.count, RTE_LANES);
    for (int lane = 0; lane < RTE_LANES; lane++)
        assert_int_equal(both->far.inbox[lane].lane, lane);
    assert_same_bytes(both->far.inbox[RTE_LANE_STDIO].head, ((rte_bytes){ noise, sizeof noise }));
}

static void test_messages_wait_until_there_is_a_descriptor(void **state)
{
    connection *both = *state;
    send_noise(&both->near, RTE_LANE_DATA, FRAME);
    settle(both);
    assert_int_equal(rte_link_backlog(both->near.link), 16 + FRAME);
    rte_link_write_to(both->near.link, both->near.fd);
    settle(both);
    assert_int_equal(both->far.count, 1);
}

static void test_both_ends_can_send_in_bulk_at_once(void **state)
{
    connection *both = *state;
    send_noise(&both->near, RTE_LANE_DATA, sizeof noise);
    send_noise(&both->far, RTE_LANE_DATA, sizeof noise);
    settle(both);
    assert_int_equal(both->near.count, 1);
    assert_int_equal(both->far.count, 1);
}

/* Endings */

static void test_last_words_arrive_even_if_our_own_write_fails_first(void **state)
{
    connection *both = *state;
    send_noise(&both->near, RTE_LANE_CONTROL, 1);
    rte_link_flush(both->near.link);
    close_end(&both->near);
    send_noise(&both->far, RTE_LANE_DATA, FRAME);
    assert_int_equal(both->far.broken_by, NOT_BROKEN); /* not from inside the call */
    settle(both);
    assert_int_equal(both->far.count, 1);
    assert_int_equal(both->far.broken_by, 0);
}

static void test_half_a_message_is_never_delivered(void **state)
{
    connection *both = *state;
    write_raw(both, BYTES("\0\0\0\2\0\0\1\0\0\0\0\0\0\0\0\0he")); /* more frames follow */
    close_end(&both->near);
    settle(both);
    assert_int_equal(both->far.count, 0);
    assert_int_not_equal(both->far.broken_by, NOT_BROKEN);
}

static void test_a_write_to_a_closed_pipe_breaks_the_link(void **state)
{
    connection *both = *state;
    close_end(&both->far);
    rte_link_write_to(both->near.link, both->near.fd);
    send_noise(&both->near, RTE_LANE_CONTROL, 1);
    signal(SIGPIPE, SIG_IGN);
    settle(both);
    signal(SIGPIPE, SIG_DFL);
    assert_int_equal(both->near.broken_by, EPIPE);
}

static void test_a_message_that_is_too_large_breaks_the_link_unread(void **state)
{
    connection *both = *state;
    send_noise(&both->near, RTE_LANE_DATA, (size_t)RTE_MAX_MESSAGE + 1);
    settle(both);
    assert_int_equal(both->near.broken_by, EMSGSIZE);
    assert_int_equal(both->far.count, 0);
}

static void test_a_link_that_is_freed_on_receipt_delivers_no_more(void **state)
{
    connection *both = *state;
    both->far.frees_on_receipt = true;
    write_raw(both, BYTES(HELLO_FRAME HELLO_FRAME "this would break it"));
    assert_int_equal(both->far.count, 1);
    assert_int_equal(both->far.broken_by, NOT_BROKEN);
}

static void test_any_byte_ends_a_silence(void **state)
{
    connection *both = *state;
    for (unsigned intervals = 0; intervals < 3; intervals++)
        assert_int_equal(rte_link_count_silence(both->far.link), intervals);
    write_raw(both, BYTES("\0"));
    assert_int_equal(rte_link_count_silence(both->far.link), 0);
}

#define ON_SOCKETS(test) cmocka_unit_test_setup_teardown(test, over_sockets, disconnect)
#define ON_A_PIPE(test) cmocka_unit_test_setup_teardown(test, over_a_pipe, disconnect)

int main(void)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)draw(&seed, 256);
    const struct CMUnitTest tests[] = {
        ON_SOCKETS(test_a_frame_is_a_header_of_16_bytes_and_the_body),
        ON_A_PIPE(test_a_frame_may_come_a_byte_at_a_time),
        cmocka_unit_test(test_a_header_that_makes_no_sense_breaks_the_link),
        ON_SOCKETS(test_each_lane_keeps_its_messages_whole_and_in_order),
        ON_A_PIPE(test_pipes_serve_as_well_as_sockets),
        ON_SOCKETS(test_a_command_overtakes_bulk_data_that_has_begun_to_go),
        ON_A_PIPE(test_messages_wait_until_there_is_a_descriptor),
        ON_SOCKETS(test_both_ends_can_send_in_bulk_at_once),
        ON_SOCKETS(test_last_words_arrive_even_if_our_own_write_fails_first),
        ON_A_PIPE(test_half_a_message_is_never_delivered),
        ON_A_PIPE(test_a_write_to_a_closed_pipe_breaks_the_link),
        ON_SOCKETS(test_a_message_that_is_too_large_breaks_the_link_unread),
        ON_SOCKETS(test_a_link_that_is_freed_on_receipt_delivers_no_more),
        ON_A_PIPE(test_any_byte_ends_a_silence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
