/* checkpoint.c - saves a rank's state and gives it back.
 *
 * A rank first tries the snapshot's directory on its own host. If it is not there, or anything else
 * goes wrong with that, the state streams through the archivist, whose verdict is final.
 */
#include "internal/api/context.h"

#ifdef RTE_MINIMAL

rte_status rte_checkpoint(rte_ctx *ctx, const void *state, size_t size)
{
    (void)state, (void)size;
    return rte_fail(&ctx->error, RTE_ENOTFOUND, "this build has no checkpoints (RTE_MINIMAL)");
}

rte_status rte_restore(rte_ctx *ctx, void *state, size_t room, size_t *size)
{
    *size = 0;
    return rte_checkpoint(ctx, state, room);
}

rte_status rte_checkpoint_wanted(rte_ctx *ctx, bool *wanted)
{
    (void)ctx;
    *wanted = false;
    return RTE_OK;
}

#else

#include "internal/snapshot/archivist.h"
#include "internal/snapshot/state_file.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

/* What rank 0 has heard from the archivist, in a form to broadcast. */
typedef struct archive_verdict {
    uint8_t status, compression;
    char text[PATH_MAX]; /* a draft's directory, or a cause */
} archive_verdict;

static rte_status await_answer(rte_ctx *ctx, rte_request *request, rte_writer *answer)
{
    return rte_request_finish(ctx, request, INT64_MAX, answer);
}

static rte_status ask_archivist(rte_ctx *ctx, rte_question question, rte_writer *fields)
{
    return await_answer(ctx, rte_ask(ctx, question, fields), NULL);
}

/* Rank 0 asks, and all get the answer. */
static rte_status ask_as_one(rte_ctx *ctx, rte_question question, archive_verdict *verdict)
{
    rte_name first = { ctx->self.name.job, 0 };
    *verdict = (archive_verdict){ .status = RTE_OK };
    if (ctx->self.name.rank == first.rank) {
        rte_writer answer = { 0 };
        verdict->status = (uint8_t)await_answer(ctx, rte_ask(ctx, question, NULL), &answer);
        rte_reader fields = rte_reading(rte_written(&answer));
        snprintf(verdict->text, sizeof verdict->text, "%s",
                 verdict->status ? ctx->error.text : rte_read_string(&fields));
        verdict->compression = (uint8_t)rte_read_index(&fields, RTE_ZSTD + 1);
        rte_writer_clear(&answer);
    }
    if (rte_broadcast(ctx, NULL, first, verdict, sizeof *verdict, NULL) != RTE_OK)
        return ctx->error.status;
    return verdict->status ? rte_fail(&ctx->error, verdict->status, "%s", verdict->text) : RTE_OK;
}

/* Streaming */

typedef struct state_transfer {
    bool writing;
    const uint8_t *from;
    uint8_t *into;
    size_t size;
} state_transfer;

static size_t piece_size(const state_transfer *transfer, size_t piece)
{
    return RTE_MIN(transfer->size - piece * RTE_STATE_PIECE, (size_t)RTE_STATE_PIECE);
}

static rte_request *start_piece(rte_ctx *ctx, const state_transfer *transfer, size_t piece)
{
    rte_bytes bytes = { 0 };
    if (transfer->writing)
        bytes =
            (rte_bytes){ transfer->from + piece * RTE_STATE_PIECE, piece_size(transfer, piece) };
    return rte_ask_with(ctx, RTE_ASK_STATE_PIECE, bytes);
}

static rte_status finish_piece(rte_ctx *ctx, const state_transfer *transfer, size_t piece,
                               rte_request *request)
{
    rte_writer answer = { 0 };
    rte_status status = await_answer(ctx, request, &answer);
    if (!transfer->writing && answer.size) /* a file of another size is refused when it is closed */
        memcpy(transfer->into + piece * RTE_STATE_PIECE, answer.data,
               RTE_MIN(answer.size, piece_size(transfer, piece)));
    rte_writer_clear(&answer);
    return status;
}

static rte_status stream_state(rte_ctx *ctx, const state_transfer *transfer)
{
    rte_writer opening = rte_body_of(transfer->writing);
    rte_status status = ask_archivist(ctx, RTE_ASK_OPEN_STATE, &opening);
    if (status != RTE_OK)
        return status;
    rte_request *under_way[RTE_PIECES_UNDER_WAY];
    size_t count = transfer->size / RTE_STATE_PIECE + (transfer->size % RTE_STATE_PIECE > 0);
    size_t started = 0, finished = 0;
    for (; finished < count && status == RTE_OK; finished++) {
        for (; started < count && started < finished + RTE_PIECES_UNDER_WAY; started++)
            under_way[started % RTE_PIECES_UNDER_WAY] = start_piece(ctx, transfer, started);
        status = finish_piece(ctx, transfer, finished, under_way[finished % RTE_PIECES_UNDER_WAY]);
    }
    for (; finished < started; finished++)
        rte_cancel(ctx, under_way[finished % RTE_PIECES_UNDER_WAY]);
    rte_writer closing = { 0 };
    rte_write_u64(&closing, transfer->size);
    rte_status closed = ask_archivist(ctx, RTE_ASK_CLOSE_STATE, &closing);
    return closed == RTE_OK ? status : closed;
}

/* Saving */

static bool store_in_place(rte_ctx *ctx, const archive_verdict *draft, rte_bytes state)
{
    struct rlimit limit; /* to pass it would be SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || state.size > limit.rlim_cur)
        return false;
    rte_state_file file;
    rte_digest digest;
    rte_state_open(&file, draft->text, ctx->self.name.rank, draft->compression, true);
    rte_state_write(&file, state);
    if (rte_state_close(&file, &digest) != RTE_OK)
        return false;
    rte_writer fields = { 0 };
    rte_write_u64(&fields, digest.size);
    rte_write_u64(&fields, digest.checksum);
    return ask_archivist(ctx, RTE_ASK_STORED, &fields) == RTE_OK;
}

/* A rank that cannot store its state carries on, and the commit then fails for all. */
static rte_status save_state(rte_ctx *ctx, rte_bytes state)
{
    archive_verdict verdict;
    if (ask_as_one(ctx, RTE_ASK_DRAFT, &verdict) != RTE_OK)
        return ctx->error.status;
    if (!store_in_place(ctx, &verdict, state))
        stream_state(ctx,
                     &(state_transfer){ .writing = true, .from = state.data, .size = state.size });
    if (rte_barrier(ctx, NULL, NULL) != RTE_OK)
        return ctx->error.status;
    return ask_as_one(ctx, RTE_ASK_COMMIT, &verdict);
}

rte_status rte_checkpoint(rte_ctx *ctx, const void *state, size_t size)
{
    if (size && !state)
        return rte_fail(&ctx->error, RTE_EINVAL, "the state is NULL");
    int timeout_ms = ctx->timeout_ms;
    ctx->timeout_ms = RTE_FOREVER;
    int64_t started_us = rte_errand_begin(ctx, RTE_IN_CHECKPOINT);
    rte_status status = save_state(ctx, (rte_bytes){ state, size });
    rte_errand_end(ctx, started_us, size);
    ctx->timeout_ms = timeout_ms;
    return status;
}

/* Restoring */

static rte_status load_state(rte_ctx *ctx, rte_reader *found, void *state, size_t room,
                             size_t *size)
{
    const char *snapshot = rte_read_string(found);
    rte_compression compression = (rte_compression)rte_read_index(found, RTE_ZSTD + 1);
    rte_digest digest = { .size = rte_read_u64(found) };
    digest.checksum = rte_read_u64(found);
    *size = (size_t)RTE_MIN(digest.size, SIZE_MAX);
    if (digest.size > room)
        return rte_fail(&ctx->error, RTE_EINVAL, "there is no room for a state of %zu bytes",
                        *size);
    rte_state_file file;
    rte_state_open(&file, snapshot, ctx->self.name.rank, compression, false);
    rte_state_read(&file, state, *size);
    if (rte_state_close(&file, &digest) == RTE_OK ||
        stream_state(ctx, &(state_transfer){ .into = state, .size = *size }) == RTE_OK)
        return RTE_OK;
    return rte_fail(&ctx->error, RTE_ESYSTEM, "cannot restore from %s: %s", snapshot,
                    ctx->error.text);
}

rte_status rte_restore(rte_ctx *ctx, void *state, size_t room, size_t *size)
{
    *size = 0;
    if (room && !state)
        return rte_fail(&ctx->error, RTE_EINVAL, "the state is NULL");
    int64_t started_us = rte_errand_begin(ctx, RTE_IN_RESTORE);
    rte_writer answer = { 0 };
    rte_status status = await_answer(ctx, rte_ask(ctx, RTE_ASK_FIND_STATE, NULL), &answer);
    rte_reader found = rte_reading(rte_written(&answer));
    if (status == RTE_OK)
        status = load_state(ctx, &found, state, room, size);
    rte_writer_clear(&answer);
    rte_errand_end(ctx, started_us, *size);
    return status;
}

/* The signal. Rank 0 keeps a question open, which the launcher answers when it comes. */

static bool take_wish(rte_ctx *ctx)
{
    if (!ctx->wish)
        ctx->wish = rte_ask(ctx, RTE_ASK_WISH, NULL);
    rte_progress(ctx);
    if (!ctx->wish || !ctx->wish->done)
        return false;
    bool granted = ctx->wish->status == RTE_OK;
    rte_cancel(ctx, ctx->wish);
    ctx->wish = rte_ask(ctx, RTE_ASK_WISH, NULL);
    return granted;
}

rte_status rte_checkpoint_wanted(rte_ctx *ctx, bool *wanted)
{
    uint8_t wish = ctx->self.name.rank == 0 && take_wish(ctx);
    int timeout_ms = ctx->timeout_ms;
    ctx->timeout_ms = RTE_FOREVER;
    rte_status status =
        rte_broadcast(ctx, NULL, (rte_name){ ctx->self.name.job, 0 }, &wish, sizeof wish, NULL);
    ctx->timeout_ms = timeout_ms;
    *wanted = status == RTE_OK && wish;
    return status;
}

#endif
