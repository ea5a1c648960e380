"""Input that is broken, very deep or very large."""

import json

import pytest

STALL = "import torch\n\n\nclass Net:\n    def forward(self, x):\n        return x.item()\n"


def nested(suffix, depth):
    value = "(" * depth + "1" + ")" * depth
    return {".py": "x = {}\n", ".rs": "fn f() {{ {}; }}\n", ".cu": "int x = {};\n"}[suffix].format(
        value
    )


@pytest.mark.parametrize("suffix", [".py", ".rs", ".cu"])
def test_nesting_past_the_limit_is_named(suffix, gpuguard, tmp_path):
    (tmp_path / f"deep{suffix}").write_text(nested(suffix, 100_000))
    done = gpuguard("check", f"deep{suffix}")
    assert done.returncode == 2
    assert f"deep{suffix}" in done.stderr
    assert "2000 levels" in done.stderr


@pytest.mark.parametrize(
    "body",
    [
        "y = " + "f(" * 900 + "x" + ")" * 900,
        "y = x" + ".abs()" * 900,
        "y = " + " + ".join(["x"] * 1900),
        "y = " + "[" * 600 + "x" + " for _ in x]" * 600,
        "if a:\n            pass\n" + "        elif self.b is None:\n            y = 1\n" * 1900,
    ],
    ids=["calls", "methods", "sums", "comprehensions", "elifs"],
)
def test_nesting_below_the_limit_is_checked(body, check, tmp_path):
    (tmp_path / "deep.py").write_text(STALL.replace("return", f"{body}\n        return"))
    assert [finding["rule"] for finding in check()] == ["readback"]


def test_a_huge_file_is_named_and_the_rest_is_checked(gpuguard, tmp_path):
    (tmp_path / "table.py").write_text("x = 1\n" * 1_500_000)
    (tmp_path / "net.py").write_text(STALL)
    done = gpuguard("check", "--format", "json", ".")
    assert "table.py" in done.stderr
    assert "8 MiB" in done.stderr
    assert len(json.loads(done.stdout)["findings"]) == 1


def test_a_long_function_full_of_stalls_is_reported_whole(check, tmp_path):
    turn = "        if x.any():\n            return x\n        y = x.cpu()\n"
    (tmp_path / "long.py").write_text(
        STALL.replace("        return", turn * 3000 + "        return")
    )
    assert len(check()) == 6001


@pytest.mark.parametrize("broken", ["def f(:\n    return 1 +", "def f():\n    x = g(1, ['a)',"])
def test_a_syntax_error_costs_only_its_own_code(broken, gpuguard, tmp_path):
    (tmp_path / "broken.py").write_text(broken + "\n\n\n" + STALL + "\nx = = 2\n")
    report = json.loads(gpuguard("check", "--format", "json", ".").stdout)
    assert [finding["line"] for finding in report["findings"]] == [10]
    assert report["summary"]["files_with_syntax_errors"] == 1


def test_stray_bytes_do_not_move_a_finding(check, tmp_path):
    (tmp_path / "latin.py").write_bytes(b"# caf\xe9 \xff\n" + STALL.encode() + b"s = '\xfe'\n")
    assert [(finding["line"], finding["column"]) for finding in check()] == [(7, 16)]
