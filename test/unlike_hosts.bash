# shellcheck shell=bash
# Ways to make hosts differ, and to watch their logins. Load this after helpers and faults.

# /run/local is each host's own, so what is put there on one host is missing on the rest.
OWN=/run/local

teardown() { restore_hosts; }

restore_hosts() {
  [[ ${TEST_MARK-} ]] || return 0
  local host
  cd "$TEST_MARK" || return
  unthrottle
  thaw
  open_firewalls
  rm -rf "$LOGIN_HOME"/{.bashrc,.ssh,.cache}
  for host in "${ALL_HOSTS[@]}"; do on "$host" find $OWN -mindepth 1 -delete; done
  common_teardown
}

count_logins() { login_runs 'uname -n >>"$TEST_MARK/logins"'; }

# Prints a host's name for each login since the last call.
logins() { sort "$TEST_MARK/logins" | xargs && : >"$TEST_MARK/logins"; }

# From now on rterun is at a path that only the launch host has.
hide_rterun() {
  cp "$RTERUN" $OWN/rterun
  RTERUN=$OWN/rterun
}

# Logins to host $1 are told that its processor is a $2.
pretend_architecture() {
  on "$1" mkdir $OWN/bin
  program uname <<<"[[ \$* == *m* ]] && echo $2 || exec $(command -v uname) \"\$@\""
  on "$1" mv uname $OWN/bin
  login_runs "PATH=$OWN/bin:\$PATH"
}

# Makes the program $1 need the library $3 in place of $2, and lets only the launch host have it.
# The two names must be equally long.
rename_library() {
  local library
  library=$(ldd "$1" | awk -v name="$2.so" 'index($1, name) == 1 { print $3 }')
  [[ $library ]] || skip "needs a program that is linked with $2.so"
  sed -i "s/$2\\.so/$3.so/" "$1"
  ln -s "$library" "$OWN/$3.so${library##*.so}"
  export LD_LIBRARY_PATH=$OWN
}

# Host $1 can receive only a megabyte a second.
throttle() {
  THROTTLED=v${1#n}
  tc qdisc replace dev "$THROTTLED" root tbf rate 8mbit burst 32k latency 1s || skip "needs tbf"
}

unthrottle() {
  [[ ! ${THROTTLED-} ]] || tc qdisc delete dev "$THROTTLED" root
  THROTTLED=
}

# Starts the command $1 on a terminal. What that shows goes to the file out.
start_on_terminal() {
  need_command script
  TERM=xterm background script -qfec "stty cols 100; $1" /dev/null </dev/null
}

shows() { grep -qa -- "$1" out; }

# What is left on that terminal once carriage returns and erasures have had their effect.
final_screen() { sed 's/\r$//; s/.*\r\x1b\[K//' out; }
