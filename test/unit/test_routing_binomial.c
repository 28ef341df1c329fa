/* test_routing_binomial.c - test_routing.c on the binomial tree, whatever tree the build has. */
#undef RTE_ROUTING_BINOMIAL
#define RTE_ROUTING_BINOMIAL

#include "test/unit/test_routing.c" // NOLINT(bugprone-suspicious-include)
