/* sink.h - our stdout or stderr, with a queue for what its reader has not taken yet. */
#ifndef RTE_SINK_H
#define RTE_SINK_H

#include "cli/stdio.h"

typedef struct rte_sink {
    /* Set these four, and zero the rest. */
    struct event_base *base;
    int shared_fd;
    void (*changed)(void *context); /* it has drained, failed or closed */
    void *context;

    rte_stdio stdio;
    struct evbuffer *queue; /* NULL until the first write */
    rte_watch ready;
    uint64_t written;
    int error; /* once there is one, all text is dropped */
    bool closing, closed;
} rte_sink;

/* Never blocks, and never calls `changed`. */
void rte_sink_write(rte_sink *sink, rte_bytes text);
/* Whether the writer should wait for `changed`. */
bool rte_sink_is_full(const rte_sink *sink);
/* Returns whether all has been written, or never will be. If not, `changed` is yet to come. */
bool rte_sink_close(rte_sink *sink);
void rte_sink_clear(rte_sink *sink);

#endif
