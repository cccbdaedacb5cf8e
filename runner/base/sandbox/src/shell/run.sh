#!/bin/sh
# Usage: run.sh SECONDS HAS_INPUT SCRIPT [NAME=VALUE…]
seconds=$1 has_input=$2 script=$3
shift 3
cd /tmp/work/tree || exit 125
export HOME=/tmp/work/home
shell='sh'
if command -v bash >/dev/null; then shell='bash'; fi

supervise() {
  # Neither OpenShell nor a container engine kills a command when its caller leaves.
  { PLAYRUNNER_COMMAND=$$ timeout -s KILL "$seconds" env "$@" $shell -c "$script" <&6 3>&- 4>&- 5>&- 6<&- & } 6<&0
  # As a number, death by a signal reaches the caller. OpenShell would report it as 1.
  wait $! 2>/dev/null
  echo $? >&5
  # What is left would hold the output open: the process group, and whatever moved out of it.
  kill -s KILL -- -$! 2>/dev/null
  # shellcheck disable=SC2013
  for left in $(grep -lszx "PLAYRUNNER_COMMAND=$$" /proc/[0-9]*/environ 2>/dev/null); do
    left=${left#/proc/}
    kill -s KILL "${left%/*}" 2>/dev/null
  done
  # One that also cleared its environment is known by our pipes. Only our own shells hold the third.
  # shellcheck disable=SC3013
  for left in /proc/[0-9]*; do
    [ "$left/fd/1" -ef /proc/self/fd/1 ] || [ "$left/fd/2" -ef /proc/self/fd/2 ] || continue
    [ "$left/fd/5" -ef /proc/self/fd/5 ] || kill -s KILL "${left#/proc/}" 2>/dev/null
  done
}

feed() {
  if [ "$has_input" ]; then
    # The second `cat` drains what the command left unread, which can cost OpenShell the exit code.
    { cat; cat >/dev/null; } 2>/dev/null | supervise "$@"
  else
    supervise "$@" </dev/null
  fi
}

# The command gets pipes that its own user made, so that it can open /dev/stdout and /dev/stderr.
exec 3>&1
code=$({ { feed "$@" 2>&1 >&4 | cat >&2; } 4>&1 | cat >&3; } 5>&1)
exit "${code:-137}"
