"""Runs programs under `gpuguard run`, and reads what their sources expect.

The test driver stands in for the real one unless GG_REAL_DRIVER is set, as `make test-gpu` does.
"""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from made_up import SOURCE, Program
from pytest import approx

HERE = Path(__file__).parent
DEPS = HERE.parent.parent / ".deps"
VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15", "3.13t", "3.14t"]
MARK = re.compile(r"(?://|#) (expect|note): ([a-z-]+(?:, [a-z-]+)*)")
SCENARIO = re.compile(r"^(?:SCENARIO\((\w+)\)|def (\w+)\(\):  # scenario)")
STALL_RULES = {"readback", "sync", "blocking-upload", "hot-alloc", "default-stream"}


def marks_by_scenario(source):
    """The marks after each scenario's first line, as (file name, line, rule, kind)."""
    marks = {None: set()}
    scenario = None
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if start := SCENARIO.match(line):
            scenario = start[1] or start[2]
            marks[scenario] = set()
        elif mark := MARK.search(line):
            marks[scenario] |= {(source.name, number, r, mark[1]) for r in mark[2].split(", ")}
    return marks


def pytest_generate_tests(metafunc):
    """A test marked `scenarios(FILE...)` gets each `scenario` of those clients, and its `marks`."""
    if chosen := metafunc.definition.get_closest_marker("scenarios"):
        cases = [
            pytest.param(name, marks, id=name)
            for file in chosen.args
            for name, marks in marks_by_scenario(HERE / "clients" / file).items()
            if name
        ]
        metafunc.parametrize(("scenario", "marks"), cases)


def pytest_configure(config):
    config.addinivalue_line("markers", "scenarios(files): one test for each scenario in them")


@dataclass
class Watched:
    status: int
    stdout: str
    stderr: str
    report: dict | None

    @property
    def summary(self):
        assert self.report, self.stderr
        return self.report["summary"]

    @property
    def findings(self):
        assert self.report, self.stderr
        return [f for f in self.report["findings"] if f["rule"] in STALL_RULES]

    @property
    def marks(self):
        """The findings, in the form that marks_by_scenario() gives."""
        kinds = {"error": "expect", "warning": "expect", "note": "note"}
        return {
            (Path(f["path"]).name, f["line"], f["rule"], kinds[f["severity"]])
            for f in self.findings
        }


@pytest.fixture(scope="session")
def marks_in():
    return lambda source: marks_by_scenario(source)[None]


@pytest.fixture(scope="session")
def driver_env(build):
    env = {"PYTHONPATH": str(build / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
    if not os.environ.get("GG_REAL_DRIVER"):
        env["LD_LIBRARY_PATH"] = str(build / "tests/run/driver")
    return env


@pytest.fixture(scope="session")
def client(build):
    return build / "tests/run/run_client"


@pytest.fixture
def watch(gpuguard, driver_env, tmp_path):
    def run(*command, options=(), env=None, **more):
        path = tmp_path / "report.json"
        path.unlink(missing_ok=True)
        arguments = ["run", "--format", "json", "-o", path, *options, "--", *command]
        done = gpuguard(*arguments, env={**driver_env, **(env or {})}, **more)
        report = json.loads(path.read_text()) if path.exists() else None
        return Watched(done.returncode, done.stdout, done.stderr, report)

    return run


@pytest.fixture(params=["system", *VERSIONS])
def python(request):
    if request.param == "system":
        return sys.executable
    path = DEPS / f"python{request.param}/bin/python"
    if not path.exists():
        pytest.skip(
            f"no CPython {request.param}: `make test` installs it where there is micromamba"
        )
    return path


@pytest.fixture
def program(tmp_path):
    """A made-up one, which `analyse` reports on."""
    (tmp_path / "train.py").write_text(SOURCE)
    return Program(tmp_path / "train.py")


@pytest.fixture
def analyse(gpuguard, tmp_path):
    def run(program, *options, text=False):
        program.save(tmp_path / "logs")
        done = gpuguard(
            "run", "--from-log", "logs", *options, *([] if text else ["--format", "json"])
        )
        if text:
            return done
        report = json.loads(done.stdout)
        summary = report["summary"] | {"status": done.returncode, "findings": report["findings"]}
        summary["rows"] = {(f["rule"], f["line"]): f["idle_us"] for f in report["findings"]}
        summary["saves"] = {
            (f["rule"], f["line"]): f["saving_us"] / summary["steps"] for f in report["findings"]
        }
        explained = sum(f["idle_us"] for f in report["findings"]) + summary["unexplained_idle_us"]
        assert explained == approx(summary["gpu_idle_us"], abs=0.1)
        return summary

    return run
