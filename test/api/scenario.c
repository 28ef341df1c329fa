/* scenario.c - plays one scenario, and holds the helpers of all. */
#include "test/api/scenario.h"

#include <err.h>
#include <inttypes.h>
#include <stdarg.h>
#include <unistd.h>

char **command, **arguments;
rte_ctx *rte;
uint32_t my_rank, job_size;

static const scenario *scenarios;

void enlist(scenario *entry)
{
    entry->next = scenarios;
    scenarios = entry;
}

void join(void)
{
    OK(rte_init(&rte));
    my_rank = rte_self(rte)->name.rank;
    job_size = rte_self(rte)->job_size;
}

void leave(void)
{
    rte_ctx *leaving = rte;
    rte = NULL;
    OK(rte_finalize(leaving));
}

int main(int argc, char **argv)
{
    if (!getenv("WITHOUT_MAIN_SELF"))
        rte_main_self(argc, argv);
    const scenario *chosen = scenarios;
    while (chosen && (argc < 2 || strcmp(chosen->name, argv[1]) != 0))
        chosen = chosen->next;
    if (!chosen)
        errx(2, "no such scenario: %s", argc < 2 ? "" : argv[1]);
    command = argv;
    arguments = argv + 2;
    setvbuf(stdout, NULL, _IOLBF, 0);

    if (!chosen->joins_by_itself)
        join();
    chosen->play();
    leave();
    printf("ok\n");
    return 0;
}

/* ---- Checks ---- */

void fail_at(const char *file, int line, const char *format, ...)
{
    char text[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    fprintf(stderr, "%s:%d: rank %u: %s\n", file, line, my_rank, text);
    _exit(1);
}

void check_status(const char *file, int line, const char *call, rte_status got, rte_status wanted)
{
    if (got != wanted)
        fail_at(file, line, "%s returned %d, not %d: %s", call, got, wanted,
                rte && got != RTE_OK ? rte_last_error(rte) : "");
}

void check_number(const char *file, int line, const char *what, uint64_t got, uint64_t wanted)
{
    if (got != wanted)
        fail_at(file, line, "%s is %" PRIu64 ", not %" PRIu64, what, got, wanted);
}

void check_text(const char *file, int line, const char *what, const char *got, const char *wanted)
{
    if (!got || strcmp(got, wanted) != 0)
        fail_at(file, line, "%s is \"%s\", not \"%s\"", what, got ? got : "(null)", wanted);
}

/* ---- Processes ---- */

rte_name myself(void)
{
    return rte_self(rte)->name;
}

rte_name sibling(uint32_t rank)
{
    return (rte_name){ myself().job, rank };
}

rte_name last_rank(void)
{
    return sibling(job_size - 1);
}

bool same_name(rte_name a, rte_name b)
{
    return a.job == b.job && a.rank == b.rank;
}

bool is_me(rte_name name)
{
    return same_name(name, myself());
}

rte_peer describe(rte_name name)
{
    rte_peer peer;
    OK(rte_describe(rte, name, &peer));
    return peer;
}

bool is_spawned(void)
{
    return rte_parent(rte).job != 0;
}

uint64_t spawn_scenario(const char *name, uint32_t count)
{
    uint64_t job = 0;
    OK(rte_spawn(rte, JOB_OF(.argv = WORDS(command[0], name), .count = count), &job));
    return job;
}

/* ---- Data ---- */

static unsigned char pattern_byte(size_t at, size_t seed)
{
    return (unsigned char)(at * 7 + (at >> 8) * 5 + (at >> 16) * 3 + (at >> 24) + seed * 11);
}

void *new_pattern(size_t size, size_t seed)
{
    unsigned char *bytes = malloc(size ? size : 1);
    CHECK(bytes);
    for (size_t at = 0; at < size; at++)
        bytes[at] = pattern_byte(at, seed);
    return bytes;
}

bool has_pattern(const void *data, size_t size, size_t seed)
{
    const unsigned char *bytes = data;
    size_t at = 0;
    while (at < size && bytes[at] == pattern_byte(at, seed))
        at++;
    return at == size;
}

void send_number(rte_name to, uint64_t number)
{
    OK(rte_send(rte, to, 0, &number, sizeof number, NULL));
}

uint64_t receive_number(rte_name from)
{
    uint64_t number = 0;
    OK(rte_receive(rte, from, 0, &number, sizeof number, NULL, NULL));
    return number;
}

void send_pattern(rte_name to, size_t size, size_t seed)
{
    void *data = new_pattern(size, seed);
    OK(rte_send(rte, to, 0, data, size, NULL));
    explicit_bzero(data, size); /* a completed send no longer needs it */
    free(data);
}

void expect_pattern(rte_name from, size_t size, size_t seed)
{
    void *buffer = calloc(1, size + 1);
    rte_envelope envelope;
    OK(rte_receive(rte, from, 0, buffer, size, &envelope, NULL));
    CHECK_EQ(envelope.size, size);
    CHECK(has_pattern(buffer, size, seed));
    free(buffer);
}

void share_card(void)
{
    OK(rte_put(rte, RTE_SCOPE_JOB, "card", rte_uint_value(myself().job ^ my_rank << 16)));
    OK(rte_fence(rte, NULL));
}

void check_card(rte_name owner)
{
    rte_value card;
    OK(rte_get(rte, owner, "card", &card));
    CHECK_EQ(card.as.natural, owner.job ^ owner.rank << 16);
}

/* ---- Files ---- */

/* The file appears whole. */
void write_file(const char *name, const char *text)
{
    char draft[64];
    snprintf(draft, sizeof draft, "draft.%d", getpid());
    FILE *file = fopen(draft, "w");
    CHECK(file);
    fputs(text, file);
    CHECK(fclose(file) == 0 && rename(draft, name) == 0);
}

bool file_exists(const char *name)
{
    return access(name, F_OK) == 0;
}

void await_file(const char *name)
{
    while (!file_exists(name))
        usleep(5000);
}

void read_file(const char *name, char *text, size_t room)
{
    await_file(name);
    FILE *file = fopen(name, "r");
    CHECK(file);
    text[fread(text, 1, room - 1, file)] = '\0';
    fclose(file);
}

void announce(void)
{
    char name[32], pid[32];
    snprintf(name, sizeof name, "pid.%u", my_rank);
    snprintf(pid, sizeof pid, "%d\n", getpid());
    write_file(name, pid);
}

void await_announcement(uint32_t rank)
{
    char name[32];
    snprintf(name, sizeof name, "pid.%u", rank);
    await_file(name);
}

uint64_t status_field(const char *path, const char *field, int base)
{
    char status[8 * KB];
    read_file(path, status, sizeof status);
    const char *found = strstr(status, field);
    CHECK(found);
    return strtoull(found + strlen(field), NULL, base);
}
