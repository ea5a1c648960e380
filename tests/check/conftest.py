import json

import pytest


@pytest.fixture
def check(gpuguard):
    """Checks the test's folder, and gives the findings."""

    def run(*args, **options):
        done = gpuguard("check", "--format", "json", *(args or ["."]), **options)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)["findings"]

    return run
