# Targets: all, demo, examples, test, test-release, lint, fuzz, inject, soak, bench, clean, vendor,
# static, musl, arm64, armhf, s390x, install, dist. docs/building.md describes them.
#
#   BUILD=dir                    where all output goes
#   ROUTING=radix|binomial       the tree of daemons, and RADIX=n its fan-out
#   MINIMAL=1                    leaves the extras out
#   PMIX=1                       hosts the OpenPMIx server library, for Open MPI programs
#   LINKAGE=auto|shared|static   auto links rterun statically if it can, and all else shared
#   PREFIX, LIBDIR, DESTDIR      where to install
#   MPICH5, OPENMPI5             the prefixes of two MPI libraries that tests and benchmarks use
#   TESTS=files                  runs only these .bats files and unit test programs

BUILD    ?= build
ROUTING  ?= radix
RADIX    ?= 64
LINKAGE  ?= auto
PREFIX   ?= /usr/local
LIBDIR   ?= $(PREFIX)/lib
CFLAGS   ?= -O2 -g -Wall -Wextra
MPICH5   ?= /opt/mpich5
OPENMPI5 ?= /opt/ompi5
export MPICH5 OPENMPI5

PKG_CONFIG ?= pkg-config
PACKAGES   := hwloc libevent_core $(if $(filter 1,$(PMIX)),pmix)

TREE_radix    := -DRTE_RADIX=$(RADIX)
TREE_binomial := -DRTE_ROUTING_BINOMIAL
CHOICES := $(or $(TREE_$(ROUTING)),$(error ROUTING is radix or binomial, not '$(ROUTING)')) \
           $(if $(filter 1,$(MINIMAL)),-DRTE_MINIMAL) $(if $(filter 1,$(PMIX)),-DRTE_PMIX)

# The flags to include the headers of the packages $(1), whose warnings are not ours.
headers_of = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(1)))

LANGUAGE     := -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. -pthread
RTE_CPPFLAGS := $(LANGUAGE) $(CHOICES) $(call headers_of,$(PACKAGES))

STAND_INS := internal/build/static.c
WRAPPED   := dlopen dlerror getaddrinfo getprotobynumber getservbyname
ARCHIVES  := $(shell $(PKG_CONFIG) --variable=libdir hwloc)/libhwloc.a \
             $(shell $(PKG_CONFIG) --variable=libdir libevent_core)/libevent_core.a

# With glibc, a link warning means that a static program would load shared libraries after all.
STATIC_LIBS := -DRTE_STATIC $(STAND_INS) $(WRAPPED:%=-Wl,--wrap=%) -Wl,--fatal-warnings $(ARCHIVES) -lm
LIBS_static := -static $(STATIC_LIBS)
LIBS_shared := $(shell $(PKG_CONFIG) --libs $(PACKAGES))
LIBS_auto   := $(LIBS_shared)
RTE_LIBS    := $(LIBS_$(LINKAGE))
$(if $(filter auto shared static,$(LINKAGE)),,$(error LINKAGE is auto, shared or static))

SANITIZED := $(findstring -fsanitize,$(CFLAGS) $(LDFLAGS))

COMPILE = $(CC) $(RTE_CPPFLAGS) $(CPPFLAGS) $(CFLAGS) -ffunction-sections -fdata-sections
LINK    = $(CC) -pthread $(CFLAGS) -Wl,--as-needed,--gc-sections $(LDFLAGS)

SOURCES := $(filter-out internal/build/% $(if $(filter 1,$(PMIX)),,internal/pmix/%), \
             $(wildcard *.c internal/*/*.c cli/*.c cli/*/*.c))
OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out cli/rterun.c,$(SOURCES)))

.PHONY: all demo clean FORCE
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/rterun

# A static rterun starts sooner and holds less memory, but sanitizers and OpenPMIx need shared
# libraries. So does a system without the archives, where the first link fails.
$(BUILD)/rterun: $(BUILD)/obj/cli/rterun.o $(BUILD)/librte.a
ifeq ($(LINKAGE)$(SANITIZED)$(filter 1,$(PMIX)),auto)
	$(LINK) -o $@ $^ -static-pie $(STATIC_LIBS) $(LDLIBS) 2>$@.log || { \
	    echo "$@ will use shared libraries; $@.log says why"; $(LINK) -o $@ $^ $(RTE_LIBS) $(LDLIBS); }
else
	$(LINK) -o $@ $^ $(RTE_LIBS) $(LDLIBS)
endif

$(BUILD)/librte.a: $(OBJECTS) $(BUILD)/options
	$(RM) $@
	$(AR) qcs $@ $(OBJECTS)

$(BUILD)/obj/%.o: %.c $(BUILD)/options
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

# Changes only when an option does, and then everything is rebuilt.
$(BUILD)/options: export OPTIONS = $(COMPILE) $(LINK) $(LINKAGE) $(RTE_LIBS) $(LDLIBS)
$(BUILD)/options: FORCE
	@mkdir -p $(@D)
	@printf '%s\n' "$$OPTIONS" | cmp -s - $@ || printf '%s\n' "$$OPTIONS" >$@

demo: $(BUILD)/rterun
	$(BUILD)/rterun -n 4 --tag-output sh -c 'echo "rank $$PMI_RANK of $$PMI_SIZE on $$(uname -n)"'

clean:
	$(RM) -r $(BUILD)

include internal/build/rules.mk

# Helper programs of tests and benchmarks are one file each. They are not under test, so they do
# not take the flags of the build, such as sanitizers.

HELPER_CFLAGS := $(LANGUAGE) -O2 -g -Wall -Wextra

MPICC_mpich4   = mpicc.mpich
MPICC_openmpi4 = mpicc.openmpi
MPICC_mpich5   = $(MPICH5)/bin/mpicc -Wl,-rpath,$(MPICH5)/lib
MPICC_openmpi5 = $(OPENMPI5)/bin/mpicc -Wl,-rpath,$(OPENMPI5)/lib

INSTALLED_MPIS := $(foreach mpi,mpich4 mpich5 openmpi4 openmpi5, \
                    $(if $(shell command -v $(firstword $(MPICC_$(mpi)))),$(mpi)))

# Builds $@ from $< with the MPI library $(1).
mpicc = MPICH_CC="$(CC)" OMPI_CC="$(CC)" $(MPICC_$(1)) $(HELPER_CFLAGS) -o $@ $<

# Tests

UNIT_TESTS    := $(patsubst test/unit/%.c,$(BUILD)/unit/%,$(wildcard test/unit/test_*.c))
TEST_PROGRAMS := $(patsubst test/%.c,$(BUILD)/%, \
                   $(filter-out %/mpi.c,$(wildcard test/programs/*.c))) \
                 $(INSTALLED_MPIS:%=$(BUILD)/programs/mpi-%)

# builds.bats makes builds of its own, to which a sanitizer adds nothing.
BATS_FILES := $(filter-out $(if $(SANITIZED),test/builds.bats),$(wildcard test/*.bats))

.PHONY: test test-programs

test: $(BUILD)/rterun $(BUILD)/radix2/rterun $(BUILD)/binomial/rterun $(UNIT_TESTS) test-programs
	test/run $(BUILD) $(or $(TESTS),$(UNIT_TESTS) $(BATS_FILES))

test-programs: $(TEST_PROGRAMS)

$(BUILD)/radix2/rterun: FORCE
	$(MAKE) --no-print-directory BUILD=$(@D) ROUTING=radix RADIX=2

$(BUILD)/binomial/rterun: FORCE
	$(MAKE) --no-print-directory BUILD=$(@D) ROUTING=binomial

$(BUILD)/unit/%: $(BUILD)/obj/test/unit/%.o $(BUILD)/librte.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(RTE_LIBS) -lcmocka $(LDLIBS)

$(BUILD)/programs/%: test/programs/%.c
	@mkdir -p $(@D)
	$(CC) $(HELPER_CFLAGS) -o $@ $<

$(BUILD)/programs/mpi-%: test/programs/mpi.c
	@mkdir -p $(@D)
	$(call mpicc,$*)

# Benchmarks. rules.mk may change BENCH_PROGRAMS and say how the unusual ones are built.

BENCH_PROGRAMS := $(patsubst test/%.c,$(BUILD)/%,$(wildcard test/bench/*.c))
-include $(wildcard test/*/rules.mk examples/rules.mk)

.PHONY: bench

bench: $(BUILD)/rterun $(BENCH_PROGRAMS)
	test/bench/run $(BUILD)

$(BUILD)/bench/%: test/bench/%.c $(wildcard test/bench/*.h)
	@mkdir -p $(@D)
	$(CC) $(HELPER_CFLAGS) -o $@ $<

# Lint

CODE    := $(wildcard *.[ch]) $(shell find internal cli examples test -name '*.[ch]' -o -name '*.cpp')
C_FILES := $(filter %.c,$(CODE))
SCRIPTS  = $(shell grep -rlE '^.(!.*(sh|bats)$$| shellcheck shell=)' .ci internal/build test)
STRICT  := -O2 -Wall -Wextra -Wconversion -Werror

WARNINGS_gcc   := CC=gcc all examples
WARNINGS_clang := CC=clang PMIX=1

.PHONY: lint lint-format lint-scripts lint-layers

lint: lint-format lint-scripts lint-layers lint-warnings-gcc lint-warnings-clang \
      $(C_FILES:%=lint-tidy/%)

lint-format:
	clang-format --dry-run --Werror $(CODE)

lint-scripts:
	shellcheck --external-sources --source-path=SCRIPTDIR $(SCRIPTS)

lint-layers:
	internal/build/layers

lint-warnings-%: FORCE
	$(MAKE) --no-print-directory BUILD=$(BUILD)/strict-$* CFLAGS='$(STRICT)' $(WARNINGS_$*)

# The path-sensitive analysis takes most of the time, and is kept for the code that users get.
lint-tidy/test/%: TIDY_OPTIONS := '--checks=-clang-analyzer-*'
lint-tidy/%: TIDY_MPI := mpich
lint-tidy/test/pmix/%: TIDY_MPI := ompi-c

lint-tidy/%: FORCE
	clang-tidy --quiet $(TIDY_OPTIONS) $* -- $(RTE_CPPFLAGS) -DRTE_PMIX -DRTE_STATIC \
	    $(call headers_of,pmix $(TIDY_MPI)) -fno-caret-diagnostics

-include $(wildcard $(BUILD)/obj/*.d $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d)
