#!/bin/sh
# Usage: unpack.sh EXTRACT_COMMAND
for tool in cat grep tar timeout; do
  command -v $tool >/dev/null || { echo "the sandbox has no $tool program" >&2; exit 127; }
done
mkdir -p /tmp/work/tree /tmp/work/home && cd /tmp/work/tree && eval "$1" || exit

# Checklists use `git grep` and `git ls-files`, and build tools look for a repository.
if [ ! -e .git ] && command -v git >/dev/null; then
  export HOME=/tmp/work/home
  git init -q --template= &&
    git -c core.compression=1 add -A -f &&
    git -c user.name=playrunner -c user.email=playrunner@localhost -c gc.auto=0 \
      commit -q --allow-empty -m 'The tree under review'
fi >/dev/null 2>&1
exit 0
