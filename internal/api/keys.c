/* keys.c - what a process knows of others: where they are, and their keys.
 *
 * It is all records, in two sets: the job's, which the daemon writes at each fence, and our own,
 * which has what we have put and what we have been told of other jobs.
 */
#include "internal/api/context.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool find_record(const rte_ctx *ctx, rte_name owner, const char *key, rte_record *record)
{
    bool ours_is_newer = owner.job != ctx->self.name.job || owner.rank == ctx->self.name.rank;
    return rte_keys_find(ours_is_newer ? &ctx->known : &ctx->job_keys, owner, key, record) ||
           rte_keys_find(ours_is_newer ? &ctx->job_keys : &ctx->known, owner, key, record);
}

static rte_status learn_records(rte_ctx *ctx, rte_writer *records)
{
    bool learnt = !records->failed && rte_keys_add(&ctx->known, rte_written(records));
    rte_writer_clear(records);
    return learnt ? RTE_OK : rte_fail_memory(&ctx->error);
}

/* Identity */

static rte_status fail_unknown_peer(rte_ctx *ctx, rte_name name)
{
    return rte_fail(&ctx->error, RTE_ENOROUTE, "rank %u of job %" PRIx64 " is not known here",
                    name.rank, name.job);
}

bool rte_find_whereabouts(const rte_ctx *ctx, rte_name name, rte_whereabouts *whereabouts)
{
    rte_record record;
    bool found = find_record(ctx, name, RTE_WHEREABOUTS_KEY, &record);
    if (found)
        *whereabouts = rte_whereabouts_of(&record);
    return found;
}

static const char *lasting_string(rte_ctx *ctx, const char *text)
{
    char *copy = rte_table_get(&ctx->strings, text, strlen(text));
    if (!copy && (copy = strdup(text)) && !rte_table_set(&ctx->strings, text, strlen(text), copy)) {
        free(copy);
        return NULL;
    }
    return copy;
}

static unsigned nearness_of(const rte_whereabouts *here, const rte_whereabouts *there)
{
    if (strcmp(here->peer.host, there->peer.host) != 0)
        return 0;
    unsigned nearness = RTE_SAME_HOST;
    if (here->package != RTE_NONE && here->package == there->package)
        nearness |= RTE_SAME_PACKAGE;
    if (here->numa != RTE_NONE && here->numa == there->numa)
        nearness |= RTE_SAME_NUMA;
    if (here->core != RTE_NONE && here->core == there->core)
        nearness |= RTE_SAME_CORE;
    return nearness;
}

rte_status rte_describe(rte_ctx *ctx, rte_name name, rte_peer *peer)
{
    rte_whereabouts there, here;
    /* The news of a child that another rank has spawned may be waiting to be read. */
    if (!rte_find_whereabouts(ctx, name, &there) &&
        (rte_progress(ctx) != RTE_OK || !rte_find_whereabouts(ctx, name, &there)))
        return fail_unknown_peer(ctx, name);
    *peer = there.peer;
    peer->host = lasting_string(ctx, peer->host);
    peer->architecture = lasting_string(ctx, peer->architecture);
    if (rte_find_whereabouts(ctx, ctx->self.name, &here))
        peer->nearness = nearness_of(&here, &there);
    return peer->host && peer->architecture ? RTE_OK : rte_fail_memory(&ctx->error);
}

/* Keys */

static rte_status check_key(rte_ctx *ctx, const char *key)
{
    if (key && *key && strnlen(key, RTE_MAX_KEY + 1) <= RTE_MAX_KEY)
        return RTE_OK;
    return rte_fail(&ctx->error, RTE_EINVAL, "a key has from 1 to %d bytes", RTE_MAX_KEY);
}

rte_status rte_put_record(rte_ctx *ctx, rte_scope scope, rte_writer *record)
{
    rte_writer *fresh = &ctx->fresh[scope];
    if (record->size > RTE_MAX_COLLECTIVE - fresh->size) {
        rte_writer_clear(record);
        return rte_fail(&ctx->error, RTE_EINVAL, "one fence can carry %d MB at most",
                        RTE_MAX_COLLECTIVE >> 20);
    }
    if (!record->failed)
        rte_write_raw(fresh, record->data, record->size);
    record->failed = record->failed || fresh->failed;
    fresh->failed = false; /* what it held is still whole */
    return learn_records(ctx, record);
}

rte_status rte_put(rte_ctx *ctx, rte_scope scope, const char *key, rte_value value)
{
    if (check_key(ctx, key) != RTE_OK)
        return RTE_EINVAL;
    rte_writer packed = { 0 }, record = { 0 };
    if ((scope != RTE_SCOPE_HOST && scope != RTE_SCOPE_JOB) ||
        rte_write_value(&packed, value) == RTE_EINVAL)
        return rte_fail(&ctx->error, RTE_EINVAL,
                        "the scope or value is malformed, or the value is over %d MB",
                        RTE_MAX_VALUE >> 20);
    record.failed = packed.failed;
    rte_write_record(&record, &(rte_record){ ctx->self.name, scope, key, rte_written(&packed) });
    rte_writer_clear(&packed);
    rte_status status = rte_put_record(ctx, scope, &record);
    rte_keys_drop_retired(&ctx->known);
    return status;
}

typedef struct awaited_job {
    const rte_ctx *ctx;
    uint64_t id;
} awaited_job;

static bool has_sent_its_keys(const void *subject)
{
    const awaited_job *job = subject;
    return !rte_table_get(&job->ctx->keys_awaited, &job->id, sizeof job->id);
}

rte_status rte_get(rte_ctx *ctx, rte_name owner, const char *key, rte_value *value)
{
    if (check_key(ctx, key) != RTE_OK)
        return RTE_EINVAL;
    rte_record record;
    bool found = find_record(ctx, owner, key, &record);
    if (!found && owner.job != ctx->self.name.job) {
        rte_progress(ctx);
        awaited_job job = { ctx, owner.job };
        if (rte_pump(ctx, has_sent_its_keys, &job, rte_deadline(ctx->timeout_ms)) != RTE_OK)
            return ctx->error.status;
        found = find_record(ctx, owner, key, &record);
    }
    if (!found && !find_record(ctx, owner, RTE_WHEREABOUTS_KEY, &record))
        return fail_unknown_peer(ctx, owner);
    if (!found)
        return rte_fail(&ctx->error, RTE_ENOTFOUND, "rank %u has no key \"%s\" that we can read",
                        owner.rank, key);
    rte_reader reader = rte_reading(record.value);
    *value = rte_read_value(&reader);
    return reader.bad ? rte_fail(&ctx->error, RTE_EPROTO, "\"%s\" is damaged", key) : RTE_OK;
}

void rte_take_relative(rte_ctx *ctx, rte_reader *body)
{
    uint64_t job = rte_read_u64(body);
    bool complete = rte_read_u32(body);
    rte_bytes records = rte_read_rest(body);
    if (complete)
        rte_table_remove(&ctx->keys_awaited, &job, sizeof job);
    if ((!complete && !rte_table_set(&ctx->keys_awaited, &job, sizeof job, ctx)) ||
        (records.size && !rte_keys_add(&ctx->known, records)))
        rte_lose_daemon(ctx, RTE_ENOMEM, "out of memory");
}

/* Lists of processes: their count, their names, and a blob of their records. */

typedef struct name_set {
    rte_table names;
    bool failed;
} name_set;

typedef uint64_t name_key[2];

static name_set set_of_group(const rte_ctx *ctx, const rte_group *group)
{
    name_set set = { .failed = false };
    for (size_t i = 0; i < rte_group_size(ctx, group); i++) {
        rte_name name = rte_group_member(ctx, group, i);
        set.failed |= !rte_table_set(&set.names, (name_key){ name.job, name.rank },
                                     sizeof(name_key), (void *)ctx);
    }
    return set;
}

static bool is_in_set(const name_set *set, rte_name name)
{
    return rte_table_get(&set->names, (name_key){ name.job, name.rank }, sizeof(name_key));
}

typedef struct record_picker {
    const rte_ctx *ctx;
    name_set owners;
    rte_detail detail;
    rte_writer *records;
} record_picker;

static void pick_record(void *context, const rte_record *record)
{
    record_picker *picker = context;
    rte_record newest;
    if (is_in_set(&picker->owners, record->owner) &&
        (!*record->key || (picker->detail == RTE_FULL && record->scope == RTE_SCOPE_JOB)) &&
        find_record(picker->ctx, record->owner, record->key, &newest) && newest.key == record->key)
        rte_write_record(picker->records, record);
}

void rte_write_records_of(const rte_ctx *ctx, const rte_group *group, rte_detail detail,
                          rte_writer *records)
{
    record_picker picker = { ctx, set_of_group(ctx, group), detail, records };
    rte_keys_each(&ctx->job_keys, pick_record, &picker);
    rte_keys_each(&ctx->known, pick_record, &picker);
    records->failed = records->failed || picker.owners.failed;
    rte_table_clear(&picker.owners.names, NULL);
}

enum { PEERS_MARK = 0x200 };

rte_status rte_pack_peers(rte_ctx *ctx, rte_buffer *buffer, const rte_group *group,
                          rte_detail detail)
{
    rte_group *members;
    if (rte_group_expand(ctx, group, &members) != RTE_OK)
        return ctx->error.status;
    rte_writer writer = rte_buffer_writer(buffer), records = { 0 };
    rte_write_u32(&writer, PEERS_MARK);
    rte_write_u32(&writer, (uint32_t)rte_group_size(ctx, members));
    for (size_t i = 0; i < rte_group_size(ctx, members); i++)
        rte_write_name(&writer, rte_group_member(ctx, members, i));
    rte_write_records_of(ctx, members, detail, &records);
    writer.failed = writer.failed || records.failed;
    rte_write_blob(&writer, rte_written(&records));
    rte_writer_clear(&records);
    free(members);
    rte_status status = rte_buffer_wrote(buffer, &writer);
    return status ? rte_fail(&ctx->error, status, "the buffer cannot grow") : RTE_OK;
}

static rte_status learn_new_records(rte_ctx *ctx, rte_reader *reader)
{
    rte_writer news = { 0 };
    rte_reader records = rte_reading(rte_read_blob(reader));
    while (rte_reader_more(&records)) {
        rte_record record = rte_read_record(&records), known;
        if (!find_record(ctx, record.owner, record.key, &known))
            rte_write_record(&news, &record);
    }
    reader->bad = reader->bad || records.bad;
    if (reader->bad)
        news.size = 0;
    return learn_records(ctx, &news);
}

rte_status rte_unpack_peers(rte_ctx *ctx, rte_buffer *buffer, rte_introduction **peers,
                            size_t *count)
{
    rte_reader reader = rte_buffer_reader(buffer);
    reader.bad = rte_read_u32(&reader) != PEERS_MARK;
    *count = rte_read_count(&reader);
    rte_introduction *list = calloc(*count + 1, sizeof *list);
    for (size_t i = 0; list && i < *count; i++) {
        rte_whereabouts known;
        list[i].peer.name = rte_read_name(&reader);
        list[i].is_new = !rte_find_whereabouts(ctx, list[i].peer.name, &known);
    }
    rte_status status = list ? learn_new_records(ctx, &reader) : rte_fail_memory(&ctx->error);
    for (size_t i = 0; list && status == RTE_OK && !reader.bad && i < *count; i++)
        status = rte_describe(ctx, list[i].peer.name, &list[i].peer);
    reader.bad = reader.bad || status == RTE_ENOROUTE;
    if (reader.bad)
        status = rte_fail(&ctx->error, RTE_EPROTO, "the buffer holds no list of processes here");
    if (status == RTE_OK)
        rte_buffer_read(buffer, &reader);
    else
        free(list);
    *peers = status == RTE_OK ? list : NULL;
    return status;
}

static bool is_not_in_set(void *set, rte_name name)
{
    return !is_in_set(set, name);
}

rte_status rte_forget_peers(rte_ctx *ctx, const rte_group *group)
{
    name_set set = set_of_group(ctx, group);
    bool forgotten = !set.failed && rte_keys_filter(&ctx->known, is_not_in_set, &set);
    rte_table_clear(&set.names, NULL);
    rte_keys_drop_retired(&ctx->known);
    return forgotten ? RTE_OK : rte_fail_memory(&ctx->error);
}
