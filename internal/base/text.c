/* text.c - reads the files that people write, line by line. */
#include "internal/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_SPACES " \t\v\f"
#define TEXT_NO_BREAK_SPACE "\xC2\xA0"
#define TEXT_BOM "\xEF\xBB\xBF"

enum { TEXT_QUOTED_BYTES = 100 };

/* Reads to the end of the file, to a NUL or to the first byte past the limit. */
static rte_status slurp_text(FILE *file, char **bytes, size_t *size)
{
    for (size_t room = 4096;; room = RTE_MIN(4 * room, (size_t)RTE_MAX_TEXT_BYTES + 1)) {
        char *larger = realloc(*bytes, room);
        if (!larger)
            return RTE_ENOMEM;
        *bytes = larger;
        *size += fread(larger + *size, 1, room - *size, file);
        if (*size < room || *size > RTE_MAX_TEXT_BYTES || memchr(larger, 0, *size))
            return ferror(file) ? RTE_EINVAL : RTE_OK;
    }
}

rte_status rte_text_load(const char *file_name, rte_pool *pool, const char **text, rte_error *error)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *file = fopen(file_name, "re");
    rte_status status = file ? slurp_text(file, &bytes, &size) : RTE_EINVAL;
    if (status != RTE_OK)
        rte_fail(error, status, "cannot read %s: %s", file_name, strerror(errno));
    else if (memchr(bytes, 0, size))
        status =
            rte_fail(error, RTE_EINVAL, "%s is binary or UTF-16; save it as UTF-8 text", file_name);
    else if (size > RTE_MAX_TEXT_BYTES)
        status = rte_fail(error, RTE_EINVAL, "%s is larger than the limit of %u MB", file_name,
                          RTE_MAX_TEXT_BYTES >> 20);
    else if (!(*text = rte_pool_copy(pool, bytes, size)))
        status = rte_fail_memory(error);
    if (file)
        fclose(file);
    free(bytes);
    return status;
}

rte_lines rte_lines_open(const char *file_name, const char *text, rte_pool *pool)
{
    return (rte_lines){ .file_name = file_name,
                        .source = text,
                        .unread = text,
                        .copy = rte_pool_copy(pool, text, strlen(text)) };
}

static void skip_text(rte_lines *lines, size_t size)
{
    lines->unread += size;
    lines->copy += size;
}

char *rte_lines_next(rte_lines *lines)
{
    while (lines->copy && *lines->unread) {
        /* Files that were joined with cat have a BOM on later lines too. */
        if (rte_starts_with(lines->unread, TEXT_BOM))
            skip_text(lines, strlen(TEXT_BOM));
        char *line = lines->copy;
        lines->source = lines->unread;
        lines->number++;

        size_t size = strcspn(line, "\r\n");
        size_t ending = rte_starts_with(line + size, "\r\n") ? 2 : line[size] != '\0';
        skip_text(lines, size + ending);
        line[size] = '\0';
        if (!lines->keeps_hashes)
            line[strcspn(line, "#")] = '\0';
        line = rte_text_trim(line);
        if (*line && *line != '#')
            return line;
    }
    return NULL;
}

rte_status rte_lines_blame(const rte_lines *lines, rte_error *error)
{
    if (error->status == RTE_ENOMEM)
        return RTE_ENOMEM;
    size_t size = strcspn(lines->source, "\r\n");
    bool deceives = memmem(lines->source, size, TEXT_NO_BREAK_SPACE, strlen(TEXT_NO_BREAK_SPACE));
    return rte_fail(error, error->status, "%s:%u: \"%.*s%s\"%s: %s", lines->file_name,
                    lines->number, (int)RTE_MIN(size, (size_t)TEXT_QUOTED_BYTES), lines->source,
                    size > TEXT_QUOTED_BYTES ? "..." : "",
                    deceives ? " (which has a no-break space; type a plain one)" : "", error->text);
}

char *rte_text_trim(char *text)
{
    text += strspn(text, TEXT_SPACES);
    size_t size = strlen(text);
    while (size && strchr(TEXT_SPACES, text[size - 1]))
        size--;
    text[size] = '\0';
    return text;
}

char *rte_text_field(char **rest, const char *separators)
{
    char *field = strsep(rest, separators);
    return field ? rte_text_trim(field) : NULL;
}

char *rte_text_word(char **rest)
{
    char *word = strsep(rest, TEXT_SPACES);
    while (word && !*word)
        word = strsep(rest, TEXT_SPACES);
    return word;
}

char *rte_text_tighten(char *text, const char *marks)
{
    char *out = text;
    for (const char *in = text; *in;) {
        size_t gap = strspn(in, TEXT_SPACES);
        bool at_mark = (out > text && strchr(marks, out[-1])) || strchr(marks, in[gap]);
        if (!gap)
            *out++ = *in++;
        else if (!at_mark)
            *out++ = ' ';
        in += gap;
    }
    *out = '\0';
    return text;
}

bool rte_text_range(char *text, uint32_t *first, uint32_t *last)
{
    const char *from = rte_text_field(&text, "-");
    const char *to = text ? rte_text_trim(text) : from;
    return rte_parse_u32(from, RTE_NONE - 1, first) && rte_parse_u32(to, RTE_NONE - 1, last) &&
           *first <= *last;
}
