#!/usr/bin/env bash
# Installs conda-forge packages that Debian lacks into .deps/NAME, once.
# Usage: install-conda.sh NAME PACKAGE...   Exits 3 where there is no micromamba.
set -euo pipefail
prefix=$(cd "$(dirname "$0")/.." && pwd)/.deps/$1
shift
[ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ] || exit 0

if ! command -v micromamba >/dev/null; then
  echo "micromamba is not installed, so these are left out: $*" >&2
  exit 3
fi
micromamba create -q -y -p "$prefix" -c conda-forge "$@"
echo "$*" >"$prefix/.packages"
