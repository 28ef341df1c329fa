/* list.h - a doubly linked list of structs that begin with an rte_node. */
#ifndef RTE_LIST_H
#define RTE_LIST_H

typedef struct rte_node {
    void *previous, *next;
} rte_node;

/* A zeroed list is empty. */
typedef struct rte_list {
    void *first, *last;
} rte_list;

void rte_list_append(rte_list *list, void *item);
void rte_list_remove(rte_list *list, void *item);
/* Removes and returns the first item, or NULL. */
void *rte_list_pop(rte_list *list);

/* Visits each item in order. The body may remove and free the item in hand, but no other. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a name
#define RTE_EACH(type, item, list)                                                                 \
    for (type *item = (list)->first, *item##_next = item ? item->node.next : NULL; item;           \
         item = item##_next, item##_next = item ? item->node.next : NULL)
// NOLINTEND(bugprone-macro-parentheses)

#endif
