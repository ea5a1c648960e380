"""Messages and hints that fit the call and the library, on made-up logs."""

import pytest
from made_up import DEVICE, MODEL, OPTIMIZER, Program

PINNED, ASYNCHRONOUS = 2, 1


def only(ledger, rule):
    [finding] = [f for f in ledger["findings"] if f["rule"] == rule]
    return finding


@pytest.mark.parametrize(
    ("function", "words"),
    [
        ("adam.py:_single_tensor_adam", "`fused=True`, or `foreach=True`"),
        ("adam.py:_multi_tensor_adam", "`fused=True`"),
        ("adam.py:_fused_adam", "as a CUDA graph"),
        ("rmsprop.py:_multi_tensor_rmsprop", "as a CUDA graph"),
    ],
)
def test_an_optimizer_is_not_told_what_it_already_does(program, analyse, function, words):
    for _ in range(20):
        program.launch(f"6 {OPTIMIZER} torch/optim/{function}", 2, gap=90)
    assert only(analyse(program), "launch-bound")["hint"].endswith(words)


@pytest.mark.parametrize(
    ("stack", "start"),
    [
        ("7", "add the values up"),
        ("9 torch/_tensor.py:__bool__", "keep the value on the device"),
        ("9 kernels/rbf.py:distance torch/_tensor.py:__bool__", "`kernels` makes this call"),
        ("9 cupy/linalg/_eigenvalue.py:eigh", "the solver reads its own state"),
        ("9 sentence_transformers/model.py:encode", "pass `convert_to_tensor=True`"),
    ],
)
def test_a_stall_inside_a_package_is_said_to_be_its_own(program, analyse, stack, start):
    for _ in range(20):
        program.launch(4, 100)
        program.read_back(stack)
    assert only(analyse(program), "readback")["hint"].startswith(start)


@pytest.mark.parametrize(("work_us", "own"), [(1500, True), (30000, False)])
def test_a_package_that_computes_between_its_launches(program, analyse, work_us, own):
    for _ in range(60):
        program.host("4 operators/solve.py:plan", work_us)
        for _ in range(40):
            program.launch("4 operators/solve.py:run", 2, gap=40)
    assert ("`operators`'s own Python" in only(analyse(program), "host-work")["hint"]) == own


def test_the_trace_of_many_launches_has_what_they_share(program, analyse):
    for _ in range(20):
        for layer in ["embed", "attend", "attend"]:
            program.launch(f"4 {MODEL} nets/net.py:forward nets/{layer}.py:{layer}", 2, gap=90)
    finding = only(analyse(program), "launch-bound")
    assert [step["note"] for step in finding["trace"]] == ["_call_impl", "forward"]


def test_a_row_says_what_is_launched(program, analyse):
    for step in range(60):
        program.host(9, 300)
        program.launch(4, 2000, gap=90, call="cuGraphLaunch")
        program.wait(7)
        program.host(9, 3000)
        program.launch(5, 2, gap=90)
        program.now += 90
        program.call("cuMemsetD8Async", 5, 2, copy=(DEVICE, 0, 64, 0, 4))
        program.launch(5, 2, gap=90)
        for _ in range(step % 3 == 0):
            program.launch(11, 2, gap=90)
            program.call("cuMemAlloc", 13, 1, copy=(DEVICE, 0, 64, 0, 4))
    said = {
        f["line"]: f["message"] for f in analyse(program)["findings"] if f["rule"] == "launch-bound"
    }
    assert "more slowly than the GPU finishes (2 kernels of 2.0 µs each" in said[5]
    assert "has run dry" in said[4] and "(1 graph of 2.0 ms" in said[4]


def test_a_row_has_the_kernel_time_of_the_rest_of_the_report(program, analyse):
    program = Program(program.script, error=1.5)
    for _ in range(200):
        program.launch(4, 100, gap=90)
        program.wait(7)
        program.host(9, 2000)
    ledger = analyse(program)
    [us] = [t["us"] for t in ledger["gpu_time"] if "kernel" in t]
    assert us == pytest.approx(100, abs=3)
    assert f"(1 kernel of {us:.0f} µs)" in only(ledger, "launch-bound")["message"]


@pytest.mark.parametrize(("steps", "once"), [({50}, True), ({30, 50, 70}, False)])
def test_a_single_compilation_may_be_a_first_use(program, analyse, steps, once):
    for step in range(100):
        if step in steps:
            program.host("4 cupy/cuda/compiler.py:compile", 50000)
        program.launch(4, 1000)
        program.wait(7)
    hint = only(analyse(program), "recompile")["hint"]
    assert "pass changing values" in hint and ("first use" in hint) == once


@pytest.mark.parametrize(
    ("ends", "rule", "words"),
    [
        ((PINNED, DEVICE), "readback", "the wait at train.py:9 is needed before the host uses"),
        ((DEVICE, PINNED), "blocking-upload", "asynchronous, but train.py:9 waits for it"),
    ],
)
def test_an_asynchronous_copy_is_not_told_to_become_one(program, analyse, ends, rule, words):
    for _ in range(20):
        program.launch(4, 100)
        program.call("cuMemcpyDtoH", 7, 2, copy=(*ends, 64, 4096, 4), flags=ASYNCHRONOUS)
        program.wait(9)
    assert words in only(analyse(program), rule)["hint"]


def test_the_page_shows_quoted_code_as_code(program, analyse, tmp_path):
    for _ in range(20):
        program.launch(f"6 {OPTIMIZER} torch/optim/adam.py:_multi_tensor_adam", 2, gap=90)
    analyse(program, "--html", "page.html")
    page = (tmp_path / "page.html").read_text()
    assert 'give the optimizer <code class="quoted">fused=True</code></p>' in page
