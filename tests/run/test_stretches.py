"""A log that is folded in many small stretches gives the answers of the whole."""

import itertools
import json
import random
import struct

import made_up
import pytest
from made_up import BLOCKED, LOADER, LOCKED, MODEL, OPTIMIZER, SOURCE
from pytest import approx

SMALL = ["--stretch-kb", "64"]
HOT_BEGIN, HOT_END, CONTENT_RECORD, MEMORY_RECORD, FAILED = 28, 29, 36, 80, 2
made_up.OPS |= {"gg_hot_begin": HOT_BEGIN, "gg_hot_end": HOT_END}
GB = 1 << 30


class Program(made_up.Program):
    def __init__(self, script):
        super().__init__(script)
        self.addresses = itertools.count(1 << 40, 1 << 34)

    def mark(self, name, begins):
        self.call("gg_hot_begin" if begins else "gg_hot_end", 2, 0, handle=self.string(name))

    def allocate(self, line, size, flags=0):
        self.record(MEMORY_RECORD, struct.pack("iIQQ", 0, flags == FAILED, GB, 8 * GB))
        copy = (made_up.DEVICE, 0, next(self.addresses), 0, size)
        self.call("cuMemAlloc", line, 5, copy=copy, flags=flags)

    def step(self, layers=4, us=200, waits=True):
        for _ in range(layers):
            self.launch(f"4 {MODEL}", us, "forward")
        for _ in range(layers):
            self.launch(5, us, "backward")
        self.launch(f"6 {OPTIMIZER}", us, "adam")
        if waits:
            self.read_back(7)


@pytest.fixture
def program(tmp_path):
    (tmp_path / "train.py").write_text(SOURCE)
    return Program(tmp_path / "train.py")


@pytest.fixture
def report(gpuguard, program, tmp_path):
    def run(*options):
        program.save(tmp_path / "logs")
        done = gpuguard("run", "--from-log", "logs", "--format", "json", *options)
        assert done.stdout, done.stderr
        found = json.loads(done.stdout)
        rows = {(f["rule"], f["line"]): f for f in found["findings"]}
        return {**found["summary"], "rows": rows, "status": done.returncode}

    return run


def stalls(summary):
    return {
        key: (f["severity"], f["count"], f["bytes"], f["per_step"], approx(f["blocked_us"]))
        for key, f in summary["rows"].items()
        if "per_step" in f
    }


def assert_same_counts(parts, whole):
    assert stalls(whole) and stalls(parts) == stalls(whole)
    for field in ("steps", "calls", "calls_by_name", "step_loop", "region"):
        assert parts.get(field) == whole.get(field), field


def assert_same_times(parts, whole):
    step = whole["step_us"]
    for field in ("step_us", "step_p50_us", "gpu_idle_us"):
        assert parts[field] == approx(whole[field], abs=0.03 * step), field
    assert parts["predicted_step_us"] == approx(whole["predicted_step_us"], abs=0.1 * step)
    for key in whole["rows"].keys() | parts["rows"].keys():
        idle = [summary["rows"].get(key, {"idle_us": 0})["idle_us"] for summary in (parts, whole)]
        assert idle[0] == approx(idle[1], abs=0.04 * step), key
    charged = sum(f["idle_us"] for f in parts["rows"].values()) + parts["unexplained_idle_us"]
    assert charged == approx(parts["gpu_idle_us"], abs=0.1)
    total = [sum(phase["us"] for phase in summary["phases"]) for summary in (parts, whole)]
    assert total[0] == approx(total[1], rel=0.01)


def generate(program, seed):
    choose = random.Random(seed)
    layers, us = choose.randint(1, 12), choose.choice([5, 50, 400])
    loader_us, waits = choose.choice([0, 0, 3000]), choose.random() < 0.6
    logging, marks = choose.choice([7, 40, 130]), choose.choice([None, None, "step", "loop"])
    for _ in range(choose.randint(0, 30)):
        program.allocate(1, 1 << 20)
    if marks == "loop":
        program.mark("all", True)
    for step in range(choose.randint(400, 700) * (1 + (layers < 3))):
        if marks == "step":
            program.mark("step", True)
        program.host(f"2 {LOADER}", loader_us, LOCKED)
        program.step(layers, us, waits)
        if step % logging == logging - 1:
            program.wait(9)
        if marks == "step":
            program.mark("step", False)
    if marks == "loop":
        program.mark("all", False)
    program.wait(14)
    assert len(program.records) > 128 << 10


@pytest.mark.parametrize("seed", range(24))
def test_stretches_add_up_to_the_whole(program, report, seed):
    generate(program, seed)
    whole, parts = report(), report(*SMALL)
    assert_same_counts(parts, whole)
    assert_same_times(parts, whole)
    assert parts["per_step"] == approx(whole["per_step"], abs=0.02)
    assert (parts["seen_share"], parts["partial"]) == (1, False)


@pytest.mark.parametrize("seed", range(24, 32))
def test_skipped_stretches_still_count_every_stall(program, report, seed):
    generate(program, seed)
    whole, parts = report(), report(*SMALL, "--skim-period", "2")
    assert_same_counts(parts, whole)
    assert 0.3 < parts["seen_share"] < 0.8
    assert parts["step_us"] == approx(whole["step_us"], rel=0.1)


def test_no_limit_is_met_where_stretches_were_skipped(program, report):
    for _ in range(1000):
        program.step()
    limits = ["--budget", "all=5", "--max-idle", "99"]
    assert report(*SMALL, *limits)["status"] == 0
    part = report(*SMALL, "--skim-period", "2", *limits)
    assert part["status"] == 2 and not part["max_idle"]["met"]
    assert not any(budget["met"] for budget in part["budgets"])
    assert report(*SMALL, "--skim-period", "2", "--budget", "readback=0")["status"] == 1


def test_a_part_meets_no_slowdown_limit_and_replaces_no_baseline(program, report, tmp_path):
    for _ in range(1000):
        program.step()
    old = tmp_path / "old.json"
    old.write_text(
        json.dumps({"schema": 1, "tool": "run", "summary": report(), "findings": []}, skipkeys=True)
    )
    report("--write-baseline", "accepted.json")
    accepted = (tmp_path / "accepted.json").read_text()
    limit = ["--baseline", "old.json", "--max-slowdown", "50", "--fail-on", "never"]
    assert report(*SMALL, *limit)["max_slowdown"]["met"]
    (tmp_path / "logs/settings").write_text("\nfrom-ns=2000000000\n")
    for options in [], [*SMALL, "--skim-period", "2"]:
        part = report(*options, *limit)
        assert part["status"] == 2 and not part["max_slowdown"]["met"]
        assert report(*options, "--write-baseline", "accepted.json")["status"] == 2
        assert (tmp_path / "accepted.json").read_text() == accepted
        (tmp_path / "logs/settings").unlink(missing_ok=True)


@pytest.mark.parametrize("skim", ["1", "3"])
def test_a_device_that_never_catches_up_stays_busy(program, report, skim):
    for _ in range(1500):
        program.step(waits=False)
        # As when the driver's queue is full.
        program.now = max(program.now, program.device_end[0] - 50000)
    program.wait(14)
    parts = report(*SMALL, "--skim-period", skim)
    assert parts["step_us"] == approx(1800, rel=0.01) and parts["gpu_idle_us"] < 20
    assert parts["slowest_steps"][0]["us"] < 2700


def test_steps_that_end_in_a_host_function_are_followed(program, report):
    value = "7 jax/_src/array.py:_value"
    for _ in range(1500):
        program.launch(4, 400, gap=90, call="cuGraphLaunch")
        program.call("cuLaunchHostFunc", 4, 2)
        program.host(value, 700, LOCKED)
        program.call("cuMemcpyDtoH", value, 4, copy=(2, 3, 64, 4096, 4), thread=2, flags=1)
    whole, parts = report(), report(*SMALL)
    assert parts["steps"] == parts["rows"]["readback", 7]["count"] == 1500
    assert_same_times(parts, whole)


def test_a_stall_that_starts_late_is_found(program, report):
    for step in range(2000):
        program.step(waits=step >= 1990)
    assert stalls(report(*SMALL, "--skim-period", "100"))["readback", 7][:2] == ("error", 10)


def test_a_stall_rarer_than_a_stretch_is_counted(program, report):
    for step in range(3000):
        program.step(waits=False)
        if step % 500 == 250:
            program.wait(9)
    assert stalls(report(*SMALL))["sync", 9][:2] == ("note", 6)


def test_a_device_that_joins_late_has_its_ledger(program, report):
    for step in range(1000):
        program.step()
        if step >= 500:
            program.launch(11, 1000, "average", device=1)
    whole, parts = report(), report(*SMALL)
    for one, other in zip(parts["devices"], whole["devices"], strict=True):
        assert one["busy_us"] == approx(other["busy_us"], rel=0.05)
        assert one["idle_us"] == approx(other["idle_us"], rel=0.05, abs=20)


def test_the_first_latest_and_slowest_steps_are_kept(program, report, tmp_path):
    for step in range(1500):
        program.host(9, 80000 if step == 777 else 0, BLOCKED)
        program.step()
    slowest = report(*SMALL, "--html", "page.html", "--trace", "trace.json")["slowest_steps"][0]
    assert (slowest["step"], slowest["cause"]["line"]) == (778, 9)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = {e["args"]["name"]: e["pid"] for e in events if e["name"] == "process_name"}
    titles = ["the first steady step: 2", "the latest step: 1500", "the slowest step: 778"]
    assert set(titles) <= names.keys()
    assert any(e.get("dur", 0) > 70000 for e in events if e["pid"] == names[titles[2]])
    assert all(title in (tmp_path / "page.html").read_text() for title in titles)


@pytest.mark.parametrize("skim", ["1", "3"])
def test_memory_is_followed_through_every_stretch(program, report, skim):
    program.allocate(1, GB)
    for step in range(2000):
        program.step()
        if step % 100 == 0:
            program.allocate(9, 64 << 20)
    program.allocate(14, 2 * GB, FAILED)
    whole, parts = report(), report(*SMALL, "--skim-period", skim)
    growth = [summary["rows"]["memory-growth", 9] for summary in (parts, whole)]
    assert growth[0]["message"] == growth[1]["message"]
    assert parts["out_of_memory"] == whole["out_of_memory"]


@pytest.mark.parametrize("same_until", [400, 2000])
def test_a_repeated_upload_is_judged_on_the_whole_run(program, report, same_until):
    for step in range(2000):
        # Only the first few have a hash of the whole.
        sample = 1 + step * (step >= same_until)
        program.record(CONTENT_RECORD, struct.pack("6Q", 64, 4096, sample, step < 5, 0, 0))
        program.call("cuMemcpyDtoH", 3, 5, copy=(made_up.DEVICE, made_up.PAGEABLE, GB, 64, 4096))
        program.step()
    found = [
        summary["rows"].get(("redundant-copy", 3), {}) for summary in (report(*SMALL), report())
    ]
    assert [f.get("count") for f in found] == [1999 if same_until == 2000 else None] * 2


def test_a_line_that_is_small_in_some_stretches_has_one_row(program, gpuguard, tmp_path):
    for step in range(2000):
        program.launch(5, 1, gap=0)
        program.launch(4, 1, gap=90 if step < 1000 else 1)
        program.host(f"2 {LOADER}", 3000, LOCKED)
    program.save(tmp_path / "logs")
    found = json.loads(gpuguard("run", "--from-log", "logs", "--format=json", *SMALL).stdout)
    rows = [(f["rule"], f["line"]) for f in found["findings"]]
    assert ("launch-bound", 4) in rows and len(rows) == len(set(rows))
    launching = sum(f["idle_us"] for f in found["findings"] if f["rule"] == "launch-bound")
    assert launching == approx(45.5 + 2 * made_up.LAUNCH_US - 2, abs=3)


@pytest.mark.parametrize(
    ("start", "end", "found"), [(2000, 3000, True), (2000, 2400, False), (2950, 3000, False)]
)
def test_a_leak_that_begins_late_is_found_while_it_lasts(program, report, start, end, found):
    for step in range(3000):
        program.step()
        if start <= step < end:
            program.allocate(9, 2 << 20)
    for summary in report(), report(*SMALL):
        growth = summary["rows"].get(("memory-growth", 9), {})
        assert growth.get("bytes_per_step") == (2 << 20 if found else None)


@pytest.mark.parametrize("size", ["48", "56", "64", "80", "100"])
def test_an_evaluation_that_fits_a_stretch_is_never_split(program, report, size):
    for _ in range(8):
        for _ in range(100):
            program.step()
        for _ in range(100):
            program.launch(f"13 {MODEL}", 100, "forward")
            program.read_back(13)
        program.host(2, 30000, BLOCKED)
    program.step()
    whole, parts = report(), report("--stretch-kb", size)
    assert_same_counts(parts, whole)
    assert_same_times(parts, whole)


def test_growth_that_stops_is_withdrawn(program, report):
    for step in range(3000):
        program.step()
        if step < 500:
            program.allocate(9, 1 << 20)
    assert ("memory-growth", 9) not in report(*SMALL)["rows"]
