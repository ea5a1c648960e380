"""The sampler in real processes. The clock is the machine's, so only rules and lines count."""

import subprocess
import sys
from pathlib import Path

import pytest

CLIENTS = Path(__file__).parent / "clients"


def messages_at(watched, mark):
    assert watched.summary["exit_status"] == 0, watched.stderr
    found = watched.report["findings"]
    return [
        f["message"]
        for f in found
        if (Path(f["path"]).name, f["line"], f["rule"], f["severity"]) == mark
    ]


@pytest.mark.scenarios("idle.py")
def test_python(watch, python, scenario, marks):
    if scenario == "wants_the_gil" and str(python).endswith("t/bin/python"):
        pytest.skip("this build has no GIL")
    [message] = messages_at(watch(python, CLIENTS / "idle.py", scenario), *marks)
    assert ("GIL" in message) == (scenario == "wants_the_gil")


@pytest.mark.scenarios("idle.c")
def test_native(watch, client, scenario, marks):
    assert messages_at(watch(client, scenario), *marks)


CROWDED = """
import ctypes, os, time
cuda, device, parent = ctypes.PyDLL("libcuda.so.1"), ctypes.c_void_p(), os.getpid()
cuda.cuMemAlloc_v2(ctypes.byref(device), 8)
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
for _ in range(5):
    if not os.fork():
        while os.getppid() == parent:
            pass
        os._exit(0)
for _ in range(10):
    cuda.cuMemsetD8Async(device, 0, 8, None)
    until = time.thread_time() + 0.01
    while time.thread_time() < until: pass
"""


def test_a_thread_that_shares_its_core_is_said_to_wait_for_it(watch):
    top = watch(sys.executable, "-c", CROWDED).report["findings"][0]
    assert top["rule"] == "host-work" and "have the cores" in top["message"]


UNDISTURBED = """
import ctypes, os, signal
cuda, libc = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)
device = ctypes.c_void_p()
cuda.cuMemAlloc_v2(ctypes.byref(device), 8)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
reader, writer = os.pipe()
cuda.cuMemsetD8Async(device, 0, 8, None)
assert [libc.poll(None, 0, 2) for _ in range(50)] == [0] * 50
os.close(writer)
assert os.read(reader, 1) == b""
os.kill(os.getpid(), signal.SIGUSR1)
assert signal.sigtimedwait([signal.SIGUSR1], 10)
assert all(os.close(number := os.dup(0)) or number == writer for _ in range(20000))
"""


def test_the_program_keeps_its_calls_signals_and_descriptors(watch):
    watched = watch(sys.executable, "-c", UNDISTURBED)
    assert watched.summary["exit_status"] == 0, watched.stderr


def preload(tmp_path, source):
    (tmp_path / "fake.c").write_text(source)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "fake.so", "fake.c"], cwd=tmp_path, check=True)
    return "LD_PRELOAD=$LD_PRELOAD:./fake.so"


def test_an_unknown_python_is_named(watch, client, tmp_path):
    loader = preload(tmp_path, 'const char *Py_GetVersion(void) { return "3.99.0 (main)"; }')
    [limitation] = watch("sh", "-c", f"{loader} {client} sleeps_in_a_helper").summary["limitations"]
    assert "Python 3.99.0 is unknown" in limitation


def test_a_refusal_is_named_and_its_time_is_unexplained(watch, tmp_path):
    loader = preload(
        tmp_path,
        """#include <string.h>
        #include <unistd.h>
        long process_vm_readv(void) { return -1; }
        int open(const char *path, int flags, int mode) {
          return strncmp(path, "/proc/self/", 11) ? syscall(2, path, flags, mode) : -1;
        }""",
    )
    summary = watch("sh", "-c", f"{loader} {sys.executable} {CLIENTS}/idle.py sleeps").summary
    assert len(summary["limitations"]) == 2
    assert summary["unexplained_idle_us"] > 0.5 * summary["gpu_idle_us"]


START = """import ctypes, dataclasses, time
cuda, device = ctypes.PyDLL("libcuda.so.1"), ctypes.c_void_p()
cuda.cuMemAlloc_v2(ctypes.byref(device), 8)
"""
CAMERA = """#include <time.h>
__attribute__((noinline)) long await_frame(void) {
  long call = 35;  // nanosleep, without the C library's frames
  __asm__ volatile("syscall" : "+a"(call) : "D"(&(struct timespec){0, 50000000}), "S"(0)
                   : "rcx", "r11", "rbp", "memory");
  return call;
}
__attribute__((noinline)) int with_scratch(int size) {
  volatile char scratch[size];
  return scratch[0] = await_frame();
}
int grab(int size) { return with_scratch(size) + 1; }
"""


def longest_wait(watch, python, tmp_path, start, call):
    loop = f"for _ in range(8):\n    {call}\n    cuda.cuMemsetD8Async(device, 0, 8, None)\n"
    (tmp_path / "loop.py").write_text(START + start + loop)
    found = watch(python, "loop.py", options=["--keep-log", "kept"]).report["findings"]
    return max((f for f in found if f["rule"] == "input-wait"), key=lambda f: f["idle_us"])


def test_a_sleeping_python_thread_has_its_native_frames(watch, python, tmp_path):
    """The size of `with_scratch`'s frame is in a register, which the frame inside it has saved."""
    (tmp_path / "camera.c").write_text(CAMERA)
    flags = ["-O1", "-g", "-fomit-frame-pointer", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "-o", "camera.so", "camera.c"], cwd=tmp_path, check=True)
    start = 'grab = ctypes.CDLL("./camera.so").grab\n'
    wait = longest_wait(watch, python, tmp_path, start, "grab(99)")
    assert (wait["path"], wait["line"]) == ("loop.py", 6)
    assert [(step["path"], step["line"], step["note"]) for step in wait["trace"][-3:]] == [
        ("camera.c", 12, "grab"),
        ("camera.c", 10, "with_scratch"),
        ("camera.c", 4, "await_frame"),
    ]


CLASSES = """@dataclasses.dataclass
class Batch:
    def __post_init__(self):
        def wait():
            time.sleep(0.05)
        wait()
class Loader(
    object,
):
    class Inner: pass
    def __init__(
        self,
    ):
        Batch()
"""


def test_a_constructor_is_shown_with_its_class(watch, gpuguard, tmp_path):
    longest_wait(watch, sys.executable, tmp_path, CLASSES, "Loader()")
    text = gpuguard("run", "--from-log", "kept").stderr
    assert "loop.py:17: Loader.__init__\n    via: loop.py:9: Batch.__post_init__\n   hint" in text
