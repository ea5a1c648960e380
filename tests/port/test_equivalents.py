"""What stands in for CUDA's own, against what a real NVIDIA GPU printed, and with real builds."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

EQUIVALENTS = Path(__file__).parent / "equivalents"
needs_hipcc = pytest.mark.skipif(not shutil.which("hipcc"), reason="hipcc is not installed")


# Debian 12's HIP has no bfloat16, hipCUB or rocThrust, so those two are only emulated.
@pytest.mark.parametrize("name", ["intrinsics", "ptx", "bf16", "libraries"])
def test_the_port_prints_what_nvidia_did(gpuguard, name):
    compiles = name in ("intrinsics", "ptx") and shutil.which("hipcc")
    flags = ["--verify", "--no-optimize", "--timeout", "600", "--format", "json"]
    flags += ["--cflags", "-O0"] if compiles else ["--hipcc", ""]
    done = gpuguard("port", EQUIVALENTS / f"{name}.cu", *flags, timeout=1200)
    files = json.loads(done.stdout)["summary"]["files"]
    (entry,) = [file for file in files if file["path"].endswith(".cu")]
    assert entry["matched"] and entry["compiled"] == bool(compiles), entry["reason"]
    assert entry["stdout"].splitlines() == (EQUIVALENTS / f"{name}.txt").read_text().splitlines()


PROJECT = {
    "main.cpp": """extern "C" {
#include "api.h"
}
#include <nvml.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>
int main() { nvtxRangePushA("a"); return nvmlInit() && getpid() ? 0 : launch(); }
""",
    "include/api.h": "#include <cuda.h>\nint launch(void);\n",
    "windows/unistd.h": "#include <io.h>\n",
    "k.cu": """struct Best { int value; __device__ operator int() const { return value; } };
template <int A, int B> struct Tile { static constexpr int size = A * B; };
__device__ Best __shfl_xor_sync(unsigned m, Best b, unsigned by) {
  return {__shfl_xor_sync(m, b.value, by)};
}
__device__ Best __shfl_up(Best b, int by) { return {__shfl_up(b.value, by)}; }
void extremes() { static_assert(std::is_same<decltype(min(1.f, 2.f)), float>::value, "host"); }
__device__ void mixed() { static_assert(std::is_same<decltype(max(1, 2u)), unsigned>::value, ""); }
__global__ void __launch_bounds__(Tile<8, 8>::size, 8) k(Best *p) {
  *p = __shfl_up(__shfl_xor_sync(~0u, *p, 1), __shfl_sync(~0u, threadIdx.x, 0));
}
__device__ float atomicMin(float *at, float value) { register float old = *at; return old; }
__device__ void counts(float *p, uint64_t x) {
  static_assert(std::is_signed<decltype(2 * __popc(x) - __ffsll(x))>::value, "");
  atomicMin(p, 1.f);
}
__host__ __device__ float scale(float x) { return rsqrtf(x) + rsqrt(x); }
float on_host(int n) { return rsqrtf(n) + scale(n); }
namespace cuda { std::nullptr_t own; }
void prefetch(int *p) { cudaMemPrefetchAsync(p, 4, cudaMemLocation{cudaMemLocationTypeHost}, 0); }
extern "C" int launch() { k<<<1, 64>>>(nullptr); return 0; }
""",
    "Makefile": """a: main.cpp k.cu
\tg++ -Iinclude -I/usr/local/cuda/include -c main.cpp
\tnvcc -arch=sm_80 --use_fast_math -Xcompiler -Wall -c k.cu
\tg++ main.o k.o -L/usr/local/cuda/lib64 -lcudart -lnvidia-ml -o a
""",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.21)
project(a LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)
add_executable(a main.cpp k.cu)
target_include_directories(a PRIVATE include)
target_compile_options(a PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr -lineinfo>)
target_link_libraries(a PRIVATE CUDA::cudart CUDA::nvml)
""",
}


@needs_hipcc
@pytest.mark.parametrize("command", ["make", "cmake . -DGPU_TARGETS=gfx90a && cmake --build ."])
def test_a_project_builds_with_its_own_command(port, tmp_path, command):
    assert port(PROJECT, "--out", "out", "--arch", "gfx90a")["status"] == 0
    subprocess.run(command, shell=True, cwd=tmp_path / "out", check=True)
    assert b"amdgcn-amd-amdhsa--gfx90a" in (tmp_path / "out/a").read_bytes()


def test_nvtx_and_nvml_reach_amds_libraries(port, tmp_path):
    source = """#include <nvml.h>
#include <nvToolsExt.h>
#include <stdio.h>
int main(void) {
  nvmlDevice_t device;
  unsigned degrees, megahertz, fan;
  nvtxRangePushA("step");
  if (nvmlInit() || nvmlDeviceGetHandleByPciBusId("0001:c1:02.0", &device)) return 1;
  nvmlDeviceGetTemperature(device, NVML_TEMPERATURE_GPU, &degrees);
  nvmlDeviceGetClockInfo(device, NVML_CLOCK_SM, &megahertz);
  printf("%u %u %d", degrees, megahertz, nvmlDeviceGetFanSpeed(device, &fan));
}"""
    (tmp_path / "mock.c").write_text("""#include <stdio.h>
struct clocks { _Bool sleeps; unsigned count, current; unsigned long hertz[33]; };
int roctxRangePushA(const char *text) { return printf("%s ", text); }
int rsmi_init(unsigned long flags) { return 0; }
int rsmi_num_monitor_devices(unsigned *count) { *count = 2; return 0; }
int rsmi_dev_pci_id_get(unsigned device, unsigned long *id) {
  *id = (unsigned long)device << 32 | 0xc110;
  return 0;
}
int rsmi_dev_temp_metric_get(unsigned device, unsigned sensor, int metric, long *value) {
  *value = 60000 + 1000 * device;
  return sensor ? 0 : 2;
}
int rsmi_dev_gpu_clk_freq_get(unsigned device, int clock, struct clocks *list) {
  *list = (struct clocks){0, 2, 1, {500000000, 1700000000}};
  return 0;
}""")
    assert port({"a.c": source}, "--out", "out")["status"] == 0
    script = (
        "cc -shared -fPIC mock.c -o librocm_smi64.so && cp librocm_smi64.so "
        "librocprofiler-sdk-roctx.so.1 && cc -Wall -Werror out/a.c -ldl -o a && ./a"
    )
    environment = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
    output = subprocess.check_output(script, shell=True, cwd=tmp_path, env=environment, text=True)
    assert output == "step 61 1700 3"
