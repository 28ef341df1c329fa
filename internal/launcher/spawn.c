/* spawn.c - jobs that ranks ask for: children in the asker's run, and runs that the asker owns. */
#include "internal/launcher/spawn.h"

#include "internal/launcher/launcher_state.h"
#include "internal/launcher/owner.h"

#include <stdlib.h>
#include <string.h>

/* What a child inherits */

static void inherit_app(rte_app *app, const rte_app *parent, rte_pool *pool)
{
    if (app->directory[0] != '/')
        app->directory = *app->directory
                             ? rte_pool_format(pool, "%s/%s", parent->directory, app->directory)
                             : parent->directory;
    app->path = app->path ? app->path : parent->path;
    app->clean_env = parent->clean_env;
    rte_strings env = { 0 };
    rte_strings_append(&env, pool, &parent->env);
    rte_strings_append(&env, pool, &app->env);
    app->env = env;
}

static rte_spec child_spec(const rte_spec *asked, const rte_launch *parent, rte_name asker,
                           rte_pool *pool)
{
    rte_spec spec = parent->spec;
    spec.apps = asked->apps;
    spec.app_count = asked->app_count;
    for (size_t i = 0; i < spec.app_count; i++)
        inherit_app(&spec.apps[i], &parent->spec.apps[parent->placement.places[asker.rank].app],
                    pool);
    spec.hosts = (rte_host_list){ 0 };
    spec.policy = (rte_policy){ .map_by = asked->policy.map_by,
                                .bind_to = asked->policy.bind_to,
                                .device_files = parent->spec.policy.device_files,
                                .oversubscribe = true };
    /* Its rank 0 must not overwrite the file of ours. */
    for (int stream = 0; stream < RTE_STREAMS; stream++)
        if (spec.output_files[stream] && !strstr(spec.output_files[stream], "%g"))
            spec.output_files[stream] = rte_pool_format(pool, "%s.%%g", spec.output_files[stream]);
    spec.stdin_rank = RTE_NONE;
    spec.timeout_ms = 0;
    spec.recovery = (rte_recovery_spec){ 0 };
    spec.parent = asker;
    spec.pmi_keys = asked->pmi_keys;
    spec.parent_keys = asked->parent_keys;
    spec.external = false;
    return spec;
}

/* Returns the asker's own job, or NULL if the question has been dealt with. */
static rte_launch *read_child(const rte_asker *asker, rte_reader *fields, rte_pool *pool,
                              rte_spec *spec)
{
    rte_launch *parent = rte_launch_find(asker->daemon->launcher, RTE_NUMBER_OF(asker->name.job));
    rte_spec asked = rte_read_spec(fields, pool);
    fields->bad = fields->bad || asked.app_count == 0;
    if (fields->bad || !parent || parent->run->ending)
        return NULL;
    *spec = child_spec(&asked, parent, asker->name, pool);
    return rte_daemon_check(asker->daemon, !pool->failed) ? parent : NULL;
}

void rte_ask_spawn(const rte_asker *asker, rte_reader *fields)
{
    rte_pool pool = { 0 };
    rte_spec spec;
    const rte_launch *parent = read_child(asker, fields, &pool, &spec);
    rte_launch *child = parent ? rte_launch_new(parent->run, &spec) : NULL;
    if (child)
        child->asker = *asker;
    rte_daemon_check(asker->daemon, child || !parent);
    rte_pool_clear(&pool);
}

/* Runs that a rank owns */

typedef struct owned_run {
    rte_node node;
    rte_asker events;
    rte_proxy proxy;
} owned_run;

static void send_to_owner(void *context, rte_writer *head, rte_bytes data, bool last)
{
    owned_run *owned = context;
    rte_answer(&owned->events, RTE_EAGAIN, head, data);
    if (!last)
        return;
    rte_list_remove(&owned->events.daemon->launcher->owned_runs, owned);
    free(owned);
}

static bool start_owned_run(const rte_asker *asker, uint32_t events, rte_spec *spec)
{
    owned_run *owned = malloc(sizeof *owned);
    if (!owned)
        return false;
    *owned = (owned_run){ .events = *asker, .proxy = { .send = send_to_owner, .context = owned } };
    owned->events.request = events;
    spec->output_files[RTE_STDOUT] = spec->output_files[RTE_STDERR] = NULL;
    spec->merge_stderr = spec->keep_going = false;
    spec->terminal_rows = 0;
    spec->exits_follow_output = true;
    spec->grace_ms = RTE_DEFAULT_GRACE_MS;
    rte_owner owner = rte_proxy_owner(&owned->proxy);
    owned->proxy.run = rte_run_start(asker->daemon->launcher, spec, &owner);
    if (!owned->proxy.run) {
        free(owned);
        return false;
    }
    owned->proxy.run->first->asker = *asker;
    rte_list_append(&asker->daemon->launcher->owned_runs, owned);
    return true;
}

void rte_ask_start(const rte_asker *asker, rte_reader *fields)
{
    rte_pool pool = { 0 };
    rte_spec spec;
    uint32_t events = rte_read_u32(fields);
    if (read_child(asker, fields, &pool, &spec))
        rte_daemon_check(asker->daemon, start_owned_run(asker, events, &spec));
    rte_pool_clear(&pool);
}

void rte_ask_steer(const rte_asker *asker, rte_reader *fields)
{
    uint32_t events = rte_read_u32(fields);
    RTE_EACH(owned_run, owned, &asker->daemon->launcher->owned_runs)
        if (rte_same_name(owned->events.name, asker->name) && owned->events.request == events)
            rte_proxy_obey(&owned->proxy, fields);
}

void rte_spawn_forget(rte_daemon *daemon, rte_name owner)
{
    RTE_EACH(owned_run, owned, &daemon->launcher->owned_runs)
        if (rte_same_name(owned->events.name, owner))
            rte_proxy_abandon(&owned->proxy);
}

void rte_spawn_clear(rte_daemon *daemon)
{
    while (daemon->launcher->owned_runs.first)
        free(rte_list_pop(&daemon->launcher->owned_runs));
}
