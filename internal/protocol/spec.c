/* spec.c - a job's description on the wire. */
#include "internal/protocol/spec.h"

static void write_host_list(rte_writer *writer, const rte_host_list *list)
{
    rte_write_u32(writer, list->wraps);
    rte_write_u32(writer, (uint32_t)list->count);
    for (size_t i = 0; i < list->count; i++) {
        rte_write_string(writer, list->entries[i].name);
        rte_write_string(writer, list->entries[i].user);
        rte_write_u32(writer, list->entries[i].slots);
        rte_write_u32(writer, list->entries[i].max_slots);
    }
}

static rte_host_list read_host_list(rte_reader *reader, rte_pool *pool)
{
    rte_host_list list = { .wraps = rte_read_u32(reader) };
    uint32_t count = rte_read_count(reader);
    list.entries = rte_pool_alloc(pool, count, sizeof *list.entries);
    for (; list.entries && list.count < count; list.count++) {
        rte_host_entry *entry = &list.entries[list.count];
        entry->name = rte_read_string(reader);
        entry->user = rte_read_optional_string(reader);
        entry->slots = rte_read_u32(reader);
        entry->max_slots = rte_read_u32(reader);
    }
    return list;
}

static void write_app(rte_writer *writer, const rte_app *app)
{
    rte_write_strings(writer, &app->argv);
    rte_write_u32(writer, app->count);
    write_host_list(writer, &app->hosts);
    rte_write_string(writer, app->directory);
    rte_write_string(writer, app->path);
    rte_write_strings(writer, &app->env);
    rte_write_u32(writer, app->clean_env);
}

static void read_app(rte_reader *reader, rte_pool *pool, rte_app *app)
{
    app->argv = rte_read_strings(reader, pool);
    app->count = rte_read_index(reader, RTE_MAX_RANKS + 1);
    app->hosts = read_host_list(reader, pool);
    app->directory = rte_read_string(reader);
    app->path = rte_read_optional_string(reader);
    app->env = rte_read_strings(reader, pool);
    app->clean_env = rte_read_u32(reader);
    reader->bad = reader->bad || app->argv.count == 0;
}

static void write_policy(rte_writer *writer, const rte_policy *policy)
{
    rte_write_string(writer, policy->map_by);
    rte_write_string(writer, policy->rank_by);
    rte_write_string(writer, policy->bind_to);
    rte_write_string(writer, policy->rankfile_name);
    rte_write_string(writer, policy->rankfile_text);
    rte_write_strings(writer, &policy->device_files);
    rte_write_u32(writer, policy->ranks_per_pass);
    rte_write_u32(writer, policy->oversubscribe);
}

static void read_policy(rte_reader *reader, rte_pool *pool, rte_policy *policy)
{
    policy->map_by = rte_read_optional_string(reader);
    policy->rank_by = rte_read_optional_string(reader);
    policy->bind_to = rte_read_optional_string(reader);
    policy->rankfile_name = rte_read_optional_string(reader);
    policy->rankfile_text = rte_read_optional_string(reader);
    policy->device_files = rte_read_strings(reader, pool);
    policy->ranks_per_pass = rte_read_u32(reader);
    policy->oversubscribe = rte_read_u32(reader);
}

static void write_recovery(rte_writer *writer, const rte_recovery_spec *recovery)
{
    rte_write_string(writer, recovery->directory);
    rte_write_u32(writer, recovery->keep);
    rte_write_u32(writer, recovery->compression);
    rte_write_string(writer, recovery->signal);
    rte_write_u32(writer, recovery->command.has_host_list);
    rte_write_strings(writer, &recovery->command.options);
    rte_write_strings(writer, &recovery->command.programs);
    rte_write_string(writer, recovery->origin_directory);
    rte_write_u32(writer, recovery->origin);
    rte_write_u32(writer, recovery->max_restarts);
}

static void read_recovery(rte_reader *reader, rte_pool *pool, rte_recovery_spec *recovery)
{
    recovery->directory = rte_read_optional_string(reader);
    recovery->keep = rte_read_u32(reader);
    recovery->compression = (rte_compression)rte_read_index(reader, RTE_ZSTD + 1);
    recovery->signal = rte_read_optional_string(reader);
    recovery->command.has_host_list = rte_read_u32(reader);
    recovery->command.options = rte_read_strings(reader, pool);
    recovery->command.programs = rte_read_strings(reader, pool);
    recovery->origin_directory = rte_read_optional_string(reader);
    recovery->origin = rte_read_u32(reader);
    recovery->max_restarts = rte_read_u32(reader);
}

void rte_write_spec(rte_writer *writer, const rte_spec *spec)
{
    rte_write_u32(writer, (uint32_t)spec->app_count);
    for (size_t i = 0; i < spec->app_count; i++)
        write_app(writer, &spec->apps[i]);
    write_host_list(writer, &spec->hosts);
    write_policy(writer, &spec->policy);
    rte_write_strings(writer, &spec->inherited_env);
    rte_write_u32(writer, spec->stdin_rank);
    rte_write_u32(writer, spec->merge_stderr);
    rte_write_string(writer, spec->output_files[0]);
    rte_write_string(writer, spec->output_files[1]);
    rte_write_u32(writer, spec->terminal_rows);
    rte_write_u32(writer, spec->terminal_columns);
    rte_write_strings(writer, &spec->preload_files);
    rte_write_u32(writer, spec->preloads_programs);
    rte_write_u32(writer, spec->works_in_preload);
    rte_write_u32(writer, spec->file_mask);
    rte_write_u32(writer, spec->has_file_mask);
    rte_write_u32(writer, spec->keep_going);
    rte_write_u32(writer, spec->grace_ms);
    rte_write_u32(writer, spec->timeout_ms);
    write_recovery(writer, &spec->recovery);
    rte_write_u32(writer, spec->is_restart);
    rte_write_name(writer, spec->parent);
    rte_write_blob(writer, spec->parent_keys);
    rte_write_u32(writer, spec->exits_follow_output);
    rte_write_strings(writer, &spec->pmi_keys);
    rte_write_u32(writer, spec->external);
}

rte_spec rte_read_spec(rte_reader *reader, rte_pool *pool)
{
    rte_spec spec = { 0 };
    uint32_t app_count = rte_read_count(reader);
    spec.apps = rte_pool_alloc(pool, app_count, sizeof *spec.apps);
    while (spec.apps && spec.app_count < app_count)
        read_app(reader, pool, &spec.apps[spec.app_count++]);
    spec.hosts = read_host_list(reader, pool);
    read_policy(reader, pool, &spec.policy);
    spec.inherited_env = rte_read_strings(reader, pool);
    spec.stdin_rank = rte_read_u32(reader);
    spec.merge_stderr = rte_read_u32(reader);
    spec.output_files[0] = rte_read_optional_string(reader);
    spec.output_files[1] = rte_read_optional_string(reader);
    spec.terminal_rows = rte_read_u32(reader);
    spec.terminal_columns = rte_read_u32(reader);
    spec.preload_files = rte_read_strings(reader, pool);
    spec.preloads_programs = rte_read_u32(reader);
    spec.works_in_preload = rte_read_u32(reader);
    spec.file_mask = rte_read_u32(reader);
    spec.has_file_mask = rte_read_u32(reader);
    spec.keep_going = rte_read_u32(reader);
    spec.grace_ms = rte_read_u32(reader);
    spec.timeout_ms = rte_read_u32(reader);
    read_recovery(reader, pool, &spec.recovery);
    spec.is_restart = rte_read_u32(reader);
    spec.parent = rte_read_name(reader);
    spec.parent_keys = rte_read_blob(reader);
    spec.exits_follow_output = rte_read_u32(reader);
    spec.pmi_keys = rte_read_strings(reader, pool);
    spec.external = rte_read_u32(reader);
    return spec;
}

bool rte_spec_copy(rte_spec *copy, const rte_spec *spec, rte_pool *pool)
{
    rte_writer packed = { 0 };
    rte_write_spec(&packed, spec);
    rte_reader reader = rte_reading(rte_written(&packed));
    reader = rte_read_lasting(&reader, pool);
    *copy = rte_read_spec(&reader, pool);
    rte_writer_clear(&packed);
    return !reader.bad && !pool->failed;
}

void rte_write_settings(rte_writer *writer, const rte_settings *settings)
{
    rte_write_strings(writer, &settings->agent);
    rte_write_string(writer, settings->daemon_path);
    rte_write_string(writer, settings->copy_name);
    rte_write_u32(writer, settings->direct);
    rte_write_u32(writer, settings->tracing);
    rte_write_u32(writer, settings->host_timeout_ms);
}

rte_settings rte_read_settings(rte_reader *reader, rte_pool *pool)
{
    rte_settings settings = { .agent = rte_read_strings(reader, pool) };
    settings.daemon_path = rte_read_optional_string(reader);
    settings.copy_name = rte_read_optional_string(reader);
    settings.direct = (rte_direct)rte_read_index(reader, RTE_DIRECT_ALL + 1);
    settings.tracing = (rte_tracing)rte_read_index(reader, RTE_TRACE_RANKS + 1);
    settings.host_timeout_ms = rte_read_u32(reader);
    return settings;
}

int rte_exit_status_of(const rte_error *error)
{
    bool refused = error->status == RTE_EINVAL || error->status == RTE_ENOSLOTS;
    return refused ? RTE_EXIT_USAGE : RTE_EXIT_RUNTIME;
}
