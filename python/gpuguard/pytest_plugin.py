"""`@pytest.mark.no_stalls`: fails a test whose hot region makes the host wait for the GPU.

The probe must be in place before CUDA starts, so each marked test runs in a pytest of its own,
under `gpuguard run`. That pytest writes its reports to a file, and this one logs them as its own.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from gpuguard.__main__ import command_path

REPORTS_VARIABLE = "GPUGUARD_PYTEST_REPORTS"


class ReportWriter:
    """The inner pytest's half."""

    def __init__(self, config: pytest.Config, path: str) -> None:
        self.config = config
        self.path = path

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        data = self.config.hook.pytest_report_to_serializable(config=self.config, report=report)
        with open(self.path, "a") as file:
            print(json.dumps(data, default=repr), file=file)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "no_stalls(budget='all=0'): fail if the test's `with gpuguard.hot():` region stalls",
    )
    if path := os.environ.pop(REPORTS_VARIABLE, None):
        config.pluginmanager.register(ReportWriter(config, path), "gpuguard-inner")


def inner_pytest(item: pytest.Item, scratch: Path) -> list[str]:
    """The user's own command line, narrowed to one test."""
    config = item.config
    backwards = [str(word) for word in reversed(config.invocation_params.args)]
    for path in config.option.file_or_dir:
        if path in backwards:
            backwards.remove(path)
    options = backwards[::-1]
    options += [f"--basetemp={scratch}/tmp", f"--rootdir={config.rootpath}"]
    if config.pluginmanager.hasplugin("cacheprovider"):
        options += ["-o", f"cache_dir={scratch}/cache"]
    if config.pluginmanager.hasplugin("xdist"):
        options += ["-n0"]
    return [
        sys.executable,
        "-m",
        "pytest",
        *options,
        f"{item.path}::{item.nodeid.split('::', 1)[1]}",
    ]


def failure(item: pytest.Item, text: str) -> pytest.TestReport:
    keywords = dict.fromkeys(item.keywords, 1)
    return pytest.TestReport(item.nodeid, item.location, keywords, "failed", text, "call")


def judge(item: pytest.Item, call: pytest.TestReport, text: str) -> pytest.TestReport:
    """The report of a test that passed, when gpuguard found a stall or could not tell."""
    report = failure(item, text)
    report.duration, report.sections = call.duration, call.sections
    if hasattr(call, "wasxfail"):
        report.outcome, report.wasxfail = "skipped", call.wasxfail
    return report


def run_watched(item: pytest.Item, budget: str = "all=0") -> list[pytest.TestReport]:
    config = item.config
    with tempfile.TemporaryDirectory() as folder:
        verdict, log = Path(folder, "verdict"), Path(folder, "reports")
        log.touch()
        verdict.touch()
        watch = [str(command_path()), "run", f"--budget={budget}", f"--output={verdict}", "--"]
        done = subprocess.run(
            watch + inner_pytest(item, Path(folder)),
            cwd=config.invocation_params.dir,
            env={**os.environ, REPORTS_VARIABLE: str(log)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
        text = verdict.read_text() + done.stderr
        reports = [
            config.hook.pytest_report_from_serializable(config=config, data=json.loads(line))
            for line in log.read_text().splitlines()
        ]
    for report in reports:
        if isinstance(report.longrepr, list):  # a skip's place and reason, as JSON left them
            report.longrepr = tuple(report.longrepr)
    if not reports or reports[-1].when != "teardown":
        ending = f"the test did not finish under gpuguard (status {done.returncode})"
        return [failure(item, f"{ending}\n{text}{done.stdout}")]
    if done.returncode == 0 or not all(report.passed for report in reports):
        return reports
    return [judge(item, report, text) if report.when == "call" else report for report in reports]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
    marker = item.get_closest_marker("no_stalls")
    if not marker or item.config.pluginmanager.hasplugin("gpuguard-inner"):
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in run_watched(item, *marker.args, **marker.kwargs):
        item.ihook.pytest_runtest_logreport(report=report)
    # Earlier tests kept their wider fixtures alive for this one.
    item.session._setupstate.teardown_exact(nextitem)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
