/* other.c - flags that stand for others, that only print, or that are refused. */
#include "cli/flags/values.h"

#include <string.h>

static rte_status take_nothing(rte_draft *draft, const char *value)
{
    (void)draft, (void)value;
    return RTE_OK;
}

/* Open MPI 5 gathers flags into lists, as in --display map,bind. Each member has a row of its own,
 * under a name such as --display=map. */
static rte_status take_directives(rte_draft *draft, const char *value)
{
    const char *list_name = draft->flag->names;
    rte_strings directives = rte_flag_split(draft, value, ",");
    for (size_t i = 0; i < directives.count; i++) {
        const char *directive = directives.items[i];
        const char *operand = strchr(directive, '=');
        const char *name = rte_pool_format(draft->pool, "%s=%.*s", list_name,
                                           (int)strcspn(directive, "="), directive);
        if (!name)
            return rte_fail_memory(draft->error);
        const rte_flag *flag = rte_flag_find(name, strlen(name));
        if (flag && !operand && *flag->operands)
            return rte_fail(draft->error, RTE_EINVAL, "write %s=%s", directive, flag->operands);
        if (!flag || (operand && !*flag->operands))
            return rte_fail(draft->error, RTE_EINVAL, "\"%s\" is not supported; see --help",
                            directive);
        if (rte_flag_take(flag, draft, operand ? operand + 1 : flag->value))
            return draft->error->status;
    }
    return RTE_OK;
}

/* clang-format off */
static const rte_flag other_flags[] = {
    { .help = "Other" },
    { "--display", "A,B", "short for --display=A --display=B", .take = take_directives },
    { "--output", "A,B", "likewise", .take = take_directives },
    { "--runtime-options", "A,B", "likewise", .take = take_directives },
    { "--with-ft", "A", "likewise", .take = take_directives },
    { "--allow-run-as-root, --quiet, -q, -disable-x", "", "accepted: these are the defaults",
      .take = take_nothing },
    { "--help, -h", "", "print this text", .take = rte_take_action, "--help" },
    { "--version, -V, -info", "", "print the version", .take = rte_take_action, "--version" },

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

const rte_flag *rte_other_flags(void)
{
    return other_flags;
}
