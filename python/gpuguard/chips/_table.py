"""Arrays and data frames as the library's tables."""

import ctypes
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _library

WORD_KINDS = "OSU"  # categories and text
OTHER_KINDS = "Mmc"  # dates, durations and complex numbers


def encode(text: object) -> bytes:
    return str(text).encode(errors="surrogateescape")


def typed_classes(names: list[str]) -> Any:
    """A chip keeps its classes as text. Integers and truth values come back as such."""
    if sorted(name.lower() for name in names) == ["false", "true"]:
        return np.array([name.lower() == "true" for name in names])
    if all(re.fullmatch(r"0|-?[1-9][0-9]*", name) for name in names):
        numbers = np.array([int(name) for name in names])
        return numbers if numbers.dtype.kind in "iu" else np.array(names)
    if all(re.fullmatch(r"-?(0|[1-9][0-9]*)\.0", name) for name in names):
        return np.array([float(name) for name in names])
    return np.array(names)


def check_column_types(frame: Any) -> None:
    for place in columns_of_kind(frame, OTHER_KINDS):
        raise ValueError(
            f"column {frame.columns[place]!r} is {frame.iloc[:, place].infer_objects().dtype}, and "
            "a chip reads numbers and categories: convert it to one of those, or drop it"
        )


def columns_of_kind(frame: Any, kinds: str) -> list[int]:
    """The places of a data frame's columns whose dtype is of one of NumPy's kinds."""
    types = frame.infer_objects().dtypes if hasattr(frame, "infer_objects") else []
    return [place for place, kind in enumerate(types) if kind.kind in kinds]


class Columns:
    """Keeps alive what a table points to."""

    def __init__(self, names: Sequence[object], values: Any, words: Sequence[int]) -> None:
        self._kept: list[Any] = []
        self.missing_words: dict[str, str] = {}  # a column's text that was read as missing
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
        if uniques.dtype.kind in "Mm":
            uniques = uniques.astype(str)  # as to_csv writes them
        # A missing value has the code -1.
        texts = (ctypes.c_char_p * (len(uniques) + 1))()
        for code, word in enumerate(uniques):
            text = encode(word).strip()  # as the command reads a cell
            if not _library.word_is_missing(text):
                texts[code] = text
            elif text:
                self.missing_words[str(series.name)] = text.decode()
        self._kept.append(texts)
        return self._keep(np.frombuffer(bytes(texts), np.uintp)[codes])

    def table(self) -> _library.Table:
        return _library.Table(self.samples, len(self.array), self.array)
