"""The table of what measure.py left in OUT.

    python bench/ledger/score.py OUT PROGRAM...

A program's `expect:` mark names the rule of its largest cause, on the statement where it stands.
Without one, the GPU should be busy.
"""

import ast
import json
import re
import sys
from pathlib import Path
from typing import Any

MARK = re.compile(r"expect: ([a-z-]+(?:, [a-z-]+)*)")
COLUMNS = ["steps", "step", "idle", "unexplained", "cause", "saving", "fixed", "overhead"]
Json = dict[str, Any]


def lines_of(source: Path, line: int) -> range:
    """The lines of the simple statement that ends there."""
    nodes = ast.walk(ast.parse(source.read_text())) if source.suffix == ".py" else []
    ending = [n for n in nodes if isinstance(n, ast.stmt) and n.end_lineno == line]
    return range(max((node.lineno for node in ending), default=line), line + 1)


def is_marked(source: Path, finding: Json) -> bool:
    return Path(finding["path"]).name == source.name and any(
        finding["rule"] in mark[1].split(", ") and finding["line"] in lines_of(source, number)
        for number, line in enumerate(source.read_text().splitlines(), 1)
        if (mark := MARK.search(line))
    )


def saving(source: Path, own: Json, report: Json, top: Json) -> tuple[str, bool]:
    """A graph takes all the launches. Another fix is of one line's, or of one rule's lines."""
    summary, step = report["summary"], own["bare"]["step_us"]
    whole = sum(f["saving_us"] for f in report["findings"] if f["rule"] == top["rule"])
    if top["rule"] == "launch-bound":
        as_graph = "CUDA graph" in source.read_text().partition("\n")[0]
        whole = summary["saving_us"] if as_graph else top["saving_us"]
    predicted = whole / summary["steps"] / summary["step_us"]
    measured = 1 - own["fixed"]["step_us"] / step
    return f"{predicted:.0%} / {measured:.0%}", abs(predicted - measured) <= max(measured / 4, 0.03)


def score(source: Path, own: Json, report: Json) -> dict[str, tuple[str, bool]]:
    summary, watched, bare = report["summary"], own["watched"], own["bare"]
    step, steps = summary["step_us"], summary["steps"]
    idle, unexplained = summary["gpu_idle_us"] / step, summary["unexplained_idle_us"] / step
    overhead = watched["step_us"] / bare["step_us"]
    cells = {
        "steps": (f"{steps} / {watched['steps']:.0f}", abs(steps / watched["steps"] - 1) <= 0.05),
        "step": (
            f"{step / 1e3:.3g} / {watched['step_us'] / 1e3:.3g}",
            abs(step / watched["step_us"] - 1) <= 0.05,
        ),
        "unexplained": (f"{unexplained:.0%}", unexplained <= 0.1),
        "cause": ("busy", idle <= 0.1),
        "overhead": (
            f"{overhead:.2f}",
            overhead <= (1.08 if "expect: launch" in source.read_text() else 1.05),
        ),
    }
    if bare.get("busy_us"):
        true_idle = max(1 - bare["busy_us"] / bare["step_us"], 0)
        cells["idle"] = f"{idle:.0%} / {true_idle:.0%}", abs(idle - true_idle) <= 0.1
    if MARK.search(source.read_text()) or idle > 0.1:
        top = max(report["findings"], key=lambda f: f["idle_us"], default=None)
        cells["cause"] = (top["rule"], is_marked(source, top)) if top else ("none", False)
        if top and own.get("fixed"):
            cells["saving"] = saving(source, own, report, top)
            before, after = bare["step_us"] / 1e3, own["fixed"]["step_us"] / 1e3
            cells["fixed"] = f"{before:.3g} to {after:.3g}", after < before
    return cells


def main() -> None:
    out, *sources = map(Path, sys.argv[1:])
    print(f"| program | {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 1)}")
    rows = []
    for source in sources:
        files = [out / f"{source.stem}.{kind}.json" for kind in ("own", "report")]
        own, report = (json.loads(file.read_text()) if file.exists() else {} for file in files)
        if not (own.get("bare") and own.get("watched") and report):
            print(f"| `{source.stem}` | did not finish |")
            continue
        rows.append(score(source, own, report))
        cells = (rows[-1].get(column, ("", True)) for column in COLUMNS)
        print(f"| `{source.stem}` | {' | '.join(t if met else f'**{t}**' for t, met in cells)} |")
    met = [[row[column][1] for row in rows if column in row] for column in COLUMNS]
    print(f"| within target | {' | '.join(f'{sum(one)} of {len(one)}' for one in met)} |")


if __name__ == "__main__":
    main()
