"""`explain FILE:LINE`"""

import json

import pytest

PROGRAM = """import torch


def mean_of(x):
    return x.mean().item()


for step in range(1000):
    loss = torch.rand(8, device="cuda")
    host = torch.ones(8)
    total = mean_of(loss)
    if step % 100 == 0:
        print(loss.sum().item())
    last = loss.sum().item()  # gpu-ok: needed
    first = host.sum().item()
"""


@pytest.fixture
def explain(project, gpuguard):
    project.write("a.py", PROGRAM)

    def run(*arguments):
        done = gpuguard("explain", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_a_finding_has_its_values_frequency_and_way_there(explain):
    text = explain("a.py:5")
    assert text.startswith("a.py:5, in `mean_of`\n  return x.mean().item()\n")
    assert "How often: on every step" in text and "via: a.py:11: calls `mean_of`" in text
    assert "`x`: an array of torch, on the GPU" in text
    assert "Reported as an error [readback]" in text
    assert explain("a.py:5:12:") == text


def test_it_says_why_a_line_is_not_reported(explain, project):
    assert "calls `mean_of`, in a.py" in explain("a.py:11")
    assert "on some steps" in explain("a.py:13")
    assert "Not reported: `loss.sum().item()` [readback]" in explain("a.py:13")
    assert "a `gpu-ok` comment accepts it" in explain("a.py:14")
    assert "`host`: an array of torch, on the host" in explain("a.py:15")
    project.report("--write-baseline", "b.json")
    assert "the baseline accepts it" in explain("a.py:5", "--baseline", "b.json")
    assert "a `gpu-ok` comment accepts it" in explain("a.py:14", "--baseline", "b.json")
    project.configure("rules: {readback: off}\n")
    assert "`off` in .gpuguard.yaml" in explain("a.py:5")


def test_every_line_can_be_explained_with_or_without_the_cache(explain):
    places = [f"a.py:{line}" for line in range(1, PROGRAM.count("\n") + 1)]
    text = explain(*places)
    assert text.count("How often") == len(places) and explain(*places) == text


def test_a_notebooks_line_is_named_by_its_cell(explain, project):
    first, second = PROGRAM.split("for step")
    cells = [{"cell_type": "code", "source": text} for text in (first, "for step" + second)]
    project.write("n.ipynb", json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}))
    assert "via: n.ipynb:cell 2:4: calls `mean_of`" in explain("n.ipynb:cell 1:5")
    assert "on some steps" in explain("n.ipynb:cell 2:6")


def test_a_note_says_which_doubt_made_it_one(explain, project):
    project.write(
        "c.py",
        "import torch\n"
        "def _mean(record: Rollout):\n"
        "    return torch.mean(record.rewards).item()\n"
        "def drive(loader):\n"
        "    for batch in loader:\n"
        "        _mean(receive())\n",
    )
    assert "nothing in its function is seen to come from a device" in explain("c.py:3")


def test_the_users_text_cannot_drive_the_terminal(explain, project):
    project.write("b.py", project.loop('total = loss.item(); text = "\x1b[2J"'))
    assert "\x1b" not in explain("b.py:5")


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("a.py", "name a line"),
        ("a.py:0", "no line 0"),
        ("a.py:99", "no line 99"),
        ("a.py:cell 1:1", "no cells"),
        ("gone.py:1", "cannot read gone.py"),
        ("left/out.py:1", "excluded"),
        ("nonsense", "unknown rule"),
    ],
)
def test_a_bad_place_is_refused(project, gpuguard, word, cause):
    project.stall("a.py", "left/out.py")
    project.configure("exclude: [left/]\n")
    done = gpuguard("explain", word)
    assert done.returncode == 2 and cause in done.stderr


def test_a_functions_header_runs_as_often_as_the_function(explain):
    text = explain("a.py:4")
    assert "in `mean_of`" in text and "How often: on every step" in text


def test_outside_a_project_it_sees_what_check_sees(explain, project):
    project.write("lib/b.py", "def mean_of(x):\n    return x.mean().item()\n")
    project.write("a.py", "from lib.b import mean_of\n" + project.loop("mean_of(loss)"))
    assert [found["severity"] for found in project.findings()] == ["error"]
    assert "Reported as an error" in explain("lib/b.py:2")


def test_it_says_why_a_hot_stall_is_no_error(explain, project):
    project.write(
        "b.py",
        "import torch\nclass Net(torch.nn.Module):\n"
        "    def forward(self, x: torch.Tensor):\n        return x.sum().item()\n",
    )
    assert "warning [readback]: every step reaches it; that it stalls is likely" in explain(
        "b.py:4"
    )
    assert "is likely" not in explain("a.py:5")


def test_it_says_why_a_test_is_not_read(explain, project, gpuguard):
    project.stall("tests/b.py")
    assert "its path is that of a test" in gpuguard("explain", "tests/b.py:5").stderr
    assert "Reported as" in explain("tests/b.py:5", "--hot", "tests/")


def test_it_can_answer_for_one_program(explain, project):
    project.stall("b.py")
    assert "Reported as an error" in explain("a.py:5", "--entry", "a.py")
    text = explain("a.py:5", "--entry", "b.py")
    assert "Not reported" in text and "outside the entry's program" in text
