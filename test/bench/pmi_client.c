/* pmi_client.c - a rank that uses PMI-1 as MPICH does: one write and one blocking read a request.
 *
 *   pmi_client exchange BYTES    puts a value, enters a barrier, gets and checks every rank's
 *   pmi_client barriers COUNT
 *
 * Prints "ok" if all went well, since some launchers exit with 0 when it did not.
 */
#include "test/bench/bench.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LINE = 1024, MAX_VALUE = 512 };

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

/* The rank's number in hexadecimal, over and over. */
static void value_of(long rank, long bytes, char *value)
{
    for (long i = 0; i < bytes; i++)
        value[i] = "0123456789abcdef"[rank >> (i % 8 * 4) & 15];
    value[bytes] = '\0';
}

static void exchange(client *pmi, long bytes)
{
    char value[MAX_VALUE + 1];
    if (bytes > MAX_VALUE)
        errx(2, "a value has at most %d bytes", MAX_VALUE);
    value_of(pmi->rank, bytes, value);
    request(pmi, "cmd=put_result", "cmd=put kvsname=%s key=address-%ld value=%s\n", pmi->store,
            pmi->rank, value);
    barrier(pmi);
    for (long rank = 0; rank < pmi->size; rank++) {
        request(pmi, "cmd=get_result", "cmd=get kvsname=%s key=address-%ld\n", pmi->store, rank);
        value_of(rank, bytes, value);
        if (strcmp(reply_field(pmi, " value="), value) != 0)
            errx(1, "rank %ld got a wrong value for rank %ld", pmi->rank, rank);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3 || (strcmp(argv[1], "exchange") != 0 && strcmp(argv[1], "barriers") != 0))
        errx(2, "usage: pmi_client exchange BYTES | barriers COUNT");
    long amount = number_from(argv[2]);
    client pmi = { .fd = (int)number_from(getenv("PMI_FD")),
                   .rank = number_from(getenv("PMI_RANK")),
                   .size = number_from(getenv("PMI_SIZE")) };
    begin(&pmi);
    if (strcmp(argv[1], "exchange") == 0)
        exchange(&pmi, amount);
    else
        for (long i = 0; i < amount; i++)
            barrier(&pmi);
    request(&pmi, "cmd=finalize_ack", "cmd=finalize\n");
    puts("ok");
    return 0;
}
