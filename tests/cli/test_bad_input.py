"""Odd and broken input ends in the right findings or in a message, never in a crash."""

import ctypes
import os
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"    ", b"\t"),
        lambda text: text.replace(b"import torch", b"import torch  # caf\xe9 \xff"),
        lambda text: text.rstrip(),
    ],
    ids=["crlf", "bom", "tabs", "latin-1", "no last newline"],
)
def test_source_as_people_save_it(project, save):
    text = project.loop("a = loss.item()  # gpu-ok: rare", "b = loss.item()")
    project.write("a.py", save(text.encode()))
    report = project.report()
    assert [(f["line"], f["source"].strip()) for f in report["findings"]] == [
        (6, "b = loss.item()")
    ]
    assert report["summary"]["files_with_syntax_errors"] == 0


def test_a_syntax_error_costs_only_its_code(project, gpuguard):
    project.write("a.py", project.loop("total = loss.item()") + "\ndef broken(:\n    pass\n")
    assert project.places() == [("a.py", 5)]
    assert project.report()["summary"]["files_with_syntax_errors"] == 1
    assert "1 with syntax errors" in gpuguard("check").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.py"], "missing.py"),
        (["--baseline", "missing.json"], "missing.json"),
        (["--profile", "missing.json"], "missing.json"),
        (["--format", "xml"], "xml"),
        (["--fail-on", "all"], "all"),
        (["--jobs", "-1"], "--jobs"),
        (["--nonsense"], "--nonsense"),
        (["--staged"], "git repository"),
        (["--diff"], "git repository"),
        (["--all", "--staged"], "--all"),
        (["--fix", "--staged"], "--fix"),
    ],
)
def test_bad_arguments_are_named(project, arguments, message):
    project.stall("a.py")
    assert message in project.refusal(*arguments)


def test_an_unknown_revision_is_named(project):
    project.stall("a.py")
    project.commit()
    assert "no-such-branch" in project.refusal("--diff", "no-such-branch")


def obey_permissions():
    """Takes from root the capabilities by which it reads any file."""
    drop_capability, dac_override, dac_read_search = 24, 1, 2
    for capability in (dac_override, dac_read_search):
        ctypes.CDLL(None).prctl(drop_capability, capability)


@pytest.mark.parametrize("name", ["sub/a.py", "sub/a.ipynb", "sub"])
def test_what_is_unreadable_is_named(project, name):
    project.stall("sub/a.py")
    project.write("sub/a.ipynb", '{"cells": []}')
    (project.root / name).chmod(0)
    refusal = project.refusal(preexec_fn=obey_permissions)
    (project.root / name).chmod(0o700)
    assert name in refusal and "Permission denied" in refusal


def test_a_pipe_is_not_waited_for(project):
    os.mkfifo(project.root / "pipe.py")
    project.write("a.py", "")
    assert project.findings() == []
    assert "pipe.py" in project.refusal("pipe.py")


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("deep.py", lambda: "import torch\nx = " + "(" * 100_000 + "1" + ")" * 100_000),
        ("deep.cu", lambda: "// gpu-hot\nvoid f() " + "{" * 100_000 + "}" * 100_000),
        ("huge.py", lambda: "import torch\n" + "x = [1, 2, 3]\n" * 4_000_000),
    ],
    ids=["parentheses", "braces", "huge"],
)
def test_a_file_past_a_limit_is_named_and_the_rest_is_checked(project, gpuguard, name, make):
    project.stall("a.py")
    project.write(name, make())
    done = gpuguard("check", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (20, 20)))
    assert done.returncode == 1 and "a.py:5" in done.stdout
    assert name in done.stderr and "skipped 1" in done.stdout
    assert name in project.refusal(name)


def test_a_damaged_cache_is_rebuilt(project, tmp_path_factory):
    cache = tmp_path_factory.mktemp("own-cache")
    env = {"XDG_CACHE_HOME": str(cache)}
    project.stall("a.py", "b.py")
    expected = project.report("--no-cache", env=env)
    assert not list(cache.iterdir())
    for damage in (
        lambda b: b[: len(b) // 2],
        lambda b: b[:40] + bytes(len(b) - 40),
        lambda b: b"",
    ):
        assert project.report(env=env) == expected
        files = [path for path in cache.rglob("*") if path.is_file()]
        assert files
        for path in files:
            path.write_bytes(damage(path.read_bytes().ljust(40)))
    assert project.report(env=env) == expected


def test_runs_at_once_and_any_number_of_jobs_agree(project):
    project.stall(*(f"file{number}.py" for number in range(40)))
    with ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(lambda jobs: project.report("--jobs", jobs), [1, 2, 3, 8] * 2))
    assert len(reports[0]["findings"]) == 40
    assert all(report == reports[0] for report in reports)
