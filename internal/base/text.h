/* text.h - reads the files that people write: host files, rankfiles, app files, device files. */
#ifndef RTE_TEXT_H
#define RTE_TEXT_H

#include "internal/base/base.h"

#define RTE_MAX_TEXT_BYTES (256U << 20)

/* Reads a whole file or pipe into `pool`. Refuses one that is not text or is past the limit. */
rte_status rte_text_load(const char *file_name, rte_pool *pool, const char **text,
                         rte_error *error);

/* A walk over the lines of a text, which may have a BOM and any kind of line end. */
typedef struct rte_lines {
    const char *file_name;
    uint32_t number;    /* of the current line, from 1 */
    bool keeps_hashes;  /* the caller's to set: a # within a line does not start a comment */
    const char *source; /* the current line as it was written, up to its line end */
    const char *unread;
    char *copy; /* of `unread`, to be cut up */
} rte_lines;

/* Borrows `file_name` and `text`. If `pool` fails, there are no lines. */
rte_lines rte_lines_open(const char *file_name, const char *text, rte_pool *pool);
/* The next line that says anything, without its comment and outer spaces, or NULL at the end. It
 * lives in the pool, and the caller may cut it up. */
char *rte_lines_next(rte_lines *lines);
/* Puts the file, the line's number and its text before the cause that is already in `error`. */
rte_status rte_lines_blame(const rte_lines *lines, rte_error *error);

/* Cuts the spaces off both ends, in place. */
char *rte_text_trim(char *text);
/* Cuts the next field off *rest at any of `separators` and trims it. Fields may be empty. After the
 * last one *rest is NULL, and then so is the result. */
char *rte_text_field(char **rest, const char *separators);
/* Cuts the next word off *rest, or returns NULL if there is none. */
char *rte_text_word(char **rest);
/* Removes the spaces on both sides of each of `marks`, in place: "a = 1" becomes "a=1". */
char *rte_text_tighten(char *text, const char *marks);
/* Reads all of `text` as "7" or "7-9", cutting it up. */
bool rte_text_range(char *text, uint32_t *first, uint32_t *last);

#endif
