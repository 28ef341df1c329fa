/* own_names.h - recognises the launch host in a host list. */
#ifndef RTE_OWN_NAMES_H
#define RTE_OWN_NAMES_H

#include "internal/base/table.h"
#include "internal/map.h"

/* Returns a cluster whose host 0 is this host, under all its names and addresses, or NULL when out
 * of memory. They are kept in `names`, an empty table that the caller clears afterwards. With NULL
 * it has none. */
rte_cluster *rte_cluster_here(rte_table *names);

#endif
