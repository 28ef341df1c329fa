/* hostlist.c - reads host lists and host files, in Hydra's dialect and Open MPI's at once. */
#include "internal/placement/hostlist.h"

#include "internal/base/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define HOST_LIST_FORM "a list is [USER@]HOST[:N],... and HOST may be a range such as n[01-16,20]"
#define HOST_LINE_FORM "a line is [USER@]HOST[:N] [slots=N] [max_slots=N] [user=USER]"

enum { HOST_NAME_BYTES = 256, HOST_MOST_PARTS = 20 };

_Static_assert(RTE_MAX_HOSTS < 1U << HOST_MOST_PARTS, "every part but the last doubles the names");

typedef struct host_span {
    uint32_t first, last;
    int width;
} host_span;

/* A piece of a name such as r[1-4]n[1-8].lab: text and then, except in the last, a range. */
typedef struct host_part {
    const char *text;
    host_span *spans;
    size_t span_count;
} host_part;

typedef struct host_reader {
    rte_host_list *list;
    rte_pool *pool;
    rte_error *error;
    uint32_t ranged; /* names that ranges have made so far */
} host_reader;

/* Accepts a zone too, as in fe80::1%eth0. */
static bool is_ipv6_address(const char *name)
{
    char address[INET6_ADDRSTRLEN + 1];
    struct in6_addr parsed;
    size_t size = strcspn(name, "%");
    snprintf(address, sizeof address, "%.*s", (int)size, name);
    return strlen(name) < HOST_NAME_BYTES && inet_pton(AF_INET6, address, &parsed) == 1 &&
           (!name[size] || !name[size + 1 + strspn(name + size + 1, HOST_LETTERS)]);
}

static bool is_safe_word(const char *word, const char *letters)
{
    size_t size = strspn(word, letters);
    return size > 0 && size < HOST_NAME_BYTES && !word[size] && *word != '-';
}

rte_status rte_hostlist_check(const char *name, const char *user, rte_error *error)
{
    bool name_is_safe = is_safe_word(name, HOST_LETTERS) || is_ipv6_address(name);
    if (name_is_safe && (!user || is_safe_word(user, HOST_LETTERS "@")))
        return RTE_OK;
    return rte_fail(error, RTE_EINVAL,
                    "\"%.80s\" is not a %s name (up to %d letters, digits, '.', '_' and '-', "
                    "with no '-' first)",
                    name_is_safe ? user : name, name_is_safe ? "user" : "host",
                    HOST_NAME_BYTES - 1);
}

static rte_status add_host_entry(host_reader *reader, rte_host_entry entry)
{
    rte_host_list *list = reader->list;
    if (rte_hostlist_check(entry.name, entry.user, reader->error) != RTE_OK)
        return RTE_EINVAL;
    if (list->count == RTE_MAX_RANKS)
        return rte_fail(reader->error, RTE_EINVAL, "the limit is %u entries", RTE_MAX_RANKS);
    rte_host_entry *entries = rte_pool_grow(reader->pool, list->entries, list->count, sizeof entry);
    if (!entries)
        return rte_fail_memory(reader->error);
    entries[list->count++] = entry;
    list->entries = entries;
    return RTE_OK;
}

/* Adds each name that is the first `size` bytes of `name` and then `part` and the parts after it.
 * A name that fills the buffer is too long, and is refused. */
static rte_status add_host_names(host_reader *reader, rte_host_entry entry, const host_part *part,
                                 char name[HOST_NAME_BYTES + 1], size_t size)
{
    size += (size_t)snprintf(name + size, HOST_NAME_BYTES + 1 - size, "%s", part->text);
    if (!part->span_count || size >= HOST_NAME_BYTES) {
        entry.name = rte_pool_copy(reader->pool, name, strlen(name));
        return entry.name ? add_host_entry(reader, entry) : rte_fail_memory(reader->error);
    }
    rte_status status = RTE_OK;
    for (const host_span *span = part->spans; span < part->spans + part->span_count; span++)
        for (uint32_t number = span->first; number <= span->last && status == RTE_OK; number++) {
            snprintf(name + size, HOST_NAME_BYTES + 1 - size, "%0*u", span->width, number);
            status = add_host_names(reader, entry, part + 1, name, strlen(name));
        }
    return status;
}

/* Reads what was between brackets, and multiplies *names by how many numbers that is. */
static rte_status read_host_spans(host_reader *reader, char *text, host_part *part, uint64_t *names)
{
    uint64_t count = 0;
    for (char *field; (field = rte_text_field(&text, ","));) {
        host_span span = { .width = (int)strspn(field, "0123456789") };
        if (!rte_text_range(field, &span.first, &span.last))
            return rte_fail(reader->error, RTE_EINVAL, "a range is numbers, as in n[01-16,20]");
        count += span.last - span.first + 1;
        if (count * *names > RTE_MAX_HOSTS - reader->ranged)
            return rte_fail(reader->error, RTE_EINVAL, "the limit is %u hosts", RTE_MAX_HOSTS);
        part->spans = rte_pool_grow(reader->pool, part->spans, part->span_count, sizeof span);
        if (!part->spans)
            return rte_fail_memory(reader->error);
        part->spans[part->span_count++] = span;
    }
    *names *= count;
    return RTE_OK;
}

/* Adds every name that the ranges in entry.name make. Each is read once, and one that is a single
 * number becomes plain text, so the cost is that of the names however they were spelt. */
static rte_status add_host_range(host_reader *reader, rte_host_entry entry)
{
    if (!strchr(entry.name, '['))
        return add_host_entry(reader, entry);
    char *rest = rte_pool_copy(reader->pool, entry.name, strlen(entry.name)), *end = rest;
    if (!rest)
        return rte_fail_memory(reader->error);
    host_part parts[HOST_MOST_PARTS] = { { .text = rest } }, *part = parts;
    uint64_t names = 1;
    for (char *open, *close; (open = strchr(rest, '[')) && (close = strchr(open, ']'));) {
        end = (char *)memmove(end, rest, (size_t)(open - rest)) + (open - rest);
        *close = '\0';
        uint64_t before = names;
        if (read_host_spans(reader, open + 1, part, &names) != RTE_OK)
            return reader->error->status;
        if (names == before) {
            for (const char *digit = rte_text_trim(open + 1); *digit;)
                *end++ = *digit++;
            *part = (host_part){ .text = part->text };
        } else {
            *end++ = '\0';
            (++part)->text = end;
        }
        rest = close + 1;
    }
    memmove(end, rest, strlen(rest) + 1);
    reader->ranged += (uint32_t)names;
    return add_host_names(reader, entry, parts, (char[HOST_NAME_BYTES + 1]){ 0 }, 0);
}

static rte_status read_slot_count(const char *text, uint32_t *count, rte_error *error)
{
    if (*count != RTE_NONE)
        return rte_fail(error, RTE_EINVAL, "a count is given twice");
    if (!rte_parse_u32(text, RTE_MAX_RANKS, count))
        return rte_fail(error, RTE_EINVAL, "\"%.40s\" is not a count from 0 to %u", text,
                        RTE_MAX_RANKS);
    return RTE_OK;
}

/* Splits [USER@]HOST[:N] and returns N, or NULL. An IPv6 address needs brackets to have a count. */
static const char *split_host_word(char *word, rte_host_entry *entry)
{
    *entry = (rte_host_entry){ .slots = RTE_NONE, .max_slots = RTE_NONE };
    char *at = strrchr(word, '@');
    if (at) {
        *at = '\0';
        entry->user = word;
        word = at + 1;
    }
    entry->name = word;
    char *colon = strchr(word, ':'), *close = strchr(word, ']');
    if (*word == '[' && colon && close && close > colon && (!close[1] || close[1] == ':')) {
        *close = '\0';
        entry->name++;
        return close[1] ? close + 2 : NULL;
    }
    if (!colon || strchr(colon + 1, ':'))
        return NULL;
    *colon = '\0';
    return colon + 1;
}

static rte_status read_host_setting(char *setting, rte_host_entry *entry, rte_error *error)
{
    const char *key = rte_text_field(&setting, "=");
    if (!setting)
        return rte_fail(error, RTE_EINVAL, "\"%.40s\" is not KEY=VALUE", key);
    if (!strcasecmp(key, "slots") || !strcasecmp(key, "cpu") || !strcasecmp(key, "count"))
        return read_slot_count(setting, &entry->slots, error);
    if (!strcasecmp(key, "max_slots") || !strcasecmp(key, "max-slots"))
        return read_slot_count(setting, &entry->max_slots, error);
    if (!strcasecmp(key, "user") || !strcasecmp(key, "username")) {
        entry->user = setting;
        return RTE_OK;
    }
    return rte_fail(error, RTE_EINVAL, "%.40s= is not supported", key);
}

static rte_status read_host_line(host_reader *reader, char *line)
{
    rte_host_entry entry;
    rte_text_tighten(line, "=:,");
    const char *count = split_host_word(rte_text_word(&line), &entry);
    rte_status status = count ? read_slot_count(count, &entry.slots, reader->error) : RTE_OK;
    for (char *setting; status == RTE_OK && (setting = rte_text_word(&line));)
        status = read_host_setting(setting, &entry, reader->error);
    if (status != RTE_OK)
        return status;
    if (entry.slots == RTE_NONE)
        entry.slots = entry.max_slots;
    if (entry.max_slots < entry.slots)
        return rte_fail(reader->error, RTE_EINVAL, "max_slots=%u is less than slots=%u",
                        entry.max_slots, entry.slots);
    return add_host_range(reader, entry);
}

rte_status rte_hostlist_parse_file(rte_host_list *list, const char *file_name, const char *text,
                                   rte_pool *pool, rte_error *error)
{
    host_reader reader = { .list = list, .pool = pool, .error = error };
    size_t before = list->count;
    rte_lines lines = rte_lines_open(file_name, text, pool);
    rte_status status = RTE_OK;
    for (char *line; status == RTE_OK && (line = rte_lines_next(&lines));)
        status = read_host_line(&reader, line);
    if (pool->failed)
        return rte_fail_memory(error);
    if (status != RTE_OK) {
        rte_lines_blame(&lines, error);
        return rte_fail(error, status, "%s\n" HOST_LINE_FORM, error->text);
    }
    if (list->count == before)
        return rte_fail(error, RTE_EINVAL, "%s names no host\n" HOST_LINE_FORM, file_name);
    return RTE_OK;
}

/* Cuts the next item off a list, at a comma that is not within a range. */
static char *cut_host_item(char **rest)
{
    char *item = *rest, *end = item;
    for (bool in_range = false; *end && (in_range || *end != ','); end++)
        in_range = *end == '[' || (in_range && *end != ']');
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return rte_text_trim(item);
}

static rte_status read_host_item(host_reader *reader, char *item)
{
    rte_host_entry entry;
    const char *count = split_host_word(rte_text_tighten(item, ":"), &entry);
    bool one_per_core = count && (!strcmp(count, "*") || !strcasecmp(count, "auto"));
    if (!one_per_core &&
        read_slot_count(count ? count : "1", &entry.slots, reader->error) != RTE_OK)
        return RTE_EINVAL;
    return add_host_range(reader, entry);
}

rte_status rte_hostlist_parse_option(rte_host_list *list, const char *text, rte_pool *pool,
                                     rte_error *error)
{
    host_reader reader = { .list = list, .pool = pool, .error = error };
    size_t before = list->count;
    rte_status status = RTE_OK;
    for (char *rest = rte_pool_copy(pool, text, strlen(text)); status == RTE_OK && rest && *rest;) {
        char *item = cut_host_item(&rest);
        if (*item)
            status = read_host_item(&reader, item);
    }
    if (pool->failed)
        return rte_fail_memory(error);
    if (status == RTE_OK && list->count == before)
        status = rte_fail(error, RTE_EINVAL, "it names no host");
    if (status != RTE_OK)
        rte_fail(error, status, "host list \"%.100s\": %s\n" HOST_LIST_FORM, text, error->text);
    return status;
}
