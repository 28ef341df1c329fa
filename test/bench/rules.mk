# hello.c is built once for each installed MPI library, as hello-mpich4 and so on.

BENCH_PROGRAMS := $(filter-out %/hello,$(BENCH_PROGRAMS)) $(INSTALLED_MPIS:%=$(BUILD)/bench/hello-%)

$(BUILD)/bench/hello-%: test/bench/hello.c test/bench/bench.h
	@mkdir -p $(@D)
	$(call mpicc,$*)

.PHONY: bench-programs

bench-programs: $(BENCH_PROGRAMS)
