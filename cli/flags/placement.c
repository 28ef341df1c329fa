/* placement.c - flags: which hosts there are, where ranks go, and showing that. */
#include "cli/flags/values.h"

#include "internal/base/text.h"
#include "internal/placement/hostlist.h"

#include <string.h>
#include <strings.h>

enum { MAX_MODIFIER_BYTES = 1000 };

/* Hosts */

static rte_status take_hosts(rte_draft *draft, const char *value)
{
    return rte_hostlist_parse_option(&draft->app.hosts, value, draft->pool, draft->error);
}

static rte_status take_host_file(rte_draft *draft, const char *value)
{
    rte_host_list *list = draft->leading ? &draft->options->spec.hosts : &draft->app.hosts;
    return rte_flag_load_hosts(draft, list, value);
}

static rte_status take_hydra_hosts(rte_draft *draft, const char *value)
{
    draft->options->spec.hosts.wraps = true;
    return rte_hostlist_parse_option(&draft->options->spec.hosts, value, draft->pool, draft->error);
}

static rte_status take_hydra_host_file(rte_draft *draft, const char *value)
{
    draft->options->spec.hosts.wraps = true;
    return rte_flag_load_hosts(draft, &draft->options->spec.hosts, value);
}

static rte_status take_ranks_per_pass(rte_draft *draft, const char *value)
{
    return rte_flag_read_count(draft, value, 1, &draft->options->spec.policy.ranks_per_pass);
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
    if (rte_flag_set_once(draft, &policy->map_by, "rankfile") ||
        rte_flag_set_once(draft, &policy->rankfile_name, value))
        return draft->error->status;
    return rte_text_load(value, draft->pool, &policy->rankfile_text, draft->error);
}

static rte_status take_map_file(rte_draft *draft, const char *method, const char *name)
{
    if (strcasecmp(method, "rankfile") == 0)
        return take_rankfile(draft, name);
    if (strcasecmp(method, "seq") != 0)
        return rte_fail(draft->error, RTE_EINVAL, "file= goes only with rankfile and seq");
    if (rte_flag_set_once(draft, &draft->options->spec.policy.map_by, "seq"))
        return draft->error->status;
    draft->sequence = (rte_host_list){ 0 };
    return rte_flag_load_hosts(draft, &draft->sequence, name);
}

/* The mapper reads the value, except for a file= in it and modifiers that stand alone. */
static rte_status take_map_by(rte_draft *draft, const char *value)
{
    if (*value == ':')
        return take_map_modifier(draft, value + 1);
    if (!strcasestr(value, ":file="))
        return rte_flag_set_once(draft, &draft->options->spec.policy.map_by, value);
    rte_strings fields = rte_flag_split(draft, value, ":");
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
    if (rte_flag_read_count(draft, value, 1, &count))
        return draft->error->status;
    return rte_flag_set_once(draft, &draft->options->spec.policy.map_by,
                             rte_pool_format(draft->pool, "ppr:%u:%s", count, draft->flag->value));
}

static rte_status take_cpus_per_rank(rte_draft *draft, const char *value)
{
    uint32_t count;
    if (rte_flag_read_count(draft, value, 1, &count))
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

#endif

/* clang-format off */
static const rte_flag placement_flags[] = {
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
    { "--bind-to-core", "", "--bind-to core", .take = rte_take_text, "core",
      FLAG_FIELD(spec.policy.bind_to) },
    { "--bind-to-socket", "", "--bind-to package", .take = rte_take_text, "package",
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
      "print the placement and start no rank", .take = rte_take_action, "--dry-run" },
    { "--topology", "SYNTHETIC|FILE.xml", "with --dry-run: imagine this on every host",
      FLAG_TEXT(topology) },
    { "--json", "", "with --dry-run or --status: print JSON", FLAG_SWITCH(json) },
    { .more = rte_stdio_flags }
};
/* clang-format on */

const rte_flag *rte_placement_flags(void)
{
    return placement_flags;
}
