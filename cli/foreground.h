/* foreground.h - runs one job as if its ranks were this process: stdio, signals and exit status. */
#ifndef RTE_FOREGROUND_H
#define RTE_FOREGROUND_H

#include "cli/driver.h"

/* Returns the exit status. */
int rte_run_in_foreground(rte_options *options, const rte_driver *driver);

#endif
