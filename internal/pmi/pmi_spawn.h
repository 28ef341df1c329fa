/* pmi_spawn.h - reads a spawn request, of PMI-1 or PMI-2. Touches no socket or clock. */
#ifndef RTE_PMI_SPAWN_H
#define RTE_PMI_SPAWN_H

#include "internal/pmi/pmi.h"
#include "internal/protocol/spec.h"

/* Whether the text of a message is a spawn request. In PMI-1 it is only one block of it. */
bool rte_pmi_is_spawn(rte_pmi_version version, const char *message);

/* Adds such a message to `request`. Returns whether that is now whole, and ends with a NUL. */
bool rte_pmi_gather_spawn(rte_pmi_version version, const char *message, rte_writer *request);

/* Fills in the apps and `pmi_keys` of a zeroed spec, which borrows from `request` and `pool`. Of
 * the info keys it heeds host, hosts, wdir and path. */
rte_status rte_pmi_read_spawn(rte_pmi_version version, char *request, rte_spec *spec,
                              rte_pool *pool, rte_error *error);

#endif
