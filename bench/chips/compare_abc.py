"""One core of the CPU back end beside Berkeley ABC's simulator, on the same circuits, in CPU time.

ABC gets every advantage: the chips are joined into one network with shared inputs, hashing may
remove gates that still count towards its rate, reading is not timed, nothing is compared with a
label, and its best block size is taken.
"""

import argparse
import re
import resource
import subprocess
import tempfile
from pathlib import Path

GATES, FEATURES = 64, 32
SAMPLES = 1 << 20


def join_chips(folder: Path) -> int:
    chips = sorted(folder.glob("*.blif"))
    inputs = " ".join(f"f[{f}]" for f in range(FEATURES))
    outputs = " ".join(f"c{chip.stem}_out" for chip in chips)
    # &sim wants a sequential circuit, so there is one latch.
    lines = [".model all", f".inputs {inputs}", f".outputs {outputs} q", ".latch f[0] q 0"]
    for chip in chips:
        body = chip.read_text().split(".outputs out\n")[1].removesuffix(".end\n")
        lines.append(re.sub(r" (n\d+|out)\b", rf" c{chip.stem}_\1", body))
    (folder / "all.blif").write_text("\n".join([*lines, ".end\n"]))
    return len(chips)


def abc_seconds(abc: str, folder: Path, simulate: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    script = f"read all.blif; strash; &get; {simulate}"
    printed = subprocess.check_output([abc, "-c", script], cwd=folder, text=True)
    if simulate and "No bug detected after simulating" not in printed:
        raise SystemExit(printed[-2000:])
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench_chips", type=Path)
    parser.add_argument("--abc", default="berkeley-abc")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([args.bench_chips.resolve(), "--blif", folder], check=True)
        chips = join_chips(folder)
        reading = abc_seconds(args.abc, folder, "")
        for words in [16, 64, 256, 2048]:
            simulate = f"&sim -v -W {words} -F {SAMPLES // 32 // words}"
            rate = chips * GATES * SAMPLES / (abc_seconds(args.abc, folder, simulate) - reading)
            print(f"ABC &sim -W {words}, on {chips} of the chips: {rate:.2e}")


if __name__ == "__main__":
    main()
