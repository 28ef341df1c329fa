/* probe.c - what a host finds out about itself for --check. */
#include "cli/probe.h"

#ifndef RTE_MINIMAL

#include "internal/base/system.h"
#include "internal/daemon/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <hwloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

rte_app rte_probe_app(const rte_app *subject, rte_pool *pool)
{
    rte_app app = { .directory = "/" };
    rte_strings_add(&app.argv, pool, "/proc/self/exe");
    rte_strings_add(&app.argv, pool, RTE_PROBE_ARGUMENT);
    if (!subject)
        return app;
    app.env = subject->env;
    app.clean_env = subject->clean_env;
    rte_strings_add(&app.argv, pool, subject->directory);
    rte_strings_add(&app.argv, pool, subject->path ? subject->path : "");
    if (subject->argv.count)
        rte_strings_add(&app.argv, pool, subject->argv.items[0]);
    return app;
}

static const char *find_and_hash(const rte_app *subject, rte_pool *pool, uint64_t *hash)
{
    const char *file = rte_find_app(subject, getenv("PATH"), pool);
    return file && rte_hash_file(file, hash) ? file : NULL;
}

bool rte_probe_program(const rte_app *subject, uint64_t *hash)
{
    rte_pool pool = { 0 };
    bool found = subject->argv.count && find_and_hash(subject, &pool, hash);
    rte_pool_clear(&pool);
    return found;
}

/* Only the host's own loader knows where it looks, and ldd asks it. */
static const char *find_missing_libraries(const char *file, rte_pool *pool)
{
    const char *ldd = rte_program_find("ldd", rte_path_or_default(getenv("PATH")), "/", pool);
    int ends[2];
    if (!ldd || pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    pid_t pid = rte_process_start(&(rte_command){ .file = ldd,
                                                  .argv = (const char *[]){ "ldd", file, NULL },
                                                  .env = (const char *const *)environ,
                                                  .fds = { STDIN_FILENO, ends[1], ends[1] },
                                                  .fd_count = 3 });
    close(ends[1]);
    FILE *report = fdopen(ends[0], "r");
    const char *missing = pid > 0 && report ? "" : NULL;
    for (char line[1024], name[256]; missing && fgets(line, sizeof line, report);)
        /* As glibc words it, and musl. */
        if ((strstr(line, "=> not found") && sscanf(line, "%255s", name) == 1) ||
            sscanf(line, "Error loading shared library %255[^:]", name) == 1)
            missing = rte_pool_format(pool, "%s%s%s", missing, *missing ? ", " : "", name);
    if (report)
        fclose(report);
    if (pid > 0)
        waitpid(pid, NULL, 0);
    return missing;
}

static uint32_t count_cores(void)
{
    hwloc_topology_t topology;
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    if (hwloc_topology_init(&topology) != 0)
        return 0;
    hwloc_bitmap_t mask = hwloc_bitmap_alloc(); /* a job gets only the cores that we may use */
    bool known = mask && hwloc_topology_load(topology) == 0 &&
                 hwloc_get_cpubind(topology, mask, HWLOC_CPUBIND_THREAD) == 0 &&
                 hwloc_topology_restrict(topology, mask, 0) == 0;
    int cores = known ? hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE) : 0;
    hwloc_bitmap_free(mask);
    hwloc_topology_destroy(topology);
    return cores > 0 ? (uint32_t)cores : rte_cpu_count();
}

int rte_probe_main(char **words)
{
    if (!words[0] || !words[1])
        return 0;
    rte_app subject = { .directory = words[0],
                        .path = *words[1] ? words[1] : NULL,
                        .argv = { (const char **)words + 2, words[2] != NULL } };
    rte_pool pool = { 0 };
    rte_writer findings = { 0 };
    struct utsname system;
    uname(&system);
    rte_write_string(&findings, system.machine);
    rte_write_u32(&findings, count_cores());
    rte_write_string(&findings, chdir(subject.directory) == 0 ? NULL : strerror(errno));
    uint64_t hash = 0;
    const char *file = subject.argv.count ? find_and_hash(&subject, &pool, &hash) : NULL;
    rte_write_string(&findings, subject.argv.count && !file ? strerror(errno) : NULL);
    rte_write_u64(&findings, hash);
    rte_write_string(&findings, file ? find_missing_libraries(file, &pool) : NULL);
    bool written = !findings.failed && rte_write_all(STDOUT_FILENO, rte_written(&findings)) == 0;
    rte_writer_clear(&findings);
    rte_pool_clear(&pool);
    return written ? 0 : RTE_EXIT_RUNTIME;
}

rte_findings rte_read_findings(rte_reader *reader)
{
    rte_findings findings = { .architecture = rte_read_string(reader) };
    findings.cores = rte_read_u32(reader);
    findings.directory_fault = rte_read_optional_string(reader);
    findings.program_fault = rte_read_optional_string(reader);
    findings.program_hash = rte_read_u64(reader);
    findings.missing_libraries = rte_read_optional_string(reader);
    return findings;
}

#endif
