"""What the probe logs of a process's rank, and of its collectives."""

import socket
import struct
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

LIBRARIES = Path(__file__).parent / "clients/site-packages"
RANK, COLLECTIVE_CALL = 104, 105
NONE, NCCL, TORCHRUN, OPEN_MPI, MPICH, SLURM = range(6)
ALL_REDUCE, BROADCAST, SEND, RECEIVE = 0, 5, 9, 10
STAGING_OFFSET, RECORDS_OFFSET = 4096, 4096 + 256 * 1024
LAYOUTS = {
    RANK: ("iiiiIxxxxQQQQ16s72s", "rank size local device launcher job world clock time bus host"),
    COLLECTIVE_CALL: ("QQQQiiiHH", "communicator sequence time bytes rank size peer kind thread"),
}


def records(log, kind):
    data = log.read_bytes()
    written, flushed = struct.unpack_from("QQ", data, 24)
    data = data[RECORDS_OFFSET:][:flushed] + data[STAGING_OFFSET:][: written - flushed]
    layout, names = LAYOUTS[kind]
    at, found = 0, []
    while at < len(data):
        words, own_kind = struct.unpack_from("HB", data, at)
        if own_kind == kind:
            values = struct.unpack_from(layout, data, at + 8)
            found.append(SimpleNamespace(**dict(zip(names.split(), values, strict=True))))
        at += 8 * words
    return found


@pytest.fixture
def logs(watch, tmp_path):
    def run(text, env=None):
        (tmp_path / "program.py").write_text(text)
        env = {"PYTHONPATH": str(LIBRARIES), "MEETING": str(tmp_path / "meeting"), **(env or {})}
        done = watch(sys.executable, "program.py", options=["--keep-log", "logs"], env=env)
        assert done.summary["exit_status"] == 0, done.stderr
        found = (tmp_path / "logs").glob("**/*.gglog")
        return sorted(found, key=lambda log: records(log, RANK)[-1].rank)

    return run


ONE_CALL = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)"
IN_SLURM = {"SLURM_PROCID": "1", "SLURM_NTASKS": "2", "SLURM_LOCALID": "0"}
IN_OPEN_MPI = {
    f"OMPI_COMM_WORLD_{name}": n for name, n in [("RANK", "5"), ("SIZE", "8"), ("LOCAL_RANK", "1")]
}


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({}, (NONE, 0, 0, -1)),
        (IN_SLURM, (SLURM, 1, 2, 0)),
        ({**IN_SLURM, "RANK": "11", "WORLD_SIZE": "16", "LOCAL_RANK": "3"}, (TORCHRUN, 11, 16, 3)),
        ({**IN_SLURM, **IN_OPEN_MPI}, (OPEN_MPI, 5, 8, 1)),
        ({"PMI_RANK": "2", "PMI_SIZE": "3"}, (MPICH, 2, 3, -1)),
        ({**IN_SLURM, "RANK": "captain", "WORLD_SIZE": "4"}, (SLURM, 1, 2, 0)),
        ({"RANK": "4", "WORLD_SIZE": "4"}, (NONE, 0, 0, -1)),
        ({"RANK": "1"}, (NONE, 0, 0, -1)),
    ],
)
def test_the_launcher_gives_the_rank(logs, env, expected):
    before = time.time_ns(), time.monotonic_ns()
    own = records(logs(ONE_CALL, env)[0], RANK)[-1]
    assert (own.launcher, own.rank, own.size, own.local) == expected
    assert own.host.rstrip(b"\0").decode() == socket.gethostname()
    assert before[0] <= own.time <= time.time_ns()
    assert before[1] <= own.clock <= time.monotonic_ns()


SPAWNED = """import multiprocessing
from job_library import Rank

def work(rank):
    own = Rank(rank, 4)
    pair = own.split(rank % 2)
    own.all_reduce(100)
    own.all_reduce(7, among=pair)
    own.broadcast(3, root=2)
    own.send((rank + 1) % 4)
    own.receive((rank - 1) % 4)
    own.synchronize()

if __name__ == "__main__":
    for rank in range(4):
        multiprocessing.get_context("spawn").Process(target=work, args=(rank,)).start()
"""


@pytest.mark.parametrize("env", [{}, IN_SLURM])
def test_spawned_ranks_agree_on_their_collectives(logs, env):
    found = logs(SPAWNED, env)
    places = [records(log, RANK)[-1] for log in found]
    assert [(p.launcher, p.rank, p.size) for p in places] == [(NCCL, n, 4) for n in range(4)]
    calls = [records(log, COLLECTIVE_CALL) for log in found]
    for rank, own in enumerate(calls):
        assert [(c.kind, c.sequence, c.bytes, c.rank, c.size, c.peer) for c in own] == [
            (ALL_REDUCE, 1, 400, rank, 4, -1),
            (ALL_REDUCE, 1, 28, rank // 2, 2, -1),
            (BROADCAST, 2, 12, rank, 4, 2),
            (SEND, 1, 1024, rank, 4, (rank + 1) % 4),
            (RECEIVE, 1, 1024, rank, 4, (rank - 1) % 4),
        ]
    world, pairs = places[0].world, [own[1].communicator for own in calls]
    assert {own[0].communicator for own in calls} == {p.world for p in places} == {world}
    assert pairs[:2] == pairs[2:]
    assert len({world, *pairs}) == 3
