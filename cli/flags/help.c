/* help.c - writes the text of --help from the table of flags. */
#include "cli/flags.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HELP_COLUMN = 28 };

static void write_flag_help(FILE *out, const rte_flag *flag)
{
    /* A member of a list takes its operand as in --output=file=NAME. */
    const char *last_name = strrchr(flag->names, ',');
    const char *joint = strchr(last_name ? last_name : flag->names, '=') ? "=" : " ";
    int width = fprintf(out, "  %s%s%s", flag->names, *flag->operands ? joint : "", flag->operands);
    if (width + 2 > HELP_COLUMN) {
        fputc('\n', out);
        width = 0;
    }
    fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", flag->help);
}

static void write_help(FILE *out, const char *program)
{
    fprintf(out,
            "Usage: %s [OPTION]... PROGRAM [ARG]... [: [OPTION]... PROGRAM [ARG]...]...\n"
            "Run a parallel job, on this host or over ssh.\n"
            "\n"
            "  %s -n 4 ./solver input.dat\n"
            "  %s -n 8 --host n1:4,n2:4 ./solver input.dat\n"
            "\n"
            "Open MPI's and Hydra's options both work, each with one dash or two.\n",
            program, program, program);
    for (const rte_flag *flag = NULL; (flag = rte_flag_after(flag));) {
        if (!flag->names)
            fprintf(out, "\n%s:\n", flag->help);
        else if (flag->take)
            write_flag_help(out, flag);
    }
    fputs("\nThe exit status is 0, or that of the first failure. See rterun(1).\n", out);
}

const char *rte_options_help(rte_pool *pool, const char *program)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    const char *slash = strrchr(program, '/');
    write_help(out, slash ? slash + 1 : program);
    const char *help = fclose(out) == 0 ? rte_pool_copy(pool, text, size) : NULL;
    free(text);
    return help;
}
