"""Damaged and extreme sources. These mean most under the sanitizers."""

import random
from pathlib import Path

import pytest

PIECES = b'<<< >>> ( ) { } [ ] , ; " R"( /* \xff asm( umin( operator+( __shfl_sync('.split()
PIECES += [b"warpSize", b"\\\n", b"\n#define ", b"\n#include <", b"__global__ ", b"__shared__ "]


def test_mutated_programs(port):
    generator = random.Random(1)
    programs = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("programs/*/*.cu"))]
    files = {}
    for number in range(600):
        text = generator.choice(programs)
        for _ in range(generator.randint(1, 8)):
            at = generator.randrange(len(text) + 1)
            text = (
                text[:at] + generator.choice(PIECES) + text[at + generator.choice([0, 1, 9, 999]) :]
            )
        files[f"{number}.cu"] = text
    report = port(files, "--out", "out", "--html", "page.html")
    assert report["status"] == 1 and len(report["files"]) == len(files), report["stderr"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "#define\nA\n#define A B\n#define B A A\nvoid f() { int lane = threadIdx.x % A; }",
        "#define A0 1\n"
        + "".join(f"#define A{i + 1} (A{i} + A{i})\n" for i in range(99))
        + "void f() { int lane = threadIdx.x % A99; }",
        "void f() { int lane = " + "threadIdx.x + " * 5000 + "1; }",
        "void f() { int lane = threadIdx.x % " + "-" * 20000 + "1; }",
        "".join(f"__global__ void k{i}(int *p) {{ int i = 1; p[i] = i; }}\n" for i in range(3000)),
    ],
    ids=["empty", "cycle", "doubling", "long", "signs", "many"],
)
def test_extremes_finish(port, text):
    assert port(text, timeout=120)["status"] == 0


@pytest.mark.parametrize(
    "text, cause",
    [
        ("(" * 300, "256"),
        (" " * (17 << 20), "16 MiB"),
        ("int x;".encode("utf-16"), "UTF-16"),
        ("//\rint x;\r", "CR"),
    ],
    ids=["deep", "large", "utf-16", "cr"],
)
def test_refusal_names_the_file_and_the_cause(port, text, cause):
    report = port(text)
    assert report["status"] == 2 and "in/a.cu" in report["stderr"] and cause in report["stderr"]
