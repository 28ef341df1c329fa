/* state_file.c - one rank's file in a snapshot. */
#include "internal/snapshot/state_file.h"

#ifndef RTE_MINIMAL

#include "internal/base/process.h"
#include "internal/base/program.h"
#include "internal/base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    STATE_CHUNK = 256 * 1024,     /* still in the cache when it is summed */
    FLUSH_EVERY = 8 * 1024 * 1024 /* the disk works while we copy, and the last sync is short */
};

static void fail_state(rte_state_file *state, const char *cause)
{
    if (state->failure.status == RTE_OK)
        rte_fail(&state->failure, state->writing ? RTE_ESYSTEM : RTE_ELOST, "%s: %s", state->name,
                 cause);
}

/* A socket, since a pipe to a compressor that has died would raise SIGPIPE in the user's program.
 * While it compresses, its complaints come back the other way. */
static bool start_filter(rte_state_file *state, rte_pool *pool)
{
    const char *program = rte_compression_name(state->compression);
    const char *file = rte_program_find(program, rte_path_or_default(getenv("PATH")), ".", pool);
    int ends[2];
    if (!file || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    int in = state->writing ? ends[1] : state->file, out = state->writing ? state->file : ends[1];
    pid_t pid = rte_process_start(
        &(rte_command){ .file = file,
                        .argv = (const char *[]){ program, state->writing ? "-c" : "-dc", NULL },
                        .env = (const char *const *)environ,
                        .fds = { in, out, in },
                        .fd_count = 3 });
    state->filter = RTE_MAX(pid, 0);
    state->socket = ends[0];
    close(ends[1]);
    return pid > 0;
}

void rte_state_name(char name[RTE_STATE_NAME_MAX], uint32_t rank, rte_compression compression)
{
    static const char suffixes[][8] = { [RTE_GZIP] = ".gz", [RTE_ZSTD] = ".zst" };
    snprintf(name, RTE_STATE_NAME_MAX, RTE_STATE_FILE_PREFIX "%u%s", rank, suffixes[compression]);
}

bool rte_state_is_there(const char *snapshot, uint32_t rank, rte_compression compression)
{
    char name[RTE_STATE_NAME_MAX];
    rte_state_name(name, rank, compression);
    rte_pool pool = { 0 };
    const char *path = rte_pool_format(&pool, "%s/%s", snapshot, name);
    bool is_there = path && access(path, R_OK) == 0;
    rte_pool_clear(&pool);
    return is_there;
}

void rte_state_open(rte_state_file *state, const char *snapshot, uint32_t rank,
                    rte_compression compression, bool writing)
{
    *state = (rte_state_file){ .compression = compression, .writing = writing, .socket = -1 };
    rte_state_name(state->name, rank, compression);
    rte_pool pool = { 0 };
    const char *path = rte_pool_format(&pool, "%s/%s", snapshot, state->name);
    int flags = O_CLOEXEC | (writing ? O_WRONLY | O_CREAT | O_TRUNC : O_RDONLY | O_NONBLOCK);
    state->file = path ? open(path, flags, 0600) : -1;
    if (state->file < 0 && (errno == ENOENT || errno == EIO))
        fail_state(state, strerror(errno));
    else if (state->file < 0) /* which is no fault of the snapshot's */
        rte_fail(&state->failure, RTE_ESYSTEM, "%s: %s", state->name, strerror(errno));
    else if (compression && !start_filter(state, &pool))
        rte_fail(&state->failure, RTE_ESYSTEM, "cannot run %s: %s",
                 rte_compression_name(compression), strerror(errno));
    rte_pool_clear(&pool);
}

static void wait_for_filter(rte_state_file *state)
{
    char words[256] = "";
    shutdown(state->socket, SHUT_WR);
    if (state->writing)
        recv(state->socket, words, sizeof words - 1, MSG_WAITALL);
    rte_close(&state->socket);
    int status = rte_reap(state->filter);
    state->filter = 0;
    const char *complaint = strtok_r(words, "\n", &(char *){ NULL });
    if (status != 0)
        fail_state(state, complaint        ? complaint
                          : state->writing ? "it could not be compressed"
                                           : "it cannot be decompressed");
}

void rte_state_write(rte_state_file *state, rte_bytes bytes)
{
    for (size_t done = 0; done < bytes.size && state->failure.status == RTE_OK;) {
        const char *at = (const char *)bytes.data + done;
        size_t wanted = RTE_MIN(bytes.size - done, (size_t)STATE_CHUNK);
        ssize_t size = state->compression ? send(state->socket, at, wanted, MSG_NOSIGNAL)
                                          : write(state->file, at, wanted);
        if (size < 0 && errno != EINTR) {
            const char *cause = strerror(errno);
            if (state->filter) /* it knows better */
                wait_for_filter(state);
            fail_state(state, cause);
        }
        rte_checksum_add(&state->sum, (rte_bytes){ at, (size_t)RTE_MAX(size, 0) });
        done += (size_t)RTE_MAX(size, 0);
        if (state->sum.size - state->flushed >= FLUSH_EVERY) {
            sync_file_range(state->file, 0, 0, SYNC_FILE_RANGE_WRITE);
            state->flushed = state->sum.size;
        }
    }
}

size_t rte_state_read(rte_state_file *state, void *data, size_t size)
{
    size_t done = 0;
    for (ssize_t got = 1; done < size && got != 0 && state->failure.status == RTE_OK;) {
        char *at = (char *)data + done;
        got = read(state->compression ? state->socket : state->file, at,
                   RTE_MIN(size - done, (size_t)STATE_CHUNK));
        if (got < 0 && errno != EINTR)
            fail_state(state, strerror(errno));
        rte_checksum_add(&state->sum, (rte_bytes){ at, (size_t)RTE_MAX(got, 0) });
        done += (size_t)RTE_MAX(got, 0);
    }
    return done;
}

void rte_state_abandon(rte_state_file *state)
{
    if (state->filter) {
        kill(state->filter, SIGKILL);
        wait_for_filter(state);
    }
    rte_close(&state->socket);
    rte_close(&state->file);
}

static void finish_reading(rte_state_file *state, rte_digest expected)
{
    char rest[32 * 1024];
    while (state->sum.size <= expected.size && rte_state_read(state, rest, sizeof rest) > 0)
        continue;
    if (state->sum.size > expected.size)
        fail_state(state, "it is longer than the manifest says");
    if (state->filter)
        wait_for_filter(state);
    if (state->sum.size < expected.size)
        fail_state(state, "it has been cut short");
    if (rte_checksum_value(&state->sum) != expected.checksum)
        fail_state(state, "it does not match its checksum");
}

static rte_digest finish_writing(rte_state_file *state)
{
    if (state->filter)
        wait_for_filter(state);
    if (state->failure.status == RTE_OK && fsync(state->file) != 0)
        fail_state(state, strerror(errno));
    return (rte_digest){ state->sum.size, rte_checksum_value(&state->sum) };
}

rte_status rte_state_close(rte_state_file *state, rte_digest *digest)
{
    if (state->writing)
        *digest = finish_writing(state);
    else
        finish_reading(state, *digest);
    rte_state_abandon(state);
    return state->failure.status;
}

#endif
