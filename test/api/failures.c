/* failures.c - processes that abort, die or leave while others wait for them. */
#include "test/api/scenario.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <unistd.h>

static void wait_for_ever(void)
{
    for (;;)
        pause();
}

SCENARIO(the_last_rank_aborts)
{
    OK(rte_barrier(rte, NULL, NULL));
    if (!is_me(last_rank()))
        wait_for_ever();
    rte_abort(rte, 7);
    printf("rte_abort returned\n");
    _exit(8);
}

SCENARIO(the_last_rank_forgets_to_finalize)
{
    OK(rte_barrier(rte, NULL, NULL));
    if (!is_me(last_rank()))
        wait_for_ever();
    _exit(0);
}

/* Begins the call that is named, which only the last rank could complete. */
static rte_status call_on_last_rank(const char *call, rte_request **later)
{
    static char data[2 * RTE_SEND_WINDOW];
    static rte_envelope envelope;
    static rte_block *blocks;
    rte_name pair[] = { myself(), last_rank() };
    if (strcmp(call, "receive") == 0)
        return rte_receive(rte, last_rank(), 1, data, 1, NULL, later);
    if (strcmp(call, "probe") == 0)
        return rte_probe(rte, last_rank(), 1, &envelope, later);
    if (strcmp(call, "send") == 0)
        return rte_send(rte, last_rank(), 1, data, sizeof data, later);
    if (strcmp(call, "fence") == 0)
        return rte_fence(rte, later);
    if (strcmp(call, "barrier") == 0)
        return rte_barrier(rte, NULL, later);
    if (strcmp(call, "broadcast") == 0)
        return rte_broadcast(rte, NULL, last_rank(), data, 1, later);
    CHECK_TEXT(call, "pair");
    return rte_allgather(rte, &(rte_group){ pair, 2 }, data, 1, &blocks, later);
}

/* Its arguments are "dies" or "finishes", and the call in which the others wait. */
SCENARIO(the_last_rank_goes)
{
    bool dies = strcmp(arguments[0], "dies") == 0;
    if (is_me(last_rank())) {
        for (uint32_t rank = 0; rank < job_size - 1; rank++)
            await_announcement(rank);
        if (dies)
            raise(SIGKILL);
        return;
    }
    rte_request *request;
    OK(call_on_last_rank(arguments[1], &request));
    announce();
    rte_status status = rte_wait(rte, request, RTE_FOREVER);
    /* While it finalizes, a rank still takes what it is sent. */
    if (status == RTE_OK && !dies && strcmp(arguments[1], "send") == 0)
        status = call_on_last_rank("receive", NULL);
    RETURNS(RTE_ELOST, status);
    CHECK(*rte_last_error(rte));
    RETURNS(RTE_ELOST, call_on_last_rank(arguments[1], NULL));

    rte_name survivors[] = { sibling(0), sibling(1) };
    if (my_rank < 2)
        OK(rte_barrier(rte, &(rte_group){ survivors, 2 }, NULL));
}

SCENARIO(last_words_are_delivered)
{
    if (is_me(last_rank())) {
        send_pattern(sibling(0), RTE_SEND_WINDOW / 2, 1);
    } else if (my_rank == 0) {
        RETURNS(RTE_ELOST, call_on_last_rank("receive", NULL));
        expect_pattern(last_rank(), RTE_SEND_WINDOW / 2, 1);
    }
}

/* The test kills the daemon. Output has nowhere to go then, so the verdict is a file. */
SCENARIO(loses_its_daemon)
{
    rte_request *request;
    OK(rte_receive(rte, myself(), 0, NULL, 0, NULL, &request));
    announce();
    RETURNS(RTE_ELOST, rte_wait(rte, request, RTE_FOREVER));
    RETURNS(RTE_ELOST, rte_barrier(rte, NULL, NULL));
    RETURNS(RTE_ELOST, rte_publish(rte, "name", "value"));
    write_file("verdict", rte_last_error(rte));
    wait_for_ever();
}

SCENARIO(the_last_rank_finalizes_and_stays)
{
    if (is_me(last_rank())) {
        leave();
        await_file("refused");
    } else {
        RETURNS(RTE_ELOST, rte_fence(rte, NULL));
        write_file("refused", "");
    }
}

/* Returns a connected TCP socket of this process, or -1. */
static int tcp_connection(struct tcp_info *info)
{
    for (int fd = 0; fd < 256; fd++)
        if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, info, &(socklen_t){ sizeof *info }) == 0 &&
            info->tcpi_state == TCP_ESTABLISHED)
            return fd;
    return -1;
}

/* Both ranks live on, so no daemon has news for either. */
SCENARIO(the_socket_between_two_ranks_is_reset)
{
    rte_name sender = sibling(0), receiver = sibling(1);
    struct tcp_info info;
    for (bool in_use = false; !in_use;) {
        if (is_me(sender))
            send_pattern(receiver, 8 * KB, 0);
        else
            expect_pattern(sender, 8 * KB, 0);
        /* Only a message fills a segment. */
        in_use = tcp_connection(&info) >= 0 && info.tcpi_rcv_mss > KB;
        OK(rte_broadcast(rte, NULL, receiver, &in_use, sizeof in_use, NULL));
    }
    if (is_me(sender)) {
        static char data[2 * RTE_SEND_WINDOW];
        CHECK(connect(tcp_connection(&info), &(struct sockaddr){ .sa_family = AF_UNSPEC },
                      sizeof(struct sockaddr)) == 0);
        RETURNS(RTE_ELOST, rte_send(rte, receiver, 1, data, sizeof data, NULL));
    } else {
        RETURNS(RTE_ELOST, rte_receive(rte, sender, 1, NULL, 0, NULL, NULL));
    }
    CHECK(strstr(rte_last_error(rte), "is cut off"));
    OK(rte_barrier(rte, NULL, NULL));
}
