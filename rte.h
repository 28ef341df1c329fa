/* rte.h - the runtime under a parallel job: identity, keys, collectives, messages, spawn and names.
 *
 *     rte_ctx *rte;
 *     if (rte_init(&rte) != RTE_OK) { fprintf(stderr, "%s\n", rte_last_error(rte)); return 1; }
 *     printf("rank %u of %u\n", rte_self(rte)->name.rank, rte_self(rte)->job_size);
 *     rte_finalize(rte);
 *
 * The same program runs under rterun, under Hydra or `srun --mpi=pmi2`, alone as a job of one, or
 * as its own launcher (rte_main_self).
 *
 * Errors. A call returns RTE_OK, or a status that rte_last_error() explains. Any call may fail with
 * RTE_EINVAL for a bad argument, RTE_ENOMEM, or RTE_ELOST once the daemon is gone; a declaration
 * names the others.
 *
 * Waiting. A call whose last argument is `later` can be made in two ways. With NULL it blocks, for
 * at most the context's time-out (RTE_ETIMEDOUT). Otherwise it returns at once, and on RTE_OK
 * *later is a request to pass to rte_wait() or rte_cancel(); until then the memory that the call
 * was given must stay as it is. Waiting for a process that has ended fails with RTE_ELOST.
 *
 * Threads. Any thread may use a context, but only one at a time. Calls that take no context share
 * nothing. rte_init() reads and sets environment variables, so no other thread may do so meanwhile.
 * The library may run one thread of its own, which takes no signals and runs no callback. A child
 * of fork() must not use its parent's context.
 *
 * Outside rte_main() and rte_main_self() the library never prints, exits or handles a signal.
 */
#ifndef RTE_H
#define RTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RTE_VERSION "0.1.0"

typedef enum rte_status {
    RTE_OK,
    RTE_EAGAIN,    /* not ready yet */
    RTE_EINVAL,    /* a bad argument, option or file */
    RTE_ENOMEM,    /* out of memory */
    RTE_ESYSTEM,   /* a system call failed */
    RTE_ENOSLOTS,  /* the hosts cannot hold the job */
    RTE_ENOROUTE,  /* no such process, job or family */
    RTE_ENOTFOUND, /* no such key or name */
    RTE_EEXIST,    /* the name is taken */
    RTE_ETIMEDOUT, /* the time-out passed */
    RTE_ELOST,     /* a peer, a host or the daemon is gone */
    RTE_EPROTO     /* the other side speaks something else */
} rte_status;

/* ---- Launching ---- */

/* The whole of rterun: reads the command line, runs the job and returns its exit status. It takes
 * over the process, which should exit with that status. */
int rte_main(int argc, char **argv);

/* Makes a program its own launcher and daemon. Call it first in main(). If the arguments begin with
 * a launch option, as in `./app -n 8 --host a,b ARGS`, it runs `./app ARGS` as that job and exits.
 * Otherwise, and in the ranks of any job, it returns. `--` may end the launch options. */
void rte_main_self(int argc, char **argv);

/* ---- The context ---- */

typedef struct rte_ctx rte_ctx;

/* Joins the job that started this process, or makes a job of one. A process does so once, and the
 * programs that it starts afterwards are not part of its job. Under a launcher other than ours
 * every rank must call it. RTE_EPROTO: a launcher started us whose protocol we do not speak. Even
 * on failure, *ctx (which may then be NULL) serves rte_last_error() and rte_finalize(). */
rte_status rte_init(rte_ctx **ctx);

/* Leaves the job and frees the context and its requests; accepts NULL. What has been sent is still
 * delivered. To exit without it fails the job. Where this process holds the daemon (alone, or under
 * another launcher) it waits for those who depend on that, and RTE_ELOST says that one failed. */
rte_status rte_finalize(rte_ctx *ctx);

/* Ends the whole job, this process included, with `exit_status`. It returns only where no launcher
 * can do that, as in a job started alone; the caller should then exit. */
void rte_abort(rte_ctx *ctx, int exit_status);

/* Why the last call failed. The text holds until the next call. */
const char *rte_last_error(const rte_ctx *ctx);

/* ---- Waiting ---- */

#define RTE_FOREVER (-1)

typedef struct rte_request rte_request;

/* Limits each blocking call from now on. The default is RTE_FOREVER. */
void rte_set_timeout(rte_ctx *ctx, int milliseconds);

/* Returns RTE_EAGAIN if the request is still under way after `milliseconds`, which may be 0.
 * Any other status is the request's result, and frees it. */
rte_status rte_wait(rte_ctx *ctx, rte_request *request, int milliseconds);

/* Frees a request and lets go of its memory, as a time-out does. A receive is withdrawn. A send or
 * a collective that has begun goes on unseen, and the others complete it as usual. */
void rte_cancel(rte_ctx *ctx, rte_request *request);

/* For an event loop of your own: a descriptor that is readable when there is work to do. Then call
 * rte_progress(), and test your requests with rte_wait(ctx, request, 0). Since any call can
 * complete any request, test them before you sleep, too. The context owns the descriptor. */
int rte_descriptor(rte_ctx *ctx);
rte_status rte_progress(rte_ctx *ctx);

/* ---- Identity ---- */

/* A process. The high half of a job id is its family, of which each launcher has its own; the low
 * half counts that launcher's jobs from 1. */
typedef struct rte_name {
    uint64_t job;
    uint32_t rank;
} rte_name;

/* In a group, every rank of the job. As the source of a message, any process of any job. */
#define RTE_ANY_RANK UINT32_MAX

/* What a peer shares with this process, as flags. All but the first need both to be bound. */
enum { RTE_SAME_HOST = 1, RTE_SAME_PACKAGE = 2, RTE_SAME_NUMA = 4, RTE_SAME_CORE = 8 };

/* The strings hold until rte_finalize(). */
typedef struct rte_peer {
    rte_name name;
    uint32_t job_size;
    uint32_t local_rank, local_size; /* among its job's ranks on its host */
    uint32_t app;                    /* which of the job's programs it runs, from 0 */
    const char *host;
    const char *architecture; /* as in "x86_64 64 little"; a peer's is "" until it has fenced */
    unsigned nearness;
} rte_peer;

const rte_peer *rte_self(const rte_ctx *ctx);
/* The process that spawned this job, or job 0 if none did. */
rte_name rte_parent(const rte_ctx *ctx);
/* Describes a process of this job, of its parent or children, or one that has been unpacked or
 * connected. Otherwise RTE_ENOROUTE. */
rte_status rte_describe(rte_ctx *ctx, rte_name name, rte_peer *peer);

/* With `rterun --device-params`: a parameter of this rank's network device, such as "mtu", or with
 * NULL the device's name. NULL if there is none. */
const char *rte_nic_parameter(const rte_ctx *ctx, const char *parameter);

/* ---- Values and keys ---- */

#define RTE_MAX_KEY 255                  /* bytes in a key or a published name */
#define RTE_MAX_VALUE (64 * 1024 * 1024) /* bytes in a value */

typedef enum rte_type { RTE_INT = 1, RTE_UINT, RTE_DOUBLE, RTE_STRING, RTE_BYTES } rte_type;

/* Borrows its string or bytes, which have no particular alignment. */
typedef struct rte_value {
    rte_type type;
    union {
        int64_t integer;
        uint64_t natural;
        double real;
        const char *string;
        const void *bytes;
    } as;
    size_t size; /* of the bytes, or of the string without its NUL */
} rte_value;

rte_value rte_int_value(int64_t integer);
rte_value rte_uint_value(uint64_t natural);
rte_value rte_double_value(double real);
rte_value rte_string_value(const char *string);
rte_value rte_bytes_value(const void *bytes, size_t size);

/* Who can read a key: the ranks on this host, or the whole job and the jobs it is introduced to. */
typedef enum rte_scope { RTE_SCOPE_HOST, RTE_SCOPE_JOB } rte_scope;

/* Sets one of this process's keys, copying both. Others see it after the next fence. */
rte_status rte_put(rte_ctx *ctx, rte_scope scope, const char *key, rte_value value);

/* A collective of the whole job, after which all can read what each had put before it. */
rte_status rte_fence(rte_ctx *ctx, rte_request **later);

/* Reads a process's key from memory, or fails with RTE_ENOTFOUND or RTE_ENOROUTE. A string or bytes
 * hold until this context's next put, fence or disconnect. Only the keys of a parent or child job
 * can make it wait: a child's, until that job has fenced or ended. */
rte_status rte_get(rte_ctx *ctx, rte_name owner, const char *key, rte_value *value);

/* ---- Collectives ----
 *
 * Every member makes the same calls on a group in the same order, in either form. A NULL group is
 * the caller's job. Otherwise each member gives the same list, with nobody in it twice. */

typedef struct rte_group {
    const rte_name *members; /* of any jobs that the caller can describe */
    size_t count;
} rte_group;

#define RTE_MAX_COLLECTIVE (512 * 1024 * 1024) /* bytes from all together; more fails the job */

rte_status rte_barrier(rte_ctx *ctx, const rte_group *group, rte_request **later);

/* Copies the root's `size` bytes into every other member's. */
rte_status rte_broadcast(rte_ctx *ctx, const rte_group *group, rte_name root, void *data,
                         size_t size, rte_request **later);

typedef struct rte_block {
    rte_name from;
    const void *data; /* aligned for any type */
    size_t size;
} rte_block;

/* Gives each member the data of all, whose sizes may differ. *blocks has one for each member, in
 * the group's order; one free() releases them with their data. */
rte_status rte_allgather(rte_ctx *ctx, const rte_group *group, const void *data, size_t size,
                         rte_block **blocks, rte_request **later);

/* ---- Messages ----
 *
 * Messages from one process to another arrive in order. A sender may run up to RTE_SEND_WINDOW
 * bytes ahead of what its receiver has taken, and then waits. It goes on, into the receiver's
 * memory, only where the two could otherwise wait for each other: the receiver has asked that
 * sender by name for another tag, or is sending to it, or has asked anyone while that sender has
 * further sends queued. */

#define RTE_SEND_WINDOW (1024 * 1024)
#define RTE_MAX_TAG (UINT32_C(1) << 31) /* the highest */
#define RTE_ANY_TAG UINT32_MAX

typedef struct rte_envelope {
    rte_name from;
    uint32_t tag;
    size_t size;
} rte_envelope;

/* Completes when `data` may be changed again. RTE_ENOROUTE: there is no such process. */
rte_status rte_send(rte_ctx *ctx, rte_name to, uint32_t tag, const void *data, size_t size,
                    rte_request **later);

/* Takes the first message that matches; `envelope` may be NULL. A message larger than `room` stays
 * where it is, and the call fails with RTE_EINVAL and its envelope. */
rte_status rte_receive(rte_ctx *ctx, rte_name from, uint32_t tag, void *buffer, size_t room,
                       rte_envelope *envelope, rte_request **later);

/* The same, but only reads the envelope. */
rte_status rte_probe(rte_ctx *ctx, rte_name from, uint32_t tag, rte_envelope *envelope,
                     rte_request **later);

/* Starts to open the fastest way to a process, which traffic would otherwise have to earn. */
rte_status rte_warm(rte_ctx *ctx, rte_name to);

/* ---- Packing: bytes that mean the same on every word size and byte order ---- */

/* Start with a zeroed buffer, pack into it, and free() its data. To unpack, set `data` and `size`
 * in a zeroed buffer. */
typedef struct rte_buffer {
    void *data;
    size_t size;
    size_t room;     /* allocated, when packing */
    size_t position; /* read so far, when unpacking */
} rte_buffer;

rte_status rte_pack(rte_buffer *buffer, rte_value value);
/* A string or bytes point into the buffer. RTE_EPROTO: what comes next is not a whole value. */
rte_status rte_unpack(rte_buffer *buffer, rte_value *value);

/* The same for an array of integers or IEEE numbers that are `width` bytes each: 1, 2, 4 or 8. */
rte_status rte_pack_array(rte_buffer *buffer, const void *numbers, size_t count, size_t width);
rte_status rte_unpack_array(rte_buffer *buffer, void *numbers, size_t count, size_t width);

typedef enum rte_detail {
    RTE_SHORT, /* name, place and architecture */
    RTE_FULL   /* and every key of job scope that the caller can read */
} rte_detail;

rte_status rte_pack_peers(rte_ctx *ctx, rte_buffer *buffer, const rte_group *group,
                          rte_detail detail);

typedef struct rte_introduction {
    rte_peer peer;
    bool is_new; /* it could not be described before */
} rte_introduction;

/* Makes the packed processes and their keys known here; what was known already stays as it is. The
 * caller frees *peers. RTE_EPROTO: what comes next is not a list of processes. */
rte_status rte_unpack_peers(rte_ctx *ctx, rte_buffer *buffer, rte_introduction **peers,
                            size_t *count);

/* ---- Checkpoints, for a job under `rterun --checkpoint-dir` ----
 *
 * Only the ranks' states are saved: not keys, names, files, or messages on their way. The context's
 * time-out does not apply to these calls. With RTE_MINIMAL no job has a checkpoint directory. */

/* A collective of the whole job, which saves each rank's bytes in a new snapshot. All get the same
 * result: RTE_OK once it is whole and on disk, RTE_ENOTFOUND if the job has no checkpoint
 * directory, or RTE_ESYSTEM, as for a full disk. After a failure the job can go on, and the earlier
 * snapshots are as they were. */
rte_status rte_checkpoint(rte_ctx *ctx, const void *state, size_t size);

/* Gives back what this rank saved in the snapshot that the job was restarted from, and its *size.
 * Call it before the first checkpoint. RTE_ENOTFOUND: the job starts from the beginning, and
 * `state` is untouched. If `room` is too small it fails with RTE_EINVAL, but sets *size. */
rte_status rte_restore(rte_ctx *ctx, void *state, size_t room, size_t *size);

/* A collective of the whole job, which tells all alike whether the signal of --checkpoint-signal
 * has come since they were last told so. It costs one small broadcast. */
rte_status rte_checkpoint_wanted(rte_ctx *ctx, bool *wanted);

/* ---- Starting jobs ---- */

/* One program of a job. All but `argv` may be zero. */
typedef struct rte_app_spec {
    const char *const *argv; /* ends with NULL */
    uint32_t count;          /* 0: one rank a slot */
    const char *hosts;       /* as for --host; by default those of the caller's launcher */
    const char *directory;   /* by default the caller's */
    const char *path;        /* directories to search before PATH */
    const char *const *env;  /* NAME=VALUE on top of the job's environment; ends with NULL */
} rte_app_spec;

typedef struct rte_job_spec {
    const rte_app_spec *apps;
    size_t app_count;
    const char *map_by, *bind_to; /* as on the command line, or NULL */
} rte_job_spec;

/* Starts a child job and returns its id once its ranks run. It shares our fate: its output goes
 * where ours does, and a failure in either job ends both. Full hosts are oversubscribed, up to
 * their max_slots. Each job can describe the other's processes and get their keys: the parent's as
 * they are now, and the child's as of its first fence. After RTE_ETIMEDOUT the child may yet start.
 * Fails with RTE_ENOSLOTS, RTE_ENOTFOUND (no such program) or RTE_ESYSTEM, and then nothing runs.
 *
 * In a program that no launcher of ours started, another host needs a daemon program: this one if
 * it has called rte_main_self(), else $RTE_RTERUN, else the `rterun` in that host's PATH. */
rte_status rte_spawn(rte_ctx *ctx, const rte_job_spec *spec, uint64_t *job);

/* Both run inside calls on the context, must not use it themselves, and may be NULL. */
typedef struct rte_job_watcher {
    void *context;
    /* One or more whole lines; `stream` is 1 or 2. */
    void (*output)(void *context, rte_name from, int stream, const char *text, size_t size);
    /* After that rank's output. A signal is 128 plus its number. */
    void (*exited)(void *context, rte_name rank, int exit_status);
} rte_job_watcher;

/* Starts a job as rte_spawn() does, but one that the caller owns: its failure is only reported, and
 * it is killed if the caller leaves. *ended completes when the job has, and sets *exit_status as
 * rterun would; rte_last_error() then has the reason for one that is not 0. */
rte_status rte_job_start(rte_ctx *ctx, const rte_job_spec *spec, const rte_job_watcher *watcher,
                         uint64_t *job, int *exit_status, rte_request **ended);

/* Signals the ranks of a job from rte_job_start(). SIGINT, SIGTERM, SIGHUP and SIGKILL end it: what
 * is left after a second is killed. */
rte_status rte_job_signal(rte_ctx *ctx, uint64_t job, int signal);

/* ---- Names, shared by the jobs of one launcher ---- */

#define RTE_MAX_PORT 256 /* bytes in a published value or a port, with the NUL */

/* The name lasts until this process unpublishes it or ends. RTE_EEXIST: it is taken. */
rte_status rte_publish(rte_ctx *ctx, const char *name, const char *value);
/* Waits up to `milliseconds`, which may be 0, for the name to appear. Else RTE_ENOTFOUND. */
rte_status rte_lookup(rte_ctx *ctx, const char *name, int milliseconds, char value[RTE_MAX_PORT]);
/* RTE_ENOTFOUND: this process has published no such name. */
rte_status rte_unpublish(rte_ctx *ctx, const char *name);

/* ---- Connecting groups, also of separate launchers ---- */

/* Makes a string that lets whoever has it connect to this process, and that cannot be guessed. It
 * lasts until this process closes it or ends. Without the extras (RTE_MINIMAL) it serves only the
 * jobs of one launcher. */
rte_status rte_open_port(rte_ctx *ctx, char port[RTE_MAX_PORT]);
rte_status rte_close_port(rte_ctx *ctx, const char *port);

/* Collectives of `group`; only its first member's `port` counts, and in rte_accept() that member
 * must have opened it. Afterwards each side knows the other's processes in full, as *remote lists
 * them, and may send to them or form groups with them. The caller frees *remote. rte_connect()
 * fails with RTE_ENOROUTE within ten seconds if the port is stale. */
rte_status rte_accept(rte_ctx *ctx, const rte_group *group, const char *port, rte_group **remote);
rte_status rte_connect(rte_ctx *ctx, const rte_group *group, const char *port, rte_group **remote);

/* Forgets these processes of other jobs, and their keys, once what we sent them has arrived. */
rte_status rte_disconnect(rte_ctx *ctx, const rte_group *remote);

#ifdef __cplusplus
}
#endif

#endif
