/* iof.c - carries the ranks' output to the launcher, and its input to them.
 *
 * Output leaves a host in whole lines, so nothing on the way can mix two ranks' text. It leaves on
 * credit: without any we stop reading the pipes, so a slow reader slows the ranks, memory stays
 * flat, and the links stay free for everything else. Input comes on credit in the same way.
 */
#include "internal/iof.h"

#include "internal/daemon/mpi.h"
#include "internal/daemon/outfiles.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    OUTPUT_HEADER_SIZE = 12,
    READ_SIZE = 64 * 1024,
    /* The start of a line that is short enough to move in front of the next read. */
    CARRY_SIZE = 4096,
    LONGEST_LINE = 16 * 1024 * 1024,
    /* Past this much held text, streams with more than a read's worth take turns to finish. */
    HELD_BUDGET = 8 * 1024 * 1024,
    STDIO_BLOCK = 4096,
    /* All of a user's pipes share 64 MB. */
    MAX_WIDE_PIPES = 16,
    MOST_LINGERING_OUTPUT = 4 * 1024 * 1024,
    /* A rank that writes its lines in crumbs is left to pile some up. */
    CRUMBS_BEFORE_A_NAP = 8,
    CRUMB_SIZE = 2048,
    NAP_MS = 1,
    /* A prompt must be on the screen within half a second. */
    IDLE_LINE_MS = 450,
    /* Enough to empty the largest pipe, or a terminal, which gives little at a time. */
    READS_TO_DRAIN = 64
};

typedef struct output_stream {
    rte_node node; /* in `stalled` */
    rte_iof *iof;
    rte_rank *rank;
    uint32_t which;
    int fd;
    bool stalled, widened;
    uint32_t crumbs;   /* small reads in a row that have ended within a line */
    bool cut_by_stdio; /* the held text is where a full stdio buffer ended, so more is to come */
    rte_watch readable, idle, nap;
    rte_writer held; /* empty, or room for a header and then the start of a line */
} output_stream;

typedef struct input_reader {
    rte_iof *iof;
    int fd;
    bool closed;
    size_t written; /* of the iof's `input` */
    rte_watch writable;
} input_reader;

struct rte_iof {
    rte_job *job;
    output_stream (*streams)[RTE_STREAMS];
    int64_t credit[RTE_STREAMS];
    rte_list stalled[RTE_STREAMS]; /* served in turn, so that no rank starves */
    uint32_t finished;             /* the ranks that rte_iof_finish() is through with */
    uint32_t wide_pipes;
    uint8_t *buffer;
    size_t held;                /* by all streams */
    output_stream *long_writer; /* whose turn it is, over the budget */
    rte_watch turn_over;
    uint64_t lingering_output;
    bool held_back;

    input_reader *readers;
    uint32_t first_reader, reader_count, open_readers;
    rte_writer input;
    size_t input_taken; /* by every reader */
    bool input_ended;
    rte_watch input_moved;
};

/* A window that fits in a wide pipe is never queued and copied on its way. */
uint32_t rte_iof_window(const rte_job *job)
{
    return (job->host_count <= 16 ? 4U : 2U) * READ_SIZE;
}

/* Output */

/* Sends `size` bytes of text that have room for a header in front of them. */
static void send_text(output_stream *stream, uint8_t *text, size_t size)
{
    rte_job *job = stream->iof->job;
    if (stream->which == RTE_STDERR || job->spec.merge_stderr)
        stream->rank->named_open_mpi |=
            size < CARRY_SIZE && memmem(text, size, RTE_OPEN_MPI_GUARD, strlen(RTE_OPEN_MPI_GUARD));
    if (rte_outfiles_write_local(job, stream->rank, stream->which, (rte_bytes){ text, size }))
        return;
    uint8_t *header = text - OUTPUT_HEADER_SIZE;
    rte_store_u32(header, job->number);
    rte_store_u32(header + 4, stream->rank->rank);
    rte_store_u32(header + 8, stream->which);
    stream->iof->credit[stream->which] -= (int64_t)size;
    stream->iof->lingering_output += size;
    rte_daemon_route(job->daemon, &(rte_message){ .type = RTE_MSG_OUTPUT,
                                                  .lane = RTE_LANE_STDIO,
                                                  .source = job->daemon->router.self,
                                                  .head = { header, OUTPUT_HEADER_SIZE + size } });
}

static size_t held_size(const output_stream *stream)
{
    return stream->held.size ? stream->held.size - OUTPUT_HEADER_SIZE : 0;
}

static void hold_text(output_stream *stream, const uint8_t *text, size_t size)
{
    if (size && !stream->held.size)
        rte_write_raw(&stream->held, (uint8_t[OUTPUT_HEADER_SIZE]){ 0 }, OUTPUT_HEADER_SIZE);
    rte_write_raw(&stream->held, text, size);
    stream->iof->held += size;
    rte_daemon_check(stream->iof->job->daemon, !stream->held.failed);
}

static void forget_held(output_stream *stream)
{
    rte_iof *iof = stream->iof;
    iof->held -= held_size(stream);
    stream->held.size = 0;
    if (stream->held.room > CARRY_SIZE)
        rte_writer_clear(&stream->held);
    if (iof->long_writer == stream) {
        iof->long_writer = NULL;
        rte_watch_soon(&iof->turn_over);
    }
}

static void release_held(output_stream *stream)
{
    if (held_size(stream))
        send_text(stream, stream->held.data + OUTPUT_HEADER_SIZE, held_size(stream));
    forget_held(stream);
}

static void await_rest_of_line(output_stream *stream)
{
    rte_daemon_check(stream->iof->job->daemon, rte_watch_after(&stream->idle, IDLE_LINE_MS));
}

/* `text` has just been read into the buffer, behind room for a header and a carry. */
static void send_whole_lines(output_stream *stream, uint8_t *text, size_t size)
{
    const uint8_t *newline = memrchr(text, '\n', size);
    size_t whole = newline ? (size_t)(newline - text) + 1 : 0, carry = held_size(stream);
    if (whole && carry <= CARRY_SIZE) {
        if (carry)
            memcpy(text - carry, stream->held.data + OUTPUT_HEADER_SIZE, carry);
        forget_held(stream);
        send_text(stream, text - carry, carry + whole);
    } else if (whole) {
        hold_text(stream, text, whole);
        release_held(stream);
    }
    hold_text(stream, text + whole, size - whole);
    if (held_size(stream) > LONGEST_LINE)
        release_held(stream);
    stream->cut_by_stdio = whole && size % STDIO_BLOCK == 0 && stream->iof->job->size > 1;
    /* A progress bar that keeps returning to the start of its line is never idle, but must show. */
    bool redrawn = !whole && carry && size < STDIO_BLOCK && memchr(text, '\r', size);
    if (held_size(stream) && !(redrawn && rte_watch_is_started(&stream->idle)))
        await_rest_of_line(stream);
}

static void unstall(output_stream *stream)
{
    if (stream->stalled)
        rte_list_remove(&stream->iof->stalled[stream->which], stream);
    stream->stalled = false;
}

static void close_stream(output_stream *stream)
{
    unstall(stream);
    rte_watch_stop(&stream->readable);
    rte_watch_stop(&stream->idle);
    rte_watch_stop(&stream->nap);
    rte_close(&stream->fd);
    forget_held(stream);
    rte_writer_clear(&stream->held);
}

/* Returns whether there was anything to read. */
static bool read_stream(output_stream *stream)
{
    uint8_t *text = stream->iof->buffer + OUTPUT_HEADER_SIZE + CARRY_SIZE;
    ssize_t size = read(stream->fd, text, READ_SIZE);
    if (size == READ_SIZE && !stream->widened && stream->iof->wide_pipes++ < MAX_WIDE_PIPES)
        rte_widen_pipe(stream->fd);
    stream->widened |= size == READ_SIZE;
    if (size > 0) {
        send_whole_lines(stream, text, (size_t)size);
        stream->crumbs = size < CRUMB_SIZE && held_size(stream) ? stream->crumbs + 1 : 0;
    } else if (size == 0 || errno != EAGAIN) { /* a terminal ends with EIO */
        release_held(stream);
        close_stream(stream);
    }
    return size > 0;
}

static bool has_credit(const output_stream *stream)
{
    return stream->iof->credit[stream->which] > 0;
}

/* Long lines of many ranks at once would take memory without end, so over the budget only one may
 * grow. The first to ask gets that turn. */
static bool may_read(output_stream *stream)
{
    rte_iof *iof = stream->iof;
    if (!has_credit(stream) || held_size(stream) <= READ_SIZE || iof->held <= HELD_BUDGET)
        return has_credit(stream);
    if (!iof->long_writer)
        iof->long_writer = stream;
    return iof->long_writer == stream;
}

static void on_nap_over(void *context)
{
    output_stream *stream = context;
    rte_daemon_check(stream->iof->job->daemon, rte_watch_start(&stream->readable));
}

static void on_stream_readable(void *context)
{
    output_stream *stream = context;
    if (may_read(stream)) {
        if (read_stream(stream) && stream->crumbs >= CRUMBS_BEFORE_A_NAP &&
            rte_watch_after(&stream->nap, NAP_MS))
            rte_watch_stop(&stream->readable);
        return;
    }
    rte_watch_stop(&stream->readable);
    stream->stalled = stream->iof->held_back = true;
    rte_list_append(&stream->iof->stalled[stream->which], stream);
}

static void resume_streams(void *context)
{
    rte_iof *iof = context;
    for (int which = 0; which < RTE_STREAMS; which++)
        RTE_EACH(output_stream, stream, &iof->stalled[which])
            if (may_read(stream)) {
                unstall(stream);
                iof->held_back = true;
                rte_daemon_check(iof->job->daemon, rte_watch_start(&stream->readable));
                read_stream(stream);
            }
}

static void on_stream_idle(void *context)
{
    output_stream *stream = context;
    const rte_job *job = stream->iof->job;
    if (!held_size(stream) || stream->cut_by_stdio)
        return;
    /* A rank that we have stopped, or are not listening to, is not idle. */
    if (job->stopped || rte_now_ms() < job->resumed_at + IDLE_LINE_MS || !may_read(stream))
        await_rest_of_line(stream);
    else if (!read_stream(stream))
        release_held(stream);
}

void rte_iof_start_lingering(rte_iof *iof)
{
    iof->lingering_output = 0;
}

bool rte_iof_has_held_back(rte_iof *iof)
{
    bool held_back =
        iof->held_back || iof->stalled[RTE_STDOUT].first || iof->stalled[RTE_STDERR].first;
    iof->held_back = false;
    return held_back && iof->lingering_output < MOST_LINGERING_OUTPUT;
}

static bool drain_stream(output_stream *stream, bool urgent)
{
    for (int reads = 0; stream->fd >= 0 && reads < READS_TO_DRAIN; reads++) {
        if (!urgent && !has_credit(stream))
            return false;
        if (!read_stream(stream))
            break;
    }
    if (urgent)
        release_held(stream);
    return true;
}

bool rte_iof_drain(rte_iof *iof, uint32_t local, bool urgent)
{
    return drain_stream(&iof->streams[local][RTE_STDOUT], urgent) &&
           drain_stream(&iof->streams[local][RTE_STDERR], urgent);
}

void rte_iof_say(rte_iof *iof, uint32_t local, rte_bytes text)
{
    bool merged = iof->job->spec.merge_stderr;
    output_stream *stream = &iof->streams[local][merged ? RTE_STDOUT : RTE_STDERR];
    rte_iof_drain(iof, local, true);
    hold_text(stream, text.data, text.size);
    release_held(stream);
}

bool rte_iof_finish(rte_iof *iof)
{
    for (; iof->finished < iof->job->local_count; iof->finished++) {
        if (!rte_iof_drain(iof, iof->finished, false))
            return false;
        for (int which = 0; which < RTE_STREAMS; which++) {
            release_held(&iof->streams[iof->finished][which]);
            close_stream(&iof->streams[iof->finished][which]);
        }
    }
    return true;
}

void rte_on_output_credit(rte_delivery *delivery)
{
    rte_iof *iof = delivery->job->iof;
    uint32_t which = rte_read_index(&delivery->body, RTE_STREAMS);
    if (!iof)
        return;
    iof->credit[which] += rte_read_u32(&delivery->body);
    resume_streams(iof);
    rte_job_report(delivery->job);
}

/* Input. All readers share one buffer, and the slowest sets the pace. */

uint32_t rte_iof_stdin_index(const rte_job *job)
{
    for (uint32_t local = 0; local < job->local_count; local++)
        if (job->ranks[local].rank == job->spec.stdin_rank)
            return local;
    return job->spec.stdin_rank == RTE_STDIN_ALL ? RTE_STDIN_ALL : RTE_NONE;
}

static void acknowledge_input(void *context)
{
    rte_iof *iof = context;
    size_t taken = iof->input.size;
    for (uint32_t i = 0; i < iof->reader_count; i++)
        if (!iof->readers[i].closed)
            taken = RTE_MIN(taken, iof->readers[i].written);
    if (iof->input_ended || (taken == iof->input_taken && iof->open_readers > 0))
        return;
    rte_writer body = rte_body_of(iof->job->number);
    rte_write_u32(&body, iof->open_readers ? (uint32_t)(taken - iof->input_taken) : RTE_NONE);
    rte_daemon_send(iof->job->daemon, 0, RTE_MSG_INPUT_TAKEN, &body);
    iof->input_ended = iof->open_readers == 0;
    iof->input_taken = taken;
    if (taken < iof->input.size / 2) /* not yet worth moving the rest */
        return;
    rte_writer_drop(&iof->input, taken);
    iof->input_taken = 0;
    for (uint32_t i = 0; i < iof->reader_count; i++)
        iof->readers[i].written -= taken;
}

static void close_reader(input_reader *reader)
{
    rte_watch_stop(&reader->writable);
    rte_close(&reader->fd);
    reader->iof->open_readers -= !reader->closed;
    reader->closed = true;
}

static void feed_reader(void *context)
{
    input_reader *reader = context;
    rte_iof *iof = reader->iof;
    if (reader->fd < 0)
        return;
    size_t left = iof->input.size - reader->written;
    ssize_t size = left ? write(reader->fd, iof->input.data + reader->written, left) : 0;
    if (size > 0)
        reader->written += (size_t)size;
    if ((size < 0 && errno != EAGAIN) || (size == (ssize_t)left && iof->input_ended))
        close_reader(reader);
    else if (size < (ssize_t)left)
        rte_daemon_check(iof->job->daemon, rte_watch_start(&reader->writable));
    rte_watch_soon(&iof->input_moved);
}

void rte_on_input(rte_delivery *delivery)
{
    rte_iof *iof = delivery->job->iof;
    rte_bytes bytes = rte_read_rest(&delivery->body);
    if (!iof || iof->input_ended)
        return;
    iof->input_ended = bytes.size == 0;
    rte_write_raw(&iof->input, bytes.data, bytes.size);
    rte_daemon_check(delivery->daemon, !iof->input.failed);
    for (uint32_t i = 0; i < iof->reader_count; i++)
        if (!rte_watch_is_started(&iof->readers[i].writable))
            feed_reader(&iof->readers[i]);
}

static input_reader *reader_of(rte_iof *iof, uint32_t local)
{
    uint32_t index = local - iof->first_reader;
    return index < iof->reader_count ? &iof->readers[index] : NULL;
}

void rte_iof_close_input(rte_iof *iof, uint32_t local)
{
    if (!reader_of(iof, local))
        return;
    close_reader(reader_of(iof, local));
    rte_watch_soon(&iof->input_moved);
}

/* Life cycle */

void rte_iof_attach(rte_iof *iof, uint32_t local, const int fds[3])
{
    rte_daemon *daemon = iof->job->daemon;
    for (int which = 0; which < RTE_STREAMS; which++) {
        output_stream *stream = &iof->streams[local][which];
        stream->fd = fds[STDOUT_FILENO + which];
        rte_watch_init(&stream->readable, daemon->base, stream->fd, EV_READ | EV_PERSIST,
                       on_stream_readable, stream);
        rte_watch_init(&stream->idle, daemon->base, -1, 0, on_stream_idle, stream);
        rte_watch_init(&stream->nap, daemon->base, -1, 0, on_nap_over, stream);
        rte_daemon_check(daemon, stream->fd < 0 || rte_watch_start(&stream->readable));
    }
    input_reader *reader = reader_of(iof, local);
    if (reader) {
        reader->fd = fds[STDIN_FILENO];
        rte_watch_init(&reader->writable, daemon->base, reader->fd, EV_WRITE, feed_reader, reader);
        feed_reader(reader);
    }
}

rte_iof *rte_iof_new(rte_job *job)
{
    uint32_t reading = rte_iof_stdin_index(job);
    uint32_t reader_count = reading == RTE_STDIN_ALL ? job->local_count : reading != RTE_NONE;
    rte_iof *iof = rte_pool_alloc(&job->pool, 1, sizeof *iof);
    void *streams = rte_pool_alloc(&job->pool, job->local_count, sizeof *iof->streams);
    input_reader *readers = rte_pool_alloc(&job->pool, reader_count, sizeof *readers);
    uint8_t *buffer = job->pool.failed ? NULL : malloc(OUTPUT_HEADER_SIZE + CARRY_SIZE + READ_SIZE);
    if (!buffer)
        return NULL;
    *iof = (rte_iof){ .job = job,
                      .streams = streams,
                      .credit = { rte_iof_window(job), rte_iof_window(job) },
                      .buffer = buffer,
                      .readers = readers,
                      .first_reader = reading == RTE_STDIN_ALL ? 0 : reading,
                      .reader_count = reader_count,
                      .open_readers = reader_count };
    for (uint32_t local = 0; local < job->local_count; local++)
        for (uint32_t which = 0; which < RTE_STREAMS; which++)
            iof->streams[local][which] =
                (output_stream){ .iof = iof, .rank = &job->ranks[local], .which = which, .fd = -1 };
    for (uint32_t i = 0; i < reader_count; i++)
        readers[i] = (input_reader){ .iof = iof, .fd = -1 };
    rte_watch_init(&iof->turn_over, job->daemon->base, -1, 0, resume_streams, iof);
    rte_watch_init(&iof->input_moved, job->daemon->base, -1, 0, acknowledge_input, iof);
    return iof;
}

void rte_iof_free(rte_iof *iof)
{
    if (!iof)
        return;
    for (uint32_t local = 0; local < iof->job->local_count; local++)
        for (int which = 0; which < RTE_STREAMS; which++)
            close_stream(&iof->streams[local][which]);
    for (uint32_t i = 0; i < iof->reader_count; i++)
        close_reader(&iof->readers[i]);
    rte_watch_stop(&iof->turn_over);
    rte_watch_stop(&iof->input_moved);
    rte_writer_clear(&iof->input);
    free(iof->buffer);
}
