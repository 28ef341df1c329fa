/* activity.c - what this process is doing, for --status, a time-out's message and --trace. */
#include "internal/api/context.h"

#include <stdio.h>

static void post_note(rte_ctx *ctx, const rte_wait_note *note)
{
    if (ctx->board)
        rte_board_post(&ctx->board[RTE_BOARD_RANKS + ctx->self.local_rank], note);
}

void rte_note_waiting(rte_ctx *ctx, const rte_request *request)
{
    rte_wait_note note =
        request ? request->note : (rte_wait_note){ RTE_IN_REQUEST, RTE_NO_SERIES, 0, { 0 } };
    /* A collective over a list waits for whoever its next message is to come from. */
    if (request && note.activity <= RTE_IN_ALLGATHER && note.series == RTE_NO_SERIES)
        for (const rte_request *part = ctx->receives.first; part && !note.peer.job;
             part = part->node.next)
            note.peer = part->user == request ? part->note.peer : note.peer;
    if (ctx->errand)
        note.activity = ctx->errand;
    post_note(ctx, &note);
}

void rte_note_awake(rte_ctx *ctx)
{
    post_note(ctx, &(rte_wait_note){ .activity = RTE_IN_NO_CALL });
}

/* Requests overlap, but spans on one line of a trace must not: each begins where the last ended. */
static void trace_span(rte_ctx *ctx, rte_activity activity, int64_t started_us, const char *detail)
{
    rte_writer head = rte_body_of(activity);
    rte_write_u64(&head, (uint64_t)RTE_MAX(started_us, ctx->traced_until_us));
    rte_write_u64(&head, (uint64_t)(ctx->traced_until_us = rte_now_us()));
    rte_write_string(&head, detail);
    rte_call_daemon(ctx, RTE_CALL_TRACE, &head, (rte_bytes){ 0 });
}

void rte_note_ended(rte_ctx *ctx, const rte_request *request)
{
    if (!ctx->traced || ctx->errand)
        return;
    const rte_wait_note *note = &request->note;
    char detail[96] = "", job[32] = "";
    if (note->peer.job != ctx->self.name.job)
        snprintf(job, sizeof job, " of job %u", RTE_NUMBER_OF(note->peer.job));
    if (note->peer.job)
        snprintf(detail, sizeof detail, "%zu bytes %s rank %u%s, tag %u", request->size,
                 note->activity == RTE_IN_SEND ? "to" : "from", note->peer.rank, job, note->number);
    else if (request->size)
        snprintf(detail, sizeof detail, "%zu bytes", request->size);
    trace_span(ctx, note->activity, request->started_us, detail);
}

int64_t rte_errand_begin(rte_ctx *ctx, rte_activity errand)
{
    ctx->errand = errand;
    return rte_now_us();
}

void rte_errand_end(rte_ctx *ctx, int64_t started_us, size_t size)
{
    rte_request whole = { .note.activity = ctx->errand, .size = size, .started_us = started_us };
    ctx->errand = RTE_IN_NO_CALL;
    rte_note_ended(ctx, &whole);
}
