#!/usr/bin/env bats
# Readers that are slow or have stalled, and descriptors that we share with others.
# variants: local ssh ssh+direct radix2

load helpers

# Starts four ranks of ./program with stdout into a pipe, which the test may read on descriptor 5.
start_unread() {
  mkfifo out
  start "$@" -n 4 ./program
  exec 5<out
  await_ranks 4
}

start_flood() {
  program <<<'announce; exec yes'
  start_unread "$@"
  eventually has_stalled "$(pid_of 3)"
}

@test "behind a stalled reader the ranks wait, memory stays flat, and nothing is lost" {
  program <<<'announce; await go; exec head -c 50M <(yes)'
  expect_flat_memory
  start_unread
  local -A before
  for pid in "$LAUNCHER" "$(daemon_of 1)" "$(daemon_of 3)"; do
    before[$pid]=$(status_field "$pid" VmRSS)
  done
  touch go
  for rank in 0 1 2 3; do eventually has_stalled "$(pid_of "$rank")"; done
  for pid in "${!before[@]}"; do
    growth_kb=$(($(status_field "$pid" VmRSS) - ${before[$pid]}))
    ((growth_kb < 16 << 10)) || fail "process $pid grew by $growth_kb KB"
  done
  assert_equal "$(wc -c <&5)" $((200 << 20))
  finish 0
}

@test "Ctrl-C gets past a stalled reader" {
  start_flood
  kill -INT "$LAUNCHER"
  finish 130
}

@test "--timeout gets past a stalled reader" {
  program <<<'announce; exec yes'
  start_unread --timeout 3
  finish 124
}

@test "heartbeats get past a stalled reader" {
  start_flood --host-timeout 3
  sleep 5
  for rank in 0 1 2 3; do is_running "$(pid_of "$rank")"; done
  exec 5<&-
  finish 141
}

@test "collectives get past a stalled reader" {
  program <<'END'
yes &
echo $! >"pid.$PMI_RANK"
pmi_init; await go; pmi_exchange 100; pmi_finalize
touch "done.$PMI_RANK"
wait
END
  start_unread
  eventually has_stalled "$(pid_of 3)"
  touch go
  for rank in 0 1 2 3; do eventually test -e "done.$rank"; done
  exec 5<&-
  finish 141
}

@test "the failure of a silent rank gets past a stalled reader" {
  program <<<'announce; if is_rank 1; then await go; exit 3; fi; exec yes'
  start_unread
  eventually has_stalled "$(pid_of 3)"
  touch go
  eventually is_gone "$(pid_of 3)"
  cat <&5 >/dev/null
  finish 3
}

@test "stderr gets past a stalled reader of stdout" {
  program <<<'announce; if is_rank 1; then await go; echo urgent >&2; idle; fi; exec yes'
  start_unread
  eventually has_stalled "$(pid_of 3)"
  touch go
  eventually grep -q urgent err
  exec 5<&-
  finish 141
}

@test "a job whose ranks have ended waits for its reader" {
  program <<<'announce; seq 7000'
  start_unread
  for rank in 0 1 2 3; do eventually is_gone "$(pid_of "$rank")"; done
  sleep 2 # longer than the grace period
  assert_equal "$(wc -l <&5)" 28000
  finish 0
}

@test "a long line is not broken by a reader that stalls in the middle of it" {
  program <<<'announce; for _ in 1 2 3; do head -c 3M /dev/zero | tr "\0" "$PMI_RANK"; echo; done'
  start_unread
  sleep 1.5 # longer than a line may be idle
  output=$(tr -s 0-3 <&5)
  assert_lines {0..3} {0..3} {0..3}
  finish 0
}

@test "pipes that we share are not made non-blocking, so a SIGKILL cannot leave them so" {
  mkfifo input output
  exec 5<>input 6<>output
  program <<<'echo hi; echo there >&2; idle'
  "$RTERUN" "${PLACEMENT[@]}" -n 1 ./program <&5 >&6 2>&6 3>&- &
  read -r -t "$DEADLINE" -u 6
  kill -KILL $!
  is_blocking "$BASHPID" 5
  is_blocking "$BASHPID" 6
}

@test "nothing is lost through pipes that somebody else made non-blocking" {
  head -c 10M /dev/urandom >data
  # With no file named, dd sets its flags on the descriptors that it inherits.
  { sleep 0.5; cat data; } | {
    dd iflag=nonblock oflag=nonblock count=0 status=none
    launch -n 1 cat
  } | { sleep 1; cmp - data; }
}

@test "a filter that outlives its rank is not cut off while a stalled reader holds it back" {
  program <<<'announce; exec > >(exec cat); is_rank 0 || exit 0; head -c 1450000 <(yes)'
  start_unread
  await_ranks 4
  sleep 1 # longer than leftovers are given
  assert_equal "$(wc -c <&5)" 1450000
  finish 0
}

@test "a rank that is gone fails a barrier even behind a stalled reader" {
  program <<'END'
announce
if is_rank 0; then exec yes; fi
await go
if is_rank 2; then echo last words; else pmi_init && pmi_barrier; fi
END
  start_unread
  eventually has_stalled "$(pid_of 0)"
  touch go
  eventually grep -q barrier err
  cat <&5 >/dev/null
  finish 1
}

@test "endless lines from many ranks do not each take the longest line's memory" {
  program <<<'announce; exec cat /dev/zero'
  mkfifo unread
  exec 5<>unread
  expect_flat_memory
  "$RTERUN" "${PLACEMENT[@]}" -n 32 ./program >unread 3>&- &
  LAUNCHER=$!
  await_ranks 32
  for rank in {0..31}; do eventually has_stalled "$(pid_of "$rank")"; done
  peak_kb=$(status_field "$(daemon_of 0)" VmHWM)
  ((peak_kb < 128 << 10)) || fail "the daemon took $peak_kb KB"
  kill -INT "$LAUNCHER"
  finish 130
}
