# shellcheck shell=bash
# What the tests of --status, SIGQUIT and --trace share. Load this after helpers.

PATH=$BUILD/api:$PATH

setup() {
  need_command jq
  common_setup
}

# Ends the job of `start`.
end_job() {
  kill -TERM "$LAUNCHER"
  finish 143
}

# Repeats the command $2... until it prints $1. What a running job shows takes a moment to settle.
eventually_prints() {
  eventually prints "$@" || assert_equal "$printed" "$1"
}

prints() {
  printed=$("${@:2}" 2>&1) && [[ $printed == "$1" ]]
}

# Applies the jq filter $1 to the jobs of LAUNCHER. Other tests may be running jobs too.
ask() {
  rterun --status "$LAUNCHER" --json | jq -rc "$@"
}

# How rank $1 is described while it sleeps.
sleeper() {
  echo "rank $1 ($(host_of "$1"), pid $(pid_of "$1"), sleeping)"
}
