"""The arrays of one add: which column each is for, and how many rows they hold."""

import importlib
import math
from typing import Any

from . import _library, _nesting
from ._intake import Input, Intake
from .settings import Columns, make_column

_NUMBERS = (bool, int, float)


class Rows:
    def __init__(self, nest: dict[str, _nesting.Nest], flat: Columns, intake: Intake) -> None:
        self._nest, self._intake = nest, intake
        self._is_flat = list(nest) == list(flat)
        rows = [make_column(name, declared) for name, declared in flat.items()]
        self._labels = [f"column {name!r}" for name in flat]
        self._shapes = [tuple(row.shape[: row.ndim]) for row in rows]
        self._dtypes = [_library.DTYPES[row.dtype] for row in rows]
        self.row_bytes = [
            math.prod(shape) * _library.DTYPE_BYTES[dtype]
            for shape, dtype in zip(self._shapes, self._dtypes, strict=True)
        ]

    def flatten(self, arrays: dict[str, Any]) -> list[Any]:
        if self._is_flat and arrays.keys() == self._nest.keys():
            return [arrays[name] for name in self._nest]
        return _nesting.flatten(self._nest, arrays, [])

    def take(self, values: list[Any], stream: int) -> tuple[int, list[Input]]:
        take = self._intake.take
        inputs = [
            take(label, value, dtype, stream)
            for label, value, dtype in zip(self._labels, values, self._dtypes, strict=True)
        ]
        counts = [
            entry[1][0] if entry[1] and entry[1][1:] == wanted else None
            for entry, wanted in zip(inputs, self._shapes, strict=True)
        ]
        if counts[0] is not None and counts.count(counts[0]) == len(counts):
            return counts[0], inputs
        return self._reconcile(values, inputs, stream), inputs

    def _reconcile(self, values: list[Any], inputs: list[Input], stream: int) -> int:
        """Allows single rows, and a Python number for all the rows of a column of one value."""
        numbers = [
            i
            for i, value in enumerate(values)
            if isinstance(value, _NUMBERS) and self._shapes[i] in ((), (1,))
        ]
        counts = {i: self._count(i, x[1]) for i, x in enumerate(inputs) if i not in numbers}
        first, count = next(iter(counts.items()), (0, 1))
        for i, rows in counts.items():
            if rows != count:
                single = next((j for j in (first, i) if inputs[j][1] == self._shapes[j]), None)
                if single is not None:
                    raise self._wrong_shape(single, inputs[single][1])
                label, other = self._labels[i], self._labels[first]
                raise ValueError(f"{label} has {rows} rows, but {other} has {count}")
        for i in numbers if count != 1 else ():
            repeated = importlib.import_module("numpy").full(count, values[i])
            inputs[i] = self._intake.take(self._labels[i], repeated, self._dtypes[i], stream)
        return count

    def _count(self, i: int, shape: Any) -> int:
        wanted = self._shapes[i]
        one_value = wanted in ((), (1,))
        if shape == wanted or (one_value and not shape):
            return 1
        if shape and (shape[1:] == wanted or (one_value and shape[1:] in ((), (1,)))):
            return shape[0]
        raise self._wrong_shape(i, shape)

    def _wrong_shape(self, i: int, shape: Any) -> ValueError:
        wanted = str(("n", *self._shapes[i])).replace("'", "")
        return ValueError(f"{self._labels[i]} has shape {tuple(shape)}, but must be {wanted}")
