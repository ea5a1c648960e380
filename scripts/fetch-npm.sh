#!/usr/bin/env bash
# Unpacks an npm package into .deps/, once. `npm pack` only downloads: no install script runs.
# Usage: fetch-npm.sh PACKAGE VERSION SHA256
set -euo pipefail
deps=$(cd "$(dirname "$0")/.." && pwd)/.deps
name=$(basename "$1")
checksum=$3
mkdir -p "$deps"
cd "$deps"
[ "$(cat "$name/.checksum" 2>/dev/null)" != "$checksum" ] || exit 0

archive=$(npm pack --silent --ignore-scripts "$1@$2")
echo "$checksum  $archive" | sha256sum --check --quiet
rm -rf "$name"
mkdir "$name"
tar -xzf "$archive" -C "$name" --strip-components=1 --exclude=prebuilds --exclude='*.wasm'
rm "$archive"
echo "$checksum" >"$name/.checksum"
