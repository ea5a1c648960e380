"""Makes the table from what measure.py left. Usage: score.py OUT PROGRAM...

The true cost is the bare program's step with its late rank less its step without.
"""

import json
import sys
from pathlib import Path
from typing import Any


def load(path: Path) -> Any:
    return json.loads(path.read_text()) if path.exists() else None


def stragglers(report: Any) -> list[Any]:
    return [finding for finding in report["findings"] if finding["rule"] == "straggler"]


def row(out: Path, source: Path, ranks: str) -> list[str]:
    def result(mode: str, kind: str) -> Any:
        return load(out / f"{source.stem}-{ranks}-{mode}.{kind}.json")

    truth, own = result("truth", "own"), result("slow", "own")
    slow, even = result("slow", "report"), result("even", "report")
    if not (truth and own and slow):
        return ["did not run"]
    lines = source.read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if text.endswith("# late"))
    cost = truth["slow_us"] - truth["even_us"]
    steps, found = slow["summary"]["steps"], stragglers(slow)
    cells = [f"{steps} / {own['steps']:.0f}", f"{truth['slow_us'] / 1e3:.1f}", f"{cost / 1e3:.1f}"]
    if found:
        named = [(f["ranks"], Path(f["path"]).name, f["line"]) for f in found]
        saving = found[0]["saving_us"] / steps
        cells += [
            f"yes, {found[0]['cause']}"
            if named == [([own["late_rank"]], source.name, line)]
            else "no",
            f"{found[0]['idle_us'] / 1e3:.1f}",
            f"{saving / 1e3:.1f} ({saving / cost - 1:+.0%})",
        ]
    else:
        cells += ["no", "", ""]
    return [*cells, "did not run" if not even else "a straggler" if stragglers(even) else "none"]


def main() -> None:
    out = Path(sys.argv[1])
    print(
        "| program | ranks | steps / true | step, ms | true cost | named | waits | saving | even |"
    )
    print("|---" * 9 + "|")
    for source in map(Path, sys.argv[2:]):
        for path in sorted(out.glob(f"{source.stem}-*-slow.own.json")):
            ranks = path.name.split("-")[-2]
            print("|", " | ".join([source.stem, ranks, *row(out, source, ranks)]), "|")


if __name__ == "__main__":
    main()
