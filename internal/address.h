/* address.h - this host's names and addresses. */
#ifndef RTE_ADDRESS_H
#define RTE_ADDRESS_H

#include "internal/map.h"

/* Returns a cluster whose host 0 is this host, known by all its names and addresses, or NULL when
 * out of memory. Recognising them sends no DNS query. */
rte_cluster *rte_cluster_here(void);

#endif
