"""Batches: views of the buffer's outputs for a sample, and new arrays for a read by id."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from . import _library, _nesting
from ._dlpack import Loan
from ._frameworks import Framework
from ._intake import Input
from .settings import Sequences, make_column

_EXTRAS = {
    "ids": "int64",
    "weights": "float32",
    "discounts": "float32",
    "steps": "int32",
    "goal_ids": "int64",
    "mask": "bool",
}
_MAX_KEPT = 64


@dataclass(frozen=True, eq=False)
class Batch(Mapping[str, Any]):
    """Arrays by column name. Those of a sample are views, which the next sample overwrites."""

    _columns: dict[str, Any]
    ids: Any
    weights: Any
    discounts: Any = None  # gamma**steps, or 0 if the last step terminated
    steps: Any = None
    goal_ids: Any = None  # -1 where the goal is the stored one
    mask: Any = None  # false for the steps of a sequence that are padding

    def __getitem__(self, name: str) -> Any:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


class Batches:
    """Makes one buffer's batches. Their arrays are listed columns first, then the extras."""

    def __init__(
        self,
        handle: _library.Handle,
        nest: _nesting.Nest,
        names: list[str],
        sequences: Sequences | None,
    ) -> None:
        self._handle, self._nest, self._names = handle, nest, names
        outputs = _library.outputs(handle.pointer).contents
        self._extras = [name for name in _EXTRAS if getattr(outputs, name)]
        self._addresses = outputs.columns[: len(names)]
        self._addresses += [getattr(outputs, name) for name in self._extras]
        self._rows = [_library.Column() for _ in names]
        for i, row in enumerate(self._rows):
            _library.check(_library.output_layout(handle.pointer, i, row))
        for name in self._extras:
            shape = (sequences.burn_in + sequences.length,) if sequences and name == "mask" else ()
            self._rows.append(make_column(name, (shape, _EXTRAS[name])))
        # Views are costly to make, so they are used again, unless their user has reshaped one.
        self._kept: dict[int, tuple[Batch, list[Any], list[Any]]] = {}
        self.own_ids: dict[int, Input] = {}  # of those batches, by id(): they need no checks

    def views(self, framework: Framework, size: int) -> Batch:
        if size in self._kept:
            batch, views, shapes = self._kept[size]
            if [view.shape for view in views] == shapes:
                return batch
        views = [
            framework.view(Loan(self._handle, address, size, row))
            for address, row in zip(self._addresses, self._rows, strict=True)
        ]
        batch = self.assemble(views)
        if len(self.own_ids) == _MAX_KEPT:
            self._kept.clear()
            self.own_ids.clear()
        if not framework.immutable:
            self._kept[size] = batch, views, [view.shape for view in views]
            address = self._addresses[len(self._names)]
            self.own_ids[id(batch.ids)] = address, (size,), batch.ids, framework
        return batch

    def new(
        self, framework: Framework, size: int, stream: int
    ) -> tuple[list[Any], _library.Outputs, list[Input]]:
        """The arrays of a batch that is yet to be written, and where they lie."""
        arrays = [
            framework.new((size, *row.shape[: row.ndim]), _library.DTYPES[row.dtype])
            for row in self._rows
        ]
        found = [framework.read(array, stream) for array in arrays]
        addresses, count = [array[0] for array in found], len(self._names)
        outputs = _library.Outputs(
            columns=tuple(addresses[:count]),
            **dict(zip(self._extras, addresses[count:], strict=True)),
        )
        return arrays, outputs, [(x[0], x[1], x[4], framework) for x in found]

    def assemble(self, arrays: list[Any]) -> Batch:
        count = len(self._names)
        columns = _nesting.rebuild(self._nest, dict(zip(self._names, arrays[:count], strict=True)))
        return Batch(columns, **dict(zip(self._extras, arrays[count:], strict=True)))
