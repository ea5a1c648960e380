"""Jobs that outlast their logs: segments, windows, reports on the way, and being killed."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

CALLS_IN_STEP = 100
SMALL = ["--stretch-kb", "256"]


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def counts(report):
    return {(f["rule"], f["call"]): f["count"] for f in report["findings"] if "per_step" in f}


def expected(steps):
    rare = {("sync", "cuCtxSynchronize"): steps // 1000} if steps >= 3000 else {}
    return {("sync", "cuStreamSynchronize"): steps, **rare}


class Job:
    """`long_job` under gpuguard, which makes steps when it is told to."""

    def __init__(self, build, env, folder, options, shell):
        self.temporary, self.path = folder / "tmp", folder / "report.json"
        self.temporary.mkdir(exist_ok=True)
        program = [build / "tests/run/run_client", "long_job"]
        if shell:  # so that the program outlives gpuguard
            program = ["sh", "-c", '"$@"; :', "sh", *program]
        self.process = subprocess.Popen(
            [build / "gpuguard", "run", "--format", "json", "-o", self.path, *options, *program],
            cwd=folder,
            env={**os.environ, **env, "TMPDIR": str(self.temporary)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def steps(self, count):
        print(count, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def steps_slowly(self, count, folder=None):
        """Lets the command keep up, however slow it is."""
        for _ in range(count // 50):
            done = self.steps(50)
            until(lambda: len(list((folder or self.temporary).rglob("*.ggpart"))) < 12)
        return done

    def disk(self):
        size = 0
        for path in self.temporary.rglob("*.gg*"):
            with contextlib.suppress(FileNotFoundError):  # it has just been folded
                size += path.lstat().st_size
        return size

    def end(self):
        self.process.stdin.close()
        self.process.stdout.read()
        return self.process.wait()

    def report(self):
        return json.loads(self.path.read_text())


@pytest.fixture
def start(build, driver_env, tmp_path):
    jobs = []

    def run(*options, env=None, shell=False):
        jobs.append(Job(build, {**driver_env, **(env or {})}, tmp_path, options, shell))
        return jobs[-1]

    yield run
    for job in jobs:
        job.process.kill()
        job.process.stdin.close()
        job.process.stdout.close()
        job.process.wait()


@pytest.fixture
def from_log(gpuguard):
    def run(*options):
        done = gpuguard("run", "--from-log", "kept", "--format", "json", *options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.mark.parametrize("env", [{}, {"MARKS_STEPS": "1"}])
def test_segments_are_folded_and_dropped(start, env):
    job = start(*SMALL, env=env)
    job.steps_slowly(3000)
    assert job.disk() < 2 << 20
    assert job.end() == 1 and not list(job.temporary.iterdir())
    report = job.report()
    assert counts(report) == expected(3000)
    assert (report["summary"]["steps"], report["summary"]["partial"]) == (3000, False)
    assert report["summary"]["calls_by_name"]["cuLaunchKernel"] == 98 * 3000


def test_a_stall_after_more_than_the_cap_fails_the_budget(start):
    job = start("--max-log", "4", *SMALL, "--budget", "sync=2,readback=0")
    job.steps_slowly(2000)
    job.steps(-20)
    assert job.end() == 1
    met = {budget["rule"]: budget["met"] for budget in job.report()["summary"]["budgets"]}
    assert met == {"sync": True, "readback": False}


def test_calls_are_only_counted_while_the_log_is_full(start):
    job = start("--max-log", "2", "--budget", "all=1000")
    job.steps(10)
    os.kill(job.process.pid, signal.SIGSTOP)
    job.steps(2000)
    assert job.disk() < (2 << 20) + 300_000
    os.kill(job.process.pid, signal.SIGCONT)
    until(lambda: job.disk() < 1.2 * (1 << 20))
    time.sleep(0.002)  # the probe looks for room at most once a millisecond
    job.steps(-20)
    assert job.end() == 2
    report = job.report()
    assert report["summary"]["partial"] and not any(b["met"] for b in report["summary"]["budgets"])
    assert 100 < counts(report)["sync", "cuStreamSynchronize"] < 1000
    assert counts(report)["readback", "cuMemcpyDtoH"] == 20
    assert not [f for f in report["findings"] if f["rule"] == "memory-growth"]


@pytest.mark.parametrize("skim", ["1", "3"])
def test_events_order_streams_across_stretches(watch, client, skim):
    options = ["--stretch-kb", "16", "--skim-period", skim]
    watched = watch(
        client, "long_run_on_two_streams", options=options, env={"LONG_RUN_STEPS": "2000"}
    )
    assert not [f for f in watched.report["findings"] if f["rule"] == "stream-race"]
    coverage = watched.summary["race_coverage"]
    assert (watched.summary["steps"], coverage["launches"]) == (2000, 10000)
    assert coverage["unjudged"] >= 0.99 * (1 - watched.summary["seen_share"]) * 10000


def test_a_forked_child_has_segments_of_its_own(watch, client):
    watched = watch(client, "long_job_that_forks", options=SMALL)
    assert len(watched.summary["processes"]) == 2
    assert counts(watched.report) == {("sync", "cuStreamSynchronize"): 900}


def test_a_kept_log_that_is_whole_gives_the_same_report_again(start, from_log):
    job = start("--keep-log", "kept", *SMALL)
    job.steps(1000)
    job.end()
    assert from_log(*SMALL)["findings"] == job.report()["findings"]


def test_a_long_kept_log_leaves_its_profile(start, from_log, gpuguard, tmp_path):
    job = start("--keep-log", "kept", "--max-log", "4", *SMALL, "--html", "first.html")
    job.steps(50)
    for _ in range(59):
        job.steps(50)
        until(lambda: len(list(tmp_path.glob("kept/*.ggpart"))) < 40)
    job.end()
    assert len(list(tmp_path.glob("kept/*.ggpart"))) <= 1
    again = from_log("--html", "again.html")
    assert again["findings"] == job.report()["findings"] and counts(again) == expected(3000)
    assert (tmp_path / "again.html").read_text() == (tmp_path / "first.html").read_text()


@pytest.mark.parametrize("steps", [20, 3000])
@pytest.mark.parametrize("env", [{}, {"MARKS_STEPS": "1"}])
def test_a_running_or_killed_job_has_a_report(start, from_log, tmp_path, steps, env):
    job = start("--keep-log", "kept", "--max-log", "4", *SMALL, env=env)
    for _ in range(steps // 20):
        job.steps(20)
        until(lambda: len(list(tmp_path.glob("kept/*.ggpart"))) < 40)
    os.kill(job.process.pid, signal.SIGSTOP)
    running = from_log("--budget", "all=1000")
    assert running["summary"]["open"] and not any(b["met"] for b in running["summary"]["budgets"])
    job.process.kill()
    job.process.wait()
    for report in running, from_log():
        assert counts(report) == expected(steps)
        assert (report["summary"]["steps"], report["summary"]["partial"]) == (steps, False)


def test_a_report_has_every_call_though_segments_go_meanwhile(start, from_log, tmp_path):
    job = start("--keep-log", "kept", "--max-log", "4", *SMALL)
    for _ in range(20):
        job.steps(50)
        until(lambda: len(list(tmp_path.glob("kept/*.ggpart"))) < 40)
    for _ in range(20):
        # So that only a few stretches can go during a report.
        until(lambda: len(list(tmp_path.glob("kept/*.ggpart"))) < 8)
        steps = job.steps(30)
        assert counts(from_log()) == expected(steps)


def test_the_next_run_removes_what_a_killed_one_left(start):
    living, killed = start(), start("--max-log", "2", shell=True)
    living.steps(20)
    killed.steps(5)
    killed.process.kill()
    killed.process.wait()
    killed.steps(3000)
    assert killed.disk() < (3 << 20) and len(list(killed.temporary.iterdir())) == 2
    (kept := killed.temporary / "gpuguard-mydata").mkdir()
    (kept / "notes").write_text("mine")
    following = start()
    following.steps(5)
    following.end()
    assert len(list(killed.temporary.iterdir())) == 2 and (kept / "notes").exists()
    assert killed.steps(1000) == 4005
    living.steps(20)
    assert living.end() == 1 and counts(living.report()) == expected(40)
    assert list(killed.temporary.iterdir()) == [kept]


def test_a_killed_runs_kept_folder_is_never_swept(start, tmp_path):
    killed = start("--keep-log", "tmp/gpuguard-abcdef")
    killed.steps(5)
    killed.process.kill()
    killed.process.wait()
    start().end()
    assert list(tmp_path.glob("tmp/gpuguard-abcdef/*.gglog"))


def test_ended_processes_leave_no_files(watch, client, tmp_path):
    wait = 'while ls "${GPUGUARD_PROBE%/*}" | grep -q gglog; do sleep 0.05; done'
    watched = watch("sh", "-c", f"for i in 1 2 3; do {client} waits; done; {wait}")
    assert len(watched.summary["processes"]) == 3 and len(watched.findings) == 3


def test_ranks_share_a_kept_folder(start, from_log, gpuguard, driver_env, tmp_path):
    def rank(number):
        return {"OMPI_COMM_WORLD_RANK": str(number), "OMPI_COMM_WORLD_SIZE": "3"}

    jobs = [start("--keep-log", "kept", env=rank(number)) for number in range(3)]
    for job in jobs:
        job.steps(20)
    assert [job.end() for job in jobs] == [1] * 3
    assert counts(from_log()) == expected(60)
    for env in rank(1), {}:
        again = gpuguard("run", "--keep-log", "kept", "true", env={**driver_env, **env})
        assert again.returncode == 2 and "not empty" in again.stderr


def test_a_further_host_gets_a_folder_in_the_kept_one(start, from_log, tmp_path):
    first = start("--keep-log", "kept")
    first.steps(20)
    assert start("--keep-log", "kept").process.wait() == 2
    (tmp_path / "kept/watching").write_text("kept another-host")
    second = start("--keep-log", "kept")
    second.steps(20)
    assert (first.end(), second.end()) == (1, 1)
    assert counts(from_log()) == expected(40)


def test_another_host_reads_what_was_published(start, gpuguard, tmp_path):
    job = start("--keep-log", "kept")
    job.steps(100)
    until(lambda: list(tmp_path.glob("kept/*.ggsofar")))
    os.kill(job.process.pid, signal.SIGSTOP)
    job.steps(50)

    def report():
        return json.loads(gpuguard("report", "--format", "json", "kept").stdout)

    assert counts(report()) == expected(150)
    (tmp_path / "kept/watching").write_text("kept another-host")
    assert counts(report()) == expected(100) and report()["summary"]["open"]
    os.utime(next(tmp_path.glob("kept/*.ggsofar")), (0, 0))
    assert counts(report()) == expected(150)
    os.kill(job.process.pid, signal.SIGCONT)
    job.end()
    assert counts(job.report()) == expected(150) and not list(tmp_path.glob("kept/*.ggsofar"))


EDITED = """\
import ctypes, glob, os, time
cuda = ctypes.CDLL("libcuda.so.1")
device, stream, result = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_int()
cuda.cuMemAlloc_v2(ctypes.byref(device), ctypes.c_size_t(4))
for step in range(20):
    cuda.cuMemsetD8Async(device, 0, ctypes.c_size_t(4), stream)
    cuda.cuStreamSynchronize(stream)  # gpu-ok: we time it
    cuda.cuMemsetD8Async(device, 0, ctypes.c_size_t(4), stream)
    cuda.cuMemcpyDtoH_v2(ctypes.byref(result), device, ctypes.c_size_t(4))
while not glob.glob("kept/*.ggsource"):
    time.sleep(0.02)
text = open(__file__).read()
open(__file__, "w").write("import sys\\nimport re\\n" + text)
token = "a\\"# hf_1", '''it's
hf_2'''  # it's hf_3
"""


def test_source_that_is_edited_meanwhile_is_shown_as_it_ran(watch, gpuguard, tmp_path):
    script = tmp_path / "train.py"
    script.write_text(EDITED)
    watched = watch("/usr/bin/python3", "train.py", options=["--keep-log", "kept"])
    assert [(f["rule"], f["line"]) for f in watched.findings] == [("readback", 9)]
    assert "cuMemcpyDtoH" in watched.findings[0]["source"]
    [copy] = tmp_path.glob("kept/*.ggsource")
    assert b"token = " in copy.read_bytes() and b"hf_" not in copy.read_bytes()
    again = gpuguard("report", "kept")
    assert "train.py has changed" in again.stdout and "[sync]" not in again.stdout
    script.write_text(
        EDITED.replace("c_size_t(4))\nwhile", "c_size_t(4))  # gpu-ok: we log it\nwhile")
    )
    assert gpuguard("report", "kept").returncode == 0


RACING = """import ctypes, time
cuda, device, one, other = ctypes.CDLL("libcuda.so.1"), *(ctypes.c_void_p() for _ in range(3))
cuda.cuMemAlloc_v2(ctypes.byref(device), ctypes.c_size_t(4))
cuda.cuStreamCreate(ctypes.byref(one), 1), cuda.cuStreamCreate(ctypes.byref(other), 1)
for step in range(200):
    cuda.cuMemsetD8Async(device, len("hf_1"), ctypes.c_size_t(4), one)
    cuda.cuMemsetD8Async(device, 0, ctypes.c_size_t(4), other)  # hf_2
    cuda.cuCtxSynchronize()  # hf_3
    time.sleep(len("hf_4") / 40000)
"""


def test_no_kept_file_holds_the_strings_and_comments_of_reported_lines(watch, gpuguard, tmp_path):
    (tmp_path / "train.py").write_text(RACING)
    watched = watch("/usr/bin/python3", "train.py", options=["--keep-log", "kept"])
    kept = [path for path in tmp_path.glob("kept/**/*") if path.is_file()]
    assert ".ggprofile" in [path.suffix for path in kept]
    assert [path.name for path in kept if re.search(rb'"hf_|# hf_', path.read_bytes())] == []
    again = json.loads(gpuguard("report", "--format", "json", "kept").stdout)
    for report in watched.report, again:
        [race] = [f for f in report["findings"] if f["rule"] == "stream-race"]
        assert [access["path"] for access in race["accesses"]] == ["train.py"] * 2
        assert [access["source"] for access in race["accesses"]] == RACING.splitlines()[5:7]


def window_end(folder: Path, name):
    settings = dict(line.split("=", 1) for line in (folder / "settings").read_text().splitlines())
    return int(settings[name])


def test_after_leaves_out_the_start(start, from_log, tmp_path):
    job = start("--after", "3", "--keep-log", "kept", *SMALL, env={"MARKS_STEPS": "1"})
    job.steps(-100)
    start_ns = window_end(tmp_path / "kept", "from-ns")
    if time.monotonic_ns() > start_ns:
        pytest.skip("this machine took over three seconds for a hundred steps")
    until(lambda: time.monotonic_ns() > start_ns)
    job.steps(200)
    assert job.end() == 1
    for report in job.report(), from_log():
        assert counts(report) == expected(200) and report["summary"]["window"]
        assert (report["summary"]["steps"], report["summary"]["calls"]) == (
            200,
            200 * CALLS_IN_STEP,
        )


def test_for_reports_while_the_program_goes_on(start, from_log, tmp_path):
    job = start("--for", "3", "--keep-log", "kept", "--budget", "all=5")
    job.steps(100)
    if time.monotonic_ns() > window_end(tmp_path / "kept", "until-ns"):
        pytest.skip("this machine took over three seconds for a hundred steps")
    until(job.path.exists)
    assert counts(job.report()) == expected(100) and "exit_status" not in job.report()["summary"]
    assert not any(budget["met"] for budget in job.report()["summary"]["budgets"])
    job.steps(-5000)
    assert sum(path.lstat().st_size for path in tmp_path.glob("kept/*.gg*")) < 2 << 20
    assert job.end() == 2
    assert counts(job.report()) == counts(from_log()) == expected(100)


@pytest.mark.parametrize("seconds", ["0.5", "0.001"], ids=["as a rule", "before the first call"])
def test_a_call_that_aborts_after_the_window_is_named(start, capfd, seconds):
    job = start("--for", seconds, "--abort-on", "readback", env={"MARKS_STEPS": "1"})
    job.steps(20)
    time.sleep(0.6)
    print(-1, file=job.process.stdin, flush=True)
    assert job.end() == 128 + signal.SIGABRT
    assert "breaks --abort-on readback" in capfd.readouterr().err


def test_a_program_that_ends_inside_the_window_is_whole(watch, client):
    watched = watch(client, "waits", options=["--for", "1000", "--budget", "all=5"])
    assert watched.status == 0 and "window" not in watched.summary


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--after", "1000"], "no CUDA call in the time of --after"),
        (["--after", "-1"], "--after takes seconds"),
        (["--for", "0"], "--for takes seconds"),
        (["--for", "5 weeks"], "--for takes seconds"),
        (["--for", "nan"], "--for takes seconds"),
    ],
)
def test_trouble(watch, client, options, message):
    watched = watch(client, "waits", options=options)
    assert watched.status == 2 and message in watched.stderr
