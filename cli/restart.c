/* restart.c - --restart and --snapshots: from snapshots to an app file, or to a table. */
#include "cli/restart.h"

#ifndef RTE_MINIMAL

#include "cli/allocation.h"
#include "cli/words.h"
#include "internal/base/text.h"
#include "internal/snapshot/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

/* Choosing */

static void note_passed_over(void *context, const char *why)
{
    rte_options *options = context;
    rte_strings_add(&options->warnings, &options->pool, rte_pool_format(&options->pool, "%s", why));
}

/* DIR:SEQ, unless a directory has that whole name. Returns 0 if no SEQ is given. */
static uint32_t cut_sequence(char *directory)
{
    char *colon = strrchr(directory, ':');
    uint32_t sequence;
    if (!colon || !rte_parse_u32(colon + 1, RTE_MAX_SEQUENCE, &sequence) || sequence == 0 ||
        access(directory, F_OK) == 0)
        return 0;
    *colon = '\0';
    return sequence;
}

/* Whoever can write a manifest chooses what is run. NFS gives what root writes to nobody. */
static bool is_trusted(const rte_snapshot *snapshot)
{
    enum { NOBODY = 65534, NFS_MAGIC = 0x6969 };
    struct stat status;
    struct statfs system;
    return stat(snapshot->path, &status) == 0 &&
           (status.st_uid == geteuid() || status.st_uid == 0 ||
            (status.st_uid == NOBODY && geteuid() == 0 && statfs(snapshot->path, &system) == 0 &&
             system.f_type == NFS_MAGIC));
}

static rte_status choose_origin(rte_draft *draft, rte_snapshot *snapshot)
{
    rte_options *options = draft->options;
    rte_error *error = draft->error;
    char *directory = rte_pool_format(draft->pool, "%s", options->restart);
    if (!directory)
        return rte_fail_memory(error);
    uint32_t asked = cut_sequence(directory);
    rte_snapshot_search search = { directory, asked, asked ? asked : RTE_MAX_SEQUENCE,
                                   note_passed_over, options };
    rte_status status = rte_snapshot_choose(&search, draft->pool, snapshot, error);
    if (status == RTE_ENOTFOUND && options->warnings.count)
        return rte_fail(error, RTE_ELOST, "%s",
                        asked ? options->warnings.items[--options->warnings.count]
                              : "no snapshot is left to restart from");
    if (status == RTE_ENOTFOUND)
        return asked ? rte_fail(error, RTE_EINVAL, "%s has no snapshot %u; see --snapshots",
                                directory, asked)
                     : rte_fail(error, RTE_EINVAL, "%s has no snapshot to restart from", directory);
    if (status != RTE_OK)
        return status;
    if (options->action != RTE_ACTION_DRY_RUN && !is_trusted(snapshot))
        return rte_fail(error, RTE_EINVAL,
                        "%s belongs to another user\n"
                        "read its command with --dry-run, and if you trust it restart from a copy",
                        snapshot->path);
    if (options->warnings.count)
        note_passed_over(options, rte_pool_format(draft->pool, "going back to snapshot %u",
                                                  snapshot->manifest.sequence));
    rte_recovery_spec *recovery = &options->spec.recovery;
    recovery->origin = snapshot->manifest.sequence;
    recovery->origin_directory = rte_draft_absolute(draft, directory);
    recovery->directory = recovery->directory ? recovery->directory : recovery->origin_directory;
    return recovery->origin_directory ? RTE_OK : error->status;
}

/* The app file */

static bool has_new_hosts(const rte_draft *draft)
{
    const rte_options *options = draft->options;
    return options->spec.hosts.count || options->emulated_hosts || draft->sequence.count ||
           options->spec.policy.rankfile_text || rte_has_allocation();
}

/* Standing daemons have been reached already, and new hosts are real unless said otherwise. */
static bool no_longer_applies(const rte_draft *draft, const char *name)
{
    static const char *const of_reaching[] = { "--launch-agent",  "--emulate",
                                               "--remote-rterun", "--direct",
                                               "--host-timeout",  "--launch-retries",
                                               "--share-names" };
    for (size_t i = 0; i < RTE_COUNT(of_reaching); i++)
        if (draft->options->action == RTE_ACTION_ATTACH && strcmp(name, of_reaching[i]) == 0)
            return true;
    return strcmp(name, "--emulate") == 0 && draft->options->spec.hosts.count;
}

/* Whether the command line has given this setting, in any of its spellings. */
static bool is_overridden(const rte_draft *draft, const char *name)
{
    const rte_options *options = draft->options;
    bool is_agent = strcmp(name, "--launch-agent") == 0 || strcmp(name, "--emulate") == 0;
    if (is_agent && (options->settings.agent.count || options->emulated_hosts))
        return true;
    if (strcmp(name, "--map-by") == 0)
        return options->spec.policy.map_by || draft->map_modifiers ||
               options->spec.policy.ranks_per_pass;
    if (strstr(name, "file-pattern"))
        return options->spec.output_files[strcmp(name, "-errfile-pattern") == 0];
    if (strcmp(name, "--keep-going") == 0 || strcmp(name, "--max-restarts") == 0)
        if (options->spec.keep_going || options->spec.recovery.max_restarts)
            return true;
    const rte_flag *flag = rte_flag_find(name, strlen(name));
    for (size_t i = 0; flag && i < draft->given_count; i++)
        if (draft->given[i]->take == flag->take && draft->given[i]->field == flag->field)
            return true;
    return false;
}

/* What is left of a --map-by value when the ranks' hosts are settled, or are other ones: the object
 * that ranks are spread over within a host, and how large each is. */
static const char *map_by_to_keep(rte_draft *draft, const char *map_by, bool pinned)
{
    char *rest = rte_pool_format(draft->pool, "%s", map_by);
    const char *method = rte_text_field(&rest, ":,");
    if (!method)
        return "";
    bool names_hosts = strcasecmp(method, "seq") == 0 || strcasecmp(method, "rankfile") == 0;
    if (!pinned && !names_hosts)
        return map_by;
    if (strcasecmp(method, "ppr") == 0 && rte_text_field(&rest, ":,") && rest)
        method = rte_text_field(&rest, ":,");
    if (names_hosts || strcasecmp(method, "node") == 0 || strcasecmp(method, "machine") == 0)
        method = "slot";
    for (const char *modifier; method && (modifier = rte_text_field(&rest, ":,"));)
        if (strcasecmp(modifier, "span") != 0)
            method = rte_pool_format(draft->pool, "%s:%s", method, modifier);
    return method ? method : "";
}

static rte_status write_job_options(rte_draft *draft, const rte_manifest *manifest, bool pinned,
                                    rte_writer *text)
{
    for (size_t i = 0; i < manifest->command.options.count; i++) {
        rte_strings words = { 0 };
        if (rte_words_split(&words, manifest->command.options.items[i], draft->pool, draft->error))
            return draft->error->status;
        if (words.count == 0 || is_overridden(draft, words.items[0]) ||
            no_longer_applies(draft, words.items[0]) ||
            (pinned && strcmp(words.items[0], "--rank-by") == 0))
            continue;
        if (words.count == 2 && strcmp(words.items[0], "--map-by") == 0)
            words.items[1] = map_by_to_keep(draft, words.items[1], pinned);
        rte_words_join(text, &words);
        rte_write_raw(text, " ", 1);
    }
    return RTE_OK;
}

/* Of two values for a flag the later wins, so the command line's go just before the program. */
static const char *amend_program(rte_draft *draft, const char *line)
{
    rte_strings recorded = { 0 }, words = { 0 };
    if (rte_words_split(&recorded, line, draft->pool, draft->error))
        return NULL;
    size_t next = 0;
    while (next < recorded.count && strcmp(recorded.items[next], "--") != 0)
        rte_strings_add(&words, draft->pool, recorded.items[next++]);
    const rte_app *asked = &draft->common;
    for (size_t i = 0; i < 2 + asked->env.count; i++) {
        const char *value = i == 0   ? asked->directory
                            : i == 1 ? asked->path
                                     : asked->env.items[i - 2];
        if (value) {
            rte_strings_add(&words, draft->pool, i == 0 ? "--wdir" : i == 1 ? "--path" : "-env");
            rte_strings_add(&words, draft->pool, value);
        }
    }
    while (next < recorded.count)
        rte_strings_add(&words, draft->pool, recorded.items[next++]);
    rte_writer text = { 0 };
    rte_words_join(&text, &words);
    return rte_pool_adopt(draft->pool, &text);
}

const char *rte_restart_app_file(rte_draft *draft, rte_manifest *manifest)
{
    rte_snapshot snapshot;
    if (choose_origin(draft, &snapshot) != RTE_OK)
        return NULL;
    *manifest = snapshot.manifest;
    if (draft->common.count && draft->common.count != manifest->size) {
        rte_fail(draft->error, RTE_EINVAL, "the snapshot is of %u ranks, and cannot run as %u",
                 manifest->size, draft->common.count);
        return NULL;
    }
    const rte_strings *programs = &manifest->command.programs;
    for (size_t i = 0; i < programs->count; i++)
        if (!(programs->items[i] = amend_program(draft, programs->items[i])))
            return NULL;
    draft->common.env = (rte_strings){ 0 };

    bool pinned = manifest->command.has_host_list && !has_new_hosts(draft);
    rte_writer text = { 0 };
    rte_status status = write_job_options(draft, manifest, pinned, &text);
    for (const rte_saved_rank *rank = manifest->ranks; rank < manifest->ranks + manifest->size;
         rank++) {
        rte_write_format(&text, "-n 1 ");
        if (pinned)
            rte_words_join(&text, &(rte_strings){ (const char *[]){ "--host", rank->host }, 2 });
        rte_write_format(&text, "%s%s\n", pinned ? " " : "", programs->items[rank->program]);
    }
    const char *app_file = rte_pool_adopt(draft->pool, &text);
    return status == RTE_OK ? app_file : NULL;
}

rte_status rte_restart_join_entries(rte_draft *draft, const rte_manifest *manifest)
{
    rte_spec *spec = &draft->options->spec;
    if (spec->app_count != manifest->size)
        return rte_fail(draft->error, RTE_ELOST, "the snapshot's manifest makes no sense");
    rte_host_entry *hosts = rte_pool_alloc(draft->pool, manifest->size, sizeof *hosts);
    if (!hosts)
        return rte_fail_memory(draft->error);
    spec->app_count = 0;
    for (uint32_t rank = 0; rank < manifest->size; rank++) {
        rte_app entry = spec->apps[rank];
        if (rank == 0 || manifest->ranks[rank].program != manifest->ranks[rank - 1].program) {
            rte_app *first = &spec->apps[spec->app_count++];
            *first = entry;
            first->count = 0;
            /* A list that is gone round gives each of its entries the next rank. */
            first->hosts = (rte_host_list){ &hosts[rank], 0, .wraps = entry.hosts.count > 0 };
        }
        rte_app *app = &spec->apps[spec->app_count - 1];
        app->count++;
        if (entry.hosts.count)
            app->hosts.entries[app->hosts.count++] = entry.hosts.entries[0];
    }
    spec->is_restart = true;
    return RTE_OK;
}

/* The table */

static void write_snapshot_row(rte_writer *text, const char *directory, uint32_t sequence)
{
    rte_pool pool = { 0 };
    rte_snapshot snapshot;
    rte_error fault = { .status = RTE_OK };
    size_t row_start = text->size;
    rte_write_format(text, "%8u  ", sequence);
    if (rte_snapshot_load(directory, sequence, &pool, &snapshot, &fault) == RTE_OK) {
        const rte_manifest *manifest = &snapshot.manifest;
        uint64_t bytes = 0;
        for (uint32_t rank = 0; rank < manifest->size; rank++)
            bytes += manifest->ranks[rank].digest.size;
        rte_write_format(text, "%-20s %7u %14" PRIu64 "  %-11s  ", manifest->time, manifest->size,
                         bytes, rte_compression_name(manifest->compression));
        rte_snapshot_verify(&snapshot, &fault);
    }
    rte_write_format(text, "%s%s\n",
                     fault.status == RTE_OK      ? "good"
                     : fault.status == RTE_ELOST ? "damaged: "
                                                 : "unusable: ",
                     fault.text);
    if (snapshot.path && faccessat(AT_FDCWD, snapshot.path, F_OK, AT_SYMLINK_NOFOLLOW) != 0 &&
        errno == ENOENT)
        text->size = row_start; /* its job has removed it meanwhile */
    rte_pool_clear(&pool);
}

const char *rte_snapshot_table(const char *directory, rte_pool *pool, rte_error *error)
{
    rte_sequences all;
    if (rte_snapshots_list(directory, pool, &all, error) != RTE_OK)
        return NULL;
    if (all.count == 0)
        return rte_pool_format(pool, "%s has no snapshots\n", directory);
    rte_writer text = { 0 };
    rte_write_format(&text, "SEQUENCE  %-20s %7s %14s  COMPRESSION  STATE\n", "TIME", "RANKS",
                     "BYTES");
    for (size_t i = all.count; i-- > 0;)
        write_snapshot_row(&text, directory, all.items[i]);
    return rte_pool_adopt(pool, &text);
}

#endif
