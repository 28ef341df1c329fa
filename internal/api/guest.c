/* guest.c - a daemon on a thread of one of its own ranks. */
#include "internal/api/guest.h"

#include "internal/daemon/environment.h"
#include "internal/daemon/lifeline.h"
#include "internal/launcher/launcher.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct rte_guest {
    rte_daemon *daemon; /* the thread's, once it runs */
    rte_host_list ranks;
    rte_handshake *listener;
    int lifeline;
    rte_watch call_deadline;

    int stop; /* an eventfd */
    rte_watch stop_requested;
    pthread_t thread;
    bool running;
    rte_error outcome;
};

/* The door */

static socklen_t door_address(const char *card_door, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "rte-%.*s",
                          (int)strcspn(card_door, "/"), card_door);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* Anyone on the host can see the address, so only the secret lets a rank in. */
static bool open_door(rte_daemon *daemon, rte_guest_card *card)
{
    char name[16 + 1];
    if (!rte_random_hex(name, sizeof name) ||
        !rte_random_hex(daemon->door_secret, sizeof daemon->door_secret))
        return false;
    snprintf(card->door, sizeof card->door, "%s/%s", name, daemon->door_secret);
    struct sockaddr_un address;
    socklen_t size = door_address(card->door, &address);
    daemon->door = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return daemon->door >= 0 && bind(daemon->door, (struct sockaddr *)&address, size) == 0;
}

bool rte_knock(int door, const char *card_door, uint32_t rank, int socket_to_pass)
{
    struct sockaddr_un address;
    int own = door < 0 ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;
    const char *slash = strchr(card_door, '/');
    rte_writer knock = rte_body_of(RTE_CALLS_VERSION);
    rte_write_u32(&knock, rank);
    rte_write_string(&knock, slash ? slash + 1 : "");
    bool knocked = !knock.failed &&
                   (door >= 0 || connect(own, (struct sockaddr *)&address,
                                         door_address(card_door, &address)) == 0) &&
                   rte_send_fds(door < 0 ? own : door, rte_written(&knock), &socket_to_pass, 1) > 0;
    int error = errno;
    rte_writer_clear(&knock);
    rte_close(&own);
    errno = error;
    return knocked;
}

/* As the launcher */

/* This is the output of jobs that the program has spawned, and it goes where the program's does. */
static void on_guest_output(void *context, rte_name from, uint32_t stream, rte_bytes text)
{
    (void)from;
    rte_guest *guest = context;
    int error = rte_write_all(STDOUT_FILENO + (int)stream, text);
    if (error)
        rte_daemon_fail(guest->daemon, RTE_ESYSTEM, "cannot write a child's output: %s",
                        strerror(error));
}

static void on_guest_failure(void *context, int exit_status, const char *text)
{
    (void)exit_status;
    rte_guest *guest = context;
    rte_fail(&guest->outcome, RTE_ELOST, "%s", text);
}

static void on_guest_end(void *context, int exit_status)
{
    (void)exit_status;
    rte_daemon_stop(((rte_guest *)context)->daemon);
}

bool rte_guest_add_rank(rte_guest *guest, const char *host, const char *invitation)
{
    rte_pool *pool = &guest->daemon->pool;
    rte_host_list *ranks = &guest->ranks;
    rte_host_entry *entries = rte_pool_grow(pool, ranks->entries, ranks->count, sizeof *entries);
    const char *name = rte_pool_copy(pool, host, strlen(host));
    if (!entries || !name)
        return false;
    ranks->entries = entries;
    entries[ranks->count++] = (rte_host_entry){ .name = name, .slots = 1, .max_slots = RTE_NONE };
    return !invitation || rte_launcher_invite(guest->daemon->launcher, host, invitation);
}

static bool start_external_job(rte_guest *guest)
{
    rte_daemon *daemon = guest->daemon;
    char *here = get_current_dir_name();
    rte_app app = { .argv = { (const char *[]){ "a rank", NULL }, 1 },
                    .count = (uint32_t)RTE_MAX(guest->ranks.count, 1U),
                    .directory = here ? here : "/" };
    rte_spec spec = { .apps = &app,
                      .app_count = 1,
                      .hosts = guest->ranks,
                      .policy.map_by = guest->ranks.count ? "seq" : NULL,
                      .inherited_env = daemon->environment,
                      .stdin_rank = RTE_NONE,
                      .grace_ms = RTE_DEFAULT_GRACE_MS,
                      .external = true };
    rte_owner owner = { .context = guest,
                        .output = on_guest_output,
                        .report = on_guest_failure,
                        .ended = on_guest_end };
    bool started = rte_run_start(daemon->launcher, &spec, &owner);
    free(here);
    return started;
}

/* As another daemon */

static void on_parent_called(void *context, int socket)
{
    rte_guest *guest = context;
    rte_handshake_free(guest->listener);
    guest->listener = NULL;
    rte_watch_stop(&guest->call_deadline);
    guest->lifeline = socket;
    rte_lifeline_to_parent(guest->daemon, socket, socket);
}

static void on_never_called(void *context)
{
    rte_daemon_fail(context, RTE_ELOST, "rank 0's host has not called this one; is TCP blocked?");
}

static bool await_parent(rte_guest *guest, rte_guest_card *card)
{
    rte_daemon *daemon = guest->daemon;
    rte_invitation invitation;
    guest->listener = rte_handshake_listen(daemon->base, &invitation, on_parent_called, guest);
    if (!guest->listener)
        return false;
    rte_invitation_text(&invitation, card->invitation);
    rte_watch_init(&guest->call_deadline, daemon->base, -1, 0, on_never_called, daemon);
    return rte_watch_after(&guest->call_deadline, 2 * RTE_DEFAULT_HOST_TIMEOUT_MS);
}

/* Life cycle */

static void dismantle_guest(rte_guest *guest)
{
    rte_watch_stop(&guest->stop_requested);
    rte_watch_stop(&guest->call_deadline);
    rte_handshake_free(guest->listener);
    if (guest->daemon)
        rte_launcher_free(guest->daemon->launcher);
    rte_daemon_free(guest->daemon);
    rte_close(&guest->lifeline);
}

static void *run_guest(void *context)
{
    rte_guest *guest = context;
    if (rte_daemon_run(guest->daemon) != RTE_OK && guest->outcome.status == RTE_OK)
        guest->outcome = guest->daemon->error;
    dismantle_guest(guest);
    return NULL;
}

static void on_stop_requested(void *daemon)
{
    rte_daemon_stop(daemon);
}

static bool become_launcher(rte_daemon *daemon, rte_error *error)
{
    const char *program = rte_env_get(&daemon->environment, "RTE_RTERUN");
    rte_settings settings = { .daemon_path = program ? program : "rterun",
                              .host_timeout_ms = RTE_DEFAULT_HOST_TIMEOUT_MS };
    return rte_launcher_new(daemon, &settings, error);
}

rte_guest *rte_guest_new(bool is_launcher, rte_guest_card *card, rte_error *error)
{
    *card = (rte_guest_card){ .invitation = "" };
    rte_guest *guest = malloc(sizeof *guest);
    if (!guest) {
        rte_fail_memory(error);
        return NULL;
    }
    *guest = (rte_guest){ .lifeline = -1, .stop = eventfd(0, EFD_CLOEXEC) };
    guest->daemon = guest->stop >= 0 ? rte_daemon_new(error) : NULL;
    if (guest->daemon) {
        rte_watch_init(&guest->stop_requested, guest->daemon->base, guest->stop, EV_READ,
                       on_stop_requested, guest->daemon);
        if (rte_watch_start(&guest->stop_requested) && open_door(guest->daemon, card) &&
            (is_launcher ? become_launcher(guest->daemon, error) : await_parent(guest, card)))
            return guest;
    }
    rte_fail(error, RTE_ESYSTEM, "cannot start a daemon in this process: %s", strerror(errno));
    rte_guest_free(guest, false, &(rte_error){ .status = RTE_OK });
    return NULL;
}

rte_status rte_guest_start(rte_guest *guest, rte_error *error)
{
    if (guest->daemon->launcher && !start_external_job(guest))
        return rte_fail_memory(error);
    int failure = rte_thread_start(&guest->thread, run_guest, guest);
    guest->running = !failure;
    return failure ? rte_fail(error, RTE_ESYSTEM, "cannot start a thread: %s", strerror(failure))
                   : RTE_OK;
}

rte_status rte_guest_free(rte_guest *guest, bool patient, rte_error *error)
{
    if (!guest)
        return RTE_OK;
    if (guest->running && !patient)
        eventfd_write(guest->stop, 1);
    if (guest->running)
        pthread_join(guest->thread, NULL);
    else
        dismantle_guest(guest);
    rte_status status = guest->outcome.status;
    if (status != RTE_OK)
        *error = guest->outcome;
    rte_close(&guest->stop);
    free(guest);
    return status;
}
