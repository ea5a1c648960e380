import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def samples(tmp_path):
    shutil.copytree(Path(__file__).parent / "samples", tmp_path, dirs_exist_ok=True)


@pytest.fixture
def chips(gpuguard):
    """Runs `gpuguard chips` with the words of a string, and returns what it prints."""

    def run(words, status=0):
        done = gpuguard("chips", *words.split())
        assert done.returncode == status, done.stderr
        if status:
            assert done.stdout == ""
            return done.stderr
        return json.loads(done.stdout) if "--format json" in words else done.stdout

    return run


@pytest.fixture
def interrupt(build, tmp_path):
    """Presses Ctrl-C once an evolve has shown progress, and returns its summary."""

    def run(words):
        command = [build / "gpuguard", "chips", *f"{words} --seconds 200 --format json".split()]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
            assert any(line.startswith("generation") for line in process.stderr)
            process.send_signal(signal.SIGINT)
            summary = json.load(process.stdout)
        assert process.returncode == 0 and summary["interrupted"]
        return summary

    return run


@pytest.fixture
def tool(tmp_path):
    """Runs an outside program in the test's folder, and returns what it prints."""

    def run(name, *arguments):
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")
        return subprocess.check_output([name, *arguments], cwd=tmp_path, text=True)

    return run
