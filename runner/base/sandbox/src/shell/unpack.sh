#!/bin/sh
# Usage: unpack.sh EXTRACT_COMMAND
for tool in cat grep tar timeout; do
  command -v $tool >/dev/null || { echo "the sandbox has no $tool program" >&2; exit 127; }
done
# A snapshot has made the tree's directory already, and git is not to track what it left there.
place=/tmp/work/tree
[ ! -d $place ] || place=/tmp/work/new
mkdir -p $place /tmp/work/home && cd $place && eval "$1" || exit

# Checklists use `git grep` and `git ls-files`, and build tools look for a repository.
if [ ! -e .git ] && command -v git >/dev/null; then
  export HOME=/tmp/work/home
  git init -q --template= &&
    git -c core.compression=1 add -A -f &&
    git -c user.name=playrunner -c user.email=playrunner@localhost -c gc.auto=0 \
      commit -q --allow-empty -m 'The tree under review'
fi >/dev/null 2>&1

# The copies are newer than anything that setup built, so build tools take nothing of it for current.
if [ $place = /tmp/work/new ]; then
  { [ ! -d .git ] || mv .git ../tree/; } && cp -RPf . ../tree/ && cd .. && rm -rf new || exit
fi
echo >/tmp/work/unpacked
