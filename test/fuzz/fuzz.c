/* fuzz.c - libFuzzer's way in, and the properties that several targets check. */
#include "test/fuzz/fuzz.h"

#include "cli/words.h"
#include "internal/placement/cluster.h"
#include "internal/placement/hostlist.h"
#include "internal/placement/policy.h"

#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rte_pool pool = { 0 };
    fuzz_one((rte_bytes){ data, size }, rte_pool_copy(&pool, data, size), &pool);
    rte_pool_clear(&pool);
    return 0;
}

bool succeeded(rte_status status, const rte_error *error)
{
    assert(status == RTE_OK || (error->status == status && *error->text));
    return status == RTE_OK;
}

bool same_bytes(rte_bytes one, rte_bytes other)
{
    return one.size == other.size && (!one.size || memcmp(one.data, other.data, one.size) == 0);
}

char *cut_line(char **text)
{
    char *line = strsep(text, "\n");
    *text = *text ? *text : line + strlen(line);
    return line;
}

/* Jobs */

void check_hosts(const rte_host_list *hosts)
{
    for (size_t i = 0; i < hosts->count; i++) {
        const rte_host_entry *host = &hosts->entries[i];
        assert(rte_hostlist_check(host->name, host->user, &(rte_error){ 0 }) == RTE_OK);
        assert(strlen(host->name) < 256);
        assert(*host->name != '-' && !strpbrk(host->name, " \t\r\n\"'`$;&|<>()[]*?\\"));
        assert(host->slots == RTE_NONE || host->slots <= RTE_MIN(host->max_slots, RTE_MAX_RANKS));
    }
}

void check_spec(const rte_spec *spec, rte_pool *pool)
{
    rte_writer first = { 0 }, second = { 0 };
    rte_write_spec(&first, spec);
    rte_reader reader = rte_reading(rte_written(&first));
    rte_spec copy = rte_read_spec(&reader, pool);
    assert(!reader.bad && !reader.left);
    rte_write_spec(&second, &copy);
    assert(same_bytes(rte_written(&first), rte_written(&second)));
    rte_writer_clear(&first);
    rte_writer_clear(&second);
}

/* Placement */

static bool is_head(void *context, const char *name)
{
    (void)context;
    return strcmp(name, "head") == 0;
}

rte_cluster *new_cluster(void)
{
    return rte_cluster_new("head", is_head, NULL);
}

static bool describe_hosts(rte_cluster *cluster, const char *topology)
{
    bool asked = false;
    for (uint32_t host = 0; host < rte_cluster_size(cluster); host++) {
        rte_error error = { 0 };
        if (!rte_cluster_host(cluster, host)->wants_topology)
            continue;
        if (!succeeded(rte_cluster_describe(cluster, host, topology, &error), &error))
            return false;
        asked = true;
    }
    assert(asked);
    return true;
}

bool place(rte_cluster *cluster, const rte_spec *spec, const char *topology,
           rte_placement *placement)
{
    rte_error error = { 0 };
    rte_status status;
    while ((status = rte_map(cluster, spec, placement, &error)) == RTE_EAGAIN)
        if (!describe_hosts(cluster, topology))
            return false;
    return succeeded(status, &error);
}

void check_placing(const rte_spec *spec, const char *topology)
{
    rte_cluster *cluster = new_cluster();
    rte_placement placement;
    bool placed = place(cluster, spec, topology, &placement);
    assert(placed == (placement.size > 0));
    for (uint32_t rank = 0; rank < placement.size; rank++) {
        rte_place at = placement.places[rank];
        assert(at.host < cluster->size && at.app < spec->app_count);
        assert(at.seat == RTE_NONE || at.seat < placement.seat_count);
        assert(cluster->machines[at.host]->used <= cluster->machines[at.host]->max_slots);
        rte_map_release(cluster, &placement, rank);
    }
    for (uint32_t host = 0; host < cluster->size; host++) {
        const rte_machine *machine = cluster->machines[host];
        assert(machine->used == 0);
        for (uint32_t i = 0; machine->hardware && i < machine->hardware->thread_count; i++)
            assert(machine->thread_load[i] == 0);
    }
    rte_pool_clear(&placement.pool);
    rte_cluster_free(cluster);
}

/* Command lines */

bool parse_command(rte_options *options, const char *line, rte_pool *pool)
{
    *options = (rte_options){ 0 };
    rte_error error = { 0 };
    rte_strings words = { 0 };
    rte_strings_add(&words, pool, "rterun");
    if (!succeeded(rte_words_split(&words, line, pool, &error), &error))
        return false;
    int argc = (int)words.count, ours = rte_options_count_leading(argc, (char **)words.items);
    assert(ours >= 0 && ours < argc);
    char **real = environ;
    environ = (char *[]){ "HOME=/home/me", "PATH=/bin", NULL };
    rte_status status = rte_options_parse(options, argc, (char **)words.items, &error);
    environ = real;
    return succeeded(status, &error);
}

static uint64_t count_slots(const rte_host_list *hosts)
{
    uint64_t slots = 0;
    for (size_t i = 0; i < hosts->count; i++)
        slots += hosts->entries[i].slots == RTE_NONE ? 8 : hosts->entries[i].slots + 1;
    return slots;
}

/* A few bytes may rightly ask for millions of ranks, which would take all of the time. */
static bool is_small(const rte_spec *spec, const rte_rules *rules)
{
    uint64_t size = count_slots(&spec->hosts) + rules->per_object + rules->ranks_per_pass;
    for (size_t i = 0; i < spec->app_count; i++)
        size += spec->apps[i].count + count_slots(&spec->apps[i].hosts);
    return size < 200;
}

void check_command(const char *line, rte_pool *pool)
{
    rte_options options;
    const rte_spec *spec = &options.spec;
    rte_error error = { 0 };
    rte_rules rules;
    if (parse_command(&options, line, pool) && options.action <= RTE_ACTION_DRY_RUN &&
        succeeded(rte_rules_parse(&rules, &spec->policy, pool, &error), &error) &&
        is_small(spec, &rules)) {
        check_hosts(&spec->hosts);
        check_spec(spec, pool);
        check_placing(spec, SMALL_HOST);
    }
    rte_pool_clear(&options.pool);
}
