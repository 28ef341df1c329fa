/* inbox.c - takes calls from libpmix's thread to the event loop, and their answers back. */
#include "internal/pmix/state.h"

#include <stdlib.h>
#include <sys/eventfd.h>

/* libpmix gives its callbacks no context, and can serve only once in a process. */
static rte_pmix *the_server;

static void clear_call(upcall *call)
{
    rte_writer_clear(&call->members);
    rte_writer_clear(&call->data);
}

void rte_pmix_post_to_loop(upcall *call)
{
    call->server = the_server;
    pthread_mutex_lock(&the_server->lock);
    rte_list_append(&the_server->inbox, call);
    pthread_mutex_unlock(&the_server->lock);
    eventfd_write(the_server->bell, 1);
}

pmix_status_t rte_pmix_post_call(upcall *draft)
{
    upcall *call = draft->members.failed || draft->data.failed ? NULL : malloc(sizeof *call);
    if (!call) {
        clear_call(draft);
        return PMIX_ERR_NOMEM;
    }
    *call = *draft;
    rte_pmix_post_to_loop(call);
    return PMIX_SUCCESS;
}

static upcall *take_call(rte_pmix *server)
{
    pthread_mutex_lock(&server->lock);
    upcall *call = rte_list_pop(&server->inbox);
    pthread_mutex_unlock(&server->lock);
    return call;
}

void rte_pmix_drop_call(rte_pmix *server, upcall *call)
{
    rte_list_remove(&server->waiting, call);
    clear_call(call);
    free(call);
}

void rte_pmix_finish_call(rte_pmix *server, upcall *call, pmix_status_t status, rte_bytes data)
{
    if (call->done_with_data) {
        rte_writer copy = { 0 }; /* libpmix reads it later */
        rte_write_raw(&copy, data.data, data.size);
        call->done_with_data(copy.failed ? PMIX_ERR_NOMEM : status, (char *)copy.data, copy.size,
                             call->context, free, copy.data);
    } else if (call->done_with_value) {
        call->done_with_value(status, NULL, 0, call->context);
    } else if (call->done_with_job) {
        call->done_with_job(status, NULL, call->context);
    } else if (call->done) {
        call->done(status, call->context);
    }
    rte_pmix_drop_call(server, call);
}

void rte_pmix_serve_inbox(void *context)
{
    rte_pmix *server = context;
    eventfd_read(server->bell, &(eventfd_t){ 0 });
    for (upcall *call; (call = take_call(server));) {
        rte_list_append(&server->waiting, call);
        pmix_status_t status = call->serve(server, call);
        if (status != PMIX_OPERATION_IN_PROGRESS)
            rte_pmix_finish_call(server, call, status, (rte_bytes){ 0 });
    }
}

uint32_t rte_pmix_next_request(rte_pmix *server)
{
    return RTE_PMIX_FIRST_REQUEST | server->requests++;
}

upcall *rte_pmix_find_request(const rte_pmix *server, uint32_t request)
{
    RTE_EACH(upcall, call, &server->waiting)
        if (call->request == request)
            return call;
    return NULL;
}

bool rte_pmix_open_inbox(rte_pmix *server)
{
    the_server = server;
    pthread_mutex_init(&server->lock, NULL);
    server->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    rte_watch_init(&server->rung, server->daemon->base, server->bell, EV_READ | EV_PERSIST,
                   rte_pmix_serve_inbox, server);
    return server->bell >= 0 && rte_watch_start(&server->rung);
}

void rte_pmix_close_inbox(rte_pmix *server)
{
    for (upcall *call; (call = take_call(server));)
        rte_list_append(&server->waiting, call);
    RTE_EACH(upcall, call, &server->waiting)
        rte_pmix_drop_call(server, call);
    rte_watch_stop(&server->rung);
    rte_close(&server->bell);
}
