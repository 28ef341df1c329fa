/* login.c - gets a daemon running on another host, as far as its greeting.
 *
 * The other side speaks in lines that begin with MARK; all else is the login shell's chatter. It
 * says no more until it has had our answer, so we can never read too far.
 */
#include "internal/daemon/login.h"

#include "internal/protocol/handshake.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define MARK "rte daemon: "
#define MARK_READY MARK "ready, "   /* and its build */
#define MARK_WANTED MARK "wanted, " /* and the host's machine: send the program */

/* ssh keeps this status for its own failures, which it explains, and for a command that crashed. */
enum { SSH_FAILED = 255, RETRY_PAUSE_MS = 1000 };

struct rte_login {
    rte_daemon *daemon;
    uint32_t member;
    rte_logged_in *done;
    void *context;
    uint32_t retries;

    rte_agent agent;
    rte_handshake *call; /* in place of the agent, for a daemon that already runs */
    rte_watch output, errors, input, timer;
    char line[128];
    size_t line_size;

    bool sending;      /* this is the second login */
    rte_bytes program; /* mapped */
    size_t sent;
    struct utsname system;
    rte_error foreign; /* set if the host cannot run it */
};

static void begin_login(void *context);

int rte_login_greet(int fd)
{
    char line[128];
    int size = snprintf(line, sizeof line, "\n" MARK_READY "%s\n", rte_build_name());
    return rte_write_all(fd, (rte_bytes){ line, (size_t)size });
}

int rte_login_verify(const char *hash)
{
    uint64_t ours;
    return !rte_hash_file("/proc/self/exe", &ours) ? errno
           : ours == strtoull(hash, NULL, 16)      ? 0
                                                   : EIO;
}

/* Ending an attempt */

static void stop_listening(rte_login *login)
{
    rte_watches_stop(
        (rte_watch *[]){ &login->output, &login->errors, &login->input, &login->timer, NULL });
    rte_handshake_free(login->call);
    login->call = NULL;
}

static void set_login_timer(rte_login *login, uint32_t ms, void (*fire)(void *))
{
    rte_watch_init(&login->timer, login->daemon->base, -1, 0, fire, login);
    rte_daemon_check(login->daemon, rte_watch_after(&login->timer, ms));
}

static void fail_for_good(rte_login *login, const char *failure)
{
    stop_listening(login);
    rte_agent_end(&login->agent);
    login->done(login->context, RTE_NO_AGENT, failure);
}

static void try_again(rte_login *login, uint32_t pause_ms, bool sending)
{
    stop_listening(login);
    rte_agent_end(&login->agent);
    login->sending = sending;
    set_login_timer(login, pause_ms, begin_login);
}

static void fail_this_time(rte_login *login, const char *failure)
{
    if (login->retries == 0) {
        fail_for_good(login, failure);
        return;
    }
    login->retries--;
    try_again(login, RETRY_PAUSE_MS, false);
}

static bool may_send_program(const rte_login *login)
{
    return !login->sending && login->daemon->settings.copy_name;
}

static void on_agent_gone(void *context)
{
    rte_login *login = context;
    stop_listening(login);
    int status = rte_agent_end(&login->agent);
    const char *words = rte_agent_last_line(&login->agent);
    rte_error why;
    if (*words)
        rte_fail(&why, RTE_ELOST, "%s", words);
    else if (WIFEXITED(status))
        rte_fail(&why, RTE_ELOST, "the launch agent exited with status %d", WEXITSTATUS(status));
    else
        rte_fail(&why, RTE_ELOST, "the launch agent closed the connection");

    if (login->foreign.status != RTE_OK) {
        fail_for_good(login, login->foreign.text);
    } else if (login->sent == login->program.size && login->sent) {
        rte_fail(&why, RTE_ELOST,
                 "the copy of this program that it was sent does not run: %s\n"
                 "install what it lacks, use the one from `make static`, or name another with "
                 "--remote-rterun",
                 why.text);
        fail_for_good(login, why.text);
    } else if (may_send_program(login) &&
               !(*words && WIFEXITED(status) && WEXITSTATUS(status) == SSH_FAILED)) {
        try_again(login, 0, true);
    } else {
        fail_this_time(login, why.text);
    }
}

/* A login that hangs gets less time where the launcher can still try in our place. */
static uint32_t login_patience_ms(const rte_daemon *daemon)
{
    return daemon->settings.host_timeout_ms / (daemon->launcher ? 1 : 3);
}

static void on_login_silent(void *context)
{
    rte_login *login = context;
    const char *words = rte_agent_last_line(&login->agent);
    rte_error why;
    rte_fail(&why, RTE_ETIMEDOUT, "no answer for %g s (see --host-timeout)%s%s",
             login_patience_ms(login->daemon) / 1000.0, *words ? ": " : "", words);
    fail_this_time(login, why.text);
}

/* Sending the program */

static void send_more_program(void *context)
{
    rte_login *login = context;
    ssize_t size = write(login->agent.input, (const char *)login->program.data + login->sent,
                         login->program.size - login->sent);
    if (size < 0 && errno != EAGAIN)
        return; /* its output is about to end too */
    login->sent += (size_t)RTE_MAX(size, 0);
    set_login_timer(login, login_patience_ms(login->daemon), on_login_silent);
    if (login->sent < login->program.size)
        rte_daemon_check(login->daemon, rte_watch_start(&login->input));
}

static void send_program(rte_login *login, const char *machine)
{
    if (strcmp(machine, login->system.machine) != 0) { /* it goes on to try one of its own */
        rte_fail(
            &login->foreign, RTE_EPROTO,
            "it lacks this rterun, and its architecture is %s where ours is %s\n"
            "build rterun for it, and put that at the same path or name it with --remote-rterun",
            machine, login->system.machine);
        return;
    }
    rte_watch_init(&login->input, login->daemon->base, login->agent.input, EV_WRITE,
                   send_more_program, login);
    send_more_program(login);
}

/* The copy takes its name only once it has run and found itself whole, so launches that race each
 * rename a good one into place. */
static const char *command_to_receive(const rte_login *login, rte_pool *pool)
{
    const rte_settings *settings = &login->daemon->settings;
    const char *script = rte_pool_format(
        pool,
        "d=$HOME/.cache/rte; c=$d/%s; n=%zu; m=$(uname -m); "
        "echo; echo \"" MARK_WANTED "$m\"; "
        /* In a shared home, another architecture finds our copy before its own rterun. */
        "test \"$m\" = %s || exec %s " RTE_DAEMON_ARGUMENT "; "
        "(umask 077; mkdir -p \"$d\") && t=$(mktemp \"$d/new.XXXXXX\") || exit; "
        "trap 'rm -f \"$t\"' EXIT; trap exit HUP PIPE TERM; "
        "find \"$d\" -type f -atime +30 -exec rm -f {} +; "
        "head -c $n >\"$t\" && test \"$(wc -c <\"$t\")\" -eq $n && chmod 700 \"$t\" && "
        "\"$t\" " RTE_VERIFY_ARGUMENT "%" PRIx64 " && mv -f \"$t\" \"$c\" && "
        "exec \"$c\" " RTE_DAEMON_ARGUMENT,
        settings->copy_name, login->program.size, rte_shell_word(pool, login->system.machine),
        rte_shell_word(pool, settings->daemon_path),
        rte_hash64(login->program.data, login->program.size));
    return script ? rte_pool_format(pool, "sh -c %s", rte_shell_word(pool, script)) : NULL;
}

/* Both of its parts are the same in sh, csh and fish, and neither costs a process. */
static const char *command_to_start(const rte_settings *settings, rte_pool *pool)
{
    const char *path = rte_shell_word(pool, settings->daemon_path), *copy = settings->copy_name;
    if (!copy)
        return rte_pool_format(pool, "exec %s " RTE_DAEMON_ARGUMENT, path);
    return rte_pool_format(pool,
                           "test -x ~/.cache/rte/%s && exec ~/.cache/rte/%s " RTE_DAEMON_ARGUMENT
                           "; exec %s " RTE_DAEMON_ARGUMENT,
                           copy, copy, path);
}

/* Listening */

static void take_greeting(rte_login *login, const char *build)
{
    rte_error why;
    rte_fail(&why, RTE_EPROTO,
             "its rterun is %s, and ours is %s\ninstall the same build on every host", build,
             rte_build_name());
    if (strcmp(build, rte_build_name()) == 0) {
        stop_listening(login);
        rte_agent agent = login->agent;
        login->agent = RTE_NO_AGENT;
        login->done(login->context, agent, NULL);
    } else if (may_send_program(login)) {
        try_again(login, 0, true);
    } else {
        fail_for_good(login, why.text);
    }
}

static void on_login_errors(void *context)
{
    rte_login *login = context;
    if (rte_agent_listen(&login->agent))
        return;
    rte_watch_stop(&login->errors);
    if (!rte_watch_is_started(&login->output))
        on_agent_gone(login);
}

static void on_login_output(void *context)
{
    rte_login *login = context;
    char bytes[4096];
    ssize_t size = read(login->agent.output, bytes, sizeof bytes);
    if (size == 0 || (size < 0 && errno != EAGAIN)) { /* its stderr may yet bring the reason */
        rte_watch_stop(&login->output);
        set_login_timer(login, rte_watch_is_started(&login->errors) ? RTE_AGENT_EXIT_MS : 0,
                        on_agent_gone);
    }
    for (ssize_t i = 0; i < size; i++) {
        if (bytes[i] != '\n' && login->line_size + 1 < sizeof login->line)
            login->line[login->line_size++] = bytes[i];
        if (bytes[i] != '\n')
            continue;
        login->line[login->line_size] = '\0';
        login->line_size = 0;
        if (rte_starts_with(login->line, MARK_READY)) {
            take_greeting(login, login->line + strlen(MARK_READY));
            return;
        }
        if (login->sending && rte_starts_with(login->line, MARK_WANTED))
            send_program(login, login->line + strlen(MARK_WANTED));
    }
}

static void listen_to_login(rte_login *login)
{
    struct event_base *base = login->daemon->base;
    const rte_agent *agent = &login->agent;
    login->line_size = login->sent = 0;
    rte_watch_init(&login->output, base, agent->output, EV_READ | EV_PERSIST, on_login_output,
                   login);
    rte_watch_init(&login->errors, base, agent->errors, EV_READ | EV_PERSIST, on_login_errors,
                   login);
    rte_daemon_check(login->daemon, rte_watch_start(&login->output) &&
                                        (agent->errors < 0 || rte_watch_start(&login->errors)));
    set_login_timer(login, login_patience_ms(login->daemon), on_login_silent);
}

/* Beginning an attempt */

/* The socket stands in for an agent's stdin and stdout. */
static void on_daemon_reached(void *context, int socket)
{
    rte_login *login = context;
    login->agent.input = socket;
    login->agent.output = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (login->agent.output >= 0)
        listen_to_login(login);
    else
        fail_for_good(login, "it cannot be reached by TCP");
}

static void call_daemon(rte_login *login, const char *text)
{
    rte_invitation invitation;
    if (rte_invitation_parse(text, &invitation))
        login->call =
            rte_handshake_call(login->daemon->base, &invitation, login_patience_ms(login->daemon),
                               on_daemon_reached, login);
    if (!login->call)
        on_daemon_reached(login, -1);
}

static void begin_login(void *context)
{
    rte_login *login = context;
    rte_daemon *daemon = login->daemon;
    const rte_member *member = &daemon->members[login->member];
    if (member->invitation) {
        call_daemon(login, member->invitation);
        return;
    }
    rte_error error;
    if (login->sending && !login->program.data &&
        !(login->program = rte_map_file("/proc/self/exe")).data) {
        rte_fail(&error, RTE_ESYSTEM, "it lacks this rterun, which cannot be read: %s",
                 strerror(errno));
        fail_for_good(login, error.text);
        return;
    }
    rte_pool pool = { 0 };
    const char *command = login->sending ? command_to_receive(login, &pool)
                                         : command_to_start(&daemon->settings, &pool);
    login->agent = RTE_NO_AGENT;
    rte_status status = pool.failed
                            ? rte_fail_memory(&error)
                            : rte_agent_start(&login->agent, daemon, member, command, &error);
    rte_pool_clear(&pool);
    if (status == RTE_OK)
        listen_to_login(login);
    else
        fail_for_good(login, error.text);
}

rte_login *rte_login_start(rte_daemon *daemon, uint32_t member, rte_logged_in *done, void *context)
{
    rte_login *login = malloc(sizeof *login);
    if (!login)
        return NULL;
    *login = (rte_login){ .daemon = daemon,
                          .member = member,
                          .done = done,
                          .context = context,
                          .retries = daemon->settings.launch_retries,
                          .agent = RTE_NO_AGENT };
    uname(&login->system);
    rte_watch_init(&login->timer, daemon->base, -1, 0, begin_login, login);
    rte_watch_soon(&login->timer);
    return login;
}

pid_t rte_login_pid(const rte_login *login)
{
    return login->agent.pid;
}

void rte_login_free(rte_login *login)
{
    if (!login)
        return;
    stop_listening(login);
    rte_agent_end(&login->agent);
    if (login->program.data)
        munmap((void *)login->program.data, login->program.size);
    free(login);
}
