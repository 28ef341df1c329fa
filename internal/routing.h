/* routing.h - the tree of daemons and the routes through it. Touches no socket, clock or process. */
#ifndef RTE_ROUTING_H
#define RTE_ROUTING_H

#include "internal/table.h"

#ifndef RTE_RADIX
#define RTE_RADIX 64
#endif

/* The tree, by arithmetic. Daemon 0 is the root, and a daemon's parent does not depend on how many
 * there are, so a tree can grow. */

/* Such as "radix 64" or "binomial". */
const char *rte_tree_name(void);
/* RTE_NONE for the root. */
uint32_t rte_tree_parent(uint32_t daemon);
/* The index-th child in a tree of `size` daemons, or RTE_NONE past the last. */
uint32_t rte_tree_child(uint32_t daemon, uint32_t index, uint32_t size);
/* Whether `daemon` is `top` or below it. */
bool rte_tree_is_below(uint32_t daemon, uint32_t top);

#endif
