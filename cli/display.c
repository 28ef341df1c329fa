/* display.c - shows a placement: as text, as JSON and as pictures. */
#include "cli/display.h"

#include "internal/launcher/own_names.h"
#include "internal/placement/cluster.h"
#include "internal/routing.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NIC_VARIABLE "RTE_NIC="
#define NIC_PARAMETER "RTE_NIC_"
#define SHARED_THREAD (RTE_NONE - 1)

enum { CORES_PER_ROW = 8, TREE_INDENT_BYTES = 256 };

typedef struct placement_view {
    const rte_options *options;
    const rte_cluster *cluster;
    const rte_placement *placement;
    uint32_t *first_rank; /* by host */
    uint32_t *next_rank;  /* by rank: the next one on its host, or RTE_NONE */
    rte_pool pool;
} placement_view;

static const rte_seat *seat_of_rank(const placement_view *view, uint32_t rank)
{
    static const rte_seat no_seat = { .package = RTE_NONE };
    uint32_t seat = view->placement->places[rank].seat;
    return seat == RTE_NONE ? &no_seat : &view->placement->seats[seat];
}

static const rte_machine *machine_of_rank(const placement_view *view, uint32_t rank)
{
    return view->cluster->machines[view->placement->places[rank].host];
}

static const char *nic_of_seat(const rte_seat *seat)
{
    for (size_t i = 0; i < seat->env.count; i++)
        if (rte_starts_with(seat->env.items[i], NIC_VARIABLE))
            return seat->env.items[i] + strlen(NIC_VARIABLE);
    return NULL;
}

/* A line for each rank */

/* The parameters as the rank sees them, so the two cannot differ. None needs escapes. */
static void print_nic_json(const rte_seat *seat)
{
    const char *name = nic_of_seat(seat);
    if (!name) {
        fputs(",\"nic\":null", stdout);
        return;
    }
    printf(",\"nic\":{\"name\":\"%s\"", name);
    for (size_t i = 0; i < seat->env.count; i++) {
        const char *at = seat->env.items[i];
        if (!rte_starts_with(at, NIC_PARAMETER))
            continue;
        fputs(",\"", stdout);
        for (at += strlen(NIC_PARAMETER); *at != '='; at++)
            putchar(tolower((unsigned char)*at));
        printf(isalpha((unsigned char)at[1]) ? "\":\"%s\"" : "\":%s", at + 1);
    }
    putchar('}');
}

static void print_json(const placement_view *view)
{
    bool nics = rte_map_wants_devices(&view->options->spec);
    for (uint32_t rank = 0; rank < view->placement->size; rank++) {
        const rte_seat *seat = seat_of_rank(view, rank);
        printf(seat->pus ? "{\"rank\":%u,\"app\":%u,\"host\":\"%s\",\"pus\":\"%s\""
                         : "{\"rank\":%u,\"app\":%u,\"host\":\"%s\",\"pus\":%s",
               rank, view->placement->places[rank].app, machine_of_rank(view, rank)->host.name,
               seat->pus ? seat->pus : "null");
        if (nics)
            print_nic_json(seat);
        puts("}");
    }
}

static void print_rank_table(const placement_view *view)
{
    bool nics = rte_map_wants_devices(&view->options->spec);
    int host_width = (int)strlen("HOST"), pus_width = (int)strlen("unbound");
    for (uint32_t host = 0; host < view->cluster->size; host++)
        if (view->first_rank[host] != RTE_NONE)
            host_width = RTE_MAX(host_width, (int)strlen(view->cluster->machines[host]->host.name));
    for (uint32_t i = 0; i < view->placement->seat_count; i++)
        if (view->placement->seats[i].pus)
            pus_width = RTE_MAX(pus_width, (int)strlen(view->placement->seats[i].pus));

    printf("%7s  %-*s  %-*s  %sPROGRAM\n", "RANK", host_width, "HOST", pus_width, "PUS",
           nics ? "NIC         " : "");
    for (uint32_t rank = 0; rank < view->placement->size; rank++) {
        const rte_seat *seat = seat_of_rank(view, rank);
        printf("%7u  %-*s  %-*s  ", rank, host_width, machine_of_rank(view, rank)->host.name,
               pus_width, seat->pus ? seat->pus : "unbound");
        if (nics)
            printf("%-10s  ", nic_of_seat(seat) ? nic_of_seat(seat) : "none");
        puts(view->options->spec.apps[view->placement->places[rank].app].argv.items[0]);
    }
}

static bool starts_object(const rte_hardware *hardware, rte_level level, uint32_t thread)
{
    const rte_layer *layer = &hardware->layers[level];
    return layer->objects[layer->object_of[thread]].first == thread;
}

/* As in "[BB/..][../..]": brackets round each package, and a slash between cores. */
static const char *draw_binding(const rte_hardware *hardware, const rte_seat *seat, rte_pool *pool)
{
    bool *bound = rte_pool_alloc(pool, hardware->thread_count, sizeof *bound);
    char *picture = rte_pool_alloc(pool, hardware->thread_count + 1, 3), *at = picture;
    if (!bound || !picture)
        return NULL;
    for (uint32_t i = 0; i < seat->bound.count; i++)
        bound[seat->bound.items[i]] = true;
    for (uint32_t thread = 0; thread < hardware->thread_count; thread++) {
        if (starts_object(hardware, RTE_LEVEL_PACKAGE, thread))
            at = stpcpy(at, thread ? "][" : "[");
        else if (starts_object(hardware, RTE_LEVEL_CORE, thread))
            *at++ = '/';
        *at++ = bound[thread] ? 'B' : '.';
    }
    *at = ']';
    return picture;
}

static void print_bindings(placement_view *view, FILE *out)
{
    const char **pictures =
        rte_pool_alloc(&view->pool, view->placement->seat_count, sizeof(char *));
    for (uint32_t rank = 0; pictures && rank < view->placement->size; rank++) {
        const rte_machine *machine = machine_of_rank(view, rank);
        const rte_seat *seat = seat_of_rank(view, rank);
        if (!seat->cpus) {
            fprintf(out, "rank %u on %s: not bound\n", rank, machine->host.name);
            continue;
        }
        const char **picture = &pictures[view->placement->places[rank].seat];
        if (!*picture && !(*picture = draw_binding(machine->hardware, seat, &view->pool)))
            return;
        fprintf(out, "rank %u on %s: %s CPUs %s\n", rank, machine->host.name, *picture, seat->cpus);
    }
}

/* A picture for each host */

/* As in "ranks 0-3,8". */
static void print_ranks_of_host(const placement_view *view, uint32_t host)
{
    uint32_t rank = view->first_rank[host];
    const char *before = rank != RTE_NONE && view->next_rank[rank] == RTE_NONE ? "rank " : "ranks ";
    if (rank == RTE_NONE)
        fputs("no ranks", stdout);
    for (; rank != RTE_NONE; rank = view->next_rank[rank], before = ",") {
        uint32_t first = rank;
        while (view->next_rank[rank] == rank + 1)
            rank++;
        printf("%s%u", before, first);
        if (rank > first)
            printf("-%u", rank);
    }
}

/* Notes the rank that is bound to each thread of a host, and returns whether any is. */
static bool find_occupants(const placement_view *view, const rte_machine *machine,
                           uint32_t *occupants)
{
    bool any = false;
    for (uint32_t thread = 0; thread < machine->hardware->thread_count; thread++)
        occupants[thread] = RTE_NONE;
    for (uint32_t rank = view->first_rank[machine->number]; rank != RTE_NONE;
         rank = view->next_rank[rank]) {
        rte_threads bound = seat_of_rank(view, rank)->bound;
        for (const uint32_t *thread = bound.items; bound.count > 0; bound.count--, thread++) {
            occupants[*thread] = occupants[*thread] == RTE_NONE ? rank : SHARED_THREAD;
            any = true;
        }
    }
    return any;
}

static void print_core(const uint32_t *occupants, rte_range core, int width)
{
    for (uint32_t thread = core.first; thread < core.end; thread++) {
        fputs(thread == core.first ? " [" : " ", stdout);
        if (occupants[thread] < SHARED_THREAD)
            printf("%*u", width, occupants[thread]);
        else
            printf("%*s", width, occupants[thread] == RTE_NONE ? "." : "*");
    }
    putchar(']');
}

static void print_packages(const rte_hardware *hardware, const uint32_t *occupants, int width)
{
    const rte_layer *cores = &hardware->layers[RTE_LEVEL_CORE];
    for (uint32_t i = 0, column = 0; i < cores->count; i++, column++) {
        uint32_t thread = cores->objects[i].first;
        if (starts_object(hardware, RTE_LEVEL_PACKAGE, thread)) {
            printf("\n  package %-2u", hardware->layers[RTE_LEVEL_PACKAGE].object_of[thread]);
            column = 0;
        } else if (column % CORES_PER_ROW == 0) {
            printf("\n%12s", "");
        }
        print_core(occupants, cores->objects[i], width);
    }
    putchar('\n');
}

static void print_map(placement_view *view)
{
    uint32_t *occupants = rte_pool_alloc(&view->pool, RTE_MAX_THREADS, sizeof *occupants);
    int width = snprintf(NULL, 0, "%u", view->placement->size - 1);
    for (uint32_t i = 0; occupants && i < view->cluster->roster_size; i++) {
        const rte_machine *machine = view->cluster->roster[i];
        if (view->first_rank[machine->number] == RTE_NONE)
            continue;
        printf("%s: ", machine->host.name);
        print_ranks_of_host(view, machine->number);
        if (!find_occupants(view, machine, occupants))
            fputs(", not bound", stdout);
        print_packages(machine->hardware, occupants, width);
    }
}

/* The tree */

/* Draws a daemon and those below it. `indent` has `size` bytes in use. */
static void print_subtree(const placement_view *view, uint32_t daemon, char *indent, size_t size)
{
    uint32_t host = rte_cluster_host_of_daemon(view->cluster, daemon);
    uint32_t count = rte_cluster_daemon_count(view->cluster);
    printf("%s (daemon %u): ", view->cluster->machines[host]->host.name, daemon);
    print_ranks_of_host(view, host);
    putchar('\n');
    for (uint32_t i = 0, child; (child = rte_tree_child(daemon, i, count)) != RTE_NONE; i++) {
        bool last = rte_tree_child(daemon, i + 1, count) == RTE_NONE;
        printf("%.*s%s", (int)size, indent, last ? "`-- " : "|-- ");
        snprintf(indent + size, TREE_INDENT_BYTES - size, "%s", last ? "    " : "|   ");
        print_subtree(view, child, indent, strlen(indent));
    }
}

static void print_tree(const placement_view *view)
{
    char indent[TREE_INDENT_BYTES] = "";
    printf("routing tree: %s\n", RTE_TREE_NAME);
    print_subtree(view, 0, indent, 0);
}

/* What the options ask for */

static bool link_ranks_by_host(placement_view *view)
{
    view->first_rank = rte_pool_alloc(&view->pool, view->cluster->size, sizeof(uint32_t));
    view->next_rank = rte_pool_alloc(&view->pool, view->placement->size, sizeof(uint32_t));
    if (!view->first_rank || !view->next_rank)
        return false;
    for (uint32_t host = 0; host < view->cluster->size; host++)
        view->first_rank[host] = RTE_NONE;
    for (uint32_t rank = view->placement->size; rank-- > 0;) {
        uint32_t *first = &view->first_rank[view->placement->places[rank].host];
        view->next_rank[rank] = *first;
        *first = rank;
    }
    return true;
}

static void print_for_people(placement_view *view)
{
    const rte_options *options = view->options;
    bool dry = options->action == RTE_ACTION_DRY_RUN;
    if (options->display_tree)
        print_tree(view);
    if (options->display_map)
        print_map(view);
    if (options->report_bindings)
        print_bindings(view, dry ? stdout : stderr);
    if (dry && !options->display_map && !options->report_bindings)
        print_rank_table(view);
}

rte_status rte_display(const rte_options *options, const rte_cluster *cluster,
                       const rte_placement *placement, rte_error *error)
{
    if (options->action != RTE_ACTION_DRY_RUN && !options->display_map &&
        !options->report_bindings && !options->display_tree)
        return RTE_OK;
    placement_view view = { .options = options, .cluster = cluster, .placement = placement };
    if (options->json)
        print_json(&view);
    else if (link_ranks_by_host(&view))
        print_for_people(&view);

    rte_status status = view.pool.failed ? rte_fail_memory(error) : RTE_OK;
    if (fflush(stdout) != 0 || ferror(stdout))
        status = rte_fail(error, RTE_ESYSTEM, "cannot write the placement: %s", strerror(errno));
    rte_pool_clear(&view.pool);
    return status;
}

bool rte_display_wants_topologies(const rte_options *options)
{
    return options->display_map && !options->json;
}

/* Does what a launcher would, with the same answer from every host that it asks. */
static rte_status map_imagined(rte_cluster *cluster, const rte_spec *spec, const char *hardware,
                               rte_placement *placement, rte_error *error)
{
    rte_status status;
    while ((status = rte_map(cluster, spec, placement, error)) == RTE_EAGAIN)
        for (uint32_t host = 0; host < cluster->size; host++)
            if (cluster->machines[host]->host.wants_topology) {
                rte_cluster_enlist(cluster, host);
                if (rte_cluster_describe(cluster, host, hardware, error) != RTE_OK)
                    return error->status;
            }
    for (uint32_t rank = 0; status == RTE_OK && rank < placement->size; rank++) {
        uint32_t host = placement->places[rank].host;
        rte_cluster_enlist(cluster, host);
        if (!cluster->machines[host]->hardware)
            status = rte_cluster_describe(cluster, host, hardware, error);
    }
    return status;
}

rte_status rte_display_imagined(const rte_options *options, rte_error *error)
{
    rte_topology_use use =
        rte_map_wants_devices(&options->spec) ? RTE_TOPOLOGY_DEVICES : RTE_TOPOLOGY_CPUS;
    char *hardware = NULL;
    rte_placement placement = { 0 };
    rte_table own_names = { 0 };
    rte_cluster *cluster = rte_cluster_here(&own_names);
    if (!cluster)
        return rte_fail_memory(error);
    rte_status status = rte_topology_imagine(options->topology, use, &hardware, error);
    if (status == RTE_OK)
        status = map_imagined(cluster, &options->spec, hardware, &placement, error);
    if (status == RTE_OK)
        status = rte_display(options, cluster, &placement, error);
    rte_pool_clear(&placement.pool);
    rte_cluster_free(cluster);
    rte_table_clear(&own_names, NULL);
    free(hardware);
    return status;
}
