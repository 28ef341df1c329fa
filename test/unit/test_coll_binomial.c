/* test_coll_binomial.c - test_coll.c on the binomial tree, whatever tree the build has. */
#undef RTE_ROUTING_BINOMIAL
#define RTE_ROUTING_BINOMIAL

#include "test/unit/test_coll.c" // NOLINT(bugprone-suspicious-include)
