/* test_turnstile.c - who may talk, of many that want to. */
#include "test/unit/check.h"

#include "internal/base/turnstile.h"

enum { ROOM = 2, CLIENTS = 4 };

typedef struct client {
    rte_turn turn;
    rte_watch resume;
    bool resumed;
} client;

static struct event_base *base;
static rte_turnstile turnstile;
static client clients[CLIENTS];

static void on_resumed(void *context)
{
    ((client *)context)->resumed = true;
}

/* Returns how many requests, of at most `count`, a client gets through. */
static int talk(int index, int count)
{
    int served = 0;
    while (served < count && rte_turn_take(&clients[index].turn))
        served++;
    return served;
}

/* The first two clients are inside, and the third has been made to wait. */
static int set_up(void **state)
{
    (void)state;
    base = must(rte_event_base_new());
    rte_turnstile_init(&turnstile, base);
    turnstile.room = ROOM;
    for (client *each = clients; each < clients + CLIENTS; each++) {
        *each = (client){ .turn = { .turnstile = &turnstile, .resume = &each->resume } };
        rte_watch_init(&each->resume, base, -1, 0, on_resumed, each);
    }
    return talk(0, 100) == 100 && talk(1, 100) == 100 && talk(2, 100) < 100 ? 0 : -1;
}

static int tear_down(void **state)
{
    (void)state;
    for (client *each = clients; each < clients + CLIENTS; each++) {
        rte_turn_end(&each->turn);
        rte_watch_stop(&each->resume);
    }
    rte_turnstile_clear(&turnstile);
    event_base_free(base);
    return turnstile.room == ROOM ? 0 : -1;
}

static void test_a_client_with_little_to_say_never_waits(void **state)
{
    (void)state;
    for (int round = 0; round < 100; round++) {
        assert_int_equal(talk(3, 8), 8);
        rte_turn_end(&clients[3].turn);
    }
}

static void test_those_who_wait_come_in_in_order(void **state)
{
    (void)state;
    assert_true(talk(3, 100) < 100);
    rte_turn_end(&clients[0].turn);
    assert_int_equal(talk(3, 1), 0);
    assert_int_equal(talk(2, 100), 100);
}

static void test_a_client_that_falls_silent_makes_way(void **state)
{
    (void)state;
    event_base_dispatch(base); /* until nobody waits */
    assert_true(clients[2].resumed);
    assert_int_equal(talk(2, 100), 100);
}

static void test_so_does_one_that_never_stops(void **state)
{
    (void)state;
    assert_true(talk(0, 100000) < 100000);
    assert_int_equal(talk(2, 100), 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_a_client_with_little_to_say_never_waits, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_those_who_wait_come_in_in_order, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_client_that_falls_silent_makes_way, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_so_does_one_that_never_stops, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
