"""A launcher starts a command for each rank: their exit statuses, and which of them speaks."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from test_hang import WORDS, Run, script
from test_launchers import mpirun  # noqa: F401

CLIENTS = Path(__file__).parent / "clients"
# It says when it has made its calls, and ends with its input.
PROGRAM = """\
import ctypes, sys
cuda, device = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
cuda.cuMemAlloc_v2(ctypes.byref(device), 8)
for _ in range(20):
    cuda.cuMemsetD8Async(device, 0, ctypes.c_size_t(8), None)
    if "stalls" in sys.argv:
        cuda.cuCtxSynchronize()
print("ready", flush=True)
sys.exit(int(sys.stdin.read() or 0))
"""


def place(rank, size=2, here=2, job="7"):
    names = {"RANK": rank, "SIZE": size, "LOCAL_SIZE": here}
    return {f"OMPI_COMM_WORLD_{k}": str(v) for k, v in names.items()} | {"PMIX_NAMESPACE": job}


@pytest.fixture
def start(build, driver_env, tmp_path):
    (tmp_path / "train.py").write_text(PROGRAM)
    (tmp_path / "tmp").mkdir()

    def run(variables, *arguments, options=()):
        process = subprocess.Popen(
            [build / "gpuguard", "run", *options, "--", sys.executable, "train.py", *arguments],
            env={**os.environ, **driver_env, **variables, "TMPDIR": str(tmp_path / "tmp")},
            cwd=tmp_path,
            text=True,
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        )
        assert process.stdout.readline() == "ready\n"
        return process

    return run


def end(process, status=""):
    process.said = process.communicate(str(status))[1]
    return process.returncode


def test_the_last_rank_to_end_carries_the_status(start, tmp_path):
    ranks = [start(place(n, 3, 3), *["stalls"] * (n == 0)) for n in range(3)]
    assert [end(rank) for rank in ranks] == [0, 0, 1]
    assert "[sync]" in ranks[0].said and "another rank" in ranks[2].said
    assert not list((tmp_path / "tmp").iterdir())


def test_a_rank_whose_program_fails_says_so_at_once(start):
    ranks = [start(place(n)) for n in range(2)]
    assert (end(ranks[0], 3), end(ranks[1])) == (3, 0)


@pytest.mark.parametrize(
    "variables",
    [
        [place(0, job="7"), place(1, job="8")],
        [{"RANK": str(n), "WORLD_SIZE": "2", "MASTER_PORT": "1"} for n in range(2)],
    ],
    ids=["two jobs", "no launcher"],
)
def test_other_commands_keep_their_own_status(start, variables):
    first, second = start(variables[0], "stalls"), start(variables[1])
    assert (end(first), end(second)) == (1, 0)


SLURM = {"SLURM_PROCID": "1", "SLURM_NTASKS": "2", "SLURM_STEP_NUM_NODES": "2"}
TORCHRUN = {"RANK": "1", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "1"}


@pytest.mark.parametrize("variables", [place(1, here=1), SLURM, TORCHRUN])
def test_ranks_on_other_hosts_are_not_ended_unless_a_gate_is_given(start, variables):
    rank = start(variables, "stalls")
    assert end(rank) == 0 and "exit 0 in place of 1" in rank.said
    for gate in "--fail-on=warning", "--budget=sync=0":
        assert end(start(variables, "stalls", options=[gate])) == 1


def test_a_killed_job_leaves_no_status_and_no_file(start, tmp_path):
    first, killed = start(place(0), "stalls"), start(place(1))
    assert end(first) == 0
    killed.send_signal(signal.SIGKILL)
    end(killed)
    assert end(start(place(0))) == 0
    killed = start(place(1))
    killed.send_signal(signal.SIGKILL)
    end(killed)
    assert end(start({})) == 0
    assert not list((tmp_path / "tmp").iterdir())


def test_a_killed_rank_s_claim_on_an_output_goes_with_the_next_run(start, tmp_path):
    killed = start(place(0), options=["-o", "out"])
    killed.send_signal(signal.SIGKILL)
    end(killed)
    assert list(tmp_path.glob(".out*"))
    assert end(start({}, options=["-o", "out"])) == 0 and not list(tmp_path.glob(".out*"))


def test_open_mpi_lets_rank_0_save_after_the_others_have_ended(
    build,
    driver_env,
    mpirun,  # noqa: F811
    tmp_path,
):
    saves = """
import os, time, pathlib
if os.environ["OMPI_COMM_WORLD_RANK"] == "0":
    pathlib.Path("started").touch()
    while len(list(pathlib.Path().glob("ended.*"))) < 2:
        time.sleep(0.05)
    pathlib.Path("saved").touch()
while not os.path.exists("started"):
    time.sleep(0.05)
"""
    (tmp_path / "train.py").write_text(PROGRAM.rpartition("sys.exit")[0] + saves)
    rank = '"$@"; status=$?; echo $status > ended.$OMPI_COMM_WORLD_RANK; exit $status'
    command = [build / "gpuguard", "run", "--", sys.executable, "train.py", "stalls"]
    done = subprocess.run(
        [*mpirun, "sh", "-c", rank, "sh", *command],
        env={**os.environ, **driver_env},
        cwd=tmp_path,
        capture_output=True,
        timeout=300,
    )
    assert [(tmp_path / f"ended.{n}").read_text() for n in range(3)] == ["1\n", "0\n", "0\n"]
    assert done.returncode == 1 and (tmp_path / "saved").exists()


def test_in_a_large_job_with_kept_logs_rank_0_speaks(start):
    def said(rank, size, *options):
        process = start(place(rank, size, size), "stalls", options=options)
        assert end(process) == 1
        return process.said

    assert "For all: gpuguard report logs\n" in said(0, 9, "--keep-log=logs")
    assert said(1, 9, "--keep-log=logs") == ""
    assert "[sync]" in said(1, 8, "--keep-log=few") and "[sync]" in said(1, 9)


def test_only_rank_0_has_a_live_panel(start):
    # The other has had longer to print one.
    other, first = (start(place(n), options=["--live"]) for n in (1, 0))
    assert "rank 0, step " in next(line for line in first.stderr if "last minute" in line)
    end(first), end(other)
    assert "last minute" not in other.said


@pytest.mark.parametrize("scenario", ["absent_of_3", "different_call_of_2"])
def test_ranks_that_share_a_folder_name_the_guilty_one_at_once(
    build, driver_env, tmp_path, scenario
):
    size, options = scenario[-1], ["--keep-log", "logs"]
    ranks = [
        Run(build, driver_env, tmp_path, script(scenario), options, RANK=str(n), WORLD_SIZE=size)
        for n in range(int(size))
    ]
    assert any(WORDS[scenario] in line and "error" in line for line in ranks[0].process.stderr)
    assert ranks[0].process.poll() is None
    for rank in ranks:
        rank.end()
    assert "rank 1: " in ranks[0].rest


def test_a_rank_without_a_record_of_the_hang_is_named(build, driver_env, tmp_path, gpuguard):
    ranks = [
        Run(
            build,
            driver_env,
            tmp_path,
            script("absent_of_3"),
            ["--keep-log", f"node{n}"],
            RANK=str(n),
            WORLD_SIZE="3",
        )
        for n in range(3)
    ]
    for rank in ranks:
        rank.first_line()
    report = json.loads(gpuguard("report", "--format=json", "node0", "node2").stdout)
    for rank in ranks:
        rank.end()
    [hang] = [finding for finding in report["findings"] if finding["rule"] == "hang"]
    assert hang["message"].endswith("there is no record here of rank 1")


COUNTS_SIGNALS = """\
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, wanted := {signal.SIGTERM, signal.SIGUSR1, signal.SIGALRM})
print("ready", flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGALRM:
    print(number.name, flush=True)
"""


def test_a_signal_for_the_whole_job_comes_once(build, driver_env, tmp_path):
    command = subprocess.Popen(
        [build / "gpuguard", "run", "--", sys.executable, "-c", COUNTS_SIGNALS],
        env={**os.environ, **driver_env, "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )

    def pass_on(number):
        command.send_signal(number)
        return command.stdout.readline()

    assert command.stdout.readline() == "ready\n"
    for _ in range(2):
        assert pass_on(signal.SIGUSR1) == "SIGUSR1\n"
        # Else the two might come as one.
        command.send_signal(signal.SIGSTOP)
        os.waitpid(command.pid, os.WUNTRACED)
        os.killpg(command.pid, signal.SIGUSR1)
        assert command.stdout.readline() == "SIGUSR1\n"
        command.send_signal(signal.SIGCONT)
        assert pass_on(signal.SIGTERM) == "SIGTERM\n"
    assert pass_on(signal.SIGALRM) == ""
    command.wait()
