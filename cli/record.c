/* record.c - writes down a job's command line in one spelling, with absolute names.
 *
 * Later releases must take every flag that is written here, as it is written.
 */
#include "cli/restart.h"

#ifndef RTE_MINIMAL

#include "cli/words.h"

#include <string.h>

static const char *line_of_words(rte_draft *draft, const rte_strings *words)
{
    rte_writer text = { 0 };
    rte_words_join(&text, words);
    return rte_pool_adopt(draft->pool, &text);
}

static void record_switch(rte_draft *draft, const char *flag, bool is_on)
{
    if (is_on)
        rte_strings_add(&draft->options->spec.recovery.command.options, draft->pool, flag);
}

static void record_value(rte_draft *draft, const char *flag, const char *value)
{
    if (value)
        record_switch(draft,
                      line_of_words(draft, &(rte_strings){ (const char *[]){ flag, value }, 2 }),
                      true);
}

static void record_number(rte_draft *draft, const char *flag, uint32_t number, uint32_t usual)
{
    if (number != usual)
        record_value(draft, flag, rte_pool_format(draft->pool, "%u", number));
}

static void record_seconds(rte_draft *draft, const char *flag, uint32_t ms, uint32_t usual)
{
    if (ms != usual)
        record_value(draft, flag, rte_pool_format(draft->pool, "%u.%03u", ms / 1000, ms % 1000));
}

static void record_reaching(rte_draft *draft)
{
    const rte_settings *settings = &draft->options->settings;
    rte_strings agent = { 0 };
    for (size_t i = 0; i < settings->agent.count; i++) {
        const char *word = settings->agent.items[i];
        rte_strings_add(&agent, draft->pool,
                        i == 0 && strchr(word, '/') ? rte_draft_absolute(draft, word) : word);
    }
    record_value(draft, "--launch-agent", agent.count ? line_of_words(draft, &agent) : NULL);
    record_number(draft, "--emulate", draft->options->emulated_hosts, 0);
    record_value(draft, "--remote-rterun", settings->daemon_path);
    record_value(draft, "--direct",
                 settings->direct == RTE_DIRECT_AUTO   ? NULL
                 : settings->direct == RTE_DIRECT_NONE ? "none"
                                                       : "all");
    record_seconds(draft, "--host-timeout", settings->host_timeout_ms, RTE_DEFAULT_HOST_TIMEOUT_MS);
    record_number(draft, "--launch-retries", settings->launch_retries, 0);
    if (settings->names_directory)
        record_value(draft, "--share-names", rte_draft_absolute(draft, settings->names_directory));
}

static void record_placing(rte_draft *draft)
{
    const rte_spec *spec = &draft->options->spec;
    record_value(draft, "--map-by", spec->policy.map_by);
    record_value(draft, "--rank-by", spec->policy.rank_by);
    record_value(draft, "--bind-to", spec->policy.bind_to);
    record_switch(draft, "--oversubscribe", spec->policy.oversubscribe);
    for (size_t i = 0; i < spec->policy.device_files.count; i += 2)
        record_value(draft, "--device-params",
                     rte_draft_absolute(draft, spec->policy.device_files.items[i]));
    record_switch(draft, "--preload-binary", spec->preloads_programs);
    for (size_t i = 0; i < spec->preload_files.count; i++)
        record_value(draft, "--preload-files", spec->preload_files.items[i]);
}

static void record_stdio(rte_draft *draft)
{
    const rte_options *options = draft->options;
    uint32_t reader = options->spec.stdin_rank;
    if (reader < RTE_STDIN_ALL)
        record_number(draft, "--stdin", reader, 0);
    else
        record_value(draft, "--stdin", reader == RTE_STDIN_ALL ? "all" : "none");
    record_switch(draft, options->tags == RTE_TAG_RANK ? "-l" : "--tag-output", options->tags);
    record_switch(draft, "--timestamp-output", options->timestamps);
    record_switch(draft, "--merge-stderr-to-stdout", options->spec.merge_stderr);
    record_value(draft, "-outfile-pattern", options->spec.output_files[0]);
    record_value(draft, "-errfile-pattern", options->spec.output_files[1]);
}

static void record_endings(rte_draft *draft)
{
    const rte_spec *spec = &draft->options->spec;
    const rte_recovery_spec *recovery = &spec->recovery;
    record_seconds(draft, "--grace", spec->grace_ms, RTE_DEFAULT_GRACE_MS);
    record_switch(draft, "--keep-going", spec->keep_going);
    record_number(draft, "--max-restarts", recovery->max_restarts, 0);
    record_number(draft, "--checkpoint-keep", recovery->keep, RTE_DEFAULT_SNAPSHOTS_KEPT);
    record_value(draft, "--checkpoint-compress",
                 recovery->compression ? rte_compression_name(recovery->compression) : NULL);
    record_value(draft, "--checkpoint-signal", recovery->signal);
}

/* A preloaded program is found from the launcher's directory, which a restart need not share. */
static const char *program_to_record(const rte_spec *spec, const char *program)
{
    for (size_t i = 0; spec->preloads_programs && i < spec->preload_files.count; i++)
        if (strcmp(rte_base_name(spec->preload_files.items[i]), rte_base_name(program)) == 0)
            return spec->preload_files.items[i];
    return program;
}

static const char *describe_program(rte_draft *draft, const rte_app *app)
{
    const rte_spec *spec = &draft->options->spec;
    rte_strings words = { 0 };
    if (!spec->works_in_preload) {
        rte_strings_add(&words, draft->pool, "--wdir");
        rte_strings_add(&words, draft->pool, app->directory);
    }
    if (app->path) {
        rte_strings_add(&words, draft->pool, "--path");
        rte_strings_add(&words, draft->pool, app->path);
    }
    if (app->clean_env)
        rte_strings_add(&words, draft->pool, "-envnone");
    for (size_t i = 0; i < app->env.count; i++) {
        rte_strings_add(&words, draft->pool, "-env");
        rte_strings_add(&words, draft->pool, app->env.items[i]);
    }
    rte_strings_add(&words, draft->pool, "--");
    for (size_t i = 0; i < app->argv.count; i++)
        rte_strings_add(&words, draft->pool,
                        i ? app->argv.items[i] : program_to_record(spec, app->argv.items[0]));
    return line_of_words(draft, &words);
}

void rte_record_command(rte_draft *draft)
{
    rte_spec *spec = &draft->options->spec;
    record_reaching(draft);
    record_placing(draft);
    record_stdio(draft);
    record_endings(draft);
    for (size_t app = 0; app < spec->app_count; app++)
        rte_strings_add(&spec->recovery.command.programs, draft->pool,
                        describe_program(draft, &spec->apps[app]));
}

#endif
