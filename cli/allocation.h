/* allocation.h - hosts that the command line does not name: a scheduler's, or pretend ones. */
#ifndef RTE_ALLOCATION_H
#define RTE_ALLOCATION_H

#include "cli/options.h"

/* Fills in the host list and the agent from --emulate, Slurm or PBS, where the user gave none. */
rte_status rte_options_take_allocation(rte_options *options, rte_error *error);
/* Whether a scheduler has given us hosts. */
bool rte_has_allocation(void);

#endif
