/* snapshot.c - a directory of snapshots: finding, checking, adding and removing them. */
#include "internal/snapshot/snapshot.h"

#ifndef RTE_MINIMAL

#include "internal/base/system.h"
#include "internal/snapshot/state_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SNAPSHOT_PREFIX "snapshot-"
#define DRAFT_PREFIX ".rte-draft-"
#define LOCK_NAME ".rte-lock"
#define MANIFEST_NAME "manifest"

/* A job that has just been killed may take a moment to let go of its directory. */
enum { LOCK_PATIENCE_MS = 1000, LOCK_RETRY_MS = 5 };

static const char *snapshot_path(rte_pool *pool, const char *directory, uint32_t sequence)
{
    return rte_pool_format(pool, "%s/" SNAPSHOT_PREFIX "%u", directory, sequence);
}

/* Returns false, with errno set, unless it has them all. */
static bool list_directory(const char *directory, rte_pool *pool, rte_strings *names)
{
    *names = (rte_strings){ 0 };
    DIR *listing = directory ? opendir(directory) : NULL;
    if (!listing)
        return false;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            rte_strings_add(names, pool, rte_pool_format(pool, "%s", entry->d_name));
    closedir(listing);
    return !pool->failed;
}

/* Reading */

static int order_newest_first(const void *one, const void *other)
{
    uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
    return (a < b) - (a > b);
}

rte_status rte_snapshots_list(const char *directory, rte_pool *pool, rte_sequences *found,
                              rte_error *error)
{
    rte_strings names;
    *found = (rte_sequences){ 0 };
    if (!list_directory(directory, pool, &names) ||
        !(found->items = rte_pool_alloc(pool, names.count, sizeof *found->items)))
        return rte_fail(error, errno == ENOENT || errno == ENOTDIR ? RTE_EINVAL : RTE_ESYSTEM,
                        "cannot read %s: %s", directory, strerror(errno));
    for (size_t i = 0; i < names.count; i++)
        found->count += fnmatch(SNAPSHOT_PREFIX "[1-9]*", names.items[i], 0) == 0 &&
                        rte_parse_u32(names.items[i] + strlen(SNAPSHOT_PREFIX), RTE_MAX_SEQUENCE,
                                      &found->items[found->count]);
    qsort(found->items, found->count, sizeof *found->items, order_newest_first);
    return RTE_OK;
}

rte_status rte_snapshot_load(const char *directory, uint32_t sequence, rte_pool *pool,
                             rte_snapshot *snapshot, rte_error *error)
{
    *snapshot = (rte_snapshot){ .path = snapshot_path(pool, directory, sequence) };
    const char *name =
        snapshot->path ? rte_pool_format(pool, "%s/" MANIFEST_NAME, snapshot->path) : NULL;
    rte_bytes text = name ? rte_map_file(name) : (rte_bytes){ 0 };
    if (!text.data && errno != EINVAL) /* which stands for an empty file */
        return rte_fail(error, errno == ENOENT || errno == ENOTDIR ? RTE_ELOST : RTE_ESYSTEM,
                        MANIFEST_NAME ": %s", strerror(errno));
    rte_status status = rte_manifest_read(text, pool, &snapshot->manifest, error);
    munmap((void *)text.data, text.size);
    snapshot->manifest.sequence = sequence; /* somebody may have renamed it */
    return status;
}

rte_status rte_snapshot_verify(const rte_snapshot *snapshot, rte_error *error)
{
    const rte_manifest *manifest = &snapshot->manifest;
    for (uint32_t rank = 0; rank < manifest->size; rank++) {
        rte_state_file state;
        rte_state_open(&state, snapshot->path, rank, manifest->compression, false);
        if (rte_state_close(&state, &manifest->ranks[rank].digest) != RTE_OK) {
            *error = state.failure;
            return error->status;
        }
    }
    return RTE_OK;
}

rte_status rte_snapshot_choose(const rte_snapshot_search *search, rte_pool *pool,
                               rte_snapshot *snapshot, rte_error *error)
{
    rte_sequences all;
    if (rte_snapshots_list(search->directory, pool, &all, error) != RTE_OK)
        return error->status;
    for (const uint32_t *sequence = all.items; sequence < all.items + all.count; sequence++) {
        if (*sequence < search->oldest || *sequence > search->newest)
            continue;
        rte_error why;
        if (rte_snapshot_load(search->directory, *sequence, pool, snapshot, &why) == RTE_OK &&
            rte_snapshot_verify(snapshot, &why) == RTE_OK)
            return RTE_OK;
        rte_fail(&why, why.status, "snapshot %u in %s %s: %s", *sequence, search->directory,
                 why.status == RTE_ELOST ? "is damaged" : "cannot be used", why.text);
        if (why.status != RTE_ELOST) {
            *error = why;
            return why.status;
        }
        search->passed_over(search->context, why.text);
    }
    return RTE_ENOTFOUND;
}

/* Removing */

static bool is_snapshot_file(const char *name)
{
    if (!rte_starts_with(name, RTE_STATE_FILE_PREFIX))
        return strcmp(name, MANIFEST_NAME) == 0;
    const char *rank = name + strlen(RTE_STATE_FILE_PREFIX);
    const char *suffix = rank + strspn(rank, "0123456789");
    return suffix > rank && (!*suffix || strcmp(suffix, ".gz") == 0 || strcmp(suffix, ".zst") == 0);
}

static void discard_draft(const char *draft, rte_pool *pool)
{
    rte_strings names;
    int fd =
        list_directory(draft, pool, &names) ? open(draft, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    for (size_t i = 0; i < names.count; i++)
        if (is_snapshot_file(names.items[i]))
            unlinkat(fd, names.items[i], 0);
    close(fd);
    rmdir(draft);
}

void rte_drafts_discard(const char *directory)
{
    rte_pool pool = { 0 };
    rte_strings names;
    list_directory(directory, &pool, &names);
    for (size_t i = 0; i < names.count; i++)
        if (rte_starts_with(names.items[i], DRAFT_PREFIX))
            discard_draft(rte_pool_format(&pool, "%s/%s", directory, names.items[i]), &pool);
    rte_pool_clear(&pool);
}

static bool is_in_manifest(const char *name, const rte_manifest *manifest)
{
    if (!rte_starts_with(name, RTE_STATE_FILE_PREFIX))
        return strcmp(name, MANIFEST_NAME) == 0;
    uint32_t rank = (uint32_t)strtoul(name + strlen(RTE_STATE_FILE_PREFIX), NULL, 10);
    char own[RTE_STATE_NAME_MAX];
    rte_state_name(own, rank, manifest->compression);
    return rank < manifest->size && strcmp(name, own) == 0;
}

static bool holds_only_its_own(const rte_snapshot *snapshot, rte_pool *pool)
{
    rte_strings names;
    bool only_own = list_directory(snapshot->path, pool, &names);
    for (size_t i = 0; i < names.count; i++)
        only_own = only_own && is_in_manifest(names.items[i], &snapshot->manifest);
    return only_own;
}

void rte_snapshots_prune(const char *directory, uint32_t keep, uint32_t went_back_to,
                         uint32_t first_since)
{
    rte_pool pool = { 0 };
    rte_sequences all;
    rte_error ignored; /* what stays is tried again next time */
    rte_snapshots_list(directory, &pool, &all, &ignored);
    for (size_t i = 0, kept = 0; i < all.count; i++) {
        rte_snapshot old;
        if (kept < keep) {
            kept += all.items[i] <= went_back_to || all.items[i] >= first_since;
            continue;
        }
        if (rte_snapshot_load(directory, all.items[i], &pool, &old, &ignored) != RTE_OK ||
            !holds_only_its_own(&old, &pool))
            continue;
        const char *draft = rte_draft_begin(directory, &pool, &ignored);
        if (draft)
            rename(old.path, draft); /* a symbolic link cannot take a directory's place */
    }
    rte_pool_clear(&pool);
}

/* Adding */

static bool sync_directory(const char *directory)
{
    int fd = directory ? open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    bool synced = fd >= 0 && (fsync(fd) == 0 || errno == EINVAL); /* not all file systems can */
    rte_close(&fd);
    return synced;
}

static rte_status lock_directory(const char *directory, rte_pool *pool, rte_error *error)
{
    char *name = rte_pool_format(pool, "%s/" LOCK_NAME, directory);
    int lock = name && rte_make_parents(name, S_IRWXU)
                   ? open(name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR)
                   : -1;
    if (lock < 0)
        return rte_fail(error, RTE_ESYSTEM,
                        "cannot keep snapshots in %s: %s\nchoose a place with --checkpoint-dir",
                        directory, strerror(errno));
    int64_t deadline = rte_now_ms() + LOCK_PATIENCE_MS;
    while (flock(lock, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return rte_fail(error, RTE_ESYSTEM, "cannot lock %s: %s", name, strerror(errno));
        if (rte_now_ms() > deadline)
            return rte_fail(error, RTE_EINVAL,
                            "%s is in use by another job\nchoose another --checkpoint-dir",
                            directory);
        poll(NULL, 0, LOCK_RETRY_MS);
    }
    sync_directory(rte_pool_format(pool, "%s/..", directory));
    return RTE_OK;
}

rte_status rte_snapshots_claim(const char *directory, bool goes_on, uint32_t *next,
                               rte_error *error)
{
    rte_pool pool = { 0 };
    rte_sequences all = { 0 };
    rte_status status = lock_directory(directory, &pool, error);
    if (status == RTE_OK)
        status = rte_snapshots_list(directory, &pool, &all, error);
    if (status == RTE_OK && all.count && !goes_on)
        status = rte_fail(error, RTE_EINVAL,
                          "%s holds the snapshots of another job\n"
                          "go on from them with --restart, or choose another --checkpoint-dir",
                          directory);
    if (status == RTE_OK)
        rte_drafts_discard(directory);
    *next = all.count ? all.items[0] + 1 : 1;
    rte_pool_clear(&pool);
    return status;
}

const char *rte_draft_begin(const char *directory, rte_pool *pool, rte_error *error)
{
    char suffix[16 + 1];
    const char *draft = rte_random_hex(suffix, sizeof suffix)
                            ? rte_pool_format(pool, "%s/" DRAFT_PREFIX "%s", directory, suffix)
                            : NULL;
    if (draft && mkdir(draft, S_IRWXU) == 0)
        return draft;
    rte_fail(error, RTE_ESYSTEM, "%s", strerror(errno));
    return NULL;
}

static bool store_manifest(const char *draft, const rte_manifest *manifest, rte_pool *pool)
{
    rte_writer text = { 0 };
    rte_manifest_write(&text, manifest);
    const char *name = text.failed ? NULL : rte_pool_format(pool, "%s/" MANIFEST_NAME, draft);
    int fd = name ? open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR) : -1;
    bool stored = fd >= 0 && rte_write_all(fd, rte_written(&text)) == 0 && fsync(fd) == 0;
    rte_close(&fd);
    rte_writer_clear(&text);
    return stored;
}

rte_status rte_draft_commit(const char *directory, const char *draft, const rte_manifest *manifest,
                            rte_error *error)
{
    rte_pool pool = { 0 };
    const char *path = snapshot_path(&pool, directory, manifest->sequence);
    bool committed = path && store_manifest(draft, manifest, &pool) && sync_directory(draft) &&
                     rename(draft, path) == 0 && sync_directory(directory);
    rte_status status = committed ? RTE_OK : rte_fail(error, RTE_ESYSTEM, "%s", strerror(errno));
    rte_pool_clear(&pool);
    return status;
}

#endif
