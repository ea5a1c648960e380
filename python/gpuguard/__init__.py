"""gpuguard's Python package. Beyond these two, import the module that you need."""

from gpuguard._hot import allow_only_stream as allow_only_stream
from gpuguard._hot import hot as hot
