- id: gpuguard
  name: gpuguard
  description: Find GPU stalls in hot code. pre-commit builds gpuguard from source, once.
  language: python
  entry: gpuguard check
  files: &sources '(?i)\.(py|ipynb|rs|cu|cuh|hip|c|cc|cpp|cxx|h|hh|hpp)$'
  require_serial: true
- id: gpuguard-system
  name: gpuguard
  description: Find GPU stalls in hot code, with the gpuguard that is on the PATH.
  language: system
  entry: gpuguard check
  files: *sources
  require_serial: true
