"""On a GPU: the installed wheel runs `run`, the replay buffer and the pytest plugin.

GG_WHEEL names a wheel that was built elsewhere.
"""

import importlib.util
import json
import os
import sys

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")

TRAINING = """import pytest, torch, gpuguard
from gpuguard.replay import ReplayBuffer

def train(log):
    buffer = ReplayBuffer(64, {"x": ((), "float32")})
    buffer.add(x=torch.arange(64.0, device="cuda"))
    def step():
        batch = buffer.sample(16)
        buffer.update(batch.ids, batch["x"] + 1)
        return batch
    step()
    for _ in range(20):
        with gpuguard.hot():
            batch = step()
            if log:
                batch["x"].cpu()
    assert torch.equal(batch["x"].long(), batch.ids)

@pytest.mark.no_stalls
@pytest.mark.parametrize("log", [False, True])
def test_training(log):
    train(log)

if __name__ == "__main__":
    train(log=True)
"""
STALL_LINE = 16


@pytest.fixture
def installed(request, shell, tmp_path):
    wheel = os.environ.get("GG_WHEEL") or request.getfixturevalue("packages")[".whl"]
    shell(
        sys.executable, "-m", "pip", "install", "--no-index", "--target", tmp_path / "site", wheel
    )
    (tmp_path / "test_training.py").write_text(TRAINING)
    return lambda *command: shell(*command, status=1, cwd=tmp_path, PYTHONPATH=tmp_path / "site")


def test_run_finds_the_one_stall_beside_the_replay_buffer(installed):
    shown = installed(
        "site/bin/gpuguard", "run", "--format=json", sys.executable, "test_training.py"
    )
    serious = [found for found in json.loads(shown)["findings"] if found["severity"] != "note"]
    assert [(f["rule"], f["line"], f["count"]) for f in serious] == [("readback", STALL_LINE, 20)]


def test_the_plugin_fails_only_the_test_that_stalls(installed):
    shown = installed(sys.executable, "-m", "pytest", "test_training.py")
    assert "1 failed, 1 passed" in shown and "FAILED test_training.py::test_training[True]" in shown
    assert f"test_training.py:{STALL_LINE}" in shown
