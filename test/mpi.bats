#!/usr/bin/env bats
# Unmodified MPI programs: MPICH's, and Open MPI's under the rterun that hosts PMIx.
# variants: mpich4 mpich5 ssh+mpich4 ssh+mpich5
# variants: radix2+mpich4 radix2+mpich5 binomial+mpich4 binomial+mpich5
# variants: openmpi4 openmpi5 ssh+openmpi4 ssh+openmpi5

load helpers
[[ $VARIANT != *openmpi* ]] || load pmix/hosting

@test "an allreduce reaches every rank" {
  job 0 -n 8 "$MPI_PROGRAM" hello
  assert_lines "rank "{0..7}" of 8, sum 28"
  assert_equal "$stderr" ""
}

@test "a job of one runs" {
  job 0 -n 1 "$MPI_PROGRAM" hello
  assert_equal "$output" "rank 0 of 1, sum 0"
}

@test "large messages pass round a ring, behind a wrapper script" {
  program <<<'"$@"; exit'
  job 0 -n 4 ./program "$MPI_PROGRAM" ring
  assert_repeats 4 1048576
}

@test "MPI knows which ranks share a host" {
  local expected=() period=$((${#HOSTS[@]} ? ${#HOSTS[@]} : 1))
  for rank in {0..7}; do expected+=("$rank is with $((rank % period))"); done
  job 0 -n 8 "$MPI_PROGRAM" neighbours
  assert_lines "${expected[@]}"
}

@test "the programs of one job know their numbers" {
  job 0 -n 1 "$MPI_PROGRAM" appnum : -n 2 "$MPI_PROGRAM" appnum
  assert_lines "rank 0 runs program 0" "rank "{1,2}" runs program 1"
}

@test "MPI_Abort ends the job with its code" {
  job 7 -n 4 "$MPI_PROGRAM" abort
  assert_contains "$stderr" "rterun: rank 1 on $(host_of 1) called MPI_Abort with code 7"
}

@test "a rank that is killed ends the job" {
  job 137 -n 4 "$MPI_PROGRAM" crash
  assert_message "rank 1 on $(host_of 1)" SIGKILL
}

@test "a rank that leaves without MPI_Finalize fails the job" {
  job 1 -n 4 "$MPI_PROGRAM" leave
  assert_message "rank 1 on $(host_of 1)" "without finalizing"
}
