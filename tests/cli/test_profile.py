"""`check --profile`: a run's report guards source that has changed since."""

import json

import pytest

SOURCE = """import torch

def load_first(box):
    return box.value.item()

def load_second(box):
    return box.value.item()
"""
STALL = {
    "rule": "readback",
    "severity": "error",
    "path": "/elsewhere/pkg/a.py",
    "line": 7,
    "source": "    return box.value.item()",
    "scope": "load_second",
    "count": 50,
    "blocked_us": 1500.0,
    "saving_us": 900.0,
    "bytes": 200,
}


def profile(**fields):
    return json.dumps({"schema": 1, "tool": "run", "summary": {}, "findings": [STALL], **fields})


def test_a_measured_stall_is_found_after_its_line_has_moved(project):
    project.write("pkg/a.py", "\n\n\n" + SOURCE)
    project.write("other/a.py", SOURCE)
    project.write("run.json", profile())
    assert project.findings() == []
    (found,) = project.findings("--profile", "run.json")
    assert (found["path"], found["line"], found["severity"]) == ("pkg/a.py", 10, "error")
    assert (found["count"], found["blocked_us"], found["saving_us"]) == (50, 1500, 900)


def test_what_ran_on_each_step_is_hot(project):
    project.write(
        "a.py", "import torch\ndef load(x):\n    y = x + 1\n    torch.cuda.synchronize()\n"
    )
    ran = {"path": "a.py", "line": 2, "source": "y = x + 1", "scope": "load"}
    project.write("run.json", profile(findings=[], summary={"hot_lines": [ran]}))
    assert project.rules() == []
    assert project.rules("--profile", "run.json") == [("sync", 4)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (profile()[:-9], "cut off"),
        (profile(schema=7), "another version"),
        (profile(tool="check"), "written by `check`"),
        ('{"traceEvents": []}', "not a gpuguard"),
        (profile(findings=[{**STALL, "source": "other()"}]), "another program"),
    ],
)
def test_a_wrong_profile_is_named(project, text, message):
    project.write("pkg/a.py", SOURCE)
    project.write("run.json", text)
    refusal = project.refusal("--profile", "run.json")
    assert "run.json" in refusal and message in refusal
