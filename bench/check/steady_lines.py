"""Run a program of bench/ledger, and write which Python lines ran in most of its steps.

Usage: steady_lines.py OUT.json PROGRAM. The file also lists the source files that were imported.
"""

import collections
import json
import runpy
import sys
from pathlib import Path
from types import CodeType
from typing import Any


def main() -> None:
    out, program = Path(sys.argv[1]), Path(sys.argv[2]).resolve()
    sys.argv = [str(program)]
    sys.path.insert(0, str(program.parents[1]))
    turns: Any = __import__("turns")
    monitoring: Any = sys.monitoring  # type: ignore[attr-defined,unused-ignore]
    steps: collections.Counter[tuple[str, int]] = collections.Counter()
    this_step: set[tuple[str, int]] = set()

    def on_line(code: CodeType, line: int) -> object:
        this_step.add((code.co_filename, line))
        return monitoring.DISABLE

    def tick(turn: Any) -> None:
        monitoring.set_events(monitoring.COVERAGE_ID, 0)
        plain_tick(turn)
        steps.update(this_step)
        this_step.clear()
        if turn.done == turn.steps:
            lines = [place for place, count in steps.items() if 2 * count >= turn.timed]
            files = [
                vars(module).get("__file__") for module in list(sys.modules.values()) if module
            ]
            out.write_text(json.dumps({"lines": lines, "files": [f for f in files if f]}))
        elif turn.done >= turns.WARM_UP:
            monitoring.restart_events()
            monitoring.set_events(monitoring.COVERAGE_ID, monitoring.events.LINE)

    monitoring.use_tool_id(monitoring.COVERAGE_ID, "steady lines")
    monitoring.register_callback(monitoring.COVERAGE_ID, monitoring.events.LINE, on_line)
    plain_tick, turns.Turn.tick = turns.Turn.tick, tick
    runpy.run_path(str(program), run_name="__main__")


if __name__ == "__main__":
    main()
