/* scenario.h - what the tests of rte.h share.
 *
 * `scenario NAME [ARG]...` joins a job, plays the scenario NAME, finalizes and prints "ok". The
 * first check that fails ends it with status 1. The .bats files say how and where each is run.
 */
#ifndef SCENARIO_H
#define SCENARIO_H

#include "rte.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KB = 1024, MB = 1024 * 1024 };

/* How long to wait for what must not happen. No test depends on anything happening within it. */
enum { A_MOMENT = 100 };

/* ---- Scenarios ---- */

typedef struct scenario {
    const char *name;
    void (*play)(void);
    bool joins_by_itself;
    const struct scenario *next;
} scenario;

void enlist(scenario *entry);

#define DEFINE_SCENARIO(name, joins_by_itself)                                                     \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void enlist_##name(void)                                   \
    {                                                                                              \
        static scenario entry = { #name, name, joins_by_itself, NULL };                            \
        enlist(&entry);                                                                            \
    }                                                                                              \
    static void name(void)

#define SCENARIO(name) DEFINE_SCENARIO(name, false)
/* One that has something to do before it calls join(). */
#define EARLY_SCENARIO(name) DEFINE_SCENARIO(name, true)

extern char **command;   /* this process's argv */
extern char **arguments; /* the words after the scenario's name */
extern rte_ctx *rte;
extern uint32_t my_rank, job_size;

void join(void);
void leave(void); /* finalizes early */

/* ---- Checks ---- */

_Noreturn void fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void check_status(const char *file, int line, const char *call, rte_status got, rte_status wanted);
void check_number(const char *file, int line, const char *what, uint64_t got, uint64_t wanted);
void check_text(const char *file, int line, const char *what, const char *got, const char *wanted);

#define CHECK(truth) ((truth) ? (void)0 : fail_at(__FILE__, __LINE__, "not true: %s", #truth))
#define CHECK_EQ(got, wanted)                                                                      \
    check_number(__FILE__, __LINE__, #got, (uint64_t)(got), (uint64_t)(wanted))
#define CHECK_TEXT(got, wanted) check_text(__FILE__, __LINE__, #got, got, wanted)
#define RETURNS(status, call) check_status(__FILE__, __LINE__, #call, call, status)
#define OK(call) RETURNS(RTE_OK, call)

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* ---- Processes ---- */

rte_name myself(void);
rte_name sibling(uint32_t rank);
rte_name last_rank(void);
bool is_me(rte_name name);
bool same_name(rte_name a, rte_name b);
rte_peer describe(rte_name name);

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define JOB_OF(...) (&(rte_job_spec){ .apps = &(rte_app_spec){ __VA_ARGS__ }, .app_count = 1 })

bool is_spawned(void);
/* Starts `count` ranks of the scenario `name`, and returns their job. */
uint64_t spawn_scenario(const char *name, uint32_t count);

/* ---- Data ---- */

/* Bytes that depend on their position and on `seed`. The caller frees them. */
void *new_pattern(size_t size, size_t seed);
bool has_pattern(const void *data, size_t size, size_t seed);

void send_number(rte_name to, uint64_t number);
uint64_t receive_number(rte_name from);
void send_pattern(rte_name to, size_t size, size_t seed);
void expect_pattern(rte_name from, size_t size, size_t seed);

/* Puts a key that is made from this process's name, and fences. */
void share_card(void);
void check_card(rte_name owner);

/* ---- Talking to the test, and to each other behind the library's back, through files ---- */

void write_file(const char *name, const char *text);
bool file_exists(const char *name);
void await_file(const char *name);
/* Waits for the file first. */
void read_file(const char *name, char *text, size_t room);
/* Writes pid.RANK, as the tests' other ranks do. */
void announce(void);
void await_announcement(uint32_t rank);

/* The number after `field` in a file such as /proc/self/status. */
uint64_t status_field(const char *path, const char *field, int base);

#endif
