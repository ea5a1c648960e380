"""Fixtures for every test that drives the built command. GG_BUILD names the build folder."""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("GG_BUILD", Path(__file__).parent.parent / "build")).resolve()


@pytest.fixture
def gpuguard(build, tmp_path, tmp_path_factory):
    """Runs the command, by default in the test's own folder and with an empty cache."""
    cache = tmp_path_factory.mktemp("cache")

    def run(*args, cwd=tmp_path, env=None, timeout=300, **options):
        return subprocess.run(
            [build / "gpuguard", *map(str, args)],
            cwd=cwd,
            env={**os.environ, "XDG_CACHE_HOME": str(cache), **(env or {})},
            capture_output=True,
            text=True,
            timeout=timeout,
            **options,
        )

    return run
