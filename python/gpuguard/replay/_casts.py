"""Which values may go into a column of another type: those that arrive undamaged.

Values on the host are looked at. Looking at those on a GPU would wait for it, so there the two
types alone decide. The one rounding that is allowed is that of float64 to float32.
"""

import importlib
from typing import Any

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_WIDE = ("int32", "int64", "float32", "float64")
# For each type, those that take any of its values.
_FITS = {
    "bool": ("uint8", "int8", "int16", "int32", "int64", *_FLOATS),
    "uint8": ("int16", "int32", "int64", *_FLOATS),
    "int8": ("int16", "int32", "int64", *_FLOATS),
    "uint16": _WIDE,
    "int16": _WIDE,
    "uint32": ("int64", "float64"),
    "int32": ("int64", "float64"),
    "float16": ("float32", "float64"),
    "bfloat16": ("float32", "float64"),
    "float32": ("float64",),
    "float64": ("float32",),
}


def always_fits(source: str, dtype: str) -> bool:
    return dtype in _FITS.get(source, ())


def numpy_type(dtype: str) -> Any:
    """NumPy and CuPy take bfloat16 from ml_dtypes."""
    if dtype != "bfloat16":
        return dtype
    try:
        return importlib.import_module("ml_dtypes").bfloat16
    except ImportError:
        raise TypeError("bfloat16 columns need the ml_dtypes package for NumPy or CuPy") from None


def as_numbers(label: str, value: Any) -> Any:
    """A Python number, a list of them or a NumPy array, as a NumPy array."""
    try:
        values = importlib.import_module("numpy").asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise TypeError(f"{label} must be an array or numbers: {error}") from None
    if values.dtype.kind not in "biuf" and values.dtype.name != "bfloat16":
        given = values.dtype if hasattr(value, "dtype") else type(value).__name__
        raise TypeError(f"{label} must hold numbers of up to 64 bits, but is of type {given}")
    return values


def _large_integers(value: Any, values: Any) -> dict[int, int]:
    """By flat place, those of a list that NumPy made floats, and that a float might round."""
    if hasattr(value, "dtype") or not values.ndim or values.dtype.kind != "f":
        return {}
    numpy = importlib.import_module("numpy")
    places = numpy.flatnonzero(abs(values.astype("float64", copy=False)) > 2**24)
    given = numpy.asarray(value, object).ravel()[places] if len(places) else ()
    numbers = (x.item() if hasattr(x, "item") else x for x in given)
    return {i: x for i, x in zip(places, numbers, strict=True) if isinstance(x, int)}


def cast_on_host(label: str, value: Any, dtype: str) -> Any:
    numpy = importlib.import_module("numpy")
    values = as_numbers(label, value)
    if values.dtype.name == "bfloat16":
        values = values.astype("float32")
    if integers := _large_integers(value, values):
        values.flat[list(integers)] = 0  # they are cast on their own, below
    with numpy.errstate(all="ignore"):
        result = values.astype(numpy_type(dtype), order="C")
        if values.dtype.kind == "f" and dtype in ("float32", "float64"):
            damaged = numpy.isinf(result) & numpy.isfinite(values)
        else:
            # The way back hides a change of sign, and a comparison rounds large integers.
            damaged = (result.astype(values.dtype) != values) | (result != values)
            damaged &= (values == values) | (result == result)  # NaN may stay NaN
    if damaged.any():
        raise ValueError(f"{label} holds {values[damaged].flat[0]}, which {dtype} cannot")
    for place, integer in integers.items():
        result.flat[place] = cast_on_host(label, integer, dtype)
    return result
