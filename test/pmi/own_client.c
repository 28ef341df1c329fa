/* own_client.c - uses our PMI client under whatever launcher starts it. Its argument says how. */
#include "internal/pmi/pmi_client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct self {
    rte_pmi_client *pmi;
    uint32_t rank, size, app;
    rte_error error;
} self;

#define CHECK(condition) check(me, condition, #condition)

static void check(const self *me, bool holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "rank %u: not so: %s (%s)\n", me->rank, condition, me->error.text);
    exit(EXIT_FAILURE);
}

static void barrier(self *me)
{
    CHECK(rte_pmi_client_barrier(me->pmi, &me->error) == RTE_OK);
}

/* Texts of `size` bytes at most: empty, all that must be escaped, and every byte in turn. */
enum { KINDS = 3 };

static const char *sample(int kind, uint32_t rank, size_t size, char *text)
{
    size = kind == 0 ? 0 : size;
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(kind == 1 ? " ;=\n\\%"[(rank + i) % 6] : (int)(1 + (rank + i) % 255));
    text[size] = '\0';
    return text;
}

static void keys(self *me)
{
    char key[32], text[301], value[RTE_PMI_VALUE_MAX];
    for (int kind = 0; kind < KINDS; kind++) {
        snprintf(key, sizeof key, "kind %d; rank=%u", kind, me->rank);
        sample(kind, me->rank, 300, text);
        CHECK(rte_pmi_client_put(me->pmi, key, text, &me->error) == RTE_OK);
        barrier(me);
        for (uint32_t rank = 0; rank < me->size; rank++) {
            snprintf(key, sizeof key, "kind %d; rank=%u", kind, rank);
            CHECK(rte_pmi_client_get(me->pmi, key, value, &me->error) == RTE_OK);
            CHECK(strcmp(value, sample(kind, rank, 300, text)) == 0);
        }
    }
    CHECK(rte_pmi_client_get(me->pmi, "absent", value, &me->error) == RTE_ENOTFOUND);
}

/* Rank 0 owns the name. */
static void one_name(self *me, const char *name, const char *text)
{
    char value[RTE_MAX_PORT];
    if (me->rank == 0)
        CHECK(rte_pmi_client_publish(me->pmi, name, text, &me->error) == RTE_OK);
    barrier(me);
    CHECK(rte_pmi_client_publish(me->pmi, name, "other", &me->error) == RTE_EEXIST);
    if (me->rank != 0)
        CHECK(rte_pmi_client_unpublish(me->pmi, name, &me->error) == RTE_ENOTFOUND);
    CHECK(rte_pmi_client_lookup(me->pmi, name, value, &me->error) == RTE_OK);
    CHECK(strcmp(value, text) == 0);
    barrier(me);
    if (me->rank == 0)
        CHECK(rte_pmi_client_unpublish(me->pmi, name, &me->error) == RTE_OK);
    barrier(me);
    CHECK(rte_pmi_client_lookup(me->pmi, name, value, &me->error) == RTE_ENOTFOUND);
}

static void names(self *me, size_t size)
{
    char name[RTE_MAX_KEY + 1], text[RTE_MAX_PORT];
    for (int kind = 0; kind < KINDS; kind++)
        one_name(me, sample(kind, 0, size, name), sample(kind, 1, size, text));
}

int main(int argc, char **argv)
{
    self me = { 0 };
    const char *mode = argc > 1 ? argv[1] : "";
    if (rte_pmi_client_open(&me.pmi, &me.rank, &me.size, &me.app, &me.error) != RTE_OK) {
        fprintf(stderr, "%s\n", me.error.text);
        return EXIT_FAILURE;
    }
    if (strcmp(mode, "keys") == 0)
        keys(&me);
    if (strcmp(mode, "names") == 0)
        names(&me, RTE_MAX_KEY);
    if (strcmp(mode, "short-names") == 0) /* the longest that rterun takes once escaped */
        names(&me, RTE_MAX_KEY / 3);
    if (strcmp(mode, "abort") == 0 && me.rank == 1)
        rte_pmi_client_abort(me.pmi, 7);
    if (me.pmi)
        barrier(&me);
    printf("rank %u of %u runs program %u\n", me.rank, me.size, me.app);
    rte_pmi_client_close(me.pmi, true);
    return EXIT_SUCCESS;
}
