/* words.c - splits a line into words the way a shell would, but expands nothing; and joins them. */
#include "cli/words.h"

#include <ctype.h>
#include <string.h>

#define WORD_BREAKS " \t\r\n"

static bool backslash_escapes(char quote, char next)
{
    return quote != '\'' && (quote != '"' || strchr("\"\\$`", next));
}

/* Copies what follows $' up to its quote, and returns where that is, or else the end. */
static const char *unquote_escapes(const char *in, char **out)
{
    for (; *in && *in != '\''; in++) {
        bool escapes = *in == '\\' && in[1] && strchr("nr\\'", in[1]);
        in += escapes;
        *(*out)++ = (char)(!escapes ? *in : *in == 'n' ? '\n' : *in == 'r' ? '\r' : *in);
    }
    return in;
}

/* Copies one word without its quoting, and moves *from past it. *to is left after the NUL. */
static rte_status unquote_word(const char **from, char **to, rte_error *error)
{
    const char *in = *from;
    char *out = *to;
    char quote = 0;
    for (; *in && (quote || !strchr(WORD_BREAKS, *in)); in++) {
        if (!quote && rte_starts_with(in, "$'")) {
            quote = '\'';
            if (!*(in = unquote_escapes(in + 2, &out)))
                break;
        }
        if (*in == '\\' && !in[1])
            return rte_fail(error, RTE_EINVAL, "a line cannot end in a backslash; join the lines");
        if (*in == '\\' && backslash_escapes(quote, in[1]))
            *out++ = *++in;
        else if (*in == quote)
            quote = 0;
        else if (!quote && (*in == '"' || *in == '\''))
            quote = *in;
        else
            *out++ = *in;
    }
    if (quote)
        return rte_fail(error, RTE_EINVAL, "the quote %c is never closed", quote);
    *out++ = '\0';
    *from = in;
    *to = out;
    return RTE_OK;
}

rte_status rte_words_split(rte_strings *words, const char *line, rte_pool *pool, rte_error *error)
{
    char *room = rte_pool_alloc(pool, strlen(line) + 1, 1);
    while (!pool->failed) {
        line += strspn(line, WORD_BREAKS);
        if (!*line || *line == '#')
            return RTE_OK;
        const char *word = room;
        if (unquote_word(&line, &room, error))
            return error->status;
        rte_strings_add(words, pool, word);
    }
    return rte_fail_memory(error);
}

static void write_quoted_word(rte_writer *line, const char *word)
{
    bool plain = *word, has_escapes = strpbrk(word, "\n\r'");
    for (const char *at = word; *at; at++)
        plain = plain && (isalnum((unsigned char)*at) || strchr("/._-+=:,@%", *at));
    rte_write_format(line, "%s", plain ? "" : has_escapes ? "$'" : "'");
    for (const char *at = word; *at; at++)
        if (has_escapes && strchr("\n\r\\'", *at))
            rte_write_format(line, "\\%c", *at == '\n' ? 'n' : *at == '\r' ? 'r' : *at);
        else
            rte_write_raw(line, at, 1);
    rte_write_raw(line, "'", !plain);
}

void rte_words_join(rte_writer *line, const rte_strings *words)
{
    for (size_t i = 0; i < words->count; i++) {
        rte_write_raw(line, " ", i > 0);
        write_quoted_word(line, words->items[i]);
    }
}
