#!/usr/bin/env bats
# Restarts and hosts: keeping them, changing them, losing them, and standing daemons.
# variants: ssh

load helpers
load api
load checkpoint

teardown() {
  [[ ${TEST_MARK-} ]] || return 0
  rterun --stop 2>/dev/null || true
  common_teardown
}

hosts_of_ranks() { sort <<<"$output" | sed -n 's/^rank .* on \([^ ]*\) .*/\1/p' | xargs; }

@test "--restart keeps each rank's host and binding" {
  count=0
  for placing in "--host n1:2,n2:2 --map-by node --bind-to core:overload-allowed" \
    "--host n2:2,root@n1:2 --map-by package --rank-by node --bind-to package:overload-allowed" \
    "-ppn 2 -hosts n1,head -n 5 --bind-to hwthread:overload-allowed"; do
    read -ra words <<<"$placing"
    rterun "${words[@]}" --checkpoint-dir saved.$((++count)) scenario saves 1
    imagined=(--dry-run --json --topology "package:2 core:2 pu:2")
    run -0 rterun "${words[@]}" "${imagined[@]}" scenario
    expected=$output
    restart 0 saved.$count "${imagined[@]}"
    assert_equal "$output" "$expected"
  done
}

@test "a new host list moves the job, and the next restart finds it there" {
  rterun --host n1:2,n2 --checkpoint-dir saved scenario tells_its_command
  restart 0 saved
  assert_equal "$(hosts_of_ranks)" "n1 n1 n2"
  restart 0 saved --host n3,n4:2
  assert_equal "$(hosts_of_ranks)" "n3 n4 n4"
  restart 0 saved
  assert_equal "$(hosts_of_ranks)" "n3 n4 n4"
  restart 2 saved --host n3
}

@test "a job moves from pretend hosts to real ones" {
  rterun --emulate 2 -n 2 --checkpoint-dir saved sh -c 'uname -n; exec scenario saves 1'
  restart 0 saved --host n1,n2
  assert_lines n1 n2 "from round 1" ok ok
}

@test "after a lost host the job goes on with those that are left, which share no directory" {
  start_holding 4 --checkpoint-dir /run/local/saved --max-restarts 1 scenario saves 1 300000
  eventually grep -q "from round 0" out
  kill -KILL "$(daemon_of 1)"
  finish 0
  assert_lines "from round "{0,1} ok ok ok ok
  assert_message "lost host n2" "restarting from snapshot 1, without n2 (restart 1 of 1)"
  assert_equal "$(awk '$1 == "rank" { print $3 }' /run/local/saved/snapshot-2/manifest | xargs)" \
    "n1 n1 n1 n1"
}

@test "a placement that the hosts left cannot keep is given up, and the job keeps its size" {
  # Each rank takes all the cores of its host.
  cores=$(rterun --dry-run --json --host n1 --map-by ppr:1:core --oversubscribe true | wc -l)
  touch hold
  background "$RTERUN" --host n1,n2 --map-by "ppr:1:node:PE=$cores" --checkpoint-dir saved \
    --max-restarts 1 scenario saves 1
  await_ranks 2
  rm hold
  kill -KILL "$(daemon_of 1)"
  finish 0
  assert_lines "from round "{0,1} ok ok
  assert_contains "$stderr" "the placement cannot be kept"
  restart 0 saved
  assert_from_round 2 2
}

@test "a host that is shut down costs one restart" {
  program <<<'[[ -e again ]] || idle; uname -n'
  start -n 2 --max-restarts 1 --grace 0.1 ./program
  await_ranks 2
  touch again
  kill -TERM "$(daemon_of 1)"
  finish 0
  assert_repeats 2 n1
}

@test "with every host lost the job ends as it would without restarts" {
  background "$RTERUN" --host n1 --max-restarts 3 idle
  await_ranks 1
  kill -KILL "$(daemon_of 0)"
  finish 125
  assert_message "lost host n1" "cannot restart: no host is left"
}

@test "on standing daemons a job saves, restarts by itself, and is restarted" {
  rterun --host n1,n2 --direct none --host-timeout 100 --checkpoint-dir saved scenario saves 1
  rterun --serve --host n1,n2
  touch hold
  background "$RTERUN" --attach --restart saved --max-restarts 1
  await_ranks 2
  rm hold
  kill -KILL "$(pid_of 1)"
  finish 0
  assert_lines "from round "{1,2} ok ok
  assert_message "rank 1 on n2" "restarting from snapshot 2 (restart 1 of 1)"
  restart 0 saved --attach
  assert_from_round 2 3
}
