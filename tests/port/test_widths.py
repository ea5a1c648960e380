"""Each way in which the hardware's width enters a program is pinned, or reported."""

import re

import pytest

HEAD = "#include <cuda_runtime.h>\n#include <other/library.h>\n"
SHUFFLE = "\n__device__ int down(int v) { return __shfl_down_sync(~0u, v, 1); }"


def left(report):
    return [(f["rule"], f["line"]) for f in report["findings"] if f["severity"] != "note"]


@pytest.mark.parametrize(
    "before, after",
    [
        ("cub::WarpReduce<int> r;", "hipcub::WarpReduce<int, 32> r;"),
        ("cub::WarpScan<Pair<int, int>> r;", "hipcub::WarpScan<Pair<int, int>, 32> r;"),
        ("Box<cub::WarpScan<int>> r;", "Box<hipcub::WarpScan<int, 32>> r;"),
        ("cub::WarpReduce<int, 16> r;", "hipcub::WarpReduce<int, 16> r;"),
        ("using namespace cub; WarpScan<T> r;", "using namespace hipcub; WarpScan<T, 32> r;"),
        ("cub::WarpLoad<T, 4> r;", "hipcub::WarpLoad<T, 4, hipcub::WARP_LOAD_DIRECT, 32> r;"),
        ("n = C10_WARP_SIZE + CUB_PTX_WARP_THREADS;", "n = warp32_size + warp32_size;"),
        ("n = at::cuda::warp_size() + cub::LaneId();", "n = warp32_size + warp32_laneid();"),
        ("n = WARP_SHFL_DOWN(v, 1);", "n = WARP_SHFL_DOWN(v, 1, 32);"),
        ("n = 2 * at::cuda::getCurrentDeviceProperties()->warpSize;", "n = 2 * warp32_size;"),
        ("n = self->devices[i].properties.warpSize;", "n = warp32_size;"),
        ("void f(Properties p) { g(p.warpSize); }", "void f(Properties p) { g(warp32_size); }"),
        ("n = ::warpSize;", "n = warp32_size;"),
        (
            "struct S { int warpSize; }; __global__ void k(int *p) { *p = warpSize; }",
            "struct S { int warpSize; }; __global__ void k(int *p) { *p = warp32_size; }",
        ),
    ],
)
def test_pinned(port, tmp_path, before, after):
    report = port(HEAD + before, "--out", "out")
    assert (tmp_path / "out/a.cu").read_text().endswith("library.h>\n" + after)
    assert left(report) == []


@pytest.mark.parametrize(
    "line",
    [
        "n = OTHER_WARP_SIZE;",
        "void f() { n = threadIdx.x % other::kWidth; }",
        "void f() { for (int by = GROUP / 2; by; by /= 2) down(by); }",
        "n = other::warp_reduce_sum(v);",
        "n = cuda_utils::WarpReduceSum(v);",
        "n = cub::WarpId();",
        "void f() { Exchange(room).BlockedToWarpStriped(a, b); }",
        "n = attribute(cudaDevAttrWarpSize);",
        "n = cast<Properties>(p).warpSize;",
        "void f() { auto g = coalesced_threads(); unsigned m = g.ballot(1); }",
    ],
)
def test_reported(port, line):
    assert [at for _, at in left(port(HEAD + line + SHUFFLE, "--out", "out"))] == [3]


def test_a_width_of_the_projects_own_is_not_suspect(port):
    files = {
        "a.cu": HEAD + '#define MY_WARP_SIZE 32\n#include "b.cuh"',
        "b.cuh": "n = MY_WARP_SIZE;",
    }
    assert left(port({**files, "a.cu": files["a.cu"] + SHUFFLE}, "--out", "out")) == []


def test_files_of_two_widths_in_one_program_are_reported(port):
    header = "#ifdef USE_ROCM\n__device__ int first(int v) { return __shfl(v, 0); }\n#endif"
    report = port({"a.cu": '#include "wide.cuh"' + SHUFFLE, "wide.cuh": header}, "--out", "out")
    assert any(
        "wide.cuh" in f["message"] and f["severity"] == "warning" for f in report["findings"]
    )


def test_code_that_takes_amds_width_is_right_unless_it_needs_a_constant(port):
    source = """#ifdef __AMDGCN_WAVEFRONT_SIZE
#define WARP_SIZE __AMDGCN_WAVEFRONT_SIZE
#else
#define WARP_SIZE 32
#endif
__global__ void k(int *p) {
  for (int by = WARP_SIZE / 2; by; by /= 2) p[threadIdx.x % WARP_SIZE] += __shfl_down(*p, by);
}
"""
    assert left(port(source, "--out", "out")) == []
    report = port(source + "constexpr int width = warpSize;", "--out", "other")
    assert (
        left(report) == [("port-unsupported", 9)] and "ROCm 7" in report["findings"][-1]["message"]
    )


@pytest.mark.parametrize(
    "source",
    [
        "#define SHIFT(way, v) __shfl_##way(v, 1)",
        "#define VOTE(how, v) __##how(v)\n__device__ int f(int v) { return VOTE(ballot, v); }",
        "#define CALL(f, v) f(v, 1)\n__device__ int f(int v) { return CALL(__shfl_down, v); }",
        "__device__ int f(int v, int *s) { return cuda_utils::BlockReduceSum(v, s); }",
        "__device__ void f(int lane, int *p) {\n"
        "  int sum = cg::reduce(cg::coalesced_threads(), 1, plus);\n  if (lane == 0) *p += sum; }",
    ],
)
def test_a_width_that_cannot_be_pinned_is_a_warning(port, source):
    assert [f["severity"] for f in port(source, "--out", "out")["findings"]].count("warning") == 1


def test_cuda_with_hips_header_in_a_branch_is_still_cuda(port, tmp_path):
    source = """#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#endif
__global__ void k(int *p) { p[threadIdx.x / warpSize] = __shfl_sync(~0u, *p, 0); }"""
    port(source, "--out", "out")
    assert "warp32_size] = warp32_shfl(" in (tmp_path / "out/a.cu").read_text()


@pytest.mark.parametrize(
    "header, use, ported",
    [
        ("using cub::WarpReduce;", "WarpReduce<float>", "WarpReduce<float, 32>"),
        ("namespace c = cub;", "c::WarpReduce<float>", "c::WarpReduce<float, 32>"),
        ("namespace c = ::cub; namespace d = c;", "d::LaneId()", "warp32_laneid()"),
        ("namespace c = cub; using namespace c;", "WarpScan<int>", "WarpScan<int, 32>"),
        ("", "own::cub::WarpScan<int>", "own::cub::WarpScan<int, 32>"),
        ("#define NS cub", "NS::WarpScan<int>", "NS::WarpScan<int, 32>"),
        ("", "CUB_NS_QUALIFIER::WarpScan<int>", "hipcub::WarpScan<int, 32>"),
        ("using at::cuda::warp_size;", "warp_size()", "warp32_size"),
        ("using namespace cub; typedef WarpScan<int, 8> WarpScan;", "WarpScan(s)", "WarpScan(s)"),
        ("namespace c = mine;", "c::WarpReduce<float>", "c::WarpReduce<float>"),
    ],
)
def test_a_librarys_width_under_any_spelling(port, tmp_path, header, use, ported):
    files = {"a.h": f"#include <cub/cub.cuh>\n{header}\n", "a.cu": f'#include "a.h"\nf({use});'}
    report = port(files, "--out", "out")
    assert (tmp_path / "out/a.cu").read_text().endswith(f"f({ported});")
    assert not re.search(r"\bcub\b", (tmp_path / "out/a.h").read_text())
    assert report["status"] == 0
