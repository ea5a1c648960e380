"""Races, wasted copies and baselines, end to end on the test driver.

Savings are tested in test_ledger.py and timeline_test.c, and measured in bench/.
"""

import json
import os
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    bool(os.environ.get("GG_REAL_DRIVER")), reason="these kernels exist only in the test driver"
)
RULES = {"stream-race", "redundant-copy", "round-trip"}
TURNS = "host_and_device_take_turns"


def of_rule(run, *rules):
    assert run.report, run.stderr
    return [f for f in run.report["findings"] if f["rule"] in rules]


@pytest.mark.scenarios("races_and_savings.c")
def test_scenario(watch, client, scenario, marks):
    run = watch(client, scenario)
    kinds = {"error": "expect", "warning": "expect", "note": "note"}
    found = [
        (Path(f["path"]).name, f["line"], f["rule"], kinds[f["severity"]])
        for f in of_rule(run, *RULES)
    ]
    assert run.summary["exit_status"] == 0
    assert sorted(found) == sorted(marks)


@pytest.mark.scenarios("races_and_savings.c")
def test_no_cut_or_skip_invents_a_finding(watch, client, scenario, marks):
    for period in "1", "2":
        run = watch(client, scenario, options=["--stretch-kb", "1", "--skim-period", period])
        found = {
            (f["line"], f["rule"]) for f in of_rule(run, "stream-race") if f["severity"] != "note"
        }
        assert not run.summary["partial"]
        assert found <= {(line, rule) for _, line, rule, _ in marks}


def test_a_race_names_both_accesses_and_the_missing_wait(watch, client):
    run = watch(client, "race_in_a_loop_is_one_finding")
    [race] = of_rule(run, "stream-race")
    first, second = race["accesses"]
    assert (first["operation"], first["access"], first["line"]) == (
        "fill",
        "writes",
        race["line"] - 1,
    )
    assert (second["operation"], second["access"], second["line"]) == (
        "look",
        "reads",
        race["line"],
    )
    assert first["stream"] != second["stream"] and first["address"] == second["address"]
    assert "main" in [frame["function"] for frame in first["stack"]]
    assert f"make {second['stream']} wait for {first['stream']}" in race["hint"]
    assert (race["severity"], race["count"], run.status) == ("warning", 40, 1)


@pytest.mark.parametrize("scenario", ["ranges_race_by_one_byte", "pinned_source_rewritten_late"])
def test_a_certain_race_is_an_error(watch, client, scenario):
    assert [f["severity"] for f in of_rule(watch(client, scenario), "stream-race")] == ["error"]


def test_a_wait_that_prevents_a_race_says_so(watch, client):
    [wait] = of_rule(watch(client, "wait_that_also_orders_streams"), "sync")
    assert f":{wait['line'] - 1} before " in wait["guards"] and wait["guards"] in wait["hint"]
    [plain] = of_rule(watch(client, TURNS), "sync")
    assert "guards" not in plain


def test_hot_lines_are_those_of_the_loop(watch, client):
    lines = watch(client, TURNS).summary["hot_lines"]
    sources = [line["source"].strip() for line in lines if line.get("scope") == TURNS]
    assert "launch_spin(stream, 3000000);" in sources
    assert "CHECK(cuCtxSynchronize());" not in sources


@pytest.fixture
def old_report(watch, client, tmp_path):
    path = tmp_path / "old.json"
    path.write_text(json.dumps(watch(client, TURNS, env={"STALLS": "a"}).report))
    return path


@pytest.mark.parametrize(
    ("stalls", "status", "new", "gone"),
    [("a", 0, 0, []), ("-", 0, 0, ["sync"]), ("ab", 1, 1, []), ("b", 1, 1, ["sync"])],
)
def test_baseline_fails_only_on_new_stalls(watch, client, old_report, stalls, status, new, gone):
    run = watch(client, TURNS, options=["--baseline", old_report], env={"STALLS": stalls})
    compared = run.summary["baseline"]
    assert (run.status, compared["new"], len(run.findings)) == (status, new, new)
    assert [entry["rule"] for entry in compared["gone"]] == gone
    assert compared["step_us"] == json.loads(old_report.read_text())["summary"]["step_us"]


def other_program(text):
    report = json.loads(text)
    report["summary"]["processes"][0]["command"] = "python3 -u train.py"
    report["summary"]["hot_lines"] = [{"path": "train.py", "line": 1, "source": "model(x)"}]
    return json.dumps(report)


@pytest.mark.parametrize(
    ("spoil", "cause", "runs"),
    [
        (lambda text: text[: len(text) // 2], "cut off", False),
        (lambda text: text.replace('"schema": 1', '"schema": 99'), "99", False),
        (lambda text: text.replace('"tool": "run"', '"tool": "check"'), "check", False),
        (other_program, "another program: train.py, not run_client", True),
    ],
)
def test_a_bad_baseline_names_its_cause(watch, client, old_report, tmp_path, spoil, cause, runs):
    old_report.write_text(spoil(old_report.read_text()))
    script = f"touch started; exec {client} {TURNS}"
    run = watch("sh", "-c", script, options=["--baseline", old_report])
    assert run.status == 2 and "old.json" in run.stderr and cause in run.stderr
    assert (tmp_path / "started").exists() == runs


@pytest.mark.parametrize(("first", "redundant"), [("_Z4lookPKf", True), ("_Z4fillPf", False)])
def test_a_caching_allocator_may_reuse_an_upload_that_was_read(watch, tmp_path, first, redundant):
    (tmp_path / "loop.py").write_text(
        f"""from ctypes import *
cuda, device, host = CDLL("libcuda.so.1"), c_void_p(), create_string_buffer(4096)
cuda.cuMemAlloc_v2(byref(device), 4096)
kernels = [c_void_p(), c_void_p()]
for kernel, name in zip(kernels, [b"{first}", b"_Z4fillPf"]):
    cuda.cuModuleGetFunction(byref(kernel), None, name)
for _ in range(20):
    cuda.cuMemcpyHtoD_v2(device, host, 4096)
    for kernel in kernels[: 1 + {redundant}]:
        cuda.cuLaunchKernel(kernel, *[1] * 6, 0, c_void_p(), byref(pointer(device)), c_void_p())
"""
    )
    found = of_rule(watch("/usr/bin/python3", "loop.py"), "redundant-copy")
    assert [(f["line"], f["count"], f["bytes"]) for f in found] == [(8, 19, 19 * 4096)] * redundant


TWO_TENSORS_IN_ONE_BLOCK = """
import sys
from ctypes import *
cuda, size = CDLL("libcuda.so.1"), c_size_t(1 << 16)
block, kernel = c_void_p(), c_void_p()
cuda.cuMemAlloc_v2(byref(block), size)
cuda.cuModuleGetFunction(byref(kernel), None, sys.argv[1].encode())
for step in range(20):
    cuda.cuMemcpyHtoD_v2(block, b"t" * size.value, size)
    cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, byref(pointer(block)), None)
    cuda.cuMemcpyHtoD_v2(block, bytes([step]) * size.value, size)
    cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, byref(pointer(block)), None)
"""


@pytest.mark.parametrize(("kernel", "lines"), [("_Z4lookPKf", [9]), ("_Z4fillPf", [])])
def test_upload_is_redundant_though_its_block_is_reused(watch, tmp_path, kernel, lines):
    (tmp_path / "loop.py").write_text(TWO_TENSORS_IN_ONE_BLOCK)
    run = watch(sys.executable, "loop.py", kernel)
    assert [f["line"] for f in of_rule(run, "redundant-copy")] == lines


def test_none_of_many_repeated_uploads_hides_another(watch, tmp_path):
    start = """from ctypes import *
cuda, size, blocks = CDLL("libcuda.so.1"), c_size_t(1 << 14), [c_void_p() for _ in range(200)]
[cuda.cuMemAlloc_v2(byref(block), size) for block in blocks]
for _ in range(20):
"""
    upload = "    cuda.cuMemcpyHtoD_v2(blocks[{0}], bytes([{0}]) * size.value, size)\n"
    (tmp_path / "loop.py").write_text(start + "".join(map(upload.format, range(200))))
    found = of_rule(watch(sys.executable, "loop.py"), "redundant-copy")
    assert sorted(f["line"] for f in found) == list(range(5, 205))


LOADS_A_CUBIN = """
import resource, signal, struct, sys
from ctypes import *
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
size = int(sys.argv[1])
cubin = b"\\x7fELF".ljust(40, b"\\0") + struct.pack("Q", size) + bytes(size)
CDLL("libcuda.so.1").cuModuleLoadData(byref(c_void_p()), cubin)
"""


@pytest.mark.parametrize(("size", "saved"), [(1 << 19, 1), (1 << 21, 0)])
def test_machine_code_is_saved_within_the_limit_on_file_size(watch, tmp_path, size, saved):
    run = watch(sys.executable, "-c", LOADS_A_CUBIN, size, options=["--keep-log", "logs"])
    assert (run.status, len(list(tmp_path.glob("logs/*.ggcode")))) == (0, saved)
