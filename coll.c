/* coll.c - barrier, broadcast and allgather over the tree.
 *
 * All three are one walk. A daemon waits until it has heard for every member on or below it, then
 * sends one contribution up. The first daemon that has all the members below it turns round, and
 * the result goes down the ways by which contributions came. Counting members, not children, lets
 * a daemon with no rank relay, and spares the root a collective that lives in one subtree.
 */
#include "internal/coll.h"

#include <stdlib.h>

typedef struct collective {
    rte_node node;
    rte_writer packed_key;
    rte_census members;
    uint32_t heard;      /* members accounted for so far */
    rte_writer gathered; /* their data */
    rte_writer children; /* those that contributed */
    rte_coll_done *done; /* NULL where no member lives */
    void *context;
} collective;

/* A message is a note, which is a packed key and a count of members, and then data. */
enum { COUNT_OF_A_RESULT = 0 };

/* What a caller may wrap each member's data in, beyond the limit. */
enum { HEADER_ALLOWANCE = 16 };

static rte_coll_key unpack_key(rte_bytes packed)
{
    rte_reader reader = rte_reading(packed);
    uint64_t id = rte_read_u64(&reader);
    return (rte_coll_key){ id, rte_read_rest(&reader) };
}

static bool count_members(const rte_router *router, rte_bytes members, rte_census *sum)
{
    rte_reader reader = rte_reading(members);
    bool all_known = true;
    while (rte_reader_more(&reader)) {
        rte_census census = { 0 };
        all_known &= rte_route_census(router, rte_read_name(&reader), &census);
        sum->total += census.total;
        sum->below += census.below;
    }
    /* A job that began before this daemon did has no rank below it, but has some elsewhere. */
    if (!all_known)
        sum->total = RTE_NONE;
    return !reader.bad && sum->below > 0;
}

static void free_collective(collective *open)
{
    rte_writer_clear(&open->packed_key);
    rte_writer_clear(&open->gathered);
    rte_writer_clear(&open->children);
    free(open);
}

static void close_collective(rte_coll *coll, collective *open)
{
    rte_table_remove(&coll->by_key, open->packed_key.data, open->packed_key.size);
    rte_list_remove(&coll->open, open);
    if (!coll->open.first)
        rte_table_clear(&coll->by_key, NULL);
}

static rte_status find_or_open(rte_coll *coll, rte_bytes packed_key, collective **found)
{
    *found = rte_table_get(&coll->by_key, packed_key.data, packed_key.size);
    if (*found)
        return RTE_OK;
    rte_census members = { 0 };
    if (!count_members(coll->router, unpack_key(packed_key).members, &members))
        return RTE_EINVAL;
    collective *open = calloc(1, sizeof *open);
    if (!open)
        return RTE_ENOMEM;
    open->members = members;
    rte_write_raw(&open->packed_key, packed_key.data, packed_key.size);
    if (open->packed_key.failed ||
        !rte_table_set(&coll->by_key, packed_key.data, packed_key.size, open)) {
        free_collective(open);
        return RTE_ENOMEM;
    }
    rte_list_append(&coll->open, open);
    *found = open;
    return RTE_OK;
}

static bool pass_to(rte_coll *coll, const collective *open, uint32_t neighbour, uint32_t count,
                    rte_bytes data)
{
    rte_writer note = { 0 };
    rte_write_blob(&note, rte_written(&open->packed_key));
    rte_write_u32(&note, count);
    bool written = !note.failed;
    if (written)
        coll->send(coll->context, neighbour, rte_written(&note), data);
    rte_writer_clear(&note);
    return written;
}

static rte_status complete_collective(rte_coll *coll, collective *open, rte_bytes result)
{
    /* Closed first, so that `done` can use the key again. */
    close_collective(coll, open);
    bool passed = true;
    for (rte_reader children = rte_reading(rte_written(&open->children));
         rte_reader_more(&children);)
        passed &= pass_to(coll, open, rte_read_u32(&children), COUNT_OF_A_RESULT, result);
    rte_coll_key key = unpack_key(rte_written(&open->packed_key));
    if (open->done)
        open->done(open->context, &key, result);
    free_collective(open);
    return passed ? RTE_OK : RTE_ENOMEM;
}

static rte_status contribute(rte_coll *coll, collective *open, uint32_t count, rte_bytes data)
{
    if (count > open->members.below - open->heard)
        return RTE_EINVAL;
    if (open->gathered.size + data.size >
        RTE_MAX_COLLECTIVE + (size_t)HEADER_ALLOWANCE * open->members.below) {
        rte_reader members = rte_reading(unpack_key(rte_written(&open->packed_key)).members);
        coll->overflow(coll->context, rte_read_name(&members).job);
        return RTE_OK;
    }
    open->heard += count;
    rte_write_raw(&open->gathered, data.data, data.size);
    if (open->gathered.failed || open->children.failed)
        return RTE_ENOMEM;
    if (open->heard < open->members.below)
        return RTE_OK;
    if (open->heard == open->members.total)
        return complete_collective(coll, open, rte_written(&open->gathered));

    uint32_t parent = rte_route_parent(coll->router, coll->router->self);
    if (parent == RTE_NONE)
        return RTE_OK; /* a member's job has ended, so this can only be abandoned */
    bool passed = pass_to(coll, open, parent, open->heard, rte_written(&open->gathered));
    rte_writer_clear(&open->gathered);
    return passed ? RTE_OK : RTE_ENOMEM;
}

rte_status rte_coll_enter(rte_coll *coll, const rte_coll_key *key, rte_bytes data,
                          rte_coll_done *done, void *context)
{
    rte_writer packed = { 0 };
    rte_write_u64(&packed, key->id);
    rte_write_raw(&packed, key->members.data, key->members.size);
    collective *open;
    rte_status status =
        packed.failed ? RTE_ENOMEM : find_or_open(coll, rte_written(&packed), &open);
    rte_writer_clear(&packed);
    if (status != RTE_OK)
        return status;
    open->done = done;
    open->context = context;
    return contribute(coll, open, 1, data);
}

rte_status rte_coll_receive(rte_coll *coll, uint32_t neighbour, rte_bytes message)
{
    rte_reader reader = rte_reading(message);
    rte_bytes packed_key = rte_read_blob(&reader);
    uint32_t count = rte_read_u32(&reader);
    rte_bytes data = rte_read_rest(&reader);
    if (reader.bad)
        return RTE_EPROTO;

    collective *open;
    if (count == COUNT_OF_A_RESULT) {
        open = rte_table_get(&coll->by_key, packed_key.data, packed_key.size);
        return open ? complete_collective(coll, open, data) : RTE_OK; /* abandoned here */
    }
    rte_status status = find_or_open(coll, packed_key, &open);
    if (status == RTE_OK) {
        rte_write_u32(&open->children, neighbour);
        status = contribute(coll, open, count, data);
    }
    if (status != RTE_EINVAL)
        return status;
    /* Members that we did not count are no fault if their job has just ended. */
    rte_census members = { 0 };
    count_members(coll->router, unpack_key(packed_key).members, &members);
    return members.total == RTE_NONE ? RTE_OK : RTE_EPROTO;
}

uint64_t rte_coll_newest_job(rte_bytes note)
{
    rte_reader reader = rte_reading(note);
    uint64_t newest = 0;
    for (reader = rte_reading(unpack_key(rte_read_blob(&reader)).members);
         rte_reader_more(&reader);) {
        uint64_t job = rte_read_name(&reader).job;
        newest = RTE_MAX(newest, job);
    }
    return newest;
}

static bool takes_part(const collective *open, uint64_t job)
{
    rte_reader members = rte_reading(unpack_key(rte_written(&open->packed_key)).members);
    while (rte_reader_more(&members))
        if (rte_read_name(&members).job == job)
            return true;
    return false;
}

void rte_coll_abandon(rte_coll *coll, uint64_t job)
{
    RTE_EACH(collective, open, &coll->open) {
        if (job == RTE_ANY_JOB || takes_part(open, job)) {
            close_collective(coll, open);
            free_collective(open);
        }
    }
}
