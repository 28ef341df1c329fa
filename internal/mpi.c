/* mpi.c - what particular MPI libraries need from a launcher, beyond PMI. */
#include "internal/mpi.h"

#include "internal/environment.h"
#include "internal/keeper.h"
#include "internal/topology.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The topology, as a file in /proc: nothing to clean up, and no writable directory needed. Its name
 * is known before its text. Until then the descriptor is one that cannot be opened, so a reader who
 * is early finds the topology by itself. */
struct rte_shared_topology {
    int fd;
    bool attempted, filled;
    char path[48];
};

static struct rte_shared_topology *reserve_topology(rte_daemon *daemon)
{
    if (daemon->shared_topology)
        return daemon->shared_topology;
    struct rte_shared_topology *shared = rte_pool_alloc(&daemon->pool, 1, sizeof *shared);
    if (!shared || (shared->fd = eventfd(0, EFD_CLOEXEC)) < 0)
        return NULL;
    snprintf(shared->path, sizeof shared->path, "/proc/%d/fd/%d", (int)getpid(), shared->fd);
    return daemon->shared_topology = shared;
}

const char *rte_mpi_topology_file(rte_daemon *daemon)
{
    struct rte_shared_topology *shared = reserve_topology(daemon);
    rte_error error;
    char *xml;
    if (shared && !shared->attempted &&
        rte_topology_export(RTE_TOPOLOGY_FOR_MPI, &xml, &error) == RTE_OK) {
        int file = rte_shared_memory(0);
        shared->filled = file >= 0 && rte_write_all(file, (rte_bytes){ xml, strlen(xml) }) == 0 &&
                         dup3(file, shared->fd, O_CLOEXEC) >= 0 && access(shared->path, R_OK) == 0;
        rte_close(&file);
        free(xml);
    }
    if (shared)
        shared->attempted = true;
    return shared && shared->filled ? shared->path : NULL;
}

void rte_mpi_free_topology(rte_daemon *daemon)
{
    if (daemon->shared_topology)
        close(daemon->shared_topology->fd);
}

/* Variables */

#define GUARD_VARIABLE "OMPI_MCA_pmix=" RTE_OPEN_MPI_GUARD
#define GUARD_VARIABLE_FOR_4 "OMPI_MCA_schizo=^orte"

bool rte_mpi_set_variable(const char *variable)
{
    return strcmp(variable, GUARD_VARIABLE) == 0 || strcmp(variable, GUARD_VARIABLE_FOR_4) == 0 ||
           rte_starts_with(variable, "HWLOC_XMLFILE=/proc/");
}

static bool host_is_crowded(const rte_daemon *daemon)
{
    uint32_t ranks = 0;
    RTE_EACH(rte_job, job, &daemon->jobs)
        ranks += job->no_process_left ? 0 : job->local_count;
    return ranks > rte_cpu_count();
}

static bool steers_hwloc(const rte_strings *env)
{
    for (size_t i = 0; i < env->count; i++)
        if (rte_starts_with(env->items[i], "HWLOC_"))
            return true;
    return false;
}

rte_status rte_mpi_prepare(rte_job *job, rte_program *program, rte_error *why)
{
    rte_strings *env = &program->env;
    rte_pool *pool = &job->pool;
    if (job->size > 1 && !rte_env_get(env, "OMPI_MCA_pmix")) {
        if (program->kind == RTE_PROGRAM_OPEN_MPI)
            return rte_fail(why, RTE_EPROTO, "%s is an Open MPI program\n" RTE_OPEN_MPI_ADVICE,
                            program->argv.items[0]);
        rte_env_default(env, pool, GUARD_VARIABLE);
        rte_env_default(env, pool, GUARD_VARIABLE_FOR_4);
    }
    if (host_is_crowded(job->daemon)) {
        rte_env_default(env, pool, "OMPI_MCA_mpi_yield_when_idle=1");
        rte_env_default(env, pool, "MPIR_CVAR_POLLS_BEFORE_YIELD=1");
    }
    /* MPICH 5 asks for the topology through PMI. MPICH 4 leaves it to hwloc. */
    if (program->kind == RTE_PROGRAM_MPICH && !steers_hwloc(env) && reserve_topology(job->daemon)) {
        rte_env_default(
            env, pool,
            rte_pool_format(pool, "HWLOC_XMLFILE=%s", job->daemon->shared_topology->path));
        rte_env_default(env, pool, "HWLOC_THISSYSTEM=1");
    }
    return RTE_OK;
}

void rte_mpi_after_start(rte_job *job)
{
    if (job->daemon->shared_topology)
        rte_mpi_topology_file(job->daemon);
}

/* Shared memory */

/* MPICH 5 names a file after the hash of the job's name, and the host's number. */
void rte_mpi_clean_job(rte_job *job)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/dev/shm/mpich_shm_%x_*",
             rte_hash(job->pmi_name, strlen(job->pmi_name)));
    if (job->keeper)
        rte_keeper_clean_later(job->keeper, pattern);
}

/* MPICH 4 makes up a name, and puts it in hex for the other ranks of the host. */
void rte_mpi_clean_value(rte_job *job, const char *value)
{
    static const char prefix[] = "/dev/shm/mpich_s";
    char name[64] = "";
    for (size_t i = 0; i + 1 < sizeof name && isxdigit((unsigned char)value[0]) && value[1];
         i++, value += 2) {
        name[i] = (char)strtol((const char[]){ value[0], value[1], '\0' }, NULL, 16);
        if (i < strlen(prefix) ? name[i] != prefix[i]
                               : !isalnum((unsigned char)name[i]) && name[i] != '_')
            break;
    }
    size_t length = strlen(name);
    if (job->keeper && length > strlen(prefix) && isalnum((unsigned char)name[length - 1]))
        rte_keeper_clean_later(job->keeper, name);
}
