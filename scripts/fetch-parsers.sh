#!/usr/bin/env bash
# Unpacks the C sources of tree-sitter and its grammars into .deps/.
set -euo pipefail

xargs -L 1 "$(dirname "$0")/fetch-npm.sh" <<'PACKAGES'
tree-sitter        0.25.1 07aeba8dd71630e7e72b2d4ca3bd2680c3471824100cc5ebff44e78a6ed0b6d3
tree-sitter-python 0.25.0 63b76b3fa8181fd79eaad4abcdb21e2babcb504dbfc7710a89934fa456d26096
tree-sitter-rust   0.24.0 4248da0b9ea40fec13ef010822e7b92a9d1ebdf74f6f2733539b1dbbb086c5bb
tree-sitter-cuda   0.21.1 53b5c000d5a61618a2ec614adcd94cfd9d5a2e8f6cf61258b623a130507542a4
PACKAGES
