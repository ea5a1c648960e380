"""Source and notebooks that their own tools accept."""

import json
import math

import pytest


@pytest.mark.parametrize(
    ("head", "encoding", "word"),
    [
        ("# -*- coding: latin-1 -*-\n\n", "latin-1", "größe"),
        ("#!/usr/bin/python\n# vim: set fileencoding=cp1252 :\n", "cp1252", "œuvre"),
        ("# coding=shift_jis\r\n\r\n", "shift_jis", "表"),  # its second byte is a backslash
        ("\n# coding: gbk\n", "gbk", "损失"),
        ("# coding: euc_kr\n\n", "euc_kr", "손실"),
        ("# coding: iso8859_15\n\n", "iso8859_15", "cœur"),
    ],
)
def test_the_coding_line_is_honoured(project, head, encoding, word):
    text = head + project.loop(f'{word} = loss; print("{word}", "\\\\", {word}.item())')
    project.write("a.py", text.encode(encoding))
    report = project.report()
    project.write("a.py", "\n\n" + text.removeprefix(head))
    assert len(report["findings"]) == 1 and report == project.report()


@pytest.mark.parametrize(
    "statement",
    [
        "class A[T=int]: pass",
        "class A[\n    T: (int, str) = int,  # a comma, and a ]\n    U = dict[str, ']'],\n]: pass",
        "def f[T: int = int, *Ts = *tuple[int], **P = [int]](x=1): pass",
        "type A[T = int] = list[T]",
        "lazy import json\nif json:\n    lazy from a import b\n    pass",
        "x = {**a for a in b}, [*a for a in b]",
        "x = t'{a!r:>{b}}'",
        "try: pass\nexcept A, B: pass",
    ],
)
def test_current_python_is_accepted(project, statement):
    project.write("a.py", project.loop("total = loss.item()") + statement + "\n")
    report = project.report()
    assert (len(report["findings"]), report["summary"]["files_with_syntax_errors"]) == (1, 0)


@pytest.mark.parametrize(
    "value",
    [math.nan, [math.inf, -math.inf], 10**400, "\ud83d", "\ude00\ud83d\ude00\\ud83d", "a\0"],
    ids=["nan", "infinity", "huge", "half", "halves", "nul"],
)
def test_outputs_that_only_python_writes(project, value):
    source = project.loop('print("NaN 12 😀", loss.item())')
    cell = {"cell_type": "code", "outputs": [{"data": value}], "source": source}
    project.write("a.ipynb", json.dumps({"cells": [cell]}))
    assert [found["source"] for found in project.findings()] == [source.splitlines()[-1]]


def test_blanks_may_follow_the_backslash_of_a_macro(project):
    project.write("a.cu", "#define CHECK(call) \\ \t\n  do { call; } \\  \r\n  while (0)\nint a;\n")
    assert project.report()["summary"]["files_with_syntax_errors"] == 0


@pytest.mark.parametrize("stored", ["gro\u0308ße", "gr\ufffd\ufffde"], ids=["decomposed", "0.1.0"])
def test_a_baseline_matches_another_spelling_of_the_line(project, stored):
    text = "# coding: latin-1\n" + project.loop("größe = loss.item()")
    project.write("a.py", text.encode("latin-1"))
    entry = {"path": "a.py", "rule": "readback", "source": f"{stored} = loss.item()"}
    baseline = {"schema": 1, "tool": "check", "baseline": True, "findings": [entry]}
    project.write("b.json", json.dumps(baseline))
    assert project.findings() and project.findings("--baseline", "b.json") == []


def test_a_pattern_matches_a_decomposed_name(project):
    project.stall("zu\u0308rich/a.py", "b.py")
    project.configure("exclude: [zürich]")
    assert project.paths() == ["b.py"]


def test_a_second_yaml_document_is_not_ignored(project):
    project.stall("a.py")
    project.configure("---\ninfer: true\n")
    assert project.findings()
    project.configure("infer: true\n---\nhot: [a.py]\n")
    assert "more than one YAML document" in project.refusal()
