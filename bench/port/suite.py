#!/usr/bin/env python3
"""Ports and verifies programs drawn at random from a folder that holds one in each NAME-cuda/.

Sources, flags and arguments are those of `make -n run`. The arguments are meant for a GPU, so each
whole number is capped, and the last is set to 1: it usually counts repetitions. If the original
fails with those, they are tried again with a higher cap. A compile_commands.json is written into
the folder, so give it a copy.
"""

import argparse
import json
import random
import re
import shlex
import subprocess
from collections import Counter
from itertools import takewhile
from pathlib import Path
from typing import Any

CAPS = (64, 256)
WRONG = ("mismatch", "crashed", "hung")


def read_build(program: Path) -> tuple[list[dict[str, Any]], list[str]]:
    """The compile commands, and the arguments of the first run."""
    done = subprocess.run(["make", "-nk", "run"], cwd=program, capture_output=True, text=True)
    lines = done.stdout.replace("\\\n", " ").splitlines()
    entries = [
        {"directory": str(program), "file": word, "command": line}
        for line in lines
        for word in line.split()
        if re.search(r"\.(cu|cpp|cc|c)$", word) and (program / word).is_file()
    ]
    run = next((line.strip() for line in lines if line.strip().startswith("./")), "./main")
    words = shlex.shlex(run, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    return entries, list(takewhile(lambda word: not re.fullmatch("[|<>;&]+", word), words))[1:]


def capped(arguments: list[str], cap: int) -> str:
    words = [str(min(int(word), cap)) if word.isdigit() else word for word in arguments]
    if words and words[-1].isdigit() and (len(words) > 1 or cap == CAPS[0]):
        words[-1] = "1"
    return shlex.join(words)


def measure(program: Path, options: argparse.Namespace) -> tuple[bool, str, bool, str]:
    """Whether it compiles, its status, whether a warning is left, and the reason."""
    entries, arguments = read_build(program)
    (program.parent / "compile_commands.json").write_text(json.dumps(entries))
    units = {(program / entry["file"]).resolve() for entry in entries}
    command = [str(options.gpuguard.resolve()), "port", ".", *map(str, sorted(units))]
    command += ["--verify", "--no-optimize", "-j", "1", "--format", "json"]
    command += ["--timeout", options.timeout]
    result, compiled = (False, "refused", True, ""), None
    for words in dict.fromkeys(capped(arguments, cap) for cap in CAPS):
        flags = ["--args", words, "--hipcc", options.hipcc if compiled is None else ""]
        done = subprocess.run([*command, *flags], cwd=program, capture_output=True, text=True)
        if not done.stdout:
            return False, "refused", True, done.stderr.strip()
        report = json.loads(done.stdout)
        files = report["summary"]["files"]
        files = [f for f in files if (program / f["path"]).resolve() in units] or files
        if compiled is None:
            compiled = all(file["compiled"] for file in files)
        main = min(files, key=lambda f: (f["status"] != "not-compiled", "runs" not in f))
        # A second try does not compile for AMD again.
        status = (
            "verified" if main["status"] == "no-toolchain" and main["matched"] else main["status"]
        )
        warned = any(
            f["severity"] != "note" and f["rule"] != "port-unverified" for f in report["findings"]
        )
        differs = any("copies other bytes" in f["message"] for f in report["findings"])
        result = (
            compiled,
            "other-copies" if differs else status,
            warned,
            f"[{words}] {main['reason']}",
        )
        if status != "original-fails" or "hung" in main["reason"]:
            break
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=16)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--only", nargs="+", help="these names, instead of a draw")
    parser.add_argument("--hipcc", default="hipcc")
    parser.add_argument("--timeout", default="20")
    parser.add_argument("--gpuguard", type=Path, default=Path("build/gpuguard"))
    options = parser.parse_args()
    names = sorted(path.name for path in options.folder.glob("*-cuda"))
    drawn = options.only or random.Random(options.seed).sample(names, options.count)
    counts: Counter[str] = Counter()
    for name in drawn:
        compiled, status, warned, reason = measure((options.folder / name).resolve(), options)
        counts.update(
            {"compiled": compiled, status: 1, "wrong, unwarned": status in WRONG and not warned}
        )
        print(
            name, compiled, status, "warned" if warned else "", reason[:300], sep="\t", flush=True
        )
    print(f"of {len(drawn)}:", ", ".join(f"{key} {count}" for key, count in counts.items()))


if __name__ == "__main__":
    main()
