#!/usr/bin/env bats
# Starting ranks: what they are given, and what is said when they cannot start.
# variants: local ssh

load helpers

@test "every rank starts once, on its host, and knows its rank and the size" {
  program <<<'echo "$PMI_RANK/$PMI_SIZE $(uname -n)"'
  job 0 -n 3 ./program
  assert_lines "0/3 $(host_of 0)" "1/3 $(host_of 1)" "2/3 $(host_of 2)"
  assert_equal "$stderr" ""
}

@test "500 short ranks all run" {
  job 0 -n 500 printenv PMI_RANK
  assert_lines {0..499}
}

@test "ranks start in the current directory" {
  mkdir "a 'b' c"
  cd "a 'b' c"
  job 0 -n 2 pwd -P
  assert_repeats 2 "$(pwd -P)"
}

@test "arguments arrive byte for byte" {
  local words=("" "a b" "'" '"' '$HOME' '`id`' '*' "\\" $'new\nline' $'\xff\x01' -n --help ';'
    "$(printf '%0100000d' 0)")
  launch -n 1 printf '%s\0' "${words[@]}" >got
  cmp got <(printf '%s\0' "${words[@]}")
}

@test "the environment arrives byte for byte" {
  local awkward=$'a b\n"c" \'d\' $e `f` \\ \xff\x01=' long
  long=$(printf '%0100000d' 0)
  AWKWARD=$awkward LONG=$long EMPTY='' launch -n 1 printenv -0 AWKWARD LONG EMPTY >got
  cmp got <(printf '%s\0' "$awkward" "$long" "")
}

@test "-x sets a variable, over the inherited one" {
  COLOUR=red job 0 -n 2 -x "COLOUR=dark blue=navy" printenv COLOUR
  assert_repeats 2 "dark blue=navy"
}

@test "what another launcher set for its own rank is not passed on" {
  program <<<'echo "$PMI_RANK/$PMI_SIZE ${PMI_SPAWNED-} ${PMIX_NAMESPACE-} ${PMI_PORT-}."'
  PMI_RANK=7 PMI_SIZE=9 PMI_SPAWNED=1 PMIX_NAMESPACE=other PMI_PORT=localhost:1 \
    job 0 -n 2 ./program
  assert_lines "0/2   ." "1/2   ."
}

@test "ranks inherit only stdio and descriptors that a variable names" {
  start -n 2 idle 7</dev/null 40>stray
  await_ranks 2
  for pid in "$(pid_of 0)" "$(pid_of 1)"; do
    eventually has_only_named_descriptors "$pid"
  done
  kill "$LAUNCHER"
  finish 143
}

has_only_named_descriptors() {
  local named
  named=$(tr '\0' '\n' <"/proc/$1/environ" | sed -n 's/^[A-Z_]*_FD=//p')
  [[ $(ls "/proc/$1/fd") == "$(printf '%s\n' 0 1 2 "$named" | sort)" ]]
}

@test "ranks on every host have the caller's umask, be it wider or narrower than a login's" {
  for mask in 0002 0077; do
    umask $mask
    job 0 -n 2 sh -c umask
    assert_repeats 2 $mask
  done
}

@test "ranks inherit no blocked or ignored signal" {
  background env --ignore-signal=HUP,INT,QUIT,PIPE,CHLD,USR1 --block-signal=TERM,CHLD,USR2,ALRM \
    "$RTERUN" "${PLACEMENT[@]}" -n 1 grep -E '^Sig(Blk|Ign)' /proc/self/status
  finish 0
  assert_lines $'SigBlk:\t0000000000000000' $'SigIgn:\t0000000000000000'
}

@test "ranks keep the normal scheduling policy and priority" {
  program <<<'ps -o policy=,nice= -p $$'
  job 0 -n 2 ./program
  assert_repeats 2 "$(ps -o policy=,nice= -p $$)"
}

@test "a missing program is status 127 and one message, however many ranks want it" {
  job 127 -n 8 ./absent
  assert_message "cannot start rank" ./absent "No such file or directory"
}

@test "a program that is not on PATH is status 127" {
  job 127 -n 1 no-such-program
  assert_message "rank 0 on $(host_of 0)" no-such-program
}

@test "a file that is not executable is status 126" {
  touch data
  job 126 -n 1 ./data
  assert_message "rank 0 on $(host_of 0)" ./data "Permission denied"
}

@test "50 launches at once do not disturb each other" {
  local pids=()
  for i in {1..50}; do
    launch -n 2 exchange 2 >"out.$i" &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid"; done
  run cat out.*
  assert_repeats 100 ok
}

@test "rterun runs inside rterun" {
  program inner <<'END'
pmi_init
pmi_exchange 1
pmi_finalize
echo "$1: $PMI_RANK/$PMI_SIZE"
END
  program <<'END'
pmi_init
rterun -n 3 ./inner "$PMI_RANK"
pmi_exchange 1
pmi_finalize
END
  job 0 -n 2 ./program
  assert_lines {0,1}": "{0,1,2}/3
}
