/* words.h - splits a line into words the way a shell would, but expands nothing; and joins them. */
#ifndef RTE_WORDS_H
#define RTE_WORDS_H

#include "internal/base/wire.h"

/* Appends the words of `line`, in `pool`. Quotes and backslashes work as in sh, and so does a #
 * that begins a word. In $'...' a backslash escapes itself and the quote, and \n and \r end lines.
 */
rte_status rte_words_split(rte_strings *words, const char *line, rte_pool *pool, rte_error *error);
/* Writes one line that splits into exactly these words. */
void rte_words_join(rte_writer *line, const rte_strings *words);

#endif
