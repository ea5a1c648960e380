"""The libraries that stand in for cuDF's stream checker. These run on both drivers."""

import os
import signal
import subprocess
import sys

import pytest

MESSAGE = "cudf_identify_stream_usage found unexpected stream!\n"


@pytest.fixture
def preloaded(build, driver_env, tmp_path):
    def run(mode, *command, **env):
        library = build / f"lib/gpuguard/libcudf_identify_stream_usage_mode_{mode}.so"
        env = {**os.environ, **driver_env, "LD_PRELOAD": str(library), **env}
        return subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("mode", "function", "passes"),
    [
        ("cudf", "uses_library_default", True),
        ("cudf", "uses_stream_of_its_own", True),
        ("cudf", "uses_null_stream", False),
        ("testing", "uses_given_stream", True),
        ("testing", "uses_pools", True),
        ("testing", "uses_library_default", False),
        ("testing", "uses_stream_of_its_own", False),
    ],
)
def test_modes(preloaded, build, mode, function, passes):
    done = preloaded(mode, build / "tests/run/stand_in_test", function)
    if passes:
        assert (done.returncode, done.stdout, done.stderr) == (0, "finished\n", "")
    else:
        assert (done.returncode, done.stdout) == (128 + signal.SIGABRT, "")
        assert MESSAGE in done.stderr
        assert " cudf::fill at " in done.stderr


def test_print_setting(preloaded, build):
    command = [build / "tests/run/stand_in_test", "uses_null_stream"]
    done = preloaded("cudf", *command, GTEST_CUDF_STREAM_ERROR_MODE="print")
    assert (done.returncode, done.stdout) == (0, MESSAGE + "finished\n")
    assert " cudf::fill at " in done.stderr


def test_a_program_without_cuda_is_left_alone(preloaded):
    done = preloaded("cudf", "sh", "-c", 'echo "$0 $1"; exit 3', "a b", "--help")
    assert (done.returncode, done.stdout, done.stderr) == (3, "a b --help\n", "")


def test_under_pytest(preloaded, build, tmp_path):
    (tmp_path / "test_library.py").write_text(
        f"import ctypes\nlibrary = ctypes.CDLL({str(build / 'tests/run/libstand_in.so')!r})\n"
        "def test_good():\n    library.uses_given_stream()\n"
        "    maps = open('/proc/self/maps').read()\n"
        "    assert 'libcudf_identify_stream_usage_mode_testing.so' in maps\n"
        "def test_bad():\n    library.uses_library_default()\n"
    )
    run = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-k"]
    plain = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert preloaded("testing", *run, "good", **plain).returncode == 0
    bad = preloaded("testing", *run, "bad", **plain)
    assert bad.returncode != 0
    assert "test_bad at test_library.py:8" in bad.stderr
