/* values.h - what the parts of the table of flags share.
 *
 * Each part is a topic: what its flags do, and at the end the rows that name them. A new flag is
 * one row. Memory comes from the options' pool, whose failure is checked once, when the whole
 * command line has been read.
 */
#ifndef RTE_VALUES_H
#define RTE_VALUES_H

#include "cli/flags.h"

/* The parts, each of which leads to the next. */
const rte_flag *rte_programs_flags(void);
const rte_flag *rte_placement_flags(void);
const rte_flag *rte_stdio_flags(void);
const rte_flag *rte_reaching_flags(void);
const rte_flag *rte_recovery_flags(void);
const rte_flag *rte_other_flags(void);

rte_status rte_flag_fail_expected(rte_draft *draft, const char *expected, const char *value);
rte_status rte_flag_read_count(rte_draft *draft, const char *value, uint32_t least,
                               uint32_t *count);
/* The fields between `separators`, trimmed. */
rte_strings rte_flag_split(rte_draft *draft, const char *value, const char *separators);
void *rte_flag_field(rte_draft *draft);
rte_status rte_flag_set_once(rte_draft *draft, const char **text, const char *value);
rte_status rte_flag_load_hosts(rte_draft *draft, rte_host_list *list, const char *name);

/* Takers that many rows share. They set the row's field, or the action that it names. */

rte_status rte_take_switch(rte_draft *draft, const char *value);
rte_status rte_take_text(rte_draft *draft, const char *value);
rte_status rte_take_seconds(rte_draft *draft, const char *value);
rte_status rte_take_action(rte_draft *draft, const char *value);
rte_status rte_take_number(rte_draft *draft, const char *value);

#define FLAG_FIELD(member) .field = offsetof(rte_options, member)
#define FLAG_SWITCH(member) .take = rte_take_switch, FLAG_FIELD(member)
#define FLAG_TEXT(member) .take = rte_take_text, FLAG_FIELD(member)
#define FLAG_SECONDS(member) .take = rte_take_seconds, FLAG_FIELD(member)
#define FLAG_REFUSED .take = NULL

#endif
