/* pmi_client.c - does the tasks of client.h through PMI-1 as MPICH would: one write and one
 * blocking read a request. */
#include "test/bench/client.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A longer value goes in pieces. */
enum { MAX_LINE = 2048, PIECE = 900 };

typedef struct client {
    int fd;
    long rank, size;
    char store[256];
    char reply[MAX_LINE + 1];
} client;

static void read_reply(client *pmi)
{
    size_t size = 0;
    do {
        ssize_t got = read(pmi->fd, pmi->reply + size, MAX_LINE - size);
        if (got <= 0)
            errx(1, "rank %ld got no reply", pmi->rank);
        size += (size_t)got;
    } while (pmi->reply[size - 1] != '\n');
    pmi->reply[size - 1] = '\0';
}

/* Exits unless the reply begins with `expected` and tells of no failure. */
__attribute__((format(printf, 3, 4))) static void request(client *pmi, const char *expected,
                                                          const char *format, ...)
{
    char line[MAX_LINE];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (write(pmi->fd, line, (size_t)size) != size)
        err(1, "rank %ld cannot send", pmi->rank);
    read_reply(pmi);
    const char *code = strstr(pmi->reply, " rc=");
    if (strncmp(pmi->reply, expected, strlen(expected)) != 0 || (code && code[4] != '0'))
        errx(1, "rank %ld sent %sand got %s", pmi->rank, line, pmi->reply);
}

/* Cuts the value that follows `key` out of the reply. */
static const char *reply_field(client *pmi, const char *key)
{
    char *value = strstr(pmi->reply, key);
    if (!value)
        errx(1, "rank %ld found no%s in %s", pmi->rank, key, pmi->reply);
    value += strlen(key);
    return strsep(&value, " ");
}

static void begin(client *pmi)
{
    request(pmi, "cmd=response_to_init", "cmd=init pmi_version=1 pmi_subversion=1\n");
    request(pmi, "cmd=maxes", "cmd=get_maxes\n");
    request(pmi, "cmd=appnum", "cmd=get_appnum\n");
    request(pmi, "cmd=my_kvsname", "cmd=get_my_kvsname\n");
    snprintf(pmi->store, sizeof pmi->store, "%s", reply_field(pmi, " kvsname="));
}

static void barrier(client *pmi)
{
    request(pmi, "cmd=barrier_out", "cmd=barrier_in\n");
}

static void put_and_fence(client *pmi, long bytes)
{
    const char *value = value_of(pmi->rank, bytes);
    for (long at = 0; at < bytes; at += PIECE)
        request(pmi, "cmd=put_result", "cmd=put kvsname=%s key=address-%ld-%ld value=%.*s\n",
                pmi->store, pmi->rank, at, PIECE, value + at);
    barrier(pmi);
}

static void get(client *pmi, long rank, long bytes)
{
    const char *value = value_of(rank, bytes);
    for (long at = 0; at < bytes; at += PIECE) {
        request(pmi, "cmd=get_result", "cmd=get kvsname=%s key=address-%ld-%ld\n", pmi->store, rank,
                at);
        if (strncmp(reply_field(pmi, " value="), value + at, PIECE) != 0)
            errx(1, "rank %ld got a wrong value for rank %ld", pmi->rank, rank);
    }
}

static void exchange(client *pmi, long bytes)
{
    put_and_fence(pmi, bytes);
    for (long rank = 0; rank < pmi->size; rank++)
        get(pmi, rank, bytes);
}

static void neighbours(client *pmi, long bytes)
{
    put_and_fence(pmi, bytes);
    get(pmi, (pmi->rank + 1) % pmi->size, bytes);
}

static void barriers(client *pmi, long count)
{
    while (count-- > 0)
        barrier(pmi);
}

static void spawns(client *pmi, long count)
{
    while (count-- > 0)
        request(pmi, "cmd=spawn_result",
                "mcmd=spawn\nnprocs=1\nexecname=/bin/true\ntotspawns=1\nspawnssofar=1\nargcnt=0\n"
                "preput_num=0\ninfo_num=0\nendcmd\n");
}

static void names(client *pmi, long count)
{
    while (count-- > 0) {
        request(pmi, "cmd=publish_result", "cmd=publish_name service=service port=port\n");
        request(pmi, "cmd=lookup_result", "cmd=lookup_name service=service\n");
        request(pmi, "cmd=unpublish_result", "cmd=unpublish_name service=service\n");
    }
}

int main(int argc, char **argv)
{
    static void (*const work[])(client *, long) = { [EXCHANGE] = exchange,
                                                    [NEIGHBOURS] = neighbours,
                                                    [BARRIERS] = barriers,
                                                    [SPAWNS] = spawns,
                                                    [NAMES] = names };
    task chosen = task_from(argc, argv);
    client pmi = { .fd = (int)number_from(getenv("PMI_FD")),
                   .rank = number_from(getenv("PMI_RANK")),
                   .size = number_from(getenv("PMI_SIZE")) };
    begin(&pmi);
    work[chosen](&pmi, number_from(argv[2]));
    request(&pmi, "cmd=finalize_ack", "cmd=finalize\n");
    puts("ok");
    return 0;
}
