/* sink.c - our stdout or stderr, with a queue for what its reader has not taken yet. */
#include "cli/sink.h"

#include <errno.h>
#include <event2/buffer.h>
#include <sys/socket.h>
#include <unistd.h>

enum { FULL_SINK = 256 * 1024 };

static size_t queued_in(const rte_sink *sink)
{
    return sink->queue ? evbuffer_get_length(sink->queue) : 0;
}

static void fail_sink(rte_sink *sink, int error)
{
    sink->error = error;
    sink->closed = true;
    if (sink->queue)
        evbuffer_drain(sink->queue, queued_in(sink));
    rte_watch_stop(&sink->ready);
    rte_watch_soon(&sink->ready);
}

/* Takes the result of a write, and returns how many bytes went. */
static size_t note_write(rte_sink *sink, ssize_t size)
{
    if (size < 0 && errno != EAGAIN && errno != EINTR)
        fail_sink(sink, sink->stdio.pumped ? rte_stdio_outcome(&sink->stdio) : errno);
    bool was_quiet = sink->written < FULL_SINK;
    sink->written += (uint64_t)RTE_MAX(size, 0);
    if (was_quiet && sink->written >= FULL_SINK)
        rte_widen_pipe(sink->stdio.fd);
    return (size_t)RTE_MAX(size, 0);
}

/* A file that took only part of a write cannot be watched, and will fail or go on at once. */
static void write_queue(rte_sink *sink)
{
    for (ssize_t size = 1; queued_in(sink) && size > 0;)
        note_write(sink, size = evbuffer_write(sink->queue, sink->stdio.fd));
    if (queued_in(sink) && !rte_watch_start(&sink->ready))
        fail_sink(sink, ENOMEM);
}

static void on_sink_ready(void *context)
{
    rte_sink *sink = context;
    write_queue(sink);
    sink->changed(sink->context);
}

static void on_pump_ended(void *context)
{
    rte_sink *sink = context;
    sink->error = sink->error ? sink->error : rte_stdio_outcome(&sink->stdio);
    sink->closed = true;
    sink->changed(sink->context);
}

static void open_sink(rte_sink *sink)
{
    bool opened = (sink->queue = evbuffer_new()) && rte_stdio_open(&sink->stdio, sink->shared_fd);
    int error = errno;
    rte_watch_init(&sink->ready, sink->base, sink->stdio.fd, EV_WRITE, on_sink_ready, sink);
    if (!opened)
        fail_sink(sink, error);
}

void rte_sink_write(rte_sink *sink, rte_bytes text)
{
    if (!sink->queue && !sink->closed)
        open_sink(sink);
    if (sink->closed || sink->closing)
        return;
    bool waiting = queued_in(sink) > 0;
    size_t gone = 0;
    for (ssize_t size = 1; !waiting && gone < text.size && size > 0;)
        gone += note_write(
            sink, size = write(sink->stdio.fd, (const char *)text.data + gone, text.size - gone));
    if (gone < text.size && !sink->closed &&
        (evbuffer_add(sink->queue, (const char *)text.data + gone, text.size - gone) != 0 ||
         !rte_watch_start(&sink->ready)))
        fail_sink(sink, ENOMEM);
}

bool rte_sink_is_full(const rte_sink *sink)
{
    return queued_in(sink) >= FULL_SINK;
}

bool rte_sink_close(rte_sink *sink)
{
    if (sink->closed || sink->closing || queued_in(sink))
        return sink->closed;
    sink->closed = !sink->stdio.pumped;
    sink->closing = true;
    if (sink->stdio.pumped) {
        shutdown(sink->stdio.fd, SHUT_WR);
        rte_watch_init(&sink->ready, sink->base, sink->stdio.fd, EV_READ, on_pump_ended, sink);
        if (!rte_watch_start(&sink->ready))
            fail_sink(sink, ENOMEM);
    }
    return sink->closed;
}

void rte_sink_clear(rte_sink *sink)
{
    rte_watch_stop(&sink->ready);
    if (!sink->queue)
        return;
    evbuffer_free(sink->queue);
    rte_close(&sink->stdio.fd);
}
