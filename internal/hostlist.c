/* hostlist.c - reads host lists and host files, in Hydra's dialect and Open MPI's at once. */
#include "internal/hostlist.h"

#include "internal/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define HOST_LIST_FORM "a list is [USER@]HOST[:N],... and HOST may be a range such as n[01-16,20]"
#define HOST_LINE_FORM "a line is [USER@]HOST[:N] [slots=N] [max_slots=N] [user=USER]"

enum { HOST_NAME_BYTES = 256 };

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
    return inet_pton(AF_INET6, address, &parsed) == 1 &&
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

/* Adds a name for each number of the first range in entry.name, and so on for the ranges after it.
 * The recursion is as deep as a name has ranges, which its length bounds. */
static rte_status add_host_range(host_reader *reader, rte_host_entry entry)
{
    const char *pattern = entry.name, *open = strchr(pattern, '[');
    const char *close = open ? strchr(open, ']') : NULL;
    if (!close || open - pattern >= HOST_NAME_BYTES)
        return add_host_entry(reader, entry);
    char *spans = rte_pool_copy(reader->pool, open + 1, (size_t)(close - open - 1));
    rte_status status = spans ? RTE_OK : rte_fail_memory(reader->error);

    for (char *span; status == RTE_OK && (span = rte_text_field(&spans, ","));) {
        uint32_t first, last;
        int width = (int)strspn(span, "0123456789");
        if (!rte_text_range(span, &first, &last))
            return rte_fail(reader->error, RTE_EINVAL, "a range is numbers, as in n[01-16,20]");
        if (last - first >= RTE_MAX_HOSTS - reader->ranged)
            return rte_fail(reader->error, RTE_EINVAL, "the limit is %u hosts", RTE_MAX_HOSTS);
        if (!strchr(close, '['))
            reader->ranged += last - first + 1;
        for (uint32_t number = first; number <= last && status == RTE_OK; number++) {
            entry.name = rte_pool_format(reader->pool, "%.*s%0*u%s", (int)(open - pattern), pattern,
                                         width, number, close + 1);
            status = entry.name ? add_host_range(reader, entry) : rte_fail_memory(reader->error);
        }
    }
    return status;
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
