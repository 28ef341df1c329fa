# shellcheck shell=bash
# Ways to make the cluster hostile, all undone after each test. Load this after helpers.

LOGIN_HOME=/run/testcluster/home
ALL_HOSTS=(head n{1..7})

setup() {
  need_cluster
  need_command nft
  common_setup
}

teardown() {
  [[ ${TEST_MARK-} ]] || return 0
  thaw
  open_firewalls
  rm -rf "$LOGIN_HOME"/{.bashrc,.ssh}
  common_teardown
}

# Applies the nftables rule $1 to what reaches each of the other arguments from another host.
firewall() {
  local host
  for host in "${@:2}"; do
    on "$host" nft "table inet test {
      chain input { type filter hook input priority 0; iif lo accept; $1; }
    }"
  done
}

# $1 is the verdict on other TCP traffic to host $2, or else to every host.
admit_only_ssh() {
  firewall "tcp sport 22 accept; tcp dport 22 accept; meta l4proto tcp $1" "${2:-${ALL_HOSTS[@]}}"
}

open_firewalls() {
  local host
  for host in "${ALL_HOSTS[@]}"; do on "$host" nft flush ruleset; done
}

# No packet reaches or leaves host $1, and nobody is told.
cut_link() {
  firewall drop "$1"
  on "$1" nft "table inet test { chain output { type filter hook output priority 0; drop; }; }"
}

# Stops every process of host $1.
freeze() {
  local pid
  for pid in $(ip netns pids "$1"); do
    if kill -STOP "$pid" 2>/dev/null; then FROZEN+=("$pid"); fi
  done
}

thaw() {
  ((${#FROZEN[@]} == 0)) || kill -CONT "${FROZEN[@]}" 2>/dev/null || true
  FROZEN=()
}

# Adds a command to the start-up file of every login.
login_runs() {
  echo "$1" >>"$LOGIN_HOME/.bashrc"
}

# Gives ssh the setting $2 for the host name $1.
ssh_config() {
  mkdir -p "$LOGIN_HOME/.ssh"
  printf 'Host %s\n%s\n' "$1" "$2" >>"$LOGIN_HOME/.ssh/config"
}
