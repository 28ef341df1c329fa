#!/usr/bin/env bats
# What is particular to Open MPI programs, under the rterun that hosts PMIx.
# variants: openmpi4 openmpi5 ssh+openmpi4 ssh+openmpi5

load helpers
load pmix/hosting

@test "ranks fetch each other's addresses when no fence collects them" {
  job 0 --mca pmix_base_async_modex 1 --mca pmix_base_collect_data 0 -n 4 "$MPI_PROGRAM" ring
  assert_repeats 4 1048576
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

@test "Open MPI's own messages are the rank's stderr" {
  run --separate-stderr launch --tag-output -n 1 "$FEATURES" blunder
  ((status != 0))
  assert_contains "$(grep -F '<stderr>' <<<"$stderr")" MPI_ERR_RANK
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

@test "all files, shared memory included, are in a private directory, which goes with the job" {
  mkdir tmp
  TMPDIR=$PWD/tmp start -n 4 "$MPI_PROGRAM" hang
  eventually grep -q hanging out
  assert_equal "$(find tmp /dev/shm -mindepth 1 -maxdepth 1 -printf '%h %y %m\n' | uniq)" \
    "/dev/shm d 700"
  assert_equal "$(find /dev/shm -name '*_segment.*' | wc -l)" 4
  kill "$LAUNCHER"
  finish 143
  eventually nothing_is_left
  assert_equal "$(find tmp /dev/shm -mindepth 1)" ""
}

@test "a job that does not use PMIx has no file" {
  job 0 -n 1 find /dev/shm -mindepth 1
  assert_equal "$output" ""
}
