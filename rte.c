/* rte.c - a process's context: joining a job, hearing from the daemon, and leaving.
 *
 * The rest of rte.h is in internal/api/, a topic a file.
 */
#include "internal/api/context.h"

#include "internal/api/guest.h"
#include "internal/pmi/pmi_client.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

/* How long an abort waits for another launcher to act on it. */
enum { FOREIGN_ABORT_MS = 10000 };

/* What the daemon says */

/* Takes `fd`. Returns no bytes on failure. */
static rte_bytes map_whole(int fd, int protection)
{
    size_t size = fd >= 0 ? (size_t)lseek(fd, 0, SEEK_END) : 0;
    void *bytes = mmap(NULL, size, protection, MAP_SHARED, fd, 0);
    rte_close(&fd);
    return bytes == MAP_FAILED ? (rte_bytes){ 0 } : (rte_bytes){ bytes, size };
}

static bool take_welcome(rte_ctx *ctx, rte_reader *body)
{
    ctx->self.name = rte_read_name(body);
    ctx->parent = rte_read_name(body);
    ctx->may_use_tcp = rte_read_u32(body);
    ctx->traced = rte_read_u32(body);
    rte_whereabouts here;
    ctx->welcomed = rte_find_whereabouts(ctx, ctx->self.name, &here) &&
                    rte_describe(ctx, ctx->self.name, &ctx->self) == RTE_OK;
    ctx->board_mapping = map_whole(rte_link_take_fd(ctx->link), PROT_READ | PROT_WRITE);
    ctx->board = (rte_board_line *)ctx->board_mapping.data;
    return ctx->welcomed && ctx->board;
}

static bool take_large_answer(rte_ctx *ctx, uint32_t request)
{
    rte_bytes answer = map_whole(rte_link_take_fd(ctx->link), PROT_READ);
    if (!answer.data)
        return false;
    rte_reader fields = rte_reading(answer);
    rte_take_answer(ctx, request, RTE_OK, &fields);
    munmap((void *)answer.data, answer.size);
    return true;
}

static void on_daemon_call(void *context, const rte_message *message)
{
    rte_ctx *ctx = context;
    rte_reader body = rte_reading(message->head);
    bool taken = true;
    switch (message->type) {
    case RTE_CALL_POST:
        rte_take_letter(ctx, &body, -1);
        break;
    case RTE_CALL_POST_WITH_FD:
        rte_take_letter(ctx, &body, rte_link_take_fd(ctx->link));
        break;
    case RTE_CALL_ANSWER: {
        uint32_t request = rte_read_u32(&body);
        rte_status status = (rte_status)rte_read_index(&body, RTE_EPROTO + 1);
        rte_take_answer(ctx, request, status, &body);
        break;
    }
    case RTE_CALL_LARGE_ANSWER:
        taken = take_large_answer(ctx, rte_read_u32(&body));
        break;
    case RTE_CALL_KEYS:
        taken = rte_keys_map(&ctx->job_keys, rte_link_take_fd(ctx->link));
        break;
    case RTE_CALL_RELATIVE:
        rte_take_relative(ctx, &body);
        break;
    case RTE_CALL_DEATH:
        rte_messages_take_death(ctx, rte_read_u32(&body));
        break;
    case RTE_CALL_RECHECK:
        rte_messages_recheck(ctx);
        break;
    case RTE_CALL_WELCOME:
        taken = take_welcome(ctx, &body);
        break;
    default:
        rte_fail(&ctx->lost, RTE_EPROTO, "%.*s", (int)body.left, (const char *)body.at);
    }
    if (!taken)
        rte_lose_daemon(ctx, RTE_ESYSTEM, "cannot map the memory that the daemon shares");
}

static void on_daemon_gone(void *context, int error)
{
    rte_ctx *ctx = context;
    rte_error why;
    rte_fail(&why, RTE_ELOST, "the job has ended, or its daemon has%s%s", error ? ": " : "",
             error ? strerror(error) : "");
    rte_link_free(ctx->link);
    ctx->link = NULL;
    rte_close(&ctx->socket);
    /* A daemon of our own knows better. But one that never let us in would go on expecting us. */
    rte_guest_free(ctx->guest, ctx->welcomed, &why);
    ctx->guest = NULL;
    rte_lose_daemon(ctx, RTE_ELOST, why.text);
}

/* Joining */

static void on_deadline(void *context)
{
    (void)context; /* it has only to end the wait */
}

static bool is_welcomed(const void *ctx)
{
    return ((const rte_ctx *)ctx)->welcomed;
}

/* The daemon knows where we are. What we are, only we can say, and the first fence carries it. */
static rte_status introduce_self(rte_ctx *ctx)
{
    struct utsname system;
    uname(&system);
    char architecture[sizeof system.machine + 16];
    snprintf(architecture, sizeof architecture, "%s %zu %s", system.machine, 8 * sizeof(void *),
             __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? "big" : "little");
    rte_whereabouts here;
    rte_find_whereabouts(ctx, ctx->self.name, &here);
    here.peer.architecture = architecture;
    if (ctx->pmi)
        here.peer.app = ctx->foreign_app;
    rte_writer record = { 0 };
    rte_write_whereabouts_record(&record, &here);
    return rte_put_record(ctx, RTE_SCOPE_JOB, &record) == RTE_OK
               ? rte_describe(ctx, ctx->self.name, &ctx->self)
               : ctx->error.status;
}

static rte_status connect_context(rte_ctx *ctx)
{
    ctx->base = rte_event_base_new();
    if (ctx->base)
        ctx->link =
            rte_link_new(ctx->base, (rte_link_owner){ on_daemon_call, on_daemon_gone, ctx });
    if (!ctx->link)
        return rte_fail(&ctx->error, RTE_ESYSTEM, "cannot start an event loop: %s",
                        strerror(errno));
    rte_watch_init(&ctx->deadline, ctx->base, -1, 0, on_deadline, NULL);
    if (rte_join(ctx) != RTE_OK)
        return ctx->error.status;
    rte_link_allow_fds(ctx->link);
    rte_link_read_from(ctx->link, ctx->socket);
    rte_link_write_to(ctx->link, ctx->socket);
    return rte_pump(ctx, is_welcomed, ctx, INT64_MAX) == RTE_OK ? introduce_self(ctx)
                                                                : ctx->error.status;
}

rte_status rte_init(rte_ctx **ctx)
{
    rte_ctx *made = *ctx = malloc(sizeof *made);
    if (!made)
        return RTE_ENOMEM;
    *made = (rte_ctx){
        .timeout_ms = RTE_FOREVER, .socket = -1, .descriptor = -1, .first_death = RTE_NONE
    };
    if (connect_context(made) != RTE_OK)
        made->lost = made->error;
    return made->lost.status;
}

/* Leaving */

static rte_status take_leave(rte_ctx *ctx)
{
    if (ctx->lost.status != RTE_OK)
        return ctx->lost.status;
    ctx->leaving = true;
    ctx->errand = RTE_IN_FINALIZE;
    rte_status delivered = rte_messages_deliver(ctx, NULL, rte_deadline(ctx->timeout_ms));
    /* Whoever hears that we have gone must find our names gone too. */
    if (ctx->holds_names)
        rte_request_finish(ctx, rte_ask(ctx, RTE_ASK_LEAVE, NULL), INT64_MAX, NULL);
    rte_request *request = rte_request_new(ctx, sizeof *request);
    if (request) {
        rte_writer head = rte_request_number(request);
        rte_call_daemon(ctx, RTE_CALL_FINALIZE, &head, (rte_bytes){ 0 });
    }
    rte_status status = rte_request_finish(ctx, request, INT64_MAX, NULL);
    return status == RTE_OK ? delivered : status;
}

rte_status rte_finalize(rte_ctx *ctx)
{
    if (!ctx)
        return RTE_OK;
    rte_status status = take_leave(ctx);
    rte_messages_clear(ctx);
    rte_link_free(ctx->link);
    if (ctx->socket >= 0) /* a child of fork() may hold a copy */
        shutdown(ctx->socket, SHUT_RDWR);
    rte_close(&ctx->socket);
    rte_close(&ctx->descriptor);
    rte_status hosted = rte_guest_free(ctx->guest, ctx->lost.status == RTE_OK, &ctx->error);
    rte_pmi_client_close(ctx->pmi, ctx->lost.status == RTE_OK);

    if (ctx->board)
        munmap(ctx->board, ctx->board_mapping.size);
    rte_keys_clear(&ctx->job_keys);
    rte_keys_clear(&ctx->known);
    for (size_t scope = 0; scope < RTE_COUNT(ctx->fresh); scope++)
        rte_writer_clear(&ctx->fresh[scope]);
    rte_writer_clear(&ctx->mirrored);
    rte_table_clear(&ctx->keys_awaited, NULL);
    rte_table_clear(&ctx->strings, free);
    if (ctx->base)
        event_base_free(ctx->base);
    free(ctx);
    return status == RTE_OK ? hosted : status;
}

void rte_abort(rte_ctx *ctx, int exit_status)
{
    if (ctx->pmi) {
        rte_pmi_client_abort(ctx->pmi, exit_status);
        rte_idle_until(ctx, rte_deadline(FOREIGN_ABORT_MS));
    }
    rte_writer head = rte_body_of((uint32_t)exit_status);
    rte_call_daemon(ctx, RTE_CALL_ABORT, &head, (rte_bytes){ 0 });
    rte_idle_until(ctx, INT64_MAX);
}

/* Identity */

const char *rte_last_error(const rte_ctx *ctx)
{
    return ctx ? ctx->error.text : "out of memory";
}

const rte_peer *rte_self(const rte_ctx *ctx)
{
    return &ctx->self;
}

rte_name rte_parent(const rte_ctx *ctx)
{
    return ctx->parent;
}

const char *rte_nic_parameter(const rte_ctx *ctx, const char *parameter)
{
    (void)ctx;
    char name[64];
    snprintf(name, sizeof name, "RTE_NIC%s%s", parameter ? "_" : "", parameter ? parameter : "");
    for (char *at = name; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return getenv(name);
}
