"""`check --profile`: a run's report guards source that has changed since."""

import json
import random
import subprocess
import sys

import pytest

SOURCE = """import torch

def load_first(box):
    return box.value.item()

def load_second(box):
    return box.value.item()
"""
STALL = {
    "rule": "readback",
    "severity": "error",
    "path": "/elsewhere/pkg/a.py",
    "line": 7,
    "source": "    return box.value.item()",
    "scope": "load_second",
    "count": 50,
    "blocked_us": 1500.0,
    "saving_us": 900.0,
    "bytes": 200,
}


def profile(**fields):
    return json.dumps({"schema": 1, "tool": "run", "summary": {}, "findings": [STALL], **fields})


def test_a_measured_stall_is_found_after_its_line_has_moved(project):
    project.write("pkg/a.py", "\n\n\n" + SOURCE)
    project.write("other/a.py", SOURCE)
    project.write("run.json", profile())
    assert project.findings() == []
    (found,) = project.findings("--profile", "run.json")
    assert (found["path"], found["line"], found["severity"]) == ("pkg/a.py", 10, "error")
    assert (found["count"], found["blocked_us"], found["saving_us"]) == (50, 1500, 900)


def test_what_ran_on_each_step_is_hot(project):
    project.write(
        "a.py", "import torch\ndef load(x):\n    y = x + 1\n    torch.cuda.synchronize()\n"
    )
    ran = {"path": "a.py", "line": 2, "source": "y = x + 1", "scope": "load"}
    project.write("run.json", profile(findings=[], summary={"hot_lines": [ran]}))
    assert project.rules() == []
    assert project.rules("--profile", "run.json") == [("sync", 4)]


def test_odd_values_in_a_profile_do_no_harm(project):
    project.write("pkg/a.py", SOURCE)
    chance = random.Random(7)
    odd = [None, -1, 0, 4, 2**31 - 1, 2**62, 1e300, "", "/", "(", "\0", "sync", "return", [], {}]
    entries = [
        {
            key: chance.choice(odd) if chance.random() < 0.2 else value
            for key, value in STALL.items()
        }
        for _ in range(1000)
    ]
    project.write("run.json", profile(summary={"hot_lines": [*entries, *odd]}))
    assert ("pkg/a.py", 7) in project.places("--profile", "run.json")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (profile()[:-9], "cut off"),
        (profile(schema=7), "another version"),
        (profile(tool="check"), "written by `check`"),
        ('{"traceEvents": []}', "not a gpuguard"),
        (profile(findings=[{**STALL, "source": "other()"}]), "another program"),
    ],
)
def test_a_wrong_profile_is_named(project, text, message):
    project.write("pkg/a.py", SOURCE)
    project.write("run.json", text)
    refusal = project.refusal("--profile", "run.json")
    assert "run.json" in refusal and message in refusal


TENSORS = """import ctypes

driver, context, memory = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
driver.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(4))

class Value:
    def item(self):
        driver.cuMemsetD8Async(memory, 0, ctypes.c_size_t(4), None)
        driver.cuMemcpyDtoH_v2(ctypes.create_string_buffer(4), memory, ctypes.c_size_t(4))
"""
TRAINING = """import tensors

def load(value):
    return value.item()

list(map(load, [tensors.Value()] * 50))
"""


def test_the_report_of_a_real_run_is_read(project, gpuguard, build):
    if "libasan" in subprocess.check_output(["ldd", build / "gpuguard"], text=True):
        pytest.skip("Python cannot load a sanitized probe")
    library = project.write("site-packages/tensors.py", TENSORS).parent
    project.write("train.py", TRAINING)
    env = {"PYTHONPATH": str(library), "LD_LIBRARY_PATH": str(build / "tests/run/driver")}
    done = gpuguard("run", "--format=json", "-o", "run.json", sys.executable, "train.py", env=env)
    assert done.returncode == 1, done.stderr
    project.write("train.py", "# A new line.\n" + TRAINING)
    assert project.findings() == []
    (found,) = project.findings("--profile", "run.json")
    assert (found["rule"], found["severity"], found["line"]) == ("readback", "error", 5)
    assert found["count"] > 40
