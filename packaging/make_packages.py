#!/usr/bin/env python3
"""Packs an installed tree as a wheel, a tarball and a Debian package."""

import argparse
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

from wheel_backend import (
    DIST_INFO,
    ENTRY_POINTS,
    METADATA,
    SUMMARY,
    VERSION,
    files_in,
    glibc_needed,
    write_wheel,
)


def write_tarball(tree: Path, folder: Path) -> Path:
    stem = f"gpuguard-{VERSION}-linux-{platform.machine()}"
    path = folder / f"{stem}.tar.gz"
    options = ["--owner=0", "--group=0", "--sort=name", f"--transform=s|^\\.|{stem}|S"]
    subprocess.run(["tar", "-czf", path, "-C", tree, *options, "."], check=True)
    return path


def lay_out_for_debian(tree: Path, usr: Path) -> None:
    shutil.copytree(tree, usr, symlinks=True)
    site = usr / "lib/python3/dist-packages"
    site.parent.mkdir()
    (usr / "python").rename(site)
    # The Python package looks inside itself for the command and the libraries, as in the wheel.
    for target in [usr / "bin/gpuguard", *usr.glob("lib/*.so.?")]:
        link = site / "gpuguard" / target.relative_to(usr)
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(os.path.relpath(target, link.parent))
    (site / DIST_INFO).mkdir()
    (site / DIST_INFO / "METADATA").write_text(METADATA)
    (site / DIST_INFO / "entry_points.txt").write_text(ENTRY_POINTS)
    (usr / "share/zsh/site-functions").rename(usr / "share/zsh/vendor-completions")
    shutil.copy(usr / "share/doc/gpuguard/LICENSE", usr / "share/doc/gpuguard/copyright")
    subprocess.run(["gzip", "-9n", usr / "share/man/man1/gpuguard.1"], check=True)


def write_deb(tree: Path, folder: Path) -> Path:
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    control = {
        "Package": "gpuguard",
        "Version": VERSION,
        "Architecture": architecture,
        "Maintainer": "The gpuguard project",
        "Section": "devel",
        "Priority": "optional",
        "Installed-Size": sum(path.lstat().st_size for path in files_in(tree)) // 1024,
        "Depends": f"libc6 (>= 2.{glibc_needed(tree)})",
        "Recommends": "git",
        "Suggests": "python3 (>= 3.10)",
        "Description": f"{SUMMARY}\n Checks source, watches programs, and ports to HIP.",
    }
    path = folder / f"gpuguard_{VERSION}_{architecture}.deb"
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        lay_out_for_debian(tree, root / "usr")
        (root / "DEBIAN").mkdir()
        (root / "DEBIAN/control").write_text("".join(f"{k}: {v}\n" for k, v in control.items()))
        (root / "DEBIAN/triggers").write_text("activate-noawait ldconfig\n")
        command = ["dpkg-deb", "--root-owner-group", "-Zgzip", "--build", str(root), str(path)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, help="what `make dist` writes")
    parser.add_argument("folder", type=Path, help="where the packages go")
    arguments = parser.parse_args()
    os.umask(0o022)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    print(write_wheel(arguments.tree, arguments.folder))
    print(write_tarball(arguments.tree, arguments.folder))
    if shutil.which("dpkg-deb"):
        print(write_deb(arguments.tree, arguments.folder))
    else:
        print("Left out: the Debian package (no dpkg-deb)")


if __name__ == "__main__":
    main()
