"""Nested columns. The library knows only flat ones, named by their path: "obs.image", "obs.0"."""

from collections.abc import Mapping
from typing import Any

# How columns nest: a dict or tuple of these, with a flat column's name at each leaf.
Nest = str | dict[Any, "Nest"] | tuple["Nest", ...]
_MAX_DEPTH = 32  # a name of 63 bytes has no room for more


def _is_group(declared: Any) -> bool:
    """(shape, dtype) is a tuple too, but a type is never a container."""
    if isinstance(declared, Mapping):
        return True
    containers = (Mapping, tuple, list)
    return isinstance(declared, tuple | list) and all(isinstance(x, containers) for x in declared)


def _declare(path: str, declared: Any, flat: dict[str, Any], depth: int) -> Nest:
    if not _is_group(declared):
        if path in flat:
            raise ValueError(f"column {path!r} is declared twice")
        flat[path] = declared
        return path
    if not declared or depth == _MAX_DEPTH:
        raise ValueError(f"column {path!r} is empty, or nested over {_MAX_DEPTH} deep")
    if isinstance(declared, Mapping):
        return {key: _declare(f"{path}.{key}", x, flat, depth + 1) for key, x in declared.items()}
    return tuple(_declare(f"{path}.{i}", x, flat, depth + 1) for i, x in enumerate(declared))


def declare(columns: Any) -> tuple[dict[str, Nest], dict[str, Any]]:
    """How the columns nest, and each flat column's declaration."""
    if not isinstance(columns, Mapping):
        raise TypeError("columns must map each name to (shape, dtype)")
    flat: dict[str, Any] = {}
    return {name: _declare(name, x, flat, 0) for name, x in columns.items()}, flat


def within(name: str, flat: Mapping[str, Any]) -> list[str]:
    """The flat columns that a name stands for."""
    return [name] if name in flat else [path for path in flat if path.startswith(f"{name}.")]


def flatten(nest: Any, given: Any, values: list[Any], prefix: str = "") -> list[Any]:
    """Appends the leaves of `given`, in the order of their declaration."""
    if isinstance(nest, tuple):
        if not isinstance(given, tuple | list) or len(given) != len(nest):
            raise TypeError(f"column {prefix[:-1]!r} must be a tuple of {len(nest)}")
        nest, given = dict(enumerate(nest)), dict(enumerate(given))
    if not hasattr(given, "keys"):
        raise TypeError(f"column {prefix[:-1]!r} must be a dict, but is a {type(given).__name__}")
    keys = list(given.keys())
    problems = [f"column '{prefix}{key}' is unknown" for key in keys if key not in nest]
    problems += [f"column '{prefix}{key}' is missing" for key in nest if key not in keys]
    if problems:
        raise ValueError("; ".join(problems))
    for key, inner in nest.items():
        if isinstance(inner, str):
            values.append(given[key])
        else:
            flatten(inner, given[key], values, f"{prefix}{key}.")
    return values


def rebuild(nest: Nest, flat: Mapping[str, Any]) -> Any:
    if isinstance(nest, str):
        return flat[nest]
    if isinstance(nest, tuple):
        return tuple(rebuild(inner, flat) for inner in nest)
    return {key: rebuild(inner, flat) for key, inner in nest.items()}
