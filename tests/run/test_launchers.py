"""Jobs under the real torchrun, Open MPI and Slurm, on the test driver and the test NCCL."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import slurm

CLIENTS = Path(__file__).parent / "clients"
TORCHRUN = CLIENTS.parents[2] / ".deps/frameworks/bin/torchrun"
STEPS, DELAY_US = 12, 60_000
PROGRAM = [sys.executable, str(CLIENTS / "ranks.py"), str(STEPS)]


@pytest.fixture
def env(driver_env, tmp_path):
    own = {"PYTHONPATH": str(CLIENTS / "site-packages"), "MEETING": str(tmp_path / "meeting")}
    return {**driver_env, **own}


@pytest.fixture
def check(marks_in):
    """A loaded machine only makes the waits longer."""

    def run(report, size, launcher):
        rows = report["summary"]["ranks"]
        assert [(row["rank"], row["launcher"], row["steps"]) for row in rows] == [
            (rank, launcher, STEPS) for rank in range(size)
        ]
        assert {(row["host"], row["device"]) for row in rows} == {(socket.gethostname(), 0)}
        assert all(abs(row["last_call"] - time.time()) < 3600 for row in rows)
        [found] = [f for f in report["findings"] if f["rule"] == "straggler"]
        place = Path(found["path"]).name, found["line"], "straggler", "note"
        assert {place} == marks_in(CLIENTS / "ranks.py")
        assert (found["rank"], found["cause"]) == (1, "input-wait")
        assert DELAY_US / 2 < found["idle_us"] < report["summary"]["step_us"]

    return run


@pytest.fixture
def merged(gpuguard):
    def run(*folders):
        done = gpuguard("report", "--format", "json", *folders)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def each_rank(build):
    """The words that start a rank under a gpuguard of its own."""
    return [build / "gpuguard", "run", "--fail-on=never", "--keep-log=logs", "--", *PROGRAM]


def run_job(command, env, folder):
    done = subprocess.run(
        command, env={**os.environ, **env}, cwd=folder, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def around(env):
    """A sanitized probe would also look for the launcher's own leaks.

    For torchrun's that takes minutes: Python has no frame pointers, and LeakSanitizer reads
    /proc/self/maps again for each address of a stack that is in no module.
    """
    return {**env, "ASAN_OPTIONS": "detect_leaks=0"}


def test_torchrun(watch, around, check):
    if not TORCHRUN.exists():
        pytest.skip("no PyTorch: `make test` installs it where there is micromamba")
    place = ["--master-addr", "127.0.0.1", "--master-port", 0]
    run = watch(TORCHRUN, *place, "--nproc-per-node", 2, "--no-python", *PROGRAM, env=around)
    assert run.summary["exit_status"] == 0, run.stderr
    assert not run.summary["partial"]
    check(run.report, 2, "torchrun")


@pytest.fixture
def mpirun(tmp_path_factory):
    path = shutil.which("mpirun.openmpi") or pytest.skip("Open MPI is not installed")
    loopback = ["--mca", "oob_tcp_if_include", "lo"]
    # A job that ends removes the shared session folder, even while another is starting in it.
    session = ["--mca", "orte_tmpdir_base", str(tmp_path_factory.mktemp("mpi"))]
    return [path, "--allow-run-as-root", "--oversubscribe", *loopback, *session, "-n", "3"]


def test_around_open_mpi(watch, around, check, mpirun):
    run = watch(*mpirun, *PROGRAM, env=around)
    assert run.summary["exit_status"] == 0, run.stderr
    check(run.report, 3, "Open MPI")


def test_inside_open_mpi(env, check, merged, each_rank, mpirun, tmp_path):
    done = run_job([*mpirun, *each_rank], env, tmp_path)
    assert "may be waiting for a rank that is not here" in done.stderr
    report = merged("logs")
    assert not report["summary"]["partial"]
    check(report, 3, "Open MPI")


def test_ranks_with_one_output_each_get_a_file(build, env, mpirun, tmp_path):
    options = ["--fail-on=never", "--format=json", "-o", "out.json", "--html=page"]
    run_job([*mpirun, build / "gpuguard", "run", *options, "--", *PROGRAM], env, tmp_path)
    ranks = {p.name: json.loads(p.read_text())["summary"]["rank"] for p in tmp_path.glob("out*")}
    assert sorted(ranks.values()) == [0, 1, 2]
    assert all(name in ("out.json", f"out.rank-{rank}.json") for name, rank in ranks.items())
    assert (len(list(tmp_path.glob("page*"))), list(tmp_path.glob(".*"))) == (3, [])


@pytest.fixture(scope="module")
def cluster():
    with slurm.cluster() as variables:
        yield variables


def test_inside_slurm(cluster, env, check, merged, each_rank, tmp_path):
    run_job(["srun", "-N2", "-n4", *each_rank], {**env, **cluster}, tmp_path)
    report = merged("logs")
    assert not report["summary"]["partial"]
    assert [row["local_rank"] for row in report["summary"]["ranks"]] == [0, 1, 0, 1]
    check(report, 4, "Slurm")


def test_a_batch_script_is_no_rank(cluster, driver_env, build, client, merged, tmp_path):
    line = f"{build}/gpuguard run --fail-on never --keep-log logs -- "
    line += f"{client} host_and_device_take_turns"
    run_job(["sbatch", "-n4", "--wait", "--wrap", line], {**driver_env, **cluster}, tmp_path)
    summary = merged("logs")["summary"]
    assert (summary["ranks"], summary["partial"]) == ([], False)


def test_a_job_that_runs_and_is_then_killed(build, env, check, merged, tmp_path):
    def start(rank):
        command = [build / "gpuguard", "run", "--keep-log", f"node{rank}", "--", *PROGRAM, "done"]
        place = {"RANK": str(rank), "WORLD_SIZE": "2"}
        return subprocess.Popen(command, env={**os.environ, **env, **place}, cwd=tmp_path)

    nodes = [start(rank) for rank in range(2)]
    try:
        while len(list(tmp_path.glob("done.*"))) < 2:
            assert all(node.poll() is None for node in nodes)
            time.sleep(0.05)
        deadline = time.monotonic() + 120
        while sum(r["steps"] for r in merged("node0", "node1")["summary"]["ranks"]) < 2 * STEPS:
            assert time.monotonic() < deadline
            time.sleep(0.2)
        check(merged("node0", "node1"), 2, "torchrun")
    finally:
        for node in nodes:
            node.send_signal(signal.SIGKILL)
            node.wait()
    check(merged("node0", "node1"), 2, "torchrun")
    assert not any(row["ended"] for row in merged("node0", "node1")["summary"]["ranks"])
