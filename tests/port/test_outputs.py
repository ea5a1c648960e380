"""The analysis, and each form of output."""

import json
import subprocess
from pathlib import Path

import pytest

BALLOT = (Path(__file__).parent / "programs/wrong/ballot_count.cu").read_text()


def test_analysis_of_an_easy_file(port):
    report = port(BALLOT, "--rate", "80", "--effort", "kernels=2, kloc=0,fixed=0")
    analysis = report["summary"]["analysis"]
    assert analysis["apis"] == {"cudaMalloc": 2, "cudaMemcpy": 2, "cudaMemset": 1}
    assert (analysis["kernels"], analysis["lines"]) == (1, BALLOT.count("\n"))
    assert (analysis["difficulty"], analysis["bound"], analysis["multi_gpu"]) == (
        "Easy",
        "memory",
        False,
    )
    assert (analysis["effort"]["hours"], analysis["effort"]["cost"]) == (2, 160)
    assert "2 h × 1 kernels" in analysis["effort"]["formula"]
    assert analysis["origin"] == "estimated"
    assert "wave-ballot" in [prediction["rule"] for prediction in analysis["predictions"]]
    assert report["files"]["a.cu"]["compiled"] is None


def test_analysis_of_a_hard_file(port):
    source = """#include <cublas_v2.h>
#include <mma.h>
__global__ void k(float *p) {
  float x = p[0];
  for (int i = 0; i < 999; i++) x = sinf(x) * x + 1;
  asm("bar.sync 1;");
}
void f(int n) { for (int d = 0; d < n; d++) cudaSetDevice(d); }"""
    analysis = port(source)["summary"]["analysis"]
    assert (analysis["difficulty"], analysis["bound"], analysis["multi_gpu"]) == (
        "Hard",
        "compute",
        True,
    )
    assert (analysis["libraries"], analysis["unsupported"]) == (
        ["cublas", "tensor cores"],
        ["<mma.h>"],
    )


def test_the_patch_gives_the_port(port, tmp_path):
    port({"src/a.cu": BALLOT, "Makefile": "all:\n"}, "--out", "out")
    subprocess.run(["patch", "-p1", "-i", "../out/gpuguard.patch"], cwd=tmp_path / "in", check=True)
    for name in ("src/a.cu", "gpuguard_warp32.h", "Makefile"):
        assert (tmp_path / "in" / name).read_text() == (tmp_path / "out" / name).read_text()


def test_the_page_shows_both_sides_as_text(port, tmp_path):
    port(
        {"<b>.cu": "void f() { cudaFree(0); }  // <script>alert(1)</script>\n"},
        "--html",
        "page.html",
    )
    page = (tmp_path / "page.html").read_text()
    assert "<script>" not in page and "<b>.cu" not in page
    assert 'class="old">void f() { cudaFree(0); }  // &lt;script&gt;' in page
    assert 'class="new">void f() { hipFree(0); }' in page


def test_events(port):
    events = [json.loads(line) for line in port(BALLOT, "--events")["stderr"].splitlines()]
    for stage in ("analyze", "scan", "translate", "optimize"):
        assert [e["state"] for e in events if e["stage"] == stage] == ["waiting", "running", "done"]


def test_text_claims_nothing_that_was_not_done(gpuguard, port):
    assert "has not been tested" in port(BALLOT, "--simple")["summary"]["explanation"]
    text = gpuguard("port", "in").stdout
    assert "not verified" in text and "not measured" in text and "Nothing was written" in text


def test_sarif(gpuguard, port):
    port(BALLOT)
    sarif = json.loads(gpuguard("port", "--scan", "in", "--format", "sarif").stdout)
    assert sarif["runs"][0]["results"][0]["ruleId"] == "wave-ballot"


def test_an_existing_folder_is_not_overwritten_unasked(port, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.cu").write_text("mine")
    refused = port(BALLOT, "--out", "out")
    assert refused["status"] == 2 and "--force" in refused["stderr"]
    assert (tmp_path / "out/a.cu").read_text() == "mine"
    assert port(BALLOT, "--out", "out", "--force")["status"] == 0
    assert "hipMalloc" in (tmp_path / "out/a.cu").read_text()


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--out", "in", "--force"], "overwrite an input"),
        (["--out", "link", "--force"], "overwrite an input"),
        (["--html", "in/a.cu"], "overwrite an input"),
        (["-o", "in/a.cu"], "overwrite an input"),
        (["missing.cu"], "missing.cu"),
        (["--scan", "--verify"], "--scan"),
        (["--effort", "coffee=1"], "coffee"),
        (["--timeout", "0"], "--timeout"),
        (["--verify", "--driver", "nope<<<1, 1>>>(out int[1])"], "names no kernel"),
    ],
)
def test_refusals(port, tmp_path, flags, message):
    (tmp_path / "link").symlink_to("in")
    report = port(BALLOT, *flags)
    assert report["status"] == 2 and message in report["stderr"]
    assert (tmp_path / "in/a.cu").read_text() == BALLOT


def test_the_page_sorts_each_file_into_hand_work_and_fixed(port, tmp_path):
    left = 'void f() { asm("bar.sync 1;"); }'
    port({"a.cu": BALLOT, "b.cu": left + "\n" + BALLOT}, "--out", "out", "--html", "page.html")
    _, first, second = (tmp_path / "page.html").read_text().split("<section")
    by_hand, fixed = first.split("<details>")[0].split("<h3>Fixed")
    assert "in/b.cu" in by_hand and "Needs hand work (1)" in by_hand and "bar.sync 1;" in by_hand
    assert "__ballot_sync(" in fixed and "__ballot_sync(" not in by_hand
    assert "in/a.cu" in second and "Needs hand work" not in second
