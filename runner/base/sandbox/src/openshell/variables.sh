#!/bin/sh
# Prints the main process's variables, a command's own, and a PATH with the image's toolchains.
# A sandbox can be ready a moment before its main process has written anything.
tries=0
until [ -e /tmp/variables ] || [ $tries = 100 ]; do
  sleep 0.05
  tries=$((tries + 1))
done
cat /tmp/variables || printf '\0'
printf '\0'
cat /proc/self/environ

# The image's PATH reaches no process at all, so this finds what images usually add to it.
named=$(tr '\0' '\n' </tmp/variables |
  grep -E '^(CARGO_HOME|CONDA_DIR|GEM_HOME|GOROOT|JAVA_HOME|VIRTUAL_ENV)=/' | cut -d= -f2-)
for root in /usr/local/go $named; do
  [ ! -d "$root/bin" ] || PATH=$root/bin:$PATH
done
printf '\0PATH=%s' "$PATH"
