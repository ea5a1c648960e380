"""gpuguard's Python package. Importing it loads nothing: import the module that you need."""
