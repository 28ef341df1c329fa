#!/usr/bin/env bats
# The files of an Open MPI job: that they are private, and that none is left.
# variants: openmpi4 openmpi5 ssh+openmpi4

load helpers
load pmix/hosting

start_hanging_job() {
  mkdir tmp
  export TMPDIR=$PWD/tmp
  program <<<'announce; exec "$@"'
  start -n 4 ./program "$MPI_PROGRAM" hang
  eventually grep -q hanging out
}

assert_no_file_is_left() {
  eventually nothing_is_left
  assert_equal "$(find tmp /dev/shm -mindepth 1)" ""
}

@test "all files, shared memory included, are in a private directory, which goes with the job" {
  start_hanging_job
  assert_equal "$(find tmp /dev/shm -mindepth 1 -maxdepth 1 -printf '%h %y %m\n' | uniq)" \
    "/dev/shm d 700"
  assert_equal "$(find /dev/shm -name '*_segment.*' | wc -l)" 4
  kill "$LAUNCHER"
  finish 143
  assert_no_file_is_left
}

@test "a job that ends well leaves no file" {
  mkdir tmp
  TMPDIR=$PWD/tmp job 0 -n 4 "$MPI_PROGRAM" hello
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

@test "a job that does not use PMIx has no file" {
  job 0 -n 1 find /dev/shm -mindepth 1
  assert_equal "$output" ""
}

@test "a job runs with a TMPDIR that cannot be written" {
  TMPDIR=/proc job 0 -n 2 "$MPI_PROGRAM" hello
  assert_lines "rank "{0,1}" of 2, sum 1"
}
