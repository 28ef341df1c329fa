/* agent.c - runs the launch agent as `AGENT HOST COMMAND`, and keeps its last words. */
#include "internal/daemon/agent.h"

#include "internal/base/process.h"
#include "internal/base/program.h"
#include "internal/daemon/environment.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

const char *rte_shell_word(rte_pool *pool, const char *text)
{
    bool plain = true;
    for (const char *at = text; *at; at++)
        plain = plain && (isalnum((unsigned char)*at) || strchr("/._-+", *at));
    char *word = plain ? NULL : rte_pool_alloc(pool, strlen(text) + 1, sizeof "'\\''");
    if (!word)
        return text;
    char *end = stpcpy(word, "'");
    for (const char *at = text; *at; at++)
        end = *at == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, at, 1);
    *end = '\'';
    return word;
}

static rte_strings agent_arguments(const rte_daemon *daemon, const rte_member *host, rte_pool *pool)
{
    /* A master connection of the user's is still used. But if ours became one, its end would take
     * other jobs with it. A configured command or tunnel is meant for the user's own logins. */
    static const char *const ssh[] = { "ssh",
                                       "-x",
                                       "-T",
                                       "-oBatchMode=yes",
                                       "-oControlMaster=no",
                                       "-oRemoteCommand=none",
                                       "-oClearAllForwardings=yes" };
    const rte_strings *chosen = &daemon->settings.agent;
    rte_strings argv = { 0 };
    for (size_t i = 0; i < (chosen->count ? chosen->count : RTE_COUNT(ssh)); i++)
        rte_strings_add(&argv, pool, chosen->count ? chosen->items[i] : ssh[i]);
    rte_strings_add(&argv, pool,
                    host->user ? rte_pool_format(pool, "%s@%s", host->user, host->name)
                               : host->name);
    return argv;
}

static bool open_agent_pipes(rte_agent *agent, rte_command *command)
{
    int *ours[] = { &agent->input, &agent->output, &agent->errors };
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return false;
        *ours[fd] = ends[fd == STDIN_FILENO];
        command->fds[command->fd_count++] = ends[fd != STDIN_FILENO];
        fcntl(*ours[fd], F_SETFL, O_NONBLOCK);
    }
    return true;
}

rte_status rte_agent_start(rte_agent *agent, const rte_daemon *daemon, const rte_member *host,
                           const char *shell_command, rte_error *error)
{
    rte_pool pool = { 0 };
    rte_strings argv = agent_arguments(daemon, host, &pool);
    rte_strings_add(&argv, &pool, shell_command);
    if (pool.failed) {
        rte_pool_clear(&pool);
        return rte_fail_memory(error);
    }
    /* Without a terminal it can neither stop at a prompt nor be hit by Ctrl-C before we are. */
    rte_command command = {
        .file = rte_program_find(argv.items[0],
                                 rte_path_or_default(rte_env_get(&daemon->environment, "PATH")),
                                 ".", &pool),
        .argv = argv.items,
        .env = daemon->environment.items,
        .file_limit = daemon->owns_process ? &daemon->inherited_file_limit : NULL,
        .own_session = true
    };
    pid_t pid =
        command.file && open_agent_pipes(agent, &command) ? rte_process_start(&command) : -1;
    if (pid < 0)
        rte_fail(error, RTE_ESYSTEM, "cannot run %s: %s%s", argv.items[0], strerror(errno),
                 errno == EMFILE ? "\neach host takes three; raise the hard limit, ulimit -Hn"
                                 : "");
    agent->pid = RTE_MAX(pid, 0);
    while (command.fd_count > 0)
        close(command.fds[--command.fd_count]);
    rte_pool_clear(&pool);
    return pid < 0 ? RTE_ESYSTEM : RTE_OK;
}

bool rte_agent_listen(rte_agent *agent)
{
    char words[4096];
    size_t kept = strlen(agent->last_words);
    memcpy(words, agent->last_words, kept);
    ssize_t size = read(agent->errors, words + kept, sizeof words - kept);
    if (size <= 0)
        return size < 0 && errno == EAGAIN;
    size_t total = kept + (size_t)size;
    kept = RTE_MIN(total, sizeof agent->last_words - 1);
    memcpy(agent->last_words, words + total - kept, kept);
    agent->last_words[kept] = '\0';
    return true;
}

const char *rte_agent_last_line(rte_agent *agent)
{
    char *end = agent->last_words + strlen(agent->last_words);
    while (end > agent->last_words && isspace((unsigned char)end[-1]))
        *--end = '\0';
    const char *newline = strrchr(agent->last_words, '\n');
    return newline ? newline + 1 : agent->last_words;
}

int rte_agent_end(rte_agent *agent)
{
    int status = 0;
    if (agent->pid > 0) {
        kill(-agent->pid, SIGKILL);
        status = rte_reap(agent->pid);
    }
    agent->pid = 0;
    rte_close(&agent->input);
    rte_close(&agent->output);
    rte_close(&agent->errors);
    return status;
}
