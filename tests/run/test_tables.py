"""The probe declares what it needs of CUDA by hand. This holds that to the toolkit's headers."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCES = Path(__file__).parent.parent.parent / "src"
INCLUDE = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").parent.parent / "include"
pytestmark = pytest.mark.skipif(
    not (INCLUDE / "cudaTypedefs.h").exists(), reason="needs the CUDA toolkit's headers"
)

ROLE_TYPES = {
    "STREAM": r"CUstream ",
    "CONTEXT": r"CUcontext ",
    "BYTES|SHORTS|INTS|PITCH|ROWS|ITEMS|NEW_ROWS": r"size_t \w",
    "DST": r"(CUdeviceptr_v2 |void ?\* ?|CU\w*rray |CUmemGeneric\w+ )(?!src)\w",
    "SRC": r"(CUdeviceptr_v2 |const void ?\* ?|CUgraph |CUkernel |CUlibrary )(?!dst)\w",
    r"NEW_\w+|\w+_LIST": r".*\*",
    "PARAMS|EXTRA": r"void \*\*",
    "COPY_2D": r"const CUDA_MEMCPY2D_v2",
    "COPY_3D": r"const CUDA_MEMCPY3D_v2",
    "COPY_3D_PEER": r"const CUDA_MEMCPY3D_PEER",
    "PEER": r"CUcontext ",
    "KERNEL_NODE": r"const CUDA_KERNEL_NODE_PARAMS_v2",
    "KERNEL_NODE_V1": r"const CUDA_KERNEL_NODE_PARAMS_v1",
    "COPY_NODE": r"const CUDA_MEMCPY3D_v2",
    "MEMSET_NODE": r"const CUDA_MEMSET_NODE_PARAMS_v1",
    "ANY_NODE": r"CUgraphNodeParams",
    "CHILD_GRAPH": r"CUgraph ",
    "RECORDED_EVENT|AWAITED_EVENT": r"CUevent ",
}
LAYOUTS = {
    ("Copy2D", "CUDA_MEMCPY2D"): "src.pitch srcPitch, dst.memory.device dstDevice, height Height",
    ("Copy3D", "CUDA_MEMCPY3D"): "src.height srcHeight, dst.memory.host dstHost, depth Depth",
    ("Copy3D", "CUDA_MEMCPY3D_PEER"): "src.context srcContext, dst.pitch dstPitch, depth Depth",
    ("Copy3DItem", "CUDA_MEMCPY3D_BATCH_OP"): "dst.row_length dst.op.ptr.rowLength, flags flags",
    ("LaunchConfig", "CUlaunchConfig"): "block blockDimX, stream hStream",
    ("LaunchAttribute", "CUlaunchAttribute"): "value value.programmaticEvent.event",
    ("CopyAttributes", "CUmemcpyAttributes"): "order srcAccessOrder, flags flags",
    ("LaunchItem", "CUDA_LAUNCH_PARAMS"): "config.stream hStream, params kernelParams",
    ("KernelNode", "CUDA_KERNEL_NODE_PARAMS_v2"): "params kernelParams, kernel kern, context ctx",
    ("MemsetNode", "CUDA_MEMSET_NODE_PARAMS"): "element_size elementSize, height height",
    ("AnyNode", "CUgraphNodeParams"): "kernel.kernel kernel.kern, copy memcpy.copyParams, "
    "set.height memset.height, child graph.graph, event eventWait.event",
}


def test_calls_have_the_headers_signatures():
    header = (INCLUDE / "cudaTypedefs.h").read_text()
    signatures = dict(re.findall(r"\*PFN_(\w+)\)\((.*)\);", header))
    rows = re.findall(
        r"^CALL(_DS|_SZ|)\((\w+), \w*, (\d+), \w+, \w+, (.*)\)",
        (SOURCES / "probe/calls.def").read_text(),
        re.MULTILINE,
    )
    newest = int(re.search(r"#define CUDA_VERSION (\d+)", (INCLUDE / "cuda.h").read_text())[1])
    assert len(rows) > 100
    for variant, name, version, roles in rows:
        if int(version) > newest:
            continue
        parameters = signatures[f"{name}_v{version}"].split(", ")
        suffix = {"_DS": "_ptds", "_SZ": "_ptsz", "": ""}[variant]
        per_thread = f"{name}_v{max(int(version), 7000)}"
        assert [s for s in ("_ptds", "_ptsz") if per_thread + s in signatures] == suffix.split()
        for role, parameter in zip(roles.split(", "), parameters, strict=True):
            wanted = next((t for r, t in ROLE_TYPES.items() if re.fullmatch(r, role)), "")
            assert re.match(wanted, parameter), (name, role, parameter)
            assert role == "STREAM" or not re.match(r"CUstream \w", parameter), name


def test_every_copy_and_launch_is_watched():
    names = set(
        re.findall(
            r"PFN_(cu(?:Memcpy|Memset|Launch)\w*?)_v\d", (INCLUDE / "cudaTypedefs.h").read_text()
        )
    )
    table = (SOURCES / "probe/calls.def").read_text()
    assert {name for name in names if f"({name}," not in table} == set()


def test_every_version_of_a_watched_call_has_a_row():
    """But for the 32-bit forms, which ended with CUDA 3.1."""
    table = (SOURCES / "probe/calls.def").read_text()
    rows = set(re.findall(r"^CALL\w*\((\w+), \w*, (\d+)", table, re.MULTILINE))
    versions = re.findall(r"PFN_(\w+)_v(\d+)\)", (INCLUDE / "cudaTypedefs.h").read_text())
    names = {name for name, _ in rows}
    assert {(name, v) for name, v in versions if name in names and int(v) > 3010} <= rows


def test_types_and_constants():
    ours = (SOURCES / "probe/cuda_types.h").read_text()
    renamed = {"SUCCESS": "CUDA_SUCCESS", "NOT_READY": "CUDA_ERROR_NOT_READY"}
    renamed["NOT_SUPPORTED"] = "CUDA_ERROR_NOT_SUPPORTED"
    facts = [
        f"DRIVER_{name} == (long){renamed.get(name, 'CU_' + name)}"
        for name in re.findall(r"DRIVER_(\w+) =", ours)
    ]
    for (mine, theirs), fields in LAYOUTS.items():
        pairs = [field.split() for field in fields.split(", ")]
        facts += [f"offsetof({mine}, {a}) == offsetof({theirs}, {b})" for a, b in pairs]
    facts += [f"sizeof({a}) == sizeof({b})" for a, b in LAYOUTS if a != "LaunchConfig"]
    program = (
        ours + "#include <cuda.h>\n" + "".join(f'_Static_assert({f}, "{f}");\n' for f in facts)
    )
    subprocess.run(
        ["cc", "-w", "-fsyntax-only", f"-I{INCLUDE}", "-xc", "-"],
        input=program,
        text=True,
        check=True,
    )
