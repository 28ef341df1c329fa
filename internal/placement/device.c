/* device.c - network cards: their parameters, from Open MPI's file format, and a rank's nearest. */
#include "internal/placement/device.h"

#ifndef RTE_MINIMAL

#include "internal/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { DEVICE_MAX_IDS = 1000, DEVICE_MAX_PAIRS = 100000 };

/* Values */

/* Decimal, even with a leading zero, or hexadecimal after 0x. */
static bool read_device_number(const char *text, long long least, long long most, long long *number)
{
    char *end;
    *number = strtoll(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return end > text && !*end && *number >= least && *number <= most;
}

/* Each of these returns a value in its plain form, or NULL if it is bad. */

static const char *plain_mtu(char *text, rte_pool *pool)
{
    long long mtu;
    bool good = read_device_number(text, 256, 4096, &mtu) && (mtu & (mtu - 1)) == 0;
    return good ? rte_pool_format(pool, "%lld", mtu) : NULL;
}

static const char *plain_size(char *text, rte_pool *pool)
{
    long long size;
    return read_device_number(text, -1, INT32_MAX, &size) ? rte_pool_format(pool, "%lld", size)
                                                          : NULL;
}

static const char *plain_switch(char *text, rte_pool *pool)
{
    (void)pool;
    long long number;
    return !read_device_number(text, INT32_MIN, INT32_MAX, &number) ? NULL : number ? "1" : "0";
}

static const char *plain_queues(char *text, rte_pool *pool)
{
    (void)pool;
    rte_text_tighten(text, ",:");
    return isalpha((unsigned char)*text) && !text[strspn(text, "PSXpsx0123456789,:")] ? text : NULL;
}

static const struct device_key {
    const char *name, *variable, *form;
    const char *(*plain)(char *text, rte_pool *pool);
} device_keys[] = {
    { "ignore_device", NULL, "0 or 1", plain_switch },
    { "mtu", "MTU", "256, 512, 1024, 2048 or 4096", plain_mtu },
    { "use_eager_rdma", "USE_EAGER_RDMA", "0 or 1", plain_switch },
    { "max_inline_data", "MAX_INLINE_DATA", "a number of bytes, or -1", plain_size },
    { "receive_queues", "RECEIVE_QUEUES", "a list such as P,128,256:S,65536,256", plain_queues },
    { "rdmacm_reject_causes_connect_error", "RDMACM_REJECT_CAUSES_CONNECT_ERROR", "0 or 1",
      plain_switch },
};

enum { DEVICE_IGNORE_KEY = 0 };

typedef struct device_values {
    const char *of[RTE_COUNT(device_keys)]; /* NULL: not set */
} device_values;

/* Sections */

typedef struct device_ids {
    uint32_t count, items[DEVICE_MAX_IDS];
} device_ids;

typedef struct device_section {
    rte_lines heading; /* its source is NULL before the first section */
    bool is_default;
    device_ids vendors, parts;
    device_values values;
} device_section;

static rte_status read_device_ids(char *text, device_ids *ids, rte_error *error)
{
    for (const char *word; (word = rte_text_field(&text, ","));) {
        long long id;
        if (!*word && !text && ids->count)
            break; /* a comma at the end */
        if (!read_device_number(word, 0, UINT32_MAX, &id))
            return rte_fail(error, RTE_EINVAL,
                            "ids are bare numbers with commas, as in 0x15b3,4115");
        if (ids->count == DEVICE_MAX_IDS)
            return rte_fail(error, RTE_EINVAL, "the limit is %d ids", DEVICE_MAX_IDS);
        ids->items[ids->count++] = (uint32_t)id;
    }
    return RTE_OK;
}

static rte_status read_device_setting(device_section *section, char *line, rte_pool *pool,
                                      rte_error *error)
{
    const char *name = rte_text_field(&line, "=");
    if (!line)
        return rte_fail(error, RTE_EINVAL, "a line is [SECTION] or KEY = VALUE");
    if (!section->heading.source)
        return rte_fail(error, RTE_EINVAL, "a [SECTION] line must come first");
    if (strcasecmp(name, "vendor_id") == 0)
        return read_device_ids(line, &section->vendors, error);
    if (strcasecmp(name, "vendor_part_id") == 0)
        return read_device_ids(line, &section->parts, error);
    for (size_t i = 0; i < RTE_COUNT(device_keys); i++)
        if (strcasecmp(name, device_keys[i].name) == 0) {
            if ((section->values.of[i] = device_keys[i].plain(rte_text_trim(line), pool)))
                return RTE_OK;
            return rte_fail(error, RTE_EINVAL, "%s is %s", name, device_keys[i].form);
        }
    return rte_fail(error, RTE_EINVAL,
                    "unknown key\nthe keys are vendor_id, vendor_part_id, mtu, use_eager_rdma, "
                    "max_inline_data, receive_queues, rdmacm_reject_causes_connect_error and "
                    "ignore_device");
}

static bool override_values(rte_devices *devices, const uint32_t ids[2],
                            const device_values *values, rte_pool *pool)
{
    device_values *kept = rte_table_get(&devices->by_ids, ids, 2 * sizeof *ids);
    if (!kept && !(kept = rte_pool_alloc(pool, 1, sizeof *kept)))
        return false;
    for (size_t i = 0; i < RTE_COUNT(device_keys); i++)
        if (values->of[i])
            kept->of[i] = values->of[i];
    return rte_table_set(&devices->by_ids, ids, 2 * sizeof *ids, kept);
}

static rte_status apply_section(rte_devices *devices, device_section *section, rte_pool *pool,
                                rte_error *error)
{
    device_ids *vendors = &section->vendors, *parts = &section->parts;
    if (section->is_default && !vendors->count && !parts->count)
        vendors->count = parts->count = 1; /* vendor 0, part 0 */
    if (!vendors->count || !parts->count)
        return rte_fail(error, RTE_EINVAL, "the section has no %s",
                        vendors->count ? "vendor_part_id" : "vendor_id");
    if (devices->by_ids.count + (size_t)vendors->count * parts->count > DEVICE_MAX_PAIRS)
        return rte_fail(error, RTE_EINVAL, "the limit is %d pairs of ids", DEVICE_MAX_PAIRS);
    for (uint32_t v = 0; v < vendors->count; v++)
        for (uint32_t p = 0; p < parts->count; p++)
            if (!override_values(devices, (uint32_t[]){ vendors->items[v], parts->items[p] },
                                 &section->values, pool))
                return rte_fail_memory(error);
    return RTE_OK;
}

rte_status rte_devices_parse(rte_devices *devices, const char *file_name, const char *text,
                             rte_pool *pool, rte_error *error)
{
    rte_lines lines = rte_lines_open(file_name, text, pool);
    device_section section = { 0 };
    for (char *line; (line = rte_lines_next(&lines));) {
        if (*line != '[' || line[strlen(line) - 1] != ']') {
            if (read_device_setting(&section, line, pool, error) != RTE_OK)
                return pool->failed ? rte_fail_memory(error) : rte_lines_blame(&lines, error);
            continue;
        }
        if (section.heading.source && apply_section(devices, &section, pool, error) != RTE_OK)
            return rte_lines_blame(&section.heading, error);
        bool is_default = strcasecmp(rte_text_tighten(line, "[]"), "[default]") == 0;
        section = (device_section){ .heading = lines, .is_default = is_default };
    }
    if (pool->failed)
        return rte_fail_memory(error);
    if (!section.heading.source)
        return rte_fail(error, RTE_EINVAL, "%s has no [SECTION]; [default] alone will do",
                        file_name);
    if (apply_section(devices, &section, pool, error) != RTE_OK)
        return rte_lines_blame(&section.heading, error);
    return RTE_OK;
}

/* Cards */

/* The sections for vendor 0, part 0 serve a card that no other section names. */
static const char *card_value(const rte_devices *devices, const rte_card *nic, size_t key)
{
    uint32_t ids[2] = { nic->vendor, nic->part }, default_ids[2] = { 0, 0 };
    const device_values *values = rte_table_get(&devices->by_ids, ids, sizeof ids);
    if (!values)
        values = rte_table_get(&devices->by_ids, default_ids, sizeof default_ids);
    return values ? values->of[key] : NULL;
}

/* The threads of the smallest object that holds both the card and the CPUs. */
static uint32_t card_distance(const rte_hardware *hardware, const rte_card *nic, rte_range cpus)
{
    rte_range both = { RTE_MIN(cpus.first, nic->near.first), RTE_MAX(cpus.end, nic->near.end) };
    uint32_t least = RTE_NONE;
    for (rte_level level = 0; level <= RTE_LEVEL_L3; level++) {
        uint32_t holder = rte_hardware_holder(hardware, level, both);
        if (holder != RTE_NONE) {
            rte_range object = hardware->layers[level].objects[holder];
            least = RTE_MIN(least, object.end - object.first);
        }
    }
    return least;
}

/* Distance comes first. CPUs that span objects are equally far from many cards, so next is whether
 * the card is beside any of them, and last its load. */
static uint64_t card_cost(const rte_hardware *hardware, const rte_card *nic, rte_range cpus,
                          uint32_t load)
{
    bool apart = nic->near.end <= cpus.first || cpus.end <= nic->near.first;
    return (uint64_t)card_distance(hardware, nic, cpus) << 33 | (uint64_t)apart << 32 | load;
}

uint32_t rte_devices_nearest(const rte_devices *devices, const rte_hardware *hardware,
                             const uint32_t *load, rte_range cpus)
{
    uint32_t best = RTE_NONE;
    uint64_t best_cost = UINT64_MAX;
    for (uint32_t i = 0; i < hardware->nic_count; i++) {
        const rte_card *nic = &hardware->nics[i];
        uint64_t cost = card_cost(hardware, nic, cpus, load[i]);
        if (cost >= best_cost)
            continue;
        const char *ignored = card_value(devices, nic, DEVICE_IGNORE_KEY);
        if (!ignored || *ignored == '0') {
            best = i;
            best_cost = cost;
        }
    }
    return best;
}

void rte_devices_export(const rte_devices *devices, const rte_card *nic, rte_strings *env,
                        rte_pool *pool)
{
    rte_strings_add(env, pool, rte_pool_format(pool, "RTE_NIC=%s", nic->name));
    for (size_t i = 0; i < RTE_COUNT(device_keys); i++) {
        const char *variable = device_keys[i].variable, *value = card_value(devices, nic, i);
        if (variable && value)
            rte_strings_add(env, pool, rte_pool_format(pool, "RTE_NIC_%s=%s", variable, value));
    }
}

#endif
