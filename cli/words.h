/* words.h - splits a line into words the way a shell would, but expands nothing. */
#ifndef RTE_WORDS_H
#define RTE_WORDS_H

#include "internal/base.h"

/* Appends the words of `line`, in `pool`. Quotes and backslashes work as in sh, and so does a #
 * that begins a word. */
rte_status rte_words_split(rte_strings *words, const char *line, rte_pool *pool, rte_error *error);

#endif
