#!/usr/bin/env bats
# The last commit as a stranger gets it, with no checkout at hand: a tarball, or a git submodule.

load ../helpers
load ../builds

setup() {
  common_setup
  PATH=/usr/bin:/bin
  cp "$ROOT/examples/self_launch.c" app.c
}

@test "an installed tarball builds and runs a program" {
  fresh_make -C "$ROOT" BUILD="$PWD" dist
  tar -xf rte-*.tar.gz
  fresh_make -C rte-*/ install PREFIX="$PWD/prefix"
  rm -r rte-*

  export PATH=$PWD/prefix/bin:$PATH PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig
  follow_recipe 'pkg-config --cflags --libs rte'
  assert_greets rterun -n 3 ./app
  assert_contains "$(command rterun --version)" "rterun $(pkg-config --modversion rte) "
  assert_equal "$(man --where rterun)" "$PWD/prefix/share/man/man1/rterun.1"
}

@test "a clone of a project with rte as a submodule builds and runs" {
  export GIT_CONFIG_GLOBAL=$PWD/gitconfig
  git config --global protocol.file.allow always
  git config --global user.name test
  git config --global user.email test@example.invalid

  git init --quiet project
  git -C project submodule --quiet add "file://$ROOT" rte
  git -C project commit --quiet --message 'Add rte'
  git clone --quiet --recurse-submodules project clone
  cp app.c clone
  cd clone

  unset MAKEFLAGS MAKELEVEL BUILD
  follow_recipe 'make -s -C rte vendor'
  assert_greets ./app -n 3
  assert_equal "$(git -C rte status --porcelain)" ""
}
