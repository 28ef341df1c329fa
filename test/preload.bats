#!/usr/bin/env bats
# --preload-binary and --preload-files, to hosts that share nothing with the launch host.
# variants: ssh ssh+direct radix2

load helpers
load faults
load unlike_hosts

# The test's directory exists only on the launch host. Each host has a $TMPDIR of its own.
setup() {
  need_cluster
  need_command nft
  common_setup
  local host
  for host in "${ALL_HOSTS[@]}"; do on "$host" mkdir "$OWN/tmp"; done
  login_runs "export TMPDIR=$OWN/tmp"
  export TMPDIR=$OWN/tmp
  mkdir "$OWN/work"
  cd "$OWN/work" || return
}

leftovers() {
  local host
  for host in head "${HOSTS[@]}"; do on "$host" ls -A "$OWN/tmp"; done
}

nothing_is_stored() { [[ ! $(leftovers) ]]; }

something_is_stored() { ! nothing_is_stored; }

# Four ranks of a preloaded program, which announce themselves in the test's shared directory.
start_idle() {
  program <<<'cd "$TEST_MARK"; idle'
  cd "$TEST_MARK" || return
  start --preload-binary -n 4 "$OWN/work/program"
  await_ranks 4
  something_is_stored
}

# Host $1 has stored over $2 KB.
has_received() { (($(on "$1" du -sk "$OWN/tmp" | cut -f1) > $2)); }

daemon_on() { pgrep --oldest --full --ns "$(<"/run/testcluster/$1.pid")" --nslist net "^$RTERUN "; }

start_slow_copy() {
  truncate --size 1G big
  throttle n1
  start --preload-files big -n 4 true
  eventually has_received n1 100
}

# What arrives

@test "a program that only the launch host has runs everywhere" {
  cp "$(command -v hostname)" where
  job 0 --preload-binary -n ${#HOSTS[@]} ./where
  assert_lines "${HOSTS[@]}"
  assert_equal "$stderr" ""
}

@test "the program is found as usual, by PATH or --path, and each of several is sent" {
  mkdir one two
  program one/first <<<'echo first'
  program two/second <<<'echo second'
  PATH=$PWD/one:$PATH job 0 --preload-binary -n 2 first : -n 1 --path two second : -n 1 first
  assert_lines first first first second
}

@test "files arrive whole under their base names, whatever their size" {
  mkdir data
  for size in 0 1 65535 65536 65537 3000000; do head -c $size /dev/urandom >data/$size; done
  echo odd >"data/it's a name"
  job 0 --preload-files "$(printf '%s,' data/* | sed 's/,$//')" -n 4 sh -c 'cksum * | cksum'
  assert_repeats 4 "$(cd data && cksum -- * | cksum)"
}

@test "a script among the files can still be run" {
  program helper <<<'echo helped'
  job 0 --preload-files helper -n 2 ./helper
  assert_repeats 2 helped
}

@test "ranks start in a private directory under TMPDIR, which RTE_PRELOAD_DIR names" {
  touch data
  program <<<'[[ $PWD == "$RTE_PRELOAD_DIR" ]]; echo "${PWD%/*}" "$(stat -c %a .)" *'
  job 0 --preload-binary --preload-files data -n 4 ./program
  assert_repeats 4 "$OWN/tmp 700 data program"
}

@test "the launch host's ranks get the same" {
  touch data
  run -0 rterun --preload-files data --host head,n1 sh -c 'echo "${PWD%/*}" *'
  assert_repeats 2 "$OWN/tmp data"
  nothing_is_stored
}

@test "a host without TMPDIR uses /tmp" {
  touch data
  login_runs "unset TMPDIR"
  job 0 --preload-files data -n 1 sh -c 'echo "${RTE_PRELOAD_DIR%/*}"'
  assert_lines /tmp
}

@test "--wdir still says where ranks start" {
  echo contents >data
  program <<<'echo "$PWD $(<"$RTE_PRELOAD_DIR/data")"'
  job 0 --preload-binary --preload-files data --wdir /usr -n 2 ./program
  assert_repeats 2 "/usr contents"
}

@test "a host that only relays passes the files on" {
  RTERUN=$BUILD/radix2/rterun
  echo contents >data
  run -0 rterun --preload-files data -n 1 --host n1:1,n2:1,n3:1,n4:1 --map-by node cat data \
    : -n 1 --host n4 cat data
  assert_repeats 2 contents
}

@test "a shelf of bare hosts needs nothing but ssh" {
  hide_rterun
  cp "$(command -v cat)" show
  echo contents >data
  job 0 --preload-binary --preload-files data -n 4 ./show data
  assert_repeats 4 contents
}

@test "standing daemons preload for each job" {
  rterun --serve --host head,n1,n2
  for text in one two; do
    echo $text >data
    run rterun --attach --preload-files data cat data
    outputs+=("$output")
  done
  stored=$(leftovers)
  rterun --stop
  assert_equal "${outputs[*]}" $'one\none\none two\ntwo\ntwo'
  assert_equal "$stored" ""
}

@test "memory stays bounded, even while one host is slow" {
  truncate --size 64M big
  program <<<'cd "$TEST_MARK"; idle'
  cd "$TEST_MARK"
  expect_flat_memory
  start --preload-binary -n 4 "$OWN/work/program"
  await_ranks 4
  small_kb=$(status_field "$LAUNCHER" VmHWM)
  kill "$LAUNCHER"
  finish 143
  rm pid.*
  throttle "$(host_of 3)"
  start --preload-binary --preload-files "$OWN/work/big" -n 4 "$OWN/work/program"
  eventually has_received "$(host_of 3)" 2000
  unthrottle
  await_ranks 4
  for pid in "$LAUNCHER" "$(daemon_of 0)" "$(daemon_of 1)" "$(daemon_of 3)"; do
    growth_kb=$(($(status_field "$pid" VmHWM) - small_kb))
    ((growth_kb < 16 << 10)) || fail "process $pid grew by $growth_kb KB"
  done
  kill "$LAUNCHER"
  finish 143
}

@test "a file that merely shares the program's name does not take its place" {
  echo contents >./cat
  job 0 --preload-files cat -n 2 "$(command -v cat)" ./cat
  assert_repeats 2 contents
}

@test "a host that is lost during the copy does not hang the rest, even with --keep-going" {
  truncate --size 64M big
  throttle n2
  start --keep-going --preload-files big -n 4 true
  eventually has_received n2 100
  kill -KILL "$(daemon_on n2)"
  finish 125
  assert_message "lost host n2"
}

# Cleaning up

@test "the directory is gone when rterun returns, with whatever the ranks made in it" {
  touch "$TEST_MARK/precious"
  program <<<'mkdir -p "$PMI_RANK/deep"; ln -s "$TEST_MARK" "$PMI_RANK/deep/link"; exit "$1"'
  for status in 0 3; do
    job $status --preload-binary -n 4 ./program $status
    nothing_is_stored
  done
  test -e "$TEST_MARK/precious"
}

@test "it is removed after the launcher is killed" {
  start_idle
  kill -KILL "$LAUNCHER"
  eventually nothing_is_stored
}

@test "it is removed after a daemon is killed" {
  start_idle
  kill -KILL "$(daemon_of 0)"
  finish 125
  eventually nothing_is_stored
}

@test "it is removed after a keeper is killed" {
  start_idle
  kill -KILL "$(keeper_of 1)"
  finish 125
  eventually nothing_is_stored
}

@test "it is removed after Ctrl-C, or a kill, in the middle of the copy" {
  start_slow_copy
  kill -INT "$LAUNCHER"
  finish 130
  eventually nothing_is_stored
  start_slow_copy
  kill -KILL "$LAUNCHER"
  eventually nothing_is_stored
}

@test "it is removed after a daemon is killed in the middle of the copy" {
  start_slow_copy
  kill -KILL "$(daemon_on n1)"
  finish 125
  eventually nothing_is_stored
}

@test "on a terminal a slow copy shows its progress, and erases it" {
  truncate --size 4M big
  throttle n1
  cd "$TEST_MARK"
  start_on_terminal "rterun --preload-files $OWN/work/big --host n1,n2 ls"
  eventually shows 'MB.*n1'
  unthrottle
  finish 0
  assert_equal "$(final_screen)" $'big\nbig'
}

# Mistakes

@test "a file that cannot be sent is named, and no rank starts" {
  mkdir directory
  mkfifo pipe
  for file in absent directory pipe; do
    job 2 --preload-files $file -n 2 touch "$TEST_MARK/ran"
    assert_message $file
  done
  refute test -e "$TEST_MARK/ran"
}

@test "a program that the launch host lacks is named" {
  job 2 --preload-binary -n 2 ./absent
  assert_message ./absent
}

@test "two files of one base name are refused" {
  mkdir a b
  touch a/data b/data
  job 2 --preload-files a/data,b/data -n 2 true
  assert_message a/data b/data
}

@test "a full disk is named, with its host" {
  truncate --size 4M big
  on n2 mount -t tmpfs -o size=1M none "$OWN/tmp"
  run --separate-stderr launch --preload-files big -n 4 true
  stored=$(leftovers)
  on n2 umount "$OWN/tmp"
  assert_equal "$status $stored" "125 "
  assert_message "on n2" big "No space left on device"
}
