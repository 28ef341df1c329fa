#!/usr/bin/env bats
# Saving the ranks' states and getting them back, in place and through the launcher.
# variants: local ssh

load helpers
load api
load checkpoint

PIECE=$((120 * 1024))
SIZES=(0 1 1001 $((PIECE - 1)) "$PIECE" $((PIECE + 1)) $((8 * PIECE)) $((9 * PIECE + 7)))

teardown() {
  [[ ${TEST_MARK-} ]] || return 0
  ! mountpoint -q "$TEST_MARK/small" || umount --lazy "$TEST_MARK/small"
  common_teardown
}

# Writes ./apart, which runs a rank that does not share the directory `saved`.
hide_directory() {
  need_cluster
  program apart <<'END'
exec unshare --mount sh -c 'mount -t tmpfs none saved && exec "$@"' - "$@"
END
}

# Makes `small` a disk of 1 MB on the launch host, which the other hosts do not share.
mount_small_disk() {
  need_cluster
  mkdir small
  mount -t tmpfs -o size=1m none small
}

@test "states of many sizes are written in place, and come back" {
  start_holding 10 --oversubscribe --checkpoint-dir saved scenario saves 1 "${SIZES[@]}" 20000003
  (($(bytes_written_by "$(archivist)") < PIECE))
  touch go
  finish 0
  assert_from_round 10 0
  assert_equal "$(stat -c %s saved/snapshot-1/rank-* | xargs)" "4 ${SIZES[*]} 20000003"
  restart 0 saved
  assert_equal "$stderr" ""
  assert_from_round 10 1
}

@test "states of many sizes stream both ways, for more ranks than stream at once" {
  hide_directory
  start_holding 18 --oversubscribe --checkpoint-dir saved ./apart scenario saves 2 "${SIZES[@]}"
  (($(bytes_written_by "$(archivist)") > 80 * PIECE))
  touch go
  finish 0
  restart 0 saved
  assert_equal "$stderr" ""
  assert_from_round 18 2
}

@test "some ranks stream while others write in place" {
  hide_directory
  job 0 --oversubscribe --checkpoint-dir saved -n 2 scenario saves 1 300000 : \
    -n 2 ./apart scenario saves 1 300000
  restart 0 saved
  assert_from_round 4 1
}

@test "a rank that sees the directory but writes elsewhere streams" {
  need_cluster
  mkdir layers
  program overlaid <<'END'
exec unshare --mount sh -ec 'mount -t tmpfs none layers && mkdir layers/upper layers/work
  mount -t overlay -o lowerdir=saved,upperdir=layers/upper,workdir=layers/work none saved
  exec "$@"' - "$@"
END
  job 0 -n 2 --checkpoint-dir saved ./overlaid scenario saves 1
  restart 0 saved
  assert_from_round 2 1
}

@test "the launcher and the daemons hold little of what streams, either way" {
  hide_directory
  expect_flat_memory
  start_holding 2 --checkpoint-dir saved ./apart scenario saves 1 1
  limit=$(($(resident_kb "$LAUNCHER" VmHWM) + 16000))
  touch go
  finish 0
  rm -r saved
  for way in "${PLACEMENT[*]} -n 2 --checkpoint-dir saved ./apart scenario saves 1 48000000" \
    "--restart saved"; do
    rm go pid.*
    touch hold
    # shellcheck disable=SC2086
    background "$RTERUN" $way
    await_ranks 2
    for process in "$LAUNCHER" "$(archivist)" "$(daemon_of 1)"; do
      peak=$(resident_kb "$process" VmHWM)
      ((peak > 0 && peak < limit)) || fail "process $process has held $peak kB"
    done
    touch go
    finish 0
  done
  assert_from_round 2 1
}

@test "gzip and zstd compress in place and streamed, and a restart needs no telling" {
  hide_directory
  for pair in gzip:gz zstd:zst; do
    compressor=${pair%:*} suffix=${pair#*:}
    need_command "$compressor"
    rm -rf saved
    job 0 --oversubscribe --checkpoint-dir saved --checkpoint-compress "$compressor" \
      -n 3 scenario saves 1 0 1000000 : -n 2 ./apart scenario saves 1 0 1000000
    grep -qx "compression $compressor" saved/snapshot-1/manifest
    for file in saved/snapshot-1/rank-{2,4}."$suffix"; do
      assert_equal "$("$compressor" -dc "$file" | wc -c)" 1000000
      (($(stat -c %s "$file") < 500000))
    done
    restart 0 saved
    assert_from_round 5 1
    [[ -f saved/snapshot-2/rank-0.$suffix ]]
  done
}

@test "a full disk fails the checkpoint for all, spares the snapshots, and the job goes on" {
  mount_small_disk
  start_holding 3 --oversubscribe --checkpoint-dir small/saved --checkpoint-keep 9 \
    scenario fills_the_disk 9 200000
  assert_equal "$(find small/saved -mindepth 1 -maxdepth 1 -type d | wc -l)" 2
  touch go
  finish 0
  assert_lines "from round 0" "round 3 failed" ok ok ok
  run -0 rterun --snapshots small/saved
  assert_equal "$(awk 'NR > 1 { print $1, $NF }' <<<"$output" | xargs)" "1 good 2 good 3 good"
}

@test "a compressor that fails is quoted, and leaves no snapshot" {
  mkdir bin
  program bin/gzip <<<'echo "gzip: stdout: No space left on device" >&2; exit 1'
  PATH=$PWD/bin:$PATH job 0 -n 2 --checkpoint-dir saved --checkpoint-compress gzip \
    heat --steps 2 --checkpoint-every 1
  assert_contains "$stderr" "no checkpoint at step 1" "rank-" "gzip: stdout: No space left"
  assert_contains "$output" checksum
  assert_equal "$(ls -A saved)" .rte-lock
}

@test "a launcher that is killed in mid-checkpoint leaves the earlier snapshots good" {
  mkdir bin
  program bin/gzip <<END
[[ \$1 != -c || ! -d saved/snapshot-2 ]] || { echo part && idle; }
exec $(command -v gzip) "\$@"
END
  PATH=$PWD/bin:$PATH start -n 2 --checkpoint-dir saved --checkpoint-compress gzip scenario saves 3
  await_ranks 2
  kill -KILL "$LAUNCHER"
  finish 137
  eventually nothing_is_left
  assert_snapshots saved 1 2
  restart 0 saved
  assert_equal "$stderr" ""
  assert_from_round 2 2
  assert_equal "$(grep -rlx part saved)" ""
}

@test "the death of the process that keeps the snapshots ends the job" {
  start_holding 2 --checkpoint-dir saved --max-restarts 1 scenario saves 1
  kill -KILL "$(archivist)"
  finish 125
  assert_message "the process that keeps the snapshots has died"
}

@test "a rank that leaves without saving fails the others' call" {
  for rank in 0 2; do
    job 0 -n 3 --oversubscribe --checkpoint-dir saved.$rank scenario one_leaves_without_saving $rank
    assert_all_ok 3
    assert_snapshots saved.$rank 1
  done
}

@test "a state's size can be asked for, and too little room is refused" {
  job 0 -n 2 --checkpoint-dir saved scenario asks_for_the_size_first
  assert_all_ok 2
  restart 0 saved
  assert_lines restored restored ok ok
}

@test "without a directory, or when spawned, there is nothing to save or restore" {
  play 2 has_nowhere_to_save
  job 0 -n 2 --oversubscribe --checkpoint-dir saved scenario spawns_a_job_that_cannot_save
  assert_all_ok 3
  run -0 --separate-stderr in_time scenario has_nowhere_to_save
  assert_all_ok 1
}

@test "--checkpoint-signal asks all ranks once for each signal, and does not reach them" {
  start -n 3 --oversubscribe --checkpoint-dir saved --checkpoint-signal USR1 \
    scenario saves_when_asked
  for turn in 1 2; do
    eventually test -e calm.$turn
    touch asked.$turn
    kill -USR1 "$LAUNCHER"
  done
  finish 0
  assert_all_ok 3
  assert_snapshots saved 1 2
}

@test "an MPICH program saves, is restarted when a rank dies, and again by hand" {
  # MPICH leaks, and version 5 copies from beyond the end of an address.
  export ASAN_OPTIONS+=:detect_leaks=0:replace_intrin=0
  for mpi in mpich4 mpich5; do
    need_command beside-$mpi
    job 0 -n 2 --checkpoint-dir $mpi --max-restarts 1 beside-$mpi after saving
    assert_contains "$stderr" "restarting from snapshot 1"
    assert_lines "rank "{"0 of 2, next 1","1 of 2, next 0"}", sum 2"
  done
  restart 0 mpich4
  assert_lines "rank "{"0 of 2, next 1","1 of 2, next 0"}", sum 3"
}
