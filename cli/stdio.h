/* stdio.h - non-blocking use of our stdin, stdout and stderr.
 *
 * The shell and the rest of the pipeline share these, so their flags must not change. We use a
 * descriptor of our own instead: the same pipe opened again, or else a socket to a thread that
 * does the blocking.
 */
#ifndef RTE_STDIO_H
#define RTE_STDIO_H

#include "internal/base/system.h"

typedef struct rte_stdio {
    int fd;      /* never blocks for long; -1 when closed */
    bool pumped; /* it leads to a thread */
} rte_stdio;

/* Takes the places of any of the three that are closed, so that no file of ours lands there. */
void rte_stdio_reserve(void);

/* Returns false, with errno set, on failure. */
bool rte_stdio_open(rte_stdio *stdio, int shared_fd);

/* Once a pumped output has been shut down for writing or has broken, it becomes readable, and this
 * returns 0 if everything was written, or else an errno value. */
int rte_stdio_outcome(const rte_stdio *stdio);
/* read() for stdin, which gives a thread's failure as its own. */
ssize_t rte_stdio_read(const rte_stdio *input, void *data, size_t size);

#endif
