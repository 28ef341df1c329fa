/* tree.h - who is in the tree. The launcher decides, and every daemon keeps a copy. */
#ifndef RTE_TREE_H
#define RTE_TREE_H

#include "internal/daemon/daemon.h"

/* One entry of RTE_MSG_GROW. */
void rte_write_member(rte_writer *body, const rte_member *member, bool adopted);

/* Tells the launcher that a daemon could not be started, or has been lost. */
void rte_tree_report_down(rte_daemon *daemon, uint32_t member, bool was_up, const char *cause);

void rte_on_hello(rte_delivery *delivery);
void rte_on_grow(rte_delivery *delivery);
void rte_on_adopt(rte_delivery *delivery);
void rte_on_lose(rte_delivery *delivery);
void rte_on_describe(rte_delivery *delivery);

#endif
