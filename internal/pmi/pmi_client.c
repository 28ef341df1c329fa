/* pmi_client.c - speaks PMI to the launcher that started this process, when that is not ours.
 *
 * Every launcher serves PMI-1, but Slurm's names work only in PMI-2. Launchers differ in what they
 * check, so the rules about names are kept here.
 */
#include "internal/pmi/pmi_client.h"

#include "internal/base/list.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PMI_ABORT_PATIENCE_MS = 5000 };

typedef struct pmi_own_name {
    rte_node node;
    char text[];
} pmi_own_name;

struct rte_pmi_client {
    int fd;
    rte_pmi_version version;
    char job[RTE_PMI_NAME_MAX];
    rte_list names;
    rte_pmi_line reply; /* the latest, which points into `message` */
    char message[RTE_PMI_MESSAGE_MAX];
};

static const char *pmi_word(const rte_pmi_client *client, const char *in_1, const char *in_2)
{
    return client->version == RTE_PMI_1 ? in_1 : in_2;
}

/* Text travels with %XX for each byte that some launcher would mangle. */

/* Returns false if it does not fit. An empty text, which would be mangled too, is its NUL. */
static bool escape_for_pmi(const char *text, char *escaped, size_t room)
{
    size_t size = 0;
    do {
        unsigned char byte = (unsigned char)*text;
        bool plain = byte > ' ' && byte <= '~' && !strchr("%;=\\", byte);
        size += (size_t)snprintf(escaped + size, room - size, plain ? "%c" : "%%%02X", byte);
    } while (size < room && *text && *++text);
    return size < room;
}

/* Stops at a space, where a PMI-1 reply may go on with other fields. */
static bool unescape_from_pmi(const char *escaped, char *text, size_t room)
{
    size_t size = 0;
    for (const char *at = escaped; *at && *at != ' ' && size < room; at++) {
        text[size++] = *at;
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            text[size - 1] = (char)strtol((const char[]){ at[1], at[2], '\0' }, NULL, 16);
            at += 2;
        }
    }
    text[RTE_MIN(size, room - 1)] = '\0';
    return size < room;
}

/* One request and its reply */

/* Whether a call that has failed should be made again. The socket may be non-blocking. */
static bool pmi_may_retry(const rte_pmi_client *client, short events)
{
    if (errno != EAGAIN)
        return errno == EINTR;
    poll(&(struct pollfd){ .fd = client->fd, .events = events }, 1, -1);
    return true;
}

static bool send_pmi_request(rte_pmi_client *client, const rte_pmi_line *request)
{
    size_t size = rte_pmi_join(client->version, request, client->message);
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(client->fd, client->message + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && !pmi_may_retry(client, POLLOUT))
            return false;
        done += (size_t)RTE_MAX(sent, 0);
    }
    return size > 0;
}

static bool receive_pmi_reply(rte_pmi_client *client)
{
    size_t size = 0, length = 0;
    while (length == 0) {
        ssize_t got = recv(client->fd, client->message + size, sizeof client->message - size, 0);
        if (got == 0 || (got < 0 && !pmi_may_retry(client, POLLIN)))
            return false;
        size += (size_t)RTE_MAX(got, 0);
        length = rte_pmi_message_length(client->version, (rte_bytes){ client->message, size });
        if (length == 0 && size == sizeof client->message)
            length = 1; /* too long to be a reply, so it reads as none */
    }
    client->message[length - 1] = '\0';
    rte_pmi_split_message(client->version, client->message, &client->reply);
    return true;
}

/* Returns `refusal` if the launcher says no. Not all of them send `rc` when they say yes. */
static rte_status call_pmi(rte_pmi_client *client, const rte_pmi_line *request, rte_status refusal,
                           rte_error *error)
{
    const char *name = request->fields[0].value;
    const rte_pmi_line *reply = &client->reply;
    if (!send_pmi_request(client, request) || !receive_pmi_reply(client))
        return rte_fail(error, RTE_ELOST, "the launcher has closed its PMI socket");
    if (!rte_pmi_field(reply, "cmd"))
        return rte_fail(error, RTE_EPROTO, "the launcher's reply to \"%s\" is not PMI", name);
    if ((rte_pmi_field(reply, "rc") && !rte_pmi_field_is(reply, "rc", "0")) ||
        rte_pmi_field_is(reply, "info", "fail") || rte_pmi_field_is(reply, "found", "FALSE"))
        return rte_fail(error, refusal, "the launcher refused the PMI request \"%s\"", name);
    return RTE_OK;
}

/* Copies a field of the latest reply. */
static rte_status take_pmi_field(const rte_pmi_client *client, const char *key, char *value,
                                 size_t room, rte_error *error)
{
    const char *escaped = rte_pmi_field(&client->reply, key);
    if (escaped && unescape_from_pmi(escaped, value, room))
        return RTE_OK;
    return rte_fail(error, RTE_EPROTO, "the launcher's PMI reply has no usable \"%s\"", key);
}

static rte_status fail_too_long_for_pmi(const char *key, rte_error *error)
{
    return rte_fail(error, RTE_EINVAL, "\"%.100s\" or its value is too long for PMI", key);
}

/* Keys */

static rte_status call_about_key(rte_pmi_client *client, const char *command, const char *key,
                                 const char *value, rte_status refusal, rte_error *error)
{
    char sent_key[RTE_PMI_KEY_MAX], sent_value[RTE_PMI_VALUE_MAX];
    if (!escape_for_pmi(key, sent_key, sizeof sent_key) ||
        (value && !escape_for_pmi(value, sent_value, sizeof sent_value)))
        return fail_too_long_for_pmi(key, error);
    return call_pmi(client,
                    RTE_PMI_LINE({ "cmd", command },
                                 { pmi_word(client, "kvsname", "jobid"), client->job },
                                 { "key", sent_key }, { "value", value ? sent_value : NULL }),
                    refusal, error);
}

rte_status rte_pmi_client_put(rte_pmi_client *client, const char *key, const char *value,
                              rte_error *error)
{
    return call_about_key(client, pmi_word(client, "put", "kvs-put"), key, value, RTE_EPROTO,
                          error);
}

rte_status rte_pmi_client_barrier(rte_pmi_client *client, rte_error *error)
{
    return call_pmi(client, RTE_PMI_LINE({ "cmd", pmi_word(client, "barrier_in", "kvs-fence") }),
                    RTE_ELOST, error);
}

rte_status rte_pmi_client_get(rte_pmi_client *client, const char *key,
                              char value[RTE_PMI_VALUE_MAX], rte_error *error)
{
    rte_status status =
        call_about_key(client, pmi_word(client, "get", "kvs-get"), key, NULL, RTE_ENOTFOUND, error);
    if (status == RTE_ENOTFOUND)
        return rte_fail(error, status, "the launcher has no key \"%s\"", key);
    return status ? status : take_pmi_field(client, "value", value, RTE_PMI_VALUE_MAX, error);
}

/* Names */

static rte_status call_about_name(rte_pmi_client *client, const char *command, const char *name,
                                  const char *value, rte_status refusal, rte_error *error)
{
    char sent_name[3 * RTE_MAX_KEY + 1], port[3 * RTE_MAX_PORT];
    if (!escape_for_pmi(name, sent_name, sizeof sent_name) ||
        (value && (strlen(value) >= RTE_MAX_PORT || !escape_for_pmi(value, port, sizeof port))))
        return fail_too_long_for_pmi(name, error);
    return call_pmi(client,
                    RTE_PMI_LINE({ "cmd", command },
                                 { pmi_word(client, "service", "name"), sent_name },
                                 { "port", value ? port : NULL }),
                    refusal, error);
}

rte_status rte_pmi_client_lookup(rte_pmi_client *client, const char *name, char value[RTE_MAX_PORT],
                                 rte_error *error)
{
    rte_status status = call_about_name(client, pmi_word(client, "lookup_name", "name-lookup"),
                                        name, NULL, RTE_ENOTFOUND, error);
    if (status == RTE_ENOTFOUND)
        return rte_fail(error, status, "nobody has published \"%s\"", name);
    const char *key = pmi_word(client, "port", "value");
    return status ? status : take_pmi_field(client, key, value, RTE_MAX_PORT, error);
}

static bool pmi_name_is_taken(rte_pmi_client *client, const char *name)
{
    return rte_pmi_client_lookup(client, name, (char[RTE_MAX_PORT]){ 0 }, &(rte_error){ 0 }) ==
           RTE_OK;
}

/* Slurm would let us replace another's name, and the others refuse without saying why. */
static rte_status claim_pmi_name(rte_pmi_client *client, const char *name, const char *value,
                                 rte_error *error)
{
    if (!pmi_name_is_taken(client, name)) {
        rte_status status =
            call_about_name(client, pmi_word(client, "publish_name", "name-publish"), name, value,
                            RTE_EPROTO, error);
        if (status != RTE_EPROTO || !pmi_name_is_taken(client, name))
            return status;
    }
    return rte_fail(error, RTE_EEXIST, "\"%s\" has already been published", name);
}

rte_status rte_pmi_client_publish(rte_pmi_client *client, const char *name, const char *value,
                                  rte_error *error)
{
    pmi_own_name *own = calloc(1, sizeof *own + strlen(name) + 1);
    if (!own)
        return rte_fail_memory(error);
    rte_status status = claim_pmi_name(client, name, value, error);
    if (status != RTE_OK) {
        free(own);
        return status;
    }
    memcpy(own->text, name, strlen(name) + 1);
    rte_list_append(&client->names, own);
    return RTE_OK;
}

static rte_status withdraw_pmi_name(rte_pmi_client *client, const pmi_own_name *own,
                                    rte_error *error)
{
    return call_about_name(client, pmi_word(client, "unpublish_name", "name-unpublish"), own->text,
                           NULL, RTE_ENOTFOUND, error);
}

rte_status rte_pmi_client_unpublish(rte_pmi_client *client, const char *name, rte_error *error)
{
    RTE_EACH(pmi_own_name, own, &client->names) {
        if (strcmp(own->text, name) != 0)
            continue;
        rte_status status = withdraw_pmi_name(client, own, error);
        rte_list_remove(&client->names, own);
        free(own);
        return status;
    }
    return rte_fail(error, RTE_ENOTFOUND, "this process has not published \"%s\"", name);
}

/* Beginning and ending */

static bool read_number_variable(const char *name, uint32_t *value)
{
    const char *text = getenv(name);
    return text && rte_parse_u32(text, INT32_MAX, value);
}

/* Without PMI_FD. A batch script or the shell of an allocation is no task of a Slurm step. */
static rte_status refuse_other_launchers(rte_error *error)
{
    uint32_t tasks;
    if (getenv("PMI_PORT"))
        return rte_fail(error, RTE_EPROTO,
                        "the launcher offers PMI on a port (PMI_PORT), which this program cannot "
                        "use\nstart it without -pmi-port, or with rterun");
    if (getenv("PMIX_RANK") || getenv("PMIX_NAMESPACE") || getenv("OMPI_COMM_WORLD_SIZE"))
        return rte_fail(error, RTE_EPROTO,
                        "the launcher speaks PMIx, which this program does not\n"
                        "start it with rterun, MPICH's mpiexec or srun --mpi=pmi2");
    if (read_number_variable("SLURM_STEP_NUM_TASKS", &tasks) && tasks > 1)
        return rte_fail(error, RTE_EPROTO,
                        "srun started %u tasks with no way to find each other\nadd --mpi=pmi2",
                        tasks);
    if (read_number_variable("PMI_SIZE", &tasks) && tasks > 1)
        return rte_fail(error, RTE_EPROTO, "the launcher started %u ranks but set no PMI_FD",
                        tasks);
    return RTE_OK;
}

/* Hydra, which sets MPI_LOCALRANKID, may itself have been started by srun. */
static bool slurm_serves_pmi(void)
{
    return getenv("SLURM_STEP_ID") && getenv("PMI_JOBID") && !getenv("MPI_LOCALRANKID");
}

/* Both versions open in the words of PMI-1. */
static rte_status agree_on_pmi_version(rte_pmi_client *client, rte_error *error)
{
    bool second = slurm_serves_pmi();
    rte_status status =
        call_pmi(client,
                 RTE_PMI_LINE({ "cmd", "init" }, { "pmi_version", second ? "2" : "1" },
                              { "pmi_subversion", second ? "0" : "1" }),
                 RTE_EPROTO, error);
    if (status == RTE_OK && second && rte_pmi_field_is(&client->reply, "pmi_version", "2"))
        client->version = RTE_PMI_2;
    return status;
}

static rte_status learn_pmi_job(rte_pmi_client *client, uint32_t *app, rte_error *error)
{
    if (call_pmi(client,
                 RTE_PMI_LINE({ "cmd", pmi_word(client, "get_appnum", "fullinit") },
                              { "pmirank", pmi_word(client, NULL, getenv("PMI_RANK")) },
                              { "pmijobid", pmi_word(client, NULL, getenv("PMI_JOBID")) },
                              { "threaded", pmi_word(client, NULL, "FALSE") }),
                 RTE_EPROTO, error))
        return error->status;
    const char *number = rte_pmi_field(&client->reply, "appnum");
    if (!number || !rte_parse_u32(number, INT32_MAX, app)) /* Slurm says -1 */
        *app = 0;
    if (call_pmi(client, RTE_PMI_LINE({ "cmd", pmi_word(client, "get_my_kvsname", "job-getid") }),
                 RTE_EPROTO, error))
        return error->status;
    const char *job = rte_pmi_field(&client->reply, pmi_word(client, "kvsname", "jobid"));
    snprintf(client->job, sizeof client->job, "%s", job ? job : "");
    return RTE_OK;
}

rte_status rte_pmi_client_open(rte_pmi_client **client, uint32_t *rank, uint32_t *size,
                               uint32_t *app, rte_error *error)
{
    *client = NULL;
    *rank = *app = 0;
    *size = 1;
    if (!getenv("PMI_FD"))
        return refuse_other_launchers(error);
    uint32_t fd;
    struct stat file;
    if (!read_number_variable("PMI_FD", &fd) || fstat((int)fd, &file) != 0 ||
        !S_ISSOCK(file.st_mode))
        return rte_fail(error, RTE_EPROTO,
                        "PMI_FD=%s is not an open socket\n"
                        "whatever stands between the launcher and this program must pass it on",
                        getenv("PMI_FD"));
    if (!read_number_variable("PMI_RANK", rank) || !read_number_variable("PMI_SIZE", size) ||
        *rank >= *size)
        return rte_fail(error, RTE_EPROTO, "PMI_FD comes without a valid PMI_RANK and PMI_SIZE");

    rte_pmi_client *opened = calloc(1, sizeof *opened);
    if (!opened)
        return rte_fail_memory(error);
    opened->fd = (int)fd;
    fcntl(opened->fd, F_SETFD, FD_CLOEXEC);
    if (agree_on_pmi_version(opened, error) || learn_pmi_job(opened, app, error)) {
        rte_pmi_client_close(opened, false);
        return error->status;
    }
    *client = opened;
    return RTE_OK;
}

void rte_pmi_client_abort(rte_pmi_client *client, int status)
{
    char code[16], text[48];
    snprintf(code, sizeof code, "%d", status);
    snprintf(text, sizeof text, "aborted with status %d", status); /* Slurm drops the code */
    if (send_pmi_request(client, RTE_PMI_LINE({ "cmd", "abort" }, { "exitcode", code },
                                              { "isworld", pmi_word(client, NULL, "TRUE") },
                                              { "msg", pmi_word(client, NULL, text) })))
        poll(&(struct pollfd){ .fd = client->fd }, 1, PMI_ABORT_PATIENCE_MS);
}

void rte_pmi_client_close(rte_pmi_client *client, bool finalize)
{
    if (!client)
        return;
    rte_error ignored;
    for (pmi_own_name *own; (own = rte_list_pop(&client->names)); free(own))
        if (finalize)
            withdraw_pmi_name(client, own, &ignored);
    if (finalize)
        call_pmi(client, RTE_PMI_LINE({ "cmd", "finalize" }), RTE_EPROTO, &ignored);
    close(client->fd);
    free(client);
}
