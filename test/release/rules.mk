# The tests that are too slow for `make test`, or need the Debian mirror or a commit.

.PHONY: test-release

test-release: PORT_PROGRAMS := rterun mixed
test-release: $(BUILD)/rterun $(PORTS)
	test/run $(BUILD) $(or $(TESTS),$(wildcard test/release/*.bats))

$(BUILD)/mixed: $(BUILD)/obj/test/release/mixed.o $(BUILD)/librte.a
	$(LINK) -o $@ $^ $(RTE_LIBS) $(LDLIBS)
