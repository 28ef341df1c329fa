/* outfiles.c - files that take the ranks' output. */
#include "internal/daemon/outfiles.h"

#include "internal/iof.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct outfile {
    const char *name;
    int fd;
} outfile;

struct rte_outfiles {
    rte_job *job;
    outfile *(*local)[RTE_STREAMS];
    outfile *shared[RTE_STREAMS];
    rte_table by_name;
};

/* Returns the pattern's name for a rank, and says whether other hosts would get the same. */
static char *expand_pattern(rte_job *job, const char *pattern, uint32_t rank, bool *shared)
{
    rte_writer name = { 0 };
    *shared = true;
    for (const char *at = pattern; *at; at++) {
        char number[16] = "";
        const char *text = number;
        if (at[0] != '%' || !at[1] || !strchr("rhgp", at[1])) {
            number[0] = *at;
            at += at[0] == '%' && at[1] == '%';
        } else if (*++at == 'h') {
            text = rte_job_host(job, rank);
            *shared = false;
        } else {
            *shared = *shared && *at == 'g';
            snprintf(number, sizeof number, "%u",
                     *at == 'r'   ? rank
                     : *at == 'p' ? job->daemons[rank]
                                  : job->number);
        }
        rte_write_raw(&name, text, strlen(text));
    }
    return rte_pool_adopt(&job->pool, &name);
}

static int create_with_directories(const rte_spec *spec, char *name)
{
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK |
                (spec->is_restart ? 0 : O_TRUNC);
    mode_t allowed = ~(mode_t)spec->file_mask;
    int fd = open(name, flags, 0666 & allowed);
    return fd < 0 && errno == ENOENT && rte_make_parents(name, 0777 & allowed)
               ? open(name, flags, 0666 & allowed)
               : fd;
}

static void fail_on_file(rte_job *job, const char *name, int error)
{
    rte_job_fail(job, RTE_EXIT_RUNTIME, RTE_FATAL, "cannot write %s on %s: %s", name,
                 rte_daemon_host(job->daemon, job->daemon->router.self), strerror(error));
}

static outfile *open_outfile(rte_outfiles *files, char *name)
{
    outfile *file = rte_table_get(&files->by_name, name, strlen(name));
    if (file)
        return file;
    file = rte_pool_alloc(&files->job->pool, 1, sizeof *file);
    if (file && rte_table_set(&files->by_name, name, strlen(name), file)) {
        *file = (outfile){ name, create_with_directories(&files->job->spec, name) };
        struct stat status;
        if (stat(name, &status) == 0 && S_ISFIFO(status.st_mode)) {
            /* Its reader could hold up the whole daemon. */
            rte_job_fail(files->job, RTE_EXIT_USAGE, RTE_FATAL,
                         "%s is a pipe; pipe rterun's own output instead", name);
            return NULL;
        }
        if (file->fd >= 0)
            return file;
    }
    fail_on_file(files->job, name, errno);
    return NULL;
}

static bool open_stream_files(rte_outfiles *files, uint32_t stream)
{
    rte_job *job = files->job;
    const char *pattern = job->spec.output_files[stream];
    bool shared;
    char *name = expand_pattern(job, pattern, 0, &shared);
    if (name && shared)
        return !job->daemon->launcher || (files->shared[stream] = open_outfile(files, name));
    for (uint32_t local = 0; name && local < job->local_count; local++) {
        name = expand_pattern(job, pattern, job->ranks[local].rank, &shared);
        if (name && !(files->local[local][stream] = open_outfile(files, name)))
            return false;
    }
    return rte_daemon_check(job->daemon, name);
}

bool rte_outfiles_open(rte_job *job)
{
    const char *const *patterns = job->spec.output_files;
    if (!patterns[RTE_STDOUT] && !patterns[RTE_STDERR])
        return true;
    rte_outfiles *files = rte_pool_alloc(&job->pool, 1, sizeof *files);
    if (!files ||
        !(files->local = rte_pool_alloc(&job->pool, job->local_count, sizeof *files->local)))
        return rte_daemon_check(job->daemon, false);
    files->job = job;
    job->files = files;
    for (uint32_t stream = 0; stream < RTE_STREAMS; stream++)
        if (patterns[stream] && !open_stream_files(files, stream))
            return false;
    return true;
}

static bool write_outfile(rte_job *job, const outfile *file, rte_bytes text)
{
    int error = file ? rte_write_all(file->fd, text) : 0;
    if (error)
        fail_on_file(job, file->name, error);
    return file;
}

bool rte_outfiles_write_local(rte_job *job, const rte_rank *rank, uint32_t stream, rte_bytes text)
{
    return job->files && write_outfile(job, job->files->local[rank - job->ranks][stream], text);
}

bool rte_outfiles_write_shared(rte_job *job, uint32_t stream, rte_bytes text)
{
    return job->files && write_outfile(job, job->files->shared[stream], text);
}

void rte_outfiles_close(rte_outfiles *files)
{
    for (uint32_t local = 0; files && local < files->job->local_count; local++)
        for (uint32_t stream = 0; stream < RTE_STREAMS; stream++) {
            outfile *file = files->local[local][stream];
            if (file && file->fd >= 0 && close(file->fd) != 0)
                fail_on_file(files->job, file->name, errno);
            if (file)
                file->fd = -1;
        }
}

static void release_outfile(void *file)
{
    rte_close(&((outfile *)file)->fd);
}

void rte_outfiles_free(rte_outfiles *files)
{
    if (files)
        rte_table_clear(&files->by_name, release_outfile);
}
