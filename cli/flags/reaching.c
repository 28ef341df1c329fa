/* reaching.c - flags: logging in to hosts, preparing them, and leaving daemons there. */
#include "cli/flags/values.h"

#include "cli/words.h"
#include "internal/base/system.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static rte_status take_agent(rte_draft *draft, const char *value)
{
    rte_strings *agent = &draft->options->settings.agent;
    *agent = (rte_strings){ 0 };
    if (rte_words_split(agent, value, draft->pool, draft->error))
        return draft->error->status;
    return agent->count ? RTE_OK : rte_flag_fail_expected(draft, "a command", value);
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
    return rte_flag_fail_expected(draft, "auto, none or all", value);
}

static rte_status take_host_timeout(rte_draft *draft, const char *value)
{
    if (rte_take_seconds(draft, value))
        return draft->error->status;
    return draft->options->settings.host_timeout_ms
               ? RTE_OK
               : rte_flag_fail_expected(draft, "more than 0", value);
}

#ifndef RTE_MINIMAL
static rte_status take_preload_files(rte_draft *draft, const char *value)
{
    rte_strings files = rte_flag_split(draft, value, ",");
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

/* clang-format off */
static const rte_flag reaching_flags[] = {
    { .help = "Reaching hosts" },
    { "--launch-agent", "CMD", "log in by CMD HOST COMMAND (default: ssh)", .take = take_agent },
    { "-launcher, -bootstrap", "ssh|rsh", "log in by that program", .take = take_agent_kind },
    { "-launcher-exec, -bootstrap-exec", "PATH", "log in by the program at PATH",
      .take = take_agent_path },
    { "--direct", "auto|none|all", "what may leave the agent for plain TCP", .take = take_direct },
    { "--host-timeout", "S", "give up on a host silent that long (default: 25)",
      .take = take_host_timeout, FLAG_FIELD(settings.host_timeout_ms) },
    { "--launch-retries", "N", "try a failed login N more times, a second apart",
      .take = rte_take_number, FLAG_FIELD(settings.launch_retries) },
    { "--remote-rterun", "PATH", "where rterun is on the other hosts; none is sent",
      FLAG_TEXT(settings.daemon_path) },
    { "--emulate", "N", "run N pretend hosts on this one", .take = rte_take_number, "at least 1",
      FLAG_FIELD(emulated_hosts) },

#ifndef RTE_MINIMAL
    { .help = "Preparing hosts" },
    { "--check", "", "try each host, and say what to mend",
      .take = rte_take_action, "--check" },
    { "--preload-binary, -s", "", "send the program to the hosts",
      FLAG_SWITCH(spec.preloads_programs) },
    { "--preload-files", "A,B", "send these files to the hosts", .take = take_preload_files },

    { .help = "Standing daemons" },
    { "--serve", "", "start the hosts' daemons and leave them up",
      .take = rte_take_action, "--serve" },
    { "--attach", "", "run the job on them", .take = rte_take_action, "--attach" },
    { "--stop", "", "end them", .take = rte_take_action, "--stop" },
    { "--name", "NAME", "tell several sets of them apart", FLAG_TEXT(name) },
    { "--share-names", "DIR", "share published names with launchers given this DIR",
      FLAG_TEXT(settings.names_directory) },
#else
    { "--check, --preload-binary, --preload-files, --serve, --attach, --stop, --name, "
      "--share-names", "",
      "this build leaves it out (RTE_MINIMAL)", FLAG_REFUSED },
#endif
    { .more = rte_recovery_flags }
};
/* clang-format on */

const rte_flag *rte_reaching_flags(void)
{
    return reaching_flags;
}
