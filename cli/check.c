/* check.c - --check: runs a probe on each host, as a job of its own, and words what they find. */
#include "cli/check.h"

#ifndef RTE_MINIMAL

#include "cli/probe.h"
#include "internal/daemon/direct.h"
#include "internal/iof.h"
#include "internal/launcher/launcher.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { LINK_POLL_MS = 10 };

typedef struct host_check {
    rte_node node;
    struct checkup *checkup;
    rte_host_entry entry;
    const rte_host *place;
    uint32_t daemon; /* the one that the host had when its probe was placed */
    rte_writer report;
    rte_error failure;
} host_check;

typedef struct checkup {
    const rte_options *options;
    rte_app subject; /* the user's, less what preloading would supply */
    rte_daemon *daemon;
    rte_list hosts;
    rte_table by_name;
    size_t running;
    rte_watch link_poll;
} checkup;

/* Probing */

static void stop_once_links_are_known(void *context)
{
    checkup *all = context;
    RTE_EACH(host_check, host, &all->hosts)
        if (host->failure.status == RTE_OK &&
            rte_direct_state_of(all->daemon, host->daemon) == RTE_DIRECT_OPENING) {
            rte_daemon_check(all->daemon, rte_watch_after(&all->link_poll, LINK_POLL_MS));
            return;
        }
    rte_daemon_stop(all->daemon);
}

static rte_status on_probe_placed(void *context, const rte_cluster *cluster,
                                  const rte_placement *placement, rte_error *error)
{
    (void)error;
    host_check *host = context;
    host->place = rte_cluster_host(cluster, placement->places->host);
    host->daemon = host->place->daemon;
    return RTE_OK;
}

static void on_probe_output(void *context, rte_name from, uint32_t stream, rte_bytes text)
{
    (void)from;
    if (stream == RTE_STDOUT)
        rte_write_raw(&((host_check *)context)->report, text.data, text.size);
}

static void on_probe_failed(void *context, int exit_status, const char *text)
{
    (void)exit_status;
    rte_fail(&((host_check *)context)->failure, RTE_ELOST, "%s", text);
}

static bool run_probe(host_check *host);

static void on_probe_ended(void *context, int exit_status)
{
    (void)exit_status;
    host_check *host = context;
    checkup *all = host->checkup;
    /* A host that was cut off by the failure of one above it has been given a new daemon. */
    if (host->failure.status != RTE_OK && host->place && host->place->daemon != host->daemon) {
        host->failure.status = RTE_OK;
        host->place = NULL;
        rte_writer_clear(&host->report);
        rte_daemon_check(all->daemon, run_probe(host));
    }
    if (--all->running == 0)
        stop_once_links_are_known(all);
}

static bool run_probe(host_check *host)
{
    checkup *all = host->checkup;
    rte_daemon *daemon = all->daemon;
    rte_app app = rte_probe_app(&all->subject, &daemon->pool);
    app.count = 1;
    rte_spec spec = { .apps = &app,
                      .app_count = 1,
                      .hosts = { &host->entry, 1, false },
                      .policy.oversubscribe = true,
                      .inherited_env = daemon->environment,
                      .stdin_rank = RTE_NONE };
    rte_owner owner = { .context = host,
                        .placed = on_probe_placed,
                        .output = on_probe_output,
                        .report = on_probe_failed,
                        .ended = on_probe_ended };
    all->running++;
    return !daemon->pool.failed && rte_run_start(daemon->launcher, &spec, &owner);
}

static bool start_probe(checkup *all, const rte_host_entry *entry)
{
    if (rte_table_get(&all->by_name, entry->name, strlen(entry->name)))
        return true;
    host_check *host = rte_pool_alloc(&all->daemon->pool, 1, sizeof *host);
    if (!host || !rte_table_set(&all->by_name, entry->name, strlen(entry->name), host))
        return false;
    *host = (host_check){ .checkup = all, .entry = { entry->name, entry->user, 1, RTE_NONE } };
    rte_list_append(&all->hosts, host);
    return run_probe(host);
}

static bool start_probes(checkup *all)
{
    const rte_spec *spec = &all->options->spec;
    bool started = true;
    for (size_t list = 0; list <= spec->app_count; list++) {
        const rte_host_list *hosts = list ? &spec->apps[list - 1].hosts : &spec->hosts;
        for (size_t i = 0; started && i < hosts->count; i++)
            started = start_probe(all, &hosts->entries[i]);
    }
    return started && (all->running || start_probe(all, &(rte_host_entry){ .name = "localhost" }));
}

/* Reporting. Each returns the number of problems. */

static int report_failed_login(const host_check *host, int width)
{
    const char *name = host->entry.name, *user = host->entry.user, *why = host->failure.text;
    char login[512];
    snprintf(login, sizeof login, "%s%s%s", user ? user : "", user ? "@" : "", name);
    int length = (int)strcspn(why, "\n");
    printf("%-*s  login FAILED\n    %.*s\n", width, name, length, why);
    if (why[length])
        printf("    fix: %s\n", why + length + 1);
    else if (strstr(why, "Permission denied"))
        printf("    fix: install your key there: ssh-copy-id %s\n", login);
    else if (strstr(why, "Host key"))
        printf("    fix: run `ssh %s` once, and check its key\n", login);
    else if (strstr(why, "resolve"))
        printf("    fix: correct the name, or add it to /etc/hosts\n");
    else
        printf("    fix: see that `ssh %s true` works without a prompt\n", login);
    return 1;
}

static int report_problems(const checkup *all, const rte_findings *found, bool differs,
                           bool blocked)
{
    const rte_app *subject = &all->subject;
    const char *missing = found->missing_libraries ? found->missing_libraries : "";
    if (found->directory_fault)
        printf("    %s: %s\n    fix: make it there, choose another with --wdir, or use "
               "--preload-binary\n",
               subject->directory, found->directory_fault);
    if (found->program_fault)
        printf("    %s: %s\n", subject->argv.items[0], found->program_fault);
    if (differs)
        printf("    %s is not the same file as on this host\n", subject->argv.items[0]);
    if (found->program_fault || differs)
        printf("    fix: copy it there, or use --preload-binary\n");
    if (*missing)
        printf("    it needs %s\n    fix: install that there, or link the program statically\n",
               missing);
    if (blocked)
        printf(
            "    jobs will run, but their keys and messages stay on the logins, which is slower\n"
            "    fix: let TCP through from this host, or say --direct none\n");
    return !!found->directory_fault + !!found->program_fault + differs + !!*missing + blocked;
}

static int report_host(const checkup *all, const host_check *host, int width, const uint64_t *hash)
{
    rte_reader reader = rte_reading(rte_written(&host->report));
    rte_findings found = rte_read_findings(&reader);
    if (host->failure.status != RTE_OK || reader.bad)
        return report_failed_login(host, width);
    printf("%-*s  login ok, %s, %u core%s, directory %s", width, host->entry.name,
           found.architecture, found.cores, found.cores == 1 ? "" : "s",
           found.directory_fault ? "MISSING" : "ok");
    bool has_program = all->subject.argv.count && !found.program_fault;
    bool differs = has_program && hash && *hash != found.program_hash;
    if (found.program_fault)
        printf(", program MISSING");
    if (has_program)
        printf(", program %s, libraries %s",
               differs ? "DIFFERS"
               : hash  ? "identical"
                       : "present",
               !found.missing_libraries   ? "unchecked"
               : *found.missing_libraries ? "MISSING"
                                          : "found");
    bool wanted = host->daemon != 0 && all->options->settings.direct != RTE_DIRECT_NONE;
    bool blocked = wanted && rte_direct_state_of(all->daemon, host->daemon) != RTE_DIRECT_OPEN;
    printf(", direct link %s\n", blocked ? "BLOCKED" : wanted ? "ok" : "not needed");
    return report_problems(all, &found, differs, blocked);
}

static int report_checkup(const checkup *all)
{
    uint64_t hash;
    bool hashed = rte_probe_program(&all->subject, &hash);
    int width = 0, problems = 0;
    RTE_EACH(host_check, host, &all->hosts)
        width = RTE_MAX(width, (int)strlen(host->entry.name));
    RTE_EACH(host_check, host, &all->hosts)
        problems += report_host(all, host, width, hashed ? &hash : NULL);
    return problems;
}

static rte_app subject_of(const rte_spec *spec)
{
    rte_app subject = *spec->apps;
    if (spec->preloads_programs)
        subject.argv.count = 0;
    if (spec->works_in_preload)
        subject.directory = "/";
    return subject;
}

int rte_check(const rte_options *options, rte_error *error)
{
    checkup all = { .options = options,
                    .subject = subject_of(&options->spec),
                    .daemon = rte_daemon_new(error) };
    if (!all.daemon)
        return RTE_EXIT_RUNTIME;
    rte_daemon_take_process(all.daemon);
    rte_settings settings = options->settings;
    if (settings.direct == RTE_DIRECT_AUTO) /* so that every host tries one at once */
        settings.direct = RTE_DIRECT_ALL;
    rte_watch_init(&all.link_poll, all.daemon->base, -1, 0, stop_once_links_are_known, &all);
    int problems = 0;
    if (rte_launcher_new(all.daemon, &settings, error)) {
        rte_launcher_keep_hosts(all.daemon->launcher);
        rte_daemon_check(all.daemon, start_probes(&all));
        if (rte_daemon_run(all.daemon) == RTE_OK)
            problems = report_checkup(&all);
        *error = all.daemon->error;
    }
    if (fflush(stdout) != 0)
        rte_fail(error, RTE_ESYSTEM, "cannot write to stdout: %s", strerror(errno));
    rte_watch_stop(&all.link_poll);
    RTE_EACH(host_check, host, &all.hosts)
        rte_writer_clear(&host->report);
    rte_table_clear(&all.by_name, NULL);
    rte_launcher_free(all.daemon->launcher);
    rte_daemon_free(all.daemon);
    return problems > 0;
}

#endif
