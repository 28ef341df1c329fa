/* calls.c - the formats that a process on rte.h and its daemon share. */
#include "internal/protocol/calls.h"

void rte_write_contribution_head(rte_writer *writer, const rte_contribution *contribution)
{
    rte_write_u32(writer, contribution->kind);
    rte_write_u32(writer, contribution->member);
    rte_write_u32(writer, (uint32_t)contribution->data.size);
}

rte_contribution rte_read_contribution(rte_reader *reader)
{
    rte_contribution part = { .kind = (rte_collective_kind)rte_read_index(reader,
                                                                          RTE_COLLECTIVE_KINDS) };
    part.member = rte_read_u32(reader);
    part.data = rte_read_blob(reader);
    return part;
}

rte_status rte_agree_on_kind(rte_bytes result, rte_collective_kind *kind, rte_error *error)
{
    static const char calls[][16] = { "rte_barrier", "rte_fence", "rte_broadcast",
                                      "rte_allgather" };
    rte_reader parts = rte_reading(result);
    rte_contribution first = rte_read_contribution(&parts);
    *kind = first.kind;
    while (rte_reader_more(&parts)) {
        rte_contribution part = rte_read_contribution(&parts);
        if (part.kind != first.kind)
            return rte_fail(error, RTE_EINVAL, "member %u called %s, but member %u called %s",
                            first.member, calls[first.kind], part.member, calls[part.kind]);
    }
    return RTE_OK;
}

void rte_write_letterhead(rte_writer *writer, const rte_letter *letter)
{
    rte_write_name(writer, letter->from);
    rte_write_name(writer, letter->to);
    rte_write_u32(writer, letter->kind);
}

rte_letter rte_read_letter(rte_reader *reader)
{
    rte_letter letter = { .from = rte_read_name(reader) };
    letter.to = rte_read_name(reader);
    letter.kind = rte_read_u32(reader);
    letter.fields = rte_read_rest(reader);
    return letter;
}

const char *rte_activity_name(rte_activity activity)
{
    static const char names[RTE_ACTIVITIES][12] = {
        "",    "barrier", "fence",   "broadcast",  "allgather", "send",     "receive", "spawn",
        "job", "lookup",  "connect", "checkpoint", "restore",   "finalize", "request"
    };
    return names[activity];
}

void rte_board_post(rte_board_line *line, const rte_wait_note *note)
{
    uint32_t words[] = {
        note->activity,           note->series,   note->number, (uint32_t)(note->peer.job >> 32),
        (uint32_t)note->peer.job, note->peer.rank
    };
    for (size_t i = 0; i < RTE_COUNT(words); i++)
        atomic_store_explicit(&line->note[i], htonl(words[i]), memory_order_relaxed);
}

/* The rank may be changing it meanwhile, or have scribbled on it. */
rte_wait_note rte_board_note(const rte_board_line *line)
{
    uint32_t words[RTE_COUNT(line->note)];
    for (size_t i = 0; i < RTE_COUNT(words); i++)
        words[i] = ntohl(line->note[i]);
    return (rte_wait_note){ (rte_activity)(words[0] % RTE_ACTIVITIES),
                            (rte_series)RTE_MIN(words[1], (uint32_t)RTE_SERIES),
                            words[2],
                            { (uint64_t)words[3] << 32 | words[4], words[5] } };
}

static bool has_reached(const rte_board_line *board, uint32_t rank, uint32_t barrier)
{
    /* The counts wrap round, and no rank is ever half a turn behind. */
    return ntohl(board[RTE_BOARD_RANKS + rank].value) - barrier <= INT32_MAX;
}

uint32_t rte_board_laggard(const rte_board_line *board, uint32_t size, uint32_t barrier,
                           uint32_t rank)
{
    while (rank < size && has_reached(board, rank, barrier))
        rank++;
    return rank;
}
