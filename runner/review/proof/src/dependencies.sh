#!/bin/sh
# Shows a dependency's file or directory. The caller sets `wanted`, `start` and `pattern`.
# shellcheck disable=SC2154
for roots in /tmp/work '/usr/local /usr/lib /usr/lib64 /usr/include /usr/share/ansible /opt'; do
  # shellcheck disable=SC2086
  found=$(find $roots \( -path "*/$wanted" -o -path "/$wanted" \) -prune -print 2>/dev/null |
    awk '{ print gsub("/", "/") "\t" $0 }' | sort -n | cut -f2- | head -n 6)
  [ -z "$found" ] || break
done
[ -n "$found" ] || { echo "nothing installed has a path that ends in $wanted"; exit; }
first=$(printf '%s\n' "$found" | head -n 1)
printf '%s\n' "$first"
if [ -n "$pattern" ]; then
  cd "${first%/*}" && grep -rnIF -e "$pattern" -- "${first##*/}" | cut -c1-300 | head -n 80 | grep . ||
    echo 'no matches'
elif [ -d "$first" ]; then
  # shellcheck disable=SC2012
  ls -p "$first" | head -n 200
else
  grep -nI '' "$first" | tail -n "+$start" | head -n 300 | cut -c1-300
  echo "[the file has $(grep -c '' "$first") lines]"
fi
printf '%s\n' "$found" | sed '1d; s/^/[also: /; s/$/]/'
