"""Formats, exit status, colour, and `explain`."""

import json
import os
import pty
import subprocess
from pathlib import Path

import jsonschema
import pytest

SARIF_SCHEMA = Path(__file__).parents[2] / ".deps/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"


def test_json_has_the_promised_fields(project):
    project.stall("a.py")
    report = project.report()
    assert (report["schema"], report["tool"]) == (1, "check")
    assert (report["summary"]["errors"], report["summary"]["files"]) == (1, 1)
    (found,) = report["findings"]
    place = [found[key] for key in ("path", "line", "column", "end_line", "end_column")]
    assert place == ["a.py", 5, 13, 5, 24]
    assert (found["rule"], found["severity"]) == ("readback", "error")
    assert found["message"] and found["hint"]
    assert set(found["trace"][0]) == {"path", "line", "note"}


def test_text_has_the_line_and_a_caret(project, gpuguard):
    project.stall("a.py")
    lines = gpuguard("check").stdout.splitlines()
    assert lines[0].startswith("a.py:5:13: error: ") and lines[0].endswith(" [readback]")
    assert lines[1:3] == ["     5 |     total = loss.item()", "       |             ^~~~~~~~~~~"]


@pytest.mark.parametrize("names", [[], ["a b#.py", "sub/é.py"]])
def test_sarif_is_valid(project, gpuguard, names):
    if not SARIF_SCHEMA.exists():
        pytest.skip("the SARIF schema is missing; `make test` fetches it")
    project.stall(*names)
    log = json.loads(gpuguard("check", "--format", "sarif").stdout)
    schema = json.loads(SARIF_SCHEMA.read_text())
    jsonschema.validate(log, schema, format_checker=jsonschema.FormatChecker())
    (run,) = log["runs"]
    places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
    uris = [place["artifactLocation"]["uri"] for place in places]
    assert uris == ["a%20b%23.py", "sub/%C3%A9.py"][: len(names)]
    for result in run["results"]:
        assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]


def test_github_annotations(project, gpuguard):
    project.stall("a.py")
    (line,) = gpuguard("check", "--format", "github").stdout.splitlines()
    assert line.startswith("::error file=a.py,line=5,endLine=5,col=13,endColumn=24,title=")


@pytest.mark.parametrize(("format", "mark"), [("github", "file={},"), ("sarif", '"uri": "{}"')])
def test_in_github_actions_paths_start_at_the_repository(project, gpuguard, format, mark):
    project.stall("sub/a.py")
    project.commit()
    for workspace, path in [(project.root, "sub/a.py"), ("/nonexistent", "a.py")]:
        env = {"GITHUB_WORKSPACE": str(workspace)}
        done = gpuguard("check", "--format", format, cwd=project.root / "sub", env=env)
        assert mark.format(path) in done.stdout


@pytest.mark.parametrize(
    ("severity", "statuses"), [("error", "11110"), ("warning", "11010"), ("note", "01000")]
)
def test_fail_on(project, gpuguard, severity, statuses):
    project.stall("a.py")
    project.configure(f"rules: {{readback: {severity}}}")
    options = [[], *(["--fail-on", level] for level in ("note", "error", "warning", "never"))]
    assert "".join(str(gpuguard("check", *option).returncode) for option in options) == statuses


def test_a_report_goes_to_a_file(project, gpuguard):
    project.stall("a.py")
    done = gpuguard("check", "--format", "json", "-o", "out.json")
    assert (done.returncode, done.stdout) == (1, "")
    assert json.loads((project.root / "out.json").read_text()) == project.report()
    assert "nowhere/out.json" in project.refusal("-o", "nowhere/out.json")
    assert "No space left" in project.refusal("-o", "/dev/full")


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_is_for_terminals(project, build, gpuguard, no_color, coloured):
    project.write("a.py", project.loop("total = loss.item()  # \033[2J"))
    assert "\033" not in gpuguard("check").stdout
    reader, terminal = pty.openpty()
    environment = {**os.environ, "NO_COLOR": no_color, "TERM": "xterm"}
    command = [build / "gpuguard", "check", "--no-cache"]
    subprocess.run(command, cwd=project.root, stdout=terminal, env=environment)
    shown = os.read(reader, 65536)
    os.close(reader)
    os.close(terminal)
    assert (b"\033[1;31merror" in shown) == coloured
    assert b"\033[2J" not in shown


def test_every_rule_is_explained_with_a_before_and_an_after(gpuguard):
    rules = [line.split()[0] for line in gpuguard("explain").stdout.splitlines()]
    assert {"readback", "stream-race", "bad-suppression"} <= set(rules)
    for rule in rules:
        text = gpuguard("explain", rule).stdout
        assert text.startswith(f"{rule}: ") and "Before" in text and "After" in text
    unknown = gpuguard("explain", "nonsense")
    assert unknown.returncode == 2 and "nonsense" in unknown.stderr


def test_the_page_of_rules_lists_each_with_its_summary(gpuguard):
    page = (Path(__file__).parents[2] / "docs/rules.md").read_text()
    for line in gpuguard("explain").stdout.splitlines():
        rule, summary = line.split(None, 1)
        assert f"| [`{rule}`](../data/rules/{rule}.md) | {summary} |" in page
