"""Tells `gpuguard run` about the program. Outside it, these do nothing."""

import ctypes
import os
from contextlib import ContextDecorator

# PyDLL keeps the GIL: these calls take less time than handing it over would.
_path = os.environ.get("GPUGUARD_PROBE", "")
_probe = ctypes.PyDLL(_path) if os.path.exists(_path) else None


class hot(ContextDecorator):  # noqa: N801 - used like a function, as contextlib's are
    """Marks a region of the steady state, as a context manager or a decorator.

    Put it around one step, or around the whole loop. Budgets refer to it by `name`.
    """

    def __init__(self, name: str = "hot") -> None:
        if not isinstance(name, str):
            raise TypeError("hot() takes a region's name; as a decorator, write @gpuguard.hot()")
        self._name = name.encode(errors="replace")

    def __enter__(self) -> None:
        if _probe:
            _probe.gg_probe_hot(self._name)

    def __exit__(self, *exception: object) -> None:
        if _probe:
            _probe.gg_probe_hot(None)


def allow_only_stream(handle: int | None) -> None:
    """Under `--abort-on default-stream`, forbids work on every stream but this one.

    `handle` is the raw stream, such as PyTorch's `stream.cuda_stream` or CuPy's `stream.ptr`.
    None goes back to forbidding only the default streams.
    """
    if _probe:
        _probe.gg_probe_allow_only_stream(ctypes.c_void_p(handle))
