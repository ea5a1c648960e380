"""Finds gpuguard's shared libraries."""

import ctypes
from pathlib import Path
from typing import TypeVar

Library = TypeVar("Library", bound=ctypes.CDLL)


def load(name: str, kind: type[Library]) -> Library:
    package = Path(__file__).absolute().parent
    folders = (package / "lib", package.parent.parent / "lib")  # a wheel; a build or dist
    path = next((folder / name for folder in folders if (folder / name).exists()), name)
    try:
        return kind(str(path), use_errno=True)
    except OSError as error:
        raise ImportError(
            f"cannot load {name} from {folders[0]} or {folders[1]}: {error}"
        ) from None
