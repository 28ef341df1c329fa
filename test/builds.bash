# shellcheck shell=bash
# What the tests of the builds share. Load this after helpers.

# make as a user runs it, without the options of the make that runs the tests.
fresh_make() {
  env -i PATH="$PATH" make --silent --jobs=2 "$@"
}

# The block of commands in docs/building.md that contains $1.
recipe() {
  awk -v RS='```' -v mark="$1" 'sub(/^sh\n/, "") && index($0, mark) { print; found++ }
                                END { exit found != 1 }' "$ROOT/docs/building.md"
}

# Runs that block, which must have nothing to say.
follow_recipe() {
  local commands
  commands=$(recipe "$1")
  run -0 bash -e -c "$commands"
  assert_equal "$output" ""
}

is_static() {
  local headers
  headers=$(readelf --program-headers "$1") && [[ $headers != *INTERP* ]]
}

# The command starts a job of examples/self_launch.c with 3 ranks.
assert_greets() {
  run -0 timeout --signal KILL "$DEADLINE" "$@"
  assert_equal "$output" "hello, $(uname -n): 3 of 3 ranks"
}
