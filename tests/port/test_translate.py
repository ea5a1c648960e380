"""What `port --out` writes."""

import json
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
RUNTIME = "#include <cuda_runtime.h>\n"


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize(
    "before, after",
    [
        (
            "cudaDeviceProp p; CUresult r = cuMemAlloc(&d, 4);",
            "hipDeviceProp_t p; hipError_t r = hipMalloc(&d, 4);",
        ),
        (
            "cublasCgemm_v2(h); cublasDataType_t t; cublasGetStatusString(s);",
            "hipblasCgemm(h); hipDataType t; hipblasStatusToString(s);",
        ),
        ("#define API(f) cuda##f\nAPI(Free)(p);", "#define API(f) hip##f\nAPI(Free)(p);"),
        ("#define OWN(f) cuda##f\nOWN(Blur)(p);", "#define OWN(f) cuda##f\nOWN(Blur)(p);"),
        (
            "cuLaunchKernel(f); cuStreamCreate(&s, 0);",
            "hipModuleLaunchKernel(f); hipStreamCreateWithFlags(&s, 0);",
        ),
        (
            "cublasSgemm(h, CUBLAS_OP_N); cufftExecC2C(p, CUFFT_INVERSE);",
            "hipblasSgemm(h, HIPBLAS_OP_N); hipfftExecC2C(p, HIPFFT_BACKWARD);",
        ),
        (
            "curandState s; curand_uniform(&s); cusparseCreate(&h);",
            "hiprandState s; hiprand_uniform(&s); hipsparseCreate(&h);",
        ),
        (
            "#include <cub/block/block_scan.cuh>\ncub::Sum s;",
            "#include <hipcub/hipcub.hpp>\nhipcub::Sum s;",
        ),
        ("thrust::sort(thrust::cuda::par, a, b);", "thrust::sort(thrust::hip::par, a, b);"),
        (
            "#define FREE(p) \\\n  cudaFree(p)  /* cudaFree */",
            "#define FREE(p) \\\n  hipFree(p)  /* cudaFree */",
        ),
        ("k << <1, 2 >> > (p);", "k <<<1, 2 >>> (p);"),
        (
            "cudaEventCreate(&e, f(a, b)); cudaEventCreate(&e);",
            "hipEventCreateWithFlags(&e, f(a, b)); hipEventCreate(&e);",
        ),
        ("cudaFuncGetAttributes(&a, k<T>);", "hipFuncGetAttributes(&a, (const void *)k<T>);"),
        ("surf2Dwrite(v, s, x, y, cudaBoundaryModeTrap);", "surf2Dwrite(v, s, x, y);"),
        ("cudaMalloc3DArray(&a, &d, size);", "hipMalloc3DArray(&a, &d, size, 0);"),
        ("struct cudaGraphicsResource *r;", " hipGraphicsResource *r;"),
        (
            "int2 operator*(int2 a, int2 b);",
            '__attribute__((enable_if(true, ""))) int2 operator*(int2 a, int2 b);',
        ),
        ("namespace cub = hipcub; cub::Sum s;", "namespace cub = hipcub; hipcub::Sum s;"),
        ("void __launch_bounds__(64, 8) k();", "void __launch_bounds__(64) k();"),
        ("__launch_bounds__(T<8, 16>::n, 2, 1)", "__launch_bounds__((T<8, 16>::n))"),
        ("__launch_bounds__(T<8, 16>::n)", "__launch_bounds__((T<8, 16>::n))"),
        ("__launch_bounds__(n < 4 ? 64 : 128, m > 1)", "__launch_bounds__(n < 4 ? 64 : 128)"),
        ("x = __vadd4(a, __ldcs(p));", "x = portable_vadd4(a, portable_ldcs(p));"),
        (
            "cublasGemmEx(" + "a, " * 16 + "CUDA_R_16F, CUDA_R_32F, CUBLAS_GEMM_DFALT);",
            "hipblasGemmEx("
            + "a, " * 16
            + "HIP_R_16F, HIPBLAS_COMPUTE_32F, HIPBLAS_GEMM_DEFAULT);",
        ),
        (
            "#include <cublasLt.h>\ncublasLtMatmul(h); __nv_fp8x4_e4m3 v;",
            "#ifndef HIPBLAS_V2\n#define HIPBLAS_V2\n#endif\n"
            "#ifndef HIPBLAS_USE_HIP_HALF\n#define HIPBLAS_USE_HIP_HALF\n#endif\n"
            "#include <hipblaslt/hipblaslt.h>\n"
            "hipblasLtMatmul(h); __hip_fp8x4_e4m3 v;",
        ),
        (
            'asm("lop3.b32 %0, %1, %2, 1, 0xCA;" : "=r"(d) : "r"(a), "r"(warpSize));',
            "d = ptx_lop3<unsigned>(a, warp32_size, 1, 0xCA);",
        ),
        ("#include <cuda/std/limits>\n::cuda::std::plus p;", "#include <limits>\n::std::plus p;"),
        (
            "cudaMemcpyToSymbolAsync(s, p, 4);",
            "hipMemcpyToSymbolAsync(s, p, 4, 0, hipMemcpyHostToDevice);",
        ),
        ("x = umin(a, b + 1);", "x = min(unsigned(a), unsigned(b + 1));"),
        ("#ifdef __CUDA_ARCH__\n#endif", "#ifdef __HIP_DEVICE_COMPILE__\n#endif"),
        (
            "case CUFFT_NVRTC_FAILURE: return 1;",
            "/* case CUFFT_NVRTC_FAILURE: not in HIP */ return 1;",
        ),
        (
            "x = __shfl_down(v, 1) + __ballot(p);",
            "x = warp32_shfl_down(~0u, v, 1) + warp32_ballot(~0u, p);",
        ),
        (
            'n = prop.warpSize; printf("%d", prop.warpSize);',
            'n = warp32_size; printf("%d", prop.warpSize);',
        ),
        (
            "#define WARP_SIZE 64\nx = __shfl_sync(m, v, 0);",
            "#define WARP_SIZE 64\nx = __shfl( v, 0);",
        ),
    ],
)
def test_translation(port, tmp_path, before, after):
    port(RUNTIME + before, "--out", "out")
    assert (tmp_path / "out/a.cu").read_text().split("hip_runtime.h>\n")[1] == after


@pytest.mark.parametrize(
    "text",
    [
        '// cudaMalloc\nputs("cudaFree \\" cudaFree"); R"x(")cudaFree)x"; /* cudaFree */',
        "int cudaDeviceId, cuDevice; void cudaCheck(int); my_cudaMalloc(); x.cudaFree();",
        "struct cuComplex { float r; }; cuComplex z;",
        "void f(int warpSize) { g(warpSize); }",
        "struct Shape { int warpSize; }; int f(Shape s) { return s.warpSize; }",
    ],
)
def test_what_is_not_cuda_stays(port, tmp_path, text):
    report = port(RUNTIME + text, "--out", "out")
    assert (tmp_path / "out/a.cu").read_text() == "#include <hip/hip_runtime.h>\n" + text
    assert len(report["files"]["a.cu"]["changes"]) == 1


def test_bytes_around_the_changes_stay(port, tmp_path):
    port(b"\xef\xbb\xbf// caf\xe9\r\nvoid f() {\r\n\tcudaFree( 0 ) ;\r\n}", "--out", "out")
    assert (tmp_path / "out/a.cu").read_bytes() == (
        b"\xef\xbb\xbf// caf\xe9\r\n#include <hip/hip_runtime.h>\r\nvoid f() {\r\n"
        b"\thipFree( 0 ) ;\r\n}"
    )


def test_each_change_is_recorded(port):
    changes = port(RUNTIME + "\nx = cudaSuccess;")["files"]["a.cu"]["changes"]
    assert changes[1] == {
        "line": 3,
        "old": "cudaSuccess",
        "new": "hipSuccess",
        "confidence": "high",
        "source": "name-table",
    }


def test_what_hip_lacks_is_a_finding_and_what_is_fixed_is_a_note(port):
    source = (
        "#include <cudnn.h>\nvoid f() { cudaCtxResetPersistingL2Cache(); }\n"
        "__global__ void k(int *p) { *p = __popc(__ballot(1)); }"
    )
    report = port(source, "--out", "out")
    *lacking, fixed = sorted(report["findings"], key=lambda finding: finding["line"])
    assert [f["name"] for f in lacking] == ["<cudnn.h>", "cudaCtxResetPersistingL2Cache"]
    assert (fixed["severity"], fixed["risk"], fixed["fixed_by"]) == ("note", "critical", "gpuguard")
    assert [f["rule"] for f in report["files"]["a.cu"]["fixed"]] == ["wave-ballot"]


def test_porting_twice_changes_nothing(gpuguard, tmp_path):
    before = contents(PROGRAMS)
    gpuguard("port", PROGRAMS, "--out", "once")
    again = gpuguard("port", "once", "--out", "twice", "--format", "json")
    assert json.loads(again.stdout)["summary"]["totals"]["changes"] == 0
    assert contents(tmp_path / "once") == contents(tmp_path / "twice")
    assert contents(PROGRAMS) == before
    left = json.loads(gpuguard("port", "--scan", "once", "--format", "json").stdout)["findings"]
    assert {finding["rule"] for finding in left} == {"wave-sync"}


def test_hip_code_for_64_lanes_is_left_alone(port):
    source = (
        "#include <hip/hip_runtime.h>\n"
        "__global__ void k(int *p) { p[threadIdx.x / warpSize] = __popcll(__ballot(*p)); "
        "}"
    )
    report = port(source)
    assert (report["findings"], report["files"]["a.cu"]["changes"]) == ([], [])


def test_the_name_table_is_sorted_for_its_binary_search():
    rows = (Path(__file__).parents[2] / "data/hip-names.tsv").read_text().splitlines()
    names = [row.split("\t")[0] for row in rows]
    assert names == sorted(set(names)) and all(row.count("\t") == 3 for row in rows)


@pytest.mark.parametrize("divisor, changed", [("32", True), ("WAVE", False)])
def test_a_warp_size_for_amd_goes_back_to_32_only_if_mixed_with_32(port, divisor, changed):
    source = (
        "#ifdef __HIP_PLATFORM_AMD__\n#define WAVE 64\n#else\n#define WAVE 32\n#endif\n"
        f"__global__ void k(int *p) {{ p[threadIdx.x / {divisor}] = threadIdx.x % WAVE; }}"
    )
    changes = port(source)["files"]["a.cu"]["changes"]
    assert (("64", "32") in [(change["old"], change["new"]) for change in changes]) == changed


def test_a_branch_written_for_amd_is_left_alone(port):
    source = (
        "__global__ void k(int *p) {\n#ifdef __HIP_PLATFORM_AMD__\n"
        "p[threadIdx.x / 64] = __popcll(__ballot(*p));\n#endif\n}"
    )
    assert [change["line"] for change in port(source)["files"]["a.cu"]["changes"]] == [1]


def test_a_fixed_risk_stays_a_note_whatever_its_rule_is_set_to(port, tmp_path):
    (tmp_path / ".gpuguard.yaml").write_text("rules:\n  wave-ballot: error\n")
    source = "__global__ void k(int *p) { *p = __any(*p); }"
    assert [f["severity"] for f in port(source, "--scan")["findings"]] == ["error"]
    assert port(source, "--out", "out")["status"] == 0


@pytest.mark.parametrize(
    "statement, opcode, advice",
    [
        ('"mma.sync.aligned.m8n8k4.f64 {%0}, {%1};" : "=d"(a) : "d"(b)', "mma.sync", "rocWMMA"),
        ('"cp.async.ca.shared.global [%0], [%1], 4;" :: "r"(a), "l"(b)', "cp.async", "plain loads"),
        ('"add.cc.u32 %0, %1, 1;" : "=r"(a) : "r"(b)', "add.cc.u32", "__int128"),
        ('"add.sat.s32 %0, %1, 1;" : "=r"(a) : "r"(b)', "add.sat.s32", "C++"),
        ('"add.rz.f32 %0, %1, %1;" : "=f"(a) : "f"(b)', "add.rz.f32", "C++"),
        ('"ld.shared.u32 %0, [%1];" : "=r"(a) : "r"(b)', "ld.shared.u32", "pointers"),
        ('"not.b32 %0, %1; or.b32 %0, %0, %1;" : "=&r"(a) : "r"(a)', "not.b32", "C++"),
        ('"mov.b64 {%0, %1}, %2;" : "=r"(a), "=r"(b) : "l"(*p++)', "mov.b64", "C++"),
    ],
)
def test_ptx_with_no_sure_equivalent_is_a_finding(port, statement, opcode, advice):
    (finding,) = port(f"\nvoid f() {{ asm({statement}); }}", "--out", "out")["findings"]
    assert (finding["rule"], finding["severity"], finding["line"]) == ("wave-ptx", "error", 2)
    assert opcode in finding["message"] and advice in finding["hint"]


def test_what_is_lacking_is_named_unless_amd_does_not_build_it(port):
    source = """#include <nvml.h>
void f() { nvmlInit(); nvmlDeviceGetNvLinkState(d); __isShared(p); }
#ifndef __HIP_PLATFORM_AMD__
#include <cudnn.h>
#endif"""
    names = [finding["name"] for finding in port(source)["findings"]]
    assert names == ["nvmlDeviceGetNvLinkState", "__isShared"]


def test_the_math_header_that_nvcc_includes_unasked_is_added(port, tmp_path):
    port(
        {"a.cu": '#include "b.h"\n', "b.h": "bool f(float x) { return isfinite(x); }"},
        "--out",
        "out",
    )
    assert "#include <math.h>" in (tmp_path / "out/a.cu").read_text()


def test_a_runtime_call_in_device_code_and_a_seed_are_findings(port):
    source = """__device__ void fail(cudaError_t e) { puts(cudaGetErrorString(e)); }
__host__ __device__ void either() { cudaFree(0); }
__global__ void k(curandState *s) { curand_init(1, 0, 0, s); }"""
    findings = [(f["line"], f["severity"], f["message"]) for f in port(source)["findings"]]
    assert [finding[:2] for finding in findings] == [(1, "error"), (3, "warning")]
    assert "cudaGetErrorString in device code" in findings[0][2]


@pytest.mark.parametrize(
    "condition, taken, warned",
    [
        ("350 <= __CUDA_ARCH__", True, False),
        ("(__CUDA_ARCH__) >= 350", True, False),
        ("__CUDA_ARCH__ && defined __CUDA_ARCH__", True, False),
        ("__CUDA_ARCH__ / 100 >= 3", True, True),
        ("700 <= __CUDA_ARCH__", False, True),
        ("__CUDA_ARCH__ == 350", False, True),
        ("defined(__CUDACC_VER_MAJOR__) && __CUDACC_VER_MAJOR__ >= 9", True, False),
    ],
)
def test_a_test_of_nvidias_versions_keeps_its_meaning(port, tmp_path, condition, taken, warned):
    report = port({"a.h": f"#if {condition}\ntaken\n#endif\n"}, "--out", "out")
    command = ["cpp", "-D__HIPCC__", "-D__HIP_DEVICE_COMPILE__", tmp_path / "out/a.h"]
    assert (b"\ntaken" in subprocess.check_output(command)) == taken
    assert len(report["findings"]) == warned


def test_a_macro_that_is_a_list_declares_nothing(port, tmp_path):
    port("#define ARGUMENTS handle, CUBLAS_OP_N, m", "--out", "out")
    assert "HIPBLAS_OP_N" in (tmp_path / "out/a.cu").read_text()


@pytest.mark.parametrize("macro", ["USE_ROCM", "__HIP_PLATFORM_HCC__"])
def test_the_branch_that_is_taken_for_amds_is_the_one_that_is_built(port, tmp_path, macro):
    port({"a.h": f"#ifdef {macro}\nfor_amd\n#else\ncudaFree\n#endif\n"}, "--out", "out")
    command = ["cpp", "-P", "-D__HIP_PLATFORM_AMD__", tmp_path / "out/a.h"]
    assert subprocess.check_output(command).split() == [b"for_amd"]


def test_a_pasted_name_that_hip_spells_otherwise_is_a_finding(port):
    (finding,) = port("#define API(f) cuda##f\nAPI(Error_t) e;\nAPI(DeviceProp) p;")["findings"]
    assert finding["line"] == 3 and "cudaDeviceProp" in finding["message"]
