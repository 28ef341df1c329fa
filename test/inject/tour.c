/* tour.c - goes through most of rte.h and checks each result. It leaves properly after an error.
 *
 *   tour [spawn]
 */
#include "rte.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* More than it takes for two processes to get a socket of their own. */
enum { ROUNDS = 20, LARGE = 300000 };

static rte_ctx *rte;
static rte_name self;

static void leave(int status)
{
    if (rte_finalize(rte) != RTE_OK && status == 0) {
        fputs("tour: rte_finalize failed\n", stderr);
        status = 1;
    }
    exit(status);
}

static void must(rte_status status)
{
    if (status == RTE_OK)
        return;
    fprintf(stderr, "tour: %s\n", rte_last_error(rte));
    leave(1);
}

/* A wrong result from a call that succeeded counts as a crash. */
static void expect(bool holds)
{
    if (!holds)
        abort();
}

static void keys(uint32_t size)
{
    must(rte_put(rte, RTE_SCOPE_JOB, "square", rte_uint_value((uint64_t)self.rank * self.rank)));
    must(rte_fence(rte, NULL));
    for (uint32_t rank = 0; rank < size; rank++) {
        rte_value value;
        must(rte_get(rte, (rte_name){ self.job, rank }, "square", &value));
        expect(value.as.natural == (uint64_t)rank * rank);
    }
}

static void collectives(uint32_t size)
{
    static char data[LARGE];
    data[LARGE - 1] = self.rank == 0 ? '!' : '?';
    must(rte_barrier(rte, NULL, NULL));
    must(rte_broadcast(rte, NULL, (rte_name){ self.job, 0 }, data, sizeof data, NULL));
    expect(data[LARGE - 1] == '!');
    rte_block *all;
    must(rte_allgather(rte, NULL, &self.rank, sizeof self.rank, &all, NULL));
    for (uint32_t rank = 0; rank < size; rank++)
        expect(*(const uint32_t *)all[rank].data == rank);
    free(all);
}

static void messages(uint32_t size)
{
    rte_name next = { self.job, (self.rank + 1) % size };
    rte_name previous = { self.job, (self.rank + size - 1) % size };
    for (uint32_t round = 0; round < ROUNDS; round++) {
        uint32_t got;
        must(rte_send(rte, next, 0, &round, sizeof round, NULL));
        must(rte_receive(rte, previous, 0, &got, sizeof got, NULL, NULL));
        expect(got == round);
    }
}

static void be_parent(const char *program)
{
    must(rte_publish(rte, "word", "hello"));
    rte_app_spec app = { .argv = (const char *[]){ program, NULL }, .count = 1 };
    rte_name child = { 0 };
    must(rte_spawn(rte, &(rte_job_spec){ .apps = &app, .app_count = 1 }, &child.job));
    char word[RTE_MAX_PORT];
    must(rte_receive(rte, child, 0, word, sizeof word, NULL, NULL));
    expect(strcmp(word, "hello") == 0);
    must(rte_unpublish(rte, "word"));
}

static void be_child(rte_name parent)
{
    char word[RTE_MAX_PORT] = "";
    must(rte_lookup(rte, "word", 0, word));
    must(rte_send(rte, parent, 0, word, sizeof word, NULL));
}

int main(int argc, char **argv)
{
    must(rte_init(&rte));
    self = rte_self(rte)->name;
    if (rte_parent(rte).job) {
        be_child(rte_parent(rte));
        leave(0);
    }
    keys(rte_self(rte)->job_size);
    collectives(rte_self(rte)->job_size);
    messages(rte_self(rte)->job_size);
    if (argc > 1 && self.rank == 0)
        be_parent(argv[0]);
    printf("rank %u is done\n", self.rank);
    leave(0);
}
