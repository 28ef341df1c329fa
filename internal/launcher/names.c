/* names.c - the launcher's name service: publish, look up and unpublish. */
#include "internal/launcher/names.h"

#include "internal/launcher/launcher_state.h"
#include "internal/launcher/shared_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Other launchers cannot tell us when they publish. */
enum { SHARED_POLL_MS = 20 };

typedef struct published_name {
    rte_node node;
    rte_name owner;
    rte_shared_name shared;
    bool once; /* the first look-up withdraws it */
    char name[RTE_MAX_KEY + 1], value[];
} published_name;

typedef struct waiting_lookup {
    rte_node node;
    rte_asker asker;
    int64_t deadline;
    rte_watch timer;
    char name[RTE_MAX_KEY + 1];
} waiting_lookup;

static rte_names *names_of(const rte_daemon *daemon)
{
    return &daemon->launcher->names;
}

static published_name *find_published(const rte_daemon *daemon, const char *name)
{
    return rte_table_get(&names_of(daemon)->by_name, name, strlen(name));
}

static const char *read_limited(rte_reader *fields, size_t size)
{
    const char *text = rte_read_string(fields);
    fields->bad = fields->bad || strlen(text) >= size;
    return text;
}

static void withdraw_name(rte_daemon *daemon, published_name *published)
{
    rte_table_remove(&names_of(daemon)->by_name, published->name, strlen(published->name));
    rte_list_remove(&names_of(daemon)->published, published);
    rte_shared_name_withdraw(&published->shared);
    free(published);
}

/* Looking up */

static void drop_lookup(waiting_lookup *lookup)
{
    rte_list_remove(&names_of(lookup->asker.daemon)->lookups, lookup);
    rte_watch_stop(&lookup->timer);
    free(lookup);
}

static void try_lookup(void *context)
{
    waiting_lookup *lookup = context;
    rte_daemon *daemon = lookup->asker.daemon;
    const char *directory = daemon->settings.names_directory;
    published_name *published = find_published(daemon, lookup->name);
    char shared[RTE_MAX_NAME_VALUE];
    int64_t left = lookup->deadline - rte_now_ms();
    if (published || rte_shared_name_read(directory, lookup->name, shared)) {
        rte_writer fields = { 0 };
        rte_write_string(&fields, published ? published->value : shared);
        rte_answer(&lookup->asker, RTE_OK, &fields, (rte_bytes){ 0 });
        if (published && published->once)
            withdraw_name(daemon, published);
    } else if (left <= 0) {
        rte_refuse(&lookup->asker, RTE_ENOTFOUND, "nobody has published \"%s\"", lookup->name);
    } else {
        uint32_t pause = (uint32_t)RTE_MIN(left, directory ? SHARED_POLL_MS : INT32_MAX);
        rte_daemon_check(daemon, rte_watch_after(&lookup->timer, pause));
        return;
    }
    drop_lookup(lookup);
}

void rte_ask_lookup(const rte_asker *asker, rte_reader *fields)
{
    const char *name = read_limited(fields, RTE_MAX_KEY + 1);
    uint32_t wait_ms = rte_read_u32(fields);
    waiting_lookup *lookup = fields->bad ? NULL : calloc(1, sizeof *lookup);
    if (!lookup) {
        rte_daemon_check(asker->daemon, fields->bad);
        return;
    }
    lookup->asker = *asker;
    lookup->deadline = wait_ms == RTE_NONE ? INT64_MAX : rte_now_ms() + wait_ms;
    snprintf(lookup->name, sizeof lookup->name, "%s", name);
    rte_watch_init(&lookup->timer, asker->daemon->base, -1, 0, try_lookup, lookup);
    rte_list_append(&names_of(asker->daemon)->lookups, lookup);
    try_lookup(lookup);
}

/* Publishing */

static rte_status publish_name(const rte_asker *asker, const char *name, const char *value,
                               bool once, rte_error *why)
{
    rte_names *names = names_of(asker->daemon);
    if (find_published(asker->daemon, name))
        return rte_fail(why, RTE_EEXIST, "\"%s\" has already been published", name);
    published_name *published = calloc(1, sizeof *published + strlen(value) + 1);
    if (!published || !rte_table_set(&names->by_name, name, strlen(name), published)) {
        free(published);
        return rte_fail_memory(why);
    }
    published->owner = asker->name;
    published->once = once;
    snprintf(published->name, sizeof published->name, "%s", name);
    memcpy(published->value, value, strlen(value) + 1);
    rte_list_append(&names->published, published);
    rte_status status = rte_shared_name_claim(
        &published->shared, asker->daemon->settings.names_directory, name, value, why);
    if (status != RTE_OK)
        withdraw_name(asker->daemon, published);
    return status;
}

static void take_name(const rte_asker *asker, rte_reader *fields, bool once)
{
    const char *name = read_limited(fields, RTE_MAX_KEY + 1);
    const char *value = read_limited(fields, once ? SIZE_MAX : RTE_MAX_NAME_VALUE);
    rte_error why;
    if (fields->bad)
        return;
    if (publish_name(asker, name, value, once, &why) != RTE_OK) {
        rte_refuse(asker, why.status, "%s", why.text);
        return;
    }
    rte_answer(asker, RTE_OK, NULL, (rte_bytes){ 0 });
    RTE_EACH(waiting_lookup, lookup, &names_of(asker->daemon)->lookups)
        if (strcmp(lookup->name, name) == 0)
            try_lookup(lookup);
}

void rte_ask_publish(const rte_asker *asker, rte_reader *fields)
{
    take_name(asker, fields, false);
}

void rte_ask_hand_over(const rte_asker *asker, rte_reader *fields)
{
    take_name(asker, fields, true);
}

void rte_ask_unpublish(const rte_asker *asker, rte_reader *fields)
{
    const char *name = rte_read_string(fields);
    published_name *published = find_published(asker->daemon, name);
    if (published && rte_same_name(published->owner, asker->name)) {
        withdraw_name(asker->daemon, published);
        rte_answer(asker, RTE_OK, NULL, (rte_bytes){ 0 });
    } else if (!fields->bad) {
        rte_refuse(asker, RTE_ENOTFOUND, "this process has not published \"%s\"", name);
    }
}

void rte_names_forget(rte_daemon *daemon, rte_name owner)
{
    rte_names *names = names_of(daemon);
    RTE_EACH(published_name, published, &names->published)
        if (rte_name_matches(owner, published->owner))
            withdraw_name(daemon, published);
    RTE_EACH(waiting_lookup, lookup, &names->lookups)
        if (rte_name_matches(owner, lookup->asker.name))
            drop_lookup(lookup);
    if (!names->published.first)
        rte_table_clear(&names->by_name, NULL);
}
