/* waiting.c - time-outs, requests, event loops and threads. */
#include "test/api/scenario.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

SCENARIO(a_receive_times_out_and_is_withdrawn)
{
    uint64_t untouched = 0;
    rte_envelope envelope;
    rte_request *cancelled;
    rte_set_timeout(rte, A_MOMENT);
    RETURNS(RTE_ETIMEDOUT, rte_receive(rte, sibling(0), 0, &untouched, 8, NULL, NULL));
    rte_set_timeout(rte, 0);
    RETURNS(RTE_ETIMEDOUT, rte_probe(rte, sibling(0), 0, &envelope, NULL));
    rte_set_timeout(rte, RTE_FOREVER);
    OK(rte_receive(rte, sibling(0), 0, &untouched, 8, NULL, &cancelled));
    RETURNS(RTE_EAGAIN, rte_wait(rte, cancelled, 0));
    rte_cancel(rte, cancelled);

    OK(rte_barrier(rte, NULL, NULL));
    for (uint32_t rank = 0; my_rank == 0 && rank < job_size; rank++)
        send_number(sibling(rank), 7);
    CHECK_EQ(receive_number(sibling(0)), 7);
    CHECK_EQ(untouched, 0);
}

SCENARIO(a_send_times_out_and_goes_on)
{
    enum { SIZE = 4 * RTE_SEND_WINDOW };
    if (my_rank == 0) {
        void *data = new_pattern(SIZE, 1);
        rte_set_timeout(rte, A_MOMENT);
        RETURNS(RTE_ETIMEDOUT, rte_send(rte, last_rank(), 0, data, SIZE, NULL));
        rte_set_timeout(rte, RTE_FOREVER);
        explicit_bzero(data, SIZE);
        free(data);
    }
    OK(rte_barrier(rte, NULL, NULL));
    if (is_me(last_rank()))
        expect_pattern(sibling(0), SIZE, 1);
}

/* Rank 0 gives up on two collectives before the others have begun them. */
SCENARIO(collectives_time_out_and_go_on)
{
    uint32_t number = my_rank;
    rte_block *blocks = NULL;
    if (my_rank == 0) {
        rte_request *cancelled;
        rte_set_timeout(rte, A_MOMENT);
        RETURNS(RTE_ETIMEDOUT, rte_barrier(rte, NULL, NULL));
        rte_set_timeout(rte, RTE_FOREVER);
        OK(rte_allgather(rte, NULL, &number, sizeof number, &blocks, &cancelled));
        rte_cancel(rte, cancelled);
        number = 99;
        write_file("gave up", "");
    } else {
        await_file("gave up");
        OK(rte_barrier(rte, NULL, NULL));
        OK(rte_allgather(rte, NULL, &number, sizeof number, &blocks, NULL));
        CHECK_EQ(*(const uint32_t *)blocks[0].data, 0);
        free(blocks);
    }
    OK(rte_broadcast(rte, NULL, sibling(0), &number, sizeof number, NULL));
    CHECK_EQ(number, 99);
    CHECK(my_rank != 0 || !blocks);
}

SCENARIO(a_fence_times_out_and_goes_on)
{
    OK(rte_put(rte, RTE_SCOPE_JOB, "early", rte_int_value(1)));
    if (my_rank == 0) {
        rte_set_timeout(rte, A_MOMENT);
        RETURNS(RTE_ETIMEDOUT, rte_fence(rte, NULL));
        rte_set_timeout(rte, RTE_FOREVER);
        write_file("gave up", "");
    } else {
        await_file("gave up");
        OK(rte_fence(rte, NULL));
    }
    share_card();
    for (uint32_t rank = 0; rank < job_size; rank++) {
        rte_value value;
        check_card(sibling(rank));
        OK(rte_get(rte, sibling(rank), "early", &value));
    }
}

static void interrupt(int signal)
{
    (void)signal;
}

SCENARIO(waits_through_signals)
{
    struct itimerval ticks = { .it_value.tv_usec = 500, .it_interval.tv_usec = 500 };
    CHECK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL) == 0);
    CHECK(setitimer(ITIMER_REAL, &ticks, NULL) == 0);
    rte_set_timeout(rte, A_MOMENT);
    RETURNS(RTE_ETIMEDOUT, rte_receive(rte, sibling(0), 0, NULL, 0, NULL, NULL));
    rte_set_timeout(rte, RTE_FOREVER);
    for (int round = 0; round < 50; round++)
        share_card();
    if (my_rank == 0)
        expect_pattern(last_rank(), 4 * MB, 1);
    else if (is_me(last_rank()))
        send_pattern(sibling(0), 4 * MB, 1);
}

/* ---- An event loop of our own ---- */

static bool is_readable(int milliseconds)
{
    return poll(&(struct pollfd){ .fd = rte_descriptor(rte), .events = POLLIN }, 1, milliseconds);
}

/* Sleeps nowhere but in poll(), and there without a limit. */
static void poll_until_done(rte_request *request)
{
    rte_status status;
    while ((status = rte_wait(rte, request, 0)) == RTE_EAGAIN) {
        CHECK(is_readable(-1));
        OK(rte_progress(rte));
    }
    OK(status);
}

static void poll_round_a_ring(size_t size)
{
    rte_name previous = sibling((my_rank + job_size - 1) % job_size);
    void *data = new_pattern(size, my_rank), *buffer = calloc(1, size);
    rte_request *sending, *receiving;
    OK(rte_send(rte, sibling((my_rank + 1) % job_size), 0, data, size, &sending));
    OK(rte_receive(rte, previous, 0, buffer, size, NULL, &receiving));
    poll_until_done(receiving);
    poll_until_done(sending);
    CHECK(has_pattern(buffer, size, previous.rank));
    free(data);
    free(buffer);
}

SCENARIO(a_poll_loop)
{
    for (int round = 0; round < 100; round++) {
        rte_request *request;
        OK(rte_barrier(rte, NULL, &request));
        poll_until_done(request);
        OK(rte_put(rte, RTE_SCOPE_JOB, "round", rte_int_value(round)));
        OK(rte_fence(rte, &request));
        poll_until_done(request);
        poll_round_a_ring(round % 50 == 49 ? 3 * RTE_SEND_WINDOW : 8);
    }
}

SCENARIO(the_descriptor_falls_quiet)
{
    rte_request *unanswered;
    OK(rte_receive(rte, sibling(0), 1, NULL, 0, NULL, &unanswered));
    poll_round_a_ring(8);
    for (int turns = 0; is_readable(A_MOMENT); turns++) {
        CHECK(turns < 100);
        OK(rte_progress(rte));
    }
    OK(rte_barrier(rte, NULL, NULL));
}

/* ---- Threads ---- */

enum { THREADS = 4, TURNS = 25 };

static void pack_privately(void)
{
    rte_buffer buffer = { 0 };
    rte_value value;
    OK(rte_pack(&buffer, rte_string_value("private")));
    OK(rte_unpack(&(rte_buffer){ .data = buffer.data, .size = buffer.size }, &value));
    CHECK_TEXT(value.as.string, "private");
    free(buffer.data);
}

/* One thread finishes the barrier that another began. */
static void *take_turns(void *lock)
{
    static rte_request *barrier;
    for (int turn = 0; turn < TURNS; turn++) {
        pack_privately();
        pthread_mutex_lock(lock);
        if (barrier) {
            OK(rte_wait(rte, barrier, RTE_FOREVER));
            barrier = NULL;
        } else {
            share_card();
            check_card(last_rank());
            poll_round_a_ring(KB);
            OK(rte_barrier(rte, NULL, &barrier));
        }
        pthread_mutex_unlock(lock);
    }
    return NULL;
}

SCENARIO(threads_take_turns)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, take_turns, &lock) == 0);
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}
