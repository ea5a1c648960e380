"""`port --verify`, the fixer and the optimizer. Most use a stand-in for hipcc, which is slow."""

import json
import shutil

import pytest

needs_hipcc = pytest.mark.skipif(not shutil.which("hipcc"), reason="hipcc is not installed")

# Writes its output file. As a program, that stands for one that ran on an AMD GPU.
STAND_IN = """#!/bin/sh
while [ "$1" != -o ]; do shift; done
case $2 in *plain*) ms=3 ;; *) ms=2 ;; esac
printf '#!/bin/sh\\necho 7\\necho kernel_ms %s >$GPUGUARD_REPORT\\n' $ms >"$2"
chmod +x "$2"
"""


def program(body, show='printf("%d\\n", p[0]);', launch="1, 64", kind="int"):
    return f"""#include <cstdio>
__global__ void k({kind} *p) {{ {body} }}
int main() {{
  {kind} *p;
  cudaMallocManaged(&p, 4096);
  k<<<{launch}>>>(p);
  cudaDeviceSynchronize();
  {show}
}}
"""


@pytest.fixture
def verify(port, tmp_path):
    (tmp_path / "hipcc").write_text(STAND_IN)
    (tmp_path / "hipcc").chmod(0o755)

    def run(files, *flags, gpu="/nonexistent"):
        flags = flags if "--events" in flags else ("--no-optimize", *flags)
        return port(
            files, "--verify", "--hipcc", "./hipcc", *flags, env={"GPUGUARD_AMD_DEVICE": gpu}
        )

    return run


@needs_hipcc
def test_a_real_compile_gives_figures_and_both_versions_stay(port, tmp_path):
    body = """__shared__ int t[32][32]; t[threadIdx.y][threadIdx.x] = threadIdx.x; __syncthreads();
              atomicAdd(p, t[threadIdx.x % 8][threadIdx.y]);"""
    report = port(program(body, launch="1, dim3(32, 8)"), "--verify", "--out", "out")
    entry = report["files"]["a.cu"]
    assert (entry["compiled"], entry["ran"], entry["matched"], entry["stdout"]) == (
        True,
        True,
        True,
        "896\n",
    )
    assert report["status"] == 0
    bounds, padding = entry["optimization"]["proposals"]
    assert (bounds["change"], bounds["kept"], padding["kept"]) == (
        "__launch_bounds__(256)",
        True,
        True,
    )
    assert (padding["before"]["lds_bytes"], padding["after"]["lds_bytes"]) == (4096, 4224)
    assert padding["after"]["vgprs"] > 0 and padding["after"]["occupancy"] > 0
    assert "t[32][32 + 1]" in (tmp_path / "out/a.optimized.cu").read_text()
    assert "t[32][32];" in (tmp_path / "out/a.cu").read_text()


@needs_hipcc
def test_what_only_the_real_compiler_rejects_is_not_verified(port):
    body = "__shared__ int big[20000]; big[threadIdx.x] = 1; __syncthreads(); *p = big[*p];"
    entry = port(program(body), "--verify")["files"]["a.cu"]
    assert (entry["status"], entry["compiled"], entry["verified"]) == ("not-compiled", False, False)
    assert "local memory" in entry["reason"]


@needs_hipcc
def test_a_device_function_of_another_file_compiles(port):
    source = "__device__ int elsewhere();\n__global__ void k(int *p) { *p = elsewhere(); }"
    assert port(source, "--verify")["files"]["a.cu"]["compiled"]


@needs_hipcc
def test_a_compile_error_stands_at_its_line_of_the_original(port):
    report = port(
        "// A\n__global__ void k(int *p) {\n  *p = warpSize;\n  *p = nothing;\n}", "--verify"
    )
    (finding,) = [f for f in report["findings"] if f["rule"] == "port-unverified"]
    assert finding["line"] == 4 and "'nothing'" in finding["message"]


def test_a_proposal_that_changes_the_result_is_dropped(verify):
    body = "int i = blockIdx.x * blockDim.x + threadIdx.x; atomicAdd(p, i * threadIdx.x);"
    report = verify(program(body, launch="4, 32"), "--events")
    optimization = report["files"]["a.cu"]["optimization"]
    assert {p["kind"]: p["kept"] for p in optimization["proposals"]} == {
        "block-size": False,
        "launch-bounds": True,
    }
    assert optimization["attempts"] == 2 and '"retrying"' in report["stderr"]


def test_what_cannot_be_verified_is_named(verify):
    report = verify(
        {
            "crash.cu": program("\n#ifdef __HIP_PLATFORM_AMD__\np = 0;\n#endif\n*p = 1;"),
            "lacks.cu": program("*p = tex1Dfetch<int>(0, 0);"),
            "silent.cu": program("", show=""),
            "unstable.cu": "#include <unistd.h>\n" + program("", show='printf("%d", getpid());'),
            "library.cu": "__global__ void alone(int *p) {}",
        }
    )
    files = report["files"]
    assert {name: entry["status"] for name, entry in files.items()} == {
        "crash.cu": "crashed",
        "lacks.cu": "unsupported",
        "silent.cu": "no-output",
        "unstable.cu": "unstable",
        "library.cu": "not-run",
    }
    assert (
        "Segmentation" in files["crash.cu"]["reason"]
        and "tex1Dfetch" in files["lacks.cu"]["reason"]
    )
    assert not any(entry["verified"] or entry["matched"] for entry in files.values())
    assert report["status"] == 1 and len(report["findings"]) == 5


def test_a_missing_compiler_is_trouble(port):
    report = port("__global__ void k() {}", "--verify", "--hipcc", "no-such-hipcc", "--events")
    entry = report["files"]["a.cu"]
    assert (report["status"], entry["status"], entry["compiled"]) == (2, "no-toolchain", False)
    assert "no-such-hipcc" in entry["reason"] and '"failed"' in report["stderr"]


def test_floats_have_a_tolerance_and_integers_none(verify, tmp_path):
    source = program("*p = 1000000;", show='printf("%.3f %d\\n", *p, (int)*p);', kind="float")
    for expected, status in [
        ("1000001.000 1000000", "verified"),
        ("1000100.000 1000000", "mismatch"),
        ("1000000.000 1000001", "mismatch"),
    ]:
        (tmp_path / "expected").write_text(expected + "\n")
        assert verify(source, "--expect", "expected")["files"]["a.cu"]["status"] == status


def test_a_project_of_several_files_and_a_driver(verify):
    files = {
        "include/sum.h": "void sum(int *p);",
        "sum.cu": (
            "#include <sum.h>\n__global__ void add(int *p) { atomicAdd(p, warpSize); }\n"
            "void sum(int *p) { add<<<1, 2>>>(p); }"
        ),
        "main.cpp": "#include <cstdio>\n#include <sum.h>\n"
        'int main() { int x = 0; sum(&x); printf("%d", x); }',
        "vote.cu": "__global__ void vote(const int *in, int *out, float *sum, int over) {\n"
        "  out[threadIdx.x] = __ballot_sync(~0u, in[threadIdx.x] > over); *sum = over / 2.f; }",
    }
    entries = verify(
        files, "--driver", "vote<<<1, 64>>>(in int[64] 0..10, out int[64], out float[1], 5)"
    )["files"]
    assert all(entry["verified"] for entry in entries.values()), entries
    assert (entries["main.cpp"]["stdout"], entries["sum.cu"]["part_of"]) == ("64", "in/main.cpp")
    assert entries["vote.cu"]["stdout"].endswith("argument 3 [0] 2.50000000e+00\n")


def test_a_bad_driver_is_refused(verify):
    report = verify("// gpuguard-driver: k<<<1, 1>>>(int[4])\n__global__ void k(int *p) {}")
    assert report["status"] == 2 and "a.cu: driver" in report["stderr"]


def test_a_fixer_is_believed_only_when_its_edit_verifies(verify, tmp_path):
    # Its first answer is wrong; it is told so, and its second is right.
    (tmp_path / "fixer").write_text(
        "cat >request.json; grep -q differs request.json && value=7 || value=8\n"
        'sed -i "s/asm(.*));/*p = $value;/" "$1"\n'
    )
    (tmp_path / "expected").write_text("7\n")
    source = program('asm("atom.exch.b32 %0, [%1], 7;" : "=r"(p[1]) : "l"(p));')
    flags = ["--fixer", "sh fixer", "--expect", "expected"]
    refused = verify(source, *flags, "--retries", "0", "--out", "refused")
    assert not refused["files"]["a.cu"]["fixer"]["kept"] and refused["status"] == 1
    assert "asm(" in (tmp_path / "refused/a.cu").read_text()
    assert json.loads((tmp_path / "request.json").read_text())["findings"][0]["rule"] == "wave-ptx"

    report = verify(source, *flags, "--out", "out")
    entry = report["files"]["a.cu"]
    assert (entry["fixer"]["attempts"], entry["verified"], report["status"]) == (2, True, 0)
    assert report["summary"]["totals"]["fixer_changes"] == 1
    assert "*p = 7;" in (tmp_path / "out/a.cu").read_text()


def test_time_appears_only_with_a_gpu(verify):
    source = program("*p = 7;")
    assert set(verify(source)["files"]["a.cu"]["performance"].values()) == {"not measured"}
    entry = verify(source, gpu="/dev/null")["files"]["a.cu"]
    assert (entry["origin"], entry["runs"][-1]["origin"], entry["verified"]) == (
        "amd-gpu",
        "amd-gpu",
        True,
    )
    assert (entry["performance"]["kernel_ms"], entry["performance"]["speedup"]) == (2, 1.5)


def test_integer_intrinsics(verify):
    body = "p[0] = __byte_perm(0x33221100, 0x77665544, 0x4071); p[1] = __urhadd(~0u, 2);"
    report = verify(program(body, show='printf("%x %x", p[0], p[1]);', launch="1, 1"))
    assert report["files"]["a.cu"]["stdout"] == "44007711 80000001"


def test_timings_do_not_hide_results(verify):
    timed = "#include <chrono>\n" + program(
        "\n#ifdef __HIP_PLATFORM_AMD__\n*p = DIFFERENT;\n#endif\n",
        show='COPY printf("%ld", (long)std::chrono::steady_clock::now()'
        ".time_since_epoch().count());",
    ).replace("Managed", "")
    copy = "int x; cudaMemcpy(&x, p, 4, cudaMemcpyDeviceToHost);"
    forms = {"same.cu": ("0", copy), "other.cu": ("1", copy), "kept.cu": ("1", "")}
    forms["none.cu"] = ("0", "")
    report = verify(
        {n: timed.replace("DIFFERENT", v).replace("COPY", c) for n, (v, c) in forms.items()}
    )
    statuses = [report["files"][name]["status"] for name in forms]
    assert statuses == ["verified", "verified", "no-output", "no-output"]
    assert {(f["path"], f["severity"]) for f in report["findings"]} == {
        (f"in/{name}.cu", "warning") for name in ("other", "kept", "none")
    }


def test_a_silent_program_is_known_by_its_device_memory(verify):
    files = {"same.cu": program("*p = 1;", show=""), "other.cu": program("*p = warpSize;", show="")}
    entries = verify(files, "--rename-only")["files"]
    assert [entries[name]["status"] for name in files] == ["verified", "mismatch"]


@pytest.mark.parametrize("flags, status", [([], "sampled"), (["--rename-only"], "mismatch")])
def test_a_grid_of_weeks_is_compared_on_a_sample(verify, flags, status):
    body = "if (blockIdx.y == 65534) p[threadIdx.x] = __shfl_sync(~0u, (int)threadIdx.x, 0);"
    report = verify(program(body, launch="dim3(1 << 30, 65535), 64"), "--timeout", "5", *flags)
    entry = report["files"]["a.cu"]
    assert (entry["status"], entry["verified"]) == (status, False), entry["reason"]
    assert "sample" in entry["reason"]


def test_a_race_in_a_sample_is_not_blamed_on_the_port(verify):
    racy = "int x = *p; __syncwarp(); if (p[1]) *p = 3 * x + threadIdx.x / 32 + 1; else p[2] = 1;"
    grid = "dim3(1 << 30, 65535), 64"
    source = program(racy, show=f"p[1] = 1; k<<<{grid}>>>(p);", launch=grid)
    entry = verify(source, "--timeout", "5")["files"]["a.cu"]
    assert entry["status"] == "sampled" and "of 1 launch," in entry["reason"], entry["reason"]


# None has a warp function that would show beforehand that its lanes matter.
def test_lanes_that_meet_unannounced_run_in_lockstep(verify):
    barriers = """__shared__ int s; s = 0; __syncthreads();
      if (threadIdx.x < 32) { __syncthreads(); *p = s; } else { s = 7; __syncthreads(); }"""
    wait = "if (threadIdx.x >= 64) atomicExch(p, 7); else while (!atomicAdd(p, 0)) {}"
    files = {"barriers.cu": program(barriers), "wait.cu": program(wait, launch="1, 128")}
    files["order.cu"] = program(
        "p[threadIdx.x + 1] = 1; for (int i = 0; i < 2; i++) {} if (!threadIdx.x) *p = p[9];"
    )
    entries = verify(files)["files"]
    assert (entries["order.cu"]["status"], entries["order.cu"]["stdout"]) == ("verified", "1\n")
    assert entries["barriers.cu"]["status"] == "mismatch"
    assert (entries["wait.cu"]["status"], entries["wait.cu"]["stdout"]) == ("verified", "7\n")


def test_a_template_from_another_unit_and_a_forgotten_return(verify):
    head = "#include <cstdio>\n#include <stdint.h>\n#include <vector>\n"
    head += "template <class T> std::vector<T> make(T *p);\n"
    files = {
        "main.cu": head + 'int show(int x) { printf("%d", x); }\n'
        "int32_t main() { int x; show(make(&x)[0]); }",
        "make.cu": head + "__global__ void k(int *p) { *p = 7; }\n"
        "template <class T> std::vector<T> make(T *p) { k<<<1, 1>>>(p); return {*p}; }\n"
        "template std::vector<int> make(int *);",
    }
    entry = verify(files)["files"]["main.cu"]
    assert (entry["status"], entry["stdout"]) == ("verified", "7"), entry["reason"]


def test_blas_and_conversions(verify):
    show = """float a[] = {1, 2, 3, 4, 5, 6}, c[4], one = 1, zero = 0, dot;
      cublasHandle_t h;
      cublasCreate(&h);
      cublasSgemm(h, CUBLAS_OP_N, CUBLAS_OP_T, 2, 2, 3, &one, a, 2, a, 2, &zero, c, 2);
      cublasSdot(h, 3, a, 2, a, -1, &dot);
      printf("%g %g %g %g %g, %d %d %d", c[0], c[1], c[2], c[3], dot, p[0], p[1], p[2]);
      cublasLtMatmulDesc_t how;
      cublasLtMatrixLayout_t square;
      cublasLtMatmulDescCreate(&how, CUBLAS_COMPUTE_32F, CUDA_R_32F);
      cublasLtMatrixLayoutCreate(&square, CUDA_R_32F, 2, 2, 2);
      auto epilogue = CUBLASLT_EPILOGUE_BIAS;
      float *bias = a + 4;
      cublasLtMatmulDescSetAttribute(how, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, 4);
      cublasLtMatmulDescSetAttribute(how, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias);
      cublasLtMatmul(0, how, &one, a, square, a, square, &one, c, square, c, square, 0, 0, 0, 0);
      printf(", %g %g", c[0], c[3]);"""
    body = """p[0] = __int2float_ru(16777217); p[1] = __float2int_rd(-1e20f);
      p[2] = __double2int_rn(2.5);"""
    entry = verify("#include <cublasLt.h>\n" + program(body, show))["files"]["a.cu"]
    assert entry["stdout"] == "35 44 44 56 14, 16777218 -2147483648 2, 47 84", entry["reason"]


@pytest.mark.parametrize(
    "flags, wanted, status",
    [([], 2, "verified"), (["--rename-only"], 2, "mismatch"), ([], 3, "original-fails")],
)
def test_the_projects_own_test(verify, flags, wanted, status):
    files = {
        "a.cu": program("if (threadIdx.x % warpSize == 0) atomicAdd(p, STEP);"),
        "unused.cu": "__global__ void alone() {}",
        "Makefile": f"check:\n\tnvcc -arch sm_80 -DSTEP=1 -c a.cu\n\tnvcc a.o -lcudart -o a\n"
        f"\ttest `./a` = {wanted}\n",
    }
    entries = verify(files, "--test", "make check", *flags)["files"]
    assert (entries["a.cu"]["status"], entries["unused.cu"]["status"]) == (status, "not-run")


def test_half_atomics_a_barrier_and_a_scan(verify):
    headers = ["cuda_fp16.h", "cuda/barrier", "cooperative_groups.h", "cooperative_groups/scan.h"]
    body = """namespace cg = cooperative_groups;
      __shared__ cuda::barrier<cuda::thread_scope_block> gate;
      if (threadIdx.x == 0) init(&gate, blockDim.x);
      __syncthreads();
      atomicAdd((__half *)p + threadIdx.x % 2, __float2half(1));
      gate.arrive_and_wait();
      int sum = cg::exclusive_scan(cg::tiled_partition<32>(cg::this_thread_block()), 1);
      if (threadIdx.x == 37) p[1] = sum + __half2float(((__half *)p)[1]);"""
    source = program(body, show='printf("%d", p[1]);', launch="1, 128")
    entry = verify("".join(f"#include <{name}>\n" for name in headers) + source)["files"]["a.cu"]
    assert (entry["status"], entry["stdout"]) == ("verified", "69"), entry["reason"]
