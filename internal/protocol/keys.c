/* keys.c - a hash table in one mapping, which readers of any word size and byte order can follow.
 *
 *     u32 bucket count | u32 offset of each bucket's newest entry | entries: u32 next, a record
 *
 * An entry never changes once its bucket points to it, so readers need no lock.
 */
#include "internal/protocol/keys.h"

#include "internal/base/system.h"
#include "internal/base/table.h"

#include <arpa/inet.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SMALLEST_KEY_SET = 64 * 1024, BYTES_PER_BUCKET = 512, SMALLEST_RECORD = 25 };

void rte_write_record(rte_writer *writer, const rte_record *record)
{
    rte_write_name(writer, record->owner);
    rte_write_u32(writer, record->scope);
    rte_write_string(writer, record->key);
    rte_write_blob(writer, record->value);
}

rte_record rte_read_record(rte_reader *reader)
{
    rte_record record = { .owner = rte_read_name(reader) };
    record.scope = (rte_scope)rte_read_index(reader, RTE_SCOPE_JOB + 1);
    record.key = rte_read_string(reader);
    record.value = rte_read_blob(reader);
    return record;
}

void rte_write_whereabouts_record(rte_writer *writer, const rte_whereabouts *whereabouts)
{
    const rte_peer *peer = &whereabouts->peer;
    const uint32_t numbers[] = { peer->job_size,      peer->local_rank,  peer->local_size,
                                 peer->app,           whereabouts->core, whereabouts->numa,
                                 whereabouts->package };
    rte_writer value = { 0 };
    for (size_t i = 0; i < RTE_COUNT(numbers); i++)
        rte_write_u32(&value, numbers[i]);
    rte_write_string(&value, peer->host);
    rte_write_string(&value, peer->architecture);
    writer->failed = writer->failed || value.failed;
    rte_write_record(writer, &(rte_record){ peer->name, RTE_SCOPE_JOB, RTE_WHEREABOUTS_KEY,
                                            rte_written(&value) });
    rte_writer_clear(&value);
}

rte_whereabouts rte_whereabouts_of(const rte_record *record)
{
    rte_whereabouts whereabouts = { .peer.name = record->owner };
    rte_peer *peer = &whereabouts.peer;
    uint32_t *numbers[] = { &peer->job_size,   &peer->local_rank, &peer->local_size,   &peer->app,
                            &whereabouts.core, &whereabouts.numa, &whereabouts.package };
    rte_reader value = rte_reading(record->value);
    for (size_t i = 0; i < RTE_COUNT(numbers); i++)
        *numbers[i] = rte_read_u32(&value);
    peer->host = rte_read_string(&value);
    peer->architecture = rte_read_string(&value);
    return whereabouts;
}

/* Reading */

static _Atomic uint32_t *bucket_at(const rte_keys *keys, uint32_t index)
{
    return (_Atomic uint32_t *)(void *)keys->base + 1 + index;
}

static _Atomic uint32_t *bucket_of(const rte_keys *keys, rte_name owner, const char *key)
{
    uint32_t hash = rte_hash(key, strlen(key)) + (uint32_t)owner.job * 40503U + owner.rank;
    return bucket_at(keys, hash % rte_load_u32(keys->base));
}

/* Reads the entry at `offset` and returns the offset of the next. */
static uint32_t read_key_entry(const rte_keys *keys, uint32_t offset, rte_record *record)
{
    rte_reader reader = rte_reading((rte_bytes){ keys->base + offset, keys->size - offset });
    uint32_t next = rte_read_u32(&reader);
    *record = rte_read_record(&reader);
    return next;
}

bool rte_keys_find(const rte_keys *keys, rte_name owner, const char *key, rte_record *record)
{
    for (uint32_t offset = keys->base ? ntohl(*bucket_of(keys, owner, key)) : 0; offset;) {
        offset = read_key_entry(keys, offset, record);
        if (rte_same_name(record->owner, owner) && strcmp(record->key, key) == 0)
            return true;
    }
    return false;
}

void rte_keys_each(const rte_keys *keys, void (*visit)(void *, const rte_record *), void *context)
{
    for (uint32_t bucket = 0; keys->base && bucket < rte_load_u32(keys->base); bucket++)
        for (uint32_t offset = ntohl(*bucket_at(keys, bucket)); offset;) {
            rte_record record, newest;
            offset = read_key_entry(keys, offset, &record);
            if (rte_keys_find(keys, record.owner, record.key, &newest) && newest.key == record.key)
                visit(context, &record);
        }
}

/* Mappings */

static void retire_mapping(rte_keys *keys)
{
    if (!keys->base)
        return;
    if (keys->shared)
        close(keys->fd);
    rte_write_raw(&keys->retired, &(rte_bytes){ keys->base, keys->size }, sizeof(rte_bytes));
    keys->base = NULL;
}

static bool move_to(rte_keys *keys, int fd, size_t size, int protection)
{
    int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    bool can_retire = !keys->base || rte_writer_reserve(&keys->retired, sizeof(rte_bytes));
    void *base = can_retire ? mmap(NULL, size, protection, flags, fd, 0) : MAP_FAILED;
    if (base == MAP_FAILED || !keys->shared)
        rte_close(&fd);
    if (base == MAP_FAILED)
        return false;
    retire_mapping(keys);
    keys->base = base;
    keys->size = size;
    keys->fd = fd;
    keys->generation++;
    return true;
}

bool rte_keys_map(rte_keys *keys, int fd)
{
    return fd >= 0 && move_to(keys, fd, (size_t)lseek(fd, 0, SEEK_END), PROT_READ);
}

void rte_keys_drop_retired(rte_keys *keys)
{
    const rte_bytes *mappings = (const void *)keys->retired.data;
    for (size_t i = 0; i < keys->retired.size / sizeof *mappings; i++)
        munmap((void *)mappings[i].data, mappings[i].size);
    rte_writer_clear(&keys->retired);
}

void rte_keys_clear(rte_keys *keys)
{
    if (keys->base && keys->shared)
        close(keys->fd);
    if (keys->base)
        munmap(keys->base, keys->size);
    keys->base = NULL;
    rte_keys_drop_retired(keys);
}

/* Writing */

/* Each record gains four bytes as an entry. */
static size_t room_for(size_t record_bytes)
{
    return record_bytes + record_bytes / SMALLEST_RECORD * 4 + 4;
}

static bool append_records(rte_keys *keys, rte_bytes records)
{
    for (rte_reader reader = rte_reading(records); rte_reader_more(&reader);) {
        const uint8_t *start = reader.at;
        rte_record record = rte_read_record(&reader);
        if (reader.bad)
            return false;
        _Atomic uint32_t *bucket = bucket_of(keys, record.owner, record.key);
        rte_store_u32(keys->base + keys->used, ntohl(*bucket));
        memcpy(keys->base + keys->used + 4, start, (size_t)(reader.at - start));
        *bucket = htonl((uint32_t)keys->used);
        keys->used += 4 + (size_t)(reader.at - start);
    }
    return true;
}

typedef struct key_survivors {
    rte_writer records;
    bool (*keep)(void *context, rte_name owner);
    void *context;
} key_survivors;

static void collect_survivor(void *context, const rte_record *record)
{
    key_survivors *survivors = context;
    if (!survivors->keep || survivors->keep(survivors->context, record->owner))
        rte_write_record(&survivors->records, record);
}

/* Moves what is alive to a mapping with as much room again. Pages cost nothing until written. */
static bool rebuild_keys(rte_keys *keys, size_t more, key_survivors survivors)
{
    rte_keys_each(keys, collect_survivor, &survivors);
    uint64_t size = 2 * (uint64_t)room_for(survivors.records.size + more) + SMALLEST_KEY_SET;
    bool fits =
        size <= RTE_MIN((uint64_t)UINT32_MAX, (uint64_t)SIZE_MAX / 2) && !survivors.records.failed;
    int fd = fits && keys->shared ? rte_shared_memory((size_t)size) : -1;
    bool moved = fits && (fd >= 0 || !keys->shared) &&
                 move_to(keys, fd, (size_t)size, PROT_READ | PROT_WRITE);
    if (moved) {
        uint32_t buckets = (uint32_t)(size / BYTES_PER_BUCKET) | 1;
        rte_store_u32(keys->base, buckets);
        keys->used = 4 * ((size_t)buckets + 1);
        append_records(keys, rte_written(&survivors.records));
    }
    rte_writer_clear(&survivors.records);
    return moved;
}

bool rte_keys_add(rte_keys *keys, rte_bytes records)
{
    bool fits = keys->base && room_for(records.size) <= keys->size - keys->used;
    return (fits || rebuild_keys(keys, records.size, (key_survivors){ .keep = NULL })) &&
           append_records(keys, records);
}

bool rte_keys_filter(rte_keys *keys, bool (*keep)(void *context, rte_name owner), void *context)
{
    return rebuild_keys(keys, 0, (key_survivors){ .keep = keep, .context = context });
}
