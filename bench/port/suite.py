#!/usr/bin/env python3
"""Ports and verifies programs drawn at random from a folder that holds one in each NAME-cuda/.

Sources, flags and arguments are those of `make -n run`. The arguments are meant for a GPU, so
counts of repetitions become 1 and other whole numbers are capped. The cap goes down while the
original is too slow, and up while it fails. A compile_commands.json is written into the folder, so
give it a copy.
"""

import argparse
import json
import random
import re
import shlex
import shutil
import subprocess
import tempfile
from collections import Counter
from itertools import takewhile
from pathlib import Path
from typing import Any

from projects import SUFFIXES, first_error, missing_library

FIRST_CAP, LOWER_CAPS, HIGHER_CAPS = 256, (32, 4), (2048, 1 << 16, 1 << 62)
REPEATS = r"(?i)repe|iter|itmax|loop|steps|runs|passes|times|trials|rounds|reps"
OWN_CHECK_FAILS = r"\bFAIL|(?i:\bmismatch|(test|verification|validation|check)\w* failed)"
WRONG = ("mismatch", "crashed", "hung")
SLOW, REFUSES = ("too-slow", "sampled"), ("original-fails", "own-check-fails", "no-output")
Entry = dict[str, Any]


def read_build(program: Path) -> tuple[list[Entry], list[str]]:
    """The compile commands, and the arguments of the first run."""
    done = subprocess.run(
        ["make", "-nk", "all", "run"], cwd=program, capture_output=True, text=True
    )
    if not re.search(r"\.(cu|cpp)\b", done.stdout):
        done = subprocess.run(["make", "-nk"], cwd=program, capture_output=True, text=True)
    lines = done.stdout.replace("\\\n", " ").splitlines()
    entries, folder = [], program
    for line in lines:
        if entered := re.search(r"Entering directory '(.*)'", line):
            folder = Path(entered[1])
        entries += [
            {"directory": str(folder), "file": str((folder / word).resolve()), "command": line}
            for word in line.split()
            if re.search(r"\.(cu|cpp|cc|c)$", word) and (folder / word).is_file()
        ]
    runs = [m[1] for line in lines if (m := re.match(r"\s*(?:\w+=\S+ +)*(\./.*)", line))]
    run = next((run for run in runs if re.match(r"\./main\b(?!-)", run)), [*runs, "./main"][0])
    words = shlex.shlex(run, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    arguments = list(takewhile(lambda word: not re.fullmatch("[|<>;&]+", word), words))[1:]
    # The programs run in a copy of their own folder.
    return entries, [str(program / w) if w.startswith("../") else w for w in arguments]


def repetitions(arguments: list[str], entries: list[Entry]) -> set[int]:
    """Which arguments count repetitions, by the name of their option or variable."""
    text = "".join(Path(entry["file"]).read_text(errors="replace") for entry in entries)
    assigned = re.findall(r"(\w+)\s*=[^;=]*argv\s*\[(\d+)\]", text)
    places = {int(place) - 1 for name, place in assigned if re.search(REPEATS, name)}
    for place, word in enumerate(arguments):
        if word.startswith("-") and re.search(REPEATS, word):
            places.add(place + ("=" not in word))
    return places


def capped(arguments: list[str], repeats: set[int], cap: int) -> str:
    words = []
    for place, word in enumerate(arguments):
        number = re.fullmatch(r"(-[-\w]+=)?(\d+)", word)
        most = 1 if place in repeats else cap
        words.append(f"{number[1] or ''}{min(int(number[2]), most)}" if number else word)
    return shlex.join(words)


def port(program: Path, units: set[str], flags: list[str], options: argparse.Namespace) -> Entry:
    text = "".join(Path(unit).read_text(errors="replace") for unit in units)
    named = {program / name for name in re.findall(r'"(\.\./[\w+/-]+/[\w.-]+)"', text)}
    data = {str(p.resolve().parent) for p in named if p.is_file() and p.suffix not in SUFFIXES}
    command = [str(options.gpuguard.resolve()), "port", ".", *sorted(units | data), *flags]
    command += ["--verify", "--no-optimize", "-j", "1", "--format", "json"]
    done = subprocess.run(command, cwd=program, capture_output=True, text=True)
    if not done.stdout:
        return {"compiled": False, "status": "refused", "warned": True, "reason": done.stderr}
    report = json.loads(done.stdout)
    files = report["summary"]["files"]
    files = [f for f in files if str((program / f["path"]).resolve()) in units] or files
    main = min(files, key=lambda f: ("runs" not in f, not f["matched"], "part_of" in f))
    left = [f for f in report["findings"] if f["severity"] != "note"]
    status = "verified" if main["status"] == "no-toolchain" and main["matched"] else main["status"]
    if status == "verified" and any("give other bytes" in f["message"] for f in left):
        status = "other-bytes"
    elif status == "verified" and re.search(OWN_CHECK_FAILS, main["stdout"]):
        status = "own-check-fails"
    elif status == "original-fails" and "time limit" in main["reason"]:
        status = "too-slow"
    return {
        "compiled": all(file["compiled"] for file in files),
        "error": next((f["reason"] for f in files if f["status"] == "not-compiled"), ""),
        "status": status,
        "warned": any(f["rule"] != "port-unverified" for f in left),
        "reason": main["reason"],
    }


def measure(program: Path, options: argparse.Namespace) -> Entry:
    entries, arguments = read_build(program)
    (program.parent / "compile_commands.json").write_text(json.dumps(entries))
    units, repeats = {entry["file"] for entry in entries}, repetitions(arguments, entries)
    tried: dict[str, Entry] = {}

    def attempt(cap: int) -> Entry:
        words = capped(arguments, repeats, cap)
        if words not in tried:
            hipcc = "" if tried else options.hipcc  # only the first try compiles for AMD
            flags = ["--args", words, "--hipcc", hipcc, "--timeout", options.timeout]
            tried[words] = {**port(program, units, flags, options), "arguments": words}
        return tried[words]

    first = result = attempt(FIRST_CAP)
    slow = first["status"] in SLOW
    for cap in LOWER_CAPS if slow else HIGHER_CAPS:
        if result["status"] in (SLOW if slow else REFUSES):
            result = attempt(cap)
    if first["status"] == "sampled" and result["status"] in (*REFUSES, "too-slow"):
        result = first
    return {**result, "compiled": first["compiled"], "error": first.get("error", "")}


def hipify_error(program: Path, options: argparse.Namespace) -> str:
    """hipify-perl gets the program's folder and those that it names, and the same flags."""
    entries, _ = read_build(program)
    texts = [entry["command"] for entry in entries]
    texts += [p.read_text(errors="replace") for p in program.rglob("*") if p.suffix in SUFFIXES]
    names = {program.name, *re.findall(r"\.\./([\w+-]+)", " ".join(texts))}
    with tempfile.TemporaryDirectory() as scratch:
        for name in filter(lambda name: (program.parent / name).is_dir(), names):
            shutil.copytree(program.parent / name, Path(scratch, name), symlinks=True)
        files = [str(path) for path in Path(scratch).rglob("*") if path.suffix in SUFFIXES]
        subprocess.run(
            ["perl", options.hipify, "-inplace", "-quiet-warnings", *files], capture_output=True
        )
        for entry in entries:
            moved = {k: v.replace(str(program.parent), scratch) for k, v in entry.items()}
            flags = [w for w in shlex.split(moved["command"]) if re.match(r"-[ID].|-std=c..2", w)]
            language = (
                "-x c -D__HIP_PLATFORM_AMD__"
                if moved["file"].endswith(".c")
                else "-x hip -std=c++17"
            )
            command = shlex.split(
                f"{options.hipcc} --offload-arch=gfx90a -O2 {language} -o /dev/null"
            )
            if error := first_error(
                [*command, *flags, "-c", moved["file"]], Path(moved["directory"])
            ):
                return error
    return "" if entries else "no sources"


def draw(folder: Path, seeds: list[int], count: int) -> list[str]:
    """Each seed draws from what those before it left."""
    names, drawn = sorted(path.name for path in folder.glob("*-cuda")), []
    for seed in seeds:
        drawn = random.Random(seed).sample(names, count)
        names = [name for name in names if name not in drawn]
    return drawn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--results", type=Path, required=True, help="what is there is not redone")
    parser.add_argument("--seeds", type=int, nargs="+", default=[16, 17], help="the last is run")
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--only", nargs="+", help="these names, instead of a draw")
    parser.add_argument("--hipcc", default="hipcc")
    parser.add_argument("--timeout", default="20")
    parser.add_argument("--gpuguard", type=Path, default=Path("build/gpuguard"))
    parser.add_argument("--hipify", help="measure this hipify-perl instead")
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    drawn = options.only or draw(options.folder, options.seeds, options.count)
    counts: Counter[str] = Counter()
    for name in drawn:
        kept, program = options.results / f"{name}.json", (options.folder / name).resolve()
        if not kept.exists() and options.hipify:
            error = hipify_error(program, options)
            kept.write_text(json.dumps({"compiled": not error, "error": error}))
        elif not kept.exists():
            kept.write_text(json.dumps(measure(program, options)))
        result = json.loads(kept.read_text())
        status = result.get("status", "not run")
        counts.update({"compiled": result["compiled"], status: 1})
        counts["lacks a library"] += missing_library(result.get("error", ""))
        counts["wrong, unwarned"] += status in WRONG and not result["warned"]
        details = (result.get(key, "")[:250] for key in ("arguments", "reason", "error"))
        print(name, result["compiled"], status, *details, sep="\t", flush=True)
    print(f"of {len(drawn)}:", ", ".join(f"{key} {count}" for key, count in counts.items()))


if __name__ == "__main__":
    main()
