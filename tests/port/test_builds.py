"""Build files. test_programs.py builds with them."""

import ast
import random

import pytest

SETUP = "from torch.utils.cpp_extension import CUDAExtension\n"


def ported(port, tmp_path, name, text, *flags):
    report = port({"a.cu": "", name: text}, "--out", "out", "--force", *flags)
    return (tmp_path / "out" / name).read_bytes().decode(), report


@pytest.mark.parametrize(
    "before, after",
    [
        ("NVCC ?= $(CUDA_PATH)/bin/nvcc  # nvcc", "NVCC ?= hipcc  # nvcc"),
        ("nvcc = $(shell which nvcc)\r\n\t$(nvcc) x", "nvcc = $(shell which hipcc)\r\n\t$(nvcc) x"),
        ("F = -O2 -gencode arch=compute_80,code=sm_80 -arch=$(ARCH) -g", "F = -O2 -g"),
        ('F = -gencode=arch=compute_52,code=\\"sm_52,compute_52\\" -g', "F = -g"),
        ("$(eval F += --generate-code arch=compute_$(n),code=[sm_$(n),x])", "$(eval F += )"),
        ('F = -Xcompiler "-Wall -g" -Xcompiler=-O2,-fPIC', "F = -Wall -g -O2 -fPIC"),
        ("F = $(addprefix -Xcompiler ,$(HOST))", "F = $(addprefix ,$(HOST))"),
        (
            "F = --use_fast_math -t=0 -fmad=false",
            "F = -fgpu-flush-denormals-to-zero -ffp-contract=off",
        ),
        ("L = -lcublas -lcublasLt \\\n  -lnccl -lm", "L = -lhipblas -lhipblaslt \\\n  -lrccl -lm"),
        (
            "F = -I/usr/local/cuda/include -I$(CUDA_SOURCES) -L${CUDA_HOME}/lib64",
            "F = -I$(or $(ROCM_PATH),/opt/rocm)/include -D__HIP_PLATFORM_AMD__ -I$(CUDA_SOURCES) "
            "-L$(or $(ROCM_PATH),/opt/rocm)/lib",
        ),
        (
            "\tcmake -G Ninja; clang -arch x86_64; gzip -dc --keep a; cuobjdump -ptx a; sort -t 1",
            None,
        ),
        ("ifdef AMD\nCC = hipcc\nelse\nCC = nvcc\nendif", None),
    ],
)
def test_makefile(port, tmp_path, before, after):
    assert ported(port, tmp_path, "Makefile", before)[0] == (after or before)


def test_an_architecture_is_written_only_if_one_is_named(port, tmp_path):
    text, report = ported(port, tmp_path, "build.sh", "nvcc -arch sm_80 a.cu", "--arch", "gfx942")
    assert text == "hipcc --offload-arch=gfx942 a.cu"
    assert len(report["summary"]["build_files"][0]["changes"]) == 2


@pytest.mark.parametrize(
    "before, after",
    [
        ("project(a LANGUAGES CXX CUDA)", "project(a LANGUAGES CXX)"),
        ("PROJECT(a CUDA)\nenable_language(CUDA)", "PROJECT(a CXX)\nenable_language(CXX)"),
        ("find_package(CUDAToolkit 12 REQUIRED) # (", "find_hip_libraries() # ("),
        ("CUDA_ADD_LIBRARY(a a.cu OPTIONS -arch=sm_35)", "hip_add_library(a a.cu OPTIONS )"),
        ('my_link_library("nvidia-ml" cuda)', 'my_link_library("dl" cuda)'),
        ("target_link_libraries(cuda cuda)", "target_link_libraries(cuda amdhip64)"),
        ("set(LIBS cublas;cudart)", "set(LIBS hipblas;amdhip64)"),
        ("link_libraries(CUDA::cublas curand m)", "link_libraries(HIP::hipblas hiprand m)"),
        (
            'x("$<$<COMPILE_LANGUAGE:CUDA>:-G;-Xcompiler=-a,-b>")',
            'x("$<$<COMPILE_LANGUAGE:CXX>:-g;-a;-b>")',
        ),
        ('set(CMAKE_CUDA_FLAGS "-Xcompiler -a,-b -lineinfo")', 'set(CMAKE_CUDA_FLAGS "-a -b ")'),
    ],
)
def test_cmake(port, tmp_path, before, after):
    include, rest = ported(port, tmp_path, "sub/CMakeLists.txt", before)[0].split("\n", 1)
    assert rest == after and "/../gpuguard_hip.cmake" in include
    assert (tmp_path / "out/gpuguard_hip.cmake").exists()


@pytest.mark.parametrize(
    "before, flags",
    [
        (
            'f = ["-O3", "-gencode", "arch=compute_80,code=sm_80", "--expt-relaxed-constexpr"]',
            ["-O3"],
        ),
        ("f = ['-Xcompiler', '-Wall', '-arch=sm_' + n, '--threads', n, '-DA']", ["-Wall", "-DA"]),
        ('f = ["-Xcompiler", n, f"-gencode=arch=compute_{n}", "-I" + n]', ["8", "-I8"]),
        ('f = []\nif n:\n  f.append("-gencode")\n  f.append("arch=compute_%s" % n)', []),
        ('f = []\nf.append("--use_fast_math")', ["-fgpu-flush-denormals-to-zero"]),
        ('f = dict(libraries=["cublas", "m"])["libraries"]', ["hipblas", "m"]),
    ],
)
def test_setup_py(port, tmp_path, before, flags):
    names = {"n": "8"}
    exec(ported(port, tmp_path, "setup.py", SETUP + before)[0].removeprefix(SETUP), names)
    assert names["f"] == flags


@pytest.mark.parametrize(
    "name, text, cause",
    [
        ("Makefile", "\nL = -lcudnn", "this library"),
        ("Makefile", "\n\tnvcc -dlink a.o", "final link"),
        ("setup.py", SETUP + "assert CUDA_HOME", "toolkit"),
        ("CMakeLists.txt", "\nlink_libraries(CUDA::nppc)", "library"),
    ],
)
def test_what_is_left_is_a_finding_on_its_line(port, tmp_path, name, text, cause):
    (finding,) = ported(port, tmp_path, name, text)[1]["findings"]
    assert (finding["path"], finding["line"]) == ("in/" + name, 2) and cause in finding["message"]


def test_damaged_build_files(port, tmp_path):
    generator = random.Random(1)
    pieces = (
        "nvcc -arch -Xcompiler -gencode project( CUDA $( ) \" ' \\ # #[[ = , ; $< > \xff".split()
    )
    pieces += [" ", "\n", "f.append(", "[", "]"]
    items = ['"-Xcompiler"', '"-arch"', "'-G'", "n", '"-t" + n', 'f"-arch={n}"', '"a,-b"', "'\"-x'"]
    files = {"a.cu": ""}
    for number in range(300):
        for suffix in ("mk", "cmake", "py"):
            text = "".join(generator.choices(pieces, k=generator.randint(1, 20)))
            files[f"{number}.{suffix}"] = (SETUP * (suffix == "py") + text).encode("latin-1")
        files[f"valid{number}.py"] = SETUP + f"[{', '.join(generator.choices(items, k=4))}]"
    report = port(files, "--out", "out")
    assert report["status"] in (0, 1) and report["stderr"] == ""
    for path in (tmp_path / "out").glob("valid*.py"):
        ast.parse(path.read_text())
