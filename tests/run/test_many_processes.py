"""Ended processes are added up, and streams forgotten, without a change in the report."""

import json

import pytest
from made_up import BLOCKED, Program
from pytest import approx

COUNT, LONGEST, IDLEST, ODD = 100, 30, 60, 80


@pytest.fixture
def report(gpuguard, program, tmp_path):
    for number in range(COUNT):
        one = Program(program.script)
        for _ in range(40 if number == LONGEST else 20 if number in (IDLEST, ODD) else 30):
            one.host(2, 900 * (number == IDLEST), BLOCKED)
            one.launch(4, 100 if number == IDLEST else 1000)
            one.wait(9) if number == ODD else one.read_back(7)
        one.save(tmp_path / "logs", pid=1000 + number)

    def run(*arguments):
        done = gpuguard(*arguments, "--format=json", "--max-idle=50", "--budget=readback=1")
        return json.loads(done.stdout)

    return run


@pytest.mark.parametrize("command", [["report", "logs"], ["run", "--from-log=logs"]])
def test_every_process_counts(report, command):
    found = report(*command)
    summary = found["summary"]
    assert sorted(one["pid"] for one in summary["processes"]) == list(range(1000, 1000 + COUNT))
    steps = 30 * (COUNT - 3) + 40 + 20 + 20
    assert (summary["steps"], summary["calls"], summary["partial"]) == (40, 2 * steps, False)
    assert summary["race_coverage"]["launches"] == steps
    stalls = {f["line"]: f for f in found["findings"] if "per_step" in f}
    assert {line: (f["count"], f["per_step"]) for line, f in stalls.items()} == {
        7: (steps - 20, 1),
        9: (20, 1),
    }
    assert stalls[7]["saving_us"] == approx(20 * 100, rel=0.1), "the most in any one process"
    assert summary["max_idle"]["percent"] == approx(90, abs=2)
    assert summary["budgets"][0]["met"]


def test_processes_that_end_under_watch_count(watch, client):
    wait = 'while ls "${GPUGUARD_PROBE%/*}" | grep -q gglog; do sleep 0.05; done'
    one, many = (
        watch("sh", "-c", f"for i in $(seq {count}); do {client} waits; done; {wait}")
        for count in (1, 50)
    )
    assert len(many.summary["processes"]) == 50
    assert many.summary["calls"] == 50 * one.summary["calls"]
    assert {f["line"]: (f["count"], f["per_step"]) for f in many.findings} == {
        f["line"]: (50 * f["count"], f["per_step"]) for f in one.findings
    }


def test_a_stream_for_each_step(watch, client):
    options = ["--stretch-kb=256", "--keep-log=kept"]
    run = watch(
        client, "long_job_with_new_streams", options=options, env={"LONG_RUN_STEPS": "20000"}
    )
    assert [(f["rule"], f["count"]) for f in run.findings] == [("sync", 20000)]
    assert not [f for f in run.report["findings"] if f["rule"] == "stream-race"]
    assert (run.summary["steps"], run.summary["partial"]) == (20000, False)
