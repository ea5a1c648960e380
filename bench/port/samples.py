#!/usr/bin/env python3
"""Ports a checkout of NVIDIA/cuda-samples, and compiles each .cu file for AMD.

A file is left out of the main count if it, or a header of its sample that it includes, uses
something that HIP lacks. That is decided from the source, before anything is compiled. With
--hipify, the same files are also translated by hipify-perl and compiled in the same way.
"""

import argparse
import hashlib
import json
import re
import shlex
import shutil
import subprocess
from collections import Counter
from pathlib import Path

LACKING_RULES = {"port-unsupported", "wave-ptx", "wave-tensor-core"}
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)', re.M)


def include_folders(root: Path, source: Path) -> list[Path]:
    """The folders that the samples' CMake files put on the include path."""
    sample = root.joinpath(*source.relative_to(root).parts[:3])
    return [source.parent, sample, sample / "inc", root / "Common"]


def closure(root: Path, source: Path) -> list[Path]:
    files = [source]
    for file in files:
        for name in INCLUDE.findall(file.read_text(errors="replace")):
            places = [file.parent, *include_folders(root, source)]
            found = next((p / name for p in places if (p / name).is_file()), None)
            if found and found.resolve() not in files:
                files.append(found.resolve())
    return files


class Compiler:
    """Compiles for the device and for the host, and remembers results by content."""

    def __init__(self, command: str, arch: str, work: Path) -> None:
        flags = ["-x", "hip", "-std=c++17", "-O1", "-w", f"--offload-arch={arch}"]
        self.command = shlex.split(command) + flags
        self.cache = work / ("cache-" + hashlib.sha1(str(self.command).encode()).hexdigest()[:8])
        self.cache.mkdir(exist_ok=True)
        header = self.cache / "runtime.h"
        for side in ("device", "host"):
            if not (self.cache / f"{side}.pch").exists():
                if not header.exists():
                    header.write_text("#include <hip/hip_runtime.h>\n")
                emit = [
                    "-Xclang",
                    "-emit-pch",
                    "-Xclang",
                    "-o",
                    "-Xclang",
                    f"{self.cache}/{side}.pch",
                ]
                only = [f"--cuda-{side}-only", "-fsyntax-only"]
                subprocess.run([*self.command, *only, *emit, str(header)], check=True)

    def first_error(self, root: Path, source: Path) -> str:
        content = b"".join(file.read_bytes() for file in closure(root, source))
        remembered = self.cache / hashlib.sha1(content).hexdigest()
        if not remembered.exists():
            remembered.write_text(
                self.compile(root, source, "device") or self.compile(root, source, "host")
            )
        return remembered.read_text()

    def compile(self, root: Path, source: Path, side: str) -> str:
        command = [*self.command, f"--cuda-{side}-only", "-c", "-o", "/dev/null", "-ferror-limit=1"]
        command += [f"-I{folder}" for folder in include_folders(root, source)]
        if "hip/hip_runtime.h" in source.read_text(errors="replace"):
            command += ["-Xclang", "-include-pch", "-Xclang", f"{self.cache}/{side}.pch"]
        done = subprocess.run(
            [*command, str(source)], capture_output=True, text=True, errors="replace"
        )
        error = re.search(r"([^/\s]*: (fatal )?)?error: .*", done.stderr)
        return "" if done.returncode == 0 else error[0] if error else done.stderr[:200] or "failed"


def port(gpuguard: Path, samples: Path, out: Path) -> dict[Path, str]:
    """Returns what HIP lacks, for each file that uses such a thing."""
    shutil.rmtree(out, ignore_errors=True)
    command = [str(gpuguard), "port", "Samples", "Common", "--out", str(out), "--format", "json"]
    done = subprocess.run([*command, "--no-optimize"], cwd=samples, capture_output=True, text=True)
    lacking: dict[Path, str] = {}
    for finding in json.loads(done.stdout)["findings"]:
        if finding["rule"] in LACKING_RULES and finding["severity"] == "error":
            lacking.setdefault(samples / finding["path"], finding.get("name", finding["rule"]))
    return lacking


def hipify(script: Path, samples: Path, sources: list[Path], out: Path) -> None:
    if out.exists():
        return
    files = sorted({file for source in sources for file in closure(samples, source)})
    copies = [out / file.relative_to(samples) for file in files]
    for file, copy in zip(files, copies, strict=True):
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    command = ["perl", str(script), "-inplace", "-quiet-warnings", *map(str, copies)]
    subprocess.run(command, check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("samples", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="for the ports and the cache")
    parser.add_argument("--compiler", required=True, help="a clang++ command that finds HIP")
    parser.add_argument("--arch", default="gfx90a")
    parser.add_argument("--gpuguard", type=Path, default=Path("build/gpuguard"))
    parser.add_argument("--hipify", type=Path, help="hipify-perl")
    options = parser.parse_args()
    samples, work = options.samples.resolve(), options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    compiler = Compiler(options.compiler, options.arch, work)
    sources = sorted((samples / "Samples").rglob("*.cu"))
    lacking = port(options.gpuguard.resolve(), samples, work / "gpuguard")
    tools = ["gpuguard", "hipify"] if options.hipify else ["gpuguard"]

    for tool in tools:
        if tool == "hipify":
            hipify(options.hipify, samples, sources, work / tool)
        counts: Counter[str] = Counter()
        for source in sources:
            name = source.relative_to(samples)
            own = [file for file in closure(samples, source) if file.parent.name != "Common"]
            lacks = next((lacking[file] for file in own if file in lacking), "")
            error = compiler.first_error(work / tool, work / tool / name)
            counts.update(all=not error, eligible=not lacks, both=not lacks and not error)
            if error:
                print(
                    tool,
                    name,
                    f"HIP lacks {lacks}" if lacks else "FAILS",
                    error,
                    sep="\t",
                    flush=True,
                )
        print(
            f"{tool}: {counts['both']} of {counts['eligible']} that use nothing HIP lacks; "
            f"{counts['all']} of all {len(sources)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
