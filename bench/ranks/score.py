"""Makes the table from what measure.py left. Usage: score.py OUT PROGRAM...

The true cost is the job's own step with late ranks, less its step once none is late.
"""

import json
import sys
from pathlib import Path
from typing import Any


def load(path: Path) -> Any:
    return json.loads(path.read_text()) if path.exists() else None


def stragglers(report: Any) -> list[Any]:
    return [finding for finding in report["findings"] if finding["rule"] == "straggler"]


def row(out: Path, source: Path, ranks: str, mode: str) -> list[str]:
    def result(mode: str, kind: str) -> Any:
        return load(out / f"{source.stem}-{ranks}-{mode}.{kind}.json")

    own, slow, even = result(mode, "own"), result(mode, "report"), result("even", "report")
    if not (own and slow):
        return ["did not run"]
    lines = source.read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if text.endswith("# late"))
    cost = own["slow_us"] - own["even_us"]
    late = list(range(int(ranks))) if mode == "turns" else [own["late_rank"]]
    steps, found = slow["summary"]["steps"], stragglers(slow)
    cells = [f"{steps} / {own['steps']:.0f}", f"{own['slow_us'] / 1e3:.1f}", f"{cost / 1e3:.1f}"]
    if found:
        named = [(f["ranks"], Path(f["path"]).name, f["line"]) for f in found]
        saving = found[0]["saving_us"] / steps
        cells += [
            f"yes, {found[0]['cause']}" if named == [(late, source.name, line)] else "no",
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
        for path in sorted(out.glob(f"{source.stem}-*.own.json")):
            ranks, mode = path.name.removesuffix(".own.json").split("-")[-2:]
            if mode in ("slow", "turns"):
                cells = [source.stem, f"{ranks}, {mode}", *row(out, source, ranks, mode)]
                print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
