/* allocation.c - hosts that the command line does not name: a scheduler's, or pretend ones. */
#include "cli/allocation.h"

#include "internal/base/text.h"
#include "internal/placement/hostlist.h"

#include <stdlib.h>
#include <string.h>

/* An agent is called with HOST and COMMAND, which a script of sh -c has as $0 and $1. */
static void set_agent_script(rte_options *options, const char *script)
{
    const char *words[] = { "/bin/sh", "-c", script };
    for (size_t i = 0; i < RTE_COUNT(words); i++)
        rte_strings_add(&options->settings.agent, &options->pool, words[i]);
}

static rte_status emulate_hosts(rte_options *options, rte_error *error)
{
    if (options->settings.agent.count)
        return rte_fail(error, RTE_EINVAL,
                        "--emulate needs no launch agent; give one or the other");
    /* Daemons listen where sshd says that they were reached, and these need no network. */
    set_agent_script(
        options,
        "unset SLURM_STEP_ID; export SSH_CONNECTION='127.0.0.1 0 127.0.0.1 0'; eval \"$1\"");
    if (options->spec.hosts.count)
        return RTE_OK;
    const char *hosts = rte_pool_format(&options->pool, "host[1-%u]", options->emulated_hosts);
    return hosts ? rte_hostlist_parse_file(&options->spec.hosts, "--emulate", hosts, &options->pool,
                                           error)
                 : rte_fail_memory(error);
}

/* Counts are given in the order of the hosts, and "4(x2)" stands for "4,4". */
static bool read_slurm_slots(rte_host_list *hosts, char *counts)
{
    size_t next = 0;
    for (char *count; (count = rte_text_field(&counts, ","));) {
        uint32_t slots, repeats = 1;
        char *times = strstr(count, "(x"), *end = count + strlen(count);
        if (times && end[-1] == ')') {
            *times = end[-1] = '\0';
            if (!rte_parse_u32(times + 2, RTE_MAX_HOSTS, &repeats))
                return false;
        }
        if (!rte_parse_u32(count, RTE_MAX_RANKS, &slots) || repeats > hosts->count - next)
            return false;
        while (repeats-- > 0)
            hosts->entries[next++].slots = slots;
    }
    return next == hosts->count;
}

/* One step on one node, beside any others, with all of the job's CPUs and GPUs there. */
static const char slurm_agent[] =
    /* The user's defaults are meant for ranks, and would relabel or redirect the lifeline, or
     * narrow the step. */
    "unset SLURM_LABELIO SLURM_STDINMODE SLURM_STDOUTMODE SLURM_STDERRMODE SLURM_EXCLUSIVE"
    " SLURM_EXACT SLURM_HINT SRUN_CPUS_PER_TASK gpus;"
    /* GPUs that were counted by the job or by the task have to be counted for this node. */
    " if [ \"$SLURM_GPUS$SLURM_GPUS_PER_TASK$SLURM_NTASKS_PER_GPU\" ]; then"
    " unset SLURM_GPUS SLURM_GPUS_PER_TASK SLURM_NTASKS_PER_GPU SLURM_GPU_BIND;"
    " gpus=$(scontrol --details show job \"$SLURM_JOB_ID\" |"
    " sed -n 's/^ *Nodes=\\([^ ]*\\) .*gpu[^(]*:\\([0-9]*\\)(IDX.*/\\1 \\2/p' |"
    " while read -r nodes count; do"
    " scontrol show hostnames \"$nodes\" | grep -qxF \"$0\" && echo \"$count\"; done); fi;"
    /* Without --unbuffered, srun would hold our bytes until a newline. */
    " exec srun --nodelist=\"$0\" --nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --whole"
    " ${gpus:+--gpus-per-node=$gpus} --cpu-bind=none --mpi=none --export=ALL --unbuffered"
    " --chdir=/ /bin/sh -c \"$1\"";

static rte_status take_slurm_allocation(rte_options *options, const char *nodes, rte_error *error)
{
    if (options->settings.agent.count == 0)
        set_agent_script(options, slurm_agent);
    rte_host_list *hosts = &options->spec.hosts;
    if (hosts->count)
        return RTE_OK;
    /* The shell of salloc is in no step, even on one of the nodes, and may use any CPU there. */
    options->settings.no_host_is_local = !getenv("SLURMD_NODENAME");
    if (rte_hostlist_parse_option(hosts, nodes, &options->pool, error) != RTE_OK)
        return rte_fail(error, error->status, "SLURM_JOB_NODELIST: %s", error->text);
    const char *counts = getenv("SLURM_TASKS_PER_NODE");
    char *copy = rte_pool_format(&options->pool, "%s", counts ? counts : "");
    if (copy && read_slurm_slots(hosts, copy))
        return RTE_OK;
    return rte_fail(error, RTE_EINVAL,
                    "SLURM_TASKS_PER_NODE=%s does not give a count for each of %s",
                    counts ? counts : "", nodes);
}

static rte_status take_pbs_allocation(rte_options *options, const char *file, rte_error *error)
{
    rte_host_list *hosts = &options->spec.hosts;
    const char *text;
    if (rte_text_load(file, &options->pool, &text, error) != RTE_OK ||
        rte_hostlist_parse_file(hosts, file, text, &options->pool, error) != RTE_OK)
        return rte_fail(error, error->status, "PBS_NODEFILE: %s", error->text);
    for (size_t i = 0; i < hosts->count; i++) /* a line is what we were given, not the whole host */
        if (hosts->entries[i].slots == RTE_NONE)
            hosts->entries[i].slots = 1;
    return RTE_OK;
}

static const char *nonempty_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool rte_has_allocation(void)
{
    return nonempty_variable("SLURM_JOB_NODELIST") || nonempty_variable("PBS_NODEFILE");
}

rte_status rte_options_take_allocation(rte_options *options, rte_error *error)
{
    const char *nodes = nonempty_variable("SLURM_JOB_NODELIST"),
               *file = nonempty_variable("PBS_NODEFILE");
    if (options->emulated_hosts)
        return emulate_hosts(options, error);
    if (nodes)
        return take_slurm_allocation(options, nodes, error);
    return file && options->spec.hosts.count == 0 ? take_pbs_allocation(options, file, error)
                                                  : RTE_OK;
}
