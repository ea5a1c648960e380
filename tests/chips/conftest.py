import json
import shutil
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
