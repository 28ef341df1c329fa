/* programs.c - flags: which programs run, and with which variables. */
#include "cli/flags/values.h"

#include "cli/words.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static rte_status take_count(rte_draft *draft, const char *value)
{
    return rte_flag_read_count(draft, value, 0, &draft->app.count);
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
        return rte_flag_fail_expected(draft, "NAME=VALUE", assignment);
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
    rte_strings names = rte_flag_split(draft, value, ",");
    for (size_t i = 0; i < names.count; i++)
        add_own_variables(draft, flag_variables(draft, flag_is_for_job(draft)), names.items[i]);
    set_clean_env(draft, true);
    return RTE_OK;
}

/* The row's value lists the variables by which MPI libraries learn of the setting. */
static rte_status take_library_setting(rte_draft *draft, const char *value)
{
    rte_strings names = rte_flag_split(draft, draft->flag->value, " ");
    for (size_t i = 0; i < names.count; i++)
        rte_strings_add(&draft->common.env, draft->pool,
                        rte_pool_format(draft->pool, "%s=%s", names.items[i], value));
    return RTE_OK;
}

/* Open MPI's parameters */

static rte_status take_mca_oversubscribe(rte_draft *draft, const char *setting)
{
    static const char *const words[] = { "0", "1", "false", "true", "no", "yes" };
    for (size_t i = 0; i < RTE_COUNT(words); i++) {
        if (strcasecmp(setting, words[i]) == 0) {
            draft->options->spec.policy.oversubscribe |= i % 2 == 1;
            return RTE_OK;
        }
    }
    return rte_flag_fail_expected(draft, "0 or 1", setting);
}

static rte_status take_as_flag(rte_draft *draft, const char *name, const char *value)
{
    return rte_flag_take(rte_flag_find(name, strlen(name)), draft, value);
}

/* The row's value is the prefix of the variable. Some parameters are for the launcher instead. */
static rte_status take_mca(rte_draft *draft, const char *value)
{
    const char *setting = strchr(value, '=') + 1;
    if (*value == '=')
        return rte_flag_fail_expected(draft, "NAME VALUE", value);
    if (rte_starts_with(value, "plm_rsh_agent=") || rte_starts_with(value, "plm_ssh_agent="))
        return take_as_flag(draft, "--launch-agent", setting);
    if (rte_starts_with(value, "plm_rsh_args=") || rte_starts_with(value, "plm_ssh_args="))
        return rte_words_split(&draft->agent_options, setting, draft->pool, draft->error);
    if (rte_starts_with(value, "orte_default_hostfile="))
        return rte_flag_load_hosts(draft, &draft->options->spec.hosts, setting);
    if (rte_starts_with(value, "rmaps_base_mapping_policy="))
        return take_as_flag(draft, "--map-by", setting);
    if (rte_starts_with(value, "hwloc_base_binding_policy="))
        return take_as_flag(draft, "--bind-to", setting);
    if (rte_starts_with(value, "rmaps_base_oversubscribe="))
        return take_mca_oversubscribe(draft, setting);
    if (!draft->flag->value)
        return rte_fail(draft->error, RTE_EINVAL, "%.*s is not supported: there is no PRRTE here",
                        (int)(setting - value - 1), value);
    rte_strings_add(flag_variables(draft, draft->leading), draft->pool,
                    rte_pool_format(draft->pool, "%s%s", draft->flag->value, value));
    return RTE_OK;
}

/* clang-format off */
static const rte_flag programs_flags[] = {
    { .help = "Programs" },
    { "-n, -np, -c", "N", "run N ranks (default: one per slot)", .take = take_count },
    { "--wdir, --wd", "DIR", "start in DIR (default: the current directory)",
      .take = take_directory },
    { "--path", "DIRS", "look for the program in DIRS before PATH", .take = take_path },
    { "--app, -configfile", "FILE", "read the programs from FILE, one a line",
      .take = take_app_file },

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
    { "--prtemca", RTE_FLAG_PAIR, "plm_ssh_agent CMD, or plm_ssh_args WORDS", .take = take_mca },
    { "-iface", "NAME", "ask the MPI library to use this TCP interface",
      .take = take_library_setting,
      "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE OMPI_MCA_btl_tcp_if_include" },
    { "--initial-errhandler", "NAME", "ask Open MPI for this error handler",
      .take = take_library_setting, "OMPI_MCA_mpi_initial_errhandler" },
    { "--memory-alloc-kinds", "KINDS", "ask the MPI library for these kinds of memory",
      .take = take_library_setting, "OMPI_MCA_mpi_memory_alloc_kinds" },
    { .more = rte_placement_flags }
};
/* clang-format on */

const rte_flag *rte_programs_flags(void)
{
    return programs_flags;
}
