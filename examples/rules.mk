# The examples, and the programs that test rte.h. Both take the flags of the build.

.PHONY: examples api-programs

test-programs: examples api-programs

LINK_WITH_RTE = mkdir -p $(@D) && $(LINK) -o $@ $^ $(RTE_LIBS) $(LDLIBS)

EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))

examples: $(EXAMPLES) $(BUILD)/examples/mpicc

$(EXAMPLES): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/librte.a
	$(LINK_WITH_RTE)

# The compiler wrapper of the teaching MPI. `-x none` lets a caller say `-x c++`.
$(BUILD)/examples/mpicc: $(BUILD)/obj/examples/minimpi/mpi.o $(BUILD)/librte.a
	@mkdir -p $(@D)
	printf '#!/bin/sh\nexec %s "$$@" -x none %s\n' \
	    '$(LINK) -I"$(CURDIR)/examples/minimpi" -I"$(CURDIR)"' \
	    '$(patsubst %,"%",$(abspath $^)) $(RTE_LIBS) $(LDLIBS)' >$@
	chmod +x $@

SCENARIOS := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %/beside_mpi.c,$(wildcard test/api/*.c)))

api-programs: $(BUILD)/api/scenario $(BUILD)/tsan/api/scenario \
              $(patsubst %,$(BUILD)/api/beside-%,$(filter mpich%,$(INSTALLED_MPIS)))

$(BUILD)/api/scenario: $(SCENARIOS) $(BUILD)/librte.a
	$(LINK_WITH_RTE)

# Where the compiler has no ThreadSanitizer this fails, and the tests that need it are skipped.
$(BUILD)/tsan/api/scenario: FORCE
	-$(MAKE) --no-print-directory BUILD=$(BUILD)/tsan CFLAGS='-O1 -g -fsanitize=thread' $@

$(BUILD)/api/beside-%: test/api/beside_mpi.c $(BUILD)/librte.a
	@mkdir -p $(@D)
	$(call mpicc,$*) $(CHOICES) $(CFLAGS) $(BUILD)/librte.a $(RTE_LIBS) $(LDLIBS)

-include $(wildcard $(BUILD)/obj/examples/minimpi/*.d $(SCENARIOS:.o=.d))
