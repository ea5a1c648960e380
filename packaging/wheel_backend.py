"""Makes the wheel from an installed tree, and is the build backend that pip calls.

The tree's bin/, lib/, include/ and share/ go inside the Python package, so the command finds the
probe, and the binding finds its library, wherever pip puts it.
"""

import base64
import hashlib
import platform
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
VERSION = re.findall(r"project\(gpuguard VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text())[0]
SUMMARY = "Finds the places where a GPU program waits"
DIST_INFO = f"gpuguard-{VERSION}.dist-info"
ENTRY_POINTS = """[console_scripts]
gpuguard = gpuguard.__main__:main

[pytest11]
gpuguard.pytest_plugin = gpuguard.pytest_plugin
"""
METADATA = f"""Metadata-Version: 2.1
Name: gpuguard
Version: {VERSION}
Summary: {SUMMARY}
License: MIT
Requires-Python: >=3.10
"""


def files_in(tree: Path) -> list[Path]:
    return sorted(path for path in tree.rglob("*") if path.is_file() and path.suffix != ".pyc")


def glibc_needed(tree: Path) -> int:
    """The minor version of the newest glibc symbol that a binary uses."""
    binaries = (path.read_bytes() for part in ("bin", "lib") for path in files_in(tree / part))
    return max(int(minor) for data in binaries for minor in re.findall(rb"GLIBC_2\.(\d+)", data))


def wheel_members(tree: Path) -> Iterator[tuple[str, bytes, int]]:
    """Name, content and mode. A wheel has no symlinks, so a library is stored under its SONAME."""
    for path in files_in(tree):
        name = path.relative_to(tree).as_posix()
        if re.search(r"\.so\.\d+\.", name):
            continue
        is_for_linker = path.is_symlink() and path.suffix == ".so"
        data = f"INPUT({path.readlink()})\n".encode() if is_for_linker else path.read_bytes()
        inside = name.removeprefix("python/") if name.startswith("python/") else f"gpuguard/{name}"
        yield inside, data, path.stat().st_mode


def write_wheel(tree: Path, folder: Path) -> Path:
    tag = f"py3-none-manylinux_2_{glibc_needed(tree)}_{platform.machine()}"
    about = {
        "METADATA": METADATA,
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: gpuguard\nRoot-Is-Purelib: false\nTag: {tag}\n",
        "entry_points.txt": ENTRY_POINTS,
        "LICENSE": (SOURCE / "LICENSE").read_text(),
    }
    members = list(wheel_members(tree))
    members += [(f"{DIST_INFO}/{name}", text.encode(), 0o100644) for name, text in about.items()]
    record = ""
    for name, data, _ in members:
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        record += f"{name},sha256={digest},{len(data)}\n"
    members.append((f"{DIST_INFO}/RECORD", f"{record}{DIST_INFO}/RECORD,,\n".encode(), 0o100644))

    path = folder / f"gpuguard-{VERSION}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data, mode in members:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = mode << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    with tempfile.TemporaryDirectory() as build:
        options = ["-DCMAKE_BUILD_TYPE=Release", "-DGG_TESTS=OFF", "--compile-no-warning-as-error"]
        try:
            for command in (
                ["scripts/fetch-parsers.sh"],
                ["cmake", "-S", ".", "-B", build, "-G", "Ninja", *options],
                ["cmake", "--build", build],
                ["cmake", "--install", build, "--prefix", f"{build}/dist", "--strip"],
            ):
                subprocess.run(command, cwd=SOURCE, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            needs = re.findall(r"(?m)^[^#\s]+", (SOURCE / "scripts/packages/build.txt").read_text())
            sys.exit(
                f"{error}\nBuilding gpuguard needs, by their Debian names: npm {' '.join(needs)}"
            )
        return write_wheel(Path(build, "dist"), Path(wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    stem = f"gpuguard-{VERSION}"
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=SOURCE, text=True).split("\0")
    with (
        tarfile.open(Path(sdist_directory, f"{stem}.tar.gz"), "w:gz") as archive,
        tempfile.TemporaryDirectory() as scratch,
    ):
        for name in filter(None, names):
            archive.add(SOURCE / name, f"{stem}/{name}")
        Path(scratch, "PKG-INFO").write_text(METADATA)
        archive.add(Path(scratch, "PKG-INFO"), f"{stem}/PKG-INFO")
    return f"{stem}.tar.gz"
