/* questions.c - PMIx's names and spawns, which are the launcher's business. */
#include "internal/pmix/state.h"

#include "internal/base/text.h"
#include "internal/daemon/mpi.h"
#include "internal/iof.h"
#include "internal/placement/hostlist.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Published values are text, so one that is not goes in hex, behind this. */
#define BYTES_PREFIX "pmix-bytes:"

static pmix_status_t serve_question(rte_pmix *server, upcall *call)
{
    uint32_t local;
    rte_job *job = rte_pmix_find_client(server->daemon, call->name, &local);
    if (!job)
        return PMIX_ERR_NOT_FOUND;
    call->request = rte_pmix_next_request(server);
    call->is_question = true;
    rte_ask_launcher(job, local, call->request, call->question, rte_written(&call->data));
    return PMIX_OPERATION_IN_PROGRESS;
}

static upcall question_of(const pmix_proc_t *proc, rte_question question, void *context)
{
    return (upcall){ .serve = serve_question,
                     .name = rte_pmix_name_of(proc),
                     .question = question,
                     .context = context };
}

/* NULL unless the key is there with a value of this type. */
static const pmix_value_t *find_info(const pmix_info_t *info, size_t count, const char *key,
                                     pmix_data_type_t type)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(info[i].key, key) == 0 && info[i].value.type == type)
            return &info[i].value;
    return NULL;
}

static const char *find_text(const pmix_info_t *info, size_t count, const char *key)
{
    const pmix_value_t *value = find_info(info, count, key, PMIX_STRING);
    return value ? value->data.string : NULL;
}

/* Names. Open MPI also meets spawned jobs through them. It deals with one at a time. */

static void write_value(rte_writer *fields, const pmix_value_t *value)
{
    if (value->type == PMIX_STRING) {
        rte_write_string(fields, value->data.string);
        return;
    }
    char *text = malloc(sizeof BYTES_PREFIX + 2 * value->data.bo.size);
    if (text)
        rte_hex(stpcpy(text, BYTES_PREFIX), (uint8_t *)value->data.bo.bytes, value->data.bo.size);
    fields->failed = fields->failed || !text;
    rte_write_string(fields, text);
    free(text);
}

/* The value borrows `text`, or lives in `bytes`. */
static pmix_value_t value_of(const char *text, rte_writer *bytes)
{
    if (!rte_starts_with(text, BYTES_PREFIX))
        return (pmix_value_t){ PMIX_STRING, .data.string = (char *)text };
    for (text += strlen(BYTES_PREFIX); text[0] && text[1]; text += 2) {
        uint8_t byte = (uint8_t)strtoul((const char[]){ text[0], text[1], '\0' }, NULL, 16);
        rte_write_raw(bytes, &byte, 1);
    }
    return (pmix_value_t){ PMIX_BYTE_OBJECT, .data.bo = { (char *)bytes->data, bytes->size } };
}

/* What is published comes mixed with directives, whose keys are PMIx's own. */
static const pmix_info_t *only_entry(const pmix_info_t *info, size_t count)
{
    const pmix_info_t *entry = NULL;
    size_t entries = 0;
    for (size_t i = 0; i < count; i++)
        if (!rte_starts_with(info[i].key, "pmix.") && entries++ == 0)
            entry = &info[i];
    return entries == 1 ? entry : NULL;
}

static pmix_status_t hear_publish(const pmix_proc_t *proc, const pmix_info_t *info, size_t count,
                                  pmix_op_cbfunc_t done, void *context)
{
    const pmix_info_t *entry = only_entry(info, count);
    if (!entry || (entry->value.type != PMIX_STRING && entry->value.type != PMIX_BYTE_OBJECT))
        return PMIX_ERR_NOT_SUPPORTED;
    const pmix_value_t *lasts = find_info(info, count, PMIX_PERSISTENCE, PMIX_PERSIST);
    bool once = lasts && lasts->data.persist == PMIX_PERSIST_FIRST_READ;
    upcall call = question_of(proc, once ? RTE_ASK_HAND_OVER : RTE_ASK_PUBLISH, context);
    call.done = done;
    rte_write_string(&call.data, entry->key);
    write_value(&call.data, &entry->value);
    return rte_pmix_post_call(&call);
}

static uint32_t patience_ms(const pmix_info_t *info, size_t count)
{
    /* The standard makes it a count of values; Open MPI gives a truth. */
    const pmix_value_t *waits = find_info(info, count, PMIX_WAIT, PMIX_BOOL);
    if (waits ? !waits->data.flag : !find_info(info, count, PMIX_WAIT, PMIX_INT))
        return 0;
    const pmix_value_t *seconds = find_info(info, count, PMIX_TIMEOUT, PMIX_INT);
    int64_t ms = seconds ? seconds->data.integer * INT64_C(1000) : 0;
    return ms > 0 && ms < RTE_NONE ? (uint32_t)ms : RTE_NONE;
}

static pmix_status_t hear_lookup(const pmix_proc_t *proc, char **keys, const pmix_info_t *info,
                                 size_t count, pmix_lookup_cbfunc_t done, void *context)
{
    if (!keys || !keys[0] || keys[1])
        return PMIX_ERR_NOT_SUPPORTED;
    upcall call = question_of(proc, RTE_ASK_LOOKUP, context);
    call.done_with_value = done;
    rte_write_string(&call.data, keys[0]);
    rte_write_u32(&call.data, patience_ms(info, count));
    return rte_pmix_post_call(&call);
}

static pmix_status_t hear_unpublish(const pmix_proc_t *proc, char **keys, const pmix_info_t *info,
                                    size_t count, pmix_op_cbfunc_t done, void *context)
{
    (void)info, (void)count;
    if (!keys || !keys[0] || keys[1])
        return PMIX_ERR_NOT_SUPPORTED;
    upcall call = question_of(proc, RTE_ASK_UNPUBLISH, context);
    call.done = done;
    rte_write_string(&call.data, keys[0]);
    return rte_pmix_post_call(&call);
}

/* The launcher does not say who published the value, so the asker stands in. */
static void answer_lookup(const upcall *call, const char *text)
{
    rte_writer bytes = { 0 };
    rte_reader question = rte_reading(rte_written(&call->data));
    pmix_pdata_t found = { .proc = rte_pmix_proc_of(call->name), .value = value_of(text, &bytes) };
    snprintf(found.key, sizeof found.key, "%s", rte_read_string(&question));
    call->done_with_value(bytes.failed ? PMIX_ERR_NOMEM : PMIX_SUCCESS, &found, 1, call->context);
    rte_writer_clear(&bytes);
}

/* Spawning */

static rte_status read_spawn_hosts(rte_host_list *hosts, const pmix_info_t *info, size_t count,
                                   rte_pool *pool)
{
    rte_error error;
    rte_status status = RTE_OK;
    for (size_t i = 0; i < count && status == RTE_OK; i++) {
        const char *text = find_text(&info[i], 1, info[i].key), *file = text;
        if (!text)
            continue;
        if (PMIX_CHECK_KEY(&info[i], PMIX_HOST) || PMIX_CHECK_KEY(&info[i], PMIX_ADD_HOST))
            status = rte_hostlist_parse_option(hosts, text, pool, &error);
        else if ((PMIX_CHECK_KEY(&info[i], PMIX_HOSTFILE) ||
                  PMIX_CHECK_KEY(&info[i], PMIX_ADD_HOSTFILE)) &&
                 (status = rte_text_load(file, pool, &text, &error)) == RTE_OK)
            status = rte_hostlist_parse_file(hosts, file, text, pool, &error);
    }
    return status;
}

static bool read_app(rte_app *app, const pmix_app_t *asked, rte_pool *pool)
{
    const char *directory = find_text(asked->info, asked->ninfo, PMIX_WDIR);
    directory = directory ? directory : asked->cwd;
    *app = (rte_app){ .count = (uint32_t)asked->maxprocs,
                      .directory = directory ? directory : "",
                      .hosts.wraps = true };
    rte_strings_add(&app->argv, pool, asked->cmd);
    for (size_t i = 1; asked->argv && asked->argv[0] && asked->argv[i]; i++)
        rte_strings_add(&app->argv, pool, asked->argv[i]);
    for (char **variable = asked->env; variable && *variable; variable++)
        if (!rte_mpi_set_variable(*variable))
            rte_strings_add(&app->env, pool, *variable);
    return asked->cmd && app->count > 0 && app->count <= RTE_MAX_RANKS &&
           read_spawn_hosts(&app->hosts, asked->info, asked->ninfo, pool) == RTE_OK;
}

static pmix_status_t hear_spawn(const pmix_proc_t *proc, const pmix_info_t *info, size_t count,
                                const pmix_app_t *apps, size_t app_count, pmix_spawn_cbfunc_t done,
                                void *context)
{
    rte_pool pool = { 0 };
    rte_spec spec = { .apps = rte_pool_alloc(&pool, app_count, sizeof *spec.apps),
                      .app_count = app_count,
                      .policy = { .map_by = find_text(info, count, PMIX_MAPBY),
                                  .bind_to = find_text(info, count, PMIX_BINDTO) } };
    bool understood = spec.apps;
    for (size_t i = 0; understood && i < app_count; i++)
        understood = read_app(&spec.apps[i], &apps[i], &pool);
    pmix_status_t status = pool.failed ? PMIX_ERR_NOMEM : PMIX_ERR_BAD_PARAM;
    if (understood && !pool.failed) {
        upcall call = question_of(proc, RTE_ASK_SPAWN, context);
        call.done_with_job = done;
        rte_write_spec(&call.data, &spec);
        status = rte_pmix_post_call(&call);
    }
    rte_pool_clear(&pool);
    return status;
}

/* Answers */

/* Open MPI can report no more than a code, so the cause goes to the asker's stderr. */
static void explain_failed_spawn(rte_job *job, uint32_t local, const char *cause)
{
    rte_error text;
    rte_fail(&text, RTE_ESYSTEM, "rterun: a spawn failed: %.900s\n", cause);
    if (!job->ending && !job->done)
        rte_iof_say(job->iof, local, (rte_bytes){ text.text, strlen(text.text) });
}

static pmix_status_t refusal_of(rte_status status)
{
    return status == RTE_ENOTFOUND ? PMIX_ERR_NOT_FOUND
           : status == RTE_EEXIST  ? PMIX_ERR_DUPLICATE_KEY
                                   : PMIX_ERROR;
}

void rte_pmix_answer(rte_job *job, uint32_t local, uint32_t request, rte_status status,
                     rte_reader *fields)
{
    rte_pmix *server = job->daemon->pmix;
    upcall *call = server ? rte_pmix_find_request(server, request) : NULL;
    if (!call)
        return;
    if (status != RTE_OK && call->done_with_job)
        explain_failed_spawn(job, local, rte_read_string(fields));
    if (status != RTE_OK || call->done) {
        rte_pmix_finish_call(server, call, status == RTE_OK ? PMIX_SUCCESS : refusal_of(status),
                             (rte_bytes){ 0 });
        return;
    }
    if (call->done_with_value) {
        answer_lookup(call, rte_read_string(fields));
    } else if (call->done_with_job) {
        pmix_proc_t child = rte_pmix_proc_of((rte_name){ rte_read_u64(fields), 0 });
        call->done_with_job(PMIX_SUCCESS, child.nspace, call->context);
    }
    rte_pmix_drop_call(server, call);
}

void rte_pmix_offer_questions(pmix_server_module_t *module)
{
    module->publish = hear_publish;
    module->lookup = hear_lookup;
    module->unpublish = hear_unpublish;
    module->spawn = hear_spawn;
}
