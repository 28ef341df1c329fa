/* collectives.c - fence, barrier, broadcast and allgather.
 *
 * Each is a contribution from every member, handed to all. A whole job's go through the daemons and
 * their tree. A list may span jobs and launchers, so its first member gathers them as messages.
 */
#include "internal/api/context.h"

#include <sched.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

/* How long a rank at the board offers its CPU to the others before it goes to sleep. */
enum { BOARD_SPIN_MS = 2 };

/* Groups */

size_t rte_group_size(const rte_ctx *ctx, const rte_group *group)
{
    return group ? group->count : ctx->self.job_size;
}

rte_name rte_group_member(const rte_ctx *ctx, const rte_group *group, size_t index)
{
    return group ? group->members[index] : (rte_name){ ctx->self.name.job, (uint32_t)index };
}

rte_group *rte_group_new(size_t count)
{
    _Static_assert(sizeof(rte_group) % alignof(rte_name) == 0, "the members follow the group");
    rte_group *group =
        count <= RTE_MAX_RANKS ? malloc(sizeof *group + count * sizeof(rte_name)) : NULL;
    if (group)
        *group = (rte_group){ (const rte_name *)(group + 1), count };
    return group;
}

/* Returns how many processes a member stands for, or 0 with the cause in ctx->error. */
static uint32_t count_member(rte_ctx *ctx, rte_name member)
{
    bool whole_job = member.rank == RTE_ANY_RANK;
    rte_peer peer;
    if (rte_describe(ctx, (rte_name){ member.job, whole_job ? 0 : member.rank }, &peer) != RTE_OK)
        return 0;
    return whole_job ? peer.job_size : 1;
}

rte_status rte_group_expand(rte_ctx *ctx, const rte_group *group, rte_group **expanded)
{
    *expanded = NULL;
    if (!group)
        return RTE_OK;
    size_t total = 0;
    for (size_t i = 0, count; i < group->count; i++, total += count)
        if (!(count = count_member(ctx, group->members[i])))
            return ctx->error.status;
    if (!(*expanded = rte_group_new(total)))
        return rte_fail_memory(&ctx->error);
    rte_name *next = (rte_name *)(*expanded + 1);
    for (size_t i = 0; i < group->count; i++) {
        rte_name member = group->members[i];
        for (uint32_t rank = 0, count = count_member(ctx, member); rank < count; rank++)
            *next++ = (rte_name){ member.job, member.rank == RTE_ANY_RANK ? rank : member.rank };
    }
    return RTE_OK;
}

size_t rte_group_index(const rte_ctx *ctx, const rte_group *group, rte_name name)
{
    if (!group)
        return name.job == ctx->self.name.job ? name.rank : RTE_NONE;
    for (size_t i = 0; i < group->count; i++)
        if (rte_same_name(group->members[i], name))
            return i;
    return RTE_NONE;
}

static int compare_names(const void *one, const void *other)
{
    const rte_name *a = one, *b = other;
    return a->job != b->job ? (a->job > b->job) - (a->job < b->job)
                            : (a->rank > b->rank) - (a->rank < b->rank);
}

static rte_status check_members(rte_ctx *ctx, const rte_group *group)
{
    if (group->count == 0 || rte_group_index(ctx, group, ctx->self.name) == RTE_NONE)
        return rte_fail(&ctx->error, RTE_EINVAL, "the caller is not in the group");
    rte_name *sorted = malloc(group->count * sizeof *sorted);
    if (!sorted)
        return rte_fail_memory(&ctx->error);
    qsort(memcpy(sorted, group->members, group->count * sizeof *sorted), group->count,
          sizeof *sorted, compare_names);
    bool twice = false;
    for (size_t i = 1; i < group->count; i++)
        twice = twice || rte_same_name(sorted[i - 1], sorted[i]);
    free(sorted);
    return twice ? rte_fail(&ctx->error, RTE_EINVAL, "a process is in the group twice") : RTE_OK;
}

/* Results */

typedef struct group_request {
    rte_request request;
    rte_collective_kind kind;
    rte_group *group; /* expanded */
    /* Where the result goes; forgotten when the caller lets go. */
    void *data;
    size_t size, root;
    rte_block **blocks;

    /* Over a list: what the first member has gathered, and then sends out, is in `request.own`. */
    uint64_t tag;
    size_t parts_left;
    bool gathering;
    rte_error failure;
} group_request;

static size_t aligned_size(size_t size)
{
    return (size + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
}

static rte_status make_blocks(const group_request *call, rte_bytes result, rte_error *error)
{
    const rte_ctx *ctx = call->request.ctx;
    size_t count = rte_group_size(ctx, call->group), used = aligned_size(count * sizeof(rte_block));
    rte_block *blocks = malloc(used + result.size + count * alignof(max_align_t));
    if (!blocks)
        return rte_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        blocks[i] = (rte_block){ rte_group_member(ctx, call->group, i), blocks, 0 };
    rte_reader parts = rte_reading(result);
    for (size_t i = 0; i < count; i++) {
        rte_contribution part = rte_read_contribution(&parts);
        rte_block *block = &blocks[RTE_MIN((size_t)part.member, count - 1)];
        block->data = memcpy((char *)blocks + used, part.data.data, part.data.size);
        block->size = part.data.size;
        used += aligned_size(part.data.size);
    }
    *call->blocks = blocks;
    return RTE_OK;
}

static rte_status copy_from_root(const group_request *call, rte_bytes result, rte_error *error)
{
    for (rte_reader parts = rte_reading(result); rte_reader_more(&parts);) {
        rte_contribution part = rte_read_contribution(&parts);
        if (part.member != call->root)
            continue;
        if (part.data.size != call->size)
            return rte_fail(error, RTE_EINVAL, "the root broadcast %zu bytes, not %zu",
                            part.data.size, call->size);
        if (call->size)
            memcpy(call->data, part.data.data, call->size);
    }
    return RTE_OK;
}

static void take_result(group_request *call, rte_bytes result)
{
    if (call->failure.status != RTE_OK || call->request.orphan)
        return;
    if (call->kind == RTE_ALLGATHER)
        make_blocks(call, result, &call->failure);
    if (call->kind == RTE_BROADCAST)
        copy_from_root(call, result, &call->failure);
}

static void finish_collective(group_request *call)
{
    if (call->failure.status != RTE_OK)
        rte_request_fail(&call->request, call->failure.status, "%s", call->failure.text);
    else
        rte_request_complete(&call->request);
}

static void on_job_result(rte_request *request, rte_reader *fields)
{
    group_request *call = (group_request *)request;
    take_result(call, rte_read_rest(fields));
    finish_collective(call);
}

/* Over a list. What the first member sends back is a status, and then the result or the cause. */

static void on_part_done(rte_request *part);

static void add_part(group_request *call, rte_request *part)
{
    if (!part) {
        call->failure = call->request.ctx->error;
        return;
    }
    call->parts_left++;
    part->user = call;
    part->completed = on_part_done;
    part->orphan = !part->done;
    if (part->done) {
        on_part_done(part);
        rte_cancel(part->ctx, part);
    }
}

static void take_reply(group_request *call, rte_bytes reply)
{
    rte_reader fields = rte_reading(reply);
    rte_status status = (rte_status)rte_read_index(&fields, RTE_EPROTO + 1);
    if (status != RTE_OK)
        rte_fail(&call->failure, status, "%s", rte_read_string(&fields));
    take_result(call, rte_read_rest(&fields));
}

static void send_replies(group_request *call)
{
    rte_writer *reply = &call->request.own;
    rte_collective_kind kind;
    if (reply->failed)
        rte_fail_memory(&call->failure);
    if (call->failure.status == RTE_OK)
        rte_agree_on_kind((rte_bytes){ reply->data + 4, reply->size - 4 }, &kind, &call->failure);
    if (call->failure.status != RTE_OK) {
        rte_writer_clear(reply);
        rte_write_u32(reply, call->failure.status);
        rte_write_string(reply, call->failure.text);
    } else if (call->kind == RTE_BARRIER) {
        reply->size = 4;
    }
    take_reply(call, rte_written(reply));
    for (size_t i = 1; i < call->group->count; i++)
        add_part(call, rte_send_borrowed(call->request.ctx, call->group->members[i], call->tag,
                                         rte_written(reply)));
}

/* Each stage holds a count of its own, so that it cannot end while its parts are starting. */
static void count_part_out(group_request *call)
{
    if (--call->parts_left == 0 && call->gathering) {
        call->gathering = false;
        call->parts_left++;
        send_replies(call);
        call->parts_left--;
    }
    if (call->parts_left == 0)
        finish_collective(call);
}

static void on_part_done(rte_request *part)
{
    group_request *call = part->user;
    bool is_first = rte_same_name(call->group->members[0], part->ctx->self.name);
    /* A member that leaves once it has contributed has not spoilt the result. */
    if (part->status != RTE_OK && (call->gathering || !is_first) && call->failure.status == RTE_OK)
        rte_fail(&call->failure, part->status, "%s", part->cause ? part->cause : "out of memory");
    else if (call->gathering)
        rte_write_raw(&call->request.own, part->own.data, part->own.size);
    else if (part->own.size)
        take_reply(call, rte_written(&part->own));
    count_part_out(call);
}

static void start_over_list(group_request *call, rte_writer *head, rte_bytes data)
{
    rte_ctx *ctx = call->request.ctx;
    const rte_group *group = call->group;
    rte_writer *own = &call->request.own;
    for (size_t i = 0; i < group->count; i++)
        rte_write_name(own, group->members[i]);
    call->tag = RTE_OWN_TAG(rte_hash64(own->data, own->size));
    call->request.note.number = (uint32_t)call->tag;
    call->gathering = rte_same_name(group->members[0], ctx->self.name);
    own->size = 0;
    if (call->gathering)
        rte_write_u32(own, RTE_OK);
    rte_write_raw(own, head->data, head->size);
    rte_write_raw(own, data.data, data.size);
    if (own->failed || head->failed)
        rte_fail_memory(&call->failure);
    rte_writer_clear(head);

    call->parts_left = 1;
    for (size_t i = 1; call->gathering && i < group->count; i++)
        add_part(call, rte_receive_own(ctx, group->members[i], call->tag));
    if (!call->gathering && call->failure.status == RTE_OK) {
        add_part(call, rte_send_borrowed(ctx, group->members[0], call->tag, rte_written(own)));
        add_part(call, rte_receive_own(ctx, group->members[0], call->tag));
    }
    count_part_out(call);
}

/* Starting */

static bool let_go_of_collective(rte_request *request)
{
    group_request *call = (group_request *)request;
    return call->parts_left > 0;
}

static group_request *new_collective(rte_ctx *ctx, rte_collective_kind kind, const rte_group *group)
{
    rte_group *members;
    if (rte_group_expand(ctx, group, &members) != RTE_OK)
        return NULL;
    group_request *call = NULL;
    size_t size = members ? members->count * sizeof(rte_name) : 0;
    if (!members || check_members(ctx, members) == RTE_OK)
        call = rte_request_new(ctx, aligned_size(sizeof *call) + sizeof *members + size);
    if (call) {
        call->kind = kind;
        call->request.note.activity = (rte_activity)(RTE_IN_BARRIER + kind);
        call->request.let_go = let_go_of_collective;
    }
    if (call && members) { /* the request's one block of memory holds its group too */
        call->group = (void *)((char *)call + aligned_size(sizeof *call));
        *call->group =
            (rte_group){ memcpy(call->group + 1, members->members, size), members->count };
    }
    free(members);
    return call;
}

static rte_status contribute_to(group_request *call, rte_bytes host_keys, rte_bytes data,
                                rte_request **later)
{
    rte_ctx *ctx = call->request.ctx;
    rte_writer head = { 0 };
    call->request.size = host_keys.size + data.size;
    if (!call->group) {
        call->request.note.series = RTE_ON_TREE;
        call->request.note.number = ++ctx->collectives;
        head = rte_request_number(&call->request);
        rte_write_blob(&head, host_keys);
        call->request.answered = on_job_result;
    }
    rte_write_contribution_head(
        &head, &(rte_contribution){
                   call->kind, (uint32_t)rte_group_index(ctx, call->group, ctx->self.name), data });
    if (call->group)
        start_over_list(call, &head, data);
    else
        rte_call_daemon(ctx, RTE_CALL_COLLECT, &head, data);
    return rte_request_settle(ctx, &call->request, later);
}

/* The board */

/* Returns whether all have arrived. Sleeping costs far more than a turn of the CPU, so we first
 * hang about for a moment. */
static bool meet_at_board(rte_ctx *ctx, bool may_spin)
{
    uint32_t size = ctx->self.job_size, barrier = ++ctx->barriers;
    ctx->board[RTE_BOARD_RANKS + ctx->self.name.rank].value = htonl(barrier);
    uint32_t laggard = rte_board_laggard(ctx->board, size, barrier, 0);
    if (laggard == size && ctx->board[RTE_BOARD_SLEEPERS].value)
        rte_call_daemon(ctx, RTE_CALL_WAKE, NULL, (rte_bytes){ 0 });
    for (int64_t end = laggard < size && may_spin ? rte_now_ms() + BOARD_SPIN_MS : 0;
         laggard < size && rte_now_ms() < end;) {
        sched_yield();
        laggard = rte_board_laggard(ctx->board, size, barrier, laggard);
    }
    return laggard == size;
}

static rte_status barrier_at_board(rte_ctx *ctx, rte_request **later)
{
    rte_request *request = rte_request_new(ctx, sizeof *request);
    if (!request)
        return ctx->error.status;
    request->note = (rte_wait_note){ RTE_IN_BARRIER, RTE_ON_BOARD, ctx->barriers + 1, { 0 } };
    if (meet_at_board(ctx, !later && ctx->timeout_ms != 0)) {
        rte_request_complete(request);
    } else {
        rte_writer head = rte_request_number(request);
        rte_write_u32(&head, ctx->barriers);
        rte_call_daemon(ctx, RTE_CALL_SLEEP, &head, (rte_bytes){ 0 });
    }
    return rte_request_settle(ctx, request, later);
}

/* The calls */

static rte_status check_size(rte_ctx *ctx, const void *data, size_t size, size_t limit)
{
    if (size > limit)
        return rte_fail(&ctx->error, RTE_EINVAL,
                        "one member may give this collective %zu bytes at most", limit);
    return size && !data ? rte_fail(&ctx->error, RTE_EINVAL, "the data is NULL") : RTE_OK;
}

static rte_status refuse_collective(group_request *call)
{
    rte_status status = call->request.ctx->error.status;
    rte_request_free(&call->request);
    return status;
}

rte_status rte_fence(rte_ctx *ctx, rte_request **later)
{
    group_request *call = new_collective(ctx, RTE_FENCE, NULL);
    if (!call)
        return ctx->error.status;
    rte_keys_drop_retired(&ctx->job_keys);
    rte_keys_drop_retired(&ctx->known);
    rte_writer host = ctx->fresh[RTE_SCOPE_HOST], job = ctx->fresh[RTE_SCOPE_JOB];
    memset(ctx->fresh, 0, sizeof ctx->fresh);
    rte_status status = contribute_to(call, rte_written(&host), rte_written(&job), later);
    rte_writer_clear(&host);
    rte_writer_clear(&job);
    return status;
}

rte_status rte_barrier(rte_ctx *ctx, const rte_group *group, rte_request **later)
{
    if (!group && ctx->board && ctx->self.local_size == ctx->self.job_size)
        return barrier_at_board(ctx, later);
    group_request *call = new_collective(ctx, RTE_BARRIER, group);
    return call ? contribute_to(call, (rte_bytes){ 0 }, (rte_bytes){ 0 }, later)
                : ctx->error.status;
}

rte_status rte_broadcast(rte_ctx *ctx, const rte_group *group, rte_name root, void *data,
                         size_t size, rte_request **later)
{
    if (check_size(ctx, data, size, RTE_MAX_COLLECTIVE) != RTE_OK)
        return RTE_EINVAL;
    group_request *call = new_collective(ctx, RTE_BROADCAST, group);
    if (!call)
        return ctx->error.status;
    call->root = rte_group_index(ctx, call->group, root);
    if (call->root >= rte_group_size(ctx, call->group)) {
        rte_fail(&ctx->error, RTE_EINVAL, "the root is not in the group");
        return refuse_collective(call);
    }
    bool is_root = rte_same_name(root, ctx->self.name);
    call->root = is_root ? RTE_NONE : call->root;
    call->data = data;
    call->size = size;
    return contribute_to(call, (rte_bytes){ 0 }, (rte_bytes){ data, is_root ? size : 0 }, later);
}

rte_status rte_allgather(rte_ctx *ctx, const rte_group *group, const void *data, size_t size,
                         rte_block **blocks, rte_request **later)
{
    *blocks = NULL;
    if (check_size(ctx, data, size, RTE_MAX_COLLECTIVE) != RTE_OK)
        return RTE_EINVAL;
    group_request *call = new_collective(ctx, RTE_ALLGATHER, group);
    if (!call)
        return ctx->error.status;
    call->blocks = blocks;
    return contribute_to(call, (rte_bytes){ 0 }, (rte_bytes){ data, size }, later);
}
