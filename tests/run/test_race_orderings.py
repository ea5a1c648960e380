"""What orders work besides streams and events, the host's own accesses, collectives, and which
driver the probe binds to. All on the test driver."""

import json
import os
import shutil
import signal
import subprocess

import pytest

pytestmark = pytest.mark.skipif(
    bool(os.environ.get("GG_REAL_DRIVER")), reason="these calls only pretend, on the test driver"
)
PYTHON = "/usr/bin/python3"
START = """from ctypes import *
import mmap, os, sys
cuda, size = CDLL("libcuda.so.1"), c_size_t(4096)
device, one, two = c_void_p(), c_void_p(), c_void_p()
cuda.cuMemAlloc_v2(byref(device), size)
cuda.cuStreamCreate(byref(one), 1), cuda.cuStreamCreate(byref(two), 1)
"""
PINNED = """host = mmap.mmap(-1, 4096)
address = c_void_p(addressof(c_char.from_buffer(host)))
cuda.cuMemHostRegister_v2(address, size, 0)
cuda.cuMemcpyDtoHAsync_v2(address, device, c_size_t(64), one)
"""


def races(run):
    assert run.report, run.stderr
    return [f for f in run.report["findings"] if f["rule"] == "stream-race"]


@pytest.fixture
def script(watch, tmp_path):
    def run(text, *arguments, **more):
        (tmp_path / "program.py").write_text(START + text)
        return watch(PYTHON, "program.py", *arguments, **more)

    return run


@pytest.mark.scenarios("orderings.c")
def test_scenario(watch, client, scenario, marks):
    run = watch(client, scenario)
    severity = "warning" if scenario.endswith("_that_has_run") else "error"
    assert run.summary["exit_status"] == 0
    assert [(f["line"], f["severity"]) for f in races(run)] == [(m[1], severity) for m in marks]


@pytest.mark.scenarios("graphs.c")
def test_graph_scenario(watch, client, scenario, marks):
    run = watch(client, scenario)
    assert run.summary["exit_status"] == 0
    assert [(f["line"], f["severity"]) for f in races(run)] == [(m[1], "error") for m in marks]
    assert run.summary["race_coverage"]["unjudged"] == scenario.startswith("unjudged")


@pytest.mark.parametrize(
    ("scenario", "narrower"),
    [
        ("wait_before_the_host_uses_a_download", "one step later"),
        ("wait_that_also_orders_streams", "make stream 2 wait"),
    ],
)
def test_a_needed_wait_is_never_advised_away(watch, client, scenario, narrower):
    [wait] = watch(client, scenario).findings
    assert wait["hint"].startswith("this wait is needed") and narrower in wait["hint"]
    assert "remove" not in wait["hint"]


LIBRARY = """from ctypes import *
def start(cuda, allocates_again):
    stream, memory = c_void_p(), c_void_p()
    cuda.cuStreamCreate(byref(stream), 1)
    cuda.cuMemAlloc_v2(byref(memory), c_size_t(64))
    cuda.cuMemsetD8Async(memory, 0, c_size_t(64), stream)
    if allocates_again:
        cuda.cuMemAlloc_v2(byref(c_void_p()), c_size_t(4))
    return memory
"""


@pytest.mark.parametrize(
    ("folder", "again", "count"),
    [("site-packages", True, 0), ("site-packages", False, 1), ("mine", True, 1)],
)
def test_a_library_may_clear_its_memory_as_it_starts(script, tmp_path, folder, again, count):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "library.py").write_text(LIBRARY)
    text = f"""sys.path.append(os.path.abspath("{folder}"))
import library
memory = library.start(cuda, {again})
cuda.cuMemsetD8Async(memory, 1, c_size_t(64), one)
"""
    assert len(races(script(text))) == count


@pytest.mark.parametrize(
    ("use", "access"),
    [
        ("host[63]", "reads"),
        ("host[0] = 1", "writes"),
        ("host[64]", None),
        ("cuda.cuStreamSynchronize(one), host[0]", None),
        ("cuda.cuStreamSynchronize(one); assert os.write(2, host) == 4096", None),
    ],
)
def test_the_host_uses_a_download(script, use, access):
    run = script(PINNED + use, options=["--host-reads"])
    assert run.summary["exit_status"] == 0, run.stderr
    found = [(f["line"], f["severity"], f["accesses"][1]["access"]) for f in races(run)]
    assert found == ([(11, "error", access)] if access else [])
    assert all(f["accesses"][1]["stream"] == "the host" for f in races(run))


PAGEABLE = """host = create_string_buffer(32)
cuda.cuMemcpyDtoHAsync_v2(host, device, c_size_t(32), one)
"""
KERNEL = """host, kernel = c_void_p(), c_void_p()
cuda.cuMemHostAlloc(byref(host), size, 0), cuda.cuModuleGetFunction(byref(kernel), None, b"_Z1fPi")
launch = lambda: cuda.cuLaunchKernel(kernel, *[1] * 6, 0, one, byref(pointer(host)), None); launch()
"""
WAIT = "cuda.cuStreamSynchronize(one)"


@pytest.mark.parametrize(
    ("start", "rest", "lines"),
    [
        (PAGEABLE, f"host.raw; {WAIT}", [8]),
        (PAGEABLE, f"string_at(addressof(host) + 16, 8); {WAIT}", [8]),
        (PAGEABLE, f"{WAIT}; host.raw", []),
        (PAGEABLE, f"cuda.cuMemsetD8Async(device, 0, size, one); {WAIT}; host.raw", []),
        (KERNEL, f"string_at(host, 4); {WAIT}", [9]),
        (KERNEL, f"cuda.cuStreamSynchronize(two); string_at(host, 4); {WAIT}", [9]),
        (KERNEL, f"{WAIT}; string_at(host, 4); launch(); {WAIT}", []),
    ],
)
def test_the_host_uses_a_result_that_no_page_guards(script, start, rest, lines):
    run = script(start + rest, options=["--host-reads"])
    if "hardware breakpoints" in json.dumps(run.report) + run.stderr:
        pytest.skip("this system allows no hardware breakpoints")
    assert run.summary["exit_status"] == 0, run.stderr
    assert [(f["line"], f["severity"]) for f in races(run)] == [(n, "warning") for n in lines]


@pytest.mark.parametrize("handler", ["", "import faulthandler; faulthandler.enable()\n"])
def test_a_real_fault_still_ends_the_program(script, handler):
    plain = {"ASAN_OPTIONS": "handle_segv=0:detect_leaks=0"}
    run = script(handler + PINNED + "string_at(8, 1)", options=["--host-reads"], env=plain)
    assert run.status == 128 + signal.SIGSEGV
    assert ("Fatal Python error" in run.stderr) == bool(handler)


NCCL = """
int cuLaunchKernel(), cuModuleGetFunction();
static void *pending;
static int depth;
static void launch(void *stream) {
  void *kernel;
  cuModuleGetFunction(&kernel, 0L, "ncclDevKernel");
  cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, 0L, 0L);
}
int ncclCommCount(void *comm, int *count) { *count = 4; return 0; }
int ncclCommUserRank(void *comm, int *rank) { *rank = 1; return 0; }
int ncclGroupStart(void) { depth++; return 0; }
int ncclGroupEnd(void) { if (!--depth) launch(pending); return 0; }
int ncclAllGather(void *from, void *to, long count, int type, void *comm, void *stream) {
  if (depth) pending = stream; else launch(stream);
  return 77;
}
"""
CALLER = """
int ncclGroupStart(void), ncclGroupEnd(void);
int ncclAllGather(void *, void *, long, int, void *, void *);
int gather(char *whole, void *stream, int grouped) {
  if (grouped) ncclGroupStart();
  int result = ncclAllGather(whole + 400, whole, 100, 7, whole, stream);
  if (grouped) ncclGroupEnd();
  return result;
}
"""


def compile_library(path, source, *more):
    command = ["cc", "-shared", "-fPIC", "-o", path, "-xc", "-", "-xnone", *more]
    subprocess.run(command, input=source, text=True, check=True)


CAPTURED = (
    "graph = c_void_p(); cuda.cuStreamBeginCapture_v2(one, 0); {}; "
    "cuda.cuStreamEndCapture(one, byref(graph)); "
    "cuda.cuGraphInstantiateWithFlags(byref(graph), graph, 0); cuda.cuGraphLaunch(graph, one)"
)


@pytest.mark.parametrize(("grouped", "around"), [(0, "{}"), (1, "{}"), (1, CAPTURED)])
def test_a_collective_has_its_ranges(script, tmp_path, grouped, around):
    """100 floats from each of four ranks, in place. Python loads the libraries privately."""
    compile_library(tmp_path / "libnccl.so.2", NCCL)
    compile_library(tmp_path / "caller.so", CALLER, tmp_path / "libnccl.so.2")
    gather = f'assert CDLL("./caller.so").gather(device, one, {grouped}) == 77'
    text = f"""{around.format(gather)}
def read(at): return c_void_p(device.value + 4000), c_void_p(device.value + at), c_size_t(1), two
cuda.cuMemcpyAsync(*read(400))
cuda.cuMemcpyAsync(*read(1600))
cuda.cuMemcpyAsync(*read(1599))
"""
    run = script(text)
    assert run.summary["exit_status"] == 0, run.stderr
    assert [(f["line"], f["severity"]) for f in races(run)] == [(11, "error")]


@pytest.mark.parametrize(("last", "count"), [(0, 1), (3, 0)])
def test_an_end_between_a_download_and_its_wait(script, last, count):
    text = f"""host = create_string_buffer(8)
for turn in range(9):
    cuda.cuMemcpyDtoHAsync_v2(host, device, c_size_t(8), one)
    if turn == {last}: break
    {WAIT}
"""
    assert len(races(script(text))) == count


def test_launches_too_far_back_are_said_to_be_unjudged(script):
    launch_all = "for _ in range(9000): launch()\n"
    clear = "cuda.cuMemsetD8Async(device, 0, size, two)"
    late = script(KERNEL + launch_all + clear).summary["race_coverage"]
    assert late == {"launches": 9001, "unjudged": 9001}  # the test driver has no machine code
    assert script(KERNEL + launch_all).summary["race_coverage"]["unjudged"] == 0


XLA = """
int cuMemsetD8Async(), cuLaunchHostFunc();
static void nothing(void *data) {}
int clear(void *memory, void *stream) { return cuMemsetD8Async(memory, 0, 8L, stream); }
int tell(void *stream) { return cuLaunchHostFunc(stream, nothing, 0L); }
"""


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("xla.tell(one); xla.clear(device, two)", []),
        ("xla.clear(device, two)", ["error"]),
        ("xla.tell(one); cuda.cuMemsetD8Async(device, 0, size, two)", ["warning"]),
        ("block_until_ready(); cuda.cuMemsetD8Async(device, 0, size, two)", []),
    ],
)
def test_only_jax_itself_is_sure_of_its_host_functions(script, tmp_path, rest, expected):
    compile_library(tmp_path / "xla_cuda_plugin.so", XLA)
    text = f"""xla = CDLL("./xla_cuda_plugin.so"); xla.clear(device, one)
from functools import partial; block_until_ready = partial(xla.tell, one)
{rest}
"""
    assert [f["severity"] for f in races(script(text))] == expected


@pytest.mark.parametrize(
    "statement",
    [
        "with Tells():\n    if not size:\n        block_until_ready()",
        "with Tells(): size or block_until_ready()",
        "for _ in map(xla.tell, [one]):\n    if not size:\n        block_until_ready()",
    ],
)
def test_a_block_that_ends_in_a_wait_is_no_wait(script, tmp_path, statement):
    """Python gives some instructions of a compound statement the place of all its lines."""
    compile_library(tmp_path / "xla_cuda_plugin.so", XLA)
    text = f"""xla = CDLL("./xla_cuda_plugin.so"); xla.clear(device, one)
from functools import partial
class Tells: __enter__ = partial(xla.tell, one); __exit__ = partial(max, 0, key=bool)
{statement}
cuda.cuMemsetD8Async(device, 0, size, two)
"""
    assert [f["severity"] for f in races(script(text))] == ["warning"]


WHICH_DRIVER = """maps = open("/proc/self/maps")
print(*{line.split()[-1] for line in maps if "libcuda.so" in line})
print(sys.argv[1], cuda.cuFromTheFuture(1, 2))
"""


@pytest.mark.parametrize("place", ["$PWD/compat:$LD_LIBRARY_PATH", "$PWD/compat"])
def test_a_launchers_driver_is_the_one_used(watch, build, tmp_path, place):
    (tmp_path / "compat").mkdir()
    driver = shutil.copy(build / "tests/run/driver/libcuda.so.1", tmp_path / "compat")
    (tmp_path / "program.py").write_text(START + WHICH_DRIVER)
    run = watch("sh", "-c", f"LD_LIBRARY_PATH={place} exec {PYTHON} program.py 'an argument'")
    assert run.stdout.splitlines()[:2] == [driver, "an argument 3"]
    assert run.summary["calls"] == 3


def test_the_page_draws_a_race(watch, client, tmp_path):
    watch(client, "writing_a_value_waits_for_nothing", options=["--html", "page.html"])
    page = (tmp_path / "page.html").read_text()
    picture = page[page.index('<svg class="race"') :].partition("</svg>")[0]
    for part in ("stream 1", "stream 2", "0, 8, stream));", "0, 8, other_stream));", "missing"):
        assert part in picture


PIN = """from ctypes import *
def pin(cuda, size):
    host = c_void_p()
    cuda.cuMemHostAlloc(byref(host), size, 0)
    return host
"""
REFILL = """exec(compile({pin!r}, {path!r}, "exec"))
host = pin(cuda, size)
for step in range(20):
    memset(host, step, 4096)
    cuda.cuMemcpyHtoDAsync_v2(device, host, size, one)
    cuda.cuStreamSynchronize(one)
    cuda.cuMemsetD8Async(device, 0, size, one)
"""


@pytest.mark.parametrize(
    ("path", "needed"),
    [
        ("/env/buffers.py", True),
        ("/env/site-packages/torch/utils/data/_utils/pin_memory.py", False),
    ],
)
def test_a_loaders_pinned_batch_needs_no_wait(script, path, needed):
    findings = script(REFILL.format(pin=PIN, path=path)).findings
    [upload] = [f for f in findings if f["rule"] == "blocking-upload"]
    assert ("this wait is needed" in upload["hint"]) == needed


def test_a_solvers_own_wait_is_not_the_users_to_narrow(script):
    solver = "def solve(upload, wait):\n    upload(), wait()"
    text = f"""exec(compile({solver!r}, "/env/site-packages/cupy/linalg/solve.py", "exec"))
from functools import partial
host = c_void_p(); cuda.cuMemHostAlloc(byref(host), size, 0)
upload = partial(cuda.cuMemcpyHtoDAsync_v2, device, host, size, one)
for step in range(20):
    memset(host, step, 4096)
    solve(upload, partial(cuda.cuStreamSynchronize, one))
    cuda.cuMemsetD8Async(device, 0, size, one)
"""
    [upload] = script(text).findings
    assert upload["hint"].endswith("nothing in your code can remove it")


STEP = """def pinned():
    host = c_void_p()
    cuda.cuMemHostAlloc(byref(host), c_size_t(8192), 0)
    return host.value
def upload(at, count=4096):
    cuda.cuMemcpyHtoDAsync_v2(device, c_void_p(at), c_size_t(count), one)
work = lambda on=one: cuda.cuMemsetD8Async(device, 0, size, on)
hosts, result, scratch = [pinned() for _ in range(40)], c_int(), c_void_p()
host = hosts[0]
for step in range(20):
    {}
"""
DRAIN = "work(); cuda.cuStreamSynchronize(one)"
READ = "work(None); cuda.cuMemcpyDtoH_v2(byref(result), device, c_size_t(4))"


@pytest.mark.parametrize(
    ("step", "rule", "needed"),
    [
        (f"memset(host, step, 4096); upload(host, 1000 + step); {DRAIN}", "sync", True),
        (f"memset(host, step, 4096); upload(host + 8 * step); {DRAIN}", "sync", True),
        (f"[upload(memset(at, step, 4096)) for at in hosts]; {DRAIN}", "sync", True),
        (f"[upload(at) for at in hosts]; {DRAIN}", "sync", False),
        (
            "memset(host, step, 4096); work(None); "
            "cuda.cuMemcpyHtoD_v2(device, c_void_p(host), size)",
            "blocking-upload",
            True,
        ),
        (
            f"cuda.cuMemcpyDtoHAsync_v2(c_void_p(host), device, size, None); {READ}",
            "readback",
            True,
        ),
        (READ, "readback", False),
        (
            "cuda.cuMemAlloc_v2(byref(scratch), size); work([one, two][step % 2]); "
            "cuda.cuMemFree_v2(scratch)",
            "hot-alloc",
            True,
        ),
    ],
    ids=["sizes", "offsets", "many", "unchanged", "blocking", "download", "own result", "free"],
)
def test_a_stall_says_what_else_it_does(script, step, rule, needed):
    [stall] = [f for f in script(STEP.format(step)).findings if f["rule"] == rule]
    assert ("is needed" in stall["hint"]) == needed
