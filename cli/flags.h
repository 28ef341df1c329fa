/* flags.h - the table of rterun's flags, and the unfinished job that they write to. */
#ifndef RTE_FLAGS_H
#define RTE_FLAGS_H

#include "cli/options.h"

/* A command line, part-way read. */
typedef struct rte_draft {
    rte_options *options;
    rte_pool *pool;
    rte_error *error;
    const struct rte_flag *flag; /* the one being taken */
    rte_app app;                 /* the program being described */
    rte_app common;              /* what every program gets where it does not say otherwise */
    bool leading;                /* no program has been named yet, and no app file opened */
    const char *directory;       /* ours, once it has been asked for */
    const char *app_file;
    const char *map_modifiers;     /* such as ":NOLOCAL:PE=2", to go after --map-by; or NULL */
    rte_host_list sequence;        /* from seq:file=, to take the place of the host list */
    rte_strings agent_options;     /* to go after the agent */
    const struct rte_flag **given; /* on the command line itself */
    size_t given_count;
    char **self; /* the words of a program that launches itself, or NULL */
    /* By the command line. A snapshot's app file may be run without one. */
    bool needs_checkpoint_directory;
    bool colon_is_word; /* and does not part two programs */
} rte_draft;

/* A row with no names is a heading in --help. A row with no `take` is refused, and its help says
 * why. A row with no help ends a part of the table. */
typedef struct rte_flag {
    const char *names;    /* separated by ", "; each may be typed with one dash or two */
    const char *operands; /* as --help shows them; "" for none, and RTE_FLAG_PAIR is special */
    const char *help;
    /* On failure the caller puts the flag's name before the cause. */
    rte_status (*take)(rte_draft *draft, const char *value);
    const char *value; /* a constant for `take`; passed as the value if there are no operands */
    size_t field;      /* for the `take`s that many rows share: an offset in rte_options */
    const struct rte_flag *(*more)(void); /* in the last row of a part: the next part */
} rte_flag;

/* Two words, or one of the form NAME=VALUE, which is how `take` gets them. */
#define RTE_FLAG_PAIR "NAME VALUE"

/* Steps through the table, from NULL to NULL. */
const rte_flag *rte_flag_after(const rte_flag *flag);

/* Steps through a row's names: returns the next, dashes included, with its length, and moves
 * *names past it. NULL after the last. */
const char *rte_flag_next_name(const char **names, size_t *length);
/* The flag that the first `length` bytes of `name` spell, or NULL. */
const rte_flag *rte_flag_find(const char *name, size_t length);
rte_status rte_flag_take(const rte_flag *flag, rte_draft *draft, const char *value);
/* Fails with a message that suggests the flag nearest to those bytes, if one is near. */
rte_status rte_flag_fail_unknown(const char *name, size_t length, rte_error *error);

/* Finds and returns draft->directory, or returns NULL with the cause in draft->error. */
const char *rte_draft_directory(rte_draft *draft);

/* The same for a name, which is made absolute. */
const char *rte_draft_absolute(rte_draft *draft, const char *name);

/* Adds a file to those that are sent to the hosts. */
rte_status rte_draft_preload(rte_draft *draft, const char *file);

#endif
