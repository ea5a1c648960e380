"""`.gpuguard.yaml`, gpu-ok comments and baselines."""

import json

import pytest

SETUP = "import torch\n\ndef helper():\n    torch.cuda.synchronize()\n"
FILES = ["a.py", "src/b.py", "src/deep/c.py", "src/deep/c_gen.py"]


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("deep", FILES[2:]),
        ("src/", FILES[1:]),
        ("*_gen.py", FILES[3:]),
        ("src/*.py", FILES[1:2]),
        ("src/*", FILES[1:]),
        ("src/**/*.py", FILES[1:]),
        ("**/deep/**", FILES[2:]),
        ("/*.py", FILES[:1]),
        ("./src/b.py", FILES[1:2]),
        ("[ab].py", FILES[:2]),
    ],
)
def test_exclude(project, pattern, matched):
    project.stall(*FILES)
    project.configure(f"exclude: ['{pattern}']")
    left = [name for name in FILES if name not in matched]
    assert project.paths() == left
    assert project.paths(*FILES) == left


def test_hot_lists_files_and_infer_false_checks_only_those(project):
    project.write("listed.py", SETUP)
    project.write("flagged.py", SETUP)
    project.stall("inferred.py")
    assert project.paths() == ["inferred.py"]
    project.configure("hot: [listed]")
    assert project.paths() == ["inferred.py", "listed.py"]
    project.configure("hot: [listed]\ninfer: false")
    assert project.paths() == ["listed.py"]
    assert project.paths("--hot", "flag*.py") == ["flagged.py", "listed.py"]


def test_the_last_matching_path_sets_a_rule(project):
    project.stall(*FILES)
    project.configure("""
rules:
  readback: warning
paths:
  - match: [src/]
    rules: {readback: off}
  - match: ["*_gen.py"]
    rules: {readback: note}
""")
    found = [(f["path"], f["severity"]) for f in project.findings()]
    assert found == [("a.py", "warning"), ("src/deep/c_gen.py", "note")]


def test_every_use_of_the_default_stream_on_request(project):
    project.write("a.cu", "void launch(float *x) {\n  scale<<<1, 32>>>(x);\n}\n")
    assert project.rules() == []
    project.configure("all_default_streams: true")
    assert project.rules() == [("default-stream", 2)]


def test_a_row_for_a_wrapper(project):
    project.write("a.py", "import metrics\n" + project.loop("metrics.publish(loss)"))
    assert project.rules() == []
    project.configure("api:\n  - {call: metrics.publish, effect: readback}")
    assert project.rules() == [("readback", 6)]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffexclude:\r\n  - b.py\r\n",
        "---\n# Ours\n\nhot:\n  # - none yet\nrules:\nexclude: [b.py]\n...\n",
        "Exclude: [b.py]\nInfer: True",
        '{"exclude": ["b.py"]}',
    ],
)
def test_configuration_as_people_save_it(project, text):
    project.stall("a.py", "b.py")
    project.configure(text)
    assert project.paths() == ["a.py"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hot: [a]\n\n# exlude: no\nexlude: [b]", ":4: unknown key 'exlude'"),
        ("paths:\n  - match: [a]\n    rules:\n      redback: off", ":4: unknown key 'redback'"),
        ("\nrules: {sync: loud}", ":2: 'sync' must be error, warning, note or off, not 'loud'"),
        ("infer: flase", ":1: 'infer' must be true or false, not 'flase'"),
        ("hot: src/", ":1: 'hot' must be a list"),
        ("hot:\n  - a\n  - *.py", "quote"),
        ("hot: [a\ninfer: true", "not valid YAML"),
        ("hot: [a]\nhot: [b]", "hot"),
        ("paths:\n  - rules: {}", "match"),
        ("hot: " + "[" * 100_000, ":1:"),
        ("#" * 2_000_000, "limit"),
        ("api:\n  - {call: a.bc}\n  - {call: a.b, effect: slow}", ":3: the API row for 'a.b'"),
    ],
    ids=range(12),
)
def test_a_bad_configuration_is_named(project, text, message):
    project.stall("a.py")
    project.configure(text)
    refusal = project.refusal()
    assert ".gpuguard.yaml" in refusal and message in refusal


def test_a_comment_suppresses_only_its_statement(project):
    lines = ["# gpu-ok: logged", "a = (", "    loss.item())", "b = loss.item()  # gpu-ok: rare"]
    project.write("a.py", project.loop(*lines, "c = loss.item()"))
    assert project.rules() == [("readback", 9)]
    assert project.report()["summary"]["suppressed"] == 2


def test_bad_suppressions(project):
    lines = ["a = loss.item()  # gpu-ok", "b = 1  # gpu-ok: stale", "c = 1  # gpu-ok: [run] race"]
    project.write("a.py", project.loop(*lines))
    assert project.rules() == [("readback", 5), ("bad-suppression", 5), ("bad-suppression", 6)]


def test_new_suppressions_are_those_that_the_last_commit_lacks(project):
    old = "a = loss.item()  # gpu-ok: old"
    project.configure("new_suppressions: false")
    project.write("a.py", project.loop(old))
    project.commit()
    assert project.rules() == []
    project.write("a.py", project.loop("b = loss.item()  # gpu-ok: new", old))
    project.git("add", "-A")
    for mode in ("--all", "--staged", "--diff"):
        assert project.rules(mode) == [("bad-suppression", 5)]


def test_new_suppressions_are_those_that_the_baseline_lacks(project):
    old = "a = loss.item()  # gpu-ok: old"
    project.configure("new_suppressions: false")
    project.write("a.py", project.loop(old))
    assert project.rules("--write-baseline", "known.json") == []
    project.write("a.py", project.loop("b = loss.item()  # gpu-ok: new", old))
    assert project.rules("--baseline", "known.json") == [("bad-suppression", 5)]


def test_a_baseline_survives_moved_lines_and_another_working_directory(project, gpuguard):
    project.configure("")
    project.stall("sub/a.py")
    assert gpuguard("check", "--write-baseline", "known.json").returncode == 0
    project.write("sub/a.py", "\n\n" + project.loop("new = loss.item()", "total = loss.item()"))
    report = project.report("--baseline", "../known.json", cwd=project.root / "sub")
    assert [found["line"] for found in report["findings"]] == [7]
    assert report["summary"]["baselined"] == 1


def test_a_baseline_may_spell_its_rules_as_options_do(project):
    project.stall("a.py")
    project.write("old.json", json.dumps(project.report()).replace('"readback"', '" READBACK "'))
    assert "READBACK" in (project.root / "old.json").read_text()
    assert project.findings("--baseline", "old.json") == []


def test_a_json_report_serves_as_a_baseline(project):
    project.stall("a.py")
    project.write("old.json", json.dumps(project.report()))
    assert project.findings("--baseline", "old.json") == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"schema": 1, "tool": "check", "findings": [', "cut off"),
        ("[1]", "not a gpuguard"),
        (
            '{"schema": 1, "tool": "check", "findings": [{"rule": "readback.", "path": "a.py"}]}',
            "finding 1 has the unknown rule 'readback.'",
        ),
        ('{"schema": 2, "tool": "check", "findings": []}', "another version"),
        ('{"schema": 1, "tool": "port", "findings": []}', "written by `port`"),
    ],
)
def test_a_bad_baseline_is_named(project, text, message):
    project.stall("a.py")
    project.write("known.json", text)
    refusal = project.refusal("--baseline", "known.json")
    assert "known.json" in refusal and message in refusal
