# The build of rterun that hosts PMIx, and the Open MPI programs that the tests run under it.

HAVE_LIBPMIX := $(shell $(PKG_CONFIG) --exists pmix && echo yes)
OPEN_MPIS    := $(filter openmpi%,$(INSTALLED_MPIS))

ifdef HAVE_LIBPMIX
test-programs: $(BUILD)/pmix/rterun $(OPEN_MPIS:%=$(BUILD)/programs/dynamic-%) \
               $(OPEN_MPIS:%=$(BUILD)/programs/features-%)
bench bench-programs: $(BUILD)/pmix/rterun
endif

$(BUILD)/pmix/rterun: FORCE
	$(MAKE) --no-print-directory BUILD=$(@D) PMIX=1

$(BUILD)/programs/features-%: test/pmix/features.c
	@mkdir -p $(@D)
	$(call mpicc,$*)

lint-tidy/test/pmix/features.c: TIDY_INCLUDES = \
    $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I ompi-c))
