#!/usr/bin/env bats
# Other people's programs under the rterun that hosts PMIx, on two hosts, and what it tells them.
# variants: ssh

load helpers
load pmix/hosting

@test "hpcc passes its own checks" {
  need_command hpcc
  # HPL reads the first word of each line: a matrix of order 200 on a grid of 2 x 2.
  printf '%s\n' - - out 8 1 200 1 40 0 1 2 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 0 0 0 \
    >hpccinf.txt
  job 0 --mca mpi_yield_when_idle 1 -n 4 hpcc # the two hosts share their CPUs
  assert_contains "$(<hpccoutf.txt)" Success=1 CommWorldProcs=4
}

@test "mpi4py gathers from every rank" {
  /usr/bin/python3 -c 'import mpi4py' || skip "needs python3-mpi4py"
  job 0 -n 4 /usr/bin/python3 -c 'from mpi4py import MPI
print(*MPI.COMM_WORLD.allgather(MPI.Get_processor_name()))'
  assert_repeats 4 "n1 n2 n1 n2"
}

@test "mpi4py shares a window and a file pointer within a host" {
  /usr/bin/python3 -c 'import mpi4py' || skip "needs python3-mpi4py"
  run -0 rterun -n 2 /usr/bin/python3 -c 'from mpi4py import MPI
window = MPI.Win.Allocate_shared(2, 1, comm=MPI.COMM_WORLD)
window.tomemory()[:] = b"ab"
window.Fence()
file = MPI.File.Open(MPI.COMM_WORLD, "shared", MPI.MODE_CREATE | MPI.MODE_WRONLY)
file.Write_shared(window.Shared_query(1 - MPI.COMM_WORLD.rank)[0])
file.Close()
window.Free()'
  assert_equal "$(<shared)" abab
}

@test "without a network a job fails, and rterun says what it needs" {
  run -125 --separate-stderr timeout "$DEADLINE" unshare --net "$RTERUN" -n 1 true
  assert_contains "$stderr" "cannot serve PMIx" loopback
}

@test "MPICH programs still run, alone and behind a script" {
  program <<<'"$@"; exit'
  for mpi in mpi-mpich4 mpi-mpich5; do
    need_command $mpi
    for wrapper in "" ./program; do
      job 0 -n 2 $wrapper $mpi hello
      assert_lines "rank "{0,1}" of 2, sum 1"
    done
  done
}

# Prints the transports that a rank is told to leave out, given a /dev that has only these devices.
left_out_with_devices() {
  unshare --mount bash -c 'mount -t tmpfs none /sys/class
    mount -t tmpfs none /dev
    mknod /dev/null c 1 3
    for device in "${@:2}"; do touch "/dev/$device"; done
    timeout 60 "$1" -n 1 sh -c "echo \${OMPI_MCA_mtl-unset}"' - "$RTERUN" "$@"
}

@test "fast networks are left out only on a host that has none, unless the user has said" {
  export HOME=$PWD
  assert_contains "$(left_out_with_devices)" ^ofi,psm,psm2
  assert_equal "$(left_out_with_devices hfi1_0)" unset
  assert_equal "$(OMPI_MCA_pml=cm left_out_with_devices)" unset
  assert_equal "$(FI_PROVIDER=tcp left_out_with_devices)" unset
  mkdir .openmpi
  touch .openmpi/mca-params.conf
  assert_equal "$(left_out_with_devices)" unset
}
