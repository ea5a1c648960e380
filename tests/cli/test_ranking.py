"""What comes first in a report, how it is counted, and which hint a finding gets."""

import json
import re

import pytest

TRAINER = """import torch


def train():
    for step in range(1000):
        x = torch.rand(8, device="cuda")
        once_a_step = x.sum().item()
        for token in range(100):
            each_token = x.max().item()
"""
LAYER = """import torch


class Net(torch.nn.Module):
    def forward(self, x: torch.Tensor):
        return x / x.sum().item()
"""


def listed(text):
    return [(path, int(line)) for path, line in re.findall(r"^(\S+?):(\d+):\d+: ", text, re.M)]


def test_certainty_comes_first_and_then_frequency(project, gpuguard):
    project.write("a.py", LAYER)
    project.write("z.py", TRAINER)
    ranked = [("z.py", 9), ("z.py", 7), ("a.py", 6)]
    assert listed(gpuguard("check").stdout) == ranked
    assert re.findall(r"file=(\S+?),line=(\d+)", gpuguard("check", "--format=github").stdout) == [
        (path, str(line)) for path, line in ranked
    ]
    found = project.findings()
    assert [(f["path"], f["line"]) for f in found] == sorted(ranked)
    assert project.report()["summary"]["ranking"] == [[2], [1], [0]]
    assert [f["frequency"] for f in found[1:]] == ["step", "inner"]


def test_measured_cost_comes_before_frequency(project, gpuguard):
    project.write("a.py", TRAINER)
    lines = TRAINER.splitlines()
    findings = [
        {"rule": "readback", "severity": "error", "path": "a.py", "line": line, "trace": [],
         "source": lines[line - 1], "count": 1000, "blocked_us": cost, "saving_us": cost}
        for line, cost in ((7, 900.0), (9, 20.0))
    ]  # fmt: skip
    profile = {"schema": 1, "tool": "run", "summary": {"steps": 1000}, "findings": findings}
    project.write("run.json", json.dumps(profile))
    assert listed(gpuguard("check", "--profile", "run.json").stdout)[:2] == [
        ("a.py", 7),
        ("a.py", 9),
    ]


def test_findings_of_one_cause_share_their_trace_and_hint(project, gpuguard):
    project.write(
        "a.py",
        project.loop(
            'log["a"] = loss.item()', "torch.cuda.synchronize()", 'log["b"] = loss.item()'
        ),
    )
    text = gpuguard("check").stdout
    assert [line for _, line in listed(text)] == [5, 7, 6]
    assert (text.count("hint:"), text.count("via:")) == (2, 2)
    assert project.report()["summary"]["ranking"] == [[0, 2], [1]]


def test_a_long_report_opens_with_the_first_ten_and_the_counts(project, gpuguard):
    project.stall(*(f"many/{i:02}.py" for i in range(9)))
    project.write("a.py", LAYER)
    assert "fix these first" not in gpuguard("check").stdout
    project.write("z/z.py", project.loop("torch.cuda.synchronize()", "torch.cuda.synchronize()"))
    text = gpuguard("check").stdout
    opening = text[: re.search(r"^\S+:\d+:\d+: ", text, re.M).start()]
    first = re.findall(r"^ *\d+\. (\S+?):", opening, re.M)
    assert first == [f"many/{i:02}.py" for i in range(9)] + ["z/z.py"]
    assert "1 more of the same cause" in opening
    rows = [line.split() for line in opening.splitlines()]
    for row in ("9 1 0 readback", "2 0 0 sync", "9 0 0 many", "2 0 0 z", "0 1 0 ."):
        assert row.split() in rows
    assert len(listed(text)) == 12


def test_the_opening_lists_a_line_once(project, gpuguard):
    for i in range(6):
        project.write(f"{i}.py", project.loop("total = loss.item(); torch.cuda.synchronize()"))
    places = re.findall(r"^ *\d+\. (\S+)", gpuguard("check").stdout, re.M)
    assert len(places) == len(set(places)) == 6


def test_statistics_count_and_select_chooses(project, gpuguard):
    project.write("sub/a.py", project.loop("total = loss.item()", "torch.cuda.synchronize()"))
    done = gpuguard("check", "--statistics")
    assert done.returncode == 1 and listed(done.stdout) == []
    assert ["2", "0", "0", "sub"] in [line.split() for line in done.stdout.splitlines()]
    counts = project.report("--statistics", "--select", "sync")["summary"]["statistics"]
    assert counts["rules"] == [{"rule": "sync", "errors": 1, "warnings": 0, "notes": 0}]
    both = [("readback", 5), ("sync", 6)]
    assert project.rules("--select", "Sync, readback") == both
    assert project.rules("--select=sync", "--select=readback") == both
    assert gpuguard("check", "--select", "hot_alloc").returncode == 0
    for arguments, cause in (
        (["--select", "synk"], "'synk'"),
        (["--select", "wave-mask"], "'wave-mask'"),
        (["--select", ","], "needs a rule"),
        (["--select=sync", "--write-baseline=b.json"], "all findings"),
        (["--statistics", "--format=sarif"], "text or json"),
    ):
        assert cause in project.refusal(*arguments)


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        (["total += loss.item()"], "total += x.detach()"),
        (["value = loss.item()", "total = total + value"], "total += x.detach()"),
        (['log["loss"] = loss.item()'], "torch.stack(values)"),
        (["history.append(float(loss))"], "torch.stack(values)"),
        (['print(f"{loss.item():.3f}")'], "every N steps"),
        (["assert loss.item() > 0"], "_assert_async"),
        (["if loss.isnan():", "    raise ValueError"], "_assert_async"),
        (["if loss.isnan():", "    continue"], "in place of a bad one"),
        (["history += [loss.item()]"], "torch.stack(values)"),
        (["history += loss.tolist()"], "torch.cat(values)"),
        (["y = torch.full((3,), loss, device='cuda')"], "x.expand(shape)"),
        (["y = torch.cov(loss)"], "without the checks"),
        (["if loss.item() < 0.1:", "    break"], "every few turns"),
        (["if (loss > 0).any():", "    loss = loss * 2"], "let the mask do the work"),
        (["if loss > 1:", "    loss = loss * 2"], "torch.where"),
        (["n = int(loss.item())", "y = torch.zeros(n, device='cuda')"], "keep the size"),
        (["y = loss / loss.item()"], "leave out the conversion"),
        (["y = torch.rand(4).cuda()"], "a seed then gives other numbers"),
        (["y = torch.tensor([1, 2], device='cuda')"], "register_buffer"),
        (["loss.copy_(torch.rand(4))"], "a seed then gives other numbers"),
        (["torch.cuda.synchronize()", "now = time.perf_counter()"], "enable_timing"),
    ],
)
def test_a_hint_fits_the_use(project, statements, expected):
    project.write("a.py", project.loop(*statements))
    (found,) = project.findings()
    assert expected in found["hint"]


@pytest.mark.parametrize(
    ("start", "own"),
    [("import cupy as xp", "cupy."), ("import jax\nimport jax.numpy as xp", "jax.")],
)
def test_a_hint_fits_the_library(project, start, own):
    uses = """total += x.sum().item(); log["a"] = float(x.sum()); assert x.sum() > 0
    y = np.asarray(x)
    y = x[x > 0]; y = xp.nonzero(x); print(x); y = 1 if x.sum() > 0 else 2; y = x.tolist()"""
    body = "".join(f"    {use.strip()}\n" for use in re.split("[;\n]", uses))
    project.write(
        "a.py", f"{start}\nimport numpy as np\nfor step in range(1000):\n    x = xp.ones(8)\n{body}"
    )
    hints = [found["hint"] for found in project.findings()]
    assert len(hints) >= 8 and any(own in hint for hint in hints)
    assert not [
        hint for hint in hints if re.search("torch|detach|non_blocking|_static", hint, re.I)
    ]
