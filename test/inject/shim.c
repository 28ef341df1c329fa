/* shim.c - fails one call among all those of a run, and reports leaks and crashed children.
 *
 * rules.mk gives the linker a --wrap for each __wrap_ function here.
 */
#include "test/inject/tally.h"

#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)

#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

enum { MAX_BLOCKS = 65536, MAX_FDS = 256 };

static tally *shared;
static char findings[4096];
static pid_t audited; /* this process, if it must give everything back */
static bool inherited[MAX_FDS], forked;

int __real_open64(const char *path, int flags, ...);
void *__real_mmap64(void *at, size_t size, int protection, int flags, int fd, off_t offset);

__attribute__((format(printf, 1, 2))) static void report(const char *format, ...)
{
    int fd = __real_open64(findings, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    va_list arguments;
    va_start(arguments, format);
    vdprintf(fd, format, arguments);
    va_end(arguments);
    close(fd);
}

/* Failing */

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *frame, void *unused)
{
    (void)unused;
    shared->stack[shared->depth++] = _Unwind_GetIP(frame) - 1;
    return shared->depth < sizeof shared->stack / sizeof *shared->stack ? _URC_NO_REASON
                                                                        : _URC_END_OF_STACK;
}

__attribute__((noinline)) static bool fails(const char *function, int error)
{
    if (!shared || ++shared->calls != shared->doomed)
        return false;
    snprintf(shared->function, sizeof shared->function, "%s", function);
    if (readlink("/proc/self/exe", shared->program, sizeof shared->program - 1) > 0)
        _Unwind_Backtrace(note_frame, NULL);
    errno = error;
    return true;
}

/* The balance. Addresses are kept negated, which hides them from LeakSanitizer. */

static struct {
    atomic_uintptr_t address;
    void *caller;
} blocks[MAX_BLOCKS];
static atomic_uint blocks_used;

static void *remember(void *block, void *caller)
{
    if (!block || block == MAP_FAILED)
        return block;
    unsigned slot = blocks_used++;
    if (slot >= MAX_BLOCKS)
        abort();
    blocks[slot].caller = caller;
    blocks[slot].address = -(uintptr_t)block;
    return block;
}

#define REMEMBER(block) remember(block, __builtin_return_address(0))

static void forget(const void *block)
{
    for (unsigned slot = blocks_used; block && slot-- > 0;)
        if (blocks[slot].address == -(uintptr_t)block) {
            blocks[slot].address = 0;
            return;
        }
}

__attribute__((constructor)) static void join_run(void)
{
    const char *directory = getenv("TEST_INJECT");
    if (!directory)
        errx(EXIT_FAILURE, "this program is for test/inject/sweep.c to run");
    snprintf(findings, sizeof findings, "%s/tally", directory);
    int file = __real_open64(findings, O_RDWR);
    shared = __real_mmap64(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared == MAP_FAILED)
        abort();
    close(file);
    snprintf(findings, sizeof findings, "%s/found/shim", directory);
    audited = getpid();
    struct stat status;
    for (int fd = 0; fd < MAX_FDS; fd++)
        inherited[fd] = fstat(fd, &status) == 0;
}

__attribute__((destructor)) static void audit(void)
{
    if (audited != getpid())
        return;
    for (unsigned slot = 0; slot < blocks_used; slot++)
        if (blocks[slot].address)
            report("%s leaks memory from %p\n", program_invocation_name, blocks[slot].caller);
    /* A standing launcher keeps its caller's socket to the end, to show when that has come. */
    int spare_sockets = forked;
    struct stat status;
    for (int fd = STDERR_FILENO + 1; fd < MAX_FDS; fd++)
        if (!inherited[fd] && fstat(fd, &status) == 0 &&
            !(S_ISSOCK(status.st_mode) && spare_sockets-- > 0))
            report("%s leaks descriptor %d, of mode %o\n", program_invocation_name, fd,
                   status.st_mode);
}

WRAP(void, _exit, int status)
{
    audit();
    __real__exit(status);
}

/* An example that gives up does so without rte_finalize(). */
WRAP(void, errx, int status, const char *format, ...)
{
    audited = 0;
    va_list arguments;
    va_start(arguments, format);
    verrx(status, format, arguments);
}

/* Memory */

#define FAILING(type, name, error, failure, arguments, ...)                                        \
    WRAP(type, name, __VA_ARGS__)                                                                  \
    {                                                                                              \
        return fails(#name, error) ? failure : __real_##name arguments;                            \
    }

#define ALLOCATING(name, arguments, ...)                                                           \
    WRAP(void *, name, __VA_ARGS__)                                                                \
    {                                                                                              \
        return fails(#name, ENOMEM) ? NULL : REMEMBER(__real_##name arguments);                    \
    }

#define FREEING(name)                                                                              \
    WRAP(void, name, void *block)                                                                  \
    {                                                                                              \
        forget(block);                                                                             \
        __real_##name(block);                                                                      \
    }

// clang-format off
ALLOCATING(malloc, (size), size_t size)
ALLOCATING(calloc, (count, size), size_t count, size_t size)
ALLOCATING(strdup, (text), const char *text)
ALLOCATING(get_current_dir_name, (), void)
ALLOCATING(hwloc_bitmap_alloc, (), void)
FREEING(free)
FREEING(hwloc_bitmap_free)

FAILING(void *, open_memstream, ENOMEM, NULL, (a, b), void *a, void *b)
FAILING(void *, fdopen, ENOMEM, NULL, (a, b), int a, void *b)
FAILING(int, setenv, ENOMEM, -1, (a, b, c), void *a, void *b, int c)
FAILING(int, getifaddrs, ENOMEM, -1, (a), void *a)
FAILING(int, glob64, ENOMEM, 1, (a, b, c, d), void *a, int b, void *c, void *d)
FAILING(int, hwloc_topology_init, ENOMEM, -1, (a), void *a)
FAILING(int, hwloc_topology_load, ENOMEM, -1, (a), void *a)
FAILING(int, hwloc_topology_export_xmlbuffer, ENOMEM, -1, (a, b, c, d), void *a, void *b, void *c, long d)
FAILING(int, hwloc_bitmap_list_asprintf, ENOMEM, -1, (a, b), void *a, void *b)

FAILING(void *, fopen64, EMFILE, NULL, (a, b), void *a, void *b)
FAILING(void *, opendir, EMFILE, NULL, (a), void *a)
FAILING(int, nftw64, EMFILE, -1, (a, b, c, d), void *a, void *b, int c, int d)
FAILING(int, pipe, EMFILE, -1, (a), void *a)
FAILING(int, pipe2, EMFILE, -1, (a, b), void *a, int b)
FAILING(int, socket, EMFILE, -1, (a, b, c), int a, int b, int c)
FAILING(int, socketpair, EMFILE, -1, (a, b, c, d), int a, int b, int c, void *d)
FAILING(int, accept4, EMFILE, -1, (a, b, c, d), int a, void *b, void *c, int d)
FAILING(int, memfd_create, EMFILE, -1, (a, b), void *a, int b)
FAILING(int, eventfd, EMFILE, -1, (a, b), int a, int b)
FAILING(int, signalfd, EMFILE, -1, (a, b, c), int a, void *b, int c)
FAILING(int, epoll_create1, EMFILE, -1, (a), int a)
FAILING(int, posix_openpt, EMFILE, -1, (a), int a)

FAILING(int, pthread_create, EAGAIN, EAGAIN, (a, b, c, d), void *a, void *b, void *c, void *d)
/* The child may not return through a frame of ours, so this must be compiled to a tail call. */
FAILING(pid_t, vfork, EAGAIN, -1, (), void)
// clang-format on

WRAP(void *, realloc, void *old, size_t size)
{
    if (fails("realloc", ENOMEM))
        return NULL;
    forget(old);
    return REMEMBER(__real_realloc(old, size));
}

WRAP(char *, realpath, const char *path, char *room)
{
    if (room)
        return __real_realpath(path, room);
    return fails("realpath", ENOMEM) ? NULL : REMEMBER(__real_realpath(path, NULL));
}

WRAP(int, vasprintf, char **text, const char *format, va_list arguments)
{
    int size = fails("vasprintf", ENOMEM) ? -1 : __real_vasprintf(text, format, arguments);
    if (size >= 0)
        REMEMBER(*text);
    return size;
}

WRAP(int, asprintf, char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = __wrap_vasprintf(text, format, arguments);
    va_end(arguments);
    return size;
}

WRAP(ssize_t, __getdelim, char **line, size_t *room, int end, FILE *file)
{
    if (fails("getdelim", ENOMEM))
        return -1;
    forget(*line);
    ssize_t size = __real___getdelim(line, room, end, file);
    REMEMBER(*line);
    return size;
}

WRAP(void *, mmap64, void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
    return fails("mmap", ENOMEM) ? MAP_FAILED
                                 : REMEMBER(__real_mmap64(at, size, protection, flags, fd, offset));
}

WRAP(int, munmap, void *at, size_t size)
{
    forget(at);
    return __real_munmap(at, size);
}

/* The kernel allocates for this, and it is how starting a watch most often fails. */
WRAP(int, epoll_ctl, int set, int operation, int fd, struct epoll_event *event)
{
    return operation == EPOLL_CTL_ADD && fails("epoll_ctl", ENOMEM)
               ? -1
               : __real_epoll_ctl(set, operation, fd, event);
}

/* Descriptors */

WRAP(int, open64, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return fails("open", EMFILE) ? -1 : __real_open64(path, flags, mode);
}

WRAP(int, fcntl64, int fd, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    long argument = va_arg(arguments, long);
    va_end(arguments);
    return (command == F_DUPFD || command == F_DUPFD_CLOEXEC) && fails("fcntl", EMFILE)
               ? -1
               : __real_fcntl64(fd, command, argument);
}

/* As the kernel does when it has no room for the descriptors that come with a message. */
WRAP(ssize_t, recvmsg, int socket, struct msghdr *message, int flags)
{
    ssize_t size = __real_recvmsg(socket, message, flags);
    struct cmsghdr *passed = size < 0 ? NULL : CMSG_FIRSTHDR(message);
    if (!passed || passed->cmsg_type != SCM_RIGHTS || !fails("recvmsg", EMFILE))
        return size;
    for (size_t i = 0; CMSG_LEN(i * sizeof(int)) < passed->cmsg_len; i++)
        close(((int *)CMSG_DATA(passed))[i]);
    *passed = (struct cmsghdr){ 0 };
    message->msg_controllen = 0;
    message->msg_flags |= MSG_CTRUNC;
    return size;
}

/* Processes */

/* The child answers for what it takes from here on. */
WRAP(pid_t, fork, void)
{
    pid_t pid = fails("fork", EAGAIN) ? -1 : __real_fork();
    if (pid == 0) {
        while (blocks_used > 0)
            blocks[--blocks_used].address = 0;
        audited = getpid();
        forked = true;
    }
    return pid;
}

/* A keeper or an archivist serves one job, and leaves all that it holds to the kernel. */
WRAP(pid_t, rte_fork, void)
{
    pid_t pid = __real_rte_fork();
    if (pid == 0)
        audited = 0;
    return pid;
}

WRAP(pid_t, waitpid, pid_t which, int *result, int options)
{
    int status;
    pid_t pid = __real_waitpid(which, &status, options);
    if (pid > 0 && WIFSIGNALED(status) && is_crash(WTERMSIG(status)))
        report("a child of %s dies of signal %d\n", program_invocation_name, WTERMSIG(status));
    if (pid > 0 && result)
        *result = status;
    return pid;
}

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
