# The programs that speak PMI in the tests: our own client, Slurm's, and those of MPICH.

HAVE_LIBPMI2 := $(filter /%,$(shell $(CC) -print-file-name=libpmi2.so))

test-programs: $(BUILD)/programs/own-client $(if $(HAVE_LIBPMI2),$(BUILD)/programs/libpmi2-client) \
               $(patsubst %,$(BUILD)/programs/dynamic-%,$(filter mpich%,$(INSTALLED_MPIS)))

$(BUILD)/programs/own-client: $(BUILD)/obj/test/pmi/own_client.o $(BUILD)/librte.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(RTE_LIBS) $(LDLIBS)

$(BUILD)/programs/libpmi2-client: test/pmi/libpmi2_client.c
	@mkdir -p $(@D)
	$(CC) $(HELPER_CFLAGS) -o $@ $< -lpmi2

$(BUILD)/programs/dynamic-%: test/pmi/dynamic.c
	@mkdir -p $(@D)
	$(call mpicc,$*)
