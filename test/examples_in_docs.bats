#!/usr/bin/env bats
# The examples in README.md and docs/. A fenced block is one of these:
#
#   ```console     Commands after "$ ", each followed by what it prints on stdout and stderr. They
#                  run on the head of the cluster, and must succeed. Lines may come in any order,
#                  except from a dry run, and empty ones do not count.
#   ```LANG FILE   A file, which is written before the page's commands run.
#   ```c           An excerpt from examples/.
#   ```sh          Commands that NOT_RUN lists, or a recipe that the tests of the builds follow.
#   ```text, ```   No command: a drawing, a message or a format.
#
# Pages show real output. A page's test gives patterns for what varies in it, such as pids.

load helpers
load api

TOPOLOGIES=${TOPOLOGIES:-$ROOT/../shared/cases/topologies}
PACKAGES='gcc make pkg-config libhwloc-dev libevent-dev'
declare -gA NOT_RUN=(
  ["sudo apt-get update && sudo apt-get install -y $PACKAGES && make demo"]='installs packages; .ci/run makes the demo'
  ["sudo apt-get install $PACKAGES && make"]='installs packages'
  ['sudo apt-get install libpmix-dev && make PMIX=1']='installs a package; make test makes this build'
  ['.ci/setup && make test']='would run these tests'
  ['ssh-copy-id n1 && ssh-copy-id n2']='asks for a password'
)

setup_file() { start_slurm 2 2 SchedulerParameters=batch_sched_delay=0,sched_interval=1; }

# Reading a page

# Prints the page $1 as Markdown. Of the man page only the examples are converted.
markdown() {
  if [[ $1 == *.md ]]; then
    cat "$ROOT/$1"
  else
    sed -n '/^\.EX/,/^\.EE/ { s/^\.EX/```console/; s/^\.EE/```/; s/\\-/-/g; s/\\e/\\/g; p }' "$ROOT/$1"
  fi
}

# Prints each block of the page $1 as a line with what follows its fence, its text, and a NUL.
blocks() {
  markdown "$1" | awk '
    /^```/ { if (inside) printf "%c", 0; else print substr($0, 4); inside = !inside; next }
    inside'
}

# Reads one of those into language, file and text.
read_block() { read -r language file && IFS= read -r -d '' text; }

# Running its commands

# Puts the output of the command $1 into a form in which it can be compared.
comparable() {
  local order='sort'
  [[ $1 != *--dry-run* ]] || order='cat'
  sed -E "/^$/d; ${VARIES:+s/$VARIES/*/g; s/ +/ /g}" | $order
}

# Runs the command $1 in this shell, where it may leave a job, and compares what it prints with $2.
prints() {
  : >"$SCREEN"
  eval "$1" >>"$SCREEN" 2>&1 </dev/null || echo "(failed with status $?)" >>"$SCREEN"
  [[ $(comparable "$1" <"$SCREEN") == "$(printf %s "$2" | comparable "$1")" ]]
}

# The same, with a report. A command that looks at a job which may not have got that far is
# repeated, as a reader would repeat it, and a time limit of 2 s then doubles.
expect() {
  local end=$((SECONDS + DEADLINE)) limit=2
  until prints "${1/--timeout 2/--timeout $limit}" "$2"; do
    if [[ $1 != @(cat *|rterun --status*|rterun*--timeout*) ]] || ((SECONDS >= end)); then
      printf '$ %s\nshould print:\n%sbut printed:\n%s\n' "$1" "$2" "$(<"$SCREEN")"
      exit 1
    fi
    limit=$((limit < 32 ? 2 * limit : limit))
    sleep 0.1
  done
}

# Goes through the console block $1.
replay() {
  local line command='' shown=''
  set -o pipefail
  while IFS= read -r line; do
    if [[ $command == *\\ ]]; then
      command+=$'\n'$line
    elif [[ $line == '$ '* ]]; then
      [[ ! $command ]] || expect "$command" "$shown"
      command=${line#'$ '} shown=
    else
      shown+=$line$'\n'
    fi
  done < <(printf %s "$1")
  expect "$command" "$shown"
  wait
}

# Runs the page $1. The other arguments are extended regular expressions for what varies.
check_page() {
  local language file text varies
  need_cluster
  varies=$(IFS='|' && echo "${*:2}")
  ln -s "$BUILD" build
  ln -s "$ROOT/examples" examples
  while read_block; do
    [[ ! $file ]] || printf %s "$text" >"$file"
  done < <(blocks "$1")

  { declare -f comparable prints expect replay && echo 'replay "$1"'; } >.replay
  while read_block; do
    [[ $language == console ]] || continue
    env -u BUILD -u MAKEFLAGS -u MAKELEVEL SCREEN="$PWD/.screen" VARIES="$varies" DEADLINE="$DEADLINE" \
      timeout --foreground --signal KILL $((2 * DEADLINE)) bash -O extglob .replay "$text" </dev/null 3>&-
  done < <(blocks "$1")
}

# Finding what nothing checks

without_spaces() { tr -d ' \n'; }

is_excerpt() {
  [[ $(cat "$ROOT"/examples/{,minimpi/}*.c | without_spaces) == *"$(without_spaces <<<"$1")"* ]]
}

is_recipe() {
  sed -nE "s/^ *follow_recipe '?([^']+)'?$/\1/p" "$ROOT"/test/{builds,release/outside}.bats |
    grep -qFf - <(echo "$1")
}

# Whether the block that was just read from the page $1 is checked, or needs no check.
is_covered() {
  case $language:$file in
    console:) [[ $text == '$ '* ]] && grep -qE "^  check_page $1( |$)" "$BATS_TEST_FILENAME" ;;
    *:?*) blocks "$1" | grep -a '^\$ ' | grep -wF -- "$file" >/dev/null ;;
    c:) is_excerpt "$text" ;;
    sh:) [[ ${NOT_RUN[${text%$'\n'}]-} ]] || { [[ $1 == docs/building.md ]] && is_recipe "$text"; } ;;
    text: | :) ! grep -qE '^ *(\$|(build/)?rterun|make|cc|sudo) ' <<<"$text" ;;
    *) false ;;
  esac
}

# Prints the lines of the page $1 that are code by their indentation, or open an indented fence.
indented_code() {
  markdown "$1" | awk '/^```/ { inside = !inside } !inside && (/^(    |\t)/ && !last || /^ +```/); { last = $0 }'
}

# The tests

# In what --status prints: the job, its age, and a rank's pid, time and memory.
STATUS_VARIES=('^[0-9]+  ' '[0-9]+:[0-9:]{5}' '[0-9]+ +none' '[0-9.]+ (s|[KMG]B)\b')

@test "no page has a block that nothing checks" {
  local page language file text
  cd "$ROOT"
  for page in README.md docs/*.md docs/*.1; do
    assert_equal "$page: $(indented_code "$page")" "$page: "
    while read_block; do
      is_covered "$page" || fail "nothing checks this block of $page:" "$text"
    done < <(blocks "$page")
  done
}

@test "each command that is excused is still on a page" {
  for command in "${!NOT_RUN[@]}"; do
    grep -qxF -- "$command" "$ROOT"/{README,docs/*}.md || fail "no page has: $command"
  done
}

@test "README.md" {
  need_command mpicc.mpich
  mkdir -p rte/test
  cp -r "$ROOT"/{Makefile,LICENSE,*.[ch],cli,internal,examples} rte
  check_page README.md "${STATUS_VARIES[@]}"
}

@test "checkpoints.md" {
  need_command slurmctld
  check_page docs/checkpoints.md '[0-9-]{10}T[0-9:]{8}Z' 'batch job [0-9]+'
  assert_equal "$(markdown docs/checkpoints.md | sed -n '/^rte-snapshot 1$/,/^checksum/p')" \
    "$(<"$ROOT/test/snapshots/v1/snapshot-1/manifest")"
}

@test "clusters.md" {
  need_command slurmctld
  check_page docs/clusters.md 'ok, \w+, [0-9]+ cores?' '\(publickey.*\)' 'batch job [0-9]+'
}

@test "command-line.md" {
  check_page docs/command-line.md
}

@test "embedding.md" {
  check_page docs/embedding.md
}

@test "failures.md" {
  check_page docs/failures.md
}

@test "inspecting.md" {
  need_command jq
  check_page docs/inspecting.md "${STATUS_VARIES[@]}" 'pid [0-9]+' '-[0-9.]+ s'
}

@test "open-mpi.md" {
  need_command mpicc.openmpi
  need_command "$BUILD/pmix/rterun"
  PATH=$BUILD/pmix:$PATH
  check_page docs/open-mpi.md
}

@test "placement.md" {
  local machine=$TOPOLOGIES/32em64t-2n8c2t-pci-normalio.xml
  [[ -f $machine ]] || skip "needs hwloc's ${machine##*/} in \$TOPOLOGIES"
  cp "$machine" node.xml
  check_page docs/placement.md
}

@test "rterun.1" {
  check_page docs/rterun.1
}

@test "spawn.md" {
  check_page docs/spawn.md
}

@test "standing-daemons.md" {
  check_page docs/standing-daemons.md
}

@test "troubleshooting.md" {
  check_page docs/troubleshooting.md
}

@test "tutorial.md" {
  check_page docs/tutorial.md
}
