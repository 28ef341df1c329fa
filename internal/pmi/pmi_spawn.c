/* pmi_spawn.c - reads a spawn request, of PMI-1 or PMI-2.
 *
 * Keys repeat from one program to the next, so fields are taken in order, and the counts and
 * indexes that come with them are not needed.
 */
#include "internal/pmi/pmi_spawn.h"

#include "internal/placement/hostlist.h"

#include <stdlib.h>
#include <string.h>

bool rte_pmi_is_spawn(rte_pmi_version version, const char *message)
{
    if (version == RTE_PMI_1)
        return rte_starts_with(message, "mcmd=");
    return rte_starts_with(message + strspn(message, " 0123456789"), "cmd=spawn;");
}

static long number_in_block(const char *block, const char *label)
{
    const char *found = strstr(block, label);
    return found ? strtol(found + strlen(label), NULL, 10) : 0;
}

bool rte_pmi_gather_spawn(rte_pmi_version version, const char *message, rte_writer *request)
{
    /* "endcmd" would read as part of the last value. */
    const char *end = version == RTE_PMI_1 ? strrchr(message, '\n') : NULL;
    bool whole = !end || number_in_block(message, "\nspawnssofar=") >=
                             number_in_block(message, "\ntotspawns=");
    rte_write_raw(request, message, end ? (size_t)(end - message) : strlen(message));
    rte_write_raw(request, whole ? "" : "\n", 1);
    return whole && !request->failed;
}

typedef enum spawn_field {
    SPAWN_OTHER,
    SPAWN_PREPUT,
    SPAWN_PROGRAM,
    SPAWN_COUNT,
    SPAWN_ARGUMENT,
    SPAWN_INFO_KEY,
    SPAWN_INFO_VALUE
} spawn_field;

static spawn_field spawn_field_named(rte_pmi_version version, const char *key)
{
    static const struct {
        const char *stems[2]; /* by version, without the index */
        spawn_field field;
    } fields[] = {
        { { "preput_key_", "ppkey" }, SPAWN_PREPUT },
        { { "preput_val_", "ppval" }, SPAWN_PREPUT },
        { { "execname", "subcmd" }, SPAWN_PROGRAM },
        { { "nprocs", "maxprocs" }, SPAWN_COUNT },
        { { "arg", "argv" }, SPAWN_ARGUMENT },
        { { "info_key_", "infokey" }, SPAWN_INFO_KEY },
        { { "info_val_", "infoval" }, SPAWN_INFO_VALUE },
    };
    size_t length = strcspn(key, "0123456789");
    for (size_t i = 0; i < RTE_COUNT(fields); i++)
        if (strlen(fields[i].stems[version]) == length &&
            rte_starts_with(key, fields[i].stems[version]))
            return fields[i].field;
    return SPAWN_OTHER;
}

static rte_app *add_spawned_app(rte_spec *spec, rte_pool *pool)
{
    rte_app *apps = rte_pool_grow(pool, spec->apps, spec->app_count, sizeof *apps);
    if (!apps)
        return NULL;
    spec->apps = apps;
    rte_app *app = &apps[spec->app_count++];
    *app = (rte_app){ .directory = "", .hosts.wraps = true };
    rte_strings_add(&app->argv, pool, ""); /* until its name comes */
    return pool->failed ? NULL : app;
}

static rte_status heed_spawn_info(rte_app *app, const char *key, const char *value, rte_pool *pool,
                                  rte_error *error)
{
    if (strcmp(key, "host") == 0 || strcmp(key, "hosts") == 0)
        return rte_hostlist_parse_option(&app->hosts, value, pool, error);
    if (strcmp(key, "wdir") == 0)
        app->directory = value;
    else if (strcmp(key, "path") == 0)
        app->path = value;
    return RTE_OK;
}

static rte_status check_spawn(const rte_spec *spec, rte_error *error)
{
    if (spec->app_count == 0 || spec->pmi_keys.count % 2 != 0)
        return rte_fail(error, RTE_EINVAL, "the spawn request is incomplete");
    for (size_t i = 0; i < spec->app_count; i++)
        if (!*spec->apps[i].argv.items[0] || spec->apps[i].count == 0)
            return rte_fail(error, RTE_EINVAL, "a spawn needs a program and 1 to %u processes",
                            RTE_MAX_RANKS);
    return RTE_OK;
}

rte_status rte_pmi_read_spawn(rte_pmi_version version, char *request, rte_spec *spec,
                              rte_pool *pool, rte_error *error)
{
    rte_app *app = NULL;
    const char *info_key = "";
    for (rte_pmi_pair pair; rte_pmi_next(&request, version == RTE_PMI_1 ? '\n' : ';', &pair);) {
        if (strcmp(pair.key, version == RTE_PMI_1 ? "mcmd" : "subcmd") == 0)
            app = add_spawned_app(spec, pool);
        spawn_field field = spawn_field_named(version, pair.key);
        if (field == SPAWN_PREPUT)
            rte_strings_add(&spec->pmi_keys, pool, pair.value);
        else if (!app)
            continue;
        else if (field == SPAWN_PROGRAM)
            app->argv.items[0] = pair.value;
        else if (field == SPAWN_COUNT)
            rte_parse_u32(pair.value, RTE_MAX_RANKS, &app->count);
        else if (field == SPAWN_ARGUMENT)
            rte_strings_add(&app->argv, pool, pair.value);
        else if (field == SPAWN_INFO_KEY)
            info_key = pair.value;
        else if (field == SPAWN_INFO_VALUE &&
                 heed_spawn_info(app, info_key, pair.value, pool, error) != RTE_OK)
            return error->status;
    }
    return pool->failed ? rte_fail_memory(error) : check_spawn(spec, error);
}
