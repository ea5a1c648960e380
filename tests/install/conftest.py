"""This build, installed and packed once for all the tests here."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
STALL = 'import torch\nfor step in range(99):\n    print(torch.rand(8, device="cuda").sum())\n'


@pytest.fixture(scope="session")
def source():
    return SOURCE


@pytest.fixture(scope="session")
def shell(tmp_path_factory):
    """Runs a program with nothing of the checkout in its environment, and checks its status."""
    cache = str(tmp_path_factory.mktemp("cache"))
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command, status=0, cwd=None, **variables):
        environment = {
            **clean,
            "XDG_CACHE_HOME": cache,
            **{k: str(v) for k, v in variables.items()},
        }
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def tree(build, shell, tmp_path_factory):
    """Moved after it is installed, so that nothing can lean on the prefix."""
    folder = tmp_path_factory.mktemp("installed")
    shell("cmake", "--install", build, "--prefix", folder / "first", "--strip")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="session")
def packages(tree, shell, tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    shell(sys.executable, SOURCE / "packaging/make_packages.py", tree, folder)
    return {path.suffix: path for path in folder.iterdir()}


@pytest.fixture
def work(tmp_path):
    """A folder with one stall, on line 3 of train.py."""
    (tmp_path / "work").mkdir()
    (tmp_path / "work/train.py").write_text(STALL)
    return tmp_path / "work"


@pytest.fixture
def commit(shell):
    def run(folder):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Commit"]):
            shell("git", *identity, *arguments, cwd=folder)

    return run
