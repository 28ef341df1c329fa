/* test_handshake.c - who gets a connection and who does not, over real TCP on the loopback. */
#include "internal/protocol/address.h"
#include "internal/protocol/handshake.h"
#include "test/unit/check.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Not the usual one, so that only SSH_CONNECTION can have led there. */
#define LOOPBACK "127.0.0.2"

enum { HALF = RTE_TOKEN_SIZE / 2, NO_VERDICT = -2, REFUSED = -1, NEVER_MS = 1000000 };

typedef struct side {
    rte_handshake *handshake;
    int socket; /* or NO_VERDICT or REFUSED */
} side;

typedef struct meeting {
    struct event_base *base;
    rte_invitation invitation;
    side listener, caller;
} meeting;

/* Frees the handshake from inside its callback, as a daemon does. */
static void on_verdict(void *context, int socket)
{
    side *one = context;
    assert_int_equal(one->socket, NO_VERDICT);
    one->socket = socket;
    rte_handshake_free(one->handshake);
    one->handshake = NULL;
}

static int start_listening(void **state)
{
    meeting *both = *state = must(calloc(1, sizeof *both));
    both->base = must(event_base_new());
    both->listener.socket = both->caller.socket = NO_VERDICT;
    both->listener.handshake =
        must(rte_handshake_listen(both->base, &both->invitation, on_verdict, &both->listener));
    assert_string_equal(both->invitation.address, LOOPBACK);
    return 0;
}

static void leave(side *one)
{
    rte_handshake_free(one->handshake);
    rte_close(&one->socket);
    *one = (side){ .socket = NO_VERDICT };
}

static int part(void **state)
{
    meeting *both = *state;
    leave(&both->listener);
    leave(&both->caller);
    event_base_free(both->base);
    free(both);
    return 0;
}

static void start_call(meeting *both, const rte_invitation *invitation, uint32_t timeout_ms)
{
    leave(&both->caller);
    both->caller.handshake =
        must(rte_handshake_call(both->base, invitation, timeout_ms, on_verdict, &both->caller));
}

/* Returns the side's socket, or REFUSED. */
static int verdict_of(meeting *both, const side *one)
{
    while (one->socket == NO_VERDICT)
        assert_int_equal(event_base_loop(both->base, EVLOOP_ONCE), 0);
    return one->socket;
}

static int call(meeting *both, const rte_invitation *invitation)
{
    start_call(both, invitation, NEVER_MS);
    return verdict_of(both, &both->caller);
}

/* Plain sockets, for playing one side ourselves */

static int connect_plainly(const meeting *both)
{
    rte_address address;
    assert_true(rte_address_parse(LOOPBACK, both->invitation.port, &address));
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, &address.any, sizeof address.v4), 0);
    return fd;
}

/* Returns a listener that holds the same token, and says nothing by itself. */
static int listen_plainly(const meeting *both, rte_invitation *invitation)
{
    *invitation = both->invitation;
    int fd = rte_address_listen(invitation->address, &invitation->port);
    assert_int_equal(fcntl(fd, F_SETFL, 0), 0);
    return fd;
}

static void say(int fd, const void *bytes, size_t size)
{
    assert_int_equal(write(fd, bytes, size), size);
}

/* Keeps the loop turning until `fd` has bytes or has ended. Returns as recv() does. */
static ssize_t hear(meeting *both, int fd, void *bytes, size_t size)
{
    ssize_t heard;
    while ((heard = recv(fd, bytes, size, MSG_DONTWAIT)) < 0 && errno == EAGAIN)
        event_base_loop(both->base, EVLOOP_NONBLOCK);
    return heard;
}

static void assert_hears(meeting *both, int fd, rte_bytes expected)
{
    char bytes[100];
    assert_int_equal(hear(both, fd, bytes, sizeof bytes), expected.size);
    assert_same_bytes(((rte_bytes){ bytes, expected.size }), expected);
}

/* Listening */

static void test_the_invited_caller_gets_a_clean_connection_both_ways(void **state)
{
    meeting *both = *state;
    int caller = call(both, &both->invitation), listener = verdict_of(both, &both->listener);
    say(caller, "ping", 4);
    assert_hears(both, listener, BYTES("ping"));
    say(listener, "pong", 4);
    assert_hears(both, caller, BYTES("pong"));
    assert_true(fcntl(caller, F_GETFL) & fcntl(listener, F_GETFL) & O_NONBLOCK);
    assert_true(fcntl(caller, F_GETFD) & fcntl(listener, F_GETFD) & FD_CLOEXEC);
}

static void test_each_listener_has_a_token_of_its_own(void **state)
{
    meeting *both = *state;
    rte_invitation other = both->invitation;
    rte_handshake_free(must(rte_handshake_listen(both->base, &other, on_verdict, NULL)));
    assert_memory_not_equal(other.token, both->invitation.token, HALF);
    assert_memory_not_equal(other.token + HALF, both->invitation.token + HALF, HALF);
}

static void test_one_wrong_bit_is_refused_and_the_listener_waits_on(void **state)
{
    meeting *both = *state;
    for (int bit = 0; bit < 8 * HALF; bit++) {
        rte_invitation wrong = both->invitation;
        wrong.token[bit / 8] ^= (uint8_t)(1U << bit % 8);
        assert_int_equal(call(both, &wrong), REFUSED);
    }
    assert_int_equal(both->listener.socket, NO_VERDICT);
    assert_true(call(both, &both->invitation) >= 0);
}

static void test_a_stranger_is_told_nothing(void **state)
{
    meeting *both = *state;
    int stranger = connect_plainly(both);
    say(stranger, both->invitation.token, HALF - 1);
    shutdown(stranger, SHUT_WR);
    assert_hears(both, stranger, BYTES(""));
    assert_int_equal(both->listener.socket, NO_VERDICT);
    close(stranger);
}

static void test_the_token_may_come_in_pieces_with_data_behind_it(void **state)
{
    meeting *both = *state;
    const uint8_t *token = both->invitation.token;
    int caller = connect_plainly(both);
    for (int i = 0; i < HALF - 1; i++) {
        say(caller, token + i, 1);
        event_base_loop(both->base, EVLOOP_NONBLOCK);
    }
    say(caller, (uint8_t[]){ token[HALF - 1], '!' }, 2);
    assert_hears(both, caller, (rte_bytes){ token + HALF, HALF });
    assert_hears(both, verdict_of(both, &both->listener), BYTES("!"));
    close(caller);
}

static void test_silent_strangers_are_dropped_oldest_first_and_delay_nobody(void **state)
{
    meeting *both = *state;
    int strangers[100];
    for (size_t i = 0; i < RTE_COUNT(strangers); i++)
        strangers[i] = connect_plainly(both);
    assert_hears(both, strangers[0], BYTES(""));
    assert_true(call(both, &both->invitation) >= 0);
    for (size_t i = 0; i < RTE_COUNT(strangers); i++) {
        assert_hears(both, strangers[i], BYTES(""));
        close(strangers[i]);
    }
}

/* Calling */

static void test_a_caller_refuses_a_listener_that_only_echoes(void **state)
{
    meeting *both = *state;
    rte_invitation invitation;
    int listener = listen_plainly(both, &invitation);
    start_call(both, &invitation, NEVER_MS);
    int impostor = accept(listener, NULL, NULL);
    assert_hears(both, impostor, (rte_bytes){ invitation.token, HALF });
    say(impostor, invitation.token, HALF);
    assert_int_equal(verdict_of(both, &both->caller), REFUSED);
    close(impostor);
    close(listener);
}

static void test_a_caller_gives_up_on_a_listener_that_never_answers(void **state)
{
    meeting *both = *state;
    rte_invitation invitation;
    int listener = listen_plainly(both, &invitation);
    start_call(both, &invitation, 1);
    assert_int_equal(verdict_of(both, &both->caller), REFUSED);
    close(listener);
}

static void test_an_invitation_is_void_once_its_listener_has_been_freed(void **state)
{
    meeting *both = *state;
    assert_true(call(both, &both->invitation) >= 0);
    assert_int_equal(call(both, &both->invitation), REFUSED);
}

/* Invitations */

static void test_an_invitation_survives_as_text_but_only_whole(void **state)
{
    meeting *both = *state;
    char text[RTE_INVITATION_SIZE];
    rte_invitation invitation;
    assert_true(rte_invitation_parse(rte_invitation_text(&both->invitation, text), &invitation));
    assert_true(call(both, &invitation) >= 0);
    for (size_t size = strlen(text); size-- > 0;) {
        text[size] = '\0';
        assert_false(rte_invitation_parse(text, &invitation));
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start_listening, part)

int main(void)
{
    setenv("SSH_CONNECTION", "127.0.0.1 50000 " LOOPBACK " 22", 1);
    alarm(120); /* a test that fails may wait for good */
    const struct CMUnitTest tests[] = {
        TEST(test_the_invited_caller_gets_a_clean_connection_both_ways),
        TEST(test_each_listener_has_a_token_of_its_own),
        TEST(test_one_wrong_bit_is_refused_and_the_listener_waits_on),
        TEST(test_a_stranger_is_told_nothing),
        TEST(test_the_token_may_come_in_pieces_with_data_behind_it),
        TEST(test_silent_strangers_are_dropped_oldest_first_and_delay_nobody),
        TEST(test_a_caller_refuses_a_listener_that_only_echoes),
        TEST(test_a_caller_gives_up_on_a_listener_that_never_answers),
        TEST(test_an_invitation_is_void_once_its_listener_has_been_freed),
        TEST(test_an_invitation_survives_as_text_but_only_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
