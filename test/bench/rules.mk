# hello.c and mpi_*.c are built once for each installed MPI library, as hello-mpich4 and so on.

BENCH_MPI      := hello mpi_pingpong mpi_allgather
BENCH_PMI2     := $(filter /%,$(shell $(CC) -print-file-name=libpmi2.so))
BENCH_PROGRAMS := $(filter-out $(addprefix %/,$(BENCH_MPI) pmi2_client),$(BENCH_PROGRAMS)) \
                  $(foreach name,$(BENCH_MPI),$(INSTALLED_MPIS:%=$(BUILD)/bench/$(name)-%)) \
                  $(if $(BENCH_PMI2),$(BUILD)/bench/pmi2_client) \
                  $(BUILD)/radix2/rterun $(BUILD)/shared/rterun \
                  $(patsubst test/%.c,$(BUILD)/%,$(wildcard test/unit/test_coll*.c))
BENCH_HEADERS  := $(wildcard test/bench/*.h)

$(BUILD)/shared/rterun: FORCE
	$(MAKE) --no-print-directory BUILD=$(@D) LINKAGE=shared

$(BUILD)/bench/hello-%: test/bench/hello.c $(BENCH_HEADERS)
	@mkdir -p $(@D)
	$(call mpicc,$*)

$(BUILD)/bench/mpi_pingpong-%: test/bench/mpi_pingpong.c $(BENCH_HEADERS)
	@mkdir -p $(@D)
	$(call mpicc,$*)

$(BUILD)/bench/mpi_allgather-%: test/bench/mpi_allgather.c $(BENCH_HEADERS)
	@mkdir -p $(@D)
	$(call mpicc,$*)

$(BUILD)/bench/pmi2_client: test/bench/pmi2_client.c $(BENCH_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(HELPER_CFLAGS) -o $@ $< -lpmi2

$(BUILD)/bench/rte_%: test/bench/rte_%.c $(BENCH_HEADERS) $(BUILD)/librte.a
	@mkdir -p $(@D)
	$(LINK) $(LANGUAGE) -o $@ $< $(BUILD)/librte.a $(RTE_LIBS) $(LDLIBS)

.PHONY: bench-programs

bench-programs: $(BENCH_PROGRAMS)
