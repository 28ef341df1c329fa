/* device.h - network cards: their parameters, from Open MPI's file format, and a rank's nearest. */
#ifndef RTE_DEVICE_H
#define RTE_DEVICE_H

#include "internal/base/table.h"
#include "internal/placement/topology.h"

/* A zeroed one has no sections. The owner clears the table, whose values are in a pool. */
typedef struct rte_devices {
    rte_table by_ids;
} rte_devices;

/* Adds the sections of a file. Each overrides the keys that it sets. */
rte_status rte_devices_parse(rte_devices *devices, const char *file_name, const char *text,
                             rte_pool *pool, rte_error *error);
/* Of the usable NICs that are nearest to `cpus`, the one with the least `load`; else RTE_NONE. */
uint32_t rte_devices_nearest(const rte_devices *devices, const rte_hardware *hardware,
                             const uint32_t *load, rte_range cpus);
/* Appends RTE_NIC=NAME, and then RTE_NIC_<KEY>=VALUE for each of the card's parameters. */
void rte_devices_export(const rte_devices *devices, const rte_card *nic, rte_strings *env,
                        rte_pool *pool);

#endif
