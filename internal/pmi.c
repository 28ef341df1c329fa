/* pmi.c - the text of the PMI-1 protocol. */
#include "internal/pmi.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t rte_pmi_request_length(rte_bytes input)
{
    /* A spawn request is a block of lines. */
    bool block = input.size >= 5 && memcmp(input.data, "mcmd=", 5) == 0;
    const char *ending = block ? "\nendcmd\n" : "\n";
    const char *end = input.size ? memmem(input.data, input.size, ending, strlen(ending)) : NULL;
    return end ? (size_t)(end - (const char *)input.data) + strlen(ending) : 0;
}

/* The space before the next word that has an `=`, or the end of the text. */
static char *end_of_value(char *value)
{
    for (char *space = strchr(value, ' '); space; space = strchr(space + 1, ' '))
        if (space[1 + strcspn(space + 1, " =")] == '=')
            return space;
    return value + strlen(value);
}

void rte_pmi_split(char *text, rte_pmi_line *line)
{
    line->count = 0;
    for (char *equals; line->count < RTE_COUNT(line->fields) && (equals = strchr(text, '='));) {
        char *key = text + strspn(text, " "), *value = equals + 1;
        *equals = '\0';
        line->fields[line->count].key = key;
        line->fields[line->count++].value = value;
        if (strcmp(key, "value") == 0 || strcmp(key, "port") == 0)
            break;
        char *end = end_of_value(value);
        text = *end ? end + 1 : end;
        for (*end = '\0'; end > value && end[-1] == ' ';)
            *--end = '\0';
    }
}

const char *rte_pmi_field(const rte_pmi_line *line, const char *key)
{
    for (size_t i = 0; i < line->count; i++)
        if (strcmp(line->fields[i].key, key) == 0)
            return line->fields[i].value;
    return NULL;
}

/* The process mapping */

/* Numbers the hosts in order of first appearance, which is what MPICH expects. */
static uint32_t *renumber_hosts(const uint32_t *hosts, uint32_t size)
{
    uint32_t highest = 0, seen = 0;
    for (uint32_t rank = 0; rank < size; rank++)
        highest = RTE_MAX(highest, hosts[rank]);
    uint32_t *nodes = calloc((size_t)size + highest + 1, sizeof *nodes);
    for (uint32_t rank = 0; nodes && rank < size; rank++) {
        uint32_t *ordinal = &nodes[size + hosts[rank]];
        *ordinal = *ordinal ? *ordinal : ++seen;
        nodes[rank] = *ordinal - 1;
    }
    return nodes;
}

static uint32_t ranks_in_a_row(const uint32_t *nodes, uint32_t size, uint32_t rank, uint32_t node)
{
    uint32_t count = 0;
    while (rank + count < size && nodes[rank + count] == node)
        count++;
    return count;
}

bool rte_pmi_mapping(const uint32_t *hosts, uint32_t size, char text[RTE_PMI_MAPPING_MAX])
{
    uint32_t *nodes = renumber_hosts(hosts, size);
    if (!nodes)
        return false;
    size_t length = (size_t)snprintf(text, RTE_PMI_MAPPING_MAX, "(vector");
    for (uint32_t rank = 0; rank < size && length < RTE_PMI_MAPPING_MAX;) {
        uint32_t first = nodes[rank], each = ranks_in_a_row(nodes, size, rank, first), count = 0;
        for (; ranks_in_a_row(nodes, size, rank, first + count) == each; count++)
            rank += each;
        length += (size_t)snprintf(text + length, RTE_PMI_MAPPING_MAX - length, ",(%u,%u,%u)",
                                   first, count, each);
        /* The list repeats by itself for the ranks that are left. */
        if (memcmp(nodes, nodes + rank, (size - rank) * sizeof *nodes) == 0)
            break;
    }
    free(nodes);
    if (length + 1 >= RTE_PMI_MAPPING_MAX)
        return false;
    memcpy(text + length, ")", 2);
    return true;
}
