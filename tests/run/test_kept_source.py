"""The copy of a source file in a kept folder: what it hides, and what still works from it."""

import json
import shutil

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


LIBRARY = """\
import ctypes
cuda, device = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
cuda.cuMemAlloc_v2(ctypes.byref(device), ctypes.c_size_t(4))
unrelated_code = 1
work = lambda *_: cuda.cuMemsetD8Async(device, 0, ctypes.c_size_t(4), None)
class Trainer:
    def __call__(self):
        for epoch in range(6):
            work("hf_token")  # hf_note
            for batch in range(5):
                work()
                work()
                cuda.cuCtxSynchronize()
"""


@pytest.mark.parametrize("entry", ["train.py", "train", "env/bin/train"])
@pytest.mark.parametrize("other_version", [False, True])
def test_the_report_needs_none_of_the_libraries_files(
    watch, gpuguard, tmp_path, entry, other_version
):
    library, script = tmp_path / "env/site-packages/fit.py", tmp_path / entry
    library.parent.mkdir(parents=True)
    library.write_text(LIBRARY)
    (tmp_path / "env/bin").mkdir()
    (tmp_path / "env/bin/python3").touch()
    script.write_text("import fit\nfit.Trainer()() or 'hf_key'  # hf_\n")
    env = {"PYTHONPATH": str(library.parent)}
    live = watch("/usr/bin/python3", script, options=["--keep-log", "kept"], env=env).report
    assert (live["summary"]["steps"], live["summary"]["step_loop"]["line"]) == (30, 10)
    kept = (tmp_path / "kept/libraries.gglines").read_text()
    assert "hf_" not in kept and "unrelated_code" not in kept

    script.unlink()
    shutil.rmtree(tmp_path / "env")
    if other_version:
        library.parent.mkdir(parents=True)
        library.write_text("\n\n" + LIBRARY)
    again = json.loads(gpuguard("run", "--from-log", "kept", "--format=json").stdout)
    for field in "steps", "step_loop", "step_us", "phases":
        assert again["summary"][field] == live["summary"][field]
    fields = "rule", "path", "line", "severity", "count", "message", "hint", "trace"
    first, second = ([[f.get(k) for k in fields] for f in r["findings"]] for r in (live, again))
    assert first == second


@pytest.mark.parametrize(
    "text", ["", "[1]", '[{"path":"/a","python":true,"library":true,"lines":[[-1,"x"],[2e9,3]]}]']
)
def test_damaged_excerpts_are_passed_over(script, stalls, tmp_path, text):
    (tmp_path / "kept/libraries.gglines").write_text(text)
    assert sorted(stalls()) == [9, 11, 14]
