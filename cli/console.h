/* console.h - what the user sees of a running job: its output, with tags, and our messages. */
#ifndef RTE_CONSOLE_H
#define RTE_CONSOLE_H

#include "cli/options.h"
#include "cli/sink.h"
#include "internal/iof.h"

typedef struct rte_screen {
    rte_sink sink;
    bool coloured;
    /* Whose line is unfinished, if any. */
    bool mid_line;
    rte_name writer;
    uint32_t stream;
} rte_screen;

typedef struct rte_console {
    rte_tag_style tags;
    bool timestamps;
    rte_screen own[RTE_STREAMS];
    rte_screen *screens[RTE_STREAMS]; /* one and the same after 2>&1, so that lines cannot mix */
    rte_writer tagged;
    bool shows_progress;
} rte_console;

/* `changed` is the sinks'. */
void rte_console_init(rte_console *console, struct event_base *base, const rte_options *options,
                      void (*changed)(void *), void *context);
void rte_console_clear(rte_console *console);

/* Returns false when out of memory. */
bool rte_console_output(rte_console *console, rte_name from, uint32_t stream, rte_bytes text);
/* Puts a message of ours on stderr, behind the output so far. */
void rte_console_say(rte_console *console, const char *text);
/* Shows a line on stderr, a terminal, until there is other output or `text` is NULL. */
void rte_console_progress(rte_console *console, const char *text);
/* Says something where there is no console. It may block. */
void rte_say(const char *text);

#endif
