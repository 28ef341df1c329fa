/* jobs.c - starting other jobs, and the name service. */
#include "internal/api/context.h"

#include "internal/launcher/owner.h"
#include "internal/placement/hostlist.h"
#include "internal/pmi/pmi_client.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Asking for a job */

static rte_strings list_of_words(const char *const *words, rte_pool *pool)
{
    rte_strings list = { 0 };
    for (; words && *words; words++)
        rte_strings_add(&list, pool, *words);
    return list;
}

static rte_status describe_app(rte_ctx *ctx, const rte_app_spec *wanted, const char *here,
                               rte_pool *pool, rte_app *app)
{
    const char *directory = wanted->directory ? wanted->directory : here;
    *app =
        (rte_app){ .argv = list_of_words(wanted->argv, pool),
                   .count = wanted->count,
                   .directory = *directory == '/' ? directory
                                                  : rte_pool_format(pool, "%s/%s", here, directory),
                   .path = wanted->path,
                   .env = list_of_words(wanted->env, pool) };
    if (pool->failed)
        return rte_fail_memory(&ctx->error);
    if (app->argv.count == 0 || app->count > RTE_MAX_RANKS)
        return rte_fail(&ctx->error, RTE_EINVAL, "an app needs a program, and %u ranks at most",
                        RTE_MAX_RANKS);
    for (size_t i = 0; i < app->env.count; i++)
        if (!strchr(app->env.items[i], '='))
            return rte_fail(&ctx->error, RTE_EINVAL, "\"%s\" is not NAME=VALUE", app->env.items[i]);
    return wanted->hosts ? rte_hostlist_parse_option(&app->hosts, wanted->hosts, pool, &ctx->error)
                         : RTE_OK;
}

static rte_status write_job_question(rte_ctx *ctx, const rte_job_spec *wanted, rte_writer *fields)
{
    if (!wanted || wanted->app_count == 0)
        return rte_fail(&ctx->error, RTE_EINVAL, "a job needs at least one app");
    rte_pool pool = { 0 };
    rte_writer our_keys = { 0 };
    rte_write_records_of(ctx, NULL, RTE_FULL, &our_keys);
    rte_spec spec = { .apps = rte_pool_alloc(&pool, wanted->app_count, sizeof *spec.apps),
                      .app_count = wanted->app_count,
                      .policy = { .map_by = wanted->map_by, .bind_to = wanted->bind_to },
                      .parent_keys = rte_written(&our_keys) };
    char *here = get_current_dir_name();
    rte_status status = RTE_OK;
    if (!here || !spec.apps || our_keys.failed)
        status = rte_fail(&ctx->error, RTE_ESYSTEM, "cannot describe the job: %s", strerror(errno));
    for (size_t i = 0; here && spec.apps && i < spec.app_count && status == RTE_OK; i++)
        status = describe_app(ctx, &wanted->apps[i], here, &pool, &spec.apps[i]);
    if (status == RTE_OK)
        rte_write_spec(fields, &spec);
    free(here);
    rte_writer_clear(&our_keys);
    rte_pool_clear(&pool);
    return status;
}

static rte_status await_job_id(rte_ctx *ctx, rte_request *request, uint64_t *job)
{
    rte_writer answer = { 0 };
    rte_status status = rte_request_finish(ctx, request, rte_deadline(ctx->timeout_ms), &answer);
    rte_reader fields = rte_reading(rte_written(&answer));
    *job = rte_read_u64(&fields);
    rte_writer_clear(&answer);
    return status;
}

rte_status rte_spawn(rte_ctx *ctx, const rte_job_spec *spec, uint64_t *job)
{
    rte_contacts_sweep(ctx);
    rte_writer fields = { 0 };
    if (write_job_question(ctx, spec, &fields) != RTE_OK)
        return ctx->error.status;
    return await_job_id(ctx, rte_ask(ctx, RTE_ASK_SPAWN, &fields), job);
}

/* Jobs that the caller owns */

typedef struct owned_job {
    rte_request request;
    uint64_t id;
    rte_job_watcher watcher;
    int *exit_status;
} owned_job;

static rte_writer order_for(const owned_job *job)
{
    return rte_body_of(job->request.number);
}

static void steer_job(rte_ctx *ctx, rte_writer *order)
{
    rte_cancel(ctx, rte_ask(ctx, RTE_ASK_STEER, order)); /* there is no answer */
}

static void on_owned_output(void *context, rte_name from, uint32_t stream, rte_bytes text)
{
    owned_job *job = context;
    if (job->watcher.output && !job->request.orphan)
        job->watcher.output(job->watcher.context, from, STDOUT_FILENO + (int)stream, text.data,
                            text.size);
    rte_writer order = order_for(job);
    rte_order_taken(&order, stream, text.size);
    steer_job(job->request.ctx, &order);
}

static void on_owned_exit(void *context, rte_name rank, int exit_status)
{
    const owned_job *job = context;
    if (job->watcher.exited && !job->request.orphan)
        job->watcher.exited(job->watcher.context, rank, exit_status);
}

static void on_owned_failure(void *context, int exit_status, const char *text)
{
    (void)exit_status;
    owned_job *job = context;
    if (!job->request.cause)
        job->request.cause = strdup(text);
}

static void on_owned_end(void *context, int exit_status)
{
    owned_job *job = context;
    if (job->exit_status && !job->request.orphan)
        *job->exit_status = exit_status;
    if (exit_status && !job->request.cause)
        job->request.cause = strdup("the job was told to end");
    rte_request_complete(&job->request);
}

static void on_owned_event(rte_request *request, rte_reader *event)
{
    size_t input_room = 0;
    rte_owner owner = { .context = request,
                        .output = on_owned_output,
                        .exited = on_owned_exit,
                        .report = on_owned_failure,
                        .ended = on_owned_end };
    rte_replay_event(event, &owner, &input_room);
}

static bool let_go_of_job(rte_request *request)
{
    return !request->done; /* its output must still be taken */
}

rte_status rte_job_start(rte_ctx *ctx, const rte_job_spec *spec, const rte_job_watcher *watcher,
                         uint64_t *job, int *exit_status, rte_request **ended)
{
    rte_contacts_sweep(ctx);
    owned_job *owned = rte_request_new(ctx, sizeof *owned);
    if (!owned)
        return ctx->error.status;
    owned->watcher = watcher ? *watcher : (rte_job_watcher){ 0 };
    owned->exit_status = exit_status;
    ctx->holds_names = true;
    owned->request.answered = on_owned_event;
    owned->request.note.activity = RTE_IN_JOB;
    rte_writer fields = rte_request_number(&owned->request);
    rte_status status = write_job_question(ctx, spec, &fields);
    if (status == RTE_OK)
        status = await_job_id(ctx, rte_ask(ctx, RTE_ASK_START, &fields), &owned->id);
    rte_writer_clear(&fields);
    if (status == RTE_ETIMEDOUT) {
        rte_writer order = order_for(owned);
        rte_order_end(&order, RTE_EXIT_TIMEOUT, SIGKILL);
        steer_job(ctx, &order);
        owned->request.orphan = true;
    } else if (status != RTE_OK) {
        rte_request_free(&owned->request);
    } else {
        owned->request.let_go = let_go_of_job;
        *job = owned->id;
        return rte_request_settle(ctx, &owned->request, ended);
    }
    return status;
}

rte_status rte_job_signal(rte_ctx *ctx, uint64_t job, int signal)
{
    if (!rte_signal_name(signal))
        return rte_fail(&ctx->error, RTE_EINVAL, "signal %d cannot be sent to a job", signal);
    RTE_EACH(struct rte_request_entry, entry, &ctx->requests) {
        const owned_job *owned = (const owned_job *)entry->request;
        if (entry->request->answered != on_owned_event || owned->id != job)
            continue;
        rte_writer order = order_for(owned);
        if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGKILL)
            rte_order_end(&order, RTE_EXIT_SIGNAL + signal, signal);
        else
            rte_order_signal(&order, signal);
        steer_job(ctx, &order);
        return rte_progress(ctx);
    }
    return rte_fail(&ctx->error, RTE_ENOROUTE, "this process owns no such job");
}

/* Names. Under another launcher they are that launcher's. */

enum { FOREIGN_LOOKUP_PAUSE_MS = 20 };

static rte_status check_name(rte_ctx *ctx, const char *name, const char *value)
{
    if (name && *name && strlen(name) <= RTE_MAX_KEY && value && strlen(value) < RTE_MAX_PORT)
        return RTE_OK;
    return rte_fail(&ctx->error, RTE_EINVAL,
                    "a name has from 1 to %d bytes, and its value %d at most", RTE_MAX_KEY,
                    RTE_MAX_PORT - 1);
}

rte_status rte_ask_about(rte_ctx *ctx, rte_question question, const char *text, rte_writer *answer)
{
    rte_writer fields = { 0 };
    rte_write_string(&fields, text);
    return rte_request_finish(ctx, rte_ask(ctx, question, &fields), rte_deadline(ctx->timeout_ms),
                              answer);
}

rte_status rte_take_string(rte_ctx *ctx, rte_status status, rte_writer *answer,
                           char text[RTE_MAX_PORT])
{
    rte_reader fields = rte_reading(rte_written(answer));
    if (status == RTE_OK &&
        snprintf(text, RTE_MAX_PORT, "%s", rte_read_string(&fields)) >= RTE_MAX_PORT)
        status = rte_fail(&ctx->error, RTE_EINVAL, "the value is over %d bytes", RTE_MAX_PORT - 1);
    rte_writer_clear(answer);
    return status;
}

rte_status rte_publish(rte_ctx *ctx, const char *name, const char *value)
{
    if (check_name(ctx, name, value) != RTE_OK)
        return RTE_EINVAL;
    if (ctx->pmi)
        return rte_pmi_client_publish(ctx->pmi, name, value, &ctx->error);
    ctx->holds_names = true;
    rte_writer fields = { 0 };
    rte_write_string(&fields, name);
    rte_write_string(&fields, value);
    return rte_request_settle(ctx, rte_ask(ctx, RTE_ASK_PUBLISH, &fields), NULL);
}

static rte_status look_up_abroad(rte_ctx *ctx, const char *name, int64_t deadline, char *value)
{
    for (;;) {
        rte_status status = rte_pmi_client_lookup(ctx->pmi, name, value, &ctx->error);
        if (status != RTE_ENOTFOUND || rte_now_ms() >= deadline)
            return status;
        status = rte_idle_until(ctx, RTE_MIN(deadline, rte_deadline(FOREIGN_LOOKUP_PAUSE_MS)));
        if (status != RTE_OK)
            return status;
    }
}

/* The launcher keeps the time, so that nothing is left waiting there. */
static rte_status look_up_at_home(rte_ctx *ctx, const char *name, int milliseconds, char *value)
{
    rte_writer fields = { 0 }, answer = { 0 };
    rte_write_string(&fields, name);
    rte_write_u32(&fields, milliseconds < 0 ? RTE_NONE : (uint32_t)milliseconds);
    rte_status status =
        rte_request_finish(ctx, rte_ask(ctx, RTE_ASK_LOOKUP, &fields), INT64_MAX, &answer);
    return rte_take_string(ctx, status, &answer, value);
}

rte_status rte_lookup(rte_ctx *ctx, const char *name, int milliseconds, char value[RTE_MAX_PORT])
{
    if (check_name(ctx, name, "") != RTE_OK)
        return RTE_EINVAL;
    bool cut_short = ctx->timeout_ms >= 0 && (milliseconds < 0 || milliseconds > ctx->timeout_ms);
    milliseconds = cut_short ? ctx->timeout_ms : milliseconds;
    rte_status status = ctx->pmi ? look_up_abroad(ctx, name, rte_deadline(milliseconds), value)
                                 : look_up_at_home(ctx, name, milliseconds, value);
    if (status == RTE_ENOTFOUND && cut_short)
        return rte_fail(&ctx->error, RTE_ETIMEDOUT, "the time-out has passed");
    return status;
}

rte_status rte_unpublish(rte_ctx *ctx, const char *name)
{
    if (check_name(ctx, name, "") != RTE_OK)
        return RTE_EINVAL;
    return ctx->pmi ? rte_pmi_client_unpublish(ctx->pmi, name, &ctx->error)
                    : rte_ask_about(ctx, RTE_ASK_UNPUBLISH, name, NULL);
}
