#!/usr/bin/env bats
# Who waits for whom, on SIGQUIT and on --timeout. unit/test_waits.c has the fine points.
# variants: local ssh

load helpers
load inspecting

CYCLE="a cycle of waits, and so a deadlock unless a message is on its way:"

teardown() {
  [[ ! ${STANDING-} ]] || rterun --stop --name "$STANDING"
  common_teardown
}

# Starts a rank for each argument, which is the call that it makes. See api/waits.c.
start_calls() {
  rm -f pid.*
  start -n $# scenario calls "$@"
  await_ranks $#
}

# The last $1 lines on stderr. It asks for more, in case they are not yet the ones expected.
latest_report() {
  tail -n "$1" err
  kill -QUIT "$LAUNCHER"
}

assert_sigquit_says() {
  eventually_prints "$(printf 'rterun: %s\n' "$@")" latest_report $#
}

# The waits are these and no others, and SIGQUIT tells them. Ends the job.
assert_waits() {
  eventually_prints "$(printf '%s\n' "$@")" ask '.[].waits[]'
  assert_sigquit_says "$@"
  end_job
}

# Gives the job $2... more and more time, until its time-out is followed by what command $1 prints.
assert_timeout_says() {
  local seconds expected
  for seconds in 0.5 1 2 4 8 16 32; do
    rm -f pid.*
    job 124 --timeout $seconds "${@:2}"
    expected=$({ echo "the job timed out after $seconds s" && "$1"; } | sed 's/^/rterun: /')
    [[ $stderr != "$expected" ]] || return 0
  done
  assert_equal "$stderr" "$expected"
}

# PMI

one_misses_a_barrier() {
  program <<<'pmi_init; pmi_barrier; announce; if is_rank 5; then idle; fi; pmi_barrier'
}

barrier_lacks_rank_5() { echo "ranks 0-4, 6-7 wait in a barrier for $(sleeper 5)"; }

@test "a time-out names the rank that a PMI barrier lacks" {
  one_misses_a_barrier
  assert_timeout_says barrier_lacks_rank_5 -n 8 ./program
}

@test "so does SIGQUIT" {
  one_misses_a_barrier
  start -n 8 ./program
  await_ranks 8
  assert_waits "$(barrier_lacks_rank_5)"
}

@test "SIGQUIT from a terminal reaches no rank, and the job goes on to succeed" {
  program <<<'pmi_init; announce; await go; pmi_barrier; pmi_finalize; echo ok'
  background setsid "$RTERUN" "${PLACEMENT[@]}" -n 2 ./program
  await_ranks 2
  kill -QUIT -- "-$LAUNCHER"
  assert_sigquit_says "no rank waits in a call of the runtime"
  touch go
  finish 0
  assert_repeats 2 ok
}

@test "a large job takes one line" {
  program <<<'pmi_init; if is_rank 77; then idle; fi; announce; pmi_barrier'
  start -n 100 ./program
  await_ranks 100
  assert_waits "ranks 0-76, 78-99 wait in a barrier for $(sleeper 77)"
}

# rte.h

@test "each collective of the whole job" {
  for call in "a barrier" "a fence" "a broadcast" "an allgather"; do
    start_calls "${call#* }" idle "${call#* }" "${call#* }"
    assert_waits "ranks 0, 2-3 wait in $call for $(sleeper 1)"
  done
}

@test "each collective over a list, which blames none but its members" {
  for call in "a barrier" "a broadcast" "an allgather"; do
    start_calls idle "${call#* }:123" "${call#* }:123" idle
    assert_waits "ranks 1-2 wait in $call for $(sleeper 3)"
  done
}

@test "a list whose first member is missing" {
  start_calls barrier:201 barrier:201 idle
  assert_waits "ranks 0-1 wait in a barrier for $(sleeper 2)"
}

@test "receives from one rank and from any, a send that is not taken, and a lookup" {
  start_calls idle receive:0 receive:any send:0 lookup
  assert_waits "rank 1 waits in a receive for $(sleeper 0), tag 7" \
    "rank 2 waits in a receive for any rank, tag 7" \
    "rank 3 waits in a send for $(sleeper 0), tag 7" \
    "rank 4 waits in a lookup"
}

@test "a wait that is over is no longer told" {
  start_calls send:1 receive:0
  assert_sigquit_says "no rank waits in a call of the runtime"
  end_job
}

@test "calls that do not match are told apart" {
  start_calls fence allgather idle
  assert_waits "rank 0 waits in a fence for $(sleeper 2)" \
    "rank 1 waits in an allgather for $(sleeper 2)"
  start_calls barrier barrier:01
  assert_waits "rank 0 waits in a barrier for $(sleeper 1)" \
    "rank 1 waits in a barrier for $(sleeper 0)" "$CYCLE rank 0 -> rank 1 -> rank 0"
}

@test "a cycle is found behind a rank that is not on it" {
  start_calls fence receive:3 receive:0 idle
  assert_waits "rank 0 waits in a fence for $(sleeper 1), $(sleeper 2) and $(sleeper 3)" \
    "rank 1 waits in a receive for $(sleeper 3), tag 7" \
    "rank 2 waits in a receive for $(sleeper 0), tag 7" "$CYCLE rank 0 -> rank 2 -> rank 0"
}

# The teaching MPI

# Builds ./program, which runs the C statements $1.
mpi_program() {
  "$BUILD/examples/mpicc" -o program -x c - <<END
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
#define W MPI_COMM_WORLD
int main(void)
{
    int rank, size, data;
    char name[32];
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(W, &rank);
    MPI_Comm_size(W, &size);
    snprintf(name, sizeof name, "pid.%d", rank);
    FILE *file = fopen(name, "w");
    fprintf(file, "%d\n", getpid());
    fclose(file);
    $1
    return MPI_Finalize();
}
END
}

ring_of_receives() {
  for rank in 0 1 2; do
    echo "rank $rank waits in a receive for $(sleeper $(((rank + 1) % 3))), tag 4"
  done
  echo "$CYCLE rank 0 -> rank 1 -> rank 2 -> rank 0"
}

@test "a time-out shows a ring of MPI_Recv as its cycle" {
  mpi_program 'MPI_Recv(&data, 1, MPI_INT, (rank + 1) % size, 4, W, MPI_STATUS_IGNORE);'
  assert_timeout_says ring_of_receives -n 3 ./program
}

@test "MPI_Wait waits for its own request, not for another that is open" {
  mpi_program 'MPI_Request other, request;
    MPI_Irecv(&data, 1, MPI_INT, (rank + 2) % size, 9, W, &other);
    MPI_Irecv(&data, 1, MPI_INT, (rank + 1) % size, 4, W, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);'
  start -n 3 ./program
  await_ranks 3
  mapfile -t expected < <(ring_of_receives)
  assert_waits "${expected[@]}"
}

@test "a cycle through MPI_Barrier" {
  mpi_program 'if (rank == 2) MPI_Recv(&data, 1, MPI_INT, 1, MPI_ANY_TAG, W, MPI_STATUS_IGNORE);
    MPI_Barrier(W);'
  start -n 4 ./program
  await_ranks 4
  assert_waits "ranks 0-1, 3 wait in a barrier for $(sleeper 2)" \
    "rank 2 waits in a receive for $(sleeper 1)" "$CYCLE rank 1 -> rank 2 -> rank 1"
}

# Other circumstances

@test "a frozen host is not taken for one where nobody waits" {
  use_hosts
  start -n 2 --host-timeout 600 idle
  await_ranks 2
  kill -STOP "$(daemon_of 1)"
  assert_sigquit_says "nothing is known of rank 1: n2 does not answer"
  kill -CONT "$(daemon_of 1)"
  end_job
}

@test "during the logins SIGQUIT names the hosts that are not up" {
  program agent <<<'[[ $1 == a ]] || await "$TEST_MARK/never"; exec local-agent "$@"'
  background "$RTERUN" --launch-agent "$PWD/agent" --host a,b --host-timeout 600 idle
  await_ranks 1
  assert_sigquit_says "1 of 2 hosts are up; waiting for b"
  end_job
}

@test "SIGQUIT to --attach tells of its own job" {
  rterun --serve --name "waits-$$" --host "$(host_of 0):1,$(host_of 1):1"
  STANDING=waits-$$
  background "$RTERUN" --attach --name "$STANDING" -n 2 scenario calls fence idle
  await_ranks 2
  assert_sigquit_says "rank 0 waits in a fence for $(sleeper 1)"
  end_job
}
