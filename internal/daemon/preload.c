/* preload.c - sends a job's files down the tree, into a private directory on each of its hosts.
 *
 * The launcher broadcasts the files in pieces, and stays one window ahead of the slowest host at
 * most. A keeper with no ranks stands by to remove the directory, whatever becomes of the daemon.
 */
#include "internal/daemon/preload.h"

#ifndef RTE_MINIMAL

#include "internal/daemon/environment.h"
#include "internal/daemon/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE_SIZE = 120 * 1024, PIECES_AHEAD = 16, PIECES_PER_RECEIPT = 4 };

struct rte_preload {
    rte_job *job;

    /* Receiving */
    const char *directory;
    rte_keeper *janitor;
    size_t next_to_write;
    int writing;
    uint32_t pieces_written;

    /* Sending */
    size_t next_to_read;
    int reading;
    uint32_t mode, pieces_sent;
    uint32_t *pieces_taken; /* by daemon; RTE_NONE for one with no ranks */
    uint32_t daemon_count;
    uint64_t bytes_sent, bytes_in_all;
    rte_watch may_send;
};

static void fail_preload(rte_job *job, const char *doing, const char *file)
{
    rte_error why;
    rte_fail(&why, RTE_ESYSTEM, "cannot %s %s on %s: %s", doing, file,
             rte_daemon_host(job->daemon, job->daemon->router.self), strerror(errno));
    rte_job_fail(job, RTE_EXIT_RUNTIME, RTE_NEVER_STARTED, "%s", why.text);
}

static const char *name_in_directory(rte_job *job, const char *file)
{
    return rte_pool_format(&job->pool, "%s/%s", job->preload->directory, rte_base_name(file));
}

/* Sending. A piece is the file's mode and its next bytes; with none, the file is complete. */

static bool is_window_open(const rte_preload *preload)
{
    for (uint32_t id = 0; id < preload->daemon_count; id++)
        if (preload->pieces_taken[id] != RTE_NONE &&
            preload->pieces_sent - preload->pieces_taken[id] >= PIECES_AHEAD)
            return false;
    return true;
}

static bool send_piece(rte_preload *preload)
{
    rte_job *job = preload->job;
    const char *file = job->spec.preload_files.items[preload->next_to_read];
    struct stat status;
    if (preload->reading < 0 && (preload->reading = open(file, O_RDONLY | O_CLOEXEC)) >= 0)
        preload->mode = fstat(preload->reading, &status) == 0 ? status.st_mode : 0;
    rte_writer body = rte_body_of(job->number);
    rte_write_u32(&body, preload->mode);
    uint8_t *room = preload->reading >= 0 ? rte_writer_reserve(&body, PIECE_SIZE) : NULL;
    ssize_t size = room ? read(preload->reading, room, PIECE_SIZE) : -1;
    if (size < 0) {
        fail_preload(job, "read", file);
        rte_writer_clear(&body);
        return false;
    }
    body.size += (size_t)size;
    preload->bytes_sent += (size_t)size;
    preload->pieces_sent++;
    if (size == 0) {
        rte_close(&preload->reading);
        preload->next_to_read++;
    }
    rte_daemon_send(job->daemon, RTE_EVERY_DAEMON, RTE_MSG_FILE_PIECE, &body);
    return true;
}

static bool has_more_to_send(const rte_preload *preload)
{
    return preload->pieces_taken && !preload->job->ending &&
           preload->next_to_read < preload->job->spec.preload_files.count;
}

static void send_pieces(void *context)
{
    rte_preload *preload = context;
    while (has_more_to_send(preload) && is_window_open(preload) && send_piece(preload))
        continue;
}

void rte_on_file_taken(rte_delivery *delivery)
{
    rte_preload *preload = delivery->job->preload;
    if (!preload || delivery->source >= preload->daemon_count)
        return;
    preload->pieces_taken[delivery->source] = rte_read_u32(&delivery->body);
    /* By a timer, or a copy that stays on this host would keep the loop from everything else. */
    rte_daemon_check(delivery->daemon, rte_watch_after(&preload->may_send, 0));
}

static bool start_sending(rte_preload *preload)
{
    rte_job *job = preload->job;
    uint32_t count = job->daemon->router.size;
    if (!(preload->pieces_taken = rte_pool_alloc(&job->pool, count, sizeof(uint32_t))))
        return false;
    preload->daemon_count = count;
    memset(preload->pieces_taken, 0xff, count * sizeof(uint32_t));
    for (uint32_t rank = 0; rank < job->size; rank++)
        preload->pieces_taken[job->daemons[rank]] = 0;
    struct stat status;
    for (size_t i = 0; i < job->spec.preload_files.count; i++)
        if (stat(job->spec.preload_files.items[i], &status) == 0)
            preload->bytes_in_all += (uint64_t)status.st_size;
    rte_watch_init(&preload->may_send, job->daemon->base, -1, 0, send_pieces, preload);
    rte_watch_soon(&preload->may_send);
    return true;
}

bool rte_preload_describe(const rte_preload *preload, char *text, size_t size)
{
    if (!preload || !has_more_to_send(preload))
        return false;
    uint32_t slowest = 0;
    for (uint32_t id = 0; id < preload->daemon_count; id++)
        if (preload->pieces_taken[id] < preload->pieces_taken[slowest])
            slowest = id;
    snprintf(text, size, "copied %.1f of %.1f MB; waiting for %s",
             (double)preload->bytes_sent / 1e6, (double)preload->bytes_in_all / 1e6,
             rte_daemon_host(preload->job->daemon, slowest));
    return true;
}

/* Receiving */

static bool write_piece(rte_preload *preload, uint32_t mode, rte_bytes bytes)
{
    rte_job *job = preload->job;
    const char *file = job->spec.preload_files.items[preload->next_to_write];
    const char *name = preload->writing < 0 ? name_in_directory(job, file) : NULL;
    if (name)
        preload->writing =
            open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, (mode & S_IRWXU) | S_IRUSR);
    int error = preload->writing < 0 ? errno : rte_write_all(preload->writing, bytes);
    if (!error && bytes.size == 0) {
        error = close(preload->writing) == 0 ? 0 : errno;
        preload->writing = -1;
        preload->next_to_write++;
    }
    errno = error;
    if (error)
        fail_preload(job, "store a copy of", file);
    return !error;
}

void rte_on_file_piece(rte_delivery *delivery)
{
    rte_job *job = delivery->job;
    rte_preload *preload = job->preload;
    size_t count = job->spec.preload_files.count;
    uint32_t mode = rte_read_u32(&delivery->body);
    if (!preload || !preload->janitor || job->ending || preload->next_to_write == count)
        return;
    bool written = write_piece(preload, mode, rte_read_rest(&delivery->body));
    if (++preload->pieces_written % PIECES_PER_RECEIPT == 0) {
        rte_writer body = rte_body_of(job->number);
        rte_write_u32(&body, preload->pieces_written);
        rte_daemon_send(job->daemon, 0, RTE_MSG_FILE_TAKEN, &body);
    }
    if (!written || preload->next_to_write == count)
        rte_ranks_release(job);
}

static void point_apps_at_directory(rte_job *job)
{
    for (rte_app *app = job->spec.apps; app < job->spec.apps + job->spec.app_count; app++) {
        rte_strings_add(&app->env, &job->pool,
                        rte_pool_format(&job->pool, "RTE_PRELOAD_DIR=%s", job->preload->directory));
        if (job->spec.works_in_preload)
            app->directory = job->preload->directory;
        if (job->spec.preloads_programs) {
            const char *copy = name_in_directory(job, app->argv.items[0]);
            app->argv.items[0] = copy ? copy : "";
        }
    }
}

static void on_janitor_gone(void *context, int error)
{
    (void)context, (void)error; /* we clean up ourselves */
}

/* The janitor knows the name before the directory exists, so there is no moment without cover. */
static bool make_directory(rte_preload *preload)
{
    rte_job *job = preload->job;
    const char *parent = rte_env_get(&job->daemon->environment, "TMPDIR");
    if (!parent || *parent != '/' || strlen(parent) > 200 || strpbrk(parent, "*?[\\") ||
        access(parent, W_OK) != 0)
        parent = "/tmp";
    char suffix[16 + 1];
    if (!rte_random_hex(suffix, sizeof suffix))
        return false;
    preload->directory = rte_pool_format(&job->pool, "%s/rte-%s", parent, suffix);
    rte_keeper_plan plan = { .door = STDIN_FILENO, .finished = on_janitor_gone };
    if (!preload->directory || !(preload->janitor = rte_keeper_new(job->daemon->base, &plan)))
        return false;
    rte_keeper_clean_later(preload->janitor, preload->directory);
    point_apps_at_directory(job);
    return !job->pool.failed && mkdir(preload->directory, S_IRWXU) == 0;
}

void rte_preload_start(rte_job *job)
{
    rte_preload *preload = job->preload = rte_pool_alloc(&job->pool, 1, sizeof *preload);
    if (!preload) {
        rte_daemon_check(job->daemon, false);
        return;
    }
    *preload = (rte_preload){ .job = job, .writing = -1, .reading = -1 };
    if (!rte_daemon_check(job->daemon, !job->daemon->launcher || start_sending(preload)))
        return;
    if (job->local_count > 0 && !job->ending && !make_directory(preload)) {
        fail_preload(job, "make", "a directory for the preloaded files");
        rte_ranks_release(job);
    }
}

void rte_preload_free(rte_preload *preload)
{
    if (!preload)
        return;
    rte_watch_stop(&preload->may_send);
    rte_close(&preload->reading);
    rte_close(&preload->writing);
    rte_keeper_free(preload->janitor);
    preload->janitor = NULL;
}

#endif
