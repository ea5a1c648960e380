"""Exit 0 means that everything asked for was checked, and a part never replaces the whole."""

import json

import pytest

CLEAN = "import torch\n"
UNREADABLE = {
    "huge.py": ("x = 1\n" * 1_500_000, "larger than 8 MiB"),
    "cut.ipynb": ('{"cells": [', "cut off"),
    "cell.ipynb": ('{"cells": [{"cell_type": "code", "source": 3}]}', "cell 1 is damaged"),
    "wide.py": (CLEAN.encode("utf-16"), "UTF-16"),
    "wide.cu": ("int a;\n".encode("utf-16-be"), "UTF-16"),
    "wide.ipynb": ('{"cells": []}'.encode("utf-16"), "UTF-16"),
    "mac.py": ("# comment\rimport torch\rx = 1\r", "CR alone"),
    "wrong.py": (b"# coding: ascii\n# caf\xe9\n", "coding line"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_a_skipped_file_is_not_clean_in_any_format(project, gpuguard, name):
    content, cause = UNREADABLE[name]
    project.write("a.py", CLEAN)
    project.write(name, content)
    formats = ["text", "json", "sarif", "github"]
    runs = [gpuguard("check", "--fail-on", "never", "--format", form) for form in formats]
    assert all(d.returncode == 2 and name in d.stderr and cause in d.stderr for d in runs)
    text, report, sarif, github = (done.stdout for done in runs)
    assert "No findings" not in text and "Checked 1 file; skipped 1" in text
    assert [skip["path"] for skip in json.loads(report)["summary"]["skipped"]] == [name]
    (notice,) = json.loads(sarif)["runs"][0]["invocations"][0]["toolExecutionNotifications"]
    assert notice["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == name
    assert github.startswith(f"::error file={name},") and cause in github
    assert cause in project.refusal(name)
    project.configure(f"exclude: [{name}]")
    assert gpuguard("check").returncode == gpuguard("check", name).returncode == 0


@pytest.mark.parametrize(
    ("configuration", "arguments", "cause"),
    [
        ("", ["docs"], "no source file"),
        ("exclude: ['*.py']", [], "no source file"),
        ("", ["a.py", "docs/notes.txt"], "skipped docs/notes.txt"),
        ("", ["a.py", "out"], "skipped out: git ignores it"),
        ("", ["--hot", "kernals"], "'kernals' matches no source file"),
        ("hot: [a.py, kernals]", ["a.py"], "'kernals' matches no source file"),
    ],
)
def test_checking_less_than_was_asked_is_not_clean(
    project, gpuguard, configuration, arguments, cause
):
    for name in ("a.py", "docs/notes.txt", "out/b.py"):
        project.write(name, CLEAN)
    project.write(".gitignore", "out/\n")
    project.configure(configuration)
    project.commit()
    done = gpuguard("check", *arguments)
    assert done.returncode == 2 and cause in done.stderr


def test_a_change_to_no_source_file_is_clean(project, gpuguard):
    project.stall("a.py")
    project.commit()
    project.write("notes.txt", "")
    project.git("add", "-A")
    assert gpuguard("check", "--staged").returncode == gpuguard("check", "--diff").returncode == 0


@pytest.mark.parametrize("first", ["#!/usr/bin/env python3", "#!/opt/bin/python3.12 -u"])
def test_a_script_without_an_ending_is_python(project, first):
    project.write("README", "")
    project.commit()
    script = f"{first}\n" + project.loop("total = loss.item()")
    project.write("bin/train", script)
    project.write("bin/launch", script.replace(first, "#!/bin/sh"))
    project.write("train.v2", script)
    project.git("add", "-A")
    for arguments in ([], ["bin/train"], ["--staged"], ["--diff"]):
        assert project.places(*arguments) == [("bin/train", 6)], arguments
    assert project.places("train.v2") == [("train.v2", 6)]


def test_either_name_of_the_configuration_counts(project):
    project.stall("a.py")
    project.write(".gpuguard.yml", "rules: {readback: note}")
    assert [found["severity"] for found in project.findings()] == ["note"]
    project.configure("")
    assert "keep one" in project.refusal()


@pytest.mark.parametrize(
    ("patterns", "left"),
    [
        ("build", ["builds/c.py", "model_builder.py"]),
        ("build/", ["builds/c.py", "model_builder.py"]),
        ("builder.py, ild/, src/bu", None),
        ("/build", ["builds/c.py", "model_builder.py", "src/build/b.py"]),
        ("'*.py', '!b.py'", ["src/build/b.py"]),
    ],
)
def test_exclude_matches_whole_names(project, patterns, left):
    names = ["build/a.py", "builds/c.py", "model_builder.py", "src/build/b.py"]
    project.stall(*names)
    project.configure(f"exclude: [{patterns}]")
    assert project.paths() == (left or names)


@pytest.mark.parametrize(
    "name", ["a\n::error::x", "::error::x", "a\n \u2003::error::x", "##[error]"]
)
def test_a_name_starts_no_workflow_command(project, gpuguard, name):
    project.write(name + ".ipynb", "{")
    project.stall(name + ".py")
    for arguments in ([], ["--", name + ".ipynb"]):
        done = gpuguard("check", *arguments)
        lines = (done.stdout + done.stderr).splitlines()
        assert "error" in done.stderr
        assert not [line for line in lines if line.lstrip().startswith("::") or "##[" in line]


@pytest.mark.parametrize("in_git", [False, True])
def test_a_baseline_keeps_the_entries_of_files_that_were_not_checked(project, gpuguard, in_git):
    def listed_after(*paths):
        gpuguard("check", *paths, "--write-baseline", "b.json")
        return [e["path"] for e in json.loads((project.root / "b.json").read_text())["findings"]]

    names = ["a.py", "b.py", "sub/c.py", "sub/d.py"]
    project.stall(*names)
    if in_git:
        project.commit()
    assert listed_after() == listed_after("a.py") == listed_after("sub") == names
    project.write("a.py", CLEAN)
    (project.root / "sub/c.py").unlink()
    assert listed_after("a.py") == names[1:]
    project.write("b.py", CLEAN.encode("utf-16"))
    assert listed_after() == ["b.py", "sub/d.py"]
    whole = (project.root / "b.json").read_text()
    project.write("b.json", "<<<<<<< ours\n" + whole)
    assert "cannot keep the entries" in project.refusal("a.py", "--write-baseline", "b.json")
    project.write("b.py", CLEAN)
    assert listed_after() == ["sub/d.py"]


def test_sarif_fingerprints_tell_a_notebooks_findings_apart(project, gpuguard):
    def fingerprints(*cells):
        cells = [{"cell_type": "code", "source": source} for source in cells]
        project.write("a.ipynb", json.dumps({"cells": cells}))
        results = json.loads(gpuguard("check", "--format", "sarif").stdout)["runs"][0]["results"]
        return [result["partialFingerprints"]["primaryLocationLineHash"] for result in results]

    loop = project.loop("a = loss.item()", "b = loss.tolist()")
    before = fingerprints(loop, loop)
    assert len(set(before)) == 4
    assert fingerprints("import os", "\n" + loop, loop) == before


def test_ports_baseline_keeps_other_files_entries_too(project, gpuguard):
    def listed_after(*paths):
        gpuguard("port", "--scan", *paths, "--write-baseline", "b.json")
        return {e["path"] for e in json.loads((project.root / "b.json").read_text())["findings"]}

    for name in ("a.cu", "b.cu"):
        project.write(name, "__global__ void f(int *a) { unsigned m = __ballot_sync(~0u, *a); }\n")
    assert listed_after(".") == listed_after("a.cu") == {"a.cu", "b.cu"}
    project.write("a.cu", "__global__ void f() {}\n")
    assert listed_after("a.cu") == {"b.cu"}


def test_a_baseline_replaces_only_one_of_its_own_command(project, gpuguard):
    project.stall("a.py")
    for text in ('{"schema": 1, "tool": "run", "baseline": true, "findings": []}', '{"a": 1}'):
        path = project.write("b.json", text)
        assert "would overwrite b.json" in project.refusal("--write-baseline", "b.json")
        assert path.read_text() == text


def test_a_link_to_a_folder_elsewhere_is_named(project, gpuguard):
    project.stall("elsewhere/a.py", "own/b.py")
    (project.root / "own/shared").symlink_to("../elsewhere")
    assert "own/shared: it is a link to a folder outside" in gpuguard("check", "own").stderr


def test_links_within_the_project_are_not_passed_over(project, gpuguard):
    project.stall("elsewhere/a.py")
    project.write("own/b.py", "")
    (project.root / "own/shared").symlink_to("../elsewhere")
    (project.root / "own/a.py").symlink_to("../elsewhere/a.py")
    project.commit()
    done = gpuguard("check", "own")
    assert done.returncode == 1 and done.stdout.startswith("own/a.py:")
    assert "own/shared: it is a link to a folder outside" in done.stderr
    assert "own/" not in gpuguard("check", ".").stdout


def test_a_revision_has_its_own_scripts_and_configuration(project):
    project.write("LICENSE", "")
    project.commit()
    project.write("train", "#!/usr/bin/python3\n" + project.loop("total = loss.item()"))
    project.write("notes", project.loop("total = loss.item()"))
    project.write(".gpuguard.yml", "rules: {readback: note}")
    project.commit()
    project.git("checkout", "-q", "HEAD~")
    found = project.findings("--diff", "HEAD..main")
    assert [(finding["path"], finding["severity"]) for finding in found] == [("train", "note")]
