#!/usr/bin/env bats
# Our stdin, on its way to the ranks.
# variants: local ssh ssh+direct

load helpers

# Runs three ranks that count the bytes of their input.
count_input() {
  job 0 "$@" -n 3 -l wc -c <<<hello
}

@test "stdin goes to rank 0, and the others read end of file" {
  count_input
  assert_lines "[0] 6" "[1] 0" "[2] 0"
}

@test "--stdin RANK chooses the reader" {
  count_input --stdin 1
  assert_lines "[0] 0" "[1] 6" "[2] 0"
}

@test "--stdin all gives every rank a copy" {
  count_input --stdin all
  assert_lines "[0] 6" "[1] 6" "[2] 6"
}

@test "--stdin none leaves our input unread" {
  count_input --stdin none
  assert_lines "[0] 0" "[1] 0" "[2] 0"
  { launch --stdin none -n 2 true && cat; } <<<hello >rest
  assert_equal "$(<rest)" hello
}

@test "--stdin refuses a rank that the job does not have" {
  job 2 --stdin 3 -n 3 true
  assert_message 3
}

@test "a line is passed on as soon as it comes" {
  mkfifo input
  start -n 1 cat < <(exec cat input)
  exec 5>input
  for word in one two; do
    echo "$word" >&5
    eventually grep -q "$word" out
  done
  exec 5>&-
  finish 0
}

@test "64 MB reach a slow rank byte-exact, from a file and from a pipe" {
  head -c 64M /dev/urandom >data
  program <<<'sleep 0.5; dd bs=1000 status=none | cmp - data'
  job 0 -n 1 ./program <data
  job 0 -n 1 ./program < <(cat data)
}

@test "--stdin all is byte-exact for fast and slow ranks, and goes on when one has left" {
  head -c 16M /dev/urandom >data
  program <<<'if is_rank 2; then exit; fi; if is_rank 1; then sleep 1; fi; cmp - data'
  job 0 --stdin all -n 4 ./program < <(cat data)
}

@test "input that a rank does not read stays with its writer" {
  start -n 1 idle < <(echo "$BASHPID" >writer && exec yes)
  await_ranks 1
  eventually has_stalled "$(<writer)"
  (($(bytes_written_by "$(<writer)") < 16 << 20))
  kill "$LAUNCHER"
  finish 143
}

@test "a job ends although its input is endless and unread" {
  job 0 -n 2 echo hi </dev/zero
  assert_repeats 2 hi
}

@test "a job ends although its input is open and silent" {
  mkfifo input
  job 0 -n 2 true 0<>input
}

@test "a rank may close its input and carry on" {
  program <<<'head -c 1 >/dev/null; exec <&-; sleep 0.3; echo finished'
  job 0 -n 1 ./program < <(yes)
  assert_equal "$output" finished
}

@test "input for a rank that has already left never fails the job" {
  for _ in {1..20}; do echo in | launch -n 2 true; done
}

@test "a closed stdin reads as end of file" {
  launch -n 2 wc -c <&- >out
  assert_equal "$(<out)" $'0\n0'
}

@test "a stdin that breaks off is a failure, not an end of file" {
  # To close a socket with a byte unread is to reset it.
  run -125 --separate-stderr perl -MSocket -e '
    socketpair(my $ours, my $theirs, AF_UNIX, SOCK_STREAM, 0);
    syswrite($theirs, "x");
    close $ours;
    open STDIN, "<&", $theirs;
    exec @ARGV' timeout --signal KILL "$DEADLINE" "$RTERUN" "${PLACEMENT[@]}" -n 1 cat
  assert_message "cannot read stdin" "reset"
}
