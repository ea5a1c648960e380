"""Which files are checked, and as part of which project."""

import os

import pytest

CALLER = """import torch
from helper import log

for step in range(1000):
    log(torch.rand(8, device="cuda"))
"""
HELPER = "def log(value):\n    return value.item()\n"


@pytest.mark.parametrize("marker", ["git", "configuration"])
def test_a_file_alone_gets_its_projects_context(project, marker):
    project.write("train.py", CALLER)
    project.write("helper.py", HELPER)
    project.commit() if marker == "git" else project.configure("")
    alone = project.findings("helper.py")
    assert alone == project.findings("--all")
    assert [(found["severity"], found["line"]) for found in alone] == [("error", 2)]
    assert alone[0]["trace"][0]["path"] == "train.py"


def test_without_a_project_only_the_paths_named_are_context(project):
    project.write("train.py", CALLER)
    project.write("helper.py", HELPER)
    assert [f["severity"] for f in project.findings("helper.py", "train.py")] == ["error"]
    assert "error" not in [f["severity"] for f in project.findings("helper.py")]


def test_all_widens_to_the_project_and_paths_follow_the_working_directory(project):
    project.stall("a.py", "sub/b.py")
    project.commit()
    assert project.paths(cwd=project.root / "sub") == ["b.py"]
    assert project.paths("--all", cwd=project.root / "sub") == [str(project.root / "a.py"), "b.py"]


def test_overlapping_paths_report_once(project):
    project.stall("sub/a.py")
    assert project.paths(".", "sub", "sub/a.py", "sub/../sub/a.py") == ["sub/a.py"]


def test_git_decides_what_is_skipped(project, gpuguard):
    project.stall("tracked.py", "deleted.py", "out/ignored.py")
    project.write(".gitignore", "out/\n")
    project.commit()
    project.stall("untracked.py")
    (project.root / "deleted.py").unlink()
    assert project.paths() == ["tracked.py", "untracked.py"]
    assert "skipped out/ignored.py: git ignores it" in gpuguard("check", "out/ignored.py").stderr
    assert project.report("out/ignored.py", "tracked.py")["summary"]["files_skipped"] == 1


def test_a_project_in_an_ignored_folder_is_checked_when_named(project):
    project.write(".gitignore", "scratch/\n")
    project.commit()
    project.stall("scratch/a.py")
    project.write("scratch/.gpuguard.yaml", "")
    assert project.paths("scratch") == ["scratch/a.py"]


def test_environments_are_skipped_outside_git(project):
    project.stall("a.py", ".hidden/b.py", "env/lib/c.py", "node_modules/d.py")
    project.write("env/pyvenv.cfg", "")
    assert project.paths() == ["a.py"]


@pytest.mark.parametrize("in_git", [False, True])
def test_each_nested_project_has_its_own_configuration(project, in_git):
    project.stall("one/a.py", "two/a.py", "top.py")
    project.write("one/.gpuguard.yaml", "rules: {readback: note}")
    project.write("two/.gpuguard.yaml", "rules: {readback: warning}")
    if in_git:
        project.commit()
    found = [(f["path"], f["severity"]) for f in project.findings()]
    assert found == [("one/a.py", "note"), ("top.py", "error"), ("two/a.py", "warning")]
    assert project.paths("two/a.py", "one") == ["one/a.py", "two/a.py"]


def test_staged_reads_the_index(project):
    project.stall("committed.py")
    project.commit()
    project.stall("sub/staged.py", "removed.py")
    project.write("clean.py", project.loop("pass"))
    project.git("add", "-A")
    project.write("sub/staged.py", "")
    project.stall("clean.py", "untracked.py")
    (project.root / "removed.py").unlink()
    assert project.places("--staged") == [("removed.py", 5), ("sub/staged.py", 5)]
    assert project.paths("--staged", "sub") == ["sub/staged.py"]


def test_staged_takes_its_context_from_the_index_before_any_commit(project):
    project.git("init", "-q")
    project.write("train.py", CALLER)
    project.write("helper.py", HELPER)
    project.git("add", "-A")
    project.write("train.py", "")
    assert [f["severity"] for f in project.findings("--staged")] == ["error"]


def test_staged_works_in_the_hook_of_a_partial_commit(project, build):
    project.write("a.py", "")
    project.write("b.py", "")
    project.commit()
    script = f"#!/bin/sh\n'{build}/gpuguard' check --staged --no-cache --fail-on never -o seen\n"
    project.write(".git/hooks/pre-commit", script).chmod(0o755)
    project.stall("a.py", "b.py")
    project.git("commit", "-qm", "One file", "a.py")
    seen = (project.root / "seen").read_text()
    assert "a.py:5" in seen and "b.py" not in seen


def test_the_hook_of_a_linked_work_tree_reads_that_trees_index(project, build):
    project.write("main.py", "")
    project.commit()
    project.git("worktree", "add", "-q", "linked")
    project.stall("linked/sub/a.py")
    command = f"cd sub && {build}/gpuguard check --staged --no-cache --format json -o ../../seen"
    project.write(".git/hooks/pre-commit", f"#!/bin/sh\n{command}\nexit 0\n").chmod(0o755)
    project.git("-C", "linked", "add", "sub")
    project.write("linked/sub/a.py", "")
    project.git("-C", "linked", "commit", "-qm", "Add")
    assert '"path": "a.py", "line": 5' in (project.root / "seen").read_text()


def test_diff_keeps_changed_lines(project):
    project.stall("a.py", "untouched.py", "old_name.py")
    project.commit()
    project.write("a.py", "\n" + project.loop("total = loss.item()", "last = loss.item()"))
    project.write("new.py", project.loop("new = loss.item()"))
    project.git("mv", "old_name.py", "new_name.py")
    changed = [("a.py", 7), ("new.py", 5)]
    assert project.places("--diff") == changed
    assert project.places("--diff", "a.py") == changed[:1]
    project.commit()
    assert project.places("--diff") == []
    for revision in (["--diff", "HEAD~1"], ["--diff=HEAD~1"], ["--diff", "HEAD~1...HEAD"]):
        assert project.places(*revision) == changed


def test_diff_leaves_out_what_the_other_branch_changed(project):
    project.stall("a.py")
    project.commit()
    project.git("branch", "topic")
    project.write("a.py", project.loop("pass"))
    project.commit()
    project.git("checkout", "-q", "topic")
    assert project.places("--diff", "main") == []


def test_new_line_endings_are_no_change(project):
    project.stall("a.py")
    project.commit()
    project.write("a.py", project.loop("total = loss.item()").replace("\n", "\r\n"))
    assert project.places("--diff") == []


@pytest.mark.parametrize("mode", ["--all", "--staged", "--diff"])
def test_odd_names(project, mode):
    project.write("README", "")
    project.commit()
    names = ["-dash.py", "UPPER.PY", 'a "b" *.py', "new\nline.py", "é.py"]
    project.stall(*names, os.fsdecode(b"\xff.py"))
    project.git("add", "-A")
    assert project.paths(mode) == [*names, "\ufffd.py"]
    assert project.paths("--", "-dash.py") == ["-dash.py"]


@pytest.mark.parametrize("in_git", [False, True])
def test_symlinks_repeat_nothing_and_loops_are_named(project, gpuguard, in_git):
    project.stall("sub/a.py")
    (project.root / "sub/up").symlink_to("..")
    (project.root / "self.py").symlink_to("self.py")
    (project.root / "alias.py").symlink_to("sub/a.py")
    (project.root / "dangling.py").symlink_to("nowhere")
    if in_git:
        project.commit()
    assert project.paths() == ["sub/a.py"]
    notices = gpuguard("check").stderr
    assert "sub/up: it is a symlink loop" in notices and "self.py: it is a symlink loop" in notices
    assert "self.py" in project.refusal("self.py")


def test_the_number_of_jobs_may_touch_its_letter(project):
    project.stall("a.py", "-j2.py")
    assert project.paths("-j1", "a.py") == ["a.py"]
    assert project.paths("-j1", "--", "-j2.py") == ["-j2.py"]
    assert "--jobs takes a number" in project.refusal("-j99999")
