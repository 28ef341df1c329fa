/* mpi.c - what particular MPI libraries need from a launcher, beyond PMI. */
#include "internal/daemon/mpi.h"

#include "internal/daemon/environment.h"
#include "internal/daemon/keeper.h"
#include "internal/daemon/pmix_host.h"
#include "internal/placement/topology.h"

#include <ctype.h>
#include <fcntl.h>
#include <glob.h>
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
    char path[48];
    bool attempted, filled;
    rte_topology_use use; /* of that attempt */
    char *xml;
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

/* A library looks at the topology once, so a host that a job could spawn on counts already. */
static bool may_use_network(const rte_daemon *daemon)
{
    return !daemon->launcher || daemon->launcher_hooks->knows_other_hosts(daemon->launcher);
}

static void find_topology(struct rte_shared_topology *shared, rte_topology_use use)
{
    rte_error error;
    char *xml;
    shared->attempted = true;
    shared->use = use;
    if (rte_topology_export(use, &xml, &error) != RTE_OK)
        return;
    free(shared->xml);
    shared->xml = xml;
    int file = rte_shared_memory(0);
    shared->filled = file >= 0 && rte_write_all(file, (rte_bytes){ xml, strlen(xml) }) == 0 &&
                     dup3(file, shared->fd, O_CLOEXEC) >= 0 && access(shared->path, R_OK) == 0;
    rte_close(&file);
}

const char *rte_mpi_topology(rte_daemon *daemon)
{
    struct rte_shared_topology *shared = reserve_topology(daemon);
    rte_topology_use use =
        may_use_network(daemon) ? RTE_TOPOLOGY_FOR_MPI_NETWORK : RTE_TOPOLOGY_FOR_MPI;
    if (shared && (!shared->attempted || shared->use != use))
        find_topology(shared, use);
    return shared ? shared->xml : NULL;
}

const char *rte_mpi_topology_file(rte_daemon *daemon)
{
    bool there = rte_mpi_topology(daemon) && daemon->shared_topology->filled;
    return there ? daemon->shared_topology->path : NULL;
}

void rte_mpi_free_topology(rte_daemon *daemon)
{
    if (!daemon->shared_topology)
        return;
    close(daemon->shared_topology->fd);
    free(daemon->shared_topology->xml);
}

/* Variables */

#define GUARD_VARIABLE "OMPI_MCA_pmix=" RTE_OPEN_MPI_GUARD
/* Without this, Open MPI 4 does not look for a launcher other than its own. */
#define FOREIGN_LAUNCHER "OMPI_MCA_schizo=^orte"
#define FABRIC_KEY "OMPI_MCA_orte_precondition_transports="
/* No component has this name. It tells our lists from the user's. */
#define NO_FABRIC "rterun-found-no-fabric"

bool rte_mpi_set_variable(const char *variable)
{
    if (!rte_starts_with(variable, "OMPI_MCA_"))
        return rte_starts_with(variable, "HWLOC_XMLFILE=/proc/");
    return strcmp(variable, GUARD_VARIABLE) == 0 || strcmp(variable, FOREIGN_LAUNCHER) == 0 ||
           rte_starts_with(variable, FABRIC_KEY) || strstr(variable, NO_FABRIC) ||
           strstr(variable, RTE_OPEN_MPI_DIRECTORY);
}

static bool host_is_crowded(const rte_daemon *daemon)
{
    uint32_t ranks = 0;
    RTE_EACH(rte_job, job, &daemon->jobs)
        ranks += job->no_process_left ? 0 : job->local_count;
    return ranks > rte_cpu_count();
}

static bool sets_any(const rte_strings *env, const char *prefix)
{
    for (size_t i = 0; i < env->count; i++)
        if (rte_starts_with(env->items[i], prefix))
            return true;
    return false;
}

rte_status rte_mpi_prepare(rte_job *job, rte_program *program, rte_error *why)
{
    rte_strings *env = &program->env;
    rte_pool *pool = &job->pool;
    if (job->size > 1 && !rte_pmix_is_offered(job->daemon) && !rte_env_get(env, "OMPI_MCA_pmix")) {
        if (program->kind == RTE_PROGRAM_OPEN_MPI)
            return rte_fail(why, RTE_EPROTO, "%s is an Open MPI program\n" RTE_OPEN_MPI_ADVICE,
                            program->argv.items[0]);
        rte_env_default(env, pool, GUARD_VARIABLE);
        rte_env_default(env, pool, FOREIGN_LAUNCHER);
    }
    if (host_is_crowded(job->daemon)) {
        rte_env_default(env, pool, "OMPI_MCA_mpi_yield_when_idle=1");
        rte_env_default(env, pool, "MPIR_CVAR_POLLS_BEFORE_YIELD=1");
        /* MPICH's ch4 device ignores that. From version 5 it heeds these, but only together. */
        rte_env_default(env, pool, "MPIR_CVAR_CH4_PROGRESS_THROTTLE=1");
        rte_env_default(env, pool, "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=16");
    }
    /* MPICH 5 asks for the topology through PMI. MPICH 4 leaves it to hwloc. */
    if (program->kind == RTE_PROGRAM_MPICH && !sets_any(env, "HWLOC_") &&
        reserve_topology(job->daemon)) {
        rte_env_default(
            env, pool,
            rte_pool_format(pool, "HWLOC_XMLFILE=%s", job->daemon->shared_topology->path));
        rte_env_default(env, pool, "HWLOC_THISSYSTEM=1");
    }
    return RTE_OK;
}

/* RDMA of any make, PSM, Slingshot, Aries, Portals, and the GPUs that UCX and libfabric serve. */
static bool host_has_fabric(void)
{
    static const char *const devices[] = { "/sys/class/infiniband/*",
                                           "/dev/infiniband/*",
                                           "/dev/ipath*",
                                           "/dev/hfi*",
                                           "/dev/cxi*",
                                           "/dev/kgni*",
                                           "/dev/bxi*",
                                           "/dev/nvidia*",
                                           "/dev/kfd" };
    int outcome = GLOB_NOMATCH;
    for (size_t i = 0; i < RTE_COUNT(devices) && outcome == GLOB_NOMATCH; i++) {
        glob_t found;
        if ((outcome = glob(devices[i], GLOB_NOSORT, NULL, &found)) == 0)
            globfree(&found);
    }
    return outcome != GLOB_NOMATCH;
}

static bool chooses_transports(const rte_strings *env, rte_pool *pool)
{
    const char *home = rte_env_get(env, "HOME");
    const char *file = home ? rte_pool_format(pool, "%s/.openmpi/mca-params.conf", home) : NULL;
    return sets_any(env, "OMPI_MCA_pml") || sets_any(env, "OMPI_MCA_mtl") ||
           sets_any(env, "OMPI_MCA_btl") || sets_any(env, "OMPI_MCA_mca_base_param") ||
           sets_any(env, "OMPI_MCA_mca_param_files") ||
           sets_any(env, "OMPI_MCA_mca_base_envar_file") || sets_any(env, "FI_PROVIDER") ||
           (file && access(file, F_OK) == 0);
}

void rte_mpi_prepare_for_pmix(rte_job *job, rte_program *program, const char *directory)
{
    static const char *const sharers[] = { "btl_vader", "btl_sm", "osc_sm", "osc_rdma" };
    rte_strings *env = &program->env;
    rte_pool *pool = &job->pool;
    /* The libraries of these take up to a second to find that they have no device. */
    if (!chooses_transports(env, pool) && !host_has_fabric()) {
        rte_env_default(env, pool, "OMPI_MCA_mtl=^ofi,psm,psm2," NO_FABRIC);
        rte_env_default(env, pool, "OMPI_MCA_btl=^ofi,openib,uct,usnic," NO_FABRIC);
    }
    for (size_t i = 0; i < RTE_COUNT(sharers); i++)
        rte_env_default(
            env, pool,
            rte_pool_format(pool, "OMPI_MCA_%s_backing_directory=%s", sharers[i], directory));
    /* PSM lets only those talk who have the same key, so a job and its children share one. */
    uint32_t family = job->daemon->router.family;
    rte_env_default(env, pool, rte_pool_format(pool, FABRIC_KEY "%016x-%016x", family, family));
    rte_env_default(env, pool, FOREIGN_LAUNCHER);
    /* MPICH 5 gives up when it is offered both PMI and PMIx, unless it is told which to take. */
    rte_env_default(env, pool, "MPIR_CVAR_PMI_VERSION=1");
}

bool rte_mpi_spins_in_a_crowd(const rte_job *job)
{
    for (size_t app = 0; app < job->spec.app_count; app++)
        if (job->programs[app].kind == RTE_PROGRAM_MPICH)
            return host_is_crowded(job->daemon);
    return false;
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
