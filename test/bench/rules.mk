# hello.c and mpi_pingpong.c are built once for each installed MPI library, as hello-mpich4 and so on.

BENCH_PROGRAMS := $(filter-out %/hello %/mpi_pingpong,$(BENCH_PROGRAMS)) \
                  $(INSTALLED_MPIS:%=$(BUILD)/bench/hello-%) \
                  $(INSTALLED_MPIS:%=$(BUILD)/bench/mpi_pingpong-%)
BENCH_HEADERS  := $(wildcard test/bench/*.h)

$(BUILD)/bench/hello-%: test/bench/hello.c $(BENCH_HEADERS)
	@mkdir -p $(@D)
	$(call mpicc,$*)

$(BUILD)/bench/mpi_pingpong-%: test/bench/mpi_pingpong.c $(BENCH_HEADERS)
	@mkdir -p $(@D)
	$(call mpicc,$*)

$(BUILD)/bench/rte_%: test/bench/rte_%.c $(BENCH_HEADERS) $(BUILD)/librte.a
	@mkdir -p $(@D)
	$(LINK) $(LANGUAGE) -o $@ $< $(BUILD)/librte.a $(RTE_LIBS) $(LDLIBS)

.PHONY: bench-programs

bench-programs: $(BENCH_PROGRAMS)
