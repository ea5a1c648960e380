import contextlib
import json
import random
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
    assert "::a.ipynb: Cell 5, line 5: " in gpuguard("check", "--format", "github").stdout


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


STEPS = """for step in range(1000):
    loss = torch.rand(8, device="cuda").mean()
    total = loss.item()"""


@pytest.mark.parametrize("broken", ["call(1,", 's = """text', "if (:\n  'text", "x = 1 + \\"])
def test_an_unfinished_cell_costs_only_its_last_statement(project, broken):
    project.write("a.ipynb", notebook(SETUP, f"{STEPS}\n{broken}", STEPS, '"""Done."""'))
    report = project.report()
    assert [(found["cell"], found["line"]) for found in report["findings"]] == [(3, 3), (4, 3)]
    assert report["summary"]["files_with_syntax_errors"] == 1


@pytest.mark.parametrize(
    "cell",
    [
        'text = """\n!important\n%d items"""',
        "rest = (7\n  %size)",
        "pip install torch timm\ncd /tmp\nls -l",
        'self.files = !ls\nnames["a"] = %pwd\nnp.*load*?',
        "!echo it's (fine",
    ],
)
def test_ipython_is_told_from_python(project, cell):
    project.write("a.ipynb", notebook(SETUP, cell, STEPS))
    report = project.report()
    assert [(found["cell"], found["line"]) for found in report["findings"]] == [(4, 3)]
    assert report["summary"]["files_with_syntax_errors"] == 0


def test_an_indented_cell_is_not_part_of_the_loop_before_it(project):
    timed = STEPS.replace("loss.item", "%time loss.item")
    project.write("a.ipynb", notebook(SETUP, timed, "    last = loss.item()"))
    assert [(f["cell"], f["line"], f["column"]) for f in project.findings()] == [(3, 3, 19)]


UPLOADS = f"""{STEPS}
    a = ("é😀\\n", torch.tensor(0.5, device="cuda"))
    b = (torch.zeros(4)
         .cuda())"""
FILLED = UPLOADS.replace("tensor(0.5", "full((), 0.5").replace(
    ")\n         .cuda()", ', device="cuda")'
)


@pytest.mark.parametrize("ascii_only", [False, True])
@pytest.mark.parametrize("as_lines", [False, True])
def test_fix_changes_only_the_code(project, ascii_only, as_lines):
    def saved(code):
        document = json.loads(notebook(SETUP, "", code))
        decoy = {"source": [UPLOADS], "cells": [{}]}
        source = code.splitlines(True) if as_lines else code
        document["cells"][-1] = {"outputs": [decoy], "source": source, "cell_type": "code"}
        text = json.dumps(document, indent=1, ensure_ascii=ascii_only)
        return text.replace("\n", "\r\n").encode()

    path = project.write("a.ipynb", saved(UPLOADS))
    for count in (2, 0):
        assert project.report("--fix")["summary"]["fixed"] == count
        assert path.read_bytes() == saved(FILLED)


def test_mutated_notebooks_are_checked_or_skipped_and_stay_valid(project):
    chance = random.Random(3)
    pieces = ["", *"{}[](),:'%!?#", '\\"', '", "', "\\n", "\\r", "\\\\", "\\u0000", "\\ufeff", '"']
    valid = []
    for number in range(300):
        text = notebook(SETUP, LOOP, UPLOADS)
        for at in chance.sample(range(len(text)), 3):
            text = text[:at] + chance.choice(pieces) + text[at + chance.randrange(2) :]
        path = project.write(f"{number}.ipynb", text)
        with contextlib.suppress(ValueError):
            json.loads(text)
            valid.append(path)
    summary = project.report("--fix")["summary"]
    assert summary["files"] + summary["files_skipped"] == 300 and summary["fixed"] > 50
    assert all(json.loads(path.read_text()) for path in valid)
