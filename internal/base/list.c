/* list.c - a doubly linked list. */
#include "internal/base/list.h"

#include <stddef.h>

void rte_list_append(rte_list *list, void *item)
{
    rte_node *last = list->last;
    *(rte_node *)item = (rte_node){ .previous = last };
    *(last ? &last->next : &list->first) = item;
    list->last = item;
}

void rte_list_remove(rte_list *list, void *item)
{
    rte_node *node = item, *previous = node->previous, *next = node->next;
    *(list->first == item ? &list->first : &previous->next) = next;
    *(next ? &next->previous : &list->last) = previous;
}

void *rte_list_pop(rte_list *list)
{
    void *first = list->first;
    if (first)
        rte_list_remove(list, first);
    return first;
}
