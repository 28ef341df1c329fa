# `make fuzz`. A target is test/fuzz/NAME.c with a directory test/fuzz/seeds/NAME.
#
#   FUZZ_SECONDS=n       runs each for n seconds, in place of a short run that is always the same
#   FUZZ_TARGETS=names   runs only these

FUZZ_TARGETS ?= $(sort $(notdir $(wildcard test/fuzz/seeds/*)))

# The depth of the stack depends on its random address, and would make runs differ.
FUZZ_CFLAGS := -O1 -g -Wall -Wextra -Wconversion -fno-omit-frame-pointer -fno-inline \
               -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
               -fno-sanitize-coverage=stack-depth

.PHONY: fuzz fuzz-programs

fuzz:
	$(MAKE) --no-print-directory BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(FUZZ_CFLAGS)' \
	    LINKAGE=shared MINIMAL= PMIX= fuzz-programs
	FUZZ_SECONDS=$(FUZZ_SECONDS) test/fuzz/run $(BUILD)/fuzz $(FUZZ_TARGETS)

fuzz-programs: $(FUZZ_TARGETS:%=$(BUILD)/fuzz-%)

# The first definition wins, so with -fno-inline stand_ins.c replaces functions of the library.
$(FUZZ_TARGETS:%=$(BUILD)/fuzz-%): $(BUILD)/fuzz-%: $(BUILD)/obj/test/fuzz/%.o \
    $(BUILD)/obj/test/fuzz/fuzz.o $(BUILD)/obj/test/fuzz/stand_ins.o $(BUILD)/librte.a
	$(LINK) -Wl,--allow-multiple-definition -o $@ $^ $(RTE_LIBS) $(LDLIBS)

-include $(wildcard $(BUILD)/obj/test/fuzz/*.d)
