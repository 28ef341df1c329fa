/* keeper_main.c - the life of a keeper: start the ranks, report their exits, leave nothing behind.
 *
 * It makes the ranks' pipes itself and passes our ends to the daemon. Its own descriptor table
 * therefore stays tiny, and starting a rank costs the same in a job of any size.
 */
#include "internal/daemon/keeper.h"

#include "internal/daemon/stir.h"
#include "internal/protocol/spec.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum {
    KEEPER_SOCKET = RTE_FD_PMI,
    MAX_STARTERS = 8,
    RANKS_PER_STARTER = 2,
    /* More would take the terminals that people need to log in. */
    MAX_TERMINALS = 1024
};

typedef struct kept_rank {
    pid_t pid; /* 0: never started */
    bool running;
} kept_rank;

typedef struct keeper_state {
    const rte_keeper_plan *plan;
    kept_rank *ranks;
    atomic_uint next_to_start;
    sem_t starters_done;
    uint32_t last_found;
    int signal;        /* the one being sent */
    int64_t kill_time; /* 0: not set */
    rte_strings litter;
    rte_pool pool;
} keeper_state;

/* News that goes out in one message, so that the daemon wakes once for it. */
typedef struct bulletin {
    rte_keeper_news news[RTE_KEEPER_NEWS_AT_ONCE];
    int fds[RTE_MAX_PASSED_FDS];
    size_t count, fd_count;
} bulletin;

static void post_bulletin(bulletin *draft)
{
    if (draft->count)
        rte_send_fds(KEEPER_SOCKET, (rte_bytes){ draft->news, draft->count * sizeof *draft->news },
                     draft->fds, draft->fd_count);
    while (draft->fd_count > 0)
        close(draft->fds[--draft->fd_count]);
    draft->count = 0;
}

static void add_news(bulletin *draft, rte_keeper_news news)
{
    draft->news[draft->count++] = news;
    if (draft->count == RTE_COUNT(draft->news) ||
        draft->fd_count + RTE_FD_DOOR > RTE_COUNT(draft->fds))
        post_bulletin(draft);
}

/* Starting */

/* Bytes pass through it unchanged: it is there so that stdio flushes each line. */
static bool open_terminal(const rte_keeper_plan *plan, int *ours, int *theirs)
{
    struct termios mode;
    *ours = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (*ours < 0 || unlockpt(*ours) != 0 || tcgetattr(*ours, &mode) != 0 ||
        (*theirs = ioctl(*ours, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0) {
        rte_close(ours);
        return false;
    }
    mode.c_oflag &= ~(tcflag_t)OPOST;
    tcsetattr(*ours, TCSANOW, &mode);
    ioctl(*ours, TIOCSWINSZ,
          &(struct winsize){ .ws_row = (uint16_t)plan->terminal_rows,
                             .ws_col = (uint16_t)plan->terminal_columns });
    return true;
}

static bool open_channel(const rte_keeper_plan *plan, uint32_t index, int fd, int *ours,
                         int *theirs)
{
    if (fd == RTE_FD_STDIN && plan->stdin_index != index && plan->stdin_index != RTE_STDIN_ALL)
        return true;
    if (fd == RTE_FD_STDERR && plan->merge_stderr)
        return true;
    if (fd == RTE_FD_STDOUT && plan->terminal_rows && index < MAX_TERMINALS &&
        open_terminal(plan, ours, theirs))
        return true;
    int ends[2];
    if (fd == RTE_FD_PMI ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
                         : pipe2(ends, O_CLOEXEC))
        return false;
    *ours = ends[fd == RTE_FD_STDIN];
    *theirs = ends[fd != RTE_FD_STDIN];
    return fd == RTE_FD_PMI || fcntl(*ours, F_SETFL, O_NONBLOCK) == 0;
}

static pid_t start_process(const rte_keeper_plan *plan, uint32_t index, const int *theirs)
{
    rte_pool pool = { 0 };
    rte_command command = {
        .fds = { theirs[RTE_FD_STDIN] >= 0 ? theirs[RTE_FD_STDIN] : STDIN_FILENO,
                 theirs[RTE_FD_STDOUT], theirs[plan->merge_stderr ? RTE_FD_STDOUT : RTE_FD_STDERR],
                 theirs[RTE_FD_PMI], RTE_FD_DOOR },
        .fd_count = RTE_FD_DOOR + 1,
        .signals_are_default = true
    };
    plan->describe(plan->context, index, &pool, &command);
    pid_t pid = pool.failed ? -1 : rte_process_start(&command);
    int error = pool.failed ? ENOMEM : errno;
    rte_pool_clear(&pool);
    errno = error;
    return pid;
}

static bool start_rank(keeper_state *keeper, uint32_t index, bulletin *draft)
{
    int ours[RTE_FD_DOOR] = { -1, -1, -1, -1 }, theirs[RTE_FD_DOOR] = { -1, -1, -1, -1 };
    bool opened = true;
    for (int fd = 0; fd < RTE_FD_DOOR && opened; fd++)
        opened = open_channel(keeper->plan, index, fd, &ours[fd], &theirs[fd]);
    int64_t when_us = rte_now_us();
    pid_t pid = opened ? start_process(keeper->plan, index, theirs) : -1;

    rte_keeper_news news = { RTE_RANK_NOT_STARTED, index, errno, 0, 0 };
    if (pid > 0) {
        keeper->ranks[index] = (kept_rank){ pid, true };
        news = (rte_keeper_news){ RTE_RANK_STARTED, index, pid, 0, when_us };
    }
    for (int fd = 0; fd < RTE_FD_DOOR; fd++) {
        rte_close(&theirs[fd]);
        if (pid > 0 && ours[fd] >= 0) {
            news.fd_mask |= 1U << fd;
            draft->fds[draft->fd_count++] = ours[fd];
        } else {
            rte_close(&ours[fd]);
        }
    }
    add_news(draft, news);
    return pid > 0;
}

/* Orders stay where they are until all ranks have started. Each look goes on from the last. */
static bool is_called_off(void)
{
    rte_keeper_order order = { .ends = false };
    ssize_t size = 1;
    for (int looks = 0; looks < 64 && size > 0 && !order.ends; looks++)
        size = recv(KEEPER_SOCKET, &order, sizeof order, MSG_PEEK | MSG_DONTWAIT);
    return size == 0 || order.ends;
}

static void start_ranks_in_turn(keeper_state *keeper)
{
    bulletin draft = { .count = 0 };
    for (uint32_t index; (index = keeper->next_to_start++) < keeper->plan->count;)
        if (!start_rank(keeper, index, &draft) || (draft.count == 0 && is_called_off()))
            keeper->next_to_start = keeper->plan->count;
    post_bulletin(&draft);
}

static void *run_starter(void *context)
{
    keeper_state *keeper = context;
    start_ranks_in_turn(keeper);
    sem_post(&keeper->starters_done);
    for (;;)
        pause(); /* its ranks would die with it */
    return NULL;
}

/* vfork holds its caller until the exec, so it takes a thread for each CPU to keep them busy. */
static void start_ranks(keeper_state *keeper)
{
    uint32_t wanted = RTE_MIN(rte_cpu_count(), (uint32_t)MAX_STARTERS), helpers = 0;
    wanted = RTE_MIN(wanted, keeper->plan->count / RANKS_PER_STARTER);
    setsockopt(KEEPER_SOCKET, SOL_SOCKET, SO_PEEK_OFF, &(int){ 0 }, sizeof(int));
    sem_init(&keeper->starters_done, 0, 0);
    for (pthread_t thread; helpers + 1 < wanted && !rte_thread_start(&thread, run_starter, keeper);)
        helpers++;
    start_ranks_in_turn(keeper);
    while (helpers > 0)
        helpers -= sem_wait(&keeper->starters_done) == 0;
}

/* Keeping */

/* Pids tend to come up in order, so the search begins where the last one ended. */
static uint32_t index_of_running(keeper_state *keeper, pid_t pid)
{
    for (uint32_t step = 0; step < keeper->plan->count; step++) {
        uint32_t index = (keeper->last_found + step) % keeper->plan->count;
        if (keeper->ranks[index].pid == pid && keeper->ranks[index].running)
            return keeper->last_found = index;
    }
    return RTE_NONE;
}

/* Such as the one that timeout(1) makes for itself, behind a wrapper script. */
static void signal_other_group(void *context, pid_t pid)
{
    keeper_state *keeper = context;
    if (getpgid(pid) == pid && index_of_running(keeper, pid) == RTE_NONE &&
        getsid(pid) == getsid(0) && rte_is_our_descendant(pid))
        kill(-pid, keeper->signal);
}

static void signal_ranks(keeper_state *keeper, int signal)
{
    for (uint32_t index = 0; index < keeper->plan->count; index++) {
        const kept_rank *rank = &keeper->ranks[index];
        /* A group can outlive its rank. But if the pid is in use again, it is not ours. */
        if (rank->running || (rank->pid && getpgid(rank->pid) < 0))
            kill(-rank->pid, signal);
    }
    keeper->signal = signal;
    if (signal != SIGKILL && signal != SIGUSR1 && signal != SIGUSR2)
        rte_each_process(signal_other_group, keeper);
}

static void note_exit(keeper_state *keeper, pid_t pid, int status, bulletin *draft)
{
    uint32_t index = index_of_running(keeper, pid);
    if (index == RTE_NONE)
        return;
    keeper->ranks[index].running = false;
    add_news(draft, (rte_keeper_news){ RTE_RANK_EXITED, index, status, 0, 0 });
}

/* Returns whether any child is left. */
static bool reap_children(keeper_state *keeper, bulletin *draft)
{
    pid_t pid;
    for (int status; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        note_exit(keeper, pid, status, draft);
    return pid == 0;
}

/* Returns false if the daemon is gone. */
static bool obey_orders(keeper_state *keeper)
{
    rte_keeper_order order;
    ssize_t size;
    while ((size = recv(KEEPER_SOCKET, &order, sizeof order, MSG_DONTWAIT)) > 0) {
        if (order.signal)
            signal_ranks(keeper, order.signal);
        else
            rte_strings_add(&keeper->litter, &keeper->pool,
                            rte_pool_format(&keeper->pool, "%s", order.pattern));
        if (order.ends) {
            signal_ranks(keeper, SIGCONT);
            int64_t kill_time =
                rte_now_ms() + (order.signal == SIGKILL ? 0 : keeper->plan->grace_ms);
            if (!keeper->kill_time || kill_time < keeper->kill_time)
                keeper->kill_time = kill_time;
        }
    }
    return size < 0 && errno == EAGAIN;
}

/* Returns whether any child is left when it is time to kill. */
static bool watch_children(keeper_state *keeper, int exits, bulletin *draft)
{
    while (reap_children(keeper, draft) || keeper->plan->count == 0) {
        post_bulletin(draft);
        int64_t now = rte_now_ms();
        if (keeper->kill_time && now >= keeper->kill_time)
            return true;
        struct pollfd events[] = { { KEEPER_SOCKET, POLLIN, 0 }, { exits, POLLIN, 0 } };
        poll(events, 2, keeper->kill_time ? (int)RTE_MIN(keeper->kill_time - now, 60000) : -1);
        struct signalfd_siginfo info;
        if ((events[0].revents && !obey_orders(keeper)) ||
            (events[1].revents && read(exits, &info, sizeof info) < 0))
            return true;
    }
    return false;
}

static void kill_everything(keeper_state *keeper, bulletin *draft)
{
    signal_ranks(keeper, SIGKILL);
    for (uint32_t index = 0; index < keeper->plan->count; index++) {
        pid_t pid = keeper->ranks[index].pid;
        int status;
        if (keeper->ranks[index].running && kill(pid, SIGKILL) == 0 && waitpid(pid, &status, 0) > 0)
            note_exit(keeper, pid, status, draft);
    }
    if (reap_children(keeper, draft))
        rte_kill_children(NULL, NULL);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void rte_keeper_clean(const rte_strings *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        glob_t found;
        if (glob(patterns->items[i], GLOB_NOSORT, NULL, &found) != 0)
            continue;
        for (size_t j = 0; j < found.gl_pathc; j++)
            nftw(found.gl_pathv[j], remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
        globfree(&found);
    }
}

/* Leaves the terminal's reach and drops the daemon's descriptors. What stays: an empty input in the
 * places of stdio, the socket and the door. */
static bool detach_keeper(const rte_keeper_plan *plan, int socket)
{
    rte_reset_signals();
    int empty[2];
    socket = fcntl(socket, F_DUPFD, RTE_MAX_INHERITED_FDS);
    int door = fcntl(plan->door, F_DUPFD, RTE_MAX_INHERITED_FDS);
    if (dup2(socket, KEEPER_SOCKET) < 0 || dup2(door, RTE_FD_DOOR) < 0)
        return false;
    rte_close_from(RTE_FD_DOOR + 1);
    if (pipe(empty) != 0 || close(empty[1]) != 0)
        return false;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(empty[0], fd);
    /* qemu's user mode knows no subreapers. There we do without the ranks' orphans. */
    return (plan->stays_in_session ? setpgid(0, 0) : setsid()) >= 0 &&
           (prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 || errno == EINVAL) &&
           prctl(PR_SET_NAME, "rte-keeper") == 0;
}

_Noreturn void rte_keeper_main(const rte_keeper_plan *plan, int socket)
{
    keeper_state keeper = { .plan = plan };
    keeper.ranks = rte_pool_alloc(&keeper.pool, plan->count, sizeof *keeper.ranks);
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    int exits = detach_keeper(plan, socket) ? signalfd(-1, &child, 0) : -1;
    if (!keeper.ranks || exits < 0)
        _exit(RTE_EXIT_RUNTIME);

    start_ranks(&keeper);
    if (plan->stirs)
        rte_stir_cpus();
    bulletin draft = { .count = 0 };
    if (watch_children(&keeper, exits, &draft))
        kill_everything(&keeper, &draft);
    obey_orders(&keeper);
    rte_keeper_clean(&keeper.litter);
    add_news(&draft, (rte_keeper_news){ .kind = RTE_KEEPER_FINISHED });
    post_bulletin(&draft);
    _exit(0);
}
