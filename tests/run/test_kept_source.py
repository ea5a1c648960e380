"""The copy of a source file in a kept folder: what it hides, and what still works from it."""

import json

import pytest

PROGRAM = (
    """\
import ctypes, glob, time
cuda = ctypes.CDLL("libcuda.so.1")
device, stream, result = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_int()
cuda.cuMemAlloc_v2(ctypes.byref(device), ctypes.c_size_t(4))
work = lambda *_: cuda.cuMemsetD8Async(device, 0, ctypes.c_size_t(4), stream)
wait = cuda.cuStreamSynchronize
for step in range(20):
    work()
    wait(stream, "hf_a b\\"é", 2 * 3)
    work()
    wait(stream)  # hf_it's "so"
    work()
    """
    + '''"""hf_first
    hf_second""" and wait(stream, 'hf_#'*2, "")  # hf_
while not glob.glob("kept/*.ggsource"):
    time.sleep(0.02)
'''
)


@pytest.fixture
def script(watch, tmp_path):
    (tmp_path / "train.py").write_text(PROGRAM)
    options = ["--keep-log", "kept", "--write-baseline", "plain.json"]
    watch("/usr/bin/python3", "train.py", options=options)
    (tmp_path / "train.py").write_text("import os\n" + PROGRAM)
    return tmp_path / "train.py"


@pytest.fixture
def stalls(gpuguard):
    def run(*options):
        done = gpuguard("report", "kept", "--format=json", *options)
        assert "hf_" not in done.stdout
        return [f["line"] for f in json.loads(done.stdout)["findings"] if f["rule"] == "sync"]

    return run


def test_lines_with_hidden_text_match_their_baseline(script, stalls, tmp_path):
    assert sorted(stalls()) == [9, 11, 14]
    assert stalls("--baseline", "plain.json") == []
    script.unlink()
    assert stalls("--baseline", "plain.json") == []
    other = (tmp_path / "plain.json").read_text().replace("2 * 3", "2 + 3").replace("*2", "*4")
    (tmp_path / "other.json").write_text(other)
    assert sorted(stalls("--baseline", "other.json")) == [9, 14]


def test_a_baseline_from_the_copy_fits_the_program(script, stalls, watch, gpuguard, tmp_path):
    gpuguard("report", "kept", "--format=json", "-o", "full.json")
    gpuguard("report", "kept", "--write-baseline", "hidden.json")
    assert "hf_" not in (tmp_path / "hidden.json").read_text()
    for baseline in "hidden.json", "full.json":
        again = watch("/usr/bin/python3", "train.py", options=["--baseline", baseline])
        assert again.findings == []
