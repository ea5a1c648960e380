"""`check --fix`. rewrites.tsv has each rewrite, and no `after` for what must be left alone."""

import csv
import os
import struct
import subprocess
from pathlib import Path

import pytest

with (Path(__file__).parent / "rewrites.tsv").open() as table:
    ROWS = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))

PRELUDE = """import math
import torch

EPSILON = 1e-3
SIZES = [1, 2]
d = torch.device("cuda")
x = torch.ones(4, device=d, dtype=torch.half)
host = torch.ones(4)
cold = torch.zeros(4).to(d)
for n in range(3, 1000):
    y = x * 2
"""


def program(*expressions):
    return PRELUDE + "".join(f"    out = {expression}\n" for expression in expressions)


def test_each_rewrite_is_made_once(project):
    path = project.write("a.py", program(*(row["before"] for row in ROWS)))
    expected = program(*(row["after"] or row["before"] for row in ROWS))
    nested = 1
    for count in (sum(bool(row["after"]) for row in ROWS) + nested, 0):
        report = project.report("--fix")
        assert path.read_text() == expected
        assert report["summary"]["fixed"] == count
    rewritten = {f"out = {row['after']}" for row in ROWS}
    assert not rewritten & {found["source"].strip() for found in report["findings"]}


def test_every_other_byte_and_the_permissions_are_kept(project, gpuguard):
    def saved(expression):
        text = "\ufeff" + program(f'("é", {expression})  # ?').replace("\n", "\r\n")
        return text.encode().replace(b"?", b"\xff")

    path = project.write("a.py", saved("torch.zeros(\n        4,  # rows\n    ).to(d)"))
    path.chmod(0o751)
    assert gpuguard("check", "--fix").returncode == 0
    assert path.read_bytes() == saved("torch.zeros(\n        4, device=d,  # rows\n    )")
    assert path.stat().st_mode & 0o777 == 0o751


def test_an_alias_is_followed_and_a_suppressed_line_is_left(project):
    def text(expression):
        kept = "torch.ones(4).to(d)  # gpu-ok: rare"
        return program(expression, kept).replace("torch.", "th.").replace("torch", "torch as th")

    path = project.write("a.py", text("torch.zeros(4).to(d)"))
    project.report("--fix")
    assert path.read_text() == text("torch.zeros(4, device=d)")


def test_the_preview_is_a_patch_and_changes_nothing(project, gpuguard):
    before = program("torch.zeros(4).to(d)")
    path = project.write("sub/a é.py", before)
    preview = gpuguard("check", "--fix", "--dry-run")
    assert preview.returncode == 1 and path.read_text() == before
    subprocess.run(["git", "apply"], input=preview.stdout, text=True, cwd=project.root, check=True)
    assert path.read_text() == program("torch.zeros(4, device=d)")
    again = gpuguard("check", "--fix", "--dry-run")
    assert (again.returncode, again.stdout) == (0, "")


@pytest.mark.parametrize(
    "other",
    ["torch.cuda.Stream()", 'x.to("cpu", non_blocking=True)', "host.copy_(x, non_blocking=True)"],
)
def test_an_upload_whose_wait_may_order_something_is_left(project, other):
    text = program(other, "torch.zeros(4).to(d)")
    path = project.write("a.py", text)
    assert project.report("--fix")["summary"]["fixed"] == 0
    assert path.read_text() == text


def test_an_access_list_is_kept(project):
    path = project.write("a.py", program("torch.zeros(4).to(d)"))
    # Linux's form of user::rw-, user:12345:rw-, group::r--, mask::rw-, other::---
    entries = [(1, 6, -1), (2, 6, 12345), (4, 4, -1), (16, 6, -1), (32, 0, -1)]
    access = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, "system.posix_acl_access", access)
    except OSError:
        pytest.skip("this file system has no access lists")
    assert project.report("--fix")["summary"]["fixed"] == 1
    assert os.getxattr(path, "system.posix_acl_access") == access


def test_a_file_keeps_its_encoding_and_a_script_needs_no_ending(project):
    def saved(expression):
        start = "#!/usr/bin/env python3\n# coding: latin-1\n"
        return (start + program(f'("éé", {expression})')).encode("latin-1")

    path = project.write("train", saved("torch.zeros(4).to(d)"))
    project.report("--fix", "train")
    assert path.read_bytes() == saved("torch.zeros(4, device=d)")
