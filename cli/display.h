/* display.h - shows a placement: as text, as JSON and as pictures. */
#ifndef RTE_DISPLAY_H
#define RTE_DISPLAY_H

#include "cli/options.h"
#include "internal/map.h"

/* Prints what the options ask to see of a placed job: nothing, unless they ask. */
rte_status rte_display(const rte_options *options, const rte_cluster *cluster,
                       const rte_placement *placement, rte_error *error);

/* Whether rte_display would draw hardware, which takes the topology of every host with a rank. */
bool rte_display_wants_topologies(const rte_options *options);

/* The whole of --dry-run with --topology, which contacts no host. */
rte_status rte_display_imagined(const rte_options *options, rte_error *error);

#endif
