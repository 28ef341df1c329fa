/* test_lifeline.c - how a daemon takes the end of the lifeline to its parent. */
#include "test/unit/check.h"

#include "internal/daemon/lifeline.h"

#include <sys/socket.h>
#include <unistd.h>

/* The parent sends `last_words` and hangs up. With the greeting unread, that is a reset. */
static rte_status outcome_of_hanging_up(bool reads_greeting, const char *last_words)
{
    int ends[2];
    char greeting[512];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    rte_daemon *daemon = rte_daemon_new(&(rte_error){ .status = RTE_OK });
    rte_lifeline_to_parent(daemon, ends[0], ends[0]);
    assert_true(!reads_greeting || read(ends[1], greeting, sizeof greeting) > 0);
    assert_int_equal(rte_write_all(ends[1], rte_text_bytes(last_words)), 0);
    close(ends[1]);
    rte_status outcome = rte_daemon_run(daemon);
    rte_daemon_free(daemon);
    close(ends[0]);
    return outcome;
}

static void test_a_parent_may_hang_up(void **state)
{
    (void)state;
    assert_int_equal(outcome_of_hanging_up(true, ""), RTE_OK);
}

static void test_a_parent_may_hang_up_without_reading_all(void **state)
{
    (void)state;
    assert_int_equal(outcome_of_hanging_up(false, ""), RTE_OK);
}

static void test_a_parent_that_sends_nonsense_is_lost(void **state)
{
    (void)state;
    assert_int_equal(outcome_of_hanging_up(true, "this is not a frame"), RTE_ELOST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_parent_may_hang_up),
        cmocka_unit_test(test_a_parent_may_hang_up_without_reading_all),
        cmocka_unit_test(test_a_parent_that_sends_nonsense_is_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
