/* flags.c - every flag of rterun: what it does, and at the end the table that names it.
 *
 * A new flag is one row. Memory comes from the options' pool, whose failure is checked once, when
 * the whole command line has been read.
 */
#include "cli/flags.h"

#include "cli/words.h"
#include "internal/hostlist.h"
#include "internal/manifest.h"
#include "internal/system.h"
#include "internal/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FLAG_SECONDS = 4000000 }; /* fits 32 bits as milliseconds */
enum { MAX_MODIFIER_BYTES = 1000 };

/* Values */

static rte_status fail_expected(rte_draft *draft, const char *expected, const char *value)
{
    return rte_fail(draft->error, RTE_EINVAL, "expected %s, not \"%s\"", expected, value);
}

static rte_status read_rank_count(rte_draft *draft, const char *value, uint32_t least,
                                  uint32_t *count)
{
    if (rte_parse_u32(value, RTE_MAX_RANKS, count) && *count >= least)
        return RTE_OK;
    return rte_fail(draft->error, RTE_EINVAL, "expected a whole number from %u to %u, not \"%s\"",
                    least, RTE_MAX_RANKS, value);
}

/* Not by strtod, which follows the locale. Rounds up, so that a tiny limit is still a limit. */
static bool read_milliseconds(const char *seconds, uint32_t *milliseconds)
{
    const char *digits = "0123456789";
    size_t whole = strspn(seconds, digits);
    const char *fraction = seconds + whole + (seconds[whole] == '.');
    size_t places = strspn(fraction, digits);
    if (whole + places == 0 || fraction[places])
        return false;
    uint64_t total = RTE_MIN(strtoull(seconds, NULL, 10), MAX_FLAG_SECONDS + 1ULL);
    for (size_t i = 0; i < 3; i++)
        total = total * 10 + (i < places ? (uint64_t)(fraction[i] - '0') : 0);
    total += places > 3 && strpbrk(fraction + 3, "123456789");
    *milliseconds = (uint32_t)total;
    return total <= MAX_FLAG_SECONDS * 1000ULL;
}

/* The fields between `separators`, trimmed. */
static rte_strings split_value(rte_draft *draft, const char *value, const char *separators)
{
    rte_strings fields = { 0 };
    char *rest = rte_pool_copy(draft->pool, value, strlen(value));
    while (rest)
        rte_strings_add(&fields, draft->pool, rte_text_field(&rest, separators));
    return fields;
}

const char *rte_draft_directory(rte_draft *draft)
{
    if (draft->directory)
        return draft->directory;
    /* This keeps the symbolic links in $PWD, which other hosts are likelier to share. */
    char *current = get_current_dir_name();
    if (current)
        draft->directory = rte_pool_copy(draft->pool, current, strlen(current));
    if (!draft->directory)
        rte_fail(draft->error, RTE_ESYSTEM, "cannot find the current directory: %s",
                 strerror(errno));
    free(current);
    return draft->directory;
}

const char *rte_draft_absolute(rte_draft *draft, const char *name)
{
    if (*name == '/')
        return name;
    if (!rte_draft_directory(draft))
        return NULL;
    const char *absolute = rte_pool_format(draft->pool, "%s/%s", draft->directory, name);
    if (!absolute)
        rte_fail_memory(draft->error);
    return absolute;
}

/* Takers that many rows share */

static void *flag_field(rte_draft *draft)
{
    return (char *)draft->options + draft->flag->field;
}

static rte_status take_nothing(rte_draft *draft, const char *value)
{
    (void)draft, (void)value;
    return RTE_OK;
}

static rte_status take_switch(rte_draft *draft, const char *value)
{
    (void)value;
    *(bool *)flag_field(draft) = true;
    return RTE_OK;
}

static rte_status set_text_once(rte_draft *draft, const char **text, const char *value)
{
    if (!value)
        return rte_fail_memory(draft->error);
    if (*text && strcmp(*text, value) != 0)
        return rte_fail(draft->error, RTE_EINVAL,
                        "\"%s\" contradicts the earlier \"%s\"; a job can have only one", value,
                        *text);
    *text = value;
    return RTE_OK;
}

static rte_status take_text(rte_draft *draft, const char *value)
{
    return set_text_once(draft, flag_field(draft), value);
}

static rte_status take_seconds(rte_draft *draft, const char *value)
{
    if (read_milliseconds(value, flag_field(draft)))
        return RTE_OK;
    return rte_fail(draft->error, RTE_EINVAL,
                    "expected seconds, such as 30 or 0.5, up to %d, not \"%s\"", MAX_FLAG_SECONDS,
                    value);
}

/* Open MPI 5 gathers flags into lists, as in --display map,bind. Each member has a row of its own,
 * under a name such as --display=map. */
static rte_status take_directives(rte_draft *draft, const char *value)
{
    const char *list_name = draft->flag->names;
    rte_strings directives = split_value(draft, value, ",");
    for (size_t i = 0; i < directives.count; i++) {
        const char *directive = directives.items[i];
        const char *operand = strchr(directive, '=');
        const char *name = rte_pool_format(draft->pool, "%s=%.*s", list_name,
                                           (int)strcspn(directive, "="), directive);
        if (!name)
            return rte_fail_memory(draft->error);
        const rte_flag *flag = rte_flag_find(name, strlen(name));
        if (!flag || !operand != !*flag->operands)
            return rte_fail(draft->error, RTE_EINVAL, "\"%s\" is not supported; see --help",
                            directive);
        if (rte_flag_take(flag, draft, operand ? operand + 1 : flag->value))
            return draft->error->status;
    }
    return RTE_OK;
}

static rte_status take_action(rte_draft *draft, const char *value)
{
    static const char *const actions[] = { [RTE_ACTION_RUN] = "",
                                           [RTE_ACTION_DRY_RUN] = "--dry-run",
                                           [RTE_ACTION_CHECK] = "--check",
                                           [RTE_ACTION_SERVE] = "--serve",
                                           [RTE_ACTION_ATTACH] = "--attach",
                                           [RTE_ACTION_STOP] = "--stop",
                                           [RTE_ACTION_STATUS] = "--status",
                                           [RTE_ACTION_SNAPSHOTS] = "--snapshots",
                                           [RTE_ACTION_HELP] = "--help",
                                           [RTE_ACTION_VERSION] = "--version" };
    rte_action earlier = draft->options->action, action = RTE_ACTION_RUN;
    while (strcmp(actions[action], value) != 0)
        action++;
    if (earlier != RTE_ACTION_RUN && earlier != action && action < RTE_ACTION_HELP)
        return rte_fail(draft->error, RTE_EINVAL, "does not go with %s", actions[earlier]);
    draft->options->action = action;
    return RTE_OK;
}

static rte_status take_number(rte_draft *draft, const char *value)
{
    uint32_t least = draft->flag->value ? 1 : 0;
    uint32_t *number = flag_field(draft);
    if (rte_parse_u32(value, RTE_MAX_HOSTS, number) && *number >= least)
        return RTE_OK;
    return rte_fail(draft->error, RTE_EINVAL, "expected a whole number from %u to %u, not \"%s\"",
                    least, RTE_MAX_HOSTS, value);
}

/* Programs */

static rte_status take_count(rte_draft *draft, const char *value)
{
    return read_rank_count(draft, value, 0, &draft->app.count);
}

static rte_status take_directory(rte_draft *draft, const char *value)
{
    draft->app.directory = rte_draft_absolute(draft, value);
    return draft->app.directory ? RTE_OK : draft->error->status;
}

static rte_status take_path(rte_draft *draft, const char *value)
{
    draft->app.path = value;
    return RTE_OK;
}

static rte_status take_app_file(rte_draft *draft, const char *value)
{
    if (draft->app_file)
        return rte_fail(draft->error, RTE_EINVAL, "a job can have only one app file");
    draft->app_file = value;
    return RTE_OK;
}

/* Hosts */

static rte_status load_host_file(rte_draft *draft, rte_host_list *list, const char *name)
{
    const char *text;
    if (rte_text_load(name, draft->pool, &text, draft->error))
        return draft->error->status;
    return rte_hostlist_parse_file(list, name, text, draft->pool, draft->error);
}

static rte_status take_hosts(rte_draft *draft, const char *value)
{
    return rte_hostlist_parse_option(&draft->app.hosts, value, draft->pool, draft->error);
}

static rte_status take_host_file(rte_draft *draft, const char *value)
{
    rte_host_list *list = draft->leading ? &draft->options->spec.hosts : &draft->app.hosts;
    return load_host_file(draft, list, value);
}

static rte_status take_hydra_hosts(rte_draft *draft, const char *value)
{
    draft->options->spec.hosts.wraps = true;
    return rte_hostlist_parse_option(&draft->options->spec.hosts, value, draft->pool, draft->error);
}

static rte_status take_hydra_host_file(rte_draft *draft, const char *value)
{
    draft->options->spec.hosts.wraps = true;
    return load_host_file(draft, &draft->options->spec.hosts, value);
}

static rte_status take_ranks_per_pass(rte_draft *draft, const char *value)
{
    return read_rank_count(draft, value, 1, &draft->options->spec.policy.ranks_per_pass);
}

/* Placement */

static rte_status take_map_modifier(rte_draft *draft, const char *value)
{
    const char *earlier = draft->map_modifiers ? draft->map_modifiers : "";
    if (strlen(earlier) > MAX_MODIFIER_BYTES)
        return rte_fail(draft->error, RTE_EINVAL, "there are too many modifiers");
    draft->map_modifiers = rte_pool_format(draft->pool, "%s:%s", earlier, value);
    return RTE_OK;
}

static rte_status take_rankfile(rte_draft *draft, const char *value)
{
    rte_policy *policy = &draft->options->spec.policy;
    if (set_text_once(draft, &policy->map_by, "rankfile") ||
        set_text_once(draft, &policy->rankfile_name, value))
        return draft->error->status;
    return rte_text_load(value, draft->pool, &policy->rankfile_text, draft->error);
}

static rte_status take_map_file(rte_draft *draft, const char *method, const char *name)
{
    if (strcasecmp(method, "rankfile") == 0)
        return take_rankfile(draft, name);
    if (strcasecmp(method, "seq") != 0)
        return rte_fail(draft->error, RTE_EINVAL, "file= goes only with rankfile and seq");
    if (set_text_once(draft, &draft->options->spec.policy.map_by, "seq"))
        return draft->error->status;
    draft->sequence = (rte_host_list){ 0 };
    return load_host_file(draft, &draft->sequence, name);
}

/* The mapper reads the value, except for a file= in it and modifiers that stand alone. */
static rte_status take_map_by(rte_draft *draft, const char *value)
{
    if (*value == ':')
        return take_map_modifier(draft, value + 1);
    if (!strcasestr(value, ":file="))
        return set_text_once(draft, &draft->options->spec.policy.map_by, value);
    rte_strings fields = split_value(draft, value, ":");
    rte_status status = RTE_OK;
    for (size_t i = 1; i < fields.count && !status; i++) {
        const char *field = fields.items[i];
        size_t key = strlen("file=");
        status = strncasecmp(field, "file=", key) == 0
                     ? take_map_file(draft, fields.items[0], field + key)
                     : take_map_modifier(draft, field);
    }
    return status;
}

/* The row's value is the object. */
static rte_status take_ranks_per_object(rte_draft *draft, const char *value)
{
    uint32_t count;
    if (read_rank_count(draft, value, 1, &count))
        return draft->error->status;
    return set_text_once(draft, &draft->options->spec.policy.map_by,
                         rte_pool_format(draft->pool, "ppr:%u:%s", count, draft->flag->value));
}

static rte_status take_cpus_per_rank(rte_draft *draft, const char *value)
{
    uint32_t count;
    if (read_rank_count(draft, value, 1, &count))
        return draft->error->status;
    const char *modifier = rte_pool_format(draft->pool, "PE=%u", count);
    return modifier ? take_map_modifier(draft, modifier) : rte_fail_memory(draft->error);
}

#ifndef RTE_MINIMAL
static rte_status take_device_file(rte_draft *draft, const char *value)
{
    const char *text;
    if (rte_text_load(value, draft->pool, &text, draft->error))
        return draft->error->status;
    rte_strings_add(&draft->options->spec.policy.device_files, draft->pool, value);
    rte_strings_add(&draft->options->spec.policy.device_files, draft->pool, text);
    return RTE_OK;
}

static rte_status take_preload_files(rte_draft *draft, const char *value)
{
    rte_strings files = split_value(draft, value, ",");
    if (access(value, F_OK) == 0) /* its commas are its own */
        return rte_draft_preload(draft, value);
    for (size_t i = 0; i < files.count; i++)
        if (*files.items[i] && rte_draft_preload(draft, files.items[i]))
            return draft->error->status;
    return RTE_OK;
}
#endif

rte_status rte_draft_preload(rte_draft *draft, const char *file)
{
    const char *path = rte_draft_absolute(draft, file);
    if (!path)
        return draft->error->status;
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return rte_fail(draft->error, RTE_EINVAL, "%s: %s", file, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return rte_fail(draft->error, RTE_EINVAL, "%s is not a plain file", file);
    rte_strings *files = &draft->options->spec.preload_files;
    for (size_t i = 0; i < files->count; i++) {
        if (strcmp(rte_base_name(files->items[i]), rte_base_name(path)) != 0)
            continue;
        if (rte_is_same_path(files->items[i], path))
            return RTE_OK;
        return rte_fail(draft->error, RTE_EINVAL, "%s and %s would arrive under one name",
                        files->items[i], path);
    }
    rte_strings_add(files, draft->pool, path);
    return RTE_OK;
}

/* Environment */

/* Hydra's flags come in pairs, such as -env and -genv. The second has the value "job". */
static bool flag_is_for_job(const rte_draft *draft)
{
    return draft->flag->value != NULL;
}

static rte_strings *flag_variables(rte_draft *draft, bool for_job)
{
    return for_job ? &draft->common.env : &draft->app.env;
}

static rte_status add_assignment(rte_draft *draft, rte_strings *env, const char *assignment)
{
    if (*assignment == '=')
        return fail_expected(draft, "NAME=VALUE", assignment);
    rte_strings_add(env, draft->pool, assignment);
    return RTE_OK;
}

/* Adds those of our own variables whose names match a glob. It is no error if none does: scripts
 * pass -x LD_LIBRARY_PATH whether or not that is set. */
static void add_own_variables(rte_draft *draft, rte_strings *env, const char *glob)
{
    for (char **variable = environ; variable && *variable; variable++) {
        const char *name = rte_pool_copy(draft->pool, *variable, strcspn(*variable, "="));
        if (name && fnmatch(glob, name, 0) == 0)
            rte_strings_add(env, draft->pool, *variable);
    }
}

static rte_status take_export(rte_draft *draft, const char *value)
{
    rte_strings *env = flag_variables(draft, draft->leading);
    if (strchr(value, '='))
        return add_assignment(draft, env, value);
    add_own_variables(draft, env, value);
    return RTE_OK;
}

static rte_status take_variable(rte_draft *draft, const char *value)
{
    return add_assignment(draft, flag_variables(draft, flag_is_for_job(draft)), value);
}

static void set_clean_env(rte_draft *draft, bool clean)
{
    draft->app.clean_env = clean;
    if (!flag_is_for_job(draft))
        return;
    draft->common.clean_env = clean;
    for (size_t i = 0; i < draft->options->spec.app_count; i++)
        draft->options->spec.apps[i].clean_env = clean;
}

static rte_status take_no_variables(rte_draft *draft, const char *value)
{
    (void)value;
    set_clean_env(draft, true);
    return RTE_OK;
}

static rte_status take_all_variables(rte_draft *draft, const char *value)
{
    (void)value;
    set_clean_env(draft, false);
    return RTE_OK;
}

static rte_status take_variable_list(rte_draft *draft, const char *value)
{
    rte_strings names = split_value(draft, value, ",");
    for (size_t i = 0; i < names.count; i++)
        add_own_variables(draft, flag_variables(draft, flag_is_for_job(draft)), names.items[i]);
    set_clean_env(draft, true);
    return RTE_OK;
}

/* The row's value lists the variables by which MPI libraries learn of the setting. */
static rte_status take_library_setting(rte_draft *draft, const char *value)
{
    rte_strings names = split_value(draft, draft->flag->value, " ");
    for (size_t i = 0; i < names.count; i++)
        rte_strings_add(&draft->common.env, draft->pool,
                        rte_pool_format(draft->pool, "%s=%s", names.items[i], value));
    return RTE_OK;
}

/* Input and output */

static rte_status take_stdin(rte_draft *draft, const char *value)
{
    uint32_t *rank = &draft->options->spec.stdin_rank;
    if (strcmp(value, "all") == 0)
        *rank = RTE_STDIN_ALL;
    else if (strcmp(value, "none") == 0)
        *rank = RTE_NONE;
    else if (!rte_parse_u32(value, RTE_MAX_RANKS - 1, rank))
        return fail_expected(draft, "a rank, all or none", value);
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
        return set_text_once(draft, file, rte_pool_format(draft->pool, "%s%s", stem, suffix));
    if (!rte_draft_directory(draft))
        return draft->error->status;
    const char *current = literal_pattern(draft->pool, draft->directory);
    return set_text_once(draft, file,
                         current ? rte_pool_format(draft->pool, "%s/%s%s", current, stem, suffix)
                                 : NULL);
}

static rte_status take_output_pattern(rte_draft *draft, const char *value)
{
    for (const char *mark = strchr(value, '%'); mark; mark = strchr(mark + 2, '%'))
        if (!mark[1] || !strchr("rhgp%", mark[1]))
            return fail_expected(draft, "only %r, %h, %g, %p and %% in a pattern", value);
    return set_output_file(draft, flag_field(draft), value, "");
}

/* The row's value holds the suffixes for stdout and stderr. */
static rte_status take_output_stem(rte_draft *draft, const char *value)
{
    rte_strings suffixes = split_value(draft, draft->flag->value, " ");
    const char *stem = literal_pattern(draft->pool, value);
    rte_status status = RTE_OK;
    for (size_t i = 0; i < suffixes.count && !status; i++)
        status =
            set_output_file(draft, &draft->options->spec.output_files[i], stem, suffixes.items[i]);
    return status;
}

/* Reaching hosts */

static rte_status take_agent(rte_draft *draft, const char *value)
{
    rte_strings *agent = &draft->options->settings.agent;
    *agent = (rte_strings){ 0 };
    if (rte_words_split(agent, value, draft->pool, draft->error))
        return draft->error->status;
    return agent->count ? RTE_OK : fail_expected(draft, "a command", value);
}

static rte_status take_agent_path(rte_draft *draft, const char *value)
{
    draft->options->settings.agent = (rte_strings){ 0 };
    rte_strings_add(&draft->options->settings.agent, draft->pool, value);
    return RTE_OK;
}

/* Hydra names the kind of agent, which -launcher-exec overrides wherever it stands. */
static rte_status take_agent_kind(rte_draft *draft, const char *value)
{
    if (strcmp(value, "ssh") != 0 && strcmp(value, "rsh") != 0)
        return rte_fail(draft->error, RTE_EINVAL,
                        "\"%s\" is not supported; use ssh, rsh or --launch-agent", value);
    if (draft->options->settings.agent.count || strcmp(value, "ssh") == 0)
        return RTE_OK;
    return take_agent_path(draft, value);
}

static rte_status take_mca_oversubscribe(rte_draft *draft, const char *setting)
{
    static const char *const words[] = { "0", "1", "false", "true", "no", "yes" };
    for (size_t i = 0; i < RTE_COUNT(words); i++) {
        if (strcasecmp(setting, words[i]) == 0) {
            draft->options->spec.policy.oversubscribe |= i % 2 == 1;
            return RTE_OK;
        }
    }
    return fail_expected(draft, "0 or 1", setting);
}

/* The row's value is the prefix of the variable. Some parameters are for the launcher instead. */
static rte_status take_mca(rte_draft *draft, const char *value)
{
    const char *setting = strchr(value, '=') + 1;
    if (*value == '=')
        return fail_expected(draft, "NAME VALUE", value);
    if (rte_starts_with(value, "plm_rsh_agent=") || rte_starts_with(value, "plm_ssh_agent="))
        return take_agent(draft, setting);
    if (rte_starts_with(value, "plm_rsh_args=") || rte_starts_with(value, "plm_ssh_args="))
        return rte_words_split(&draft->agent_options, setting, draft->pool, draft->error);
    if (rte_starts_with(value, "orte_default_hostfile="))
        return load_host_file(draft, &draft->options->spec.hosts, setting);
    if (rte_starts_with(value, "rmaps_base_mapping_policy="))
        return take_map_by(draft, setting);
    if (rte_starts_with(value, "hwloc_base_binding_policy="))
        return set_text_once(draft, &draft->options->spec.policy.bind_to, setting);
    if (rte_starts_with(value, "rmaps_base_oversubscribe="))
        return take_mca_oversubscribe(draft, setting);
    if (!draft->flag->value)
        return rte_fail(draft->error, RTE_EINVAL, "%.*s is not supported: there is no PRRTE here",
                        (int)(setting - value - 1), value);
    rte_strings_add(flag_variables(draft, draft->leading), draft->pool,
                    rte_pool_format(draft->pool, "%s%s", draft->flag->value, value));
    return RTE_OK;
}

static rte_status take_direct(rte_draft *draft, const char *value)
{
    static const char *const modes[] = {
        [RTE_DIRECT_AUTO] = "auto", [RTE_DIRECT_NONE] = "none", [RTE_DIRECT_ALL] = "all"
    };
    for (size_t i = 0; i < RTE_COUNT(modes); i++) {
        if (strcmp(value, modes[i]) == 0) {
            draft->options->settings.direct = (rte_direct)i;
            return RTE_OK;
        }
    }
    return fail_expected(draft, "auto, none or all", value);
}

static rte_status take_host_timeout(rte_draft *draft, const char *value)
{
    if (take_seconds(draft, value))
        return draft->error->status;
    return draft->options->settings.host_timeout_ms ? RTE_OK
                                                    : fail_expected(draft, "more than 0", value);
}

/* Checkpoints */

#ifndef RTE_MINIMAL
static rte_status take_checkpoint_directory(rte_draft *draft, const char *value)
{
    const char *directory = rte_draft_absolute(draft, value);
    return directory ? take_text(draft, directory) : draft->error->status;
}

static rte_status take_compression(rte_draft *draft, const char *value)
{
    return rte_compression_parse(value, &draft->options->spec.recovery.compression)
               ? RTE_OK
               : fail_expected(draft, "gzip, zstd or none", value);
}

static rte_status take_checkpoint_signal(rte_draft *draft, const char *value)
{
    const char *name = value + (strncasecmp(value, "SIG", 3) == 0 ? 3 : 0);
    if (strcasecmp(name, "USR1") != 0 && strcasecmp(name, "USR2") != 0)
        return fail_expected(draft, "USR1 or USR2", value);
    draft->options->spec.recovery.signal = name[3] == '1' ? "SIGUSR1" : "SIGUSR2";
    return RTE_OK;
}

static rte_status take_snapshots(rte_draft *draft, const char *value)
{
    return take_action(draft, "--snapshots") ? draft->error->status : take_text(draft, value);
}
#endif

/* The table */

#define FLAG_FIELD(member) .field = offsetof(rte_options, member)
#define FLAG_SWITCH(member) .take = take_switch, FLAG_FIELD(member)
#define FLAG_TEXT(member) .take = take_text, FLAG_FIELD(member)
#define FLAG_SECONDS(member) .take = take_seconds, FLAG_FIELD(member)
#define FLAG_REFUSED .take = NULL

/* clang-format off */
static const rte_flag flag_table[] = {
    { .help = "Programs" },
    { "-n, -np, -c", "N", "run N ranks (default: one per slot)", .take = take_count },
    { "--wdir, --wd", "DIR", "start in DIR (default: the current directory)",
      .take = take_directory },
    { "--path", "DIRS", "look for the program in DIRS before PATH", .take = take_path },
    { "--app, -configfile", "FILE", "read the programs from FILE, one a line",
      .take = take_app_file },

    { .help = "Hosts" },
    { "--host, -H", "LIST", "run on these hosts, as in a,b:4,n[01-16]", .take = take_hosts },
    { "--hostfile, --machinefile", "FILE", "run on the hosts in FILE", .take = take_host_file },
    { "--oversubscribe", "", "allow more ranks than slots",
      FLAG_SWITCH(spec.policy.oversubscribe) },
    { "-hosts, -hostlist", "LIST", "go round and round these hosts, as Hydra does",
      .take = take_hydra_hosts },
    { "-f", "FILE", "go round and round the hosts in FILE", .take = take_hydra_host_file },
    { "-ppn", "N", "go round the hosts, N ranks at a time", .take = take_ranks_per_pass },

    { .help = "Placement" },
    { "--map-by", "HOW", "slot, node, core, numa, package, ppr:N:OBJECT, ...",
      .take = take_map_by },
    { "--rank-by", "HOW", "slot, node, fill or span", FLAG_TEXT(spec.policy.rank_by) },
    { "--bind-to", "OBJECT", "none, hwthread, core, numa, package, ...",
      FLAG_TEXT(spec.policy.bind_to) },
    { "--rankfile, -rf", "FILE", "place each rank as FILE says", .take = take_rankfile },
    { "-N, --npernode", "N", "run N ranks on each host", .take = take_ranks_per_object, "node" },
    { "--npersocket", "N", "run N ranks on each package",
      .take = take_ranks_per_object, "package" },
    { "--cpus-per-proc, --cpus-per-rank", "N", "bind each rank to N cores",
      .take = take_cpus_per_rank },
    { "--use-hwthread-cpus", "", "count hardware threads as cores",
      .take = take_map_modifier, "HWTCPUS" },
    { "--nolocal, -skip-launch-node", "", "run no rank on this host",
      .take = take_map_modifier, "NOLOCAL" },
    { "--nooversubscribe", "", "never run more ranks than slots",
      .take = take_map_modifier, "NOOVERSUBSCRIBE" },
    { "--pernode", "", "--map-by ppr:1:node", .take = take_map_by, "ppr:1:node" },
    { "--bynode", "", "--map-by node", .take = take_map_by, "node" },
    { "--byslot", "", "--map-by slot", .take = take_map_by, "slot" },
    { "--bind-to-core", "", "--bind-to core", .take = take_text, "core",
      FLAG_FIELD(spec.policy.bind_to) },
    { "--bind-to-socket", "", "--bind-to package", .take = take_text, "package",
      FLAG_FIELD(spec.policy.bind_to) },
#ifndef RTE_MINIMAL
    { "--device-params", "FILE", "give each rank a NIC, with parameters from FILE",
      .take = take_device_file },
#else
    { "--device-params", "", "this build leaves it out (RTE_MINIMAL)", FLAG_REFUSED },
#endif

    { .help = "Seeing the placement" },
    { "--display-map, --display=map", "", "draw the hosts and their ranks",
      FLAG_SWITCH(display_map) },
    { "--report-bindings, --display=bind, --display=bindings", "", "draw each rank's cores",
      FLAG_SWITCH(report_bindings) },
    { "--display-tree", "", "draw the routing tree", FLAG_SWITCH(display_tree) },
    { "--dry-run, --do-not-launch, --runtime-options=donotlaunch", "",
      "print the placement and start no rank", .take = take_action, "--dry-run" },
    { "--topology", "SYNTHETIC|FILE.xml", "with --dry-run: imagine this on every host",
      FLAG_TEXT(topology) },
    { "--json", "", "with --dry-run or --status: print JSON", FLAG_SWITCH(json) },

    { .help = "Environment" },
    { "-x", "NAME[=VALUE]", "set a variable, or pass ours on", .take = take_export },
    { "-genv", RTE_FLAG_PAIR, "set a variable for every program", .take = take_variable, "job" },
    { "-genvlist", "NAMES", "pass on only these variables", .take = take_variable_list, "job" },
    { "-genvnone", "", "pass on no variables", .take = take_no_variables, "job" },
    { "-genvall", "", "pass on all variables (the default)", .take = take_all_variables, "job" },
    { "-env", RTE_FLAG_PAIR, "-genv for one program", .take = take_variable },
    { "-envlist", "NAMES", "-genvlist for one program", .take = take_variable_list },
    { "-envnone", "", "-genvnone for one program", .take = take_no_variables },
    { "-envall", "", "-genvall for one program", .take = take_all_variables },
    { "--mca, --gmca, --omca", RTE_FLAG_PAIR, "set OMPI_MCA_NAME", .take = take_mca, "OMPI_MCA_" },
    { "--pmixmca", RTE_FLAG_PAIR, "set PMIX_MCA_NAME", .take = take_mca, "PMIX_MCA_" },
    { "-iface", "NAME", "ask the MPI library to use this TCP interface",
      .take = take_library_setting,
      "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE OMPI_MCA_btl_tcp_if_include" },
    { "--initial-errhandler", "NAME", "ask Open MPI for this error handler",
      .take = take_library_setting, "OMPI_MCA_mpi_initial_errhandler" },
    { "--memory-alloc-kinds", "KINDS", "ask the MPI library for these kinds of memory",
      .take = take_library_setting, "OMPI_MCA_mpi_memory_alloc_kinds" },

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
    { "-outfile-pattern, -outfile", "PATTERN", "write stdout to a file; %r is the rank, %h the host",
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

    { .help = "Reaching hosts" },
    { "--launch-agent", "CMD", "log in by CMD HOST COMMAND (default: ssh)", .take = take_agent },
    { "-launcher, -bootstrap", "ssh|rsh", "log in by that program", .take = take_agent_kind },
    { "-launcher-exec, -bootstrap-exec", "PATH", "log in by the program at PATH",
      .take = take_agent_path },
    { "--prtemca", RTE_FLAG_PAIR, "plm_ssh_agent CMD, or plm_ssh_args WORDS", .take = take_mca },
    { "--direct", "auto|none|all", "what may leave the agent for plain TCP", .take = take_direct },
    { "--host-timeout", "S", "give up on a host silent that long (default: 25)",
      .take = take_host_timeout, FLAG_FIELD(settings.host_timeout_ms) },
    { "--launch-retries", "N", "try a failed login N more times, a second apart",
      .take = take_number, FLAG_FIELD(settings.launch_retries) },
    { "--remote-rterun", "PATH", "where rterun is on the other hosts; none is sent",
      FLAG_TEXT(settings.daemon_path) },
    { "--emulate", "N", "run N pretend hosts on this one", .take = take_number, "at least 1",
      FLAG_FIELD(emulated_hosts) },

#ifndef RTE_MINIMAL
    { .help = "Preparing hosts" },
    { "--check", "", "try each host, and say what to mend", .take = take_action, "--check" },
    { "--preload-binary, -s", "", "send the program to the hosts", FLAG_SWITCH(spec.preloads_programs) },
    { "--preload-files", "A,B", "send these files to the hosts", .take = take_preload_files },

    { .help = "Checkpoints" },
    { "--checkpoint-dir", "DIR", "keep the job's snapshots in DIR, on this host",
      .take = take_checkpoint_directory, FLAG_FIELD(spec.recovery.directory) },
    { "--checkpoint-keep", "N", "keep the last N of them (default: 2)",
      .take = take_number, "at least 1", FLAG_FIELD(spec.recovery.keep) },
    { "--checkpoint-compress", "gzip|zstd", "compress them with that program",
      .take = take_compression },
    { "--checkpoint-signal", "USR1|USR2", "let that signal ask the ranks for a checkpoint",
      .take = take_checkpoint_signal },
    { "--max-restarts", "N", "start again after a failure, up to N times",
      .take = take_number, FLAG_FIELD(spec.recovery.max_restarts) },
    { "--restart", "DIR[:SEQ]", "go on from the newest snapshot in DIR, or from SEQ",
      FLAG_TEXT(restart) },
    { "--snapshots", "DIR", "list and check the snapshots in DIR",
      .take = take_snapshots, FLAG_FIELD(snapshots) },

    { .help = "Seeing inside" },
    { "--status", "", "list your running jobs; with a job after it, show its ranks",
      .take = take_action, "--status" },
    { "--trace", "FILE", "write a timeline that Perfetto opens", FLAG_TEXT(trace_file) },
    { "--verbose, -v", "", "tell of logins, starts and exits as they happen", FLAG_SWITCH(verbose) },

    { .help = "Standing daemons" },
    { "--serve", "", "start the hosts' daemons and leave them up", .take = take_action, "--serve" },
    { "--attach", "", "run the job on them", .take = take_action, "--attach" },
    { "--stop", "", "end them", .take = take_action, "--stop" },
    { "--name", "NAME", "tell several sets of them apart", FLAG_TEXT(name) },
    { "--share-names", "DIR", "share published names with launchers given this DIR",
      FLAG_TEXT(settings.names_directory) },
#else
    { "--check, --preload-binary, --preload-files, --serve, --attach, --stop, --name, --share-names, "
      "--checkpoint-dir, --checkpoint-keep, --checkpoint-compress, --checkpoint-signal, --max-restarts, "
      "--restart, --snapshots, --status, --trace, --verbose, -v", "",
      "this build leaves it out (RTE_MINIMAL)", FLAG_REFUSED },
#endif

    { .help = "Other" },
    { "--display", "A,B", "short for --display=A --display=B", .take = take_directives },
    { "--output", "A,B", "likewise", .take = take_directives },
    { "--runtime-options", "A,B", "likewise", .take = take_directives },
    { "--with-ft", "A", "likewise", .take = take_directives },
    { "--allow-run-as-root, --quiet, -q, -disable-x", "", "accepted: these are the defaults",
      .take = take_nothing },
    { "--help, -h", "", "print this text", .take = take_action, "--help" },
    { "--version, -V, -info", "", "print the version", .take = take_action, "--version" },

    { "-soft", "", "give the exact count with -n", FLAG_REFUSED },
    { "-arch", "", "choose the hosts with --host", FLAG_REFUSED },
    { "-file", "", "list the programs in a file for --app", FLAG_REFUSED },
    { "--prefix", "", "name the hosts' rterun with --remote-rterun", FLAG_REFUSED },
    { "--cpu-set, --cpu-list", "", "start rterun under taskset, or use --rankfile", FLAG_REFUSED },
    { "-membind", "", "start the program under numactl", FLAG_REFUSED },
    { "-prepend-pattern, --xml", "", "label lines with -l or --tag-output", FLAG_REFUSED },
    { "-enable-x, --xterm", "", "pass a display that every host can reach with -x DISPLAY",
      FLAG_REFUSED },
    { "--tune, --am", "", "give each parameter with --mca", FLAG_REFUSED },
    { "-pmi-port", "", "ranks reach PMI through PMI_FD", FLAG_REFUSED },
    { "-usize", "", "the universe is the slots of the hosts", FLAG_REFUSED },
    { "-print-all-exitcodes", "", "the first failure is reported, with its rank", FLAG_REFUSED },
    { "-rmk, -demux, -topolib", "", "there are no components to choose from", FLAG_REFUSED },
    { 0 }
};
/* clang-format on */

const rte_flag *rte_flags(void)
{
    return flag_table;
}

rte_status rte_flag_take(const rte_flag *flag, rte_draft *draft, const char *value)
{
    if (*flag->operands && !*value)
        return rte_fail(draft->error, RTE_EINVAL, "expected %s, not an empty word", flag->operands);
    draft->flag = flag;
    return flag->take(draft, value);
}
