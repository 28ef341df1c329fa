# The build of rterun that hosts PMIx, and the Open MPI programs that the tests run under it.

HAVE_LIBPMIX := $(shell $(PKG_CONFIG) --exists pmix && echo yes)
OPEN_MPIS    := $(filter openmpi%,$(INSTALLED_MPIS))

ifdef HAVE_LIBPMIX
test-programs: $(BUILD)/pmix/rterun $(OPEN_MPIS:%=$(BUILD)/programs/dynamic-%) \
               $(OPEN_MPIS:%=$(BUILD)/programs/features-%)
bench bench-programs: $(BUILD)/pmix/rterun
endif

# AddressSanitizer's allocator, unlike the C library's, can deadlock in a keeper that was forked
# while a thread of libpmix was using it. The other sanitizers stay on.
$(BUILD)/pmix/rterun: FORCE
	$(MAKE) --no-print-directory BUILD=$(@D) PMIX=1 CFLAGS='$(CFLAGS) -fno-sanitize=address'

$(BUILD)/programs/features-%: test/pmix/features.c
	@mkdir -p $(@D)
	$(call mpicc,$*)

lint-tidy/test/pmix/features.c: TIDY_INCLUDES = \
    $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I ompi-c))
