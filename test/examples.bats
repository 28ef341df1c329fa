#!/usr/bin/env bats
# The examples, and the teaching MPI beside a real one.
# variants: local ssh

load helpers
load api

PATH=$BUILD/examples:$PATH
MINIMPICC=$BUILD/examples/mpicc

# The textbook program $1 prints the same with minimpi as with MPICH, for each count of ranks.
assert_like_mpich() {
  local source=$ROOT/test/api/textbook/$1.c ranks
  need_command mpicc.mpich
  mpicc.mpich -o real "$source"
  "$MINIMPICC" -Wall -Wextra -Werror -o ours "$source"
  for ranks in "${@:2}"; do
    launch -n "$ranks" ./real >expected
    launch -n "$ranks" ./ours >got
    [[ -s expected ]]
    diff <(sort expected) <(sort got)
  done
}

@test "hello" {
  job 0 -n 2 hello
  assert_lines "hello from rank 0 of 2 on $(host_of 0)" "hello from rank 1 of 2 on $(host_of 1)"
}

@test "ring" {
  job 0 -n 5 ring
  assert_equal "$output" "the ranks add up to 10"
  job 0 -n 1 ring
  assert_equal "$output" "the ranks add up to 0"
}

@test "keys" {
  job 0 -n 2 keys
  assert_lines "rank 0 finds rank 1 at $(host_of 1):$((${#HOSTS[@]} ? 7000 : 7001))" \
    "rank 1 finds rank 0 at $(host_of 0):7000"
}

@test "self_launch" {
  run -0 in_time self_launch
  assert_equal "$output" "hello, $(uname -n): 1 of 1 ranks"
  run -0 in_time self_launch "${PLACEMENT[@]}" -n 1 ahoy
  assert_equal "$output" "ahoy, $(host_of 0): 1 of 1 ranks"
}

@test "manager" {
  job 0 -n 1 manager
  assert_equal "$output" "the first 100 squares add up to 338350"
}

@test "event_loop" {
  job 3 -n 1 event_loop sh -c 'test $PMI_RANK = 0 && exec sleep 600; seq 2 >&2; exit 3'
  assert_lines "rank 1 wrote to 2: "{1,2} "rank 1 exited with 3" "rank 0 exited with 143"
}

@test "server and client" {
  need_cluster
  start --share-names names -n 2 client
  job 0 --share-names names -n 1 server
  finish 0
  assert_lines "the server says: welcome, "{1,2}" of 2"
}

@test "minimpi's messages do what MPICH's do" {
  assert_like_mpich messages 2 5
}

@test "minimpi's collectives do what MPICH's do" {
  assert_like_mpich collectives 1 4
}

@test "minimpi serves C++" {
  need_command c++
  "$MINIMPICC" -x c++ -Wall -Wextra -pedantic -Werror -o pi \
    "$ROOT/examples/minimpi/pi.c" -lstdc++
  job 0 -n 3 ./pi
  assert_equal "$output" "pi is about 3.14159265"
}

@test "MPI_Abort ends the job with its code, after what was printed" {
  "$MINIMPICC" -o mistakes "$ROOT/test/api/textbook/mistakes.c"
  job 7 -n 2 ./mistakes abort
  assert_equal "$output" "giving up"
}

@test "a mistake ends the job, and minimpi names the rank, the call and the cause" {
  "$MINIMPICC" -o mistakes "$ROOT/test/api/textbook/mistakes.c"
  while read -r mistake message; do
    job 1 -n 2 ./mistakes "$mistake" </dev/null
    assert_contains "$stderr" "minimpi: $message"
  done <<'END'
early MPI_Comm_rank: called before MPI_Init
rank rank 1: MPI_Send: there is no rank 2 in a communicator of 2
tag rank 1: MPI_Send: the tag is negative
count rank 1: MPI_Send: the count is negative
room rank 1: MPI_Recv:
lengths rank 1: MPI_Reduce: expected 4 bytes from rank 0, not 8
operation rank 1: MPI_Reduce: the operation is not defined for this datatype
END
}
