/* values.c - reads the kinds of value that many flags have. */
#include "cli/flags/values.h"

#include "internal/base/text.h"
#include "internal/placement/hostlist.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FLAG_SECONDS = 4000000 }; /* fits 32 bits as milliseconds */

rte_status rte_flag_fail_expected(rte_draft *draft, const char *expected, const char *value)
{
    return rte_fail(draft->error, RTE_EINVAL, "expected %s, not \"%s\"", expected, value);
}

rte_status rte_flag_read_count(rte_draft *draft, const char *value, uint32_t least, uint32_t *count)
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

rte_strings rte_flag_split(rte_draft *draft, const char *value, const char *separators)
{
    rte_strings fields = { 0 };
    char *rest = rte_pool_copy(draft->pool, value, strlen(value));
    while (rest)
        rte_strings_add(&fields, draft->pool, rte_text_field(&rest, separators));
    return fields;
}

rte_status rte_flag_load_hosts(rte_draft *draft, rte_host_list *list, const char *name)
{
    const char *text;
    if (rte_text_load(name, draft->pool, &text, draft->error))
        return draft->error->status;
    return rte_hostlist_parse_file(list, name, text, draft->pool, draft->error);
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

void *rte_flag_field(rte_draft *draft)
{
    return (char *)draft->options + draft->flag->field;
}

rte_status rte_take_switch(rte_draft *draft, const char *value)
{
    (void)value;
    *(bool *)rte_flag_field(draft) = true;
    return RTE_OK;
}

rte_status rte_flag_set_once(rte_draft *draft, const char **text, const char *value)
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

rte_status rte_take_text(rte_draft *draft, const char *value)
{
    return rte_flag_set_once(draft, rte_flag_field(draft), value);
}

rte_status rte_take_seconds(rte_draft *draft, const char *value)
{
    if (read_milliseconds(value, rte_flag_field(draft)))
        return RTE_OK;
    return rte_fail(draft->error, RTE_EINVAL,
                    "expected seconds, such as 30 or 0.5, up to %d, not \"%s\"", MAX_FLAG_SECONDS,
                    value);
}

rte_status rte_take_action(rte_draft *draft, const char *value)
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

rte_status rte_take_number(rte_draft *draft, const char *value)
{
    uint32_t least = draft->flag->value ? 1 : 0;
    uint32_t *number = rte_flag_field(draft);
    if (rte_parse_u32(value, RTE_MAX_HOSTS, number) && *number >= least)
        return RTE_OK;
    return rte_fail(draft->error, RTE_EINVAL, "expected a whole number from %u to %u, not \"%s\"",
                    least, RTE_MAX_HOSTS, value);
}

rte_status rte_flag_take(const rte_flag *flag, rte_draft *draft, const char *value)
{
    if (*flag->operands && !*value)
        return rte_fail(draft->error, RTE_EINVAL, "expected %s, not an empty word", flag->operands);
    draft->flag = flag;
    return flag->take(draft, value);
}
