/* spelling.c - finds a flag by its name, and the nearest one to a name that is misspelt. */
#include "cli/flags/values.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_SPELLING = 40 };

/* A name without its dashes. */
typedef struct flag_spelling {
    const char *text;
    size_t length;
} flag_spelling;

static flag_spelling without_dashes(const char *name, size_t length)
{
    size_t dashes = RTE_MIN(strspn(name, "-"), RTE_MIN(length, (size_t)2));
    return (flag_spelling){ name + dashes, length - dashes };
}

const rte_flag *rte_flag_after(const rte_flag *flag)
{
    flag = flag ? flag + 1 : rte_programs_flags();
    return flag->help ? flag : flag->more ? flag->more() : NULL;
}

const char *rte_flag_next_name(const char **names, size_t *length)
{
    const char *name = *names;
    if (!name || !*name)
        return NULL;
    *length = strcspn(name, ",");
    *names = name + *length + strspn(name + *length, ", ");
    return name;
}

const rte_flag *rte_flag_find(const char *name, size_t length)
{
    flag_spelling typed = without_dashes(name, length);
    for (const rte_flag *flag = NULL; (flag = rte_flag_after(flag));) {
        const char *names = flag->names;
        while ((name = rte_flag_next_name(&names, &length))) {
            flag_spelling known = without_dashes(name, length);
            if (known.length == typed.length && memcmp(known.text, typed.text, typed.length) == 0)
                return flag;
        }
    }
    return NULL;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many letters must be added, dropped, changed or swapped with a neighbour, case aside. */
static size_t spelling_distance(flag_spelling a, flag_spelling b)
{
    if (a.length > LONGEST_SPELLING || b.length > LONGEST_SPELLING)
        return SIZE_MAX;
    size_t edits[LONGEST_SPELLING + 1][LONGEST_SPELLING + 1]; /* between their first i and j */
    for (size_t i = 0; i <= a.length; i++) {
        for (size_t j = 0; j <= b.length; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                best = edits[i - 1][j - 1] + !same_letter(a.text[i - 1], b.text[j - 1]);
                best = RTE_MIN(best, RTE_MIN(edits[i - 1][j], edits[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && a.text[i - 1] == b.text[j - 2] && a.text[i - 2] == b.text[j - 1])
                best = RTE_MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[a.length][b.length];
}

/* An abbreviation, or a name with its number stuck to it, counts as one edit away. */
static size_t spelling_miss(flag_spelling typed, flag_spelling known)
{
    size_t shared = RTE_MIN(typed.length, known.length);
    bool same_start = memcmp(typed.text, known.text, shared) == 0;
    bool abbreviated = typed.length >= 4 && typed.length < known.length;
    bool stuck = typed.length > known.length && isdigit((unsigned char)typed.text[shared]);
    return same_start && (abbreviated || stuck) ? 1 : spelling_distance(typed, known);
}

rte_status rte_flag_fail_unknown(const char *name, size_t length, rte_error *error)
{
    flag_spelling typed = without_dashes(name, length);
    size_t least_miss = (typed.length + 1) / 3 + 1;
    rte_fail(error, RTE_EINVAL, "unknown option %.*s; see --help", (int)length, name);
    for (const rte_flag *flag = NULL; (flag = rte_flag_after(flag));) {
        const char *names = flag->take ? flag->names : NULL;
        size_t size;
        for (const char *known; (known = rte_flag_next_name(&names, &size));) {
            size_t miss = spelling_miss(typed, without_dashes(known, size));
            if (miss >= least_miss)
                continue;
            least_miss = miss;
            rte_fail(error, RTE_EINVAL, "unknown option %.*s; did you mean %.*s?", (int)length,
                     name, (int)size, known);
        }
    }
    return RTE_EINVAL;
}
