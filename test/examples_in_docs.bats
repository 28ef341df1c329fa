#!/usr/bin/env bats
# The pages with examples: their commands print what they show, and their code is the examples' own.

load helpers
load api

# Prints the blocks in language $2 of the page $1, each ending with a NUL.
blocks() {
  awk -v start='```'"$2" '
    $0 == "```" && inside { inside = 0; printf "%c", 0 }
    inside
    $0 == start { inside = 1 }' "$ROOT/docs/$1"
}

without_spaces() { tr -d ' \n'; }

check_page() {
  local block sources count=0
  need_cluster
  ln -s "$BUILD" build
  ln -s "$ROOT/examples" examples
  while read -r -d '' block; do
    run -0 --separate-stderr in_time bash -ec "$(sed -n 's/^\$ //p' <<<"$block"); wait" </dev/null
    assert_equal "$(sort <<<"$output")" "$(grep -v '^\$ ' <<<"$block" | sort)"
    ((++count))
  done < <(blocks "$1" console)
  ((count > 0))

  sources=$(cat "$ROOT"/examples/{,minimpi/}*.c | without_spaces)
  while read -r -d '' block; do
    [[ $sources == *"$(without_spaces <<<"$block")"* ]] || fail "no example has:" "$block"
  done < <(blocks "$1" c)
}

@test "embedding.md" {
  check_page embedding.md
}

@test "spawn.md" {
  check_page spawn.md
}

@test "tutorial.md" {
  check_page tutorial.md
}

# Takes out what differs from run to run: pids, times, sizes, padding and the order of lines.
blurred() {
  sed -E 's/after [0-9]+ s//; s/-?[0-9]+[.:][0-9.:]+|[0-9]{2,}/N/g; s/ +/ /g; s/^ //; /^$/d' | sort
}

# The commands $1 print what $2 shows. A time limit in them doubles with each try.
prints_as_shown() {
  output=$(in_time bash -c "${1/--timeout 2/--timeout $limit}" 2>&1 </dev/null) || true
  limit=$((limit < 32 ? 2 * limit : limit))
  [[ $(blurred <<<"$output") == "$(blurred <<<"$2")" ]]
}

@test "inspecting.md" {
  local block commands lasting limit count=0
  need_cluster
  need_command jq
  ln -s "$BUILD" build
  blocks inspecting.md c | tr -d '\0' >deadlock.c
  while read -r -d '' block; do
    limit=1
    commands=$(sed -n '/&$/d; s/^\$ //p' <<<"$block")
    lasting=$(sed -n 's/^\$ \(.*\) &$/\1/p' <<<"$block")
    [[ ! $lasting ]] || background bash -c "exec $lasting" </dev/null
    eventually prints_as_shown "$commands" "$(grep -v '^\$ ' <<<"$block")"
    if [[ $lasting ]]; then
      kill "$LAUNCHER"
      finish 143
    fi
    ((++count))
  done < <(blocks inspecting.md console)
  ((count > 0))
}
