/* pmi.c - the text of the PMI-1 and PMI-2 protocols.
 *
 *     PMI-1   "cmd=put key=k value=v\n"
 *     PMI-2   "29    cmd=kvs-put;key=k;value=a;;b;"    the length of the rest, and `;` doubled
 */
#include "internal/pmi/pmi.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PMI2_HEADER_SIZE = 6 };

size_t rte_pmi_request_length(rte_bytes input)
{
    /* A spawn request is a block of lines. */
    bool block = input.size >= 5 && memcmp(input.data, "mcmd=", 5) == 0;
    const char *ending = block ? "\nendcmd\n" : "\n";
    const char *end = input.size ? memmem(input.data, input.size, ending, strlen(ending)) : NULL;
    return end ? (size_t)(end - (const char *)input.data) + strlen(ending) : 0;
}

size_t rte_pmi_message_length(rte_pmi_version version, rte_bytes input)
{
    if (version == RTE_PMI_1)
        return rte_pmi_request_length(input);
    if (input.size < PMI2_HEADER_SIZE)
        return 0;
    /* A header that is no number makes an empty message. */
    char header[PMI2_HEADER_SIZE + 1] = "";
    long body = strtol(memcpy(header, input.data, PMI2_HEADER_SIZE), NULL, 10);
    size_t length = PMI2_HEADER_SIZE + (size_t)RTE_MAX(body, 0);
    return length <= input.size ? length : 0;
}

/* Reading */

/* The separator before the next piece that has an `=`, or the end of the text. */
static char *end_of_value(char *value, char separator)
{
    const char stops[] = { separator, '=', '\0' };
    for (char *at = strchr(value, separator); at; at = strchr(at + 1, separator)) {
        if (separator == ';' && at[1] == ';')
            at++;
        else if (at[1 + strcspn(at + 1, stops)] == '=')
            return at;
    }
    return value + strlen(value);
}

static void halve_semicolons(char *value)
{
    for (const char *from = value; (*value++ = *from) != '\0';)
        from += from[0] == ';' && from[1] == ';' ? 2 : 1;
}

bool rte_pmi_next(char **rest, char separator, rte_pmi_pair *field)
{
    char *equals = strchr(*rest, '=');
    if (!equals)
        return false;
    *equals = '\0';
    char *key = *rest + strspn(*rest, " "), *value = equals + 1;
    *field = (rte_pmi_pair){ key, value };
    if (separator == ' ' && (strcmp(key, "value") == 0 || strcmp(key, "port") == 0)) {
        *rest = equals;
        return true;
    }
    char *end = end_of_value(value, separator);
    *rest = *end ? end + 1 : end;
    while (separator == ' ' && end > value && end[-1] == ' ')
        end--;
    *end = '\0';
    if (separator == ';')
        halve_semicolons(value);
    return true;
}

static void split_fields(char *text, char separator, rte_pmi_line *line)
{
    line->count = 0;
    while (line->count < RTE_COUNT(line->fields) &&
           rte_pmi_next(&text, separator, &line->fields[line->count]))
        line->count++;
}

void rte_pmi_split(char *text, rte_pmi_line *line)
{
    split_fields(text, ' ', line);
}

void rte_pmi_split_message(rte_pmi_version version, char *text, rte_pmi_line *line)
{
    if (version == RTE_PMI_1)
        rte_pmi_split(text, line);
    else
        split_fields(text + strnlen(text, PMI2_HEADER_SIZE), ';', line);
}

const char *rte_pmi_field(const rte_pmi_line *line, const char *key)
{
    for (size_t i = 0; i < line->count; i++)
        if (strcmp(line->fields[i].key, key) == 0)
            return line->fields[i].value;
    return NULL;
}

bool rte_pmi_field_is(const rte_pmi_line *line, const char *key, const char *value)
{
    const char *found = rte_pmi_field(line, key);
    return found && strcmp(found, value) == 0;
}

/* Writing */

/* Writes at most twice the value's length, and returns the end. */
static char *copy_value(rte_pmi_version version, char *to, const char *value)
{
    for (;; value++) {
        size_t plain = strcspn(value, version == RTE_PMI_1 ? "\n" : ";");
        to = mempcpy(to, value, plain);
        value += plain;
        if (!*value)
            return to;
        to = stpcpy(to, version == RTE_PMI_1 ? " " : ";;");
    }
}

size_t rte_pmi_join(rte_pmi_version version, const rte_pmi_line *line,
                    char message[RTE_PMI_MESSAGE_MAX])
{
    char *body = message + (version == RTE_PMI_1 ? 0 : PMI2_HEADER_SIZE), *end = body;
    for (const rte_pmi_pair *field = line->fields; field < line->fields + line->count; field++) {
        if (!field->value)
            continue;
        size_t most = strlen(field->key) + 2 * strlen(field->value) + 2;
        if (most > (size_t)(message + RTE_PMI_MESSAGE_MAX - end))
            return 0;
        end = stpcpy(end, field->key);
        *end++ = '=';
        end = copy_value(version, end, field->value);
        *end++ = version == RTE_PMI_1 ? ' ' : ';';
    }
    if (version == RTE_PMI_2) {
        char header[16];
        snprintf(header, sizeof header, "%-6d", (int)(end - body));
        memcpy(message, header, PMI2_HEADER_SIZE);
    } else if (end > body) {
        end[-1] = '\n';
    }
    return (size_t)(end - message);
}

void rte_pmi_name_job(uint64_t job, char name[RTE_PMI_NAME_MAX])
{
    snprintf(name, RTE_PMI_NAME_MAX, "rte-%08x-%u", (unsigned)(job >> 32), (unsigned)job);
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
