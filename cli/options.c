/* options.c - walks a command line and its app file, and makes a job of them.
 *
 * A line is programs separated by ":", each with its flags before it and its arguments after it.
 * What each flag does is in flags/.
 */
#include "cli/options.h"

#include "cli/allocation.h"
#include "cli/flags.h"
#include "cli/restart.h"
#include "cli/words.h"
#include "internal/base/text.h"
#include "internal/daemon/environment.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The words that remain of a line. */
typedef struct unread_words {
    const char *const *next;
    size_t count;
} unread_words;

static const char *next_command_word(unread_words *words)
{
    if (words->count == 0)
        return NULL;
    words->count--;
    return *words->next++;
}

static bool only_prints(const rte_options *options)
{
    return options->action == RTE_ACTION_HELP || options->action == RTE_ACTION_VERSION;
}

static bool needs_no_program(const rte_options *options)
{
    return options->action == RTE_ACTION_CHECK || options->action == RTE_ACTION_SERVE ||
           options->action == RTE_ACTION_STOP || options->action == RTE_ACTION_STATUS ||
           options->action == RTE_ACTION_SNAPSHOTS;
}

static bool starts_daemons(const rte_options *options)
{
    return options->action == RTE_ACTION_RUN || options->action == RTE_ACTION_DRY_RUN ||
           options->action == RTE_ACTION_CHECK || options->action == RTE_ACTION_SERVE;
}

/* A flag in an operand's place means that the operand was left out. */
static const char *next_operand(unread_words *words)
{
    const char *word = words->count ? *words->next : "";
    return *word == '-' && rte_flag_find(word, strcspn(word, "=")) ? NULL
                                                                   : next_command_word(words);
}

/* Returns the flag's operands as one word, or NULL. `attached` followed an = in the flag. */
static const char *read_operands(const rte_flag *flag, const char *attached, unread_words *words,
                                 rte_pool *pool)
{
    const char *first = attached ? attached : next_operand(words);
    if (!first || strcmp(flag->operands, RTE_FLAG_PAIR) != 0 || strchr(first, '='))
        return first;
    /* The agent has flags of its own, some spelt like ours. */
    bool for_agent = strcmp(first, "plm_rsh_args") == 0 || strcmp(first, "plm_ssh_args") == 0;
    const char *second = for_agent ? next_command_word(words) : next_operand(words);
    return second ? rte_pool_format(pool, "%s=%s", first, second) : NULL;
}

static rte_status read_flag(rte_draft *draft, const char *word, unread_words *words)
{
    rte_error *error = draft->error;
    int length = (int)strcspn(word, "=");
    const char *attached = word[length] ? word + length + 1 : NULL;
    const rte_flag *flag = rte_flag_find(word, (size_t)length);
    if (!flag)
        return rte_flag_fail_unknown(word, (size_t)length, error);
    if (!flag->take)
        return rte_fail(error, RTE_EINVAL, "%.*s is not supported; %s", length, word, flag->help);
    if (attached && !*flag->operands)
        return rte_fail(error, RTE_EINVAL, "%.*s takes no value", length, word);

    if (draft->leading && (draft->given = rte_pool_grow(draft->pool, draft->given,
                                                        draft->given_count, sizeof(rte_flag *))))
        draft->given[draft->given_count++] = flag;
    if (draft->pool->failed)
        return rte_fail_memory(error);

    const char *value = flag->value;
    if (*flag->operands && !(value = read_operands(flag, attached, words, draft->pool)))
        return rte_fail(error, RTE_EINVAL, "%.*s must be followed by %s", length, word,
                        flag->operands);
    if (rte_flag_take(flag, draft, value))
        return rte_fail(error, error->status, "%.*s: %s", length, word, error->text);
    return RTE_OK;
}

/* Word processors and web pages turn "-" and "--" into en and em dashes. */
static bool has_typographic_dash(const char *word)
{
    return rte_starts_with(word, "\xe2\x80\x93") || rte_starts_with(word, "\xe2\x80\x94");
}

/* Reads flags, a program and its arguments into draft->app, up to a ":" or the end. */
static rte_status read_program(rte_draft *draft, unread_words *words)
{
    bool in_flags = true;
    for (const char *word;
         (word = next_command_word(words)) && (draft->colon_is_word || strcmp(word, ":") != 0);) {
        if (in_flags && strcmp(word, "--") == 0) {
            in_flags = false;
        } else if (in_flags && has_typographic_dash(word)) {
            return rte_fail(draft->error, RTE_EINVAL,
                            "%s begins with a typographic dash; type it again with -", word);
        } else if (in_flags && *word == '-') {
            rte_status status = read_flag(draft, word, words);
            if (status || only_prints(draft->options))
                return status;
        } else {
            in_flags = draft->options->action == RTE_ACTION_STATUS; /* that word is a job */
            rte_strings_add(&draft->app.argv, draft->pool, word);
        }
    }
    return draft->pool->failed ? rte_fail_memory(draft->error) : RTE_OK;
}

static void inherit_from_common(rte_draft *draft, rte_app *app)
{
    const rte_app *common = &draft->common;
    app->count = app->count ? app->count : common->count;
    app->hosts = app->hosts.count ? app->hosts : common->hosts;
    app->directory = app->directory ? app->directory : common->directory;
    app->path = app->path ? app->path : common->path;

    rte_strings own = app->env;
    app->env = (rte_strings){ 0 };
    rte_strings_append(&app->env, draft->pool, &common->env);
    rte_strings_append(&app->env, draft->pool, &own);
}

static rte_status fail_no_program(rte_draft *draft)
{
    if (draft->options->spec.app_count)
        return rte_fail(draft->error, RTE_EINVAL, "the options after program %zu name no program",
                        draft->options->spec.app_count);
    return rte_fail(draft->error, RTE_EINVAL, "no program to run; see --help");
}

static rte_status add_drafted_app(rte_draft *draft)
{
    rte_spec *spec = &draft->options->spec;
    const rte_app *app = &draft->app;
    if (app->argv.count == 0 && !needs_no_program(draft->options)) {
        /* A ":" at the end is harmless, and so is a line with flags for the whole job alone. */
        bool described = app->count || app->hosts.count || app->directory || app->path ||
                         app->env.count || app->clean_env != draft->common.clean_env;
        return described ? fail_no_program(draft) : RTE_OK;
    }
    if (app->argv.count && !*app->argv.items[0])
        return rte_fail(draft->error, RTE_EINVAL, "the program's name is an empty word");
    if (spec->app_count == RTE_MAX_RANKS)
        return rte_fail(draft->error, RTE_EINVAL, "a job can have at most %u programs",
                        RTE_MAX_RANKS);
    spec->apps = rte_pool_grow(draft->pool, spec->apps, spec->app_count, sizeof *app);
    if (!spec->apps)
        return rte_fail_memory(draft->error);
    spec->apps[spec->app_count++] = *app;
    return RTE_OK;
}

static void begin_next_app(rte_draft *draft)
{
    draft->app = (rte_app){ .clean_env = draft->common.clean_env };
    draft->leading = false;
}

/* Reads the programs that remain of a line. */
static rte_status read_programs(rte_draft *draft, unread_words *words)
{
    while (words->count && !only_prints(draft->options)) {
        begin_next_app(draft);
        if (read_program(draft, words) || (!only_prints(draft->options) && add_drafted_app(draft)))
            return draft->error->status;
    }
    return RTE_OK;
}

static rte_status read_app_line(rte_draft *draft, const char *line)
{
    rte_strings words = { 0 };
    if (rte_words_split(&words, line, draft->pool, draft->error))
        return draft->error->status;
    return read_programs(draft, &(unread_words){ words.items, words.count });
}

/* Unless the job has a list of its own, the first program's hosts serve the later ones too. */
static void share_first_hosts(rte_spec *spec, rte_app *first)
{
    if (spec->hosts.count == 0) {
        spec->hosts = first->hosts;
        first->hosts = (rte_host_list){ 0 };
    }
}

static rte_status read_app_text(rte_draft *draft, const char *name, const char *text)
{
    rte_lines lines = rte_lines_open(name, text, draft->pool);
    lines.keeps_hashes = true;
    for (const char *line; (line = rte_lines_next(&lines));)
        if (read_app_line(draft, line))
            return rte_lines_blame(&lines, draft->error);
    if (draft->options->spec.app_count == 0 && !only_prints(draft->options))
        return rte_fail(draft->error, RTE_EINVAL, "%s names no program", name);
    return RTE_OK;
}

static rte_status read_snapshot(rte_draft *draft)
{
#ifndef RTE_MINIMAL
    rte_manifest manifest;
    const char *text = draft->options->app_text = rte_restart_app_file(draft, &manifest);
    draft->colon_is_word = true;
    if (text && read_app_text(draft, "the snapshot's app file", text) == RTE_OK)
        return rte_restart_join_entries(draft, &manifest);
#endif
    return draft->pool->failed ? rte_fail_memory(draft->error) : draft->error->status;
}

/* What the command line said of one program holds for each of the file's. */
static rte_status read_app_file(rte_draft *draft)
{
    inherit_from_common(draft, &draft->app);
    draft->common = draft->app;
    const char *text;
    if (draft->options->restart
            ? read_snapshot(draft)
            : rte_text_load(draft->app_file, draft->pool, &text, draft->error) ||
                  read_app_text(draft, draft->app_file, text))
        return draft->error->status;
    rte_spec *spec = &draft->options->spec;
    if (spec->app_count)
        share_first_hosts(spec, spec->apps);
    return RTE_OK;
}

static void add_self(rte_draft *draft)
{
    const rte_options *options = draft->options;
    bool is_wanted = !options->restart && options->action != RTE_ACTION_STATUS &&
                     options->action != RTE_ACTION_SNAPSHOTS;
    for (char **word = draft->self; word && *word; word++)
        if (word > draft->self || is_wanted)
            rte_strings_add(&draft->app.argv, draft->pool, *word);
}

static rte_status read_command_line(rte_draft *draft, unread_words *words)
{
    rte_options *options = draft->options;
    rte_status status = read_program(draft, words);
    if (status || only_prints(options))
        return status;
    add_self(draft);
    const rte_recovery_spec *recovery = &options->spec.recovery;
    draft->needs_checkpoint_directory =
        recovery->keep != RTE_DEFAULT_SNAPSHOTS_KEPT || recovery->compression || recovery->signal;
    share_first_hosts(&options->spec, &draft->app);
    bool names_program = draft->app.argv.count || words->count;
    if (options->restart && (names_program || draft->app_file || needs_no_program(options)))
        return rte_fail(draft->error, RTE_EINVAL,
                        "--restart runs the snapshot's own command, and takes no other");
    if ((draft->app_file || options->restart) && !names_program)
        return read_app_file(draft);
    if (add_drafted_app(draft) || read_programs(draft, words))
        return draft->error->status;
    if (draft->app_file)
        return rte_fail(draft->error, RTE_EINVAL,
                        "name the programs in %s or on the command line, not both",
                        draft->app_file);
    return RTE_OK;
}

static rte_status read_timeout_variable(rte_draft *draft)
{
    const char *seconds = getenv("MPIEXEC_TIMEOUT");
    const rte_flag *flag = rte_flag_find("--timeout", strlen("--timeout"));
    if (seconds && *seconds && rte_flag_take(flag, draft, seconds))
        return rte_fail(draft->error, RTE_EINVAL, "MPIEXEC_TIMEOUT: %s", draft->error->text);
    return RTE_OK;
}

static rte_status preload_program(rte_draft *draft, const rte_app *app)
{
    rte_app here = *app; /* --wdir is for the hosts */
    const char *file = (here.directory = rte_draft_directory(draft))
                           ? rte_find_app(&here, getenv("PATH"), draft->pool)
                           : NULL;
    if (!file)
        return rte_fail(draft->error, RTE_EINVAL, "--preload-binary: %s: %s", app->argv.items[0],
                        strerror(errno));
    return rte_draft_preload(draft, file);
}

static rte_status finish_apps(rte_draft *draft)
{
    rte_spec *spec = &draft->options->spec;
    if (spec->app_count == 0)
        return fail_no_program(draft);
    bool wraps = spec->policy.ranks_per_pass != 0, has_own_directory = false;
    spec->hosts.wraps |= wraps;
    for (rte_app *app = spec->apps; app < spec->apps + spec->app_count; app++) {
        inherit_from_common(draft, app);
        app->hosts.wraps |= wraps;
        has_own_directory = has_own_directory || app->directory;
        if ((!app->directory && !(app->directory = rte_draft_directory(draft))) ||
            (spec->preloads_programs && app->argv.count && preload_program(draft, app)))
            return draft->error->status;
    }
    spec->works_in_preload = spec->preload_files.count && !has_own_directory;
    return RTE_OK;
}

static rte_status check_action(const rte_draft *draft)
{
    const rte_options *options = draft->options;
    rte_action action = options->action;
    bool of_standing =
        action == RTE_ACTION_SERVE || action == RTE_ACTION_ATTACH || action == RTE_ACTION_STOP;
    const rte_settings *settings = &options->settings;
    const char *refusal = NULL;
    if (options->topology && action != RTE_ACTION_DRY_RUN)
        refusal = "--topology goes only with --dry-run";
    else if (options->json && action != RTE_ACTION_DRY_RUN && action != RTE_ACTION_STATUS)
        refusal = "--json goes only with --dry-run or --status";
    else if (options->name && !of_standing)
        refusal = "--name goes only with --serve, --attach or --stop";
    else if (of_standing && action != RTE_ACTION_ATTACH && options->spec.apps->argv.count)
        refusal = "--serve and --stop take no program; run it with --attach";
    else if (action == RTE_ACTION_SNAPSHOTS && options->spec.apps->argv.count)
        refusal = "--snapshots takes one directory, and no program";
    else if (action != RTE_ACTION_RUN && action != RTE_ACTION_DRY_RUN && settings->tracing)
        refusal = "--trace and --verbose go only with a job that starts its own daemons";
    else if (action == RTE_ACTION_CHECK && options->spec.app_count > 1)
        refusal = "--check takes one program at a time";
    else if (of_standing &&
             (options->display_map || options->report_bindings || options->display_tree))
        refusal = "a placement cannot be shown on standing daemons";
    else if (action == RTE_ACTION_ATTACH &&
             (settings->agent.count || settings->daemon_path || settings->direct ||
              settings->launch_retries || settings->names_directory || options->emulated_hosts ||
              settings->host_timeout_ms != RTE_DEFAULT_HOST_TIMEOUT_MS))
        refusal = "how hosts are reached is chosen with --serve, not with --attach";
    return refusal ? rte_fail(draft->error, RTE_EINVAL, "%s", refusal) : RTE_OK;
}

static rte_status finish_recovery(rte_draft *draft)
{
    rte_options *options = draft->options;
    rte_recovery_spec *recovery = &options->spec.recovery;
    const char *refusal = NULL;
    if (options->restart && !options->app_text)
        refusal = "--restart goes on the command line, and takes no program";
    else if (recovery->max_restarts && options->spec.keep_going)
        refusal = "--max-restarts ends the other ranks when one fails, which --keep-going forbids";
    else if (!recovery->directory && draft->needs_checkpoint_directory)
        refusal = "say where the snapshots are to go, with --checkpoint-dir";
    else if (needs_no_program(options) && (recovery->directory || recovery->max_restarts))
        refusal = "checkpoints and restarts are for a job that runs";
    if (refusal)
        return rte_fail(draft->error, RTE_EINVAL, "%s", refusal);
    if (options->action == RTE_ACTION_DRY_RUN) /* it must not take the directory */
        *recovery = (rte_recovery_spec){ 0 };
#ifndef RTE_MINIMAL
    if (!recovery->directory)
        return RTE_OK;
    const char *compressor = rte_compression_name(recovery->compression);
    if (recovery->compression &&
        !rte_program_find(compressor, rte_path_or_default(getenv("PATH")), ".", draft->pool))
        return rte_fail(draft->error, RTE_EINVAL, "--checkpoint-compress: cannot find %s in PATH",
                        compressor);
    rte_record_command(draft);
    bool *has_list = &recovery->command.has_host_list;
    *has_list = options->spec.hosts.count || options->emulated_hosts ||
                options->spec.policy.rankfile_text || rte_has_allocation();
    for (size_t app = 0; app < options->spec.app_count; app++)
        *has_list = *has_list || options->spec.apps[app].hosts.count;
#endif
    return RTE_OK;
}

/* Joins what several flags had a share in, and checks the flags that depend on others. */
static rte_status finish_options(rte_draft *draft)
{
    rte_options *options = draft->options;
    rte_policy *policy = &options->spec.policy;
    if (draft->map_modifiers)
        policy->map_by = rte_pool_format(
            draft->pool, "%s%s", policy->map_by ? policy->map_by : "slot", draft->map_modifiers);

    if (draft->sequence.count && options->spec.app_count) {
        options->spec.hosts = draft->sequence;
        options->spec.apps[0].hosts = draft->common.hosts = (rte_host_list){ 0 };
    }

    rte_strings *agent = &options->settings.agent;
    if (draft->agent_options.count && agent->count == 0)
        rte_strings_add(agent, draft->pool, "ssh");
    rte_strings_append(agent, draft->pool, &draft->agent_options);

    options->settings.tracing = options->trace_file ? RTE_TRACE_RANKS
                                : options->verbose  ? RTE_TRACE_HOSTS
                                                    : RTE_TRACE_NOTHING;

    if (finish_apps(draft) || check_action(draft) || finish_recovery(draft))
        return draft->error->status;
    if (!starts_daemons(options))
        return RTE_OK;
    rte_status status = rte_options_take_allocation(options, draft->error);
    options->spec.hosts.wraps |= policy->ranks_per_pass != 0;
    return status;
}

rte_status rte_options_parse(rte_options *options, int argc, char **argv, rte_error *error)
{
    return rte_options_parse_self(options, argc, argv, NULL, error);
}

rte_status rte_options_parse_self(rte_options *options, int argc, char **argv, char **self,
                                  rte_error *error)
{
    *options = (rte_options){ .singleton = -1,
                              .spec.grace_ms = RTE_DEFAULT_GRACE_MS,
                              .spec.recovery.keep = RTE_DEFAULT_SNAPSHOTS_KEPT,
                              .settings.host_timeout_ms = RTE_DEFAULT_HOST_TIMEOUT_MS };
    rte_draft draft = {
        .options = options, .pool = &options->pool, .error = error, .leading = true, .self = self
    };
    unread_words words = { (const char *const *)argv, (size_t)argc };
    next_command_word(&words); /* our own name */

    rte_status status = read_timeout_variable(&draft);
    if (!status)
        status = read_command_line(&draft, &words);
    if (!status && !only_prints(options))
        status = finish_options(&draft);
    return options->pool.failed ? rte_fail_memory(error) : status;
}

int rte_options_count_leading(int argc, char **argv)
{
    rte_pool pool = { 0 };
    unread_words words = { (const char *const *)argv + 1, (size_t)RTE_MAX(argc - 1, 0) };
    int count = 0;
    for (const char *word; (word = next_command_word(&words));) {
        size_t length = strcspn(word, "=");
        const rte_flag *flag = *word == '-' ? rte_flag_find(word, length) : NULL;
        if (!flag || !flag->take || strstr(flag->names, "--help") ||
            strstr(flag->names, "--version") || (count == 0 && strstr(flag->names, "--verbose"))) {
            count += count > 0 && strcmp(word, "--") == 0;
            break;
        }
        if (*flag->operands)
            read_operands(flag, word[length] ? word + length + 1 : NULL, &words, &pool);
        count = argc - 1 - (int)words.count;
    }
    rte_pool_clear(&pool);
    return count;
}
