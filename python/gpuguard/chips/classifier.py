"""The estimator."""

import ctypes
import os
import warnings
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _library
from ._table import (
    OTHER_KINDS,
    WORD_KINDS,
    Columns,
    check_column_types,
    columns_of_kind,
    encode,
    typed_classes,
)

GENERATIONS_BETWEEN_SIGNALS = 256  # Python hears of Ctrl-C only between calls


class UnseenCategoryWarning(UserWarning):
    """A column has categories that the chip does not list. They pass none of its tests."""


class ChipClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns a chip: a Boolean circuit over tests of the columns, to read or put in hardware.

    X is an array of numbers, or a pandas data frame, whose text and category columns are read as
    the command reads them. Values may be missing, and text such as "NA" is. The same data and
    `random_state` give the same chip on every back end.

    Parameters
    ----------
    method : "auto", "rules" or "circuit"
        Many small rules that vote with points, or one evolved circuit for two classes.
    gates : int or None
        The most gates in each chip. None is 256, or 512 for each of many classes.
    bins : int or None
        How many ranges of a numeric column the thresholds are chosen among. None is 64.
    validation_fraction : float or "auto"
        The share of rows that says when to stop; "auto" is 0.2, from 50 rows up, and 0 is none.
    n_iter_no_change : int or None
        How many generations those may go without improving. None is 30, or 200 for a circuit.
    max_iter : int
        The most generations.
    vote : int
        How many chips to learn, each from its own seed, and join in a vote.
    backend : "auto", "cuda", "webgpu" or "cpu"
    n_jobs : int or None
        Threads for the CPU. None and -1 are one a core.
    random_state : int, RandomState or None

    Attributes
    ----------
    chip_ : str
        The text of the chip file.
    n_gates_, n_iter_ : int
        The chip's gates, and the most generations that any of the voters took.
    validation_score_ : float or None
        The mean accuracy of the voters on their held-out rows.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    _class_names: list[str]  # of a loaded chip
    _RANGES: ClassVar[dict[str, tuple[int, int]]] = {
        "gates": (1, 65536),
        "bins": (2, 16384),
        "n_iter_no_change": (1, 2**31),
        "max_iter": (1, 2**63),
        "vote": (1, 1024),
        "n_jobs": (-1, 256),
    }

    def __init__(
        self,
        *,
        method: str = "auto",
        gates: int | None = None,
        bins: int | None = None,
        validation_fraction: float | str = "auto",
        n_iter_no_change: int | None = None,
        max_iter: int = 1000,
        vote: int = 1,
        backend: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.gates = gates
        self.bins = bins
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.max_iter = max_iter
        self.vote = vote
        self.backend = backend
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_class = self.method != "circuit"
        return tags

    def _check_parameters(self) -> None:
        for name, (least, most) in self._RANGES.items():
            value = getattr(self, name)
            optional = value is None and name not in ("max_iter", "vote")
            if not optional and not (isinstance(value, Integral) and least <= int(value) <= most):
                raise ValueError(f"{name} must be a whole number from {least} to {most}: {value!r}")
        if self.method not in _library.METHODS:
            raise ValueError(f"method must be one of {_library.METHODS}: {self.method!r}")

    def _holdout(self) -> int:
        share = self.validation_fraction
        if share == "auto":
            return 0
        if not isinstance(share, Real) or not 0 <= float(share) <= 0.9:
            raise ValueError(f"validation_fraction must be 'auto', or from 0 to 0.9: {share!r}")
        return max(round(100 * float(share)), 1) if share else _library.NONE

    def _columns(self, X: Any, *, fitting: bool) -> Columns:
        if self._by_place:
            check_column_types(X)
            words = columns_of_kind(X, WORD_KINDS) if fitting else self._word_columns
        else:  # a loaded chip reads only the columns that it names
            words = columns_of_kind(X, WORD_KINDS + OTHER_KINDS)
        if words and not hasattr(X, "iloc"):
            raise ValueError("X must be a data frame, since the chip reads categories")
        if not self._by_place:
            names = list(getattr(X, "columns", []))
            values = X if words else check_array(X, dtype=float, ensure_all_finite="allow-nan")
        else:
            values = validate_data(
                self,
                X,
                reset=fitting,
                skip_check_array=bool(words),
                dtype=float,
                order="F",
                ensure_all_finite="allow-nan",
            )
            names = list(getattr(self, "feature_names_in_", []))
        if fitting:
            self._word_columns: list[int] = words
        return Columns(names or [f"x{place}" for place in range(values.shape[1])], values, words)

    def _read(self, X: Any, y: Any) -> _library.Handle:
        if y is None:
            raise ValueError("ChipClassifier requires y to be passed, but the target y is None")
        self._by_place = True
        columns, label = self._columns(X, fitting=True), getattr(y, "name", None)
        for column, word in columns.missing_words.items():
            warnings.warn(
                f"in column {column!r}, {word!r} is read as a missing value, as it is in a CSV "
                "file; rename it if it is a category",
                stacklevel=3,
            )
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_consistent_length(range(columns.samples), y)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("y has only one class, and a chip tells two or more apart")
        if len(classes) > 2 and self.method == "circuit":
            raise ValueError("Only binary classification is supported. Use method='rules' for more")
        if len(classes) > _library.MAX_CLASSES:
            raise ValueError(f"y has {len(classes)} classes; the most is {_library.MAX_CLASSES}")
        self.classes_, labels = classes, labels.astype(np.uint8)
        table = columns.table()
        table.labels, table.label = labels.ctypes.data, None if label is None else encode(label)
        table.classes = (ctypes.c_char_p * len(classes))(*map(encode, classes))
        table.class_count = len(classes)
        options = _library.TableOptions(_library.DataOptions(bins=self.bins or 0), candidates=True)
        return _library.data_from_table(table, options)

    def _search(self, data: _library.Handle, seed: int) -> _library.Handle:
        engine = _library.engine(self.backend, max(self.n_jobs or 0, 0))
        options = _library.FitOptions(
            _library.SearchOptions(data.pointer, None, seed, self.gates or 0),
            _library.METHODS.index(self.method),
            self._holdout(),
            self.n_iter_no_change or 0,
        )
        search = _library.fit_new(engine, options, needs=engine)
        left = int(self.max_iter)
        while left > 0 and not _library.search_status(search).stop:
            _library.search_run(search, min(left, GENERATIONS_BETWEEN_SIGNALS), None, None)
            left -= GENERATIONS_BETWEEN_SIGNALS
        return search

    def fit(self, X: Any, y: Any) -> "ChipClassifier":
        self._check_parameters()
        self.__dict__.pop("chip_", None)
        data, seed = self._read(X, y), self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        chips, scores, self.n_iter_ = [], [], 0
        for voter in range(self.vote):
            search = self._search(data, int(seed) + voter)
            chips.append(_library.search_best(search))
            progress, status = _library.search_progress(search), _library.search_status(search)
            self.n_iter_ = max(self.n_iter_, progress.generation)
            if status.validate_total:
                scores.append(progress.validate_correct / status.validate_total)
        self.validation_score_ = sum(scores) / len(scores) if scores else None
        pointers = (ctypes.c_void_p * len(chips))(*(chip.pointer for chip in chips))
        self._keep(_library.chip_trim(_library.chip_vote(pointers, len(chips))))
        return self

    def _keep(self, chip: _library.Handle) -> None:
        self.chip_ = _library.chip_export(chip, "chip", "chip")
        self.n_gates_ = _library.chip_gates(chip)

    def _chip(self) -> _library.Handle:
        check_is_fitted(self, "chip_")
        text = encode(self.chip_)
        return _library.chip_parse(text, len(text), b"chip_")

    def predict(self, X: Any) -> Any:
        chip = self._chip()
        columns = self._columns(X, fitting=False)
        options = _library.TableOptions(_library.DataOptions(for_chip=chip.pointer))
        data = _library.data_from_table(columns.table(), options)
        count = ctypes.c_size_t()
        for unseen in _library.data_unseen(data, count)[: count.value]:
            column, example = (t.decode(errors="replace") for t in (unseen.column, unseen.example))
            warnings.warn(
                f"in column {column!r}, {unseen.rows} of {columns.samples} rows have a category "
                f"that the chip does not list, such as {example!r}",
                UnseenCategoryWarning,
                stacklevel=2,
            )
        if blank := _library.data_blank_rows(data):
            warnings.warn(
                f"{blank} of {columns.samples} rows have no value in any column "
                "that the chip reads",
                stacklevel=2,
            )
        places = np.empty(columns.samples, np.uint8)
        _library.chip_predict(chip, data, places.ctypes.data)
        return self.classes_[places]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted right."""
        predicted = self.predict(X)
        # A chip file does not say whether its class 1 was a number or text.
        if not self._by_place and all(isinstance(label, str) for label in np.ravel(y)):
            names = dict(zip(self.classes_, self._class_names, strict=True))
            predicted = [names[label] for label in predicted]
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def export(self, format: str = "rules", *, name: str = "chip", raw: bool = False) -> str:
        """The chip as "rules", "c", "verilog", "blif" or "dot".

        With `raw`, C and Verilog take the columns' values, not bits.
        """
        kind = f"raw {format}" if raw else format
        if kind not in _library.FORMATS:
            raise ValueError(f"there is no export to {kind}")
        return _library.chip_export(self._chip(), kind, name)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a chip file, which `gpuguard chips` and `load` read."""
        _library.chip_write(self._chip(), os.fsencode(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "ChipClassifier":
        """Opens a chip that was learned from a table.

        It finds its columns by name: an array's are x0, x1... Its classes are numbers if all are
        whole numbers, bools if they are True and False, and otherwise strings.
        """
        chip, loaded = _library.chip_read(os.fsencode(path)), cls()
        names = [_library.chip_class(chip, index) for index in range(_library.chip_classes(chip))]
        if None in names:
            raise _library.ChipError(f"{os.fsdecode(path)} has no encoding, so it reads no table")
        loaded._class_names = [name.decode(errors="replace") for name in names]
        loaded.classes_ = typed_classes(loaded._class_names)
        loaded._by_place = False
        loaded._keep(chip)
        return loaded
