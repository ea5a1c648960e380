"""`port --scan`. A program's `expect:` comments name the rule, and the risk if it is critical."""

import json
import random
import re
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


def kernel(body):
    return f"__global__ void k(int *p) {{\n{body}\n}}\n"


def found(report):
    return [(f["line"], f["rule"], f["risk"]) for f in report["findings"]]


@pytest.mark.parametrize("program", sorted(PROGRAMS.glob("*/*.cu")), ids=lambda path: path.stem)
def test_program(gpuguard, program):
    findings = found(json.loads(gpuguard("port", "--scan", "--format", "json", program).stdout))
    risks = {risk for _, _, risk in findings}
    for number, line in enumerate(program.read_text().splitlines(), 1):
        if expected := re.search(r"expect: (\S+) ?(critical)?", line):
            here = [risk for at, rule, risk in findings if at == number and expected[1] in rule]
            assert here and (not expected[2] or "critical" in here), line
    if program.parent.name == "wrong":
        assert risks & {"high", "critical"}
    else:
        assert "critical" not in risks
    if program.stem.startswith("clean_"):
        assert findings == []


@pytest.mark.parametrize(
    "body, rule, risk",
    [
        ('asm volatile("bfind.u32 %0, %1;" : "=r"(p[0]) : "r"(p[1]));', "wave-ptx", "critical"),
        ("nvcuda::wmma::mma_sync(c, a, b, c);", "wave-tensor-core", "critical"),
        ("auto g = cg::coalesced_threads();", "wave-tile", "medium"),
        ("*p = __shfl_xor_sync(0xffffffffull, *p, 1, 32);", "wave-mask", "high"),
        ("int warp_id = threadIdx.x >> 5;", "wave-index", "medium"),
        ("int d = 16; while (d) { *p += __shfl_xor(*p, d); d /= 2; }", "wave-reduction", "high"),
        ("unsigned m = __activemask(); *p = __shfl_xor_sync(m, *p, 1);", "wave-ballot", "high"),
    ],
)
def test_one_finding(port, body, rule, risk):
    report = port(kernel(body), "--scan")
    assert found(report) == [(2, rule, risk)]
    assert report["findings"][0]["hint"]
    assert report["status"] == (risk != "medium")


@pytest.mark.parametrize(
    "body",
    [
        'asm volatile("" ::: "memory"); asm("nop");',
        '// __ballot_sync(0xffffffff, 1)\nputs("__shfl_sync(~0u, v, 0)");',
        "int warpSize = 7; p[threadIdx.x % warpSize] = 0xffffffff;",
        "p[threadIdx.x] = __popc(p[0]) + __ffs(p[1] & 31);",
    ],
)
def test_no_finding(port, body):
    assert found(port(kernel(body), "--scan")) == []


def test_a_lane_bit_needs_64(port):
    body = "auto all = __ballot(*p);\nint lane = threadIdx.x % warpSize;\n*p = all & (1 << lane);"
    assert (4, "wave-mask", "high") in found(port(kernel(body), "--scan"))


def test_constants_and_helpers_in_another_file(port):
    header = "enum { W = 32 };\n__device__ int place() {\n  return threadIdx.x % W;\n}\n"
    source = "#include <lanes.h>\n" + kernel("if (place() == 0) *p = __shfl_sync(~0u, *p, 0);")
    report = port({"include/lanes.h": header, "src/a.cu": source}, "--scan")
    assert found(report) == [(3, "wave-index", "high"), (3, "wave-shuffle", "critical")]


def test_a_macro_that_does_not_parse_hides_nothing(port):
    source = "BEGIN_KERNELS(x) @\n#if A\n}\n#endif\n" + kernel("*p = __popc(__ballot(*p));")
    assert found(port(source, "--scan")) == [(6, "wave-ballot", "critical")]


def test_gpu_ok_suppresses(port):
    report = port(kernel("*p = __popc(__ballot(*p));  // gpu-ok: only built for RDNA"), "--scan")
    assert (report["status"], report["findings"]) == (0, [])


def test_constants_agree_with_python(port):
    generator = random.Random(5)

    def expression(depth):
        if depth == 0:
            return str(generator.randint(1, 9))
        text = (
            expression(depth - 1)
            + generator.choice("+*|^&")
            + expression(generator.randrange(depth))
        )
        return generator.choice([text, f"({text})", f"({text} << 1)"])

    source, expected = "", []
    for i in range(200):
        text, miss = expression(3), generator.choice([0, 0, 1, -3])
        source += f"#define C{i} ({text})\n"
        source += (
            f"void f{i}() {{ int lane = threadIdx.x % (C{i} - {eval(text)} + {32 + miss}); }}\n"
        )
        expected += [] if miss else [2 * i + 2]
    assert [line for line, _, _ in found(port(source, "--scan"))] == expected
