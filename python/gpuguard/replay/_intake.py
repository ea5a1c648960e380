"""Brings the arrays of a call to the library: cast, on the buffer's device, ready on the call's
stream, and safe from their owners until the kernel has read them. None of it waits on the host.

A call runs on the current stream of its leader, the framework of its first array. Any other
framework is a guest, whose stream is ordered before the call and again after it.
"""

import ctypes
import importlib
from collections.abc import Callable, Iterable
from typing import Any

from . import _casts, _library
from ._frameworks import Framework, NumPy, device_name, framework_of, imported_framework
from ._library import check

# Address, shape, what keeps the address valid, and whose it is: None if it must be uploaded.
Input = tuple[int, Any, Any, Framework | None]
_ALIGNMENT = 16


class Intake:
    def __init__(self, handle: _library.Handle, chosen: type[Framework] | None) -> None:
        self.handle = handle
        self.on_gpu = handle.device == "cuda"
        self.device = handle.index if self.on_gpu else -1
        self._frameworks: dict[type, Framework] = {}  # by array type, and by their own
        self._leaders: dict[type, Framework] = {}
        self.chosen = self._instance(chosen) if chosen else None  # for batches
        self.held: list[Any] = []  # arrays that the device may not have read yet
        self._fenced = 0  # how many of them came before the last fence

    def framework(self) -> Framework:
        """For a call that shows no array of the buffer's device."""
        return self.chosen or self._instance(imported_framework(self.handle.device))

    def leader(self, values: Iterable[Any]) -> Framework:
        for value in values:
            if type(value) in self._leaders:
                return self._leaders[type(value)]
            framework = self._owner(value)
            if framework and self.handle.device in framework.devices:
                return self._leaders.setdefault(type(value), framework)
        return self.framework() if self.on_gpu else self.chosen or self._instance(NumPy)

    def take(self, label: str, value: Any, dtype: str, stream: int) -> Input:
        framework = self._frameworks.get(type(value)) or self._owner(value)
        if framework is None:
            return self.take(label, _casts.cast_on_host(label, value, dtype), dtype, stream)
        try:
            address, shape, found, device, holder = framework.read(value, stream)
        except (BufferError, RuntimeError) as error:
            raise ValueError(f"{label} cannot be read: {error}") from error
        if device != self.device and device != -1:
            ours = device_name(self.device)
            raise ValueError(f"{label} is on {device_name(device)}, but the buffer is on {ours}")
        if found == dtype:
            return address, shape, holder, framework if device == self.device else None
        if device == -1:
            value = _casts.cast_on_host(label, framework.to_numpy(label, value), dtype)
        elif framework.devices and _casts.always_fits(found, dtype):
            value = framework.cast(value, dtype)
        else:
            raise TypeError(
                f"{label} has type {found}, but must be {dtype}; its values cannot be checked "
                "without waiting for the GPU, so cast it yourself"
            )
        return self.take(label, value, dtype, stream)

    def upload(self, inputs: list[Input], sizes: list[int], leader: Framework, stream: int) -> None:
        """Replaces the inputs that are on the host, which all go up in one copy."""
        places, total = {}, 0
        for i, entry in enumerate(inputs):
            if entry[3] is None:
                places[i] = total
                total += -(-sizes[i] // _ALIGNMENT) * _ALIGNMENT
        if leader.is_capturing():
            raise ValueError("a graph would not read values on the host again: move them first")
        packed = importlib.import_module("numpy").empty(total, "uint8")
        for i, place in places.items():
            ctypes.memmove(packed.ctypes.data + place, inputs[i][0], sizes[i])
        address, _, _, _, holder = leader.read(leader.upload(packed), stream)
        for i, place in places.items():
            inputs[i] = address + place, inputs[i][1], holder, leader

    def run(
        self, call: Callable[[], int], inputs: list[Input], leader: Framework, stream: int
    ) -> None:
        if not self.on_gpu:
            return check(call())
        pointer = self.handle.pointer
        guests = {entry[3].stream() for entry in inputs if entry[3] and entry[3] is not leader}
        for other in guests:
            check(_library.order(pointer, other, stream))
        check(call())
        for other in guests:
            check(_library.order(pointer, stream, other))
        for _, _, holder, framework in inputs:
            if framework and not framework.protect(holder, framework is leader):
                self.held.append(holder)
        if leader.immutable:
            leader.join()
        if self.held:
            self.let_go(stream)

    def let_go(self, stream: int) -> None:
        """Drops the arrays that the device is known to have read."""
        passed, count = ctypes.c_int32(), len(self.held)
        check(_library.fence(self.handle.pointer, stream, passed))
        if passed.value:
            del self.held[: self._fenced]
            self._fenced = count - self._fenced

    def _instance(self, kind: type[Framework]) -> Framework:
        if kind not in self._frameworks:
            self._frameworks[kind] = kind(self.handle)
        return self._frameworks[kind]

    def _owner(self, value: Any) -> Framework | None:
        """None for what is no array, such as a number or a list."""
        kind = framework_of(type(value))
        return self._frameworks.setdefault(type(value), self._instance(kind)) if kind else None
