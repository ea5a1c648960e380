"""Arrays and data frames as the library's tables."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _library


def encode(text: object) -> bytes:
    return str(text).encode(errors="surrogateescape")


def word_columns(frame: Any) -> list[int]:
    """The places of a data frame's columns that hold categories or text."""
    types = frame.infer_objects().dtypes if hasattr(frame, "infer_objects") else []
    return [place for place, kind in enumerate(types) if kind.kind in "OSU"]


class Columns:
    """Keeps alive what a table points to."""

    def __init__(self, names: Sequence[object], values: Any, words: Sequence[int]) -> None:
        self._kept: list[Any] = []
        self.samples = len(values)
        self.array = (_library.Column * len(names))()
        for place, (column, name) in enumerate(zip(self.array, names, strict=True)):
            column.name = encode(name)
            if place in words:
                column.words = self._words(values.iloc[:, place])
            elif hasattr(values, "iloc"):
                column.numbers = self._keep(values.iloc[:, place].to_numpy(float, na_value=np.nan))
            else:
                column.numbers = self._keep(values[:, place])

    def _keep(self, array: Any) -> int:
        self._kept.append(np.ascontiguousarray(array))
        return int(self._kept[-1].ctypes.data)

    def _words(self, series: Any) -> int:
        codes, uniques = series.factorize()
        # A missing value has the code -1.
        texts = (ctypes.c_char_p * (len(uniques) + 1))(*(encode(word) or None for word in uniques))
        self._kept.append(texts)
        return self._keep(np.frombuffer(bytes(texts), np.uintp)[codes])

    def table(self) -> _library.Table:
        return _library.Table(self.samples, len(self.array), self.array)
