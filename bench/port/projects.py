#!/usr/bin/env python3
"""Ports whole projects and compiles each .cu file for AMD, or builds them, beside hipify-perl.

projects.tsv names the checkouts behind the published figures, each one's own build command, and
the flags that its files need with any compiler. A file that includes a header which is not
installed, and which is none of CUDA's, is counted apart.
"""

import argparse
import csv
import hashlib
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)', re.M)
MISSING = re.compile(r"'(?!cu|nv|nccl|cooperative|device_|mma)([^']+)' file not found")
INCLUDE_FOLDERS = (".", "src", "include", "common", "third_party/glm")
SUFFIXES = {".cu", ".cuh", ".h", ".hpp", ".cpp", ".cc", ".c"}


def first_error(command: list[str], folder: Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    error = re.search(r"([^/\s]*: (fatal )?)?error: .*", done.stderr)
    return "" if done.returncode == 0 else error[0] if error else done.stderr[-200:] or "failed"


def missing_library(error: str) -> bool:
    return bool(MISSING.search(error))


def closure(source: Path, folders: list[Path]) -> list[Path]:
    files = [source]
    for file in files:
        for name in INCLUDE.findall(file.read_text(errors="replace")):
            places = (folder / name for folder in [file.parent, *folders])
            found = next(filter(Path.is_file, places), None)
            if found and found.resolve() not in files:
                files.append(found.resolve())
    return files


def cached_error(command: list[str], folder: Path, inputs: list[Path], cache: Path) -> str:
    """Compiles again only if the command or one of the files has changed."""
    digest = hashlib.sha256(b"".join([shlex.join(command).encode(), *map(Path.read_bytes, inputs)]))
    kept = cache / digest.hexdigest()
    if not kept.exists():
        cache.mkdir(exist_ok=True)
        kept.write_text(first_error(command, folder))
    return kept.read_text()


def row_of(project: Path) -> dict[str, str]:
    with Path(__file__).with_name("projects.tsv").open() as table:
        rows = csv.DictReader(table, delimiter="\t", restval="")
        return next((row for row in rows if Path(row["repository"]).name == project.name), {})


def build(project: Path, options: argparse.Namespace) -> None:
    out = options.work.resolve() / "built" / project.name
    shutil.rmtree(out, ignore_errors=True)
    port(options.gpuguard.resolve(), project, out)
    command = row_of(project)["build"]
    error = first_error(["sh", "-c", f"({command}) >&2"], out)
    print(f"{project.name}: `{command}`", f"fails: {error}" if error else "builds it", flush=True)


def port(gpuguard: Path, project: Path, out: Path) -> set[Path]:
    """Returns the files in which an error is left."""
    command = [str(gpuguard), "port", ".", "--out", str(out), "--no-optimize", "--format", "json"]
    report = json.loads(subprocess.run(command, cwd=project, capture_output=True).stdout)
    return {project / f["path"] for f in report["findings"] if f["severity"] == "error"}


def hipify(script: Path, project: Path, out: Path) -> None:
    shutil.copytree(project, out, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    files = [str(path) for path in out.rglob("*") if path.suffix in SUFFIXES]
    command = ["perl", str(script), "-inplace", "-quiet-warnings", *files]
    subprocess.run(command, check=True, capture_output=True)


def measure(tool: str, project: Path, options: argparse.Namespace) -> None:
    out = options.work.resolve() / tool / project.name
    shutil.rmtree(out, ignore_errors=True)
    flagged = port(options.gpuguard.resolve(), project, out) if tool == "gpuguard" else set()
    if tool == "hipify":
        hipify(options.hipify, project, out)
    folders = [project / name for name in INCLUDE_FOLDERS if (project / name).is_dir()]
    sources = sorted(project.rglob("*.cu"))
    closures = {source: closure(source, folders) for source in sources}
    command = [*shlex.split(options.compiler), "-c", "-o", "/dev/null", "-ferror-limit=1"]
    command += [f"-I{folder.relative_to(project)}" for folder in folders]
    command += shlex.split(row_of(project).get("flags", ""))
    compiled = apart = unexplained = 0
    for source in sources:
        name = source.relative_to(project)
        inputs = closure(out / name, [out / folder.relative_to(project) for folder in folders])
        error = cached_error([*command, str(name)], out, inputs, options.work / "cache")
        explained = bool(flagged.intersection(closures[source]))
        kind = "apart" if missing_library(error) else "has a finding" if explained else "NO FINDING"
        compiled += not error
        apart += bool(error) and kind == "apart"
        unexplained += bool(error) and kind == "NO FINDING"
        if error:
            print(" ", name, kind if tool == "gpuguard" else "", error, sep="\t", flush=True)
    result = f"{tool}, {project.name}: {compiled} of {len(sources)} compile, {apart} apart"
    print(
        result + (f", {unexplained} fail with no finding" if tool == "gpuguard" else ""), flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("projects", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True, help="for the ports")
    parser.add_argument("--compiler", default="hipcc --offload-arch=gfx90a -std=c++17")
    parser.add_argument("--gpuguard", type=Path, default=Path("build/gpuguard"))
    parser.add_argument("--hipify", type=Path, help="measure this hipify-perl instead")
    parser.add_argument("--build", action="store_true", help="with the hipcc on the PATH, instead")
    options = parser.parse_args()
    for project in options.projects:
        if options.build:
            build(project.resolve(), options)
        else:
            measure("hipify" if options.hipify else "gpuguard", project.resolve(), options)


if __name__ == "__main__":
    main()
