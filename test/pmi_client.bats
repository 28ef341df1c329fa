#!/usr/bin/env bats
# Our PMI client, under the real launchers of others.

load helpers
load slurm

hydra4() { timeout --signal KILL "$DEADLINE" mpiexec.mpich -hosts n1,n2 "$@"; }
hydra5() { timeout --signal KILL "$DEADLINE" "${MPICH5:-/opt/mpich5}/bin/mpiexec" -hosts n1,n2 "$@"; }
slurm() { timeout --signal KILL "$DEADLINE" srun --mpi=pmi2 -N2 "$@"; }

setup_file() { start_slurm 2 4; }
teardown_file() { stop_slurm; }

setup() {
  need_cluster
  need_command slurmctld
  need_command mpiexec.mpich
  need_command "${MPICH5:-/opt/mpich5}/bin/mpiexec"
  common_setup
  CLIENT=$BUILD/programs/own-client
}

# Four ranks do $1 under each launcher.
assert_works_everywhere() {
  local launcher
  for launcher in hydra4 hydra5 slurm; do
    echo "under $launcher"
    run -0 "$launcher" -n 4 "$CLIENT" "$1"
    assert_lines "rank "{0..3}" of 4 runs program 0"
  done
}

@test "any text passes as a key's value under Hydra and Slurm" {
  assert_works_everywhere keys
}

@test "a name has one owner and any text under Hydra and Slurm" {
  assert_works_everywhere names
}

@test "ranks learn their program's number from Hydra" {
  for launcher in hydra4 hydra5; do
    run -0 "$launcher" -n 1 "$CLIENT" : -n 1 "$CLIENT"
    assert_lines "rank 0 of 2 runs program 0" "rank 1 of 2 runs program 1"
  done
}

@test "an abort ends every rank, and under Hydra sets the status" {
  run -7 hydra4 -n 4 "$CLIENT" abort
  run -7 hydra5 -n 4 "$CLIENT" abort
  run ! slurm -n 4 "$CLIENT" abort
  assert_contains "$output" "Job step aborted"
}

@test "plain srun is refused unless it starts one task" {
  run -1 slurm --mpi=none -n 2 "$CLIENT"
  assert_contains "$output" "add --mpi=pmi2"
  run -0 slurm --mpi=none -N1 -n 1 "$CLIENT"
  assert_equal "$output" "rank 0 of 1 runs program 0"
}

@test "a program in an allocation's shell or batch script is alone" {
  run -0 timeout "$DEADLINE" salloc --quiet -N2 -n4 "$CLIENT"
  assert_equal "$output" "rank 0 of 1 runs program 0"
  sbatch -N2 -n4 --output printed --wrap "$CLIENT"
  eventually test -s printed
  assert_equal "$(<printed)" "rank 0 of 1 runs program 0"
}

@test "Hydra's port and Open MPI's launcher are refused" {
  run ! hydra5 -pmi-port -n 2 "$CLIENT"
  assert_contains "$output" "without -pmi-port"
  need_command mpirun.openmpi
  run ! timeout "$DEADLINE" mpirun.openmpi --allow-run-as-root -n 1 "$CLIENT"
  assert_contains "$output" "speaks PMIx"
}
