#!/usr/bin/env bats
# Unmodified Open MPI programs, under the rterun that hosts PMIx.
# variants: openmpi4 openmpi5 ssh+openmpi4 ssh+openmpi5

load helpers
load pmix/hosting

@test "an allreduce reaches every rank" {
  job 0 -n 4 "$MPI_PROGRAM" hello
  assert_lines "rank "{0..3}" of 4, sum 6"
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

@test "ranks fetch each other's addresses when no fence collects them" {
  job 0 --mca pmix_base_async_modex 1 --mca pmix_base_collect_data 0 -n 4 "$MPI_PROGRAM" ring
  assert_repeats 4 1048576
}

@test "MPI knows which ranks share a host" {
  local expected=() period=$((${#HOSTS[@]} ? ${#HOSTS[@]} : 1))
  for rank in {0..3}; do expected+=("$rank is with $((rank % period))"); done
  job 0 -n 4 "$MPI_PROGRAM" neighbours
  assert_lines "${expected[@]}"
}

@test "the programs of one job know their numbers" {
  job 0 -n 1 "$MPI_PROGRAM" appnum : -n 2 "$MPI_PROGRAM" appnum
  assert_lines "rank 0 runs program 0" "rank "{1,2}" runs program 1"
}

@test "the universe is the slots of the hosts" {
  run -0 rterun --host "$(host_of 0):5" -n 1 "$FEATURES" universe
  assert_equal "$output" 5
}

@test "MPI knows which ranks are bound to the same core" {
  printf "rank %d=$(host_of 0) slot=0\n" 0 1 >ranks
  run -0 rterun --host "$(host_of 0):2" --rankfile ranks --oversubscribe "$FEATURES" cores
  assert_repeats 2 "2 on my core"
}

@test "MPI_Abort ends the job with its code" {
  job 7 -n 4 "$MPI_PROGRAM" abort
  assert_contains "$stderr" "rterun: rank 1 on $(host_of 1) called MPI_Abort with code 7"
}

@test "Open MPI's own messages are the rank's stderr" {
  run --separate-stderr launch --tag-output -n 1 "$FEATURES" blunder
  ((status != 0))
  assert_contains "$(grep -F '<stderr>' <<<"$stderr")" MPI_ERR_RANK
}

@test "a rank that is killed ends the job" {
  job 137 -n 4 "$MPI_PROGRAM" crash
  assert_message "rank 1 on $(host_of 1)" SIGKILL
}

@test "a rank that leaves without MPI_Finalize fails the job" {
  job 1 -n 4 "$MPI_PROGRAM" leave
  assert_message "rank 1 on $(host_of 1)" "without finalizing"
}

@test "a rank that has gone before the others call MPI_Init fails the job" {
  program <<'END'
((PMI_RANK != 1)) || { echo $$ >gone.new; mv gone.new gone; exit; }
until [[ -e gone && ! -d /proc/$(<gone) ]]; do sleep 0.02; done
exec "$@"
END
  job 1 -n 3 ./program "$MPI_PROGRAM" hello
  assert_message "rank 1 on $(host_of 1) has exited" "wait for it in MPI_Init"
}

@test "so does one that goes while they are in it" {
  program <<'END'
((PMI_RANK != 1)) && exec "$@"
until compgen -G '/dev/shm/rterun-pmix-*' >/dev/null; do sleep 0.02; done
END
  job 1 -n 3 ./program "$MPI_PROGRAM" hello
  assert_message "rank 1 on $(host_of 1) has exited" "wait for it in MPI_Init"
}

@test "a rank can run a launcher of its own" {
  job 0 -n 1 rterun -n 2 "$MPI_PROGRAM" hello
  assert_lines "rank "{0,1}" of 2, sum 1"
}
