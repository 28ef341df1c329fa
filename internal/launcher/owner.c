/* owner.c - a run's callbacks and controls, as bytes between the launcher and a remote owner. */
#include "internal/launcher/owner.h"

#include <signal.h>

typedef enum {
    EVENT_OUTPUT,
    EVENT_INPUT_ROOM,
    EVENT_EXITED,
    EVENT_REPORT,
    EVENT_ENDED
} owner_event;
typedef enum { ORDER_SIGNAL, ORDER_END, ORDER_EXPLAIN, ORDER_INPUT, ORDER_TAKEN } owner_order;

/* Events. Each is a kind, a name, a number and bytes, whether or not it needs them all. */

static void send_event(rte_proxy *proxy, owner_event kind, rte_name name, uint32_t number,
                       rte_bytes bytes)
{
    rte_writer head = rte_body_of(kind);
    rte_write_name(&head, name);
    rte_write_u32(&head, number);
    proxy->send(proxy->context, &head, bytes, kind == EVENT_ENDED);
}

static void hold_if_behind(rte_proxy *proxy, uint32_t stream)
{
    rte_run_hold_output(proxy->run, stream,
                        !proxy->drops_output && proxy->untaken[stream] > RTE_OWNER_WINDOW);
}

static void proxy_output(void *context, rte_name from, uint32_t stream, rte_bytes text)
{
    rte_proxy *proxy = context;
    if (proxy->drops_output && proxy->untaken[stream] > RTE_OWNER_WINDOW)
        return;
    send_event(proxy, EVENT_OUTPUT, from, stream, text);
    proxy->untaken[stream] += text.size;
    hold_if_behind(proxy, stream);
}

static void proxy_wants_input(void *context)
{
    rte_proxy *proxy = context;
    size_t room = rte_run_input_room(proxy->run);
    if (room <= proxy->input_granted)
        return;
    send_event(proxy, EVENT_INPUT_ROOM, (rte_name){ 0 }, (uint32_t)(room - proxy->input_granted),
               (rte_bytes){ 0 });
    proxy->input_granted = room;
}

static void proxy_exited(void *context, rte_name rank, int exit_status)
{
    send_event(context, EVENT_EXITED, rank, (uint32_t)exit_status, (rte_bytes){ 0 });
}

static void proxy_report(void *context, int exit_status, const char *text)
{
    send_event(context, EVENT_REPORT, (rte_name){ 0 }, (uint32_t)exit_status, rte_text_bytes(text));
}

static void proxy_ended(void *context, int exit_status)
{
    rte_proxy *proxy = context;
    proxy->run = NULL;
    send_event(proxy, EVENT_ENDED, (rte_name){ 0 }, (uint32_t)exit_status, (rte_bytes){ 0 });
}

rte_owner rte_proxy_owner(rte_proxy *proxy)
{
    return (rte_owner){ .context = proxy,
                        .output = proxy_output,
                        .wants_input = proxy_wants_input,
                        .exited = proxy_exited,
                        .report = proxy_report,
                        .ended = proxy_ended };
}

bool rte_replay_event(rte_reader *event, const rte_owner *owner, size_t *input_room)
{
    uint32_t kind = rte_read_u32(event);
    rte_name name = rte_read_name(event);
    uint32_t number = rte_read_u32(event);
    rte_bytes bytes = rte_read_rest(event);
    if (event->bad)
        return false;
    if (kind == EVENT_OUTPUT && number < RTE_STREAMS && bytes.size) {
        owner->output(owner->context, name, number, bytes);
    } else if (kind == EVENT_INPUT_ROOM) {
        *input_room += number;
        if (owner->wants_input)
            owner->wants_input(owner->context);
    } else if (kind == EVENT_EXITED) {
        if (owner->exited)
            owner->exited(owner->context, name, (int)number);
    } else if (kind == EVENT_REPORT && bytes.size && !((const char *)bytes.data)[bytes.size - 1]) {
        owner->report(owner->context, (int)number, bytes.data);
    } else if (kind == EVENT_ENDED) {
        owner->ended(owner->context, (int)number);
    } else {
        return false;
    }
    return true;
}

/* Orders */

void rte_order_signal(rte_writer *order, int signal)
{
    rte_write_u32(order, ORDER_SIGNAL);
    rte_write_string(order, rte_signal_name(signal));
}

void rte_order_end(rte_writer *order, int exit_status, int signal)
{
    rte_write_u32(order, ORDER_END);
    rte_write_string(order, rte_signal_name(signal));
    rte_write_u32(order, (uint32_t)exit_status);
}

void rte_order_explain(rte_writer *order)
{
    rte_write_u32(order, ORDER_EXPLAIN);
}

void rte_order_input(rte_writer *order, rte_bytes bytes)
{
    rte_write_u32(order, ORDER_INPUT);
    rte_write_raw(order, bytes.data, bytes.size);
}

void rte_order_taken(rte_writer *order, uint32_t stream, size_t size)
{
    rte_write_u32(order, ORDER_TAKEN);
    rte_write_u32(order, stream);
    rte_write_u32(order, (uint32_t)size);
}

void rte_proxy_obey(rte_proxy *proxy, rte_reader *order)
{
    uint32_t kind = rte_read_index(order, ORDER_TAKEN + 1);
    if (order->bad || !proxy->run)
        return;
    if (kind == ORDER_EXPLAIN) {
        rte_run_explain(proxy->run);
    } else if (kind == ORDER_INPUT) {
        rte_bytes bytes = rte_read_rest(order);
        proxy->input_granted -= RTE_MIN(bytes.size, proxy->input_granted);
        rte_run_input(proxy->run, bytes);
    } else if (kind == ORDER_TAKEN) {
        uint32_t stream = rte_read_index(order, RTE_STREAMS), size = rte_read_u32(order);
        proxy->untaken[stream] -= RTE_MIN(size, proxy->untaken[stream]);
        hold_if_behind(proxy, stream);
    } else {
        int signal = rte_signal_number(rte_read_string(order));
        order->bad = order->bad || signal == 0;
        if (signal && kind == ORDER_END)
            rte_run_end(proxy->run, (int)rte_read_index(order, 256), signal);
        else if (signal)
            rte_run_signal(proxy->run, signal);
    }
}

void rte_proxy_drop_output(rte_proxy *proxy)
{
    proxy->drops_output = true;
    for (uint32_t stream = 0; proxy->run && stream < RTE_STREAMS; stream++)
        hold_if_behind(proxy, stream);
}

void rte_proxy_abandon(rte_proxy *proxy)
{
    if (proxy->run)
        rte_run_end(proxy->run, RTE_EXIT_SIGNAL + SIGKILL, SIGKILL);
    rte_proxy_drop_output(proxy);
}
