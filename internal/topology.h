/* topology.h - this host's hardware, by hwloc, as text that can travel. */
#ifndef RTE_TOPOLOGY_H
#define RTE_TOPOLOGY_H

#include "internal/base.h"

typedef enum rte_topology_use {
    RTE_TOPOLOGY_CPUS,    /* for mapping: cut down to our own CPU mask */
    RTE_TOPOLOGY_DEVICES, /* the same, with network devices */
    RTE_TOPOLOGY_FOR_MPI  /* what an MPI library would find by itself */
} rte_topology_use;

/* Discovers this host. On RTE_OK the caller frees *xml. */
rte_status rte_topology_export(rte_topology_use use, char **xml, rte_error *error);

#endif
