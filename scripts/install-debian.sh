#!/usr/bin/env bash
# Installs whichever packages of the named lists in scripts/packages/ are missing.
# Usage: install-debian.sh LIST...   (build, test, lint)
set -euo pipefail
lists=$(dirname "$0")/packages

if ! command -v apt-get >/dev/null; then
  echo "Not a Debian system: install the equivalents of $lists/{$*}.txt yourself." >&2
  exit 0
fi

missing=()
for list in "$@"; do
  for package in $(sed 's/#.*//' "$lists/$list.txt"); do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing+=("$package")
  done
done
# npm fetches the parsers. Many people have it from outside Debian.
command -v npm >/dev/null || missing+=(npm)
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -y -qq --no-install-recommends "${missing[@]}"
