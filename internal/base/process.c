/* process.c - starts one process, and hunts down those that are left over. */
#include "internal/base/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

void rte_reset_signals(void)
{
    /* The C library's call refuses the signals that it keeps for itself. Zeros are the default. */
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL,
                NSIG / 8);
}

void rte_close_from(int first)
{
    /* close_range() came with Linux 5.9; boards often run older kernels. */
    if (syscall(SYS_close_range, first, ~0U, 0) != 0)
        for (long fd = RTE_MIN(sysconf(_SC_OPEN_MAX), 65536L); fd >= first; fd--)
            close((int)fd);
}

static bool arrange_fds(const rte_command *command)
{
    int fds[RTE_MAX_INHERITED_FDS];
    for (int i = 0; i < command->fd_count; i++) {
        /* One that sits in another's place steps aside before it is overwritten. */
        bool in_the_way = command->fds[i] < i;
        fds[i] = in_the_way ? fcntl(command->fds[i], F_DUPFD, command->fd_count) : command->fds[i];
    }
    for (int i = 0; i < command->fd_count; i++)
        if ((fds[i] == i ? fcntl(i, F_SETFD, 0) : dup2(fds[i], i)) < 0)
            return false;
    rte_close_from(command->fd_count);
    return true;
}

/* Runs in our memory, so it makes nothing but system calls. Returns only on failure. */
static void become(const rte_command *command)
{
    if (!command->signals_are_default)
        rte_reset_signals();
    if (command->file_mask)
        umask(*command->file_mask);
    sigset_t none;
    sigemptyset(&none);
    if ((command->own_session ? setsid() : setpgid(0, 0)) >= 0 &&
        prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && arrange_fds(command) &&
        (!command->directory || chdir(command->directory) == 0) &&
        (!command->cpus || sched_setaffinity(0, command->cpus_size, command->cpus) == 0) &&
        (!command->file_limit || setrlimit(RLIMIT_NOFILE, command->file_limit) == 0) &&
        sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execve(command->file, (char *const *)command->argv, (char *const *)command->env);
}

/* vfork, since posix_spawn can set neither a CPU mask nor a parent-death signal. */
pid_t rte_process_start(const rte_command *command)
{
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    volatile int error = 0;
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t pid = vfork();
    if (pid == 0) {
        become(command);
        error = errno;
        _exit(127);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    if (pid < 0)
        error = errno;
    else if (error)
        waitpid(pid, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    errno = error;
    return error ? -1 : pid;
}

pid_t rte_fork(void)
{
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pid_t pid = fork();
    if (pid != 0)
        pthread_sigmask(SIG_SETMASK, &old, NULL);
    return pid;
}

int rte_reap(pid_t pid)
{
    int status = -1;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

void rte_each_process(void (*visit)(void *context, pid_t pid), void *context)
{
    /* A shortage may pass, and whatever we miss now may be left running. */
    enum { TRIES = 10, PAUSE_US = 10000 };
    DIR *processes;
    for (int tries = 1; !(processes = opendir("/proc")) && errno != ENOENT && tries < TRIES;
         tries++)
        usleep(PAUSE_US);
    if (!processes)
        return;
    uint32_t pid;
    for (const struct dirent *entry; (entry = readdir(processes));)
        if (rte_parse_u32(entry->d_name, INT32_MAX, &pid))
            visit(context, (pid_t)pid);
    closedir(processes);
}

rte_process_facts rte_process_inspect(pid_t pid)
{
    /* The fields of "PID (NAME) STATE PARENT ...", numbered as in proc(5). */
    enum { PARENT = 4, FIRST_TIME = 14, LAST_TIME = 17, RESIDENT = 24 };
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd >= 0 ? read(fd, text, sizeof text - 1) : 0;
    if (fd >= 0)
        close(fd);
    text[RTE_MAX(size, 0)] = '\0';
    char *at = strrchr(text, ')');
    if (!at || strlen(at) < 4)
        return (rte_process_facts){ 0 };
    rte_process_facts facts = { .state = at[2] };
    at += 3;
    for (int field = PARENT; field <= RESIDENT; field++) {
        uint64_t value = strtoull(at, &at, 10);
        if (field == PARENT)
            facts.parent = (pid_t)value;
        else if (field >= FIRST_TIME && field <= LAST_TIME)
            facts.cpu_ms += value * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
        else if (field == RESIDENT)
            facts.resident_kb = value * (uint64_t)getpagesize() / 1024;
    }
    return facts;
}

bool rte_is_our_descendant(pid_t pid)
{
    do
        pid = rte_process_inspect(pid).parent;
    while (pid > 1 && pid != getpid());
    return pid == getpid();
}

typedef struct child_hunt {
    bool (*spare)(void *context, pid_t pid);
    void *context;
    bool reaping, found;
} child_hunt;

static void kill_if_child(void *context, pid_t pid)
{
    child_hunt *hunt = context;
    siginfo_t info;
    if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
        (hunt->spare && hunt->spare(hunt->context, pid)) || kill(pid, SIGKILL) != 0)
        return;
    hunt->found = true;
    if (hunt->reaping)
        waitpid(pid, NULL, 0);
}

/* Each generation is killed before any of it is awaited, so that they die side by side. */
void rte_kill_children(bool (*spare)(void *context, pid_t pid), void *context)
{
    for (child_hunt hunt = { spare, context, false, true }; hunt.found;
         hunt.reaping = !hunt.reaping) {
        hunt.found = false;
        rte_each_process(kill_if_child, &hunt);
    }
}
