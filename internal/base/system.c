/* system.c - small conveniences over descriptors, signals, clocks and libevent. */
#include "internal/base/system.h"

#include "internal/base/table.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

void rte_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void rte_widen_pipe(int fd)
{
    enum { WIDE_PIPE = 512 * 1024 };
    if (fcntl(fd, F_GETPIPE_SZ) < WIDE_PIPE)
        fcntl(fd, F_SETPIPE_SZ, WIDE_PIPE);
}

int rte_write_all(int fd, rte_bytes bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t size = write(fd, (const char *)bytes.data + done, bytes.size - done);
        if (size >= 0)
            done += (size_t)size;
        else if (errno == EAGAIN) /* whoever shares it has made it non-blocking */
            poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

typedef union passed_fds {
    struct cmsghdr header;
    char room[CMSG_SPACE(RTE_MAX_PASSED_FDS * sizeof(int))];
} passed_fds;

ssize_t rte_send_fds(int socket, rte_bytes bytes, const int *fds, size_t count)
{
    for (;;) {
        ssize_t sent = rte_send_pieces(socket, &(struct iovec){ (void *)bytes.data, bytes.size }, 1,
                                       fds, count);
        if (sent >= 0 || (errno != EINTR && errno != ETOOMANYREFS))
            return sent;
        poll(NULL, 0, RTE_FDS_LAND_MS);
    }
}

ssize_t rte_send_pieces(int socket, struct iovec *pieces, size_t piece_count, const int *fds,
                        size_t count)
{
    passed_fds passed = { .room = { 0 } };
    struct msghdr message = { .msg_iov = pieces, .msg_iovlen = (unsigned char)piece_count };
    if (count) {
        passed.header.cmsg_len = (socklen_t)CMSG_LEN(count * sizeof *fds);
        passed.header.cmsg_level = SOL_SOCKET;
        passed.header.cmsg_type = SCM_RIGHTS;
        memcpy(passed.room + CMSG_LEN(0), fds, count * sizeof *fds);
        message.msg_control = &passed;
        message.msg_controllen = (socklen_t)CMSG_SPACE(count * sizeof *fds);
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

ssize_t rte_receive_fds(int socket, void *data, size_t size, int flags, int fds[RTE_MAX_PASSED_FDS],
                        size_t *count)
{
    passed_fds passed = { .room = { 0 } };
    struct msghdr message = { .msg_iov = &(struct iovec){ data, size },
                              .msg_iovlen = 1,
                              .msg_control = &passed,
                              .msg_controllen = sizeof passed };
    ssize_t received = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
    *count = 0;
    if (received >= 0 && passed.header.cmsg_type == SCM_RIGHTS) {
        *count = (passed.header.cmsg_len - CMSG_LEN(0)) / sizeof *fds;
        memcpy(fds, passed.room + CMSG_LEN(0), *count * sizeof *fds);
    }
    if (received < 0 || !(message.msg_flags & MSG_CTRUNC))
        return received;
    while (*count > 0)
        close(fds[--*count]);
    errno = EMFILE;
    return -1;
}

bool rte_is_same_path(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool rte_make_parents(char *name, mode_t mode)
{
    bool made = true;
    for (char *slash = name; made && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        made = mkdir(name, mode) == 0 || errno == EEXIST;
    }
    return made;
}

rte_bytes rte_map_file(const char *name)
{
    int fd = open(name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (rte_bytes){ 0 };
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    return bytes == MAP_FAILED ? (rte_bytes){ 0 } : (rte_bytes){ bytes, size };
}

bool rte_hash_file(const char *name, uint64_t *hash)
{
    rte_bytes file = rte_map_file(name);
    if (!file.data)
        return false;
    *hash = rte_hash64(file.data, file.size);
    munmap((void *)file.data, file.size);
    return true;
}

int rte_shared_memory(size_t size)
{
    int fd = memfd_create("rte", MFD_CLOEXEC);
    if (fd >= 0 && ftruncate(fd, (off_t)size) != 0)
        rte_close(&fd);
    return fd;
}

int rte_thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int error = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return error;
}

int64_t rte_now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t rte_now_ms(void)
{
    return rte_now_us() / 1000;
}

bool rte_random(void *data, size_t size)
{
    return getrandom(data, size, 0) == (ssize_t)size;
}

bool rte_random_hex(char *text, size_t size)
{
    uint8_t bytes[32];
    if (!rte_random(bytes, size / 2))
        return false;
    rte_hex(text, bytes, size / 2);
    return true;
}

uint32_t rte_cpu_count(void)
{
    cpu_set_t sets[8]; /* as many CPUs as a kernel can be built for */
    return sched_getaffinity(0, sizeof sets, sets) == 0 ? (uint32_t)CPU_COUNT_S(sizeof sets, sets)
                                                        : 1;
}

#define NAMED_SIGNAL(name) [name] = #name
static const char signal_names[][10] = {
    NAMED_SIGNAL(SIGHUP),  NAMED_SIGNAL(SIGINT),    NAMED_SIGNAL(SIGQUIT), NAMED_SIGNAL(SIGILL),
    NAMED_SIGNAL(SIGTRAP), NAMED_SIGNAL(SIGABRT),   NAMED_SIGNAL(SIGBUS),  NAMED_SIGNAL(SIGFPE),
    NAMED_SIGNAL(SIGKILL), NAMED_SIGNAL(SIGUSR1),   NAMED_SIGNAL(SIGSEGV), NAMED_SIGNAL(SIGUSR2),
    NAMED_SIGNAL(SIGPIPE), NAMED_SIGNAL(SIGALRM),   NAMED_SIGNAL(SIGTERM), NAMED_SIGNAL(SIGCONT),
    NAMED_SIGNAL(SIGSTOP), NAMED_SIGNAL(SIGXCPU),   NAMED_SIGNAL(SIGXFSZ), NAMED_SIGNAL(SIGPROF),
    NAMED_SIGNAL(SIGIO),   NAMED_SIGNAL(SIGVTALRM), NAMED_SIGNAL(SIGPWR),  NAMED_SIGNAL(SIGSYS),
};

const char *rte_signal_name(int number)
{
    return (size_t)number < RTE_COUNT(signal_names) && *signal_names[number] ? signal_names[number]
                                                                             : NULL;
}

int rte_signal_number(const char *name)
{
    for (size_t number = 0; number < RTE_COUNT(signal_names); number++)
        if (strcmp(signal_names[number], name) == 0)
            return (int)number;
    return 0;
}

struct event_base *rte_event_base_new(void)
{
    struct event_config *config = event_config_new();
    if (!config)
        return NULL;
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV |
                                      EVENT_BASE_FLAG_NO_CACHE_TIME);
    event_config_require_features(config, EV_FEATURE_ET);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

static void fire_watch(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    rte_watch *watch = context;
    watch->fire(watch->context);
}

void rte_watch_init(rte_watch *watch, struct event_base *base, int fd, short what,
                    void (*fire)(void *), void *context)
{
    rte_watch_stop(watch);
    event_assign(&watch->event, base, fd, what, fire_watch, watch);
    watch->fire = fire;
    watch->context = context;
}

bool rte_watch_start(rte_watch *watch)
{
    return event_add(&watch->event, NULL) == 0;
}

bool rte_watch_after(rte_watch *watch, uint32_t ms)
{
    struct timeval delay = { (time_t)(ms / 1000), (suseconds_t)(ms % 1000 * 1000) };
    return event_add(&watch->event, &delay) == 0;
}

void rte_watch_soon(rte_watch *watch)
{
    event_active(&watch->event, EV_TIMEOUT, 1);
}

bool rte_watch_is_started(const rte_watch *watch)
{
    return watch->fire && event_pending(&watch->event, EV_READ | EV_WRITE | EV_TIMEOUT, NULL);
}

void rte_watch_stop(rte_watch *watch)
{
    if (watch->fire)
        event_del(&watch->event);
}

void rte_watches_stop(rte_watch **watches)
{
    while (*watches)
        rte_watch_stop(*watches++);
}
