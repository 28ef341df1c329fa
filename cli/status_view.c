/* status_view.c - a running job as a row, as a table of its ranks, and as JSON. */
#include "cli/status_view.h"

#ifndef RTE_MINIMAL

#include "cli/json.h"
#include "cli/words.h"
#include "internal/launcher/waits.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct job_label {
    char text[32];
} job_label;

/* The launcher's pid; and the job's number too, if the launcher has several. */
static job_label label_of_job(const rte_job *job)
{
    job_label label;
    bool is_alone = job->daemon->jobs.first == job->daemon->jobs.last;
    snprintf(label.text, sizeof label.text, is_alone ? "%d" : "%d.%u", (int)getpid(), job->number);
    return label;
}

static double age_in_seconds(const rte_job *job)
{
    return (double)(rte_now_us() - job->launched_us) / 1e6;
}

static const char *cpus_of_rank(const rte_job *job, uint32_t rank)
{
    const rte_seat *seat = rte_job_seat(job, rank);
    return seat ? seat->cpus : NULL;
}

static bool is_measured(const rte_sighting *seen)
{
    return seen->process.state != 0;
}

/* As text */

static void write_job_row(rte_writer *text, const rte_job *job)
{
    char ranks[16], hosts[16], age[32];
    unsigned seconds = (unsigned)age_in_seconds(job);
    snprintf(ranks, sizeof ranks, "%u", job->size);
    snprintf(hosts, sizeof hosts, "%u", job->host_count);
    snprintf(age, sizeof age, "%u:%02u:%02u", seconds / 3600, seconds / 60 % 60, seconds % 60);
    rte_write_format(text, RTE_JOB_ROW, label_of_job(job).text, ranks, hosts, age);
    rte_words_join(text, &job->spec.apps->argv);
    rte_write_format(text, "%s\n", job->spec.app_count > 1 ? " : ..." : "");
}

static void write_wait_line(void *text, const char *line)
{
    rte_write_format(text, "%s\n", line);
}

static void write_rank_table(rte_writer *text, const rte_job *job, const rte_sighting *by_rank)
{
    int host_width = (int)strlen("HOST"), cpus_width = (int)strlen("BINDING");
    for (uint32_t rank = 0; rank < job->size; rank++) {
        const char *cpus = cpus_of_rank(job, rank);
        host_width = RTE_MAX(host_width, (int)strlen(rte_job_host(job, rank)));
        cpus_width = RTE_MAX(cpus_width, cpus ? (int)strlen(cpus) : 0);
    }
    rte_write_format(text, "\n%7s  %-*s %8s  %-*s  %-15s %9s %10s  WAITS IN\n", "RANK", host_width,
                     "HOST", "PID", cpus_width, "BINDING", "STATE", "CPU", "MEMORY");
    for (uint32_t rank = 0; rank < job->size; rank++) {
        const rte_sighting *seen = &by_rank[rank];
        const char *cpus = cpus_of_rank(job, rank);
        char pid[16] = "-", cpu[32] = "-", memory[32] = "-";
        if (seen->pid)
            snprintf(pid, sizeof pid, "%d", (int)seen->pid);
        if (is_measured(seen)) {
            snprintf(cpu, sizeof cpu, "%.2f s", (double)seen->process.cpu_ms / 1000);
            snprintf(memory, sizeof memory, "%.1f MB", (double)seen->process.resident_kb / 1024);
        }
        rte_write_format(text, "%7u  %-*s %8s  %-*s  %-15s %9s %10s  %s\n", rank, host_width,
                         rte_job_host(job, rank), pid, cpus_width, cpus ? cpus : "none",
                         rte_sighting_state(seen), cpu, memory,
                         seen->wait.activity ? rte_activity_name(seen->wait.activity) : "-");
    }
    rte_write_format(text, "\n");
    if (rte_describe_waits(job, by_rank, write_wait_line, text))
        rte_write_format(text, "\n");
}

/* As JSON */

static void write_json_text(rte_writer *json, const char *key, const char *value)
{
    rte_write_format(json, ",\"%s\":%s", key, value ? "" : "null");
    if (value)
        rte_write_json_string(json, value);
}

static void add_json_item(void *context, const char *text)
{
    rte_writer *json = context;
    rte_write_raw(json, ",", json->size && json->data[json->size - 1] != '[');
    rte_write_json_string(json, text);
}

static void write_rank_json(rte_writer *json, const rte_job *job, uint32_t rank,
                            const rte_sighting *seen)
{
    rte_write_format(json, "%s{\"rank\":%u", rank ? "," : "", rank);
    write_json_text(json, "host", rte_job_host(job, rank));
    rte_write_format(json, seen->pid ? ",\"pid\":%d" : ",\"pid\":null", (int)seen->pid);
    write_json_text(json, "binding", cpus_of_rank(job, rank));
    write_json_text(json, "state", rte_sighting_state(seen));
    if (is_measured(seen))
        rte_write_format(json, ",\"cpu_ms\":%" PRIu64 ",\"memory_kb\":%" PRIu64,
                         seen->process.cpu_ms, seen->process.resident_kb);
    else
        rte_write_format(json, ",\"cpu_ms\":null,\"memory_kb\":null");
    write_json_text(json, "waits_in",
                    seen->wait.activity ? rte_activity_name(seen->wait.activity) : NULL);
    rte_write_format(json, "}");
}

static void write_job_json(rte_writer *json, const rte_job *job, const rte_sighting *by_rank)
{
    rte_write_format(json,
                     ",{\"job\":\"%s\",\"pid\":%d,\"state\":\"%s\",\"size\":%u,\"hosts\":%u,"
                     "\"elapsed_ms\":%.0f,\"command\":[",
                     label_of_job(job).text, (int)getpid(), job->ending ? "ending" : "running",
                     job->size, job->host_count, 1000 * age_in_seconds(job));
    for (size_t i = 0; i < job->spec.apps->argv.count; i++)
        add_json_item(json, job->spec.apps->argv.items[i]);
    rte_write_format(json, "],\"ranks\":[");
    for (uint32_t rank = 0; rank < job->size; rank++)
        write_rank_json(json, job, rank, &by_rank[rank]);
    rte_write_format(json, "],\"waits\":[");
    rte_describe_waits(job, by_rank, add_json_item, json);
    rte_write_format(json, "]}");
}

void rte_view_job(rte_writer *text, rte_desk_request form, const rte_job *job,
                  const rte_sighting *by_rank)
{
    if (form == RTE_DESK_JSON) {
        write_job_json(text, job, by_rank);
        return;
    }
    if (form == RTE_DESK_RANKS)
        rte_write_format(text, RTE_JOB_HEADING);
    write_job_row(text, job);
    if (form == RTE_DESK_RANKS)
        write_rank_table(text, job, by_rank);
}

void rte_view_launcher(rte_writer *text, rte_desk_request form, pid_t launcher, const char *state)
{
    job_label label;
    snprintf(label.text, sizeof label.text, "%d", (int)launcher);
    if (form == RTE_DESK_JSON) {
        rte_write_format(text, ",{\"job\":\"%s\",\"pid\":%s", label.text, label.text);
        write_json_text(text, "state", state);
        rte_write_format(text, ",\"ranks\":[],\"waits\":[]}");
        return;
    }
    if (form == RTE_DESK_RANKS)
        rte_write_format(text, RTE_JOB_HEADING);
    rte_write_format(text, RTE_JOB_ROW "(%s)\n", label.text, "-", "-", "-", state);
}

#endif
