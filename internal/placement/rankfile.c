/* rankfile.c - places each rank where a line of Open MPI's rankfile format says. */
#include "internal/base/text.h"
#include "internal/placement/hostlist.h"
#include "internal/placement/mapping.h"

#include <string.h>
#include <strings.h>

#define RANKFILE_FORM "a line is rank N=HOST slot=CORES, with CORES such as 0-3, 1,5, 1:0-2 or 1:*"

/* Cores from `first` to `last`, counted within a package or, if that is RTE_NONE, the host. */
typedef struct rankfile_span {
    uint32_t package, first, last; /* `last` is RTE_NONE for all */
    struct rankfile_span *next;
} rankfile_span;

typedef struct rankfile_line {
    uint32_t rank, number;
    const char *source;
    rte_machine *machine;
    rankfile_span *spans;
} rankfile_line;

typedef struct rankfile_reader {
    rte_mapping *mapping;
    rte_error *error;
    rte_lines lines;
    bool hosts_are_listed; /* if not, the rankfile brings its own */
    rte_table by_rank;
    bool *named;       /* by thread, for one line */
    uint32_t *threads; /* the same as a list */
} rankfile_reader;

static rte_status read_rankfile_spans(rankfile_reader *reader, char *text, rankfile_span **spans)
{
    uint32_t package = RTE_NONE;
    for (char *item; (item = rte_text_field(&text, ",;"));) {
        rankfile_span *span = rte_pool_alloc(&reader->mapping->pool, 1, sizeof *span);
        if (!span)
            return rte_fail_memory(reader->error);
        if (strchr(item, ':') && !rte_parse_u32(rte_text_field(&item, ":"), RTE_NONE - 1, &package))
            return rte_fail(reader->error, RTE_EINVAL, "bad package\n" RANKFILE_FORM);
        *span = (rankfile_span){ .package = package, .last = RTE_NONE, .next = *spans };
        if (strcmp(item, "*") != 0 && !rte_text_range(item, &span->first, &span->last))
            return rte_fail(reader->error, RTE_EINVAL, "bad cores\n" RANKFILE_FORM);
        *spans = span;
    }
    return RTE_OK;
}

/* "+n2" is the third host of the list. */
static rte_status read_rankfile_host(rankfile_reader *reader, const char *name,
                                     rte_machine **machine)
{
    rte_cluster *cluster = reader->mapping->cluster;
    uint32_t index;
    if (strncasecmp(name, "+n", 2) == 0 && rte_parse_u32(name + 2, RTE_NONE, &index)) {
        uint32_t listed = reader->hosts_are_listed ? cluster->roster_size : 0;
        if (index >= listed)
            return rte_fail(reader->error, RTE_EINVAL, "the host list has %u hosts", listed);
        *machine = cluster->roster[index];
        return RTE_OK;
    }
    if (rte_hostlist_check(name, NULL, reader->error) ||
        rte_cluster_meet(cluster, name, NULL, machine, reader->error))
        return reader->error->status;
    if ((*machine)->roll != RTE_NONE)
        return RTE_OK;
    if (reader->hosts_are_listed)
        return rte_fail(reader->error, RTE_EINVAL, "%s is not in the host list", name);
    rte_cluster_enrol(cluster, *machine);
    return RTE_OK;
}

static rte_status read_rankfile_line(rankfile_reader *reader, char *text)
{
    rankfile_line *line = rte_pool_alloc(&reader->mapping->pool, 1, sizeof *line);
    if (!line)
        return rte_fail_memory(reader->error);
    *line = (rankfile_line){ .number = reader->lines.number, .source = reader->lines.source };

    rte_text_tighten(text, "=:,;-");
    const char *keyword = rte_text_word(&text);
    char *host = rte_text_word(&text), *cores = rte_text_word(&text);
    const char *rank = rte_text_field(&host, "="), *key = rte_text_field(&cores, "=");
    if (strcasecmp(keyword, "rank") != 0 || !host || !cores || text ||
        (strcasecmp(key, "slot") != 0 && strcasecmp(key, "slots") != 0) ||
        !rte_parse_u32(rank, RTE_MAX_RANKS - 1, &line->rank))
        return rte_fail(reader->error, RTE_EINVAL, "not a rank's place\n" RANKFILE_FORM);

    const rankfile_line *twin = rte_table_get(&reader->by_rank, &line->rank, sizeof line->rank);
    if (twin)
        return rte_fail(reader->error, RTE_EINVAL, "line %u has placed rank %u already",
                        twin->number, line->rank);
    if (!rte_table_set(&reader->by_rank, &line->rank, sizeof line->rank, line))
        return rte_fail_memory(reader->error);
    rte_status status = read_rankfile_host(reader, host, &line->machine);
    return status != RTE_OK ? status : read_rankfile_spans(reader, cores, &line->spans);
}

static rte_status name_span_threads(rankfile_reader *reader, const rte_machine *machine,
                                    const rankfile_span *span)
{
    rte_level level = reader->mapping->rules.cpu_level;
    const rte_layer *packages = &machine->hardware->layers[RTE_LEVEL_PACKAGE];
    const rte_layer *cpus = &machine->hardware->layers[level];
    rte_range scope = { 0, machine->hardware->thread_count };
    if (span->package != RTE_NONE) {
        if (span->package >= packages->count)
            return rte_fail(reader->error, RTE_EINVAL, "%s has packages 0-%u", machine->host.name,
                            packages->count - 1);
        scope = packages->objects[span->package];
    }
    uint32_t base = cpus->object_of[scope.first], most = cpus->object_of[scope.end - 1] - base;
    uint32_t last = span->last == RTE_NONE ? most : span->last;
    if (last > most)
        return rte_fail(reader->error, RTE_EINVAL, "%s%s has %ss 0-%u",
                        span->package == RTE_NONE ? "" : "that package of ", machine->host.name,
                        rte_level_name(level), most);
    for (uint32_t thread = cpus->objects[base + span->first].first;
         thread < cpus->objects[base + last].end; thread++)
        reader->named[thread] = true;
    return RTE_OK;
}

static bool has_no_free_slot(rte_mapping *mapping, rte_machine *machine)
{
    if (machine->slots == RTE_NONE && !rte_mapping_sees(mapping, machine))
        return false;
    return machine->used >= rte_machine_slots(machine, mapping->rules.slot_level);
}

static rte_status place_rankfile_line(rankfile_reader *reader, const rankfile_line *line,
                                      uint32_t app)
{
    rte_mapping *mapping = reader->mapping;
    rte_machine *machine = line->machine;
    if (machine->host.lost)
        return rte_fail(reader->error, RTE_ENOSLOTS, "%s is lost", machine->host.name);
    if (machine->used >= machine->max_slots)
        return rte_fail(reader->error, RTE_ENOSLOTS, "%s has max_slots=%u", machine->host.name,
                        machine->max_slots);
    if (mapping->rules.oversubscribe == RTE_FORBIDDEN && has_no_free_slot(mapping, machine))
        return rte_fail(reader->error, RTE_ENOSLOTS,
                        "%s has no slot left; add slots, or drop NOOVERSUBSCRIBE",
                        machine->host.name);
    rte_pick *pick = rte_mapping_pick(mapping, machine);
    pick->place.app = app;
    if ((!mapping->rules.binds && !mapping->rules.nics) || !rte_mapping_sees(mapping, machine))
        return RTE_OK;

    memset(reader->named, 0, machine->hardware->thread_count * sizeof *reader->named);
    for (const rankfile_span *span = line->spans; span; span = span->next)
        if (name_span_threads(reader, machine, span) != RTE_OK)
            return RTE_EINVAL;
    uint32_t count = 0;
    for (uint32_t thread = 0; thread < machine->hardware->thread_count; thread++)
        if (reader->named[thread])
            reader->threads[count++] = thread;
    return rte_seat_assign(mapping, pick, (rte_threads){ reader->threads, count });
}

/* A program with no count takes the lines that are left. */
static rte_status place_rankfile_app(rankfile_reader *reader, uint32_t app, uint32_t count)
{
    rte_mapping *mapping = reader->mapping;
    if (count == 0)
        count = RTE_MAX((uint32_t)reader->by_rank.count - mapping->pick_count, 1);
    if (rte_mapping_reserve(mapping, count) != RTE_OK)
        return reader->error->status;
    for (uint32_t rank = mapping->pick_count, end = rank + count; rank < end; rank++) {
        const rankfile_line *line = rte_table_get(&reader->by_rank, &rank, sizeof rank);
        if (!line)
            return rte_fail(reader->error, RTE_EINVAL, "%s has no line for rank %u",
                            reader->lines.file_name, rank);
        reader->lines.number = line->number;
        reader->lines.source = line->source;
        if (place_rankfile_line(reader, line, app) != RTE_OK)
            return rte_lines_blame(&reader->lines, reader->error);
    }
    return RTE_OK;
}

static rte_status enrol_listed_hosts(rte_mapping *mapping, const rte_host_list *list)
{
    rte_tour unused;
    return list->count ? rte_tour_plan(mapping, list, &unused) : RTE_OK;
}

rte_status rte_rankfile_place(rte_mapping *mapping, const rte_spec *spec)
{
    rte_pool *pool = &mapping->pool;
    rankfile_reader reader = { .mapping = mapping,
                               .error = mapping->error,
                               .lines = rte_lines_open(spec->policy.rankfile_name,
                                                       spec->policy.rankfile_text, pool),
                               .named = rte_pool_alloc(pool, RTE_MAX_THREADS, sizeof(bool)),
                               .threads = rte_pool_alloc(pool, RTE_MAX_THREADS, sizeof(uint32_t)) };
    rte_status status =
        pool->failed ? rte_fail_memory(reader.error) : enrol_listed_hosts(mapping, &spec->hosts);
    for (uint32_t app = 0; status == RTE_OK && app < spec->app_count; app++)
        status = enrol_listed_hosts(mapping, &spec->apps[app].hosts);
    reader.hosts_are_listed = mapping->cluster->roster_size > 0;

    for (char *text; status == RTE_OK && (text = rte_lines_next(&reader.lines));)
        if (read_rankfile_line(&reader, text) != RTE_OK)
            status = rte_lines_blame(&reader.lines, reader.error);
    for (uint32_t app = 0; status == RTE_OK && app < spec->app_count; app++)
        status = place_rankfile_app(&reader, app, spec->apps[app].count);
    rte_table_clear(&reader.by_rank, NULL);
    return status;
}
