"""Time between requests is no idle time, and time inside one is. Clocks are the programs' own."""

import sys
from pathlib import Path
from statistics import mean

import pytest

SERVERS = Path(__file__).parent / "clients/servers.py"


def check(watched, scenario, marks):
    summary = watched.summary
    assert summary["exit_status"] == 0, watched.stderr
    largest = max(watched.report["findings"], key=lambda finding: finding["idle_us"])
    assert {(Path(largest["path"]).name, largest["line"], largest["rule"], "note")} == marks
    phases = {phase["name"]: phase["us"] for phase in summary["phases"]}
    if scenario.startswith("training"):
        assert "between requests" not in phases
        return
    # The client rests for twice as long as a request takes, and a loaded machine blurs both.
    own_us = 1e6 * mean(map(float, watched.stdout.split()[1:]))
    assert summary["steps"] in (7, 8)
    assert phases["between requests"] > 6 * 40e3
    assert 0.5 * own_us < summary["step_us"] < own_us + 40e3


@pytest.mark.scenarios("servers.py")
def test_servers_and_their_lookalikes(watch, scenario, marks):
    if scenario.startswith("with_"):
        pytest.importorskip(scenario.removeprefix("with_"))
    check(watch(sys.executable, SERVERS, scenario), scenario, marks)


def line_of(scenario):
    lines = SERVERS.read_text().splitlines()
    start = lines.index(f"def {scenario}():  # scenario")
    line = next(n for n in range(start, len(lines)) if "# note:" in lines[n])
    return {(SERVERS.name, line + 1, "input-wait", "note")}


@pytest.mark.parametrize("scenario", ["worker_behind_a_queue", "bare_event_loop"])
def test_each_python_shows_its_threads_and_coroutines(watch, python, scenario):
    if "event_loop" in scenario and str(python).endswith("t/bin/python"):
        pytest.skip("a free-threaded build has no list in which to find suspended coroutines")
    check(watch(python, SERVERS, scenario), scenario, line_of(scenario))
