/* console.c - what the user sees of a running job: its output, with tags, and our messages. */
#include "cli/console.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { TAG_SIZE = 128 };

static bool is_same_file(int one, int other)
{
    struct stat a, b;
    return fstat(one, &a) == 0 && fstat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

void rte_console_init(rte_console *console, struct event_base *base, const rte_options *options,
                      void (*changed)(void *), void *context)
{
    *console = (rte_console){ .tags = options->tags, .timestamps = options->timestamps };
    const char *no_colour = getenv("NO_COLOR");
    for (int stream = 0; stream < RTE_STREAMS; stream++) {
        int fd = STDOUT_FILENO + stream;
        console->own[stream] = (rte_screen){
            .sink = { .base = base, .shared_fd = fd, .changed = changed, .context = context },
            .coloured = options->tags && !(no_colour && *no_colour) && isatty(fd)
        };
    }
    console->screens[RTE_STDOUT] = &console->own[RTE_STDOUT];
    console->screens[RTE_STDERR] = &console->own[!is_same_file(STDOUT_FILENO, STDERR_FILENO)];
}

void rte_console_clear(rte_console *console)
{
    for (int stream = 0; stream < RTE_STREAMS; stream++)
        rte_sink_clear(&console->own[stream].sink);
    rte_writer_clear(&console->tagged);
}

/* Output */

static size_t word_timestamp(char *text)
{
    struct timespec now;
    struct tm local;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t size = strftime(text, TAG_SIZE, "[%Y-%m-%dT%H:%M:%S", localtime_r(&now.tv_sec, &local));
    return size + (size_t)snprintf(text + size, TAG_SIZE - size, ".%03ld] ", now.tv_nsec / 1000000);
}

static size_t word_tag(const rte_console *console, rte_name from, uint32_t stream, char *tag)
{
    size_t size = console->timestamps ? word_timestamp(tag) : 0;
    char colour[8] = "";
    if (console->screens[stream]->coloured)
        snprintf(colour, sizeof colour, "\033[%um", 31 + (from.rank + 1) % 6);
    const char *plain = *colour ? "\033[0m" : "";
    if (console->tags == RTE_TAG_RANK)
        size +=
            (size_t)snprintf(tag + size, TAG_SIZE - size, "%s[%u]%s ", colour, from.rank, plain);
    if (console->tags == RTE_TAG_STREAM)
        size += (size_t)snprintf(tag + size, TAG_SIZE - size, "%s[%u,%u]<%s>:%s", colour,
                                 RTE_NUMBER_OF(from.job), from.rank,
                                 stream == RTE_STDOUT ? "stdout" : "stderr", plain);
    return size;
}

static void tag_lines(rte_console *console, rte_name from, uint32_t stream, rte_bytes text)
{
    const rte_screen *screen = console->screens[stream];
    bool goes_on = screen->mid_line && screen->writer.job == from.job &&
                   screen->writer.rank == from.rank && screen->stream == stream;
    char tag[TAG_SIZE];
    size_t tag_size = word_tag(console, from, stream, tag);
    rte_writer *tagged = &console->tagged;
    tagged->size = 0;
    if (screen->mid_line && !goes_on)
        rte_write_raw(tagged, "\n", 1);
    for (const char *line = text.data, *end = line + text.size; line < end; goes_on = false) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        size_t size = (size_t)((newline ? newline + 1 : end) - line);
        rte_write_raw(tagged, tag, goes_on ? 0 : tag_size);
        rte_write_raw(tagged, line, size);
        line += size;
    }
}

bool rte_console_output(rte_console *console, rte_name from, uint32_t stream, rte_bytes text)
{
    rte_screen *screen = console->screens[stream];
    if (screen == console->screens[RTE_STDERR])
        rte_console_progress(console, NULL);
    if (console->tags || console->timestamps) {
        tag_lines(console, from, stream, text);
        if (console->tagged.failed)
            return false;
        text = rte_written(&console->tagged);
    }
    rte_sink_write(&screen->sink, text);
    screen->mid_line = ((const char *)text.data)[text.size - 1] != '\n';
    screen->writer = from;
    screen->stream = stream;
    return true;
}

/* Messages */

typedef struct message_text {
    char text[2 * sizeof(rte_error)];
    size_t size;
} message_text;

static message_text word_message(const char *text, bool on_a_new_line)
{
    message_text message = { .text = "\n", .size = on_a_new_line };
    for (const char *line = text; *line && message.size < sizeof message.text;) {
        int length = (int)strcspn(line, "\n");
        message.size +=
            (size_t)snprintf(message.text + message.size, sizeof message.text - message.size,
                             "rterun: %.*s\n", length, line);
        line += length + (line[length] == '\n');
    }
    message.size = RTE_MIN(message.size, sizeof message.text - 1);
    return message;
}

void rte_console_say(rte_console *console, const char *text)
{
    rte_screen *screen = console->screens[RTE_STDERR];
    rte_console_progress(console, NULL);
    message_text message = word_message(text, screen->mid_line);
    rte_sink_write(&screen->sink, (rte_bytes){ message.text, message.size });
    if (screen->sink.error && screen->sink.written == 0) /* it may only have failed to open */
        rte_say(text);
    screen->mid_line = false;
}

void rte_console_progress(rte_console *console, const char *text)
{
    rte_screen *screen = console->screens[RTE_STDERR];
    if (text ? screen->mid_line : !console->shows_progress)
        return;
    /* Wrapping is off while it is written, since only one row can be erased. */
    char line[320] = "\r\033[K";
    if (text)
        snprintf(line, sizeof line, "\r\033[K\033[?7lrterun: %s\033[?7h", text);
    rte_sink_write(&screen->sink, (rte_bytes){ line, strlen(line) });
    console->shows_progress = text;
}

void rte_say(const char *text)
{
    message_text message = word_message(text, false);
    rte_write_all(STDERR_FILENO, (rte_bytes){ message.text, message.size });
}
