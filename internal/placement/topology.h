/* topology.h - a host's hardware: found by hwloc, sent as text, and read back for mapping.
 *
 * Hardware threads go by hwloc's logical index, so every object is a range of consecutive threads.
 * The text for mapping holds only those ranges, which makes it small and the same on like hosts.
 */
#ifndef RTE_TOPOLOGY_H
#define RTE_TOPOLOGY_H

#include "internal/base/base.h"

#define RTE_MAX_THREADS 16384U

typedef enum rte_topology_use {
    RTE_TOPOLOGY_CPUS,           /* for mapping: cut down to our own CPU mask */
    RTE_TOPOLOGY_DEVICES,        /* the same, with network devices */
    RTE_TOPOLOGY_FOR_MPI,        /* hwloc's XML of all the CPUs and memory, for an MPI library */
    RTE_TOPOLOGY_FOR_MPI_NETWORK /* the same, with I/O devices */
} rte_topology_use;

/* Discovers this host. On RTE_OK the caller frees *text. */
rte_status rte_topology_export(rte_topology_use use, char **text, rte_error *error);
/* The same for the host of an hwloc synthetic description or XML file, with all its CPUs. */
rte_status rte_topology_imagine(const char *source, rte_topology_use use, char **text,
                                rte_error *error);

typedef enum rte_level {
    RTE_LEVEL_HOST,
    RTE_LEVEL_PACKAGE,
    RTE_LEVEL_NUMA,
    RTE_LEVEL_L3,
    RTE_LEVEL_L2,
    RTE_LEVEL_L1,
    RTE_LEVEL_CORE,
    RTE_LEVEL_THREAD,
    RTE_LEVEL_COUNT
} rte_level;

/* As on the command line: "package", "l3cache", "hwthread". */
const char *rte_level_name(rte_level level);

/* The threads from `first` to just before `end`. */
typedef struct rte_range {
    uint32_t first, end;
} rte_range;

/* The objects of one level, which share out all the threads. Only a cache level can be empty. */
typedef struct rte_layer {
    uint32_t count;
    rte_range *objects;
    uint32_t *object_of; /* by thread */
} rte_layer;

/* A network card that the system has a name for: its verbs name if it has one. */
typedef struct rte_card {
    const char *name;
    uint32_t vendor, part;
    rte_range near;
} rte_card;

typedef struct rte_hardware {
    rte_layer layers[RTE_LEVEL_COUNT];
    uint32_t thread_count;
    uint32_t *os_index; /* by thread */
    bool nics_probed;
    uint32_t nic_count;
    rte_card *nics;
} rte_hardware;

/* Reads a text that was made for mapping, into `pool`. */
rte_status rte_hardware_parse(rte_hardware *hardware, const char *text, rte_pool *pool,
                              rte_error *error);
/* The object of `level` that holds all of `range`, or RTE_NONE. */
uint32_t rte_hardware_holder(const rte_hardware *hardware, rte_level level, rte_range range);

#endif
