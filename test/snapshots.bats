#!/usr/bin/env bats
# The directory of snapshots, and --restart and --snapshots, which read it.

load helpers
load api
load checkpoint

# Two ranks save $1 rounds in `saved`. The other arguments are options.
save() { rterun -n 2 --oversubscribe --checkpoint-dir saved "${@:2}" scenario saves "$1" >/dev/null; }

states_in() { rterun --snapshots "$1" | awk 'NR > 1 { print $1, /good$/ ? "good" : "bad" }' | xargs; }

# What is kept

@test "snapshots are private, whatever the umask" {
  (umask 0 && save 1)
  assert_equal "$(stat -c %a saved{,/snapshot-1{,/manifest,/rank-0,/rank-1}} | xargs)" \
    "700 700 600 600 600"
}

@test "the command in another user's snapshot is shown, but not run" {
  ((EUID == 0)) || skip "needs root"
  save 1
  chown -R 4711 saved/snapshot-1
  job 2 --restart saved
  assert_message "saved/snapshot-1 belongs to another user"
  job 0 --restart saved --dry-run
  assert_contains "$output" "scenario saves 1"
}

@test "a manifest has the command and each rank's name and host, but no other environment" {
  SECRET=hidden PASSED=on save 1 -x PASSED -genv SET here
  run -0 cat saved/snapshot-1/manifest
  assert_contains "$output" "rte-snapshot 1" "sequence 1" "-env PASSED=on -env SET=here" \
    "-- scenario saves 1" "rank 1 $(uname -n) 0 1000 "
  grep -qxE 'job [0-9a-f]{16}' <<<"$output"
  refute grep -rE '(SECRET|PATH|TEST_MARK)=' saved
}

@test "the last two are kept, or as many as --checkpoint-keep says" {
  save 4
  assert_snapshots saved 3 4
  restart 0 saved --checkpoint-keep 5
  assert_snapshots saved 4 5 6 7 8
  restart 0 saved
  assert_snapshots saved 8 9 10 11 12
  restart 0 saved --checkpoint-keep 1
  assert_snapshots saved 16
}

@test "nothing else in the directory or in a snapshot is deleted" {
  mkdir -p saved/{snapshot-01,snapshot-old,elsewhere}
  touch saved/{notes,manifest,rank-0,snapshot-{01,old}/rank-0}
  save 6 --checkpoint-keep 9
  touch saved/snapshot-1/notes saved/snapshot-2/rank-2
  gzip --keep saved/snapshot-3/rank-1
  mv saved/snapshot-4 saved/elsewhere
  ln -s elsewhere/snapshot-4 saved/snapshot-4
  before=$(find saved -path 'saved/snapshot-[56]' -prune -o -name '.rte-*' -prune -o -print | sort)
  restart 0 saved --checkpoint-keep 1
  assert_equal "$(find saved -path saved/snapshot-12 -prune -o -name '.rte-*' -prune -o -print |
    sort)" "$before"
}

@test "a directory is refused to a second job, while the first runs and after it" {
  start_holding 1 --checkpoint-dir saved scenario saves 1
  ln -s saved alias
  restart 2 alias
  assert_message "is in use by another job"
  touch go
  finish 0
  job 2 -n 1 --checkpoint-dir saved touch ran
  assert_message "holds the snapshots of another job" --restart
  [[ ! -e ran ]]
  assert_snapshots saved 1
}

@test "a directory that cannot be made, or a missing compressor, starts no rank" {
  touch file
  job 125 -n 1 --checkpoint-dir file/saved touch ran
  assert_message "cannot keep snapshots in $PWD/file/saved"
  run -2 --separate-stderr env PATH=/nowhere "$RTERUN" --checkpoint-dir saved \
    --checkpoint-compress zstd /bin/touch ran
  assert_message "cannot find zstd"
  [[ ! -e ran ]]
}

# --restart

@test "--restart keeps the programs, their numbers, directories, variables and odd arguments" {
  mkdir one "t w'o" elsewhere
  odd=("it's" '"q"' $'a\nb\r' "" " " "a:b" "#" "\\" "\$'x'" -- -n $'\t\xff')
  rterun --oversubscribe --checkpoint-dir saved \
    -n 2 --wdir one -env WORD "a 'b" scenario tells_its_command "${odd[@]}" : \
    -n 1 --wdir "t w'o" scenario tells_its_command : -n 1 scenario tells_its_command >first
  mapfile -t expected <first
  assert_contains "$(<first)" "rank 2 of 4, program 1" "<a%0ab%0d> <> < > <a:b>"
  cd elsewhere
  for _ in 1 2; do
    restart 0 ../saved
    assert_lines "${expected[@]}"
  done
  restart 0 ../saved --dry-run
  assert_equal "${#lines[@]}" 4
  assert_snapshots ../saved 2 3
  echo "$output" >app
  job 0 --app app --checkpoint-dir other
  output=${output//program ?/} # there each rank is a program
  assert_lines "${expected[@]//program ?/}"
}

@test "a program that launches itself restarts itself, and a colon stays an argument" {
  in_time scenario -n 2 --oversubscribe --checkpoint-dir saved tells_its_command a : b >first
  assert_contains "$(<first)" "<a> <:> <b>"
  mapfile -t expected <first
  run -0 in_time scenario --restart saved
  assert_lines "${expected[@]}"
  restart 0 saved
  assert_lines "${expected[@]}"
}

@test "the command line takes the place of what was recorded" {
  rterun -n 1 -l -x WORD=old --checkpoint-dir saved --checkpoint-compress gzip --max-restarts 2 \
    scenario tells_its_command
  restart 0 saved
  assert_contains "$output" "[0] ok" WORD=old
  mkdir new
  restart 0 saved --tag-output -x WORD=new --wdir new --checkpoint-compress none --keep-going
  assert_contains "$output" "<stdout>:ok" "in new, WORD=new"
  [[ -f saved/snapshot-3/rank-0 ]]
}

@test "DIR:SEQ goes back, and overwrites none of the later ones" {
  save 3 --checkpoint-keep 9
  restart 0 saved:2
  assert_from_round 2 2
  assert_snapshots saved 1 2 3 4 5 6
  restart 0 saved:3
  assert_from_round 2 3
  restart 2 saved:77
  assert_message "has no snapshot 77"
}

@test "a restart into another directory leaves the first as it was" {
  save 2
  restart 0 saved --checkpoint-dir other
  assert_from_round 2 2
  assert_snapshots saved 1 2
  assert_snapshots other 3 4
}

@test "--restart refuses another size, another program, and a directory with no snapshot" {
  save 1
  restart 2 saved -n 3
  assert_message "is of 2 ranks"
  restart 2 saved hostname
  assert_message "takes no other"
  restart 2 .
  assert_message "has no snapshot"
  restart 2 absent
  assert_message "cannot read absent"
}

# Damage

@test "a damaged snapshot is named and passed over, unless it was asked for" {
  save 2
  mv saved good
  while IFS='|' read -r damage cause; do
    rm -rf saved
    cp -a good saved
    (cd saved/snapshot-2 && $damage)
    assert_equal "$(states_in saved)" "1 good 2 bad"
    restart 125 saved:2 </dev/null
    assert_equal "$output" ""
    assert_message "snapshot 2 in saved is damaged" "$cause"
    restart 0 saved </dev/null
    assert_from_round 2 1
    assert_message "snapshot 2 in saved is damaged" "$cause" "going back to snapshot 1"
  done <<'END'
flip_byte rank-1 999|rank-1: it does not match its checksum
truncate -s 999 rank-1|rank-1: it has been cut short
truncate -s 1001 rank-1|rank-1: it is longer
cp ../snapshot-1/rank-0 .|rank-0: it does not match its checksum
rm rank-0|rank-0: No such file
flip_byte manifest 40|manifest does not match its checksum
truncate -s -1 manifest|manifest does not match its checksum
truncate -s 0 manifest|manifest does not match its checksum
rm manifest|manifest: No such file
END
}

@test "damage is found in compressed files too, and with no good snapshot nothing runs" {
  for compressor in gzip zstd; do
    need_command $compressor
    rm -rf saved
    save 2 --checkpoint-compress $compressor
    flip_byte saved/snapshot-1/rank-1.* 100
    truncate -s -1 saved/snapshot-2/rank-1.*
    restart 125 saved
    assert_equal "$output" ""
    assert_contains "$stderr" "snapshot "{1,2}" in saved is damaged: rank-1" "no snapshot is left"
  done
}

@test "a damaged snapshot does not push the last good one out" {
  save 1
  rterun --restart saved
  rm saved/snapshot-2/rank-0
  restart 0 saved
  assert_equal "$(states_in saved)" "1 good 2 bad 3 good"
}

@test "an unknown format version is refused, not passed over" {
  save 2
  sed -i '1s/1/2/' saved/snapshot-2/manifest
  restart 125 saved
  assert_message "snapshot 2" "format version 2"
  run -0 rterun --snapshots saved
  assert_contains "${lines[2]}" unusable "format version 2"
}

@test "--snapshots lists them, oldest first" {
  save 10 --checkpoint-compress gzip
  run -0 rterun --snapshots saved
  assert_equal "$(sed -E 's/[0-9-]{10}T[0-9:]{8}Z/TIME/' <<<"$output" | xargs)" \
    "SEQUENCE TIME RANKS BYTES COMPRESSION STATE 9 TIME 2 1004 gzip good 10 TIME 2 1004 gzip good"
  run -0 rterun --snapshots .
  assert_equal "$output" ". has no snapshots"
  run -2 rterun --snapshots absent
}

# Promises

@test "a snapshot in format version 1 restarts, with the right result" {
  # Never make these files again. They hold heat's memory, as a little-endian host has it.
  cp -r "$ROOT/test/snapshots/v1" saved
  assert_equal "$(states_in saved)" "1 good 2 good"
  for sequence in 1 2; do
    restart 0 saved:$sequence --checkpoint-dir other.$sequence
    assert_lines "[0] resumed at step $((sequence * 20))" \
      "[0] after 50 steps: checksum 96ac3555e2fe2f06"
  done
}
