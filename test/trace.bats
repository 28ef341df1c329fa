#!/usr/bin/env bats
# --trace and --verbose.
# variants: local ssh radix2

load helpers
load inspecting

RANKS=$((${#HOSTS[@]} > 3 ? ${#HOSTS[@]} : 3))

# Applies the jq filter $1 to the events of trace.json, each with its host, line, detail and end.
events() {
  jq -rc '.traceEvents
    | def names($kind): map(select(.name == $kind) | {key: "\(.tid)", value: .args.name})
        | from_entries;
    names("process_name") as $hosts | names("thread_name") as $lines
    | map(select(.ph != "M") | . + {host: $hosts["\(.pid)"], line: $lines["\(.tid)"],
                                    detail: .args.detail, stop: (.ts + (.dur // 0))})
    | '"$1" trace.json
}

# For each rank, the jq filter $1 turns its events into what the command $2 prints for its number.
assert_each_rank() {
  assert_equal \
    "$(events "map(select(.line)) | group_by(.line)[] | \"\(.[0].line) \(.[0].host) \($1)\"")" \
    "$(for ((rank = 0; rank < RANKS; rank++)); do
      echo "rank $rank $(host_of "$rank") $("$2" "$rank")"
    done)"
}

# Perfetto drops a span that begins inside another on its line and ends outside it.
assert_spans_nest() {
  assert_equal "$(events 'map(select(.ph == "X")) | group_by(.tid)
    | map(sort_by(.ts, -.dur) | foreach .[] as $span ([];
        [$span] + map(select(.stop > $span.ts)); select(.[1] and .[0].stop > .[1].stop) | .[:2]))
    | .[:1]')" "[]"
}

@test "each rank's start, PMI barriers and exit are on its own line, under its host" {
  program <<<'announce; pmi_init; pmi_exchange 2; pmi_finalize'
  job 0 -n "$RANKS" --trace trace.json ./program
  assert_equal "$output$stderr" ""
  story() {
    echo "fence: PMI barrier 1, fence: PMI barrier 2, program: pid $(pid_of "$1")," \
      "rank exit: status 0, rank start: "
  }
  assert_each_rank 'map(.name + ": " + .detail) | sort | join(", ")' story
  assert_spans_nest
}

@test "each host has its login, its daemon's start, and its ranks' start and end" {
  use_hosts
  job 0 -n "$RANKS" --trace trace.json true
  for host in "${HOSTS[@]}"; do
    assert_equal "$(events "map(select(.host == \"$host\" and (.line | not)) | .name + .ph)
      | sort")" \
      '["daemon starti","logging ini","loginX","ranks exitedi","ranks startedi"]'
  done
  assert_equal "$(events '.[] | select(.name == "launch") | [.host, .detail]')" \
    "[\"head\",\"job 1, $RANKS ranks on ${#HOSTS[@]} hosts\"]"
}

@test "the calls of rte.h are there, and messages have their size, peer and tag" {
  touch go
  job 0 -n "$RANKS" --trace trace.json scenario rings_until_told
  calls() {
    echo "fence, send 100 bytes to rank $((($1 + 1) % RANKS)), tag 7," \
      "receive 100 bytes from rank $((($1 + RANKS - 1) % RANKS)), tag 7, broadcast"
  }
  assert_each_rank 'map(select(.name | IN("fence", "broadcast")).name,
                        (select(.name | IN("send", "receive")) | .name + " " + .detail))
                    | join(", ")' calls
}

@test "the file grows while the job runs, and spans nest though requests overlap" {
  start -n "$RANKS" --trace trace.json scenario rings_until_told
  # Each batch comes with a new reading of its host's clock.
  has_many_rounds() { (($(grep -sc "to rank 0," trace.json) >= 100)); }
  eventually test -s trace.json
  eventually has_many_rounds
  touch go
  finish 0
  assert_spans_nest
  assert_equal "$(events 'map(select(.name == "send")) | group_by(.line) | map(length)
    | [length, min == max]')" "[$RANKS,true]"
}

@test "clocks that are days apart are aligned" {
  use_hosts
  unshare --time --monotonic 1 --fork true || skip "needs time namespaces"
  program agent <<<'exec unshare --time --monotonic "${1#n}00000" --fork local-agent "$@"'
  program <<<'grep monotonic /proc/self/timens_offsets; pmi_init; pmi_barrier; pmi_finalize'
  job 0 -n "$RANKS" --launch-agent "$PWD/agent" --trace trace.json ./program
  assert_contains "$output" " 100000 " " 200000 "
  # Nothing precedes the launcher, and nobody leaves a barrier before all are in it; give or take
  # the time that the job may have had.
  assert_equal "$(events "($DEADLINE * 1e6) as \$slack"'
    | map(select(.name == "fence" and .line)) as $fences
    | [($fences | length), (map(.ts) | min) > -$slack, (map(.stop) | max) < 2 * $slack,
       ($fences | map(.ts) | max) < ($fences | map(.stop) | min) + $slack]')" \
    "[$RANKS,true,true,true]"
  assert_spans_nest
}

exits() { events 'map(select(.name == "rank exit")) | sort_by(.line) | map(.detail)[]'; }

@test "a job that fails has a whole trace" {
  program <<<'announce; is_rank 1 || idle; await_all_ranks; exit 3'
  job 3 -n 3 --grace 60 --trace trace.json ./program
  assert_equal "$(exits)" "$(printf 'status %s\n' 143 3 143)"
}

@test "so has one that is interrupted" {
  start -n 3 --grace 60 --trace trace.json idle
  await_ranks 3
  end_job
  assert_equal "$(exits)" "$(printf 'status %s\n' 143 143 143)"
}

@test "so has one that loses a host" {
  use_hosts
  start -n 2 --grace 60 --trace trace.json idle
  await_ranks 2
  kill -KILL "$(daemon_of 1)"
  finish 125
  assert_equal "$(events '.[] | select(.name == "lost") | .host')" n2
  assert_equal "$(exits | head -n 1)" "status 143"
}

@test "so has one whose login fails, whatever the agent said" {
  program agent <<<'printf "no \"way\" \\\\ \377\n" >&2; exit 1'
  run -125 rterun --launch-agent "$PWD/agent" --host a --trace trace.json true
  assert_contains "$(events '.[] | select(.name == "login") | .host + .detail')" a "no \"way\" \\"
}

@test "a spawned job's ranks have lines of their own" {
  start -n 1 --grace 60 --trace trace.json scenario calls spawn
  await_ranks 1
  eventually_prints '["receive","receive"]' ask '[.[1].ranks[].waits_in]'
  end_job
  assert_equal "$(events 'map(.line // empty) | unique')" \
    '["rank 0","rank 0 of job 2","rank 1 of job 2"]'
}

@test "a file that cannot be made is refused before anything runs" {
  job 2 -n 1 --trace absent/trace.json touch ran
  assert_message absent/trace.json "No such file"
  [[ ! -e ran ]]
}

@test "a file that cannot be written fails the job" {
  job 125 -n 1 --trace /dev/full true
  assert_message "cannot write the trace" "No space"
}

@test "--verbose tells each host's story on stderr, and not each rank's" {
  job 0 -n 14 --verbose exchange 5
  assert_repeats 14 ok
  local count=$((${#HOSTS[@]} ? ${#HOSTS[@]} : 1)) expected=()
  expected+=("$(uname -n): launch: job 1, 14 ranks on $count host${HOSTS:+s}")
  expected+=("$(host_of 0): fence: number "{1,2,3}" of job 1 is complete")
  for host in "${HOSTS[@]:-$(uname -n)}"; do
    expected+=("$host: ranks "{started,exited}": $((14 / count)) of job 1")
  done
  for host in "${HOSTS[@]}"; do
    expected+=("$host: "{"logging in","login: done","daemon start"})
  done
  output=$(sed -E 's/^rterun: -?[0-9]+\.[0-9]{3} s: //; s/: from [a-z0-9]+$//' <<<"$stderr")
  assert_lines "${expected[@]}"
}

@test "neither goes with standing daemons" {
  for flag in --verbose --trace=trace.json; do
    run -2 --separate-stderr rterun --attach "$flag" true
    assert_message "starts its own daemons"
  done
}
