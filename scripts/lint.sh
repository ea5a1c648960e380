#!/usr/bin/env bash
# Runs the formatters and linters on the files named, or on everything that git tracks.
# clang-tidy needs a configured build/.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install-debian.sh lint
scripts/install-conda.sh lint ruff=0.16 mypy=2.3 numpy=2.4
tools=.deps/lint/bin

files() { git ls-files --cached --others --exclude-standard -- "${targets[@]}" | grep -E "$1" || true; }
targets=("${@:-.}")

files '\.(c|h|cu|cuh|cpp|hpp)$' | xargs -r clang-format --dry-run --Werror
files '\.py$' | xargs -r $tools/ruff check --quiet
files '\.py$' | xargs -r $tools/ruff format --check --quiet
files '\.py$' | { grep -v '^tests/' || true; } | xargs -r $tools/mypy
files '\.c$' | xargs -r -n 4 -P "$(nproc)" clang-tidy -p build --quiet 2>&1 |
  { grep -vE '^[0-9]+ warnings? generated' || true; }
