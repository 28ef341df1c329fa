/* check.h - --check: tries each host, and says what would stop a job there and how to mend it. */
#ifndef RTE_CHECK_H
#define RTE_CHECK_H

#include "cli/options.h"

/* Returns the exit status. */
int rte_check(const rte_options *options, rte_error *error);

#endif
