"""The `no_stalls` marker, on the test driver."""

import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree


def test_the_marker_fails_the_tests_that_stall(build, shell, tmp_path):
    marked = Path(shutil.copy(Path(__file__).parent / "marked_tests.py", tmp_path / "test_a.py"))
    (tmp_path / "test_b.py").write_text("def test_in_the_next_module():\n    assert True\n")
    options = ["-p", "gpuguard.pytest_plugin", "--strict-markers", "-rs", "--junitxml=out.xml", "."]
    variables = {"PYTHONPATH": build / "python", "LD_LIBRARY_PATH": build / "tests/run/driver"}
    shown = shell(sys.executable, "-m", "pytest", *options, status=1, cwd=tmp_path, **variables)
    assert "3 failed, 4 passed, 1 skipped" in shown and "not today" in shown

    cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    failures = {case.get("name"): found.text for case in cases for found in case.iter("failure")}
    line = marked.read_text().partition("# the stall")[0].count("\n") + 1
    assert f"test_a.py:{line}" in failures["test_waits_inside_its_region[a::b c]"]
    assert "assert (1 + 1) == 3" in failures["test_fails_by_itself"]
    assert "nothing was checked" in failures["test_never_uses_the_gpu"]
