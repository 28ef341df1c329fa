/* system.h - small conveniences over descriptors, signals, clocks and libevent. */
#ifndef RTE_SYSTEM_H
#define RTE_SYSTEM_H

#include "internal/base/wire.h"

#include <event2/event.h>
#include <event2/event_struct.h>
#include <pthread.h>
#include <sys/types.h>
#include <sys/uio.h>

/* Closes *fd unless it is -1, and makes it -1. */
void rte_close(int *fd);
/* Lets a pipe that has proved busy hold more, so that its ends wake each other less often. It does
 * nothing to any other descriptor. */
void rte_widen_pipe(int fd);
/* Blocks until all is written. Returns 0 or errno. */
int rte_write_all(int fd, rte_bytes bytes);

/* The kernel limits the descriptors that one user has in flight. Past that, rte_send_fds() waits
 * for them to land. rte_send_pieces() fails with ETOOMANYREFS, since some may be on their way to
 * us. */
enum { RTE_MAX_PASSED_FDS = 64, RTE_FDS_LAND_MS = 2 };
/* sendmsg() and recvmsg() with descriptors attached. Those received are close-on-exec. If the
 * process has no room for them all, none is kept and errno is EMFILE. */
ssize_t rte_send_fds(int socket, rte_bytes bytes, const int *fds, size_t count);
ssize_t rte_send_pieces(int socket, struct iovec *pieces, size_t piece_count, const int *fds,
                        size_t count);
ssize_t rte_receive_fds(int socket, void *data, size_t size, int flags, int fds[RTE_MAX_PASSED_FDS],
                        size_t *count);

/* Whether both names lead to one file or directory. */
bool rte_is_same_path(const char *one, const char *other);
/* Makes the directories that lead to `name`, which it cuts up meanwhile. */
bool rte_make_parents(char *name, mode_t mode);
/* Maps a whole file to be read. On failure there is no data, and errno says why. */
rte_bytes rte_map_file(const char *name);
bool rte_hash_file(const char *name, uint64_t *hash);

/* A file of zeros that lives in memory and has no name, or -1. */
int rte_shared_memory(size_t size);

/* Starts a thread that takes no signal. Returns 0 or an errno value. */
int rte_thread_start(pthread_t *thread, void *(*run)(void *), void *context);

/* On the monotonic clock. */
int64_t rte_now_us(void);
int64_t rte_now_ms(void);
/* Fills `data` with bytes that cannot be guessed. */
bool rte_random(void *data, size_t size);
/* The same as an even number of digits, up to 64, and a NUL. */
bool rte_random_hex(char *text, size_t size);
/* The CPUs that we may run on. */
uint32_t rte_cpu_count(void);

/* Signal numbers differ between architectures, so they travel by name, such as "SIGTERM". An
 * unknown number has no name (NULL), and an unknown name is 0. */
const char *rte_signal_name(int number);
int rte_signal_number(const char *name);

struct event_base *rte_event_base_new(void);

/* Events live inside their owners, and call a plain function. A zeroed watch is idle. */
typedef struct rte_watch {
    struct event event;
    void (*fire)(void *context);
    void *context;
} rte_watch;

/* Prepares a watch on a descriptor or signal, or with -1 and 0 a timer. Starts nothing. */
void rte_watch_init(rte_watch *watch, struct event_base *base, int fd, short what,
                    void (*fire)(void *), void *context);
/* Both return false when the system is out of resources. */
bool rte_watch_start(rte_watch *watch);
bool rte_watch_after(rte_watch *watch, uint32_t ms);
/* Fires in this turn of the loop, once, however often it is asked. */
void rte_watch_soon(rte_watch *watch);
bool rte_watch_is_started(const rte_watch *watch);
void rte_watch_stop(rte_watch *watch);
/* The list ends with NULL. */
void rte_watches_stop(rte_watch **watches);

#endif
