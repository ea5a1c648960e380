"""What counts as new: against a baseline, and against an earlier revision."""

import json
import random

import pytest

HELPER = """import torch


def count(mask: torch.Tensor):
    return mask.sum().item()
"""

MODEL = """import torch

from helper import count


class Net(torch.nn.Module):
    def forward(self, x: torch.Tensor):
        n = count(x)
        return x / n
"""

TRAIN = """import torch

from helper import count

for step in range(1000):
    loss = torch.rand(8, device="cuda")
    if step % 100 == 0:
        print(count(loss))
"""

AGAIN = MODEL.replace("        return", "        m = count(x > 0)\n        return")
EVERY_STEP = TRAIN.replace("step % 100 == 0", "step >= 0")
BASELINE = ("--baseline", "accepted.json")


@pytest.fixture
def accepted(project):
    project.write("helper.py", HELPER)
    project.write("model.py", MODEL)
    project.commit()
    assert project.places() == [("helper.py", 5)]
    project.report("--write-baseline", "accepted.json")
    assert project.places(*BASELINE) == []
    return project


@pytest.mark.parametrize("paths", [(), ("model.py",)])
def test_a_new_call_of_an_accepted_helper_is_reported_at_the_call(accepted, paths):
    accepted.write("model.py", AGAIN)
    (found,) = accepted.findings(*BASELINE, *paths)
    assert (found["path"], found["line"], found["rule"]) == ("model.py", 9, "readback")
    assert (found["trace"][-1]["path"], found["trace"][-1]["line"]) == ("helper.py", 5)
    assert accepted.places(*BASELINE, "helper.py") == []


def test_of_a_chain_of_new_calls_the_last_is_reported(accepted):
    accepted.write("helper.py", HELPER + "\n\ndef twice(x):\n    return 2 * count(x)\n")
    accepted.write(
        "model.py",
        AGAIN.replace("m = count", "m = twice").replace("import count", "import count, twice"),
    )
    assert accepted.places(*BASELINE) == [("helper.py", 9)]


STEPS = """from parts import advance, validate

for step in range(1000):
    advance(step).backward()
validate(0)
"""

PARTS = """from helper import count


def advance(x):
    return x


def validate(x):
    return count(x)
"""


@pytest.mark.parametrize("against", [BASELINE, ("--diff",)])
@pytest.mark.parametrize(
    ("path", "old", "new", "line"),
    [
        ("parts.py", "return x", "return x / count(x)", 5),
        ("steps.py", "\nvalidate", "\n    validate", 5),
        ("steps.py", "\nvalidate", "\n    validate(step)\nvalidate", 5),
    ],
)
def test_a_chain_that_is_new_to_the_step_is_reported_where_it_was_edited(
    accepted, against, path, old, new, line
):
    files = {"steps.py": STEPS, "parts.py": PARTS}
    for name, text in files.items():
        accepted.write(name, text)
    accepted.report("--write-baseline", "accepted.json")
    accepted.commit()
    accepted.write(path, files[path].replace(old, new))
    assert accepted.places(*against) == accepted.places(*against, path) == [(path, line)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("count(x)", "count(x > 0)"),
        ("Net", "Network"),
        ("count", "tally"),
        ("import torch\n", "\n\nimport torch\n"),
    ],
)
def test_an_edit_that_adds_no_call_passes(accepted, old, new):
    accepted.write("helper.py", HELPER.replace(old, new))
    accepted.write("model.py", MODEL.replace(old, new))
    assert accepted.places(*BASELINE) == []


def test_a_new_call_passes_if_it_is_rare_accepted_or_no_longer_stalls(accepted):
    accepted.write("train.py", TRAIN)
    accepted.write("model.py", AGAIN.replace("> 0)", "> 0)  # gpu-ok: needed"))
    assert accepted.places(*BASELINE) == []
    assert accepted.places() == [("helper.py", 5)]
    accepted.write("model.py", AGAIN)
    accepted.write("helper.py", HELPER.replace(".item()", ""))
    assert accepted.places(*BASELINE) == []


def test_an_accepted_call_that_moves_into_a_loop_is_new(accepted):
    looped = MODEL.replace(
        "        n = count", "        for _ in self.layers:\n            n = count"
    )
    accepted.write("model.py", looped)
    assert accepted.places(*BASELINE) == [("model.py", 9)]
    accepted.report("--write-baseline", "accepted.json")
    assert accepted.places(*BASELINE) == []
    accepted.write("model.py", MODEL)
    assert accepted.places(*BASELINE) == []


def test_a_baseline_without_calls_accepts_every_call(accepted):
    entry = {
        "path": "helper.py",
        "scope": "count",
        "rule": "readback",
        "source": "return mask.sum().item()",
    }
    released = {"schema": 1, "tool": "check", "baseline": True, "findings": [entry]}
    accepted.write("accepted.json", json.dumps(released))
    accepted.write("model.py", AGAIN)
    assert accepted.places(*BASELINE) == accepted.places(*BASELINE, "--diff") == []


def test_writing_a_part_accepts_only_the_calls_from_it_and_to_it(accepted):
    accepted.write("model.py", AGAIN)
    accepted.stall("other.py")
    accepted.report("other.py", "--write-baseline", "accepted.json")
    assert accepted.places(*BASELINE) == [("model.py", 9)]
    accepted.report("helper.py", "--write-baseline", "accepted.json")
    assert accepted.places(*BASELINE) == []
    assert len(json.loads((accepted.root / "accepted.json").read_text())["calls"]) == 2


def test_a_damaged_call_is_refused(accepted):
    path = accepted.root / "accepted.json"
    path.write_text(path.read_text().replace('"callee":', '"called":'))
    assert "accepted.json: call 1 lacks" in accepted.refusal(*BASELINE)


def test_the_configuration_names_a_baseline(accepted):
    accepted.configure("baseline: accepted.json\n")
    accepted.write("sub/empty.py", "")
    report = accepted.report("--all", cwd=accepted.root / "sub")
    assert (report["findings"], report["summary"]["baselined"]) == ([], 1)
    assert accepted.places("--no-baseline") == [("helper.py", 5)]
    (accepted.root / "accepted.json").unlink()
    assert "accepted.json" in accepted.refusal()
    accepted.report("--write-baseline", "accepted.json")
    assert accepted.places() == []


def places_by_each_way(project):
    """Commits the change, and checks that every way to ask about it agrees."""
    places = project.places("--diff")
    project.git("add", "-A")
    assert project.places("--staged", "--diff") == places
    assert set(project.places("--staged")) >= set(places)
    changed = project.git(
        "diff", "--cached", "--name-only", "--diff-filter=d", "--", "*.py"
    ).split()
    if changed:
        assert set(project.places(*changed, env={"PRE_COMMIT": "1"})) >= set(places)
    project.commit()
    assert project.places("--diff") == []
    project.git("checkout", "-q", "HEAD~1")
    assert project.places("--diff", "HEAD..main") == places
    if changed and all((project.root / name).exists() for name in changed):
        refs = {"PRE_COMMIT_FROM_REF": "HEAD", "PRE_COMMIT_TO_REF": "main"}
        assert set(project.places(*changed, env=refs)) >= set(places)
    return places


COLD = {"helper.py": HELPER, "train.py": TRAIN}
HOT = {"helper.py": HELPER, "model.py": MODEL}
EXCUSED = HELPER.replace("    return", "    # gpu-ok: for now\n    return")
OFF = "rules: {readback: off}\n"
LISTED = {"schema": 1, "tool": "check", "baseline": True, "findings": []}
ENTRY = {"path": "helper.py", "rule": "readback", "source": "return mask.sum().item()"}
CHANGES = {
    "a first call": (COLD, {"model.py": MODEL}, [("helper.py", 5)]),
    "a second call": (HOT, {"model.py": AGAIN}, [("model.py", 9)]),
    "a branch made frequent": (COLD, {"train.py": EVERY_STEP}, [("helper.py", 5)]),
    "a deleted gpu-ok": ({**HOT, "helper.py": EXCUSED}, {"helper.py": HELPER}, [("helper.py", 5)]),
    "a deleted gpu-ok at a call": (
        {**HOT, "model.py": AGAIN.replace("        m =", "        # gpu-ok: for now\n        m =")},
        {"model.py": AGAIN},
        [("model.py", 9)],
    ),
    "a rule turned on": (
        {**HOT, ".gpuguard.yaml": OFF},
        {".gpuguard.yaml": None},
        [("helper.py", 5)],
    ),
    "a baseline's entry removed": (
        {
            **HOT,
            ".gpuguard.yaml": "baseline: b.json\n",
            "b.json": json.dumps({**LISTED, "findings": [ENTRY]}),
        },
        {"b.json": json.dumps(LISTED)},
        [("helper.py", 5)],
    ),
    "a note made a warning": (
        {**HOT, ".gpuguard.yaml": "rules: {readback: note}\n"},
        {".gpuguard.yaml": "infer: true\n"},
        [("helper.py", 5)],
    ),
    "lines moved": (HOT, {"helper.py": "\n\n" + HELPER, "model.py": "\n" + MODEL}, []),
    "arguments edited": (HOT, {"model.py": MODEL.replace("count(x)", "count(x > 0)")}, []),
    "a file renamed": (HOT, {"model.py": None, "net.py": MODEL}, []),
    "a mended configuration": (
        {**HOT, ".gpuguard.yaml": "infer: [\n"},
        {".gpuguard.yaml": "infer: true\n"},
        [],
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_answers_for_what_it_brings_about(project, name):
    before, after, expected = CHANGES[name]
    for path, text in before.items():
        project.write(path, text)
    project.commit()
    for path, text in after.items():
        if text is None:
            (project.root / path).unlink()
        else:
            project.write(path, text)
    if name == "a file renamed":
        project.git("add", "-A")
    if name == "a mended configuration":
        assert project.places("--diff") == expected
    else:
        assert places_by_each_way(project) == expected


@pytest.mark.parametrize("seed", range(6))
def test_diff_agrees_with_comparing_two_whole_reports(project, seed):
    """Each stall has a name of its own, and each helper one call at most."""
    chance = random.Random(seed)

    def write_some_revision():
        helpers, calls = "import torch\n", []
        for i in range(12):
            helpers += "\n" * chance.randrange(3) + f"def helper_{i}(x):\n"
            helpers += chance.choice(["", "", "    # gpu-ok: known\n", "    x = x * 2\n"])
            helpers += f"    value_{i} = x.sum().item()\n    return value_{i}\n"
            call = f"helper_{i}(loss)"
            calls += chance.choice([[], [call], [call], ["if step % 100 == 0:", f"    {call}"]])
        project.write("helpers.py", helpers)
        names = ", ".join(f"helper_{i}" for i in range(12))
        project.write("train.py", f"from helpers import {names}\n" + project.loop(*calls))

    def stalls(*arguments):
        found = project.findings("--select=readback", *arguments)
        return {(f["source"], f["severity"]) for f in found if f["severity"] != "note"}

    write_some_revision()
    project.commit()
    before = stalls()
    write_some_revision()
    graver = {(source, "error") for source, _ in before} - before
    expected = {found for found in stalls() if found[0] not in dict(before) or found in graver}
    assert expected and stalls("--diff") == expected


def test_a_range_reads_its_end_and_not_the_work_tree(project):
    project.write("a.py", project.loop("pass"))
    project.commit()
    project.stall("a.py")
    project.commit()
    project.write("a.py", project.loop("pass", "late = loss.item()"))
    project.stall("untracked.py")
    for revisions in ("HEAD~1..HEAD", "HEAD~1...HEAD", "HEAD~1.."):
        (found,) = project.findings("--diff", revisions)
        assert (found["line"], found["source"].strip()) == (5, "total = loss.item()")
    refs = {"PRE_COMMIT_FROM_REF": "HEAD~1", "PRE_COMMIT_TO_REF": "HEAD"}
    assert project.places("a.py", env=refs) == [("a.py", 5)]
    assert "--fix" in project.refusal("--fix", "--diff", "HEAD~1..HEAD")


def test_gits_reason_is_passed_on(project):
    project.stall("a.py")
    project.commit()
    for revisions in ("nowhere", "nowhere..HEAD", "HEAD..nowhere"):
        assert "bad revision 'nowhere'" in project.refusal("--diff", revisions)
    stranger = {
        "GIT_TEST_ASSUME_DIFFERENT_OWNER": "1",
        "GIT_CONFIG_GLOBAL": "/dev/null",
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    for mode in (["--diff"], ["--diff", "main"], ["--staged"]):
        reason = project.refusal(*mode, env=stranger)
        assert "dubious ownership" in reason and "safe.directory" in reason


@pytest.mark.parametrize("options", [[], ["--diff"]])
def test_a_hook_checks_the_revisions_of_from_ref(project, options):
    project.write("a.py", project.loop("pass"))
    project.commit()
    project.stall("a.py")
    project.commit()
    last = project.git("rev-parse", "HEAD").strip()
    hook = {"PRE_COMMIT": "1", "PRE_COMMIT_FROM_REF": last + "~", "PRE_COMMIT_TO_REF": last}
    assert project.places(*options, "a.py", env=hook) == [("a.py", 5)]
    project.git("reset", "-q", "--hard", "HEAD~")
    assert project.places(*options, "a.py", env=hook) == [("a.py", 5)]
