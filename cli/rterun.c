/* rterun.c - the launcher, as a program. */
#include "rte.h"

int main(int argc, char **argv)
{
    return rte_main(argc, argv);
}
