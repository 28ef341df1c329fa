/* seat.c - gives a rank its CPUs within a host.
 *
 * A rank holds some cores or hardware threads, and is bound to them or to an object round them. To
 * choose, we narrow the host down to its least used mapping object, then that to its least used
 * binding object. Counting use by thread lets programs and jobs with different rules share a host.
 */
#include "internal/placement/mapping.h"

#include <hwloc.h>
#include <stdlib.h>
#include <string.h>

/* All that makes a seat what it is, with no padding, so that it can be a table's key. */
typedef struct rte_seat_key {
    const rte_hardware *hardware;
    rte_range wider; /* the binding, if it is not just the held threads; else empty */
    uint32_t nic, held_count;
    uint32_t held[RTE_MAX_THREADS];
} rte_seat_key;

/* Choosing CPUs */

static uint64_t load_of_range(const rte_machine *machine, rte_range range)
{
    uint64_t load = 0;
    for (uint32_t thread = range.first; thread < range.end; thread++)
        load += machine->thread_load[thread];
    return load;
}

/* The indexes of the objects of a layer that meet `range`. */
static rte_range objects_meeting(const rte_layer *layer, rte_range range)
{
    return (rte_range){ layer->object_of[range.first], layer->object_of[range.end - 1] + 1 };
}

/* Counts no further than `enough`. */
static uint32_t idle_cpus(const rte_rules *rules, const rte_machine *machine, rte_range range,
                          uint32_t enough)
{
    const rte_layer *cpus = &machine->hardware->layers[rules->cpu_level];
    rte_range within = objects_meeting(cpus, range);
    uint32_t idle = 0;
    for (uint32_t cpu = within.first; cpu < within.end && idle < enough; cpu++)
        idle += load_of_range(machine, cpus->objects[cpu]) == 0;
    return idle;
}

uint32_t rte_seat_vacancies(const rte_rules *rules, const rte_machine *machine)
{
    const rte_layer *layer = &machine->hardware->layers[rules->map_level];
    uint32_t ranks = 0;
    for (uint32_t i = 0; i < layer->count; i++)
        ranks += idle_cpus(rules, machine, layer->objects[i], RTE_NONE) / RTE_MAX(rules->pe, 1);
    return layer->count ? ranks : RTE_NONE;
}

/* Narrows `range` to the first of its least used objects, preferring those with `cpus` idle. */
static rte_range least_used(const rte_rules *rules, const rte_machine *machine, rte_level level,
                            rte_range range, uint32_t cpus)
{
    const rte_layer *layer = &machine->hardware->layers[level];
    rte_range within = objects_meeting(layer, range), best = range;
    if (within.end - within.first == 1)
        return range;
    double least = -1;
    for (uint32_t i = within.first; i < within.end && least != 0; i++) {
        rte_range part = { RTE_MAX(layer->objects[i].first, range.first),
                           RTE_MIN(layer->objects[i].end, range.end) };
        double use = (double)load_of_range(machine, part) / (part.end - part.first);
        if (cpus > 1 && idle_cpus(rules, machine, part, cpus) < cpus)
            use += RTE_MAX_RANKS;
        if (least < 0 || use < least) {
            least = use;
            best = part;
        }
    }
    return best;
}

/* Lists the threads of `count` CPUs of `range`, from the least used on, and returns how many CPUs
 * it found. */
static uint32_t gather_cpus(const rte_rules *rules, const rte_machine *machine, rte_range range,
                            uint32_t count, bool only_idle, rte_seat_key *key)
{
    const rte_layer *cpus = &machine->hardware->layers[rules->cpu_level];
    rte_range within = objects_meeting(cpus, range);
    uint32_t cpu = cpus->object_of[least_used(rules, machine, rules->cpu_level, range, 1).first];
    uint32_t found = key->held_count = 0;
    for (uint32_t tried = within.first; tried < within.end && found < count; tried++) {
        rte_range threads = cpus->objects[cpu];
        if (!only_idle || load_of_range(machine, threads) == 0) {
            for (uint32_t thread = threads.first; thread < threads.end; thread++)
                key->held[key->held_count++] = thread;
            found++;
        }
        cpu = cpu + 1 < within.end ? cpu + 1 : within.first;
    }
    return found;
}

static rte_status refuse_for_cpus(rte_mapping *mapping, const rte_machine *machine, rte_range range)
{
    const rte_rules *rules = &mapping->rules;
    rte_range cpus = objects_meeting(&machine->hardware->layers[rules->cpu_level], range);
    uint32_t total = cpus.end - cpus.first, each = RTE_MAX(rules->pe, 1);
    const char *cpu = rte_level_name(rules->cpu_level);
    bool in_object = rules->dealing == RTE_DEAL_PATTERN || each > 1;
    rte_level level = in_object ? rules->map_level : RTE_LEVEL_HOST;
    if (each > total)
        return rte_fail(mapping->error, RTE_ENOSLOTS, "PE=%u, but the %s has only %u %ss on %s",
                        each, rte_level_name(level), total, cpu, machine->host.name);
    return rte_fail(mapping->error, RTE_ENOSLOTS,
                    "not enough %ss on %s, which has %u, to bind %u ranks to %u each%s%s\n"
                    "use fewer ranks, or --bind-to %s:overload-allowed",
                    cpu, machine->host.name, machine->hardware->layers[rules->cpu_level].count,
                    machine->used, each, level == RTE_LEVEL_HOST ? "" : " within one ",
                    level == RTE_LEVEL_HOST ? "" : rte_level_name(level),
                    rte_level_name(rules->bind_level));
}

/* Making seats */

static rte_range hull_of(rte_threads threads)
{
    rte_range hull = { RTE_NONE, 0 };
    for (uint32_t i = 0; i < threads.count; i++) {
        hull.first = RTE_MIN(hull.first, threads.items[i]);
        hull.end = RTE_MAX(hull.end, threads.items[i] + 1);
    }
    return hull;
}

/* Threads in hwloc's list form, by logical index or, given `os_index`, by the system's. */
static const char *thread_list(rte_pool *pool, rte_threads threads, const uint32_t *os_index)
{
    char *list = NULL, *copy = NULL;
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    bool made = set != NULL;
    for (uint32_t i = 0; made && i < threads.count; i++)
        made = hwloc_bitmap_set(set, os_index ? os_index[threads.items[i]] : threads.items[i]) == 0;
    if (made && hwloc_bitmap_list_asprintf(&list, set) >= 0)
        copy = rte_pool_copy(pool, list, strlen(list));
    free(list);
    hwloc_bitmap_free(set);
    return copy;
}

static bool bind_seat(rte_seat *seat, const rte_seat_key *key, rte_pool *pool)
{
    seat->bound = seat->held;
    if (key->wider.end) {
        uint32_t count = key->wider.end - key->wider.first;
        uint32_t *threads = rte_pool_alloc(pool, count, sizeof *threads);
        if (!threads)
            return false;
        for (uint32_t i = 0; i < count; i++)
            threads[i] = key->wider.first + i;
        seat->bound = (rte_threads){ threads, count };
    }
    rte_range hull = hull_of(seat->bound);
    seat->core = rte_hardware_holder(key->hardware, RTE_LEVEL_CORE, hull);
    seat->numa = rte_hardware_holder(key->hardware, RTE_LEVEL_NUMA, hull);
    seat->package = rte_hardware_holder(key->hardware, RTE_LEVEL_PACKAGE, hull);
    seat->pus = thread_list(pool, seat->bound, NULL);
    seat->cpus = thread_list(pool, seat->bound, key->hardware->os_index);
    return seat->pus && seat->cpus;
}

static bool furnish_seat(rte_mapping *mapping, rte_seat *seat, const rte_seat_key *key)
{
    const rte_rules *rules = &mapping->rules;
    rte_pool *pool = &mapping->placement->pool;
    uint32_t *held = rte_pool_alloc(pool, key->held_count, sizeof *held);
    if (!held)
        return false;
    *seat = (rte_seat){ .core = RTE_NONE,
                        .numa = RTE_NONE,
                        .package = RTE_NONE,
                        .held = { memcpy(held, key->held, key->held_count * sizeof *held),
                                  key->held_count },
                        .nic = key->nic };
    if (rules->pe) {
        rte_strings_add(&seat->env, pool, rte_pool_format(pool, "OMP_NUM_THREADS=%u", rules->pe));
        rte_strings_add(&seat->env, pool,
                        rules->cpu_level == RTE_LEVEL_CORE ? "OMP_PLACES=cores"
                                                           : "OMP_PLACES=threads");
    }
#ifndef RTE_MINIMAL
    if (key->nic != RTE_NONE)
        rte_devices_export(&mapping->devices, &key->hardware->nics[key->nic], &seat->env, pool);
#endif
    return (!rules->binds || bind_seat(seat, key, pool)) && !pool->failed;
}

/* The index of the seat that the key describes, made if it is new; RTE_NONE when out of memory. */
static uint32_t seat_for_key(rte_mapping *mapping, const rte_seat_key *key)
{
    rte_placement *placement = mapping->placement;
    size_t size = offsetof(rte_seat_key, held) + key->held_count * sizeof *key->held;
    uint32_t *index = rte_table_get(&mapping->seats_made, key, size);
    if (index)
        return *index;
    index = rte_pool_alloc(&mapping->pool, 1, sizeof *index);
    rte_seat *seats =
        rte_pool_grow(&placement->pool, placement->seats, placement->seat_count, sizeof *seats);
    if (!index || !seats || !furnish_seat(mapping, &seats[placement->seat_count], key) ||
        !rte_table_set(&mapping->seats_made, key, size, index))
        return RTE_NONE;
    placement->seats = seats;
    return *index = placement->seat_count++;
}

static rte_seat_key *blank_seat_key(rte_mapping *mapping)
{
    if (!mapping->seat_key)
        mapping->seat_key = rte_pool_alloc(&mapping->pool, 1, sizeof(rte_seat_key));
    return mapping->seat_key ? memset(mapping->seat_key, 0, offsetof(rte_seat_key, held)) : NULL;
}

/* Completes a key that has its CPUs, and sits the pick there. */
static rte_status take_seat(rte_mapping *mapping, rte_pick *pick, rte_seat_key *key)
{
    rte_machine *machine = mapping->cluster->machines[pick->place.host];
    key->hardware = machine->hardware;
    key->nic = RTE_NONE;
#ifndef RTE_MINIMAL
    if (mapping->rules.nics) {
        rte_range cpus = !mapping->rules.binds ? (rte_range){ 0, machine->hardware->thread_count }
                         : key->wider.end      ? key->wider
                                          : hull_of((rte_threads){ key->held, key->held_count });
        key->nic =
            rte_devices_nearest(&mapping->devices, machine->hardware, machine->nic_load, cpus);
    }
#endif
    if ((pick->place.seat = seat_for_key(mapping, key)) == RTE_NONE)
        return rte_fail_memory(mapping->error);
    for (uint32_t i = 0; i < key->held_count; i++)
        machine->thread_load[key->held[i]]++;
    if (key->nic != RTE_NONE)
        machine->nic_load[key->nic]++;
    return RTE_OK;
}

void rte_seat_vacate(rte_machine *machine, const rte_seat *seat)
{
    for (uint32_t i = 0; i < seat->held.count; i++)
        machine->thread_load[seat->held.items[i]]--;
    if (seat->nic != RTE_NONE)
        machine->nic_load[seat->nic]--;
}

rte_status rte_seat_assign(rte_mapping *mapping, rte_pick *pick, rte_threads threads)
{
    rte_seat_key *key = blank_seat_key(mapping);
    if (!key)
        return rte_fail_memory(mapping->error);
    for (; key->held_count < threads.count; key->held_count++)
        key->held[key->held_count] = threads.items[key->held_count];
    return take_seat(mapping, pick, key);
}

rte_status rte_seat_choose(rte_mapping *mapping, rte_pick *pick, bool may_overload)
{
    const rte_rules *rules = &mapping->rules;
    const rte_machine *machine = mapping->cluster->machines[pick->place.host];
    const rte_layer *mapped = &machine->hardware->layers[rules->map_level];
    const rte_layer *bound = &machine->hardware->layers[rules->bind_level];
    if (!mapped->count || !bound->count)
        return rte_fail(mapping->error, RTE_EINVAL, "%s has no %s to %s", machine->host.name,
                        rte_level_name(mapped->count ? rules->bind_level : rules->map_level),
                        mapped->count ? "bind to" : "map by");
    rte_seat_key *key = blank_seat_key(mapping);
    if (!key)
        return rte_fail_memory(mapping->error);

    uint32_t cpus = RTE_MAX(rules->pe, 1);
    rte_range range = { 0, machine->hardware->thread_count };
    range = pick->object != RTE_NONE ? mapped->objects[pick->object]
                                     : least_used(rules, machine, rules->map_level, range, cpus);
    if (rules->bind_level != rules->cpu_level) {
        range = least_used(rules, machine, rules->bind_level, range, cpus);
        key->wider = bound->objects[bound->object_of[range.first]];
    }
    if (gather_cpus(rules, machine, range, cpus, true, key) < cpus &&
        (!may_overload || gather_cpus(rules, machine, range, cpus, false, key) < cpus))
        return refuse_for_cpus(mapping, machine, range);
    return take_seat(mapping, pick, key);
}
