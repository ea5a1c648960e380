"""Python frames, on each CPython that `make test` installs."""

import subprocess
import sys
from pathlib import Path

import pytest

CLIENTS = Path(__file__).parent / "clients"


@pytest.fixture
def watch_python(watch, build):
    env = {"PYTHONPATH": f"{build / 'python'}:{CLIENTS / 'site-packages'}"}
    return lambda *command, **more: watch(*command, env=env, **more)


@pytest.mark.scenarios("client.py")
def test_scenario(watch_python, python, scenario, marks):
    watched = watch_python(python, CLIENTS / "client.py", scenario)
    assert watched.marks == marks
    assert watched.summary["exit_status"] == 0, watched.stderr


def test_library_frames_go_in_the_trace(watch_python):
    (finding,) = watch_python(sys.executable, CLIENTS / "client.py", "library_frames").findings
    in_python = [
        (Path(t["path"]).name, t["note"]) for t in finding["trace"] if t["path"][-2:] == "py"
    ]
    assert in_python == [("client.py", "<module>"), ("trainer_library.py", "step")]
    assert (finding["scope"], finding["count"]) == ("library_frames", 20)


def test_each_library_line_is_a_finding(watch_python):
    findings = watch_python(sys.executable, CLIENTS / "client.py", "loop_in_a_library").findings
    found = {(Path(f["library_line"]).name, f["count"]) for f in findings}
    assert found == {("trainer_library.py:9", 40), ("trainer_library.py:19", 20)}
    assert all(Path(f["library_line"]).name in f["message"] for f in findings)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="CPython has columns from 3.11")
def test_columns_count_characters(watch_python):
    findings = watch_python(sys.executable, CLIENTS / "client.py", "lines").findings
    (sync,) = [f for f in findings if f["rule"] == "sync"]
    assert sync["source"][sync["column"] - 1 : sync["end_column"] - 1] == "cuda.cuCtxSynchronize()"


def test_launches_from_code_at_a_reused_address(watch_python, python, tmp_path):
    """As a notebook's cells are: each is freed before the next is compiled."""
    (tmp_path / "cells.py").write_text(
        "import ctypes, time\ncuda = ctypes.PyDLL('libcuda.so.1')\ndevice = ctypes.c_void_p()\n"
        "cuda.cuMemAlloc_v2(ctypes.byref(device), 8)\n"
        "for name in [f'cell{number}.py' for number in range(20)]:\n"
        "    time.sleep(0.001)\n"
        "    exec(compile('cuda.cuMemsetD8Async(device, 0, 8, None)', name, 'exec'))\n"
    )
    watched = watch_python(python, "cells.py", options=["--all-default-streams"])
    assert {f["path"] for f in watched.findings} == {f"cell{number}.py" for number in range(20)}


def test_any_file_name(watch_python, python, tmp_path):
    """Also with the GIL held by the caller, and a relative name from another folder."""
    folder = tmp_path / "é 模型 🚀"
    folder.mkdir()
    (folder / "loop.py").write_text(
        "import ctypes\ncuda = ctypes.PyDLL('libcuda.so.1')\nfor _ in range(9):\n"
        + "\n" * 300
        + "    cuda.cuCtxSynchronize()\n"
    )
    start = f"import os, runpy; os.chdir({str(folder)!r}); runpy.run_path('loop.py')"
    (finding,) = watch_python(python, "-c", start).findings
    assert (finding["path"], finding["line"]) == ("é 模型 🚀/loop.py", 304)


def test_autograd_thread_where_process_vm_readv_is_forbidden(watch_python, tmp_path):
    (tmp_path / "deny.c").write_text(
        "#include <errno.h>\nlong process_vm_readv(void) { errno = EPERM; return -1; }"
    )
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "deny.so", "deny.c"], cwd=tmp_path, check=True)
    script = (
        f"LD_PRELOAD=$LD_PRELOAD:./deny.so {sys.executable} {CLIENTS}/client.py autograd_thread"
    )
    (finding,) = watch_python("sh", "-c", script).findings
    assert "backward(" in finding["source"]


def test_hot_does_nothing_outside_gpuguard(build):
    script = (
        "import gpuguard\nwith gpuguard.hot():\n    gpuguard.allow_only_stream(5)\n    print(1)"
    )
    env = {"PYTHONPATH": str(build / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env) == b"1\n"
