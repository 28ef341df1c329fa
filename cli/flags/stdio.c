/* stdio.c - flags: input and output, and how a job ends. */
#include "cli/flags/values.h"

#include <string.h>

static rte_status take_stdin(rte_draft *draft, const char *value)
{
    uint32_t *rank = &draft->options->spec.stdin_rank;
    if (strcmp(value, "all") == 0)
        *rank = RTE_STDIN_ALL;
    else if (strcmp(value, "none") == 0)
        *rank = RTE_NONE;
    else if (!rte_parse_u32(value, RTE_MAX_RANKS - 1, rank))
        return rte_flag_fail_expected(draft, "a rank, all or none", value);
    return RTE_OK;
}

static rte_status take_tags(rte_draft *draft, const char *value)
{
    draft->options->tags = strcmp(value, "rank") == 0 ? RTE_TAG_RANK : RTE_TAG_STREAM;
    return RTE_OK;
}

/* A pattern that stands for exactly `text`. */
static const char *literal_pattern(rte_pool *pool, const char *text)
{
    char *pattern = rte_pool_alloc(pool, 2 * strlen(text) + 1, 1);
    for (char *out = pattern; out && *text; text++) {
        *out++ = *text;
        if (*text == '%')
            *out++ = '%';
    }
    return pattern;
}

/* Sets *file to `stem` and `suffix`, which are patterns, made absolute. */
static rte_status set_output_file(rte_draft *draft, const char **file, const char *stem,
                                  const char *suffix)
{
    if (!stem)
        return rte_fail_memory(draft->error);
    if (*stem == '/')
        return rte_flag_set_once(draft, file, rte_pool_format(draft->pool, "%s%s", stem, suffix));
    if (!rte_draft_directory(draft))
        return draft->error->status;
    const char *current = literal_pattern(draft->pool, draft->directory);
    return rte_flag_set_once(
        draft, file,
        current ? rte_pool_format(draft->pool, "%s/%s%s", current, stem, suffix) : NULL);
}

static rte_status take_output_pattern(rte_draft *draft, const char *value)
{
    for (const char *mark = strchr(value, '%'); mark; mark = strchr(mark + 2, '%'))
        if (!mark[1] || !strchr("rhgp%", mark[1]))
            return rte_flag_fail_expected(draft, "only %r, %h, %g, %p and %% in a pattern", value);
    return set_output_file(draft, rte_flag_field(draft), value, "");
}

/* The row's value holds the suffixes for stdout and stderr. */
static rte_status take_output_stem(rte_draft *draft, const char *value)
{
    rte_strings suffixes = rte_flag_split(draft, draft->flag->value, " ");
    const char *stem = literal_pattern(draft->pool, value);
    rte_status status = RTE_OK;
    for (size_t i = 0; i < suffixes.count && !status; i++)
        status =
            set_output_file(draft, &draft->options->spec.output_files[i], stem, suffixes.items[i]);
    return status;
}

/* clang-format off */
static const rte_flag stdio_flags[] = {
    { .help = "Input and output" },
    { "--stdin", "RANK|all|none", "who reads our stdin (default: 0)", .take = take_stdin },
    { "-l, -prepend-rank, --output=rank", "", "begin each line with [RANK]",
      .take = take_tags, "rank" },
    { "--tag-output, --output=tag", "", "begin each line with [JOB,RANK]<STREAM>:",
      .take = take_tags, "stream" },
    { "--timestamp-output, --output=timestamp", "", "begin each line with the time",
      FLAG_SWITCH(timestamps) },
    { "--merge-stderr-to-stdout, --output=merge", "", "send the ranks' stderr to stdout",
      FLAG_SWITCH(spec.merge_stderr) },
    { "--output-filename, --output=dir, --output=directory", "DIR",
      "write to DIR/rank.RANK/stdout and stderr",
      .take = take_output_stem, "/rank.%r/stdout /rank.%r/stderr" },
    { "--output=file", "NAME", "write to NAME.RANK.out and NAME.RANK.err",
      .take = take_output_stem, ".%r.out .%r.err" },
    { "-outfile-pattern, -outfile", "PATTERN",
      "write stdout to a file; %r is the rank, %h the host",
      .take = take_output_pattern, FLAG_FIELD(spec.output_files[0]) },
    { "-errfile-pattern, -errfile", "PATTERN", "the same for stderr",
      .take = take_output_pattern, FLAG_FIELD(spec.output_files[1]) },

    { .help = "Endings" },
    { "--timeout", "S", "end the job after S seconds (or MPIEXEC_TIMEOUT)",
      FLAG_SECONDS(spec.timeout_ms) },
    { "--grace", "S", "wait S seconds from SIGTERM to SIGKILL (default: 1)",
      FLAG_SECONDS(spec.grace_ms) },
    { "--keep-going, -disable-auto-cleanup, --enable-recovery, --with-ft=ulfm", "",
      "let the other ranks finish when one fails", FLAG_SWITCH(spec.keep_going) },
    { .more = rte_reaching_flags }
};
/* clang-format on */

const rte_flag *rte_stdio_flags(void)
{
    return stdio_flags;
}
