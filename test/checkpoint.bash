# shellcheck shell=bash
# What the tests of checkpoints and restarts share. Load this after helpers and api.
#
# `scenario saves N [SIZE]...` checks what it is restored, prints "from round R" and saves N more.

PATH=$BUILD/examples:$PATH

# The last run's $1 ranks all passed, and had been given back round $2.
assert_from_round() {
  assert_equal "$(grep -vx ok <<<"$output")" "from round $2"
  assert_equal "$(grep -cx ok <<<"$output")" "$1"
}

# Runs `rterun --restart`, which must exit with status $1, and sets output and stderr.
restart() { run "-$1" --separate-stderr rterun --restart "${@:2}"; }

# The directory $1 has exactly the snapshots that the other arguments number.
assert_snapshots() {
  assert_equal "$(cd "$1" && printf '%s\n' snapshot-* | sort -V | xargs)" \
    "$(printf 'snapshot-%s\n' "${@:2}" | xargs)"
}

# Starts a job of $1 ranks, and waits until they hold. Ranks that start later do not hold.
start_holding() {
  touch hold
  start -n "$@"
  await_ranks "$1"
  rm hold
}

archivist() { pgrep --parent "$LAUNCHER" --exact rte-archivist; }

# Changes the byte at offset $2 of the file $1.
flip_byte() {
  local byte
  byte=$(od -An -tu1 -j "$2" -N1 "$1")
  printf '%b' "\\0$(printf %o $((byte ^ 1)))" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}
