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


@pytest.mark.parametrize("program", sorted(PROGRAMS.rglob("*.cu")), ids=lambda path: path.stem)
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


@pytest.mark.parametrize(
    "wrapper, call, reported",
    [
        ("#define DOWN(v, d) __shfl_down((v), (d))", "DOWN(*p, d)", True),
        ("#define DOWN(v, d) __shfl_down(v, d, 32)", "DOWN(*p, d)", False),
        (
            "int down(int v, int d, int w = warpSize) { return __shfl_down(v, d, w); }",
            "down(*p, d)",
            True,
        ),
        (
            "int down(int v, int d, int w = warpSize) { return __shfl_down(v, d, w); }",
            "down(*p, d, 32)",
            False,
        ),
    ],
)
def test_a_reduction_through_a_wrapper(port, wrapper, call, reported):
    report = port(wrapper + "\n" + kernel(f"for (int d = 16; d; d /= 2) *p += {call};"), "--scan")
    assert ((3, "wave-reduction") in [finding[:2] for finding in found(report)]) == reported


def test_a_template_argument_of_32(port):
    helper = "template <int W> __device__ int sum(int v) { return __shfl_down(v, W / 2); }\n"
    assert (3, "wave-size", "high") in found(port(helper + kernel("*p = sum<32>(*p);"), "--scan"))


def test_a_warp_size_that_the_host_sees_differently(port):
    sizes = "#ifdef __gfx90a__\n#define WARP_SIZE 64\n#else\n#define WARP_SIZE 32\n#endif\n"
    launch = "void f(int *p) { k<<<1, 4 * WARP_SIZE>>>(p); }"
    report = port(sizes + kernel("p[threadIdx.x / WARP_SIZE] = 1;") + launch, "--scan")
    assert found(report) == [(9, "wave-block", "high")]


@pytest.mark.parametrize(
    "condition, lines",
    [
        ("ifdef __HIP_PLATFORM_AMD__", [3]),
        ("if defined(USE_ROCM) || defined(__HIPCC__)", [3]),
        ("if !defined(__HIP_PLATFORM_AMD__)", [5]),
        ("if 0", [5]),
        ("if 0\n#elif defined(__HIPCC__)", [4]),
        ("if defined(__HIPCC__) && FAST", [3, 5]),
        ("ifdef FAST", [3, 5]),
    ],
)
def test_only_what_amd_may_build_is_a_risk(port, condition, lines):
    risk = "*p = __popc(__ballot(1));"
    report = port(kernel(f"#{condition}\n{risk}\n#else\n{risk}\n#endif"), "--scan")
    assert [finding["line"] for finding in report["findings"]] == lines


@pytest.mark.parametrize("size, reported", [("32", False), ("256 / 32", True)])
def test_shared_bytes_at_a_launch(port, size, reported):
    launch = f"void f(int *p) {{ k<<<1, 256, {size} * sizeof(int)>>>(p); }}"
    report = port(kernel("p[threadIdx.x / warpSize] = 1;") + launch, "--scan")
    assert ((4, "wave-block", "high") in found(report)) == reported
