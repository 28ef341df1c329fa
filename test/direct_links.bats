#!/usr/bin/env bats
# TCP links beside the lifelines: when they open, what they carry, and what cannot harm them.
# variants: ssh

load helpers
load faults

# Lists the TCP sockets of host $1 in state $2, but for those of ssh.
sockets() {
  on "$1" ss -HtnO "${@:3}" state "$2" 'sport != :22 and dport != :22'
}

is_linked() { [[ $(sockets "$1" established) ]]; }

# Prints "HOST ADDRESS:PORT" for each listening port.
ports() {
  local host
  for host in head n1 n2; do
    sockets "$host" listening | awk -v host="$host" '{ print host, $3 }'
  done
}

a_port_is_open() { [[ $(ports) ]]; }
no_port_is_open() { ! a_port_is_open; }

bytes_sent_directly() {
  sockets "$1" established --info | grep -o 'bytes_acked:[0-9]*' |
    awk -F: '{ sum += $2 } END { print sum + 0 }'
}

# Starts two ranks that exchange keys for $1 rounds and pause. Then they print 4 MB, and pause again.
start_exchange() {
  program <<END
pmi_init; pmi_exchange $1; announce
await print; head -c 4M <(yes)
await resume; pmi_exchange 20; pmi_finalize
END
  start "${@:2}" -n 2 ./program
  await_ranks 2
}

has_printed() { (($(stat -c %s out) == 8 << 20)); }

finish_exchange() {
  touch print resume
  finish 0
  has_printed
}

@test "a job with few fences opens no port" {
  start_exchange 3
  no_port_is_open
  refute is_linked n1
  finish_exchange
}

@test "a job with many fences gets direct links, loses no key in the switch, and closes the ports" {
  start_exchange 300
  eventually is_linked n1
  eventually is_linked n2
  eventually no_port_is_open
  finish_exchange
}

@test "output stays inside ssh when there are direct links" {
  start_exchange 300
  eventually is_linked n1
  touch print
  eventually has_printed
  sent=$(bytes_sent_directly n1)
  ((sent > 0 && sent < 1 << 20))
  finish_exchange
}

@test "--direct all opens links at once, and output takes them" {
  start_exchange 0 --direct all
  eventually is_linked n1
  eventually no_port_is_open
  touch print
  eventually has_printed
  (($(bytes_sent_directly n1) > 2 << 20))
  finish_exchange
}

@test "--direct none opens no port, however many fences there are" {
  start_exchange 300 --direct none
  no_port_is_open
  refute is_linked n1
  finish_exchange
}

@test "where TCP is dropped, traffic stays on the lifelines" {
  admit_only_ssh drop
  start_exchange 300 --direct all
  finish_exchange
}

@test "where TCP is refused, traffic stays on the lifelines" {
  admit_only_ssh "reject with tcp reset"
  start_exchange 300 --direct all
  finish_exchange
}

@test "a broken direct link is a lost host" {
  start_exchange 300 --host-timeout 600
  eventually is_linked n2
  admit_only_ssh "reject with tcp reset" n2
  touch print resume
  finish 125
  assert_message "lost host n2"
}

@test "stray bytes and stalled connections on our ports harm nothing" {
  program stranger <<'END'
address=${1%:*} port=${1##*:}
[[ $address == 10.77.0.* ]] || address=127.0.0.1
head -c 1M /dev/urandom 2>/dev/null >"/dev/tcp/$address/$port" || true
for _ in {1..40}; do exec {stalled}<>"/dev/tcp/$address/$port"; done
printf x >&"$stalled"
touch "stalling.$1"
await over
END
  admit_only_ssh drop # a port is open only until its link is made
  start_exchange 0 --direct all
  eventually a_port_is_open
  while read -r host port; do
    on "$host" ./stranger "$port" </dev/null 3>&- &
    eventually test -e "stalling.$port"
  done < <(ports)
  open_firewalls
  finish_exchange
  touch over
}
