/* environment.h - what a rank starts with: its program, arguments, variables and CPUs. */
#ifndef RTE_ENVIRONMENT_H
#define RTE_ENVIRONMENT_H

#include "internal/base/process.h"
#include "internal/daemon/job.h"

/* The value of a variable in a list of NAME=VALUE, or NULL. */
const char *rte_env_get(const rte_strings *env, const char *name);
/* Appends NAME=VALUE unless the list has that name. */
void rte_env_default(rte_strings *env, rte_pool *pool, const char *variable);
/* Looks for an app's program in its own path, in `path` and in its directory. */
const char *rte_find_app(const rte_app *app, const char *path, rte_pool *pool);

/* Works out all that an app's ranks on this host share. Returns 0, or an exit status and why. */
int rte_program_prepare(rte_job *job, const rte_app *app, rte_program *program, rte_error *why);

/* The keeper's `describe`, with a job as its context. */
void rte_describe_rank(const void *context, uint32_t local, rte_pool *pool, rte_command *command);

#endif
