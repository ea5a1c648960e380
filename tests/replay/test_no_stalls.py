"""`gpuguard run` watches the buffer on a real GPU."""

import json
import sys
from pathlib import Path

import pytest

LOOP = """
import sys, gpuguard, {module} as library
from gpuguard.replay import *

columns = dict(goal=((3,), "float32"), reward=((), "float32"), done=((), "bool"))
columns |= dict(achieved=columns["goal"], image=((4, 84, 84), "uint8"))
buffer = ReplayBuffer(5000, columns, episodes=Episodes(32, "done"), n_step=NStep(3),
                      hindsight=Hindsight())
rows = dict((name, library.ones((32, *shape), dtype=getattr(library, dtype, bool), {place}))
            for name, (shape, dtype) in columns.items())
library.cuda.{synchronize}()
streams = [library.cuda.Stream(), library.cuda.Stream()]
with gpuguard.hot():
    for step in range(300):
        with streams[step % 2]:
            buffer.add(rows)
            buffer.set_beta(step / 300)
            batch = buffer.sample(len(buffer) // 8, scale_by=["batch", "buffer"][step % 2])
            buffer.update(batch.ids, batch["reward"])
            {extra}
"""
TRACKS = """
import gpuguard, numpy, torch
from gpuguard.replay import *

frame = ((84, 84), "uint8")
columns = dict(obs=frame, next_obs=frame, reward=((), "float32"), done=((), "bool"))
buffer = ReplayBuffer(5000, columns, episodes=Episodes(8, "done"), frames=Frames("obs", 4),
                      max_batch=32, {setting})
frames = torch.ones(8, 84, 84, dtype=torch.uint8, device="cuda")
rows = dict(obs=frames, next_obs=frames, reward=torch.ones(8, dtype=torch.float64, device="cuda"))
mask = torch.ones(8, dtype=torch.bool, device="cuda")
with gpuguard.hot():
    for step in range(300):
        buffer.add_to(mask, rows, done=numpy.arange(8) == step % 50)
        batch = buffer.sample(32, uniform=step % 2)
        buffer.update(batch.ids, buffer.get(batch.ids)["reward"])
"""
TORCH = {"module": "torch", "place": "device='cuda'", "synchronize": "synchronize"}
CUPY = {"module": "cupy", "place": "", "synchronize": "Device().synchronize"}


@pytest.fixture
def watch(gpuguard, python_path, tmp_path):
    def run(*arguments):
        options = ("--format", "json", "-o", "report.json")
        result = gpuguard("run", *options, "--", sys.executable, *arguments, env=python_path)
        assert result.returncode in (0, 1) and "Traceback" not in result.stderr, result.stderr
        report = json.loads((tmp_path / "report.json").read_text())
        assert report["summary"]["steps"] >= 100
        print(json.dumps(report["findings"], indent=1))  # shown whole if the test fails
        return [finding for finding in report["findings"] if finding["severity"] != "note"]

    return run


@pytest.mark.parametrize("library", [TORCH, CUPY], ids=["torch", "cupy"])
def test_the_hot_path_has_no_findings(watch, library):
    assert watch("-c", LOOP.format(**library, extra="")) == []


@pytest.mark.parametrize("setting", ["n_step=NStep(3)", "sequences=Sequences(8, 2)"])
def test_stacks_and_sequences_have_no_findings(watch, setting):
    assert watch("-c", TRACKS.format(setting=setting)) == []


def test_a_status_in_the_loop_would_be_found(watch):
    findings = watch("-c", LOOP.format(**TORCH, extra="buffer.status()"))
    assert {finding["rule"] for finding in findings} & {"sync", "readback"}


@pytest.mark.parametrize("options", [[], ["--eager", "--steps=300"]], ids=["graph", "eager"])
def test_the_dqn_example_has_no_findings(watch, options):
    assert watch(Path(__file__).parents[2] / "examples/dqn/train.py", *options) == []
