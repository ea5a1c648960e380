"""Order that kernels may make through memory, and graphs whose work is unknown.

The test driver runs no kernel, but hands over the real machine code of flags.cu: `consume` spins on
a flag and then stores, `produce` sets one after a fence, and `scale` does neither.
"""

import lzma
import struct
from pathlib import Path

import pytest
from test_race_orderings import (  # noqa: F401
    CALLER,
    NCCL,
    compile_library,
    pytestmark,
    races,
    script,
)

[CODE] = (Path(__file__).parent / "samples/flags").glob("*.ggcode.xz")
START = """three, module, other, event = c_void_p(), c_void_p(), c_void_p(), c_void_p()
cuda.cuStreamCreate(byref(three), 1), cuda.cuMemAlloc_v2(byref(other), size)
cuda.cuEventCreate(byref(event), 0), cuda.cuModuleLoadData(byref(module), open("code", "rb").read())
buffers = [c_void_p() for _ in range(4)]
for buffer in buffers: cuda.cuMemAlloc_v2(byref(buffer), size)
def launch(name, stream, module=module, flag=None):
    kernel, own = c_void_p(), buffers.pop()
    cuda.cuModuleGetFunction(byref(kernel), module, name)
    arguments = (POINTER(c_void_p) * 3)(pointer(own), *[pointer(flag or own)] * 2)
    cuda.cuLaunchKernel(kernel, 2, 1, 1, 1, 1, 1, 0, stream, arguments, None)
def spin(stream): launch(b"_Z7consumePKfPfPVi", stream)
def plain(stream, out=None): launch(b"_Z5scalePKfPf", stream, flag=out)
def from_ptx(stream): launch(b"_Z3anyPf", stream, None)
def first(stream=one): cuda.cuMemsetD8Async(device, 0, size, stream)
def second(stream=two): cuda.cuMemsetD8Async(device, 1, size, stream)
def order(earlier, later):
    cuda.cuEventRecord(event, earlier), cuda.cuStreamWaitEvent(later, event, 0)
wait = cuda.cuStreamSynchronize
"""


@pytest.fixture
def run(script, tmp_path):  # noqa: F811
    code = lzma.decompress(CODE.read_bytes())
    (tmp_path / "code").write_bytes(code[:8] + struct.pack("Q", len(code) - 16) + code[16:])

    def run(text, **more):
        done = script(START + text, **more)
        assert done.summary["exit_status"] == 0, done.stderr
        return done

    return run


@pytest.fixture
def load_kernels(build):
    code = build / "tests/races/turing.cubin"
    if not code.exists():
        pytest.skip("nvcc is missing, so there is no machine code to read")
    return f'cuda.cuModuleLoadData(byref(module), open("{code}", "rb").read())\n'


def severities(done):
    return [f["severity"] for f in races(done)]


@pytest.mark.parametrize(
    "calls",
    [
        "first(); K(two); second()",
        "K(two); second(); first()",
        "first(); K(three); order(three, two); second()",
        "K(three); order(three, two); second(); order(two, three); first()",
        "first(); K(three); wait(three); second()",
    ],
)
@pytest.mark.parametrize(
    ("kernel", "severity"), [("spin", "warning"), ("from_ptx", "warning"), ("plain", "error")]
)
def test_work_behind_a_kernel_that_may_wait(run, calls, kernel, severity):
    [race] = races(run(calls.replace("K", kernel)))
    assert race["severity"] == severity
    assert ("waiting for a flag" in race["message"]) == (severity == "warning")


@pytest.mark.parametrize(
    "calls",
    [
        "spin(one); order(one, two); first(); second()",
        "spin(two); wait(two); first(); second()",
        "first(); spin(one); second(); spin(two)",
        "spin(three); first(); second()",
    ],
)
def test_a_waiter_before_both_or_neither_excuses_nothing(run, calls):
    assert severities(run(calls)) == ["error"]


PINNED = """host, flag = c_void_p(), c_void_p()
cuda.cuMemHostAlloc(byref(host), size, 0), cuda.cuMemHostAlloc(byref(flag), size, 0)
"""
UPLOAD = "cuda.cuMemcpyHtoDAsync_v2(device, host, size, one); {}; memset(host, 1, 4096); wait(one)"
DOWNLOAD = "{}; cuda.cuMemcpyDtoHAsync_v2(host, device, size, one); string_at(host, 1); wait(one)"
POOLED = "cuda.cuMemAllocAsync(byref(device), size, one); wait(one); "


@pytest.mark.parametrize(
    "calls",
    [
        UPLOAD.format("K(two); wait(two)"),
        DOWNLOAD.format("K(one)"),
        POOLED + "first(); K(two); cuda.cuMemFreeAsync(device, two)",
        POOLED + "first(); K(two); wait(two); cuda.cuMemFree_v2(device)",
        POOLED + "K(two); cuda.cuMemFreeAsync(device, two); plain(one, device)",
    ],
)
@pytest.mark.parametrize(("kernel", "severity"), [("spin", "warning"), ("plain", "error")])
def test_the_host_and_frees_behind_one(run, calls, kernel, severity):
    done = run(PINNED + calls.replace("K", kernel), options=["--host-reads"])
    assert set(severities(done)) == {severity}


TELL = 'launch(b"_Z7producePfPVi", one, flag=flag)'
CAPTURE = """graph = c_void_p(); cuda.cuStreamBeginCapture_v2(one, 0); {}
cuda.cuStreamEndCapture(one, byref(graph)); cuda.cuGraphInstantiateWithFlags(byref(graph), graph, 0)
"""


@pytest.mark.parametrize(
    "calls",
    [
        UPLOAD.format(TELL),
        'first(); launch(b"_Z3anyPfPi", one, None, flag); second()',
        CAPTURE.format("spin(one)") + "first(); cuda.cuGraphLaunch(graph, two); second()",
    ],
)
def test_other_ways_through_memory(run, calls):
    assert severities(run(PINNED + calls)) == ["warning"]


@pytest.mark.parametrize(
    ("kernel", "severity"),
    [("_Z12sets_plainlyPfPi", "warning"), ("_Z13fills_plainlyPfPi", "error")],
)
def test_a_plain_store_can_tell_the_host(run, load_kernels, kernel, severity):
    calls = f'first(); launch(b"{kernel}", one, flag=flag); second()'
    assert severities(run(PINNED + load_kernels + calls)) == [severity]


IF_GIVEN = """def gemm(flag):
    kernel, arguments = c_void_p(), (POINTER(c_void_p) * 2)(pointer(other), pointer(flag))
    cuda.cuModuleGetFunction(byref(kernel), module, b"_Z15awaits_if_givenPfPi")
    cuda.cuLaunchKernel(kernel, 2, 1, 1, 1, 1, 1, 0, one, arguments, None)
split, whole = lambda: gemm(buffers[0]), lambda: gemm(c_void_p())
"""


@pytest.mark.parametrize(
    ("calls", "severity"),
    [
        ("whole()", "error"),
        ("split()", "warning"),
        ("whole(); split(); whole()", "warning"),
        ("split(); [whole() for _ in range(9000)]", "warning"),
        ("split(); wait(one); whole()", "error"),
    ],
)
def test_a_launch_that_cannot_reach_its_kernels_wait(run, load_kernels, calls, severity):
    assert severities(run(load_kernels + IF_GIVEN + calls + "; first(); second()")) == [severity]


@pytest.mark.parametrize(
    ("calls", "severity"),
    [
        ("first(); gather(one); gather(two); second()", "warning"),
        ("first(); gather(two); second(); gather(one)", "warning"),
        ("first(); gather(two); second()", "error"),
    ],
)
def test_collectives_on_two_streams_may_meet(run, tmp_path, calls, severity):
    compile_library(tmp_path / "libnccl.so.2", NCCL)
    compile_library(tmp_path / "caller.so", CALLER, tmp_path / "libnccl.so.2")
    gather = """def gather(stream):
    cuda.cuMemAlloc_v2(byref(other), size), CDLL("./caller.so").gather(other, stream, 0)
"""
    assert severities(run(gather + calls)) == [severity]


GRAPH = """graph = c_void_p(); cuda.cuGraphCreate(byref(graph), 0)
def add(function, what, after, *more):
    node = c_void_p()
    function(byref(node), graph, byref(after or node), c_size_t(bool(after)), what, *more)
    return node
def conditional(after=None): return add(cuda.cuGraphAddNode, (c_int * 64)(13), after)
def clear(after=None):
    eight_bytes = (c_uint64 * 5)(device.value, 0, 1 << 32, 8, 1)
    return add(cuda.cuGraphAddMemsetNode, eight_bytes, after, None)
def start(stream):
    cuda.cuGraphInstantiateWithFlags(byref(graph), graph, 0), cuda.cuGraphLaunch(graph, stream)
"""


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ("clear(conditional(clear())); start(one)", []),
        ("conditional(clear()); start(one); order(one, two); second()", []),
        ("conditional(clear()); clear(); start(one)", ["error"]),
        ("clear(); clear(conditional()); start(one)", ["warning"]),
        ("conditional(); first(); start(two); second()", ["warning"]),
        ("conditional(); first(); start(one); second()", ["warning"]),
    ],
)
def test_a_conditional_node_may_do_anything(run, calls, expected):
    done = run(GRAPH + calls)
    assert severities(done) == expected
    assert done.summary["race_coverage"] == {"launches": 1, "unjudged": 1, "unknown_graphs": 1}


def test_a_conditional_node_is_said_to_be_unjudged(run, gpuguard):
    run(GRAPH + "conditional(); start(one)", options=["--keep-log", "kept"])
    said = gpuguard("run", "--from-log", "kept").stderr
    assert "1 of 1 launches went unjudged" in said and "a graph holds a conditional node" in said
