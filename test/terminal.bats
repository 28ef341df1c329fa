#!/usr/bin/env bats
# rterun as typed at an interactive shell.
# variants: local ssh

load helpers

ESCAPE=$'\e'

# Starts a shell on a new terminal, behind the words given. What it shows goes to the file out.
# In the shell, `launch` is what it is here.
open_terminal() {
  need_command script
  mkfifo keyboard
  exec 5<>keyboard
  unset NO_COLOR
  TERM=xterm SHELL=/bin/sh HISTFILE='' background "$@" \
    script -qfec "exec bash --norc --noediting -i" /dev/null <&5
  enter "alias launch='rterun ${PLACEMENT[*]}'; stty -echo rows 40 cols 100; echo \$\$ >shell"
  eventually test -s shell
  enter "PS1=; echo"
}

press() { printf %s "$1" >&5; }
enter() { press "$1"$'\n'; }
screen() { tr -d '\r' <out; }
shows() { screen | grep -q -- "$1"; }

# Enters a command, whose status will go to a file.
begin() {
  rm -f status
  enter "$1; echo \$? >status"
}

# Waits for that command, which must end with status $1.
end() {
  eventually test -s status
  assert_equal "status $(<status)" "status $1"
}

close_terminal() {
  enter "exit 0"
  finish 0
  output=$(screen)
}

@test "ranks see a terminal of our size, so that their lines show at once" {
  program <<<'test -t 1; stty size <&1; exec sed -n "s/^/read /p" <(echo line; await seen)'
  open_terminal
  begin "launch -n 2 ./program"
  eventually shows "read line"
  touch seen
  end 0
  close_terminal
  assert_equal "$(grep -cx "40 100" <<<"$output")" 2
}

@test "the ranks' terminals add no carriage return of their own" {
  open_terminal
  begin "launch -n 1 echo hi"
  end 0
  close_terminal
  grep -qx $'hi\r' out
}

@test "the end of a rank's output is not lost with its terminal" {
  open_terminal
  begin "launch -n 4 seq -f line%g 20000"
  end 0
  close_terminal
  assert_equal "$(grep -cx 'line[0-9]*' <<<"$output")" 80000
}

@test "when terminals run out, pipes serve" {
  need_cluster
  program <<<'pmi_init; pmi_barrier; pmi_finalize; test -t 1 && echo got terminal || echo got pipe'
  open_terminal unshare --mount sh -c \
    'mount -t devpts -o newinstance,max=4 devpts /dev/pts && exec "$@"' sh
  begin "rterun -n 8 ./program"
  end 0
  close_terminal
  assert_contains "$output" "got terminal" "got pipe"
  assert_equal "$(grep -c "^got " <<<"$output")" 8
}

@test "tags are coloured by rank" {
  open_terminal
  begin "launch -n 2 -l echo hi"
  end 0
  close_terminal
  assert_equal "$(grep -o "^$ESCAPE\[[0-9;]*m" <<<"$output" | sort -u | wc -l)" 2
}

@test "NO_COLOR keeps tags plain" {
  open_terminal
  begin "NO_COLOR=1 launch -n 2 -l echo hi"
  end 0
  close_terminal
  assert_contains "$output" "[0] hi" "[1] hi"
  refute grep "$ESCAPE" out
}

@test "a rank can prompt, and read what is typed up to Ctrl-D" {
  program <<<'is_rank 0 || exit 0; printf "Name? "; read -r name; echo "hello $name"; cat'
  open_terminal
  begin "launch -n 2 ./program"
  eventually shows "Name? "
  enter Ada
  eventually shows "hello Ada"
  press $'\cD'
  end 0
  close_terminal
}

@test "Ctrl-C reaches each rank once, and their last words come back" {
  program <<<'trap "echo interrupted" INT; announce; await over'
  open_terminal
  enter "trap : INT" # or the shell abandons the rest of the line
  begin "launch --grace 600 -n 2 ./program"
  await_ranks 2
  press $'\cC'
  eventually shows interrupted
  touch over
  end 130
  close_terminal
  assert_equal "$(grep -c interrupted <<<"$output")" 2
}

@test "Ctrl-Z stops the ranks and fg resumes them, after longer than a host may be silent" {
  program <<<'pmi_init; announce; read -r <>"go.$PMI_RANK"; pmi_exchange 1; pmi_finalize'
  mkfifo go.0 go.1
  open_terminal
  enter "launch --host-timeout 3 -n 2 ./program"
  await_ranks 2
  press $'\cZ'
  eventually shows Stopped
  for rank in 0 1; do eventually is_stopped "$(pid_of "$rank")"; done
  sleep 5
  begin fg
  for rank in 0 1; do
    eventually is_running "$(pid_of "$rank")"
    echo >"go.$rank"
  done
  end 0
  close_terminal
}

@test "nothing outlives a stopped launcher that is killed" {
  open_terminal
  enter "launch -n 2 idle"
  await_ranks 2
  press $'\cZ'
  eventually shows Stopped
  enter "kill -KILL %1"
  for rank in 0 1; do eventually is_gone "$(pid_of "$rank")"; done
  begin wait
  end 0
  close_terminal
}

@test "in the background a job runs on and leaves the keyboard alone, until fg" {
  program <<<'announce; await go; echo "still running"; read -r line; echo "read $line"'
  open_terminal
  enter "launch -n 1 ./program &"
  await_ranks 1
  begin "sleep 0.5"
  enter "touch go" # waits in the terminal, where the job could take it
  end 0
  eventually shows "still running"
  refute shows Stopped
  begin fg
  enter typed
  eventually shows "read typed"
  end 0
  close_terminal
}

@test "the terminal is left blocking and with its settings, even by a killed launcher" {
  # An interactive shell would repair the terminal, so a script stands in between.
  program session <<'END'
stty -g >before
sh -c 'echo $$ >launcher; exec "$@"' sh "$@" || true
stty -g >after
await checked
END
  open_terminal
  begin "./session rterun ${PLACEMENT[*]} -n 1 sh -c 'echo started; exec idle'"
  eventually shows '^started'
  kill -KILL "$(<launcher)"
  eventually test -s after
  cmp before after
  for descriptor in 0 1 2; do is_blocking "$(<shell)" "$descriptor"; done
  touch checked
  close_terminal
}

@test "closing the terminal ends the job" {
  open_terminal
  enter "launch -n 2 idle"
  await_ranks 2
  kill -KILL "$LAUNCHER"
  eventually nothing_is_left
}
