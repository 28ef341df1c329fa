/* answer.c - hands each question to the part of the launcher that answers it. */
#include "internal/launcher/answer.h"

#include "internal/launcher/names.h"
#include "internal/launcher/ports.h"
#include "internal/launcher/recovery.h"
#include "internal/launcher/spawn.h"

static void ask_leave(const rte_asker *asker, rte_reader *fields)
{
    (void)fields;
    rte_names_forget(asker->daemon, asker->name);
    rte_ports_forget(asker->daemon, asker->name);
    rte_spawn_forget(asker->daemon, asker->name);
    rte_answer(asker, RTE_OK, NULL, (rte_bytes){ 0 });
}

/* Each answers in the end, unless it finds `fields` bad. */
static void (*const question_handlers[RTE_ASK_COUNT])(const rte_asker *, rte_reader *fields) = {
    [RTE_ASK_SPAWN] = rte_ask_spawn,
    [RTE_ASK_START] = rte_ask_start,
    [RTE_ASK_STEER] = rte_ask_steer,
    [RTE_ASK_PUBLISH] = rte_ask_publish,
    [RTE_ASK_LOOKUP] = rte_ask_lookup,
    [RTE_ASK_UNPUBLISH] = rte_ask_unpublish,
    [RTE_ASK_OPEN_PORT] = rte_ask_open_port,
    [RTE_ASK_CLOSE_PORT] = rte_ask_close_port,
    [RTE_ASK_DIAL] = rte_ask_dial,
    [RTE_ASK_ROUTE] = rte_ask_route,
    [RTE_ASK_LEAVE] = ask_leave,
    [RTE_ASK_HAND_OVER] = rte_ask_hand_over,
};

void rte_on_question(rte_delivery *delivery)
{
    rte_reader *body = &delivery->body;
    rte_asker asker = { .daemon = delivery->daemon,
                        .name = { delivery->job->id, rte_read_index(body, delivery->job->size) } };
    asker.request = rte_read_u32(body);
    asker.question = (rte_question)rte_read_index(body, RTE_ASK_COUNT);
    /* The fields are the rank's, and nonsense in them must harm nobody else. */
    rte_reader fields = rte_reading(rte_read_rest(body));
    if (rte_is_about_snapshots(asker.question))
        rte_ask_about_snapshots(&asker, &fields);
    else if (!body->bad)
        question_handlers[asker.question](&asker, &fields);
    if (fields.bad)
        rte_refuse(&asker, RTE_EINVAL, "the request is malformed");
}

void rte_answer(const rte_asker *asker, rte_status status, rte_writer *fields, rte_bytes data)
{
    rte_writer body = rte_body_of(RTE_NUMBER_OF(asker->name.job));
    rte_write_u32(&body, asker->name.rank);
    rte_write_u32(&body, asker->request);
    rte_write_u32(&body, status);
    if (fields) {
        rte_write_raw(&body, fields->data, fields->size);
        body.failed = body.failed || fields->failed;
        rte_writer_clear(fields);
    }
    uint32_t host;
    rte_message_type type =
        rte_is_about_snapshots(asker->question) ? RTE_MSG_BULK_ANSWER : RTE_MSG_ANSWER;
    if (rte_route_to(&asker->daemon->router, asker->name, &host) == RTE_OK)
        rte_daemon_send_data(asker->daemon, host, type, &body, data);
    rte_writer_clear(&body);
}

void rte_refuse(const rte_asker *asker, rte_status status, const char *format, ...)
{
    rte_error why;
    RTE_WORD_ARGUMENTS(&why, format);
    rte_writer cause = { 0 };
    rte_write_string(&cause, why.text);
    rte_answer(asker, status, &cause, (rte_bytes){ 0 });
}
