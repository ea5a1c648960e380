import json
import time

import pytest


def notebook(*cells, language="python"):
    return json.dumps(
        {
            "nbformat": 4,
            "metadata": {"kernelspec": {"language": language}},
            "cells": [
                {"cell_type": "markdown", "source": "loss.item()"},
                *({"cell_type": "code", "source": cell.splitlines(True)} for cell in cells),
            ],
        }
    )


SETUP = "%matplotlib inline\n!pip install \\\n  torch\nimport torch\nnames = !ls\ntorch.rand?"
SHELL = "%%bash\nfor x in *; do echo $x; done"
LOOP = """%%time
for step in range(1000):
    loss = torch.rand(8, device="cuda").mean()
    a = loss.item()  # gpu-ok: rare
    %time b = loss.item()"""


def test_findings_have_their_cell_and_line(project, gpuguard):
    project.write("a.ipynb", notebook(SETUP, "", SHELL, LOOP))
    report = project.report()
    (found,) = report["findings"]
    assert [found[key] for key in ("cell", "line", "column", "end_line")] == [5, 5, 15, 5]
    assert found["source"] == "    %time b = loss.item()"
    assert (found["trace"][0]["cell"], found["trace"][0]["line"]) == (5, 2)
    assert report["summary"]["files_with_syntax_errors"] == 0
    assert gpuguard("check").stdout.startswith("a.ipynb:cell 5:5:15: error")
    assert "::Cell 5, line 5: " in gpuguard("check", "--format", "github").stdout


def test_diff_compares_the_code(project):
    project.write("a.ipynb", notebook(SETUP, LOOP))
    project.commit()
    project.write("a.ipynb", notebook(SETUP, "x = 1", LOOP + "\n    c = loss.item()"))
    assert [(found["cell"], found["line"]) for found in project.findings("--diff")] == [(4, 6)]


def test_another_language_is_left_alone(project):
    project.write("a.ipynb", notebook(SETUP, LOOP, language="julia"))
    assert project.findings() == []


@pytest.mark.parametrize("text", ["", '{"cells": [', '{"worksheets": []}'])
def test_a_damaged_notebook_is_named(project, gpuguard, text):
    project.write("a.ipynb", text)
    assert "skipped a.ipynb" in gpuguard("check").stderr
    assert "a.ipynb" in project.refusal("a.ipynb")


def test_the_cached_copy_gives_way_to_damage_and_to_changes(project, tmp_path_factory):
    cache = tmp_path_factory.mktemp("own-cache")
    env = {"XDG_CACHE_HOME": str(cache)}
    project.write("a.ipynb", notebook(SETUP, LOOP))
    time.sleep(2.1)  # a newer file is not cached
    expected = project.findings(env=env)
    (copy,) = cache.glob("gpuguard/notebooks/*")
    assert project.findings(env=env) == expected != []
    copy.write_text(copy.read_text().replace("item", "size"))
    assert project.findings(env=env) == expected
    project.write("a.ipynb", notebook(SETUP, LOOP.replace("b = loss.item", "b = loss.size")))
    assert project.findings(env=env) == []
