/* timeline.c - writes events in Chrome's trace format, and tells the hosts' story in words.
 *
 * In that format a host is a process, and each of its ranks is a thread.
 */
#include "cli/timeline.h"

#ifndef RTE_MINIMAL

#include "cli/json.h"
#include "internal/launcher/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { TIMELINE_WORTH_A_WRITE = 64 * 1024, TIMELINE_FLUSH_MS = 500 };

struct rte_timeline {
    rte_daemon *daemon;
    rte_owner owner;
    bool verbose;
    const char *file_name;
    int file; /* -1: there is none */
    rte_writer unwritten;
    rte_watch flush_due;
    rte_table lanes; /* from a host, job and rank to the id of its thread */
};

static void fail_timeline(rte_timeline *timeline, int error)
{
    rte_daemon_fail(timeline->daemon, RTE_ESYSTEM, "cannot write the trace to %s: %s",
                    timeline->file_name, strerror(error));
}

static void flush_timeline(void *context)
{
    rte_timeline *timeline = context;
    int error = timeline->unwritten.failed
                    ? ENOMEM
                    : rte_write_all(timeline->file, rte_written(&timeline->unwritten));
    timeline->unwritten.size = 0;
    if (error)
        fail_timeline(timeline, error);
}

static void write_label(rte_timeline *timeline, const char *kind, uint32_t process, uint32_t thread,
                        const char *name, uint32_t order)
{
    rte_writer *json = &timeline->unwritten;
    rte_write_format(json,
                     "%s\n{\"ph\":\"M\",\"pid\":%u,\"tid\":%u,\"name\":\"%s_sort_index\","
                     "\"args\":{\"sort_index\":%u}},\n"
                     "{\"ph\":\"M\",\"pid\":%u,\"tid\":%u,\"name\":\"%s_name\",\"args\":{\"name\":",
                     timeline->lanes.count ? "," : "", process, thread, kind, order, process,
                     thread, kind);
    rte_write_json_string(json, name);
    rte_write_format(json, "}}");
}

/* Returns the id of the line for a rank, or with RTE_NONE for the host itself; `process` is that of
 * its host. Each is labelled when it is first met. */
static uint32_t lane_of(rte_timeline *timeline, uint32_t process, const rte_event *event)
{
    uint32_t key[] = { event->host, process ? event->job : 0, process ? event->rank : RTE_NONE };
    uint32_t *lane = rte_table_get(&timeline->lanes, key, sizeof key);
    if (lane)
        return *lane;
    uint32_t id = (uint32_t)timeline->lanes.count + 1;
    rte_error name;
    rte_fail(&name, RTE_OK, event->job > 1 ? "rank %u of job %u" : "rank %u", event->rank,
             event->job);
    if (process)
        write_label(timeline, "thread", process, id, name.text, event->rank + 1);
    else
        write_label(timeline, "process", id, id, rte_daemon_host(timeline->daemon, event->host),
                    event->host);
    if ((lane = rte_pool_alloc(&timeline->daemon->pool, 1, sizeof *lane)))
        *lane = id;
    rte_daemon_check(timeline->daemon,
                     lane && rte_table_set(&timeline->lanes, key, sizeof key, lane));
    return id;
}

static void write_event(rte_timeline *timeline, const rte_event *event)
{
    rte_writer *json = &timeline->unwritten;
    uint32_t process = lane_of(timeline, 0, event);
    uint32_t thread = event->rank == RTE_NONE ? process : lane_of(timeline, process, event);
    rte_write_format(json, ",\n{\"pid\":%u,\"tid\":%u,\"ts\":%" PRId64, process, thread,
                     event->start_us - timeline->daemon->born_us);
    if (event->end_us > event->start_us)
        rte_write_format(
            json, ",\"ph\":\"X\",\"dur\":%" PRId64 ",\"name\":", event->end_us - event->start_us);
    else
        rte_write_format(json, ",\"ph\":\"i\",\"s\":\"t\",\"name\":");
    rte_write_json_string(json, event->name);
    rte_write_format(json, ",\"args\":{\"detail\":");
    rte_write_json_string(json, event->detail);
    rte_write_format(json, "}}");
    if (json->size >= TIMELINE_WORTH_A_WRITE)
        flush_timeline(timeline);
    else if (!rte_watch_is_started(&timeline->flush_due))
        rte_daemon_check(timeline->daemon,
                         rte_watch_after(&timeline->flush_due, TIMELINE_FLUSH_MS));
}

static void tell_event(const rte_timeline *timeline, const rte_event *event)
{
    rte_error line;
    rte_fail(&line, RTE_OK, "%.3f s: %s: %s%s%s",
             (double)(event->end_us - timeline->daemon->born_us) / 1e6,
             rte_daemon_host(timeline->daemon, event->host), event->name,
             *event->detail ? ": " : "", event->detail);
    timeline->owner.report(timeline->owner.context, 0, line.text);
}

static void on_timeline_event(void *context, const rte_event *event)
{
    rte_timeline *timeline = context;
    if (timeline->file >= 0)
        write_event(timeline, event);
    if (timeline->verbose && event->rank == RTE_NONE)
        tell_event(timeline, event);
}

rte_status rte_timeline_start(rte_timeline **timeline, rte_daemon *daemon,
                              const rte_options *options, const rte_owner *owner, rte_error *error)
{
    if (!options->settings.tracing)
        return RTE_OK;
    rte_timeline *made = *timeline = rte_pool_alloc(&daemon->pool, 1, sizeof *made);
    if (!made)
        return rte_fail_memory(error);
    *made = (rte_timeline){ .daemon = daemon,
                            .owner = *owner,
                            .verbose = options->verbose,
                            .file_name = options->trace_file,
                            .file = -1 };
    rte_watch_init(&made->flush_due, daemon->base, -1, 0, flush_timeline, made);
    rte_write_format(&made->unwritten, "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[");
    if (made->file_name &&
        (made->file = open(made->file_name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) < 0)
        return rte_fail(error, RTE_EINVAL, "--trace: %s: %s", made->file_name, strerror(errno));
    return rte_tracer_start(daemon, on_timeline_event, made) ? RTE_OK : rte_fail_memory(error);
}

void rte_timeline_close(rte_timeline *timeline)
{
    if (!timeline)
        return;
    rte_tracer_free(timeline->daemon->tracer);
    rte_watch_stop(&timeline->flush_due);
    if (timeline->file >= 0) {
        rte_write_format(&timeline->unwritten, "\n]}\n");
        flush_timeline(timeline);
        if (close(timeline->file) != 0)
            fail_timeline(timeline, errno);
    }
    rte_writer_clear(&timeline->unwritten);
    rte_table_clear(&timeline->lanes, NULL);
}

#endif
