#!/usr/bin/env bats
# The files of an MPI job: where they may go, and that none is left.
# variants: mpich4 mpich5 ssh+mpich4 ssh+mpich5 openmpi4 openmpi5 ssh+openmpi4

load helpers
load faults
[[ $VARIANT != *openmpi* ]] || load pmix/hosting

use_tmpdir() {
  export TMPDIR=$1
  login_runs "export TMPDIR=$1"
}

use_new_tmpdir() {
  mkdir tmp
  use_tmpdir "$PWD/tmp"
  find tmp /dev/shm >before
}

start_hanging_job() {
  use_new_tmpdir
  program <<<'announce; exec "$@"'
  start -n 4 ./program "$MPI_PROGRAM" hang
  eventually grep -q hanging out
}

assert_no_file_is_left() {
  eventually nothing_is_left
  find tmp /dev/shm | diff before -
}

@test "a job that ends well leaves no file" {
  use_new_tmpdir
  job 0 -n 4 "$MPI_PROGRAM" hello
  assert_no_file_is_left
}

@test "an aborted job leaves no file" {
  start_hanging_job
  kill -KILL "$(pid_of 1)"
  finish 137
  assert_no_file_is_left
}

@test "a killed launcher leaves no file" {
  start_hanging_job
  kill -KILL "$LAUNCHER"
  assert_no_file_is_left
}

@test "a killed daemon leaves no file" {
  start_hanging_job
  kill -KILL "$(daemon_of 1)"
  assert_no_file_is_left
}

@test "a killed keeper leaves no file" {
  start_hanging_job
  kill -KILL "$(keeper_of 1)"
  assert_no_file_is_left
}

@test "a job runs with a TMPDIR of over 200 characters, and leaves it empty" {
  use_tmpdir "$PWD/$(printf '%0200d' 0)"
  mkdir "$TMPDIR"
  launch -n 2 "$MPI_PROGRAM" hello >out 2>&1
  assert_equal "$(sort out)" "$(printf 'rank %d of 2, sum 1\n' 0 1)"
  rmdir "$TMPDIR"
}

@test "a job runs with a TMPDIR that cannot be written" {
  use_tmpdir /proc
  launch -n 2 "$MPI_PROGRAM" hello >out 2>&1
  assert_equal "$(sort out)" "$(printf 'rank %d of 2, sum 1\n' 0 1)"
}

@test "two jobs on the same hosts do not share their shared memory" {
  start_hanging_job
  job 0 -n 4 "$MPI_PROGRAM" hello
  assert_lines "rank "{0..3}" of 4, sum 6"
  kill "$LAUNCHER"
  finish 143
}
