"""The reference for a cached run, or one on many threads, is a run with neither."""

import os
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def project(tmp_path):
    shutil.copytree(FIXTURES / "across_files", tmp_path / "project")
    for path in FIXTURES.glob("*.*"):
        shutil.copy(path, tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def cached(check, project, tmp_path):
    def run(*args):
        return check(*args, ".", cwd=project, env={"XDG_CACHE_HOME": str(tmp_path / "cache")})

    return run


def test_any_series_of_edits_gives_what_a_fresh_run_does(cached, project):
    chance = random.Random(1)
    files = sorted(project.rglob("*.py"))
    swaps = [
        ('"cuda"', '"cpu"'),
        ('"cpu"', '"cuda"'),
        ("for ", "if "),
        ("def ", "def x"),
        ("\n", "\n\n"),
    ]
    originals = {path: path.read_text() for path in files}
    results = []
    for _ in range(30):
        path = chance.choice(files)
        path.write_text(originals[path].replace(*chance.choice(swaps), chance.randint(0, 3)))
        results.append(cached("--jobs", 3))
        assert results[-1] == cached("--no-cache", "--jobs", 1)
    assert sum(a != b for a, b in zip(results, results[1:], strict=False)) >= 5


def test_an_edit_changes_the_findings_of_a_cached_file(cached, project):
    assert "pkg/sizes.py" not in [finding["path"] for finding in cached()]
    base = project / "pkg/base.py"
    base.write_text(base.read_text().replace("zeros(8)", "zeros(8, device=device)"))
    assert "pkg/sizes.py" in [finding["path"] for finding in cached()]


def test_a_file_whose_stamp_is_trusted_is_read_again_once_it_changes(cached, project):
    step = "import torch\n\n\ndef training_step(x: torch.Tensor):\n    return {}\n"
    edited, fixed = project / "edited.py", project / "fixed.py"
    edited.write_text(step.format("x.item()"))
    fixed.write_text(step.format('torch.zeros(4).to("cuda")'))
    time.sleep(2.1)  # no stamp is trusted sooner

    def flagged(*args):
        return {finding["path"] for finding in cached(*args)}

    assert {"edited.py", "fixed.py"} <= flagged()
    before = edited.stat()
    edited.write_text(step.format("x.relu()"))
    os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not {"edited.py", "fixed.py"} & flagged("--fix")


@pytest.mark.parametrize("ending", ["[0-9a-f]", ".links", ".flows"])
def test_a_damaged_cache_is_rebuilt(ending, cached, tmp_path):
    chance = random.Random(2)
    expected = cached()
    (cache,) = (tmp_path / "cache").rglob(f"check-*{ending}")
    for turn in range(24):
        data = bytearray(cache.read_bytes())
        at = chance.randrange(64 if turn % 3 == 0 else len(data))
        data[at:] = (
            b"" if turn % 2 else bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]
        )
        cache.write_bytes(data)
        assert cached() == expected
        assert cache.read_bytes() != data


def test_runs_can_share_a_cache(cached):
    expected = cached("--no-cache")
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: cached() == expected, range(12)))


def test_edits_of_a_large_file_give_what_a_fresh_run_does(cached, project, tmp_path):
    chance = random.Random(3)
    head = "import torch\nclass Net{0}(torch.nn.Module):\n    def forward(self, x: torch.Tensor):\n"
    bodies = ["return x.item()", "return x", "y = x.cpu()\n        return y.item()", "return ("]
    parts = [f"{head.format(i)}        return x\n" for i in range(400)]
    results = []
    for turn in range(16):
        at = 200 if turn < 12 else chance.randrange(len(parts))
        parts[at] = f"{head.format(at)}        {bodies[turn % 4]}\n"
        (project / "large.py").write_text("".join(parts))
        if turn % 5 == 2:
            (kept,) = (tmp_path / "cache").rglob("edited/*")
            kept.write_bytes(kept.read_bytes().replace(b"\0forward\0", b"\0onwards\0"))
        results.append(cached())
        assert results[-1] == cached("--no-cache")
    assert results[0] != results[1]


@pytest.mark.parametrize("old, new", [("namespace slow", "namespace fast"), ("static ", "")])
def test_an_edit_of_a_namespace_or_of_linkage_changes_the_callee(old, new, cached, project):
    def waits():
        return "waits.cu" in [finding["path"] for finding in cached()]

    (project / "steps.cu").write_text(
        "int main() { for (int step = 0; step < 1000; step++) { fast::spin(); drain(); } }\n"
    )
    (project / "quick.cu").write_text("namespace fast { void spin() {} }\n")
    text = (
        "namespace slow { void spin() { cudaDeviceSynchronize(); } }\n"
        "static void drain() { cudaDeviceSynchronize(); }\n"
    )
    (project / "waits.cu").write_text(text)
    assert not waits()
    (project / "waits.cu").write_text(text.replace(old, new))
    assert waits()
