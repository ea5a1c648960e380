"""Time between requests is no idle time, and time inside one is. Clocks are the programs' own."""

import json
import random
import re
import struct
import sys
from pathlib import Path
from statistics import median

import pytest
from made_up import BLOCKED, LOCKED, MODEL, NODE, OPTIMIZER, RUNS
from made_up_job import Job
from pytest import approx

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
    # The client rests for twice as long as a request takes. A loaded machine blurs both, and may
    # hold one request up in the framework, where the program's own clock does not run.
    own_us = 1e6 * median(map(float, watched.stdout.split()[1:]))
    assert summary["steps"] in (7, 8)
    assert phases["between requests"] > 6 * 40e3
    assert 0.5 * own_us < summary["step_p50_us"] < own_us + 40e3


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
    free_threaded = str(python).endswith("t/bin/python")
    if "event_loop" in scenario and free_threaded:
        pytest.skip("a free-threaded build has no list in which to find suspended coroutines")
    watched = watch(python, SERVERS, scenario)
    if not free_threaded:
        check(watched, scenario, line_of(scenario))
        return
    # Its locks yield the core, so on a loaded machine they take longer than the marked wait.
    findings = watched.report["findings"]
    found = {(Path(f["path"]).name, f["line"], f["rule"], f["severity"]) for f in findings}
    assert line_of(scenario) <= found and watched.summary["steps"] in (7, 8)
    assert "between requests" in [phase["name"] for phase in watched.summary["phases"]]


CENSUS, LISTENS, FEEDS_LAST = 112, 1, 4 | 8
HANDLER, QUEUE = "werkzeug/serving.py:run_wsgi", "2 queue.py:get threading.py:wait"


def census(program, *threads):
    """From now on, the threads are as given: each a stack, a state and flags."""
    entries = b""
    for stack, state, flags in [("selectors.py:select", BLOCKED, LISTENS), *threads]:
        node = 0
        for frame in program.frames(stack):
            fields = struct.pack("IIII", node, 1, 0, 0) + frame
            node = program.intern(NODE, fields, lambda _, fields=fields: fields)
        entries += struct.pack("IHH", node, state, flags)
    now_ns = int(program.now * 1e3)
    program.record(CENSUS, struct.pack("QQ", now_ns + 1000, now_ns - 1000) + entries)


def serve(program, pauses_us, tokens=0, code=MODEL, with_request=True):
    """A handler waits for 3 ms at line 9. Then a worker has the GPU work for 5 ms, and decodes."""
    for pause_us in pauses_us:
        request = [(f"{HANDLER} 9", BLOCKED, 0)] * with_request
        census(program, (QUEUE, LOCKED, FEEDS_LAST), *request)
        program.host(QUEUE, 3000, LOCKED)
        request = [(f"{HANDLER} 11 threading.py:wait", LOCKED, 0)] * with_request
        census(program, ("6", RUNS, FEEDS_LAST), *request)
        program.launch(f"6 {code}", 5000, "prompt")
        for _ in range(tokens):
            program.launch(f"4 {code}", 1000)
            program.read_back(5)
        program.read_back(7)
        census(program, (QUEUE, LOCKED, FEEDS_LAST))
        program.now = program.next_sample = program.now + pause_us
    return program


@pytest.mark.parametrize("options", [[], ["--stretch-kb", "8"]])
def test_the_time_between_requests_is_a_phase_of_its_own(program, analyse, options):
    choose = random.Random(1).choice
    pauses_us = [choose([200, 5e3, 1e6, 3600e6]) for _ in range(200)]
    ledger = analyse(serve(program, pauses_us), "--max-idle", "40", *options)
    assert (ledger["steps"], ledger["step_us"]) == (200, approx(8020, rel=0.01))
    assert ledger["step_p99_us"] == approx(8020, rel=0.05)
    assert ledger["rows"]["input-wait", 9] == approx(3000, rel=0.03)
    assert ledger["max_idle"]["percent"] == approx(37.6, abs=1) and ledger["max_idle"]["met"]
    assert ledger["predicted_step_us"] == approx(5000, rel=0.03)
    phases = {phase["name"]: phase["us"] for phase in ledger["phases"]}
    assert phases["between requests"] == approx(sum(pauses_us[:-1]), rel=1e-4)


@pytest.mark.parametrize("in_a_collective", [True, False])
def test_the_other_ranks_of_a_server_are_not_idle_between_requests(
    gpuguard, program, tmp_path, in_a_collective
):
    job = Job(program.script, 3)
    server, *others = job.ranks
    for pause_us in random.Random(1).choices([5e3, 1e5, 1e6], k=30):
        census(server, (f"{HANDLER} 6", RUNS, FEEDS_LAST))
        for rank in () if in_a_collective else others:
            rank.host(QUEUE, max(server.now - rank.now, 1), LOCKED)
        job.broadcast(2, 50)
        for rank in job.ranks:
            rank.launch(f"{HANDLER} 4" if rank is server else 4, 5000)
        job.all_reduce(5, 1000)
        for rank in job.ranks:
            rank.read_back(7)
        census(server, (QUEUE, LOCKED, FEEDS_LAST))
        server.now = server.next_sample = server.now + pause_us
    done = gpuguard("report", "--format=json", "--max-idle=10", *job.save(tmp_path / "job"))
    report = json.loads(done.stdout)
    summary = report["summary"]
    assert "straggler" not in [finding["rule"] for finding in report["findings"]]
    assert (summary["rank"], summary["max_idle"]["met"]) == (0, True)
    assert [row["step_us"] for row in summary["ranks"]] == approx([6050] * 3, rel=0.05)
    assert all(row["wait_us"] + row["idle_us"] < 300 for row in summary["ranks"])


def test_the_pause_before_the_first_census_is_between_requests(program, analyse):
    for _ in range(3):
        program.launch(f"6 {MODEL}", 8000, "prompt")
        program.read_back(7)
        program.host(QUEUE, 9000, LOCKED)
    census(program, (QUEUE, LOCKED, FEEDS_LAST))
    ledger = analyse(serve(program, [9000] * 20))
    assert (
        ledger["step_p99_us"] == approx(8020, rel=0.1) and ("input-wait", 2) not in ledger["rows"]
    )


def test_the_page_draws_a_request_without_the_pause_before_it(program, analyse, tmp_path):
    analyse(serve(program, [1e6] * 20), "--html", "run.html")
    lengths = re.findall(
        r"length\W+(?:quot;:)?([\d.]+)\W+(?:quot;)?ahead", (tmp_path / "run.html").read_text()
    )
    assert sorted(map(float, lengths)) == approx([5000, 8020], rel=0.01)


def test_a_decode_step_gets_its_share_of_the_request(program, analyse):
    ledger = analyse(serve(program, [1e5] * 20, tokens=40), "--step", "train.py:3")
    assert ledger["steps"] == 800
    assert ledger["step_us"] == approx(1000 + 8000 / 40, rel=0.04)
    assert ledger["rows"]["input-wait", 9] == approx(3000 / 40, rel=0.1)


@pytest.mark.parametrize("code", [MODEL, OPTIMIZER])
def test_work_that_comes_without_requests_is_no_server_s(program, analyse, code):
    serve(program, [0] * 100, code=code, with_request=False)
    ledger = analyse(serve(program, [0] * 5, code=code))
    assert ledger["rows"]["input-wait", 2] == approx(3000, rel=0.03)
    assert "between requests" not in [phase["name"] for phase in ledger["phases"]]


def test_a_damaged_census_ends_the_log(program, analyse):
    serve(program, [1000] * 20)
    program.record(CENSUS, struct.pack("QQIHH", 0, 0, 1 << 20, RUNS, 0))
    ledger = analyse(serve(program, [1000] * 20))
    assert ledger["partial"] and ledger["steps"] == 20


def test_a_window_that_ends_without_a_request(program, analyse, tmp_path):
    serve(program, [50_000] * 10)
    program.host(QUEUE, 500_000, LOCKED)
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/settings").write_text(f"\nuntil-ns={int(program.now - 10_000) * 1000}\n")
    summary = analyse(program)
    phases = {phase["name"]: phase["us"] for phase in summary["phases"]}
    assert summary["window"] and "other loops" not in phases
    assert phases["between requests"] > 900_000
