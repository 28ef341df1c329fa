# Programs in which test/inject.bats makes calls fail. `make inject` tries every call, and
# `make test` a sample.

INJECTED := $(addprefix $(BUILD)/inject/,rterun tour $(if $(filter 1,$(MINIMAL)),,heat))

.PHONY: inject inject-programs

test-programs: inject-programs
inject-programs: $(INJECTED) $(BUILD)/inject/sweep

inject: inject-programs
	STRIDE=1 test/run $(BUILD) test/inject.bats

$(BUILD)/inject/rterun: $(BUILD)/obj/cli/rterun.o
$(BUILD)/inject/tour: $(BUILD)/obj/test/inject/tour.o
$(BUILD)/inject/heat: $(BUILD)/obj/examples/heat.o

# With its archive, the calls inside libevent fail too. hwloc does not survive that, so it is
# shared, and its functions fail as a whole. Without PIE, addr2line can read the addresses.
$(INJECTED): $(BUILD)/inject/shim.o $(BUILD)/librte.a
	$(LINK) -no-pie -o $@ $(filter %.o,$^) $(BUILD)/librte.a $(filter %/libevent_core.a,$(ARCHIVES)) \
	    $$(nm $(BUILD)/inject/shim.o | sed -n 's/.* T __wrap_/-Wl,--wrap=/p') $(LIBS_shared) $(LDLIBS)

$(BUILD)/inject/shim.o: test/inject/shim.c test/inject/tally.h
	@mkdir -p $(@D)
	$(CC) $(HELPER_CFLAGS) -c -o $@ $<

$(BUILD)/inject/sweep: test/inject/sweep.c test/inject/tally.h
	@mkdir -p $(@D)
	$(CC) $(HELPER_CFLAGS) -o $@ $<

-include $(wildcard $(BUILD)/obj/test/inject/*.d)
