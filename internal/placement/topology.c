/* topology.c - a host's hardware: found by hwloc, sent as text, and read back for mapping.
 *
 * The text is words with spaces between them:
 *
 *     THREADS, and the OS index of each
 *     for each level: OBJECTS, and the first thread of each
 *     if they were probed: NICS, and the NAME VENDOR PART FIRST END of each
 */
#include "internal/placement/topology.h"

#include "internal/base/text.h"

#include <errno.h>
#include <hwloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    hwloc_obj_type_t type;
} hardware_levels[RTE_LEVEL_COUNT] = {
    [RTE_LEVEL_HOST] = { "node", HWLOC_OBJ_MACHINE },
    [RTE_LEVEL_PACKAGE] = { "package", HWLOC_OBJ_PACKAGE },
    [RTE_LEVEL_NUMA] = { "numa", HWLOC_OBJ_NUMANODE },
    [RTE_LEVEL_L3] = { "l3cache", HWLOC_OBJ_L3CACHE },
    [RTE_LEVEL_L2] = { "l2cache", HWLOC_OBJ_L2CACHE },
    [RTE_LEVEL_L1] = { "l1cache", HWLOC_OBJ_L1CACHE },
    [RTE_LEVEL_CORE] = { "core", HWLOC_OBJ_CORE },
    [RTE_LEVEL_THREAD] = { "hwthread", HWLOC_OBJ_PU },
};

const char *rte_level_name(rte_level level)
{
    return hardware_levels[level].name;
}

static bool is_for_mpi(rte_topology_use use)
{
    return use == RTE_TOPOLOGY_FOR_MPI || use == RTE_TOPOLOGY_FOR_MPI_NETWORK;
}

/* From hwloc to text */

/* The nearest object of `level` above a thread. A host may lack a level: then its threads are its
 * cores, it is one package, and for a cache there is NULL. */
static hwloc_obj_t object_above(hwloc_obj_t thread, rte_level level)
{
    hwloc_obj_t object = thread;
    for (;; object = object->parent) {
        /* Memory hangs beside the tree, from the object that it is local to. */
        if (level == RTE_LEVEL_NUMA ? object->memory_arity > 0
                                    : object->type == hardware_levels[level].type)
            return object;
        if (!object->parent)
            break;
    }
    return level == RTE_LEVEL_CORE ? thread : level <= RTE_LEVEL_NUMA ? object : NULL;
}

static bool begins_object(hwloc_obj_t thread, rte_level level)
{
    return !thread->prev_cousin ||
           object_above(thread, level) != object_above(thread->prev_cousin, level);
}

static void write_layer(FILE *out, hwloc_obj_t first_thread, rte_level level)
{
    unsigned count = 0;
    for (hwloc_obj_t thread = first_thread; thread; thread = thread->next_cousin)
        count += begins_object(thread, level);
    if (count == 1 && !object_above(first_thread, level))
        count = 0;
    fprintf(out, " %u", count);
    for (hwloc_obj_t thread = first_thread; thread && count; thread = thread->next_cousin)
        if (begins_object(thread, level))
            fprintf(out, " %u", thread->logical_index);
}

/* The name that a PCI function goes by, or NULL if it is no network card that we can name. */
static const char *card_name(hwloc_obj_t card)
{
    const char *name = NULL;
    for (hwloc_obj_t device = card->io_first_child; device; device = device->next_sibling) {
        if (device->type != HWLOC_OBJ_OS_DEVICE || !device->name || !*device->name ||
            strpbrk(device->name, " \t\v\f\r\n\"\\"))
            continue;
        if (device->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS)
            return device->name;
        if (device->attr->osdev.type == HWLOC_OBJ_OSDEV_NETWORK && !name)
            name = device->name;
    }
    return name;
}

static void write_nic(FILE *out, hwloc_topology_t topology, hwloc_obj_t card)
{
    hwloc_obj_t place = hwloc_get_non_io_ancestor_obj(topology, card);
    while (hwloc_bitmap_iszero(place->cpuset))
        place = place->parent;
    unsigned first = hwloc_get_obj_inside_cpuset_by_type(topology, place->cpuset, HWLOC_OBJ_PU, 0)
                         ->logical_index;
    fprintf(out, " %s %u %u %u %u", card_name(card), card->attr->pcidev.vendor_id,
            card->attr->pcidev.device_id, first,
            first + (unsigned)hwloc_bitmap_weight(place->cpuset));
}

static void write_nics(FILE *out, hwloc_topology_t topology)
{
    unsigned count = 0;
    for (hwloc_obj_t card = NULL; (card = hwloc_get_next_pcidev(topology, card));)
        count += card_name(card) != NULL;
    fprintf(out, " %u", count);
    for (hwloc_obj_t card = NULL; (card = hwloc_get_next_pcidev(topology, card));)
        if (card_name(card))
            write_nic(out, topology, card);
}

static bool write_hardware(FILE *out, hwloc_topology_t topology, rte_topology_use use)
{
    hwloc_obj_t first_thread = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0);
    fprintf(out, "%d", hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU));
    for (hwloc_obj_t thread = first_thread; thread; thread = thread->next_cousin)
        fprintf(out, " %u", thread->os_index);
    for (rte_level level = 0; level < RTE_LEVEL_COUNT; level++)
        write_layer(out, first_thread, level);
    if (use == RTE_TOPOLOGY_DEVICES)
        write_nics(out, topology);
    return !ferror(out);
}

static bool write_hwloc_xml(FILE *out, hwloc_topology_t topology)
{
    char *xml;
    int size;
    if (hwloc_topology_export_xmlbuffer(topology, &xml, &size, 0) != 0)
        return false;
    bool written = fputs(xml, out) >= 0;
    hwloc_free_xmlbuffer(topology, xml);
    return written;
}

static rte_status topology_to_text(hwloc_topology_t topology, rte_topology_use use, char **text,
                                   rte_error *error)
{
    size_t size;
    FILE *out = open_memstream(text, &size);
    if (!out)
        return rte_fail_memory(error);
    bool written =
        is_for_mpi(use) ? write_hwloc_xml(out, topology) : write_hardware(out, topology, use);
    if (fclose(out) == 0 && written && *text)
        return RTE_OK;
    free(*text);
    *text = NULL;
    return rte_fail_memory(error);
}

/* Asks hwloc for no more than `use` needs. */
static bool begin_topology(hwloc_topology_t *topology, rte_topology_use use)
{
    /* x86 queues for every CPU in turn; the rest wake displays and accelerators. */
    static const char *const unwanted[] = { "x86",  "gl",   "opencl",   "cuda",
                                            "nvml", "rsmi", "levelzero" };
    if (hwloc_topology_init(topology) != 0)
        return false;
    for (size_t i = 0; i < RTE_COUNT(unwanted); i++)
        hwloc_topology_set_components(*topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                      unwanted[i]);
    if (use == RTE_TOPOLOGY_DEVICES || use == RTE_TOPOLOGY_FOR_MPI_NETWORK)
        hwloc_topology_set_io_types_filter(*topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
#if HWLOC_API_VERSION >= 0x00020800
    if (!is_for_mpi(use))
        hwloc_topology_set_flags(*topology, HWLOC_TOPOLOGY_FLAG_NO_DISTANCES |
                                                HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
                                                HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS);
#endif
    return true;
}

static bool cut_to_own_mask(hwloc_topology_t topology)
{
    hwloc_bitmap_t mask = hwloc_bitmap_alloc();
    unsigned long flags = HWLOC_RESTRICT_FLAG_REMOVE_CPULESS | HWLOC_RESTRICT_FLAG_ADAPT_IO;
    bool cut = mask && hwloc_get_cpubind(topology, mask, HWLOC_CPUBIND_THREAD) == 0 &&
               hwloc_topology_restrict(topology, mask, flags) == 0;
    hwloc_bitmap_free(mask);
    return cut;
}

rte_status rte_topology_export(rte_topology_use use, char **text, rte_error *error)
{
    hwloc_topology_t topology;
    if (!begin_topology(&topology, use))
        return rte_fail_memory(error);
    bool found =
        hwloc_topology_load(topology) == 0 && (is_for_mpi(use) || cut_to_own_mask(topology));
    rte_status status =
        found ? topology_to_text(topology, use, text, error)
              : rte_fail(error, RTE_ESYSTEM, "hwloc cannot find the CPUs: %s", strerror(errno));
    hwloc_topology_destroy(topology);
    return status;
}

/* The threads of a synthetic description, known before hwloc spends minutes building them. */
static double synthetic_threads(const char *description)
{
    double threads = 1;
    int depth = 0;
    for (const char *at = description; *at; at++) {
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        if (depth == 0 && *at >= '0' && *at <= '9' && (at == description || strchr(": ", at[-1])))
            threads *= strtod(at, NULL);
    }
    return threads;
}

static rte_status load_imagined(hwloc_topology_t topology, const char *source, rte_error *error)
{
    if (hwloc_topology_set_synthetic(topology, source) == 0) {
        if (synthetic_threads(source) > RTE_MAX_THREADS)
            return rte_fail(error, RTE_EINVAL, "the limit is %u hardware threads", RTE_MAX_THREADS);
        return hwloc_topology_load(topology) == 0 ? RTE_OK : rte_fail_memory(error);
    }
    rte_pool pool = { 0 };
    const char *xml;
    rte_status status = rte_text_load(source, &pool, &xml, error);
    if (status == RTE_OK &&
        (hwloc_topology_set_xmlbuffer(topology, xml, (int)strlen(xml) + 1) != 0 ||
         hwloc_topology_load(topology) != 0))
        status = rte_fail(error, RTE_EINVAL, "hwloc cannot read it as XML");
    rte_pool_clear(&pool);
    return status;
}

rte_status rte_topology_imagine(const char *source, rte_topology_use use, char **text,
                                rte_error *error)
{
    hwloc_topology_t topology;
    if (!begin_topology(&topology, use))
        return rte_fail_memory(error);
    rte_status status = load_imagined(topology, source, error);
    if (status == RTE_OK)
        status = topology_to_text(topology, use, text, error);
    else
        rte_fail(error, status,
                 "--topology %.200s: %s\ngive a file from `lstopo FILE.xml`, or a description that "
                 "ends with pu:N, "
                 "such as \"pack:2 core:8 pu:2\"",
                 source, error->text);
    hwloc_topology_destroy(topology);
    return status;
}

/* From text to hardware */

/* The text comes from another host. After one bad word every number is its least allowed value, so
 * that all of them can be used, and checked once at the end. */
typedef struct hardware_reader {
    char *rest;
    rte_pool *pool;
    bool bad;
} hardware_reader;

static uint32_t read_between(hardware_reader *reader, uint32_t least, uint32_t most)
{
    uint32_t number = 0;
    const char *word = rte_text_word(&reader->rest);
    reader->bad = reader->bad || !word || !rte_parse_u32(word, most, &number) || number < least;
    return reader->bad ? least : number;
}

static void read_layer(hardware_reader *reader, rte_hardware *hardware, rte_level level)
{
    uint32_t threads = hardware->thread_count;
    bool is_cache = level >= RTE_LEVEL_L3 && level <= RTE_LEVEL_L1;
    rte_layer *layer = &hardware->layers[level];
    layer->count = read_between(reader, is_cache ? 0 : 1, threads);
    layer->objects = rte_pool_alloc(reader->pool, layer->count, sizeof *layer->objects);
    layer->object_of = rte_pool_alloc(reader->pool, threads, sizeof *layer->object_of);
    if (reader->pool->failed)
        return;
    for (uint32_t i = 0; i < layer->count; i++) {
        rte_range *object = &layer->objects[i];
        object->first = read_between(reader, i ? object[-1].first + 1 : 0, i ? threads - 1 : 0);
        object->end = threads;
        if (i)
            object[-1].end = object->first;
    }
    for (uint32_t i = 0; i < layer->count && !reader->bad; i++)
        for (uint32_t thread = layer->objects[i].first; thread < layer->objects[i].end; thread++)
            layer->object_of[thread] = i;
}

static void read_nics(hardware_reader *reader, rte_hardware *hardware)
{
    hardware->nics_probed = true;
    hardware->nic_count = read_between(reader, 0, UINT16_MAX);
    hardware->nics = rte_pool_alloc(reader->pool, hardware->nic_count, sizeof *hardware->nics);
    for (uint32_t i = 0; hardware->nics && i < hardware->nic_count; i++) {
        rte_card *nic = &hardware->nics[i];
        nic->name = rte_text_word(&reader->rest);
        nic->vendor = read_between(reader, 0, UINT32_MAX);
        nic->part = read_between(reader, 0, UINT32_MAX);
        nic->near.first = read_between(reader, 0, hardware->thread_count - 1);
        nic->near.end = read_between(reader, nic->near.first + 1, hardware->thread_count);
    }
}

rte_status rte_hardware_parse(rte_hardware *hardware, const char *text, rte_pool *pool,
                              rte_error *error)
{
    hardware_reader reader = { .rest = rte_pool_copy(pool, text, strlen(text)), .pool = pool };
    *hardware = (rte_hardware){ .thread_count = read_between(&reader, 1, RTE_MAX_THREADS) };
    hardware->os_index = rte_pool_alloc(pool, hardware->thread_count, sizeof *hardware->os_index);
    for (uint32_t i = 0; hardware->os_index && i < hardware->thread_count; i++)
        hardware->os_index[i] = read_between(&reader, 0, UINT16_MAX);
    for (rte_level level = 0; level < RTE_LEVEL_COUNT; level++)
        read_layer(&reader, hardware, level);
    if (reader.rest)
        read_nics(&reader, hardware);
    if (pool->failed)
        return rte_fail_memory(error);
    if (reader.bad || reader.rest)
        return rte_fail(error, RTE_EPROTO, "the topology is malformed or has over %u threads",
                        RTE_MAX_THREADS);
    return RTE_OK;
}

uint32_t rte_hardware_holder(const rte_hardware *hardware, rte_level level, rte_range range)
{
    const rte_layer *layer = &hardware->layers[level];
    uint32_t object = layer->object_of[range.first];
    return layer->count && object == layer->object_of[range.end - 1] ? object : RTE_NONE;
}
