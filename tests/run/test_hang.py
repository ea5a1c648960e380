"""`--hang`. A program that hangs goes on doing so until the test has read the report of it."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import marks_by_scenario

CLIENTS = Path(__file__).parent / "clients"
SCENARIOS = marks_by_scenario(CLIENTS / "hangs.py")
HANGING = [name for name, marks in SCENARIOS.items() if marks]
PAUSING = [name for name, marks in SCENARIOS.items() if name and not marks]


class Run:
    def __init__(self, build, driver_env, folder, command, options=(), **env):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        paths = {"PYTHONPATH": str(CLIENTS / "site-packages"), "MEETING": str(folder / "meeting")}
        self.name = f"report{env.get('RANK', '')}.json"
        arguments = ["run", "--hang", "1", "--format", "json", "-o", self.name, *options, "--"]
        self.process = subprocess.Popen(
            [build / "gpuguard", *arguments, *command],
            cwd=folder,
            env={**os.environ, **driver_env, **paths, "TMPDIR": str(folder), **env},
            stderr=subprocess.PIPE,
            text=True,
        )

    def first_line(self):
        """Of the report that comes at once, while the program is still there."""
        line = next((line for line in self.process.stderr if "[hang]" in line), "")
        assert self.process.poll() is None
        return line

    def end(self, release=True):
        if release:
            (self.folder / "seen").touch()
        self.rest = self.process.stderr.read()
        self.process.wait()
        findings = json.loads((self.folder / self.name).read_text())["findings"]
        return [finding for finding in findings if finding["rule"] == "hang"]


def script(scenario, python=sys.executable):
    return [python, CLIENTS / "hangs.py", scenario]


def marks_of(findings):
    assert all(finding["severity"] == "error" for finding in findings)
    return {(Path(f["path"]).name, f["line"], f["rule"], "expect") for f in findings}


WORDS = {
    "stuck_at_an_await": "the program is waiting at an `await`",
    "deadlock": "the program is waiting for a lock",
    "absent_of_3": "1 never arrived at ncclAllReduce #10 (1024 bytes), which holds up ranks 0, 2",
    "absent_behind_another_of_4": "rank 3 never arrived at ncclAllReduce #10",
    "never_receives_of_2": "rank 1 never arrived at ncclSend #10 ",
    "never_calls_of_2": "; rank 1 never arrived, and has made no CUDA call yet",
    "never_joins_of_2": "rank 1 never arrived at ncclAllReduce #1 ",
    "different_call_of_2": "rank 0 called ncclBroadcast #10 (1024 bytes, root 0) in place of",
    "left_early_of_2": "ncclAllReduce #12 (1024 bytes), which holds up rank 0; rank 1 is gone",
}


@pytest.mark.parametrize("scenario", HANGING)
def test_a_hang_is_reported_at_once_and_at_the_end(build, driver_env, tmp_path, scenario):
    run = Run(build, driver_env, tmp_path, script(scenario))
    line = run.first_line()
    findings = run.end()
    [(_, number, *_)] = SCENARIOS[scenario]
    assert f"hangs.py:{number}:" in line and "error: no progress for" in line
    assert WORDS.get(scenario, "") in line
    assert marks_of(findings) == SCENARIOS[scenario]
    assert "went on" not in findings[0]["message"]
    assert run.process.returncode == 1
    size = "1" if scenario == "never_calls_of_2" else scenario.rpartition("_of_")[2]
    assert len(findings[0]["ranks"]) == (int(size) if size.isdigit() else 1)
    assert all(scenario in [f["function"] for f in rank["stack"]] for rank in findings[0]["ranks"])
    assert f": {scenario}\n" in run.rest


def test_pauses_of_correct_programs_are_no_hangs(build, driver_env, tmp_path):
    def findings_of(scenario):
        run = Run(build, driver_env, tmp_path / scenario, script(scenario))
        return [finding["message"] for finding in run.end(release=False)]

    with ThreadPoolExecutor(2) as pool:
        found = dict(zip(PAUSING, pool.map(findings_of, PAUSING), strict=True))
    assert found == {scenario: [] for scenario in PAUSING}


def test_a_weak_excuse_runs_out(build, driver_env, tmp_path):
    run = Run(build, driver_env, tmp_path, script("store_that_never_answers"))
    assert "error: no progress" in run.first_line()
    [hang] = run.end()
    assert hang["seconds"] >= 1 and hang["severity"] == "error"


def test_hangs_of_two_attempts_stay_apart(build, driver_env, tmp_path):
    twice = '"$@" deadlock; rm seen; "$@" endless_loop'
    run = Run(build, driver_env, tmp_path, ["sh", "-c", twice, "sh", *script("")[:2]])
    run.first_line()
    (tmp_path / "seen").touch()
    [(_, number, *_)] = SCENARIOS["endless_loop"]
    assert f"hangs.py:{number}:" in run.first_line()
    findings = run.end()
    assert marks_of(findings) == SCENARIOS["deadlock"] | SCENARIOS["endless_loop"]
    assert [len(finding["ranks"]) for finding in findings] == [1, 1]


@pytest.mark.parametrize("options", [["--stalls-only"], ["--after", "0.001", "--for", "600"]])
def test_it_needs_no_ledger(build, driver_env, tmp_path, options):
    run = Run(build, driver_env, tmp_path, script("deadlock"), options)
    assert "waiting for a lock" in run.first_line()
    assert marks_of(run.end()) == SCENARIOS["deadlock"]


def test_a_hang_after_the_window_fails_the_run(build, driver_env, tmp_path):
    run = Run(build, driver_env, tmp_path, script("deadlock"), ["--for", "0.8"])
    assert "waiting for a lock" in run.first_line()
    (tmp_path / "seen").touch()
    run.process.communicate()
    # It is 2 if the program was too slow to make a call in the window.
    assert run.process.returncode == (1 if (tmp_path / run.name).exists() else 2)


@pytest.mark.parametrize("python", ["3.10", "3.14t"], indirect=True)
def test_other_pythons_show_the_line(build, driver_env, tmp_path, python):
    run = Run(build, driver_env, tmp_path, script("deadlock", python))
    run.first_line()
    assert marks_of(run.end()) == SCENARIOS["deadlock"]


def test_other_pythons_show_the_await(build, driver_env, tmp_path, python):
    if str(python).endswith("t/bin/python"):
        pytest.skip("a free-threaded build's coroutines are not read")
    run = Run(build, driver_env, tmp_path, script("stuck_at_an_await", python))
    run.first_line()
    assert marks_of(run.end()) == SCENARIOS["stuck_at_an_await"]


def test_a_process_that_is_stopped(build, driver_env, tmp_path):
    text = """
import ctypes, os, signal
ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(ctypes.c_void_p()), 8)
os.kill(os.getpid(), signal.SIGSTOP)"""
    run = Run(build, driver_env, tmp_path, [sys.executable, "-c", text])
    assert "the program is stopped" in run.first_line()
    [pulse] = tmp_path.glob("gpuguard-*/*.ggpulse")
    os.kill(int(pulse.name.partition("-")[0]), signal.SIGKILL)
    [hang] = run.end()
    assert hang["severity"] == "error" and not hang["ended"]


RESUMED = """
import ctypes, os, socket, sys, threading
ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(ctypes.c_void_p()), 8)
listener = socket.create_server(("127.0.0.1", 0))
listener.settimeout(600)
if not os.fork():
    script = 'becomes() { until grep -q ") $1" /proc/$PPID/stat; do sleep 0.02; done; }; '
    script += 'becomes S; kill -STOP $PPID; becomes T; kill -CONT $PPID; eval "$0"; kill $PPID'
    os.execlp("sh", "sh", "-c", script, sys.argv[1])
"""


def test_a_server_that_was_suspended_still_waits_for_a_request(build, driver_env, tmp_path):
    command = [sys.executable, "-c", RESUMED + "listener.accept()", "sleep 2.5"]
    assert Run(build, driver_env, tmp_path, command).end() == []


def test_a_thread_that_was_suspended_still_waits_for_its_lock(build, driver_env, tmp_path):
    seen = "until [ -e seen ]; do sleep 0.2; done"
    command = [sys.executable, "-c", RESUMED + "threading.Event().wait(600)", seen]
    run = Run(build, driver_env, tmp_path, command)
    line = run.first_line()
    run.end()
    assert "waiting for a lock" in line


def test_a_native_program(build, driver_env, tmp_path, client):
    run = Run(build, driver_env, tmp_path, [client, "stops_in_a_helper"])
    run.first_line()
    assert marks_of(run.end()) == marks_by_scenario(CLIENTS / "hangs.c")["stops_in_a_helper"]
    assert run.process.returncode == 1
    assert "then the job went on" in (tmp_path / run.name).read_text()


def test_nodes_are_put_together(build, driver_env, tmp_path, gpuguard):
    nodes = [
        Run(
            build,
            driver_env,
            tmp_path,
            script("absent_of_3"),
            ["--keep-log", f"node{rank}"],
            RANK=str(rank),
            WORLD_SIZE="3",
        )
        for rank in range(3)
    ]
    lines = [node.first_line() for node in nodes]
    assert "in ncclAllReduce #10" in lines[0] and "gpuguard report" not in lines[1]
    merged = gpuguard("report", "--format", "json", "node0", "node1", "node2")
    alone = [node.end() for node in nodes]
    [hang] = [f for f in json.loads(merged.stdout)["findings"] if f["rule"] == "hang"]
    assert marks_of([hang]) == marks_of(alone[1]) == SCENARIOS["absent_of_3"]
    assert WORDS["absent_of_3"] in hang["message"] and not hang["ended"]
    assert [rank["role"] for rank in hang["ranks"]] == ["waits", "absent", "waits"]
    # What rank 0 waited for, and then got, may have been another node's honest work.
    assert [finding["severity"] for finding in alone[0]] == ["note"]

    [copy] = (tmp_path / "node2").glob("**/*.gghang")
    copy.write_bytes(copy.read_bytes()[:1000])
    damaged = gpuguard("report", "node0", "node1", "node2")
    assert copy.name in damaged.stderr and "rank 1 never arrived" in damaged.stdout + damaged.stderr


@pytest.mark.parametrize("text", ["0", "-1", "soon", "nan", "1e99", "", "5x", "m", "8d"])
def test_a_bad_limit_is_refused(gpuguard, text):
    done = gpuguard("run", "--hang", text, "--", "true")
    assert done.returncode == 2 and "--hang takes" in done.stderr


@pytest.mark.parametrize(
    ("text", "ms"), [("90", 90e3), ("90s", 90e3), ("1.5m", 90e3), ("2h", 72e5)]
)
def test_a_time_may_have_a_unit(gpuguard, driver_env, tmp_path, text, ms):
    options = ["--hang", text, "--for", text, "--keep-log", "kept"]
    gpuguard("run", *options, "--", "true", env=driver_env)
    assert f"hang={ms:.0f}\n" in (tmp_path / "kept/settings").read_text()
