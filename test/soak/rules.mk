# `make soak`: SOAK_JOBS jobs with faults that SOAK_SEED chooses. test/soak.bats is a short run.

SOAK_JOBS ?= 2000
SOAK_SEED ?= 1

.PHONY: soak soak-programs

test-programs: soak-programs
soak-programs: $(BUILD)/rterun $(BUILD)/soak/rank $(BUILD)/bench/agent

soak: soak-programs
	timeout --foreground --signal KILL 3600 test/testcluster 5 \
	    test/soak/run $(BUILD) $(SOAK_JOBS) $(SOAK_SEED)

$(BUILD)/soak/rank: $(BUILD)/obj/test/soak/rank.o $(BUILD)/librte.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(RTE_LIBS) $(LDLIBS)

-include $(wildcard $(BUILD)/obj/test/soak/*.d)
