#!/usr/bin/env bats
# The pages on rte.h: their commands print what they show, and their code is the examples' own.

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
