/* map.c - decides where ranks run: mapping, binding and ranking.
 *
 * Each program's ranks are dealt to hosts (internal/placement/deal.c), seated on CPUs
 * (internal/placement/seat.c) and then numbered. An attempt takes slots and CPUs as it goes, and
 * gives them all back unless it succeeds. One that meets a host whose topology it lacks goes on
 * only to find the others.
 */
#include "internal/placement/mapping.h"

#include <stdlib.h>

/* Picks */

bool rte_mapping_sees(rte_mapping *mapping, rte_machine *machine)
{
    if (machine->hardware && (machine->hardware->nics_probed || !mapping->rules.nics))
        return true;
    machine->host.wants_topology = mapping->guessed = true;
    return false;
}

rte_status rte_mapping_reserve(rte_mapping *mapping, uint64_t count)
{
    uint64_t size = mapping->pick_count + count;
    if (size > RTE_MAX_RANKS)
        return rte_fail(mapping->error, RTE_EINVAL, "%llu ranks, but the limit is %u",
                        (unsigned long long)size, RTE_MAX_RANKS);
    rte_pick *picks = realloc(mapping->picks, (size_t)size * sizeof *picks);
    if (!picks)
        return rte_fail_memory(mapping->error);
    mapping->picks = picks;
    return RTE_OK;
}

rte_pick *rte_mapping_pick(rte_mapping *mapping, rte_machine *machine)
{
    rte_pick *pick = &mapping->picks[mapping->pick_count];
    *pick = (rte_pick){ .place = { .host = machine->number, .seat = RTE_NONE },
                        .object = RTE_NONE,
                        .turn = mapping->pick_count++ };
    machine->used++;
    mapping->last_dealt = machine;
    return pick;
}

static void give_back_place(rte_cluster *cluster, const rte_placement *placement, rte_place place)
{
    rte_machine *machine = cluster->machines[place.host];
    machine->used--;
    if (place.seat != RTE_NONE)
        rte_seat_vacate(machine, &placement->seats[place.seat]);
}

/* Binding */

static rte_status seat_picks(rte_mapping *mapping, const rte_tour *tour, rte_pick *picks,
                             uint32_t count)
{
    const rte_rules *rules = &mapping->rules;
    bool takes_cpus = rules->binds || rules->map_level != RTE_LEVEL_HOST;
    bool may_overload = !rules->binds || rules->overload == RTE_ALLOWED ||
                        (rules->overload == RTE_UNSAID && tour->wraps);
    if (!takes_cpus && !rules->nics)
        return RTE_OK;
    rte_status status = RTE_OK;
    for (rte_pick *pick = picks; pick < picks + count && status == RTE_OK; pick++)
        if (rte_mapping_sees(mapping, mapping->cluster->machines[pick->place.host]) &&
            !mapping->guessed)
            status = takes_cpus ? rte_seat_choose(mapping, pick, may_overload)
                                : rte_seat_assign(mapping, pick, (rte_threads){ 0 });
    return status;
}

/* Ranking */

static int compare_triples(uint32_t a1, uint32_t b1, uint32_t a2, uint32_t b2, uint32_t a3,
                           uint32_t b3)
{
    uint32_t a = a1 != b1 ? a1 : a2 != b2 ? a2 : a3;
    uint32_t b = a1 != b1 ? b1 : a2 != b2 ? b2 : b3;
    return (a > b) - (a < b);
}

static int order_to_fill(const void *first, const void *second)
{
    const rte_pick *a = first, *b = second;
    return compare_triples(a->host_order, b->host_order, a->object, b->object, a->turn, b->turn);
}

static int order_to_cycle(const void *first, const void *second)
{
    const rte_pick *a = first, *b = second;
    return compare_triples(a->host_order, b->host_order, a->turn, b->turn, a->object, b->object);
}

static int order_to_span(const void *first, const void *second)
{
    const rte_pick *a = first, *b = second;
    return compare_triples(a->turn, b->turn, a->host_order, b->host_order, a->object, b->object);
}

static uint32_t ranked_object(const rte_mapping *mapping, const rte_pick *pick)
{
    if (pick->place.seat == RTE_NONE)
        return 0;
    const rte_hardware *hardware = mapping->cluster->machines[pick->place.host]->hardware;
    rte_threads held = mapping->placement->seats[pick->place.seat].held;
    return held.count ? hardware->layers[mapping->rules.rank_level].object_of[held.items[0]] : 0;
}

static void rank_picks(const rte_mapping *mapping, const rte_tour *tour, rte_pick *picks,
                       uint32_t count)
{
    rte_ranking ranking = mapping->rules.ranking;
    /* Filling comes back to a host to oversubscribe it, but its ranks belong together. */
    if (ranking == RTE_RANK_AS_DEALT && (mapping->rules.dealing != RTE_DEAL_FILL || tour->cycles))
        return;
    bool sorted = true;
    for (uint32_t i = 0; i < count; i++) {
        picks[i].object = ranked_object(mapping, &picks[i]);
        sorted = sorted && (i == 0 || order_to_fill(&picks[i - 1], &picks[i]) < 0);
    }
    if (!sorted)
        qsort(picks, count, sizeof *picks, order_to_fill);
    if (ranking <= RTE_RANK_FILL)
        return;
    /* From here a pick's turn is counted within its object. */
    for (uint32_t i = 0; i < count; i++) {
        bool same = i > 0 && picks[i].host_order == picks[i - 1].host_order &&
                    picks[i].object == picks[i - 1].object;
        picks[i].turn = same ? picks[i - 1].turn + 1 : 0;
    }
    qsort(picks, count, sizeof *picks, ranking == RTE_RANK_SPAN ? order_to_span : order_to_cycle);
}

/* A job */

static rte_status place_app(rte_mapping *mapping, rte_tour *tour, uint32_t app, uint32_t count)
{
    uint32_t first = mapping->pick_count;
    rte_status status = rte_tour_deal(mapping, tour, count);
    if (status != RTE_OK)
        return status;
    rte_pick *picks = mapping->picks + first;
    count = mapping->pick_count - first;
    for (uint32_t i = 0; i < count; i++)
        picks[i].place.app = app;
    if ((status = seat_picks(mapping, tour, picks, count)) == RTE_OK && !mapping->guessed)
        rank_picks(mapping, tour, picks, count);
    return status;
}

static rte_status place_apps(rte_mapping *mapping, const rte_spec *spec)
{
    /* An empty list is planned only if it is used, since it may bring in this host. */
    bool shared = spec->hosts.count > 0;
    for (size_t app = 0; app < spec->app_count; app++)
        shared = shared || spec->apps[app].hosts.count == 0;
    rte_tour job_tour, own_tour;
    rte_status status = shared ? rte_tour_plan(mapping, &spec->hosts, &job_tour) : RTE_OK;

    for (uint32_t app = 0; status == RTE_OK && app < spec->app_count; app++) {
        const rte_host_list *own = &spec->apps[app].hosts;
        if (own->count)
            status = rte_tour_plan(mapping, own, &own_tour);
        if (status == RTE_OK)
            status =
                place_app(mapping, own->count ? &own_tour : &job_tour, app, spec->apps[app].count);
    }
    return status;
}

static rte_status read_device_files(rte_mapping *mapping, rte_strings files)
{
#ifdef RTE_MINIMAL
    return files.count ? rte_fail(mapping->error, RTE_EINVAL, "this build has no NIC parameters")
                       : RTE_OK;
#else
    rte_status status = RTE_OK;
    for (size_t i = 0; status == RTE_OK && i + 1 < files.count; i += 2)
        status = rte_devices_parse(&mapping->devices, files.items[i], files.items[i + 1],
                                   &mapping->pool, mapping->error);
    return status;
#endif
}

static uint32_t count_universe(const rte_mapping *mapping)
{
    uint64_t slots = 0;
    for (uint32_t i = 0; i < mapping->cluster->roster_size; i++) {
        const rte_machine *machine = mapping->cluster->roster[i];
        if (machine->host.lost)
            continue;
        if (machine->slots == RTE_NONE && !machine->hardware)
            return 0;
        slots += rte_machine_slots(machine, mapping->rules.slot_level);
    }
    return (uint32_t)RTE_MIN(slots, INT32_MAX);
}

static rte_status settle_placement(rte_mapping *mapping)
{
    rte_placement *placement = mapping->placement;
    placement->places = rte_pool_alloc(&placement->pool, mapping->pick_count, sizeof(rte_place));
    if (!placement->places)
        return rte_fail_memory(mapping->error);
    for (; placement->size < mapping->pick_count; placement->size++)
        placement->places[placement->size] = mapping->picks[placement->size].place;
    placement->universe = count_universe(mapping);
    mapping->cluster->bookmark = mapping->last_dealt->roll;
    return RTE_OK;
}

static void undo_mapping(rte_mapping *mapping)
{
    for (uint32_t i = 0; i < mapping->pick_count; i++)
        give_back_place(mapping->cluster, mapping->placement, mapping->picks[i].place);
    rte_cluster_cut_roster(mapping->cluster, mapping->old_roster_size);
    rte_pool_clear(&mapping->placement->pool);
    *mapping->placement = (rte_placement){ 0 };
}

static rte_status attempt_mapping(rte_mapping *mapping, const rte_spec *spec)
{
    rte_error *error = mapping->error;
    if (spec->app_count == 0)
        return rte_fail(error, RTE_EINVAL, "the job has no program");
    if (rte_rules_parse(&mapping->rules, &spec->policy, &mapping->pool, error) != RTE_OK ||
        read_device_files(mapping, spec->policy.device_files) != RTE_OK)
        return error->status;
    rte_status status = mapping->rules.dealing == RTE_DEAL_RANKFILE
                            ? rte_rankfile_place(mapping, spec)
                            : place_apps(mapping, spec);
    if (mapping->guessed && status != RTE_ENOMEM)
        return RTE_EAGAIN; /* even a refusal may be the fault of a guess */
    return status == RTE_OK ? settle_placement(mapping) : status;
}

rte_status rte_map(rte_cluster *cluster, const rte_spec *spec, rte_placement *placement,
                   rte_error *error)
{
    *placement = (rte_placement){ 0 };
    rte_error cause = { .status = RTE_OK };
    rte_mapping mapping = { .cluster = cluster,
                            .old_roster_size = cluster->roster_size,
                            .placement = placement,
                            .error = &cause };
    rte_status status = attempt_mapping(&mapping, spec);
    if (status != RTE_OK)
        undo_mapping(&mapping);
    if (status != RTE_OK && status != RTE_EAGAIN)
        *error = cause;

    free(mapping.picks);
    rte_table_clear(&mapping.seats_made, NULL);
    rte_table_clear(&mapping.devices.by_ids, NULL);
    rte_pool_clear(&mapping.pool);
    return status;
}

void rte_map_release(rte_cluster *cluster, const rte_placement *placement, uint32_t rank)
{
    give_back_place(cluster, placement, placement->places[rank]);
}

bool rte_map_wants_devices(const rte_spec *spec)
{
    return spec->policy.device_files.count > 0;
}
