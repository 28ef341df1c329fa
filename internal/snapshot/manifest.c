/* manifest.c - writes and reads the text that describes a snapshot.
 *
 * Later releases must read all that this writes: a change to it is a new format version.
 */
#include "internal/snapshot/manifest.h"

#ifndef RTE_MINIMAL

#include "internal/base/checksum.h"
#include "internal/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_WORD "rte-snapshot"
#define LAST_LINE "checksum %016" PRIx64 "\n"

enum { LAST_LINE_SIZE = sizeof "checksum " + 16 };

const char *rte_compression_name(rte_compression compression)
{
    static const char names[][8] = {
        [RTE_UNCOMPRESSED] = "none", [RTE_GZIP] = "gzip", [RTE_ZSTD] = "zstd"
    };
    return compression < RTE_COUNT(names) ? names[compression] : NULL;
}

bool rte_compression_parse(const char *name, rte_compression *compression)
{
    for (*compression = RTE_UNCOMPRESSED; rte_compression_name(*compression); ++*compression)
        if (strcmp(name, rte_compression_name(*compression)) == 0)
            return true;
    return false;
}

void rte_manifest_write(rte_writer *text, const rte_manifest *manifest)
{
    const rte_job_command *command = &manifest->command;
    rte_write_format(
        text,
        FIRST_WORD " %d\nsequence %u\ntime %s\njob %016" PRIx64 "\ncompression %s\nhost-list %s\n",
        RTE_SNAPSHOT_FORMAT, manifest->sequence, manifest->time, manifest->job,
        rte_compression_name(manifest->compression), command->has_host_list ? "yes" : "no");
    for (size_t i = 0; i < command->options.count; i++)
        rte_write_format(text, "option %s\n", command->options.items[i]);
    for (size_t i = 0; i < command->programs.count; i++)
        rte_write_format(text, "program %s\n", command->programs.items[i]);
    for (uint32_t rank = 0; rank < manifest->size; rank++) {
        const rte_saved_rank *saved = &manifest->ranks[rank];
        rte_write_format(text, "rank %u %s %u %" PRIu64 " %016" PRIx64 "\n", rank, saved->host,
                         saved->program, saved->digest.size, saved->digest.checksum);
    }
    rte_write_format(text, LAST_LINE, rte_checksum_of(rte_written(text)));
}

/* Returns the rest of the next line and moves past it, if that line begins with `key`. */
static char *take_line(char **text, const char *key)
{
    size_t length = strlen(key);
    if (!*text || strncmp(*text, key, length) != 0 || (*text)[length] != ' ')
        return NULL;
    return strsep(text, "\n") + length + 1;
}

static bool read_number(const char *word, int base, uint64_t *number)
{
    char *end = NULL;
    *number = word ? strtoull(word, &end, base) : 0;
    return word && end > word && !*end;
}

static bool read_rank_line(char *line, rte_manifest *manifest, rte_pool *pool)
{
    rte_saved_rank *ranks = rte_pool_grow(pool, manifest->ranks, manifest->size, sizeof *ranks);
    if (!ranks || manifest->size == RTE_MAX_RANKS)
        return false;
    manifest->ranks = ranks;
    rte_saved_rank *saved = &ranks[manifest->size];
    uint64_t rank, program;
    if (!read_number(rte_text_word(&line), 10, &rank) || !(saved->host = rte_text_word(&line)) ||
        !read_number(rte_text_word(&line), 10, &program) ||
        !read_number(rte_text_word(&line), 10, &saved->digest.size) ||
        !read_number(rte_text_word(&line), 16, &saved->digest.checksum))
        return false;
    saved->program = (uint32_t)program;
    return !line && rank == manifest->size++ && program < manifest->command.programs.count;
}

static bool read_manifest_lines(char *text, rte_manifest *manifest, rte_pool *pool)
{
    rte_job_command *command = &manifest->command;
    char *line;
    if (!(line = take_line(&text, "sequence")) ||
        !rte_parse_u32(line, RTE_MAX_SEQUENCE, &manifest->sequence) ||
        !(manifest->time = take_line(&text, "time")) ||
        !read_number(take_line(&text, "job"), 16, &manifest->job) ||
        !(line = take_line(&text, "compression")) ||
        !rte_compression_parse(line, &manifest->compression) ||
        !(line = take_line(&text, "host-list")))
        return false;
    command->has_host_list = strcmp(line, "yes") == 0;
    while ((line = take_line(&text, "option")))
        rte_strings_add(&command->options, pool, line);
    while ((line = take_line(&text, "program")))
        rte_strings_add(&command->programs, pool, line);
    while ((line = take_line(&text, "rank")))
        if (!read_rank_line(line, manifest, pool))
            return false;
    return manifest->size > 0 && take_line(&text, "checksum") && text && !*text;
}

static bool has_right_checksum(rte_bytes text)
{
    if (text.size < LAST_LINE_SIZE)
        return false;
    text.size -= LAST_LINE_SIZE;
    char expected[LAST_LINE_SIZE + 1];
    snprintf(expected, sizeof expected, LAST_LINE, rte_checksum_of(text));
    return memcmp((const char *)text.data + text.size, expected, LAST_LINE_SIZE) == 0;
}

rte_status rte_manifest_read(rte_bytes text, rte_pool *pool, rte_manifest *manifest,
                             rte_error *error)
{
    *manifest = (rte_manifest){ 0 };
    char *rest = rte_pool_copy(pool, text.data, text.size);
    const char *first = take_line(&rest, FIRST_WORD);
    uint32_t version = 0;
    if (first && rte_parse_u32(first, UINT32_MAX, &version) && version != RTE_SNAPSHOT_FORMAT)
        return rte_fail(error, RTE_EPROTO,
                        "it has format version %u, but this rterun reads only version %d", version,
                        RTE_SNAPSHOT_FORMAT);
    bool whole = has_right_checksum(text);
    bool understood = version && whole && read_manifest_lines(rest, manifest, pool);
    if (pool->failed)
        return rte_fail_memory(error);
    return understood ? RTE_OK
                      : rte_fail(error, RTE_ELOST, "its manifest %s",
                                 whole ? "makes no sense" : "does not match its checksum");
}

#endif
