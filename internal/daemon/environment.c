/* environment.c - what a rank starts with: its program, arguments, variables and CPUs. */
#include "internal/daemon/environment.h"

#include "internal/daemon/keeper.h"
#include "internal/daemon/mpi.h"
#include "internal/daemon/pmix_host.h"

#include <errno.h>
#include <hwloc.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *find_variable(const rte_strings *env, const char *name, size_t length)
{
    for (size_t i = 0; i < env->count; i++)
        if (strncmp(env->items[i], name, length) == 0 && env->items[i][length] == '=')
            return env->items[i] + length + 1;
    return NULL;
}

const char *rte_env_get(const rte_strings *env, const char *name)
{
    return find_variable(env, name, strlen(name));
}

void rte_env_default(rte_strings *env, rte_pool *pool, const char *variable)
{
    if (variable && !find_variable(env, variable, strcspn(variable, "=")))
        rte_strings_add(env, pool, variable);
}

const char *rte_find_app(const rte_app *app, const char *path, rte_pool *pool)
{
    const char *search = rte_pool_format(pool, "%s%s%s:.", app->path ? app->path : "",
                                         app->path ? ":" : "", rte_path_or_default(path));
    return search ? rte_program_find(app->argv.items[0], search, app->directory, pool) : NULL;
}

/* Which variables travel. The lists hold prefixes, each with a space after it; a whole name ends in
 * `=`. */

static bool has_prefix_in(const char *variable, const char *prefixes)
{
    for (size_t length; *prefixes; prefixes += length + 1) {
        length = strcspn(prefixes, " ");
        if (*prefixes == *variable && strncmp(variable, prefixes, length) == 0)
            return true;
    }
    return false;
}

static bool describes_the_login(const char *variable)
{
    return has_prefix_in(variable,
                         "HOSTNAME= HOME= USER= LOGNAME= SHELL= DISPLAY= XAUTHORITY= "
                         "SSH_ XDG_ DBUS_ SLURMD_NODENAME= SLURM_NODEID= SLURM_CPUS_ON_NODE= ");
}

/* Slurm gives a job different devices on each node, and tells each step of its own. */
static bool is_for_the_step(const rte_daemon *daemon, const char *variable)
{
    return has_prefix_in(variable,
                         "CUDA_VISIBLE_DEVICES= ROCR_VISIBLE_DEVICES= GPU_DEVICE_ORDINAL= "
                         "ZE_AFFINITY_MASK= ") &&
           !daemon->launcher && rte_env_get(&daemon->environment, "SLURM_STEP_ID");
}

/* These are there when the launcher or a daemon is itself a rank, ours or another launcher's. */
static bool was_set_for_a_rank(const char *variable)
{
    static const char prefixes[] =
        "RTE_RANK= RTE_SIZE= RTE_LOCAL_RANK= RTE_LOCAL_SIZE= RTE_HOST= RTE_FD= RTE_CLAIMED= "
        "RTE_NIC= RTE_NIC_ RTE_PRELOAD_DIR= "
        "PMI_FD= PMI_RANK= PMI_SIZE= PMI_SPAWNED= PMI_PORT= PMI_ID= PMI_JOBID= PMI_HOSTNAME= "
        "MPI_LOCALRANKID= MPI_LOCALNRANKS= MPIR_CVAR_CH3_INTERFACE_HOSTNAME= "
        "OMPI_COMM_WORLD_ OMPI_UNIVERSE_SIZE= OMPI_NUM_APP_CTX= OMPI_COMMAND= PMIX_ "
        "SLURM_PROCID= SLURM_LOCALID= SLURM_GTIDS= SLURM_TASK_PID= SLURM_STEP SLURM_SRUN_ "
        "SLURM_CPU_BIND SLURM_MPI_TYPE= ";
    return (has_prefix_in(variable, prefixes) &&
            !has_prefix_in(variable, "PMIX_MCA_ PMIX_INSTALL_PREFIX= ")) ||
           rte_mpi_set_variable(variable);
}

/* A list of variables that is built from the strongest source to the weakest. */
typedef struct env_builder {
    rte_strings list;
    rte_table names;
    rte_pool *pool;
} env_builder;

static void offer_variable(env_builder *builder, const char *variable)
{
    size_t length = strcspn(variable, "=");
    if (rte_table_get(&builder->names, variable, length))
        return;
    if (!rte_table_set(&builder->names, variable, length, builder))
        builder->pool->failed = true;
    rte_strings_add(&builder->list, builder->pool, variable);
}

static rte_strings app_environment(rte_job *job, const rte_app *app)
{
    env_builder builder = { .pool = &job->pool };
    bool launch_host = job->daemon->router.self == 0;
    for (size_t i = app->env.count; i-- > 0;)
        offer_variable(&builder, app->env.items[i]);

    const rte_strings *inherited = &job->spec.inherited_env;
    const char *pwd = rte_env_get(inherited, "PWD");
    if (pwd && !app->clean_env && !rte_is_same_path(pwd, app->directory) &&
        (pwd = rte_pool_format(&job->pool, "PWD=%s", app->directory)))
        offer_variable(&builder, pwd);
    for (size_t i = 0; i < inherited->count; i++) {
        const char *variable = inherited->items[i];
        if (describes_the_login(variable) ? launch_host
                                          : !app->clean_env && !was_set_for_a_rank(variable) &&
                                                !is_for_the_step(job->daemon, variable))
            offer_variable(&builder, variable);
    }

    /* Elsewhere the daemon's own login fills the gaps. */
    const rte_strings *login = &job->daemon->environment;
    for (size_t i = 0; !launch_host && i < login->count; i++)
        if (app->clean_env ? describes_the_login(login->items[i])
                           : !was_set_for_a_rank(login->items[i]))
            offer_variable(&builder, login->items[i]);
    rte_table_clear(&builder.names, NULL);
    return builder.list;
}

/* The program */

static int check_directory(const char *directory, rte_error *why)
{
    struct stat status;
    bool exists = stat(directory, &status) == 0;
    if (exists && !S_ISDIR(status.st_mode))
        errno = ENOTDIR;
    else if (exists && access(directory, X_OK) == 0)
        return 0;
    rte_fail(why, RTE_ESYSTEM, "cannot enter %s: %s\nmake it there, or choose another with --wdir",
             directory, strerror(errno));
    return RTE_EXIT_RUNTIME;
}

static int find_app_file(rte_job *job, const rte_app *app, rte_program *program, rte_error *why)
{
    const char *name = app->argv.items[0];
    const char *path = rte_env_get(&program->env, "PATH");
    program->file =
        rte_find_app(app, path ? path : rte_env_get(&job->daemon->environment, "PATH"), &job->pool);
    if (program->file)
        return 0;
    if (errno != ENOENT && errno != ENOTDIR) {
        rte_fail(why, RTE_ESYSTEM, "%s: %s", name, strerror(errno));
        return errno == ENOMEM ? RTE_EXIT_RUNTIME : RTE_EXIT_NOT_EXECUTABLE;
    }
    if (name[0] == '/')
        rte_fail(why, RTE_ENOTFOUND, "%s: %s%s", name, strerror(errno),
                 job->daemon->launcher
                     ? ""
                     : "\nput the program there, or send it with --preload-binary");
    else
        rte_fail(why, RTE_ENOTFOUND, "%s: %s\nlooked in %s%s; put the program there or set --wdir",
                 name, strerror(errno), strchr(name, '/') ? "" : "PATH and ", app->directory);
    return RTE_EXIT_NOT_FOUND;
}

static void run_through_shell(rte_program *program, rte_pool *pool)
{
    rte_strings argv = { 0 };
    rte_strings_add(&argv, pool, "sh");
    rte_strings_add(&argv, pool, program->file);
    for (size_t i = 1; i < program->argv.count; i++)
        rte_strings_add(&argv, pool, program->argv.items[i]);
    program->argv = argv;
    program->file = "/bin/sh";
}

int rte_program_prepare(rte_job *job, const rte_app *app, rte_program *program, rte_error *why)
{
    program->argv = app->argv;
    program->env = app_environment(job, app);
    /* Otherwise gfortran holds a rank's output back until its buffer is full. */
    rte_env_default(&program->env, &job->pool, "GFORTRAN_UNBUFFERED_PRECONNECTED=y");
    int exit_status = check_directory(app->directory, why);
    if (exit_status == 0)
        exit_status = find_app_file(job, app, program, why);
    if (exit_status != 0)
        return exit_status;
    program->kind = rte_program_inspect(program->file);
    if (program->kind == RTE_PROGRAM_BARE_SCRIPT)
        run_through_shell(program, &job->pool);
    if (rte_mpi_prepare(job, program, why) != RTE_OK)
        return RTE_EXIT_RUNTIME;
    return job->pool.failed && rte_fail_memory(why) ? RTE_EXIT_RUNTIME : 0;
}

/* One rank */

static void add_identity(const rte_job *job, uint32_t local, rte_strings *env, rte_pool *pool)
{
    const struct {
        uint32_t value;
        const char *names[4];
    } facts[] = {
        { job->ranks[local].rank, { "RTE_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK" } },
        { job->size, { "RTE_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE" } },
        { local,
          { "RTE_LOCAL_RANK", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK",
            "OMPI_COMM_WORLD_NODE_RANK" } },
        { job->local_count, { "RTE_LOCAL_SIZE", "MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE" } },
        { job->universe ? job->universe : job->size, { "OMPI_UNIVERSE_SIZE" } },
        { (uint32_t)job->spec.app_count, { "OMPI_NUM_APP_CTX" } },
        { RTE_FD_PMI, { "PMI_FD" } },
        { RTE_FD_DOOR, { "RTE_FD" } },
        { 1, { job->spec.parent.job && job->spec.pmi_keys.count ? "PMI_SPAWNED" : NULL } },
    };
    for (size_t i = 0; i < RTE_COUNT(facts); i++)
        for (size_t j = 0; j < RTE_COUNT(facts->names) && facts[i].names[j]; j++)
            rte_strings_add(env, pool,
                            rte_pool_format(pool, "%s=%u", facts[i].names[j], facts[i].value));
    rte_strings_add(
        env, pool, rte_pool_format(pool, "RTE_HOST=%s", rte_job_host(job, job->ranks[local].rank)));
}

static void set_cpus(rte_command *command, const char *list, rte_pool *pool)
{
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    int words =
        cpus && hwloc_bitmap_list_sscanf(cpus, list) == 0 ? hwloc_bitmap_nr_ulongs(cpus) : 0;
    unsigned long *mask = words > 0 ? rte_pool_alloc(pool, (size_t)words, sizeof *mask) : NULL;
    if (mask) {
        hwloc_bitmap_to_ulongs(cpus, (unsigned)words, mask);
        command->cpus = (const cpu_set_t *)mask;
        command->cpus_size = (size_t)words * sizeof *mask;
    }
    pool->failed = pool->failed || !mask;
    hwloc_bitmap_free(cpus);
}

void rte_describe_rank(const void *context, uint32_t local, rte_pool *pool, rte_command *command)
{
    const rte_job *job = context;
    uint32_t rank = job->ranks[local].rank;
    const rte_program *program = &job->programs[job->apps[rank]];
    const rte_seat *seat = rte_job_seat(job, rank);

    rte_strings env = { 0 };
    add_identity(job, local, &env, pool);
    const rte_strings identity = env;
    for (size_t i = 0; i < program->env.count; i++) {
        const char *variable = program->env.items[i];
        /* The command line's variables come first, and only they could clash with the identity. */
        if (i >= job->spec.apps[job->apps[rank]].env.count ||
            !find_variable(&identity, variable, strcspn(variable, "=")))
            rte_strings_add(&env, pool, variable);
    }
    for (size_t i = 0; seat && i < seat->env.count; i++)
        rte_env_default(&env, pool, seat->env.items[i]);
    rte_pmix_describe_rank(job, local, &env, pool);
    if (seat && seat->cpus)
        set_cpus(command, seat->cpus, pool);

    command->file = program->file;
    command->argv = program->argv.items;
    command->env = env.items;
    command->directory = job->spec.apps[job->apps[rank]].directory;
    command->file_mask = job->spec.has_file_mask ? &job->spec.file_mask : NULL;
    command->file_limit = job->daemon->owns_process ? &job->daemon->inherited_file_limit : NULL;
}
