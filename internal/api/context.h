/* context.h - an rte_ctx from the inside: shared by rte.c and the files of this directory.
 *
 * Every call that can wait starts a request, and rte_request_settle() then either hands it to the
 * caller or runs the context's event loop until it is done. Nothing moves between calls.
 */
#ifndef RTE_CONTEXT_H
#define RTE_CONTEXT_H

#include "internal/base/list.h"
#include "internal/base/table.h"
#include "internal/protocol/calls.h"
#include "internal/protocol/handshake.h"
#include "internal/protocol/keys.h"
#include "internal/protocol/question.h"
#include "internal/protocol/spec.h"

struct rte_request {
    rte_node node; /* in the queue that it waits in, if any */
    rte_list *queue;
    struct rte_request_entry {
        rte_node node;
        rte_request *request;
    } entry; /* in the context's `requests` */
    rte_ctx *ctx;
    bool done;
    rte_status status;
    char *cause;

    /* The caller has let go of it and of its memory. It frees itself when it is done. */
    bool orphan;
    /* Each is optional. `answered` takes the daemon's fields, before the request is done or, with
     * RTE_EAGAIN, instead. `let_go` returns whether the request has to go on as an orphan. */
    void (*answered)(rte_request *request, rte_reader *fields);
    bool (*let_go)(rte_request *request);
    void (*completed)(rte_request *request);
    void *user; /* for those three */

    /* For those who look at the job from outside */
    rte_wait_note note;
    size_t size;        /* of its message or contribution */
    int64_t started_us; /* if calls are traced */

    uint32_t number; /* if the daemon is to answer it */
    rte_writer own;  /* an answer's fields, or bytes that it sends or has received */
};

/* A link to one other process, for messages in one direction. */
typedef struct rte_channel {
    struct rte_contact *contact;
    bool tried, counted, in_use;
    rte_handshake *handshake;
    int socket;
    rte_link *link;
} rte_channel;

/* A process that we exchange messages with. */
typedef struct rte_contact {
    rte_node node; /* in the context's `contacts` */
    rte_ctx *ctx;
    rte_name name;
    bool watched, open; /* RTE_LETTER_WATCH has been sent, and answered */
    rte_status bye;     /* see RTE_LETTER_BYE; takes effect once its channel has ended */
    rte_status gone;
    uint32_t pings; /* unanswered */
    bool sent_to;

    rte_list sends;
    int64_t credit;
    bool told_of_queue, has_queue; /* RTE_LETTER_QUEUE, to it and from it, since the last credit */
    uint32_t traffic;
    rte_channel out, in;

    struct rte_arrival *arriving; /* the message that has only partly come */
    size_t unrepaid, unclaimed;   /* of its credit; and what of that waits for a receive */
    struct rte_contact *next_busy;
    bool busy; /* it may have something to send or to be repaid */
} rte_contact;

struct rte_ctx {
    rte_error error;
    rte_error lost; /* set once the daemon is gone */
    int timeout_ms;
    rte_peer self;
    rte_name parent;
    bool welcomed, may_use_tcp, leaving;
    bool holds_names; /* or ports, or jobs */

    struct event_base *base;
    int socket;
    rte_link *link;
    rte_watch deadline;
    struct rte_guest *guest;    /* our own daemon, if we hold it */
    struct rte_pmi_client *pmi; /* to another launcher */
    uint32_t foreign_app;

    rte_list requests, awaiting_answer;
    uint32_t last_request;
    int descriptor; /* -1 until it is asked for */
    rte_writer mirrored;
    bool sockets_changed;

    rte_keys job_keys; /* the daemon's */
    rte_keys known;    /* our own puts, and what we have been told of other jobs */
    rte_writer fresh[RTE_SCOPE_JOB + 1];
    rte_table keys_awaited; /* child jobs that have not fenced yet */
    rte_table strings;

    rte_board_line *board;
    rte_bytes board_mapping;
    uint32_t barriers, collectives; /* entered on the board, and on the tree */

    rte_request *wish; /* on rank 0: RTE_ASK_WISH */

    rte_activity errand; /* a call that is made of other calls, while it lasts */
    bool traced;
    int64_t traced_until_us;

    rte_table contacts_by_name;
    rte_list contacts, receives, arrivals;
    rte_contact *busy;
    uint32_t channels[2]; /* in and out */
    uint32_t first_death;
};

/* request.c */

/* Returns a zeroed request of `size` bytes, or NULL with the cause in ctx->error. */
void *rte_request_new(rte_ctx *ctx, size_t size);
void rte_request_queue(rte_request *request, rte_list *queue);
void rte_request_complete(rte_request *request);
void rte_request_fail(rte_request *request, rte_status status, const char *format, ...)
    RTE_PRINTF(3, 4);
void rte_request_free(rte_request *request);

/* Makes a request one that the daemon answers, and returns the start of the call. */
rte_writer rte_request_number(rte_request *request);
/* Sends a call. If it cannot, the context is lost. */
void rte_call_daemon(rte_ctx *ctx, rte_call call, rte_writer *head, rte_bytes data);
/* Asks the launcher; clears `fields`, which may be NULL. Returns NULL on failure. */
rte_request *rte_ask(rte_ctx *ctx, rte_question question, rte_writer *fields);
rte_request *rte_ask_with(rte_ctx *ctx, rte_question question, rte_bytes fields);
void rte_take_answer(rte_ctx *ctx, uint32_t number, rte_status status, rte_reader *fields);

/* Ends a call that has started `request`, which is NULL if that failed. */
rte_status rte_request_settle(rte_ctx *ctx, rte_request *request, rte_request **later);
/* The blocking form, by a deadline. The request's own bytes go to `kept` unless that is NULL. */
rte_status rte_request_finish(rte_ctx *ctx, rte_request *request, int64_t deadline,
                              rte_writer *kept);

/* When a blocking call that starts now must end. */
int64_t rte_deadline(int milliseconds);
/* Runs the event loop until `is_done`, the deadline (RTE_ETIMEDOUT) or the daemon's loss. */
rte_status rte_pump(rte_ctx *ctx, bool (*is_done)(const void *), const void *subject,
                    int64_t deadline);
bool rte_request_is_done(const void *request);
/* Runs it until the deadline, which is then no error. */
rte_status rte_idle_until(rte_ctx *ctx, int64_t deadline);
/* Fails every request, now and from now on. */
void rte_lose_daemon(rte_ctx *ctx, rte_status status, const char *why);

/* activity.c */

/* Says on the board what we are about to sleep for. `request` may be NULL. */
void rte_note_waiting(rte_ctx *ctx, const rte_request *request);
void rte_note_awake(rte_ctx *ctx);
/* Adds a call that has just ended to the trace, if there is one. */
void rte_note_ended(rte_ctx *ctx, const rte_request *request);

/* A call that is made of other calls is shown as one. */
int64_t rte_errand_begin(rte_ctx *ctx, rte_activity errand);
/* Takes what rte_errand_begin() returned. */
void rte_errand_end(rte_ctx *ctx, int64_t started_us, size_t size);

/* join.c: sets ctx->socket, and ctx->guest and ctx->pmi where they are needed. */
rte_status rte_join(rte_ctx *ctx);

/* keys.c */

bool rte_find_whereabouts(const rte_ctx *ctx, rte_name name, rte_whereabouts *whereabouts);
/* Puts a record of our own, and clears it. */
rte_status rte_put_record(rte_ctx *ctx, rte_scope scope, rte_writer *record);
/* Writes what we know of the members of an expanded group. */
void rte_write_records_of(const rte_ctx *ctx, const rte_group *group, rte_detail detail,
                          rte_writer *records);
void rte_take_relative(rte_ctx *ctx, rte_reader *body);
/* Forgets what we know of these processes. */
rte_status rte_forget_peers(rte_ctx *ctx, const rte_group *group);

/* pack.c */

rte_status rte_write_value(rte_writer *writer, rte_value value);
rte_value rte_read_value(rte_reader *reader);
/* A public buffer as a writer or reader, and back. */
rte_writer rte_buffer_writer(const rte_buffer *buffer);
rte_status rte_buffer_wrote(rte_buffer *buffer, const rte_writer *writer);
rte_reader rte_buffer_reader(const rte_buffer *buffer);
rte_status rte_buffer_read(rte_buffer *buffer, const rte_reader *reader);

/* collectives.c */

/* The members of a group by index; a NULL group is our job. */
size_t rte_group_size(const rte_ctx *ctx, const rte_group *group);
rte_name rte_group_member(const rte_ctx *ctx, const rte_group *group, size_t index);
/* At least the size of the group if the process is not in it. */
size_t rte_group_index(const rte_ctx *ctx, const rte_group *group, rte_name name);
/* Spells out RTE_ANY_RANK and checks that every member is known. The caller frees *expanded, which
 * is NULL for a NULL group. */
rte_status rte_group_expand(rte_ctx *ctx, const rte_group *group, rte_group **expanded);
rte_group *rte_group_new(size_t count);

/* send.c and receive.c. Tags above the users' are the library's own. */

#define RTE_OWN_TAG(hash) ((uint64_t)(hash) | UINT64_C(1) << 63)

enum {
    RTE_LETTER_COST = 64, /* in credit, so that empty messages cost something too */
    RTE_WORTH_REPAYING = RTE_SEND_WINDOW / 4
};

rte_request *rte_send_borrowed(rte_ctx *ctx, rte_name to, uint64_t tag, rte_bytes bytes);
/* The way that messages to it now go; NULL if that has broken. */
rte_link *rte_contact_link(const rte_contact *contact);
void rte_sends_advance(rte_contact *contact);
void rte_sends_lose(rte_contact *contact);

/* The message ends up in the request's own bytes. */
rte_request *rte_receive_own(rte_ctx *ctx, rte_name from, uint64_t tag);
/* Returns false when out of memory. */
bool rte_receives_take_bytes(rte_contact *contact, rte_letter_kind kind, rte_reader *fields);
void rte_receives_repay(rte_contact *contact);
void rte_receives_lose(rte_contact *contact);
void rte_receives_clear(rte_ctx *ctx);

/* contacts.c */

rte_contact *rte_contact_of(rte_ctx *ctx, rte_name name);
void rte_contact_mark_busy(rte_contact *contact);
/* Whoever waits for a process must hear if it goes. */
void rte_contact_watch(rte_contact *contact);
void rte_fail_for_contact(rte_request *request, const rte_contact *contact);
rte_status rte_check_message(rte_ctx *ctx, uint32_t tag, bool may_be_any, const void *data,
                             size_t size);
/* Sends a letter by way of the daemon. Clears `fields`, which may be NULL. */
void rte_contact_write(rte_contact *contact, rte_letter_kind kind, rte_writer *fields, int fd);
void rte_contact_write_on(rte_contact *contact, rte_link *link, rte_call call, rte_letter_kind kind,
                          rte_bytes fields, rte_bytes data);
/* Takes a letter, and its descriptor unless that is -1. */
void rte_take_letter(rte_ctx *ctx, rte_reader *body, int fd);
void rte_contact_review(rte_contact *contact);
void rte_messages_take_death(rte_ctx *ctx, uint32_t rank);
void rte_messages_recheck(rte_ctx *ctx);
/* Sends what credit allows, and repays what is due. */
void rte_messages_advance(rte_ctx *ctx);
/* Waits until all that was sent to these processes, or with NULL to anyone, is safely delivered. */
rte_status rte_messages_deliver(rte_ctx *ctx, const rte_group *group, int64_t deadline);
/* Frees the contacts in other jobs that have gone and left nothing unread. */
void rte_contacts_sweep(rte_ctx *ctx);
void rte_messages_clear(rte_ctx *ctx);

/* jobs.c */

/* Asks the launcher a question whose one field is a string, and waits. `answer` may be NULL. */
rte_status rte_ask_about(rte_ctx *ctx, rte_question question, const char *text, rte_writer *answer);
/* Copies the string of an answer that came with `status`, and clears the answer. */
rte_status rte_take_string(rte_ctx *ctx, rte_status status, rte_writer *answer,
                           char text[RTE_MAX_PORT]);

/* channel.c */

void rte_channel_want(rte_contact *contact);
void rte_channel_take_letter(rte_contact *contact, const rte_letter *letter, int *fd);
void rte_channel_close(rte_channel *channel);

#endif
