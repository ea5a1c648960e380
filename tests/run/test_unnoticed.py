"""Correct programs behave under `gpuguard run` as they do without it. They are in unnoticed/."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

SOURCES = sorted((Path(__file__).parent / "unnoticed").glob("*.c"))
SCENARIOS = [n for s in SOURCES for n in re.findall(r"^SCENARIO\((\w+)\)", s.read_text(), re.M)]
APART = {"opens_python_late", "has_its_environment_to_itself"}
NOT_HERE = 77
UNKNOWN = 64


@pytest.fixture
def unnoticed(build):
    return build / "tests/run/unnoticed"


@pytest.mark.parametrize("options", [[], ["--hang", "1h", "--host-reads"]], ids=["plain", "all"])
@pytest.mark.parametrize("scenario", [name for name in SCENARIOS if name not in APART])
def test_same_with_and_without(watch, driver_env, unnoticed, scenario, options):
    bare = subprocess.run(
        [unnoticed, scenario], env=os.environ | driver_env, capture_output=True, text=True
    )
    if bare.returncode in (NOT_HERE, UNKNOWN):
        pytest.skip("this system lacks a call that the scenario needs")
    assert bare.returncode == 0, bare.stderr
    watched = watch(unnoticed, scenario, options=options)
    assert (watched.summary["exit_status"], watched.stdout) == (0, bare.stdout), watched.stderr


def test_a_child_forked_during_the_first_call_has_its_own_log(watch, unnoticed):
    assert len(watch(unnoticed, "cold_forks_during_the_first_call").summary["processes"]) == 2


def test_the_watch_for_hangs_leaves_the_environment_alone(watch, unnoticed):
    options = ["--stalls-only", "--hang", "1h"]
    watched = watch(unnoticed, "has_its_environment_to_itself", options=options)
    assert watched.summary["exit_status"] == 0


LATE = """
import ctypes, threading
def loop():
    for _ in range(20):
        ctypes.CDLL("libcuda.so.1").cuCtxSynchronize()
threading.Thread(target=loop).start()
"""


def test_a_python_that_is_opened_late_has_lines(watch, unnoticed, tmp_path):
    library = Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("INSTSONAME"))
    if ".so" not in library.name or not library.exists():
        pytest.skip("this Python has no shared library")
    (tmp_path / "late.py").write_text(LATE)
    env = {"PYTHON_LIBRARY": str(library), "PYTHONHOME": sys.base_prefix}
    watched = watch(unnoticed, "opens_python_late", env=env)
    assert ("late.py", 5) in {(f["path"], f["line"]) for f in watched.findings}, watched.stderr


# Prints how much of its stack a thread has used.
PAINTED = """
import ctypes
cuda, libc = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)
stack = ctypes.create_string_buffer(b"#" * (1 << 20))
attributes, thread = ctypes.create_string_buffer(128), ctypes.c_ulong()
run = ctypes.CFUNCTYPE(None)(lambda: cuda.cuMemsetD8Async(None, 0, ctypes.c_size_t(0), None))
libc.pthread_attr_init(attributes)
libc.pthread_attr_setstack(attributes, stack, ctypes.c_size_t(1 << 20))
libc.pthread_create(ctypes.byref(thread), attributes, run, None)
libc.pthread_join(thread, None)
print(len(stack.raw.lstrip(b"#")))
"""


def test_a_call_needs_little_more_stack(watch, driver_env):
    command = [sys.executable, "-c", PAINTED]
    bare = int(subprocess.check_output(command, env=os.environ | driver_env))
    assert 0 < int(watch(*command).stdout) - bare < 10 * 1024
