/* deal.c - decides how many ranks each host gets, and in which order.
 *
 * Every method is the same walk: go round the hosts, give each a helping, and drop those that are
 * full. Methods differ in the size of a helping and in what counts as full.
 *
 * Where the size of a host without a topology matters, the walk asks for the topology and goes on
 * with a guess. So one attempt finds about as many hosts as the job will use, and no more.
 */
#include "internal/placement/mapping.h"

/* With nothing to go by, a guess spreads the job over this many hosts. */
enum { BLIND_GUESS_HOSTS = 16 };

typedef struct rte_stop {
    rte_machine *machine;
    uint32_t share;     /* the slots that the list gives it, or RTE_NONE for one a core */
    uint32_t order;     /* the same for all the stops at one host */
    uint32_t dealt;     /* to this program; under ppr, to the pattern so far */
    uint32_t earlier;   /* the host's ranks before this program */
    uint32_t vacancies; /* for this program, or RTE_NONE if not yet counted */
    struct rte_stop *next_open;
} rte_stop;

/* From a list to a tour */

static uint32_t entry_share(const rte_rules *rules, const rte_host_entry *entry, bool wraps)
{
    if (rules->ranks_per_pass && entry->slots != 0)
        return rules->ranks_per_pass;
    return wraps && entry->slots == RTE_NONE ? 1 : entry->slots;
}

/* A bare name stands for all of a host's cores only if the host is listed once. */
static uint32_t add_shares(uint32_t a, uint32_t b)
{
    return RTE_MIN((a == RTE_NONE ? 1 : a) + (b == RTE_NONE ? 1 : b), RTE_MAX_RANKS);
}

/* A list that comes later in a job has its share on top of what earlier programs took. */
static void grant_slots(rte_mapping *mapping, const rte_stop *stop, bool first_list)
{
    rte_machine *machine = stop->machine;
    if (first_list)
        machine->slots = stop->share;
    if (first_list || machine->roll < mapping->old_roster_size || stop->share == RTE_NONE)
        return;
    uint32_t *slots = machine->slots == RTE_NONE ? &machine->least_slots : &machine->slots;
    *slots = RTE_MAX(*slots, machine->used + stop->share);
}

/* Makes a stop for each entry in `entries`, and one for each host in `hosts`. */
static rte_status visit_entries(rte_mapping *mapping, const rte_host_list *list, rte_tour *entries,
                                rte_tour *hosts)
{
    for (const rte_host_entry *entry = list->entries; entry < list->entries + list->count;
         entry++) {
        rte_machine *machine;
        if (rte_cluster_meet(mapping->cluster, entry->name, entry->user, &machine, mapping->error))
            return mapping->error->status;
        if (machine->roll == RTE_NONE) {
            rte_cluster_enrol(mapping->cluster, machine);
            machine->elastic = hosts->wraps;
        }
        if (machine->roll >= mapping->old_roster_size)
            machine->max_slots = RTE_MIN(machine->max_slots, entry->max_slots);

        rte_stop stop = { .machine = machine,
                          .share = entry_share(&mapping->rules, entry, hosts->wraps),
                          .order = machine->stop ? machine->stop->order : hosts->count };
        entries->stops[entries->count++] = stop;
        if (machine->stop)
            machine->stop->share = add_shares(machine->stop->share, stop.share);
        else
            *(machine->stop = &hosts->stops[hosts->count++]) = stop;
    }
    return RTE_OK;
}

static rte_status tour_list(rte_mapping *mapping, const rte_host_list *list, rte_tour *tour)
{
    rte_tour entries = *tour, hosts = *tour;
    entries.stops = rte_pool_alloc(&mapping->pool, list->count, sizeof(rte_stop));
    hosts.stops = rte_pool_alloc(&mapping->pool, list->count, sizeof(rte_stop));
    if (mapping->pool.failed)
        return rte_fail_memory(mapping->error);
    uint32_t enrolled = mapping->cluster->roster_size;
    rte_status status = visit_entries(mapping, list, &entries, &hosts);
    for (rte_stop *stop = hosts.stops; stop < hosts.stops + hosts.count; stop++) {
        stop->machine->stop = NULL;
        grant_slots(mapping, stop, stop->machine->roll >= enrolled);
    }
    *tour = tour->cycles ? entries : hosts;
    return status;
}

static rte_status tour_roster(rte_mapping *mapping, rte_tour *tour)
{
    rte_cluster *cluster = mapping->cluster;
    uint32_t per_pass = mapping->rules.ranks_per_pass;
    if (cluster->roster_size == 0) {
        rte_cluster_enrol(cluster, cluster->machines[0]);
        cluster->machines[0]->elastic = true;
    }
    if (!(tour->stops = rte_pool_alloc(&mapping->pool, cluster->roster_size, sizeof(rte_stop))))
        return rte_fail_memory(mapping->error);
    tour->count = cluster->roster_size;
    bool all_elastic = true;
    for (uint32_t i = 0; i < tour->count; i++) {
        rte_machine *machine = cluster->roster[(cluster->bookmark + i) % tour->count];
        uint32_t share = per_pass && machine->slots ? per_pass : machine->slots;
        tour->stops[i] = (rte_stop){ .machine = machine, .share = share, .order = i };
        all_elastic = all_elastic && machine->elastic;
    }
    tour->elastic = tour->elastic || all_elastic;
    return RTE_OK;
}

static void drop_closed_stops(rte_tour *tour, bool no_local)
{
    uint32_t kept = 0;
    for (const rte_stop *stop = tour->stops; stop < tour->stops + tour->count; stop++)
        if (stop->share > 0 && !stop->machine->host.lost &&
            !(no_local && stop->machine->number == 0))
            tour->stops[kept++] = *stop;
    tour->count = kept;
}

rte_status rte_tour_plan(rte_mapping *mapping, const rte_host_list *list, rte_tour *tour)
{
    const rte_rules *rules = &mapping->rules;
    bool wraps = (list->wraps && list->count) || rules->ranks_per_pass;
    *tour = (rte_tour){
        .cycles = rules->dealing == RTE_DEAL_SEQ || (wraps && rules->dealing == RTE_DEAL_FILL),
        .wraps = wraps,
        .elastic = wraps || rules->oversubscribe == RTE_ALLOWED || rules->dealing == RTE_DEAL_SEQ
    };
    rte_status status = list->count ? tour_list(mapping, list, tour) : tour_roster(mapping, tour);
    drop_closed_stops(tour, rules->no_local);
    tour->elastic = tour->elastic && rules->oversubscribe != RTE_FORBIDDEN;
    return status;
}

/* The room at a stop */

/* What counts as full. */
typedef enum deal_limit {
    DEAL_TO_SHARE, /* the slots that this list gives the host */
    DEAL_TO_SLOTS, /* all the host's slots, which another list may have given */
    DEAL_TO_CPUS,  /* the CPUs that PE=n takes, whatever the slots */
    DEAL_EXCESS,   /* max_slots, with the least overloaded hosts served first */
    DEAL_TO_MAX    /* max_slots */
} deal_limit;

typedef struct rank_dealer {
    rte_mapping *mapping;
    const rte_rules *rules;
    rte_tour *tour;
    uint32_t left;        /* ranks to deal */
    uint32_t skip;        /* helpings that earlier programs had of a pattern or a cycle */
    uint32_t blind_guess; /* of any count on a host */
} rank_dealer;

static uint32_t surplus(uint32_t have, uint32_t used)
{
    return have > used ? have - used : 0;
}

static uint32_t count_objects(rank_dealer *dealer, rte_machine *machine, rte_level level)
{
    if (level == RTE_LEVEL_HOST)
        return 1;
    const rte_hardware *hardware = rte_mapping_sees(dealer->mapping, machine)
                                       ? machine->hardware
                                       : dealer->mapping->cluster->smallest;
    /* A host that lacks the level is refused when its first rank is seated. */
    return hardware ? RTE_MAX(hardware->layers[level].count, 1) : dealer->blind_guess;
}

static uint32_t count_slots(rank_dealer *dealer, rte_machine *machine)
{
    if (machine->slots != RTE_NONE)
        return machine->slots;
    uint32_t cores = count_objects(dealer, machine, dealer->rules->slot_level);
    return RTE_MAX(cores, machine->least_slots);
}

/* With PE=n a host is full once its CPUs are, whatever its slots. */
static uint32_t room_on_cpus(rank_dealer *dealer, rte_stop *stop)
{
    const rte_rules *rules = dealer->rules;
    if (!rules->pe || rules->overload == RTE_ALLOWED || rules->dealing == RTE_DEAL_PATTERN)
        return RTE_NONE;
    uint32_t dealt = stop->machine->used - stop->earlier; /* at any of the host's stops */
    if (!rte_mapping_sees(dealer->mapping, stop->machine)) {
        const rte_hardware *like = dealer->mapping->cluster->smallest;
        return like ? surplus(like->layers[rules->cpu_level].count / rules->pe, dealt) : RTE_NONE;
    }
    if (stop->vacancies == RTE_NONE)
        stop->vacancies = rte_seat_vacancies(rules, stop->machine);
    return surplus(stop->vacancies, dealt);
}

/* How many of `wanted` more ranks fit. */
static uint32_t room_at(rank_dealer *dealer, rte_stop *stop, deal_limit limit, uint32_t wanted)
{
    rte_machine *machine = stop->machine;
    wanted = RTE_MIN(wanted, surplus(machine->max_slots, machine->used));
    if (limit >= DEAL_EXCESS || wanted == 0)
        return wanted;
    uint32_t on_cpus = room_on_cpus(dealer, stop);
    wanted = RTE_MIN(wanted, on_cpus);
    if (limit == DEAL_TO_SHARE)
        wanted = RTE_MIN(wanted, surplus(stop->share, stop->dealt));
    if (limit == DEAL_TO_CPUS)
        return wanted;
    if (machine->slots == RTE_NONE && machine->used + wanted <= machine->least_slots)
        return wanted; /* it has these, however few its cores */
    uint32_t free_slots = surplus(count_slots(dealer, machine), machine->used);
    return RTE_MIN(wanted, free_slots);
}

/* The walk */

/* Whether a tour that cycles leaves a host once PE=n has filled its CPUs. -ppn is kept exactly. */
static bool cycles_by_cpus(const rank_dealer *dealer)
{
    const rte_rules *rules = dealer->rules;
    return dealer->tour->cycles && rules->dealing == RTE_DEAL_FILL && rules->pe &&
           rules->overload != RTE_ALLOWED && !rules->ranks_per_pass;
}

/* How many ranks a visit brings, room permitting. */
static uint32_t helping_size(rank_dealer *dealer, rte_stop *stop)
{
    const rte_rules *rules = dealer->rules;
    if (cycles_by_cpus(dealer)) {
        uint32_t fit = count_objects(dealer, stop->machine, rules->cpu_level) / rules->pe;
        return RTE_MIN(stop->share, RTE_MAX(fit, 1));
    }
    if (dealer->tour->cycles)
        return rules->dealing == RTE_DEAL_SEQ ? 1 : stop->share;
    if (rules->dealing == RTE_DEAL_FILL)
        return RTE_MAX_RANKS + 1;
    uint64_t objects = count_objects(dealer, stop->machine, rules->map_level);
    uint64_t ranks = rules->dealing == RTE_DEAL_PATTERN ? objects * rules->per_object : objects;
    return (uint32_t)RTE_MIN(ranks, RTE_MAX_RANKS + 1);
}

static uint32_t next_helping(rank_dealer *dealer, rte_stop *stop, deal_limit limit, uint32_t round)
{
    if (limit == DEAL_EXCESS)
        return stop->machine->used <= count_slots(dealer, stop->machine) + round;
    uint32_t size = helping_size(dealer, stop), skipped = RTE_MIN(size, dealer->skip);
    dealer->skip -= skipped;
    return RTE_MIN(size - skipped, dealer->left);
}

static void give_ranks(rank_dealer *dealer, rte_stop *stop, uint32_t count)
{
    for (; count > 0; count--, dealer->left--, stop->dealt++) {
        rte_pick *pick = rte_mapping_pick(dealer->mapping, stop->machine);
        pick->host_order = stop->order;
        if (dealer->rules->dealing == RTE_DEAL_PATTERN)
            pick->object = stop->dealt / dealer->rules->per_object;
    }
}

static void deal_rounds(rank_dealer *dealer, deal_limit limit, uint32_t rounds)
{
    rte_stop *open = NULL;
    for (uint32_t i = dealer->left ? dealer->tour->count : 0; i-- > 0;) {
        dealer->tour->stops[i].next_open = open;
        open = &dealer->tour->stops[i];
    }
    for (uint32_t round = 0; open && dealer->left && round < rounds; round++)
        for (rte_stop **link = &open, *stop; (stop = *link) && dealer->left;) {
            uint32_t helping = next_helping(dealer, stop, limit, round);
            uint32_t given = room_at(dealer, stop, limit, helping);
            give_ranks(dealer, stop, given);
            if (given < helping)
                *link = stop->next_open;
            else
                link = &stop->next_open;
        }
}

/* The ranks of one turn of a tour that cycles, of a whole pattern, or else of all free slots. */
static uint64_t natural_count(rank_dealer *dealer)
{
    bool by_helping = dealer->tour->cycles || dealer->rules->dealing == RTE_DEAL_PATTERN;
    uint64_t count = 0;
    for (rte_stop *stop = dealer->tour->stops; stop < dealer->tour->stops + dealer->tour->count;
         stop++)
        count += by_helping ? helping_size(dealer, stop)
                            : room_at(dealer, stop, DEAL_TO_SHARE, RTE_MAX_RANKS + 1);
    return count;
}

/* Methods, and their refusals */

static const char *slot_remedy(rank_dealer *dealer)
{
    const rte_rules *rules = dealer->rules;
    const rte_tour *tour = dealer->tour;
    bool all_at_max = true;
    for (rte_stop *stop = tour->stops; stop < tour->stops + tour->count; stop++) {
        const rte_machine *machine = stop->machine;
        if (machine->used >= machine->max_slots)
            continue;
        all_at_max = false;
        if (machine->hardware && room_on_cpus(dealer, stop) == 0)
            return rte_pool_format(
                &dealer->mapping->pool,
                "with PE=%u a slot also takes %u free %ss, and %s has %u in all; add hosts, or "
                "lower PE or -n",
                rules->pe, rules->pe, rte_level_name(rules->cpu_level), machine->host.name,
                machine->hardware->layers[rules->cpu_level].count);
    }
    if (all_at_max)
        return "max_slots allows no more";
    return rules->oversubscribe == RTE_FORBIDDEN ? "add hosts or slots, or drop NOOVERSUBSCRIBE"
                                                 : "add hosts or slots, or use --oversubscribe";
}

static rte_status refuse_for_slots(rank_dealer *dealer, uint32_t count)
{
    const rte_rules *rules = dealer->rules;
    const char *remedy = slot_remedy(dealer);
    if (!remedy)
        return rte_fail_memory(dealer->mapping->error);
    uint32_t room = count - dealer->left, earlier = dealer->mapping->pick_count - room;
    return rte_fail(dealer->mapping->error, RTE_ENOSLOTS,
                    "not enough slots: %u ranks, but only %u slot%s%s\n%s", earlier + count,
                    earlier + room, earlier + room == 1 ? "" : "s",
                    rules->no_local ? " off this host" : "", remedy);
}

/* A pattern is kept exactly or refused. */
static rte_status deal_pattern(rank_dealer *dealer, uint32_t count)
{
    const rte_rules *rules = dealer->rules;
    rte_tour *tour = dealer->tour;
    for (rte_stop *stop = tour->stops; stop < tour->stops + tour->count && dealer->left; stop++) {
        uint32_t skip = dealer->skip, helping = next_helping(dealer, stop, DEAL_TO_SLOTS, 0);
        stop->dealt = skip - dealer->skip;
        uint32_t room = room_at(dealer, stop, tour->elastic ? DEAL_TO_MAX : DEAL_TO_SLOTS, helping);
        if (room < helping && !dealer->mapping->guessed)
            return rte_fail(dealer->mapping->error, RTE_ENOSLOTS,
                            "not enough slots: ppr:%u:%s puts %u ranks on %s, which has room for "
                            "%u\n%s",
                            rules->per_object, rte_level_name(rules->map_level), helping,
                            stop->machine->host.name, room,
                            stop->machine->used + room >= stop->machine->max_slots
                                ? "max_slots allows no more"
                                : "add slots, or use --oversubscribe");
        give_ranks(dealer, stop, helping);
    }
    if (dealer->left)
        return rte_fail(dealer->mapping->error, RTE_ENOSLOTS,
                        "%u ranks, but ppr:%u:%s places only %u on these hosts",
                        tour->dealt + count, rules->per_object, rte_level_name(rules->map_level),
                        tour->dealt + count - dealer->left);
    return RTE_OK;
}

static bool pattern_is_used_up(rank_dealer *dealer)
{
    rte_stop *last = &dealer->tour->stops[dealer->tour->count - 1];
    return last->dealt > 0 && last->dealt == helping_size(dealer, last);
}

static rte_status deal_by_method(rank_dealer *dealer, uint32_t count)
{
    rte_tour *tour = dealer->tour;
    deal_limit loosest = tour->elastic ? DEAL_TO_MAX : DEAL_TO_SLOTS;
    if (dealer->rules->dealing == RTE_DEAL_PATTERN)
        return deal_pattern(dealer, count);
    if (dealer->rules->dealing == RTE_DEAL_SEQ) {
        if (tour->dealt + count > tour->count)
            return rte_fail(
                dealer->mapping->error, RTE_ENOSLOTS,
                "seq takes a host line for each rank: %u ranks, but the list has only %u",
                tour->dealt + count, tour->count);
        deal_rounds(dealer, loosest, 1);
    } else if (tour->cycles || (tour->elastic && tour->count == 1)) {
        if (tour->elastic && cycles_by_cpus(dealer))
            deal_rounds(dealer, DEAL_TO_CPUS, RTE_NONE);
        /* A single host takes them all, so a plain local job never counts its cores. */
        deal_rounds(dealer, loosest, RTE_NONE);
    } else {
        deal_rounds(dealer, DEAL_TO_SHARE, RTE_NONE);
        deal_rounds(dealer, DEAL_TO_SLOTS, RTE_NONE);
        if (tour->elastic)
            deal_rounds(dealer, DEAL_EXCESS, RTE_NONE);
    }
    return dealer->left ? refuse_for_slots(dealer, count) : RTE_OK;
}

rte_status rte_tour_deal(rte_mapping *mapping, rte_tour *tour, uint32_t count)
{
    rank_dealer dealer = { .mapping = mapping,
                           .rules = &mapping->rules,
                           .tour = tour,
                           .blind_guess = count ? (count - 1) / BLIND_GUESS_HOSTS + 1 : 1 };
    if (tour->count == 0)
        return rte_fail(mapping->error, RTE_ENOSLOTS, "no host can take a rank: each one %s",
                        mapping->rules.no_local ? "is excluded by NOLOCAL, has 0 slots or is lost"
                                                : "has 0 slots or is lost");
    if (mapping->rules.dealing == RTE_DEAL_PATTERN) {
        if (count == 0 || pattern_is_used_up(&dealer))
            tour->dealt = 0;
        dealer.skip = tour->dealt;
    }
    for (rte_stop *stop = tour->stops; stop < tour->stops + tour->count; stop++) {
        stop->dealt = 0;
        stop->earlier = stop->machine->used;
        stop->vacancies = RTE_NONE;
    }
    uint64_t natural = (tour->cycles && tour->dealt) || count == 0 ? natural_count(&dealer) : 0;
    if (tour->cycles && natural > 0)
        dealer.skip = (uint32_t)(tour->dealt % natural);
    /* A program has at least one rank, even if that takes a refusal. */
    uint64_t wanted = count ? count : RTE_MAX(natural - dealer.skip, 1);
    if (rte_mapping_reserve(mapping, wanted) != RTE_OK)
        return mapping->error->status;
    dealer.left = count = (uint32_t)wanted;
    rte_status status = deal_by_method(&dealer, count);
    tour->dealt += count;
    return status;
}
