#!/usr/bin/env bats
# The ranks' stdout and stderr: whole lines, exact bytes, tags and files.
# variants: local ssh ssh+direct

load helpers

# Four ranks each print $1 lines of $2 copies of their digit, in writes of $3 bytes, all at once.
print_digits() {
  program <<END
{ head -c $2 /dev/zero | tr '\0' "\$PMI_RANK"; echo; } >"line.\$PMI_RANK"
awk '{ for (i = 0; i < $1; i++) print }' "line.\$PMI_RANK" >"text.\$PMI_RANK"
announce; await_all_ranks
dd if="text.\$PMI_RANK" bs=$3 status=none
END
  launch "${@:4}" -n 4 ./program
}

# A digest of the lines in the files, whatever their order.
digest() { LC_ALL=C sort "$@" | cksum; }

@test "lines do not mix when they are written a few bytes at a time" {
  print_digits 2000 79 7 >out
  assert_equal "$(digest out)" "$(digest text.*)"
}

@test "lines do not mix when writes end in the middle of them" {
  print_digits 100000 79 65521 | cat >out
  assert_equal "$(digest out)" "$(digest text.*)"
}

@test "lines of several megabytes do not mix" {
  print_digits 3 5000000 65536 | cat >out
  assert_equal "$(digest out)" "$(digest text.*)"
}

@test "a long line gets one tag" {
  print_digits 2 3000000 4096 -l >out
  for rank in 0 1 2 3; do sed "s/^/[$rank] /" "text.$rank"; done >expected
  assert_equal "$(digest out)" "$(digest expected)"
}

@test "lines do not mix when stdout and stderr share a pipe" {
  program <<<'if is_rank 1; then exec >&2; fi; yes "$(seq -s "$PMI_RANK" 1000)" | head -n 5000'
  launch -n 2 ./program 2>&1 | cat >out
  output=$(sort out | uniq -c | awk '{ print $1 }')
  assert_repeats 2 5000
}

@test "each rank's lines stay in order" {
  launch -n 4 -l seq 100000 >out
  for rank in 0 1 2 3; do cmp <(sed -n "s/^\[$rank\] //p" out) <(seq 100000); done
}

@test "a prompt with no newline shows while the rank waits" {
  program <<<'printf "Name? "; await answered; echo thanks'
  start -n 1 ./program
  DEADLINE=10 eventually grep -q "Name? " out
  touch answered
  finish 0
  assert_equal "$output" "Name? thanks"
}

@test "a line released unfinished is not tagged again when it goes on" {
  program <<<'printf "Name? "; await answered; echo thanks'
  start -n 1 -l ./program
  eventually grep -q "Name? " out
  touch answered
  finish 0
  assert_equal "$output" "[0] Name? thanks"
}

@test "one rank's unfinished line does not hold back the others" {
  program <<<'if is_rank 0; then printf "Name? "; await answered; else await go; echo other; fi'
  start -n 2 ./program
  eventually grep -q "Name? " out
  touch go
  eventually grep -q other out
  touch answered
  finish 0
}

@test "binary output is byte-exact, on stdout and on stderr" {
  head -c 20M /dev/urandom >data
  launch -n 1 sh -c 'cat data; cat data >&2' >out 2>copy
  cmp data out
  cmp data copy
}

@test "40 MB with no newline are byte-exact" {
  launch -n 1 head -c 40M /dev/zero | cmp - <(head -c 40M /dev/zero)
}

@test "what a rank wrote just before it crashed arrives, ahead of the message" {
  program <<<'ulimit -c 0; seq 50000; printf "last words" >&2; kill -SEGV $$'
  job 139 -n 1 ./program
  assert_equal "$output" "$(seq 50000)"
  [[ $stderr == "last words"*"rterun: "*SIGSEGV* ]]
}

@test "what ranks write while they are being ended arrives" {
  program <<'END'
trap 'echo "goodbye from $PMI_RANK"; exit' TERM
announce
if is_rank 0; then await_all_ranks; exit 3; fi
await never
END
  job 3 --grace 30 -n 3 ./program
  assert_lines "goodbye from "{1,2}
}

@test "stdout and stderr stay apart" {
  job 0 -n 2 sh -c 'echo out; echo err >&2'
  assert_repeats 2 out
  assert_equal "$stderr" $'err\nerr'
}

@test "--merge-stderr-to-stdout keeps a rank's order" {
  job 0 -n 1 --merge-stderr-to-stdout sh -c 'echo 1; echo 2 >&2; echo 3'
  assert_equal "$output" "$(seq 3)"
  assert_equal "$stderr" ""
}

@test "output is appended to a file that was opened so" {
  echo before >log
  launch -n 1 echo after >>log
  assert_equal "$(<log)" $'before\nafter'
}

@test "ranks see no terminal where we have none" {
  job 0 -n 2 sh -c '! test -t 1 && ! test -t 2'
}

@test "-l puts the rank before every line, empty ones too" {
  job 0 -n 2 -l sh -c 'echo a; echo; echo b >&2'
  assert_lines "["{0,1}"] "{a,}
  output=$stderr assert_lines "["{0,1}"] b"
}

@test "tagged last lines with no newline do not run together" {
  job 0 -n 3 -l printf end
  assert_lines "["{0,1,2}"] end"
}

@test "--tag-output names the job, the rank and the stream" {
  job 0 -n 2 --tag-output sh -c 'echo a; echo b >&2'
  assert_lines "[1,"{0,1}"]<stdout>:a"
  output=$stderr assert_lines "[1,"{0,1}"]<stderr>:b"
}

@test "--timestamp-output puts the time before every line" {
  before=$(date +%s)
  job 0 -n 2 --timestamp-output echo hi
  assert_equal "${#lines[@]}" 2
  for line in "${lines[@]}"; do
    [[ $line =~ ^\[([0-9-]{10}T[0-9:]{8})\.[0-9]{3}\]\ hi$ ]]
    stamp=$(date -d "${BASH_REMATCH[1]}" +%s)
    ((before <= stamp && stamp <= $(date +%s)))
  done
}

@test "--output-filename gives each rank its files, and forwards nothing" {
  program <<<'echo "out $PMI_RANK"; echo "err $PMI_RANK" >&2'
  job 0 -n 2 --output-filename logs/new ./program
  assert_equal "$output$stderr" ""
  run grep -r "" logs/new
  assert_lines logs/new/rank.0/{stdout:out,stderr:err}" 0" logs/new/rank.1/{stdout:out,stderr:err}" 1"
}

@test "-outfile-pattern and -errfile-pattern each take their own stream" {
  job 0 -n 2 -outfile-pattern "out-%r-%h" sh -c 'echo out; echo err >&2'
  assert_equal "$output|$stderr" $'|err\nerr'
  assert_equal "$(cat "out-0-$(host_of 0)" "out-1-$(host_of 1)")" $'out\nout'
  job 0 -n 2 -errfile-pattern "err-%r" sh -c 'echo out; echo err >&2'
  assert_equal "$output|$stderr" $'out\nout|'
  assert_equal "$(cat err-0 err-1)" $'err\nerr'
}

@test "ranks whose pattern gives them one file lose nothing" {
  job 0 -n 4 -outfile-pattern "out-%h" seq 1000
  assert_equal "$(cat out-* | wc -l)" 4000
}

@test "a rank's file is written on its own host" {
  need_cluster
  run -0 rterun --host n3 -outfile-pattern /run/local/out.%r hostname
  assert_equal "$(on n3 cat /run/local/out.0)" n3
  refute test -e /run/local/out.0
}

@test "a file that all hosts would share is written once, by the launcher" {
  need_cluster
  run -0 rterun --host n1,n2 -outfile-pattern /run/local/all hostname
  run cat /run/local/all
  assert_lines n1 n2
}

@test "a file that cannot be made is a named error" {
  touch file
  job 125 -n 1 --output-filename file/logs true
  assert_message "on $(host_of 0)" file/logs "Not a directory"
}

@test "a full disk under stdout is a named error" {
  ln -s /dev/full out
  start -n 2 echo hi
  finish 125
  assert_message "No space left on device"
}

@test "a full disk ends a job that would print for ever" {
  ln -s /dev/full out
  start -n 2 yes
  finish 125
}

@test "a full disk under a rank's file is a named error, even if the rank does not mind" {
  ln -s /dev/full full.0
  job 125 -n 1 -outfile-pattern full.%r sh -c 'echo hi 2>/dev/null; true'
  assert_message "on $(host_of 0)" "No space left on device"
}

@test "a reader that leaves ends the job quietly" {
  launch -n 4 yes 2>err | head -1 >out
  assert_equal "${PIPESTATUS[0]}" 141
  assert_equal "$(cat out err)" y
}

@test "a line that a full stdio buffer has cut waits for its end" {
  program <<'END'
line=$(printf '%099d' 0 | tr 0 "$PMI_RANK")
for _ in {1..41}; do echo "$line"; done >"text.$PMI_RANK"
dd if="text.$PMI_RANK" bs=4096 count=1 status=none
sleep 1 # longer than a line may be idle
tail -c 4 "text.$PMI_RANK"
END
  job 0 -n 2 ./program
  assert_equal "$(sort <<<"$output")" "$(cat text.0 text.1)"
}

@test "a progress bar that is never idle still shows" {
  program <<<'until [[ -e seen ]]; do printf "\rworking"; sleep 0.1; done'
  start -n 1 ./program
  eventually grep -q working out
  touch seen
  finish 0
}

@test "an output file that is a pipe is refused, since its reader could stall a daemon" {
  mkfifo pipe
  job 2 -n 1 -outfile-pattern "$PWD/pipe" true
  assert_message "is a pipe"
}
