#!/usr/bin/env bats
# The vendored, static and installed forms of rte, and the recipes of docs/building.md.

load helpers
load builds

# The tests share one build directory, so that each thing is made once.
setup_file() {
  export OUT=$BATS_FILE_TMPDIR/build
  build vendor
}

setup() {
  common_setup
  cp "$OUT"/vendor/* .
  cp "$ROOT/examples/self_launch.c" app.c
  read -ra INCLUDES < <(pkg-config --cflags hwloc libevent_core)
  read -ra LIBRARIES < <(pkg-config --libs hwloc libevent_core)
}

build() { fresh_make -C "$ROOT" BUILD="$OUT" "$@"; }

# Makes rte.o with the compiler $1 and these flags, which must draw no warning.
compile() {
  need_command "$1"
  "$@" -Wall -Wextra -Werror "${INCLUDES[@]}" -c rte.c
}

# The same, and then makes ./rterun the one under test.
compile_rterun() {
  compile "$@"
  "$1" -I. -o rterun "$ROOT/cli/rterun.c" rte.o "${LIBRARIES[@]}"
  export RTERUN=$PWD/rterun
}

assert_runs_on_five_hosts() {
  run -0 rterun --launch-agent local-agent --host a,b,c,d,e printenv PMI_RANK
  assert_lines 0 1 2 3 4
}

assert_exports_the_api() {
  cc -E rte.h | grep -oP '\brte_\w+(?=\()' | sort >declared
  nm --extern-only --defined-only "$1" | awk 'NF == 3 { print $3 }' | sort | diff declared -
}

# Sets CHROOT to a prefix that runs a command with the current directory as its root.
need_chroot() {
  CHROOT=(unshare --root=.)
  ((EUID == 0)) || CHROOT+=(--map-root-user)
  "${CHROOT[@]}" --root=/ true || skip "needs root or user namespaces"
}

@test "make vendor writes two files" {
  assert_equal "$(ls "$OUT/vendor")" $'rte.c\nrte.h'
}

@test "the vendored files draw no warning and export only the API" {
  for compiler in gcc clang; do
    for level in -O0 -O2; do
      compile $compiler $level
      assert_exports_the_api rte.o
    done
  done
}

@test "a vendored program is its own launcher" {
  follow_recipe 'cc -O2 -o app app.c rte.c'
  assert_greets ./app -n 3
}

@test "-DRTE_RADIX chooses the fan-out" {
  compile_rterun gcc -DRTE_RADIX=3
  assert_contains "$(rterun --version)" "radix 3"
  assert_runs_on_five_hosts
}

@test "-DRTE_ROUTING_BINOMIAL chooses the binomial tree" {
  compile_rterun clang -DRTE_ROUTING_BINOMIAL
  assert_contains "$(rterun --version)" binomial
  assert_runs_on_five_hosts
}

@test "-DRTE_MINIMAL leaves out the extras, but none of the API" {
  for compiler in gcc clang; do
    compile_rterun $compiler -DRTE_MINIMAL
    assert_runs_on_five_hosts
  done
  assert_contains "$("$BUILD/rterun" --help)" --device-params
  refute grep -e --device-params <(rterun --help)
  assert_exports_the_api rte.o
}

@test "the static rterun runs a job in an empty chroot" {
  need_chroot
  run -0 build static
  assert_equal "$output" ""
  mkdir empty && cd empty
  cp "$OUT/static/rterun" .
  run -0 timeout --signal KILL "$DEADLINE" "${CHROOT[@]}" /rterun -n 2 /rterun --version
  assert_repeats 2 "$(./rterun --version)"
}

@test "a user's static program runs a job in an empty chroot" {
  need_chroot
  follow_recipe -DRTE_STATIC
  mkdir empty && cd empty
  cp ../app .
  assert_greets "${CHROOT[@]}" /app -n 3
}

@test "rte calls none of the functions that a static build replaces" {
  compile gcc -DRTE_STATIC
  nm rte.o | sed -n 's/.* __wrap_//p' >replaced
  [[ -s replaced ]]
  refute grep -wFf replaced <(nm --undefined-only rte.o)
}

@test "make install stages five files, and its library exports only the API" {
  build install DESTDIR="$PWD/staged area" PREFIX=/usr
  cd 'staged area/usr'
  run -0 find . -type f -printf '%P %m\n'
  assert_lines 'bin/rterun 755' 'include/rte.h 644' 'lib/librte.a 644' 'lib/pkgconfig/rte.pc 644' \
    'share/man/man1/rterun.1 644'
  assert_equal "$(PKG_CONFIG_PATH=lib/pkgconfig pkg-config --variable=libdir rte)" /usr/lib
  cd ../..
  assert_exports_the_api 'staged area/usr/lib/librte.a'
}

@test "rterun is static by default, and shared without the archives" {
  build
  is_static "$OUT/rterun"
  rm "$OUT/rterun"
  run -0 build ARCHIVES=absent.a
  assert_contains "$output" "will use shared libraries"
  refute is_static "$OUT/rterun"
  "$OUT/rterun" -n 2 true
}

@test "LINKAGE=shared links rterun with the shared hwloc and libevent" {
  build LINKAGE=shared CFLAGS=-O0
  assert_contains "$(readelf --dynamic "$OUT/rterun")" libhwloc.so libevent_core
}
