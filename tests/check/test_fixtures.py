"""Each file or folder in fixtures/ is a project. A comment `expect: RULE [SEVERITY], ...` stands on
every line that has an error or a warning, and a note is checked only where it is expected."""

import re
import shutil
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent / "fixtures"


def expectations(project):
    for path in sorted(path for path in project.rglob("*") if path.is_file()):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            for wanted in "".join(re.findall(r"expect: (.*)", line)).split(","):
                if wanted:
                    rule, _, severity = wanted.strip().partition(" ")
                    yield (str(path.relative_to(project)), number, rule), severity


def copy(name, folder):
    if (FIXTURES / name).is_dir():
        shutil.copytree(FIXTURES / name, folder, dirs_exist_ok=True)
    else:
        shutil.copy(FIXTURES / name, folder)


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.iterdir()))
def test_findings_are_as_marked(name, check, tmp_path):
    copy(name, tmp_path)
    expected = dict(expectations(tmp_path))
    found = []
    for finding in check():
        place = (finding["path"], finding["line"], finding["rule"])
        if finding["severity"] != "note" or expected.get(place) == "note":
            found.append((place, finding["severity"] if expected.get(place) else ""))
    assert expected
    assert sorted(found) == sorted(expected.items())


def test_a_finding_has_its_span_advice_and_chain(check, tmp_path):
    copy("across_files", tmp_path)
    (finding,) = (f for f in check() if f["path"] == "pkg/metrics.py")
    assert (finding["line"], finding["column"], finding["end_column"]) == (2, 12, 24)
    assert "`value.item()`" in finding["message"]
    assert "every N steps" in finding["hint"]
    assert [(step["path"], step["note"]) for step in finding["trace"]] == [
        ("train.py", "this loop runs once per step"),
        ("train.py", "calls `Trainer.advance`"),
        ("pkg/trainer.py", "calls `scalar`"),
    ]


def test_a_file_alone_has_the_findings_it_has_among_the_rest(check, tmp_path):
    copy("across_files", tmp_path)
    (tmp_path / ".gpuguard.yaml").write_text("infer: true\n")
    everything = check("--all")
    for path in {finding["path"] for finding in everything}:
        assert check(path) == [finding for finding in everything if finding["path"] == path]


@pytest.mark.parametrize("start, end", [(b"\xef\xbb\xbf", b"\r\n"), (b"", b" \t\n")])
@pytest.mark.parametrize("name", ["hot_code.py", "candle.rs", "runtime.cu"])
def test_a_bom_and_line_ends_change_nothing(name, start, end, check, tmp_path):
    def places():
        return [(f["rule"], f["line"], f["column"], f["message"]) for f in check()]

    copy(name, tmp_path)
    clean = places()
    (tmp_path / name).write_bytes(start + (FIXTURES / name).read_bytes().replace(b"\n", end))
    assert places() == clean


def test_the_example_project_shows_each_kind_of_stall(check, tmp_path):
    shutil.copytree(FIXTURES.parents[2] / "examples/trainer", tmp_path, dirs_exist_ok=True)
    rules = {finding["rule"] for finding in check()}
    assert rules >= {"readback", "blocking-upload", "round-trip", "hot-alloc", "default-stream"}
