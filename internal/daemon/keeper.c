/* keeper.c - the daemon's handle on a keeper. */
#include "internal/daemon/keeper.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct rte_keeper {
    rte_keeper_plan plan;
    pid_t pid; /* 0 once reaped */
    int socket;
    rte_watch readable, writable;
    rte_writer orders; /* that it has not had room for */
    bool cleaned;
    rte_strings litter; /* in case the keeper dies before it can clean */
    rte_pool pool;
};

static void dismiss_keeper(rte_keeper *keeper)
{
    rte_watch_stop(&keeper->readable);
    rte_watch_stop(&keeper->writable);
    if (keeper->socket >= 0) /* a close could be undone by a fork in another thread */
        shutdown(keeper->socket, SHUT_RDWR);
    rte_close(&keeper->socket);
    if (keeper->pid > 0)
        rte_reap(keeper->pid);
    keeper->pid = 0;
}

static void pass_on_news(rte_keeper *keeper, const rte_keeper_news *news, const int **attached)
{
    const rte_keeper_plan *plan = &keeper->plan;
    int fds[RTE_FD_DOOR];
    switch (news->kind) {
    case RTE_RANK_STARTED:
        for (int fd = 0; fd < RTE_FD_DOOR; fd++)
            fds[fd] = news->fd_mask & 1U << fd ? *(*attached)++ : -1;
        plan->started(plan->context, news->index, news->value, news->when_us, fds);
        break;
    case RTE_RANK_NOT_STARTED:
        plan->not_started(plan->context, news->index, news->value);
        break;
    case RTE_RANK_EXITED:
        plan->exited(plan->context, news->index, news->value);
        break;
    case RTE_KEEPER_FINISHED:
        rte_watch_stop(&keeper->readable);
        keeper->cleaned = true;
        plan->finished(plan->context, 0);
        break;
    }
}

static void on_keeper_news(void *context)
{
    rte_keeper *keeper = context;
    rte_keeper_news news[RTE_KEEPER_NEWS_AT_ONCE];
    int fds[RTE_MAX_PASSED_FDS];
    size_t fd_count;
    ssize_t size = rte_receive_fds(keeper->socket, news, sizeof news, MSG_DONTWAIT, fds, &fd_count);
    const int *attached = fds;
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *news; i++)
        pass_on_news(keeper, &news[i], &attached);

    /* A reset only says that an order went unread. The news behind it is still there. */
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != ECONNRESET)) {
        int error = size == 0 ? ESRCH : errno;
        dismiss_keeper(keeper);
        keeper->plan.finished(keeper->plan.context, error);
    }
}

/* If the keeper is gone, its socket is about to say so. */
static void send_orders(void *context)
{
    rte_keeper *keeper = context;
    rte_writer *orders = &keeper->orders;
    size_t sent = 0;
    while (sent < orders->size && send(keeper->socket, orders->data + sent,
                                       sizeof(rte_keeper_order), MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
        sent += sizeof(rte_keeper_order);
    bool must_wait = sent < orders->size && errno == EAGAIN;
    rte_writer_drop(orders, must_wait ? sent : orders->size);
    /* Rather than lose an order we hang up, at which it kills the ranks. */
    if (orders->failed || (must_wait && !rte_watch_start(&keeper->writable)))
        shutdown(keeper->socket, SHUT_WR);
}

rte_keeper *rte_keeper_new(struct event_base *base, const rte_keeper_plan *plan)
{
    int sockets[2];
    rte_keeper *keeper = calloc(1, sizeof *keeper);
    if (!keeper || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0) {
        free(keeper);
        return NULL;
    }
    keeper->plan = *plan;
    keeper->socket = sockets[0];

    keeper->pid = rte_fork();
    if (keeper->pid == 0)
        rte_keeper_main(plan, sockets[1]);
    int error = keeper->pid < 0 ? errno : ENOMEM;
    close(sockets[1]);

    rte_watch_init(&keeper->readable, base, keeper->socket, EV_READ | EV_PERSIST, on_keeper_news,
                   keeper);
    rte_watch_init(&keeper->writable, base, keeper->socket, EV_WRITE, send_orders, keeper);
    if (keeper->pid > 0 && rte_watch_start(&keeper->readable))
        return keeper;
    rte_keeper_free(keeper);
    errno = error;
    return NULL;
}

void rte_keeper_free(rte_keeper *keeper)
{
    if (!keeper)
        return;
    dismiss_keeper(keeper);
    if (!keeper->cleaned || keeper->orders.failed)
        rte_keeper_clean(&keeper->litter);
    rte_writer_clear(&keeper->orders);
    rte_pool_clear(&keeper->pool);
    free(keeper);
}

pid_t rte_keeper_pid(const rte_keeper *keeper)
{
    return keeper->pid;
}

static void give_order(rte_keeper *keeper, const rte_keeper_order *order)
{
    rte_write_raw(&keeper->orders, order, sizeof *order);
    send_orders(keeper);
}

void rte_keeper_signal(rte_keeper *keeper, int signal, bool ends)
{
    give_order(keeper, &(rte_keeper_order){ .signal = signal, .ends = ends });
}

void rte_keeper_clean_later(rte_keeper *keeper, const char *pattern)
{
    rte_keeper_order order = { 0 };
    if ((size_t)snprintf(order.pattern, sizeof order.pattern, "%s", pattern) >=
        sizeof order.pattern)
        return; /* cut short, it could match what is not ours */
    rte_strings_add(&keeper->litter, &keeper->pool, rte_pool_format(&keeper->pool, "%s", pattern));
    give_order(keeper, &order);
}
