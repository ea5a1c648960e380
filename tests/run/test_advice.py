"""Messages and hints that fit the call and the library, on made-up logs."""

import pytest
from made_up import DEVICE, MODEL, OPTIMIZER, PAGEABLE, Program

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


def upload_in_steps(program, stack, count, size, gap=10, waited=False):
    """Each upload takes 8 µs after its gap, or 12 with its wait. Then a kernel runs."""
    for _ in range(20):
        for _ in range(count):
            program.host(stack, gap)
            copy = (DEVICE, PAGEABLE, 4096, 64, size)
            flags = ASYNCHRONOUS * waited
            program.call("cuMemcpyHtoD", stack, 4 if waited else 8, copy=copy, flags=flags)
            if waited:
                program.host(stack, 2)
                program.call("cuStreamSynchronize", stack, 6)
        program.launch(4, 500)
        program.wait(7)


@pytest.mark.parametrize(
    ("size", "gap", "waited", "saved_us"),
    [
        (16, 10, False, 18),
        (16, 10, True, 22),
        (20_000, 10, False, 16),  # joining takes 2 µs
        (16, 300, False, 8),  # the program makes each piece, and still has to
    ],
)
def test_many_small_uploads_become_one(program, analyse, size, gap, waited, saved_us):
    upload_in_steps(program, 11, 200, size, gap, waited)
    finding = only(analyse(program), "blocking-upload")
    assert finding["hint"].startswith("gather these small copies into one")
    assert finding["saving_us"] == pytest.approx(20 * 200 * saved_us, rel=0.03)


@pytest.mark.parametrize(("gap", "saved_us"), [(2, 10), (20, 8)])
def test_native_code_keeps_its_work_between_gathered_uploads(program, analyse, gap, saved_us):
    upload_in_steps(program, "", 200, 16, gap)
    saving_us = only(analyse(program), "blocking-upload")["saving_us"]
    assert saving_us == pytest.approx(20 * 200 * saved_us, rel=0.03)


@pytest.mark.parametrize(
    ("stack", "count", "size", "words"),
    [
        ("11", 64, 16, "gather these"),
        ("11", 63, 16, "from pinned memory"),
        ("11", 64, 100_000, "from pinned memory"),
        ("11 lightning/apply_func.py:move", 64, 16, "`collate_fn`"),
        ("11 lightning/apply_func.py:move", 4, 16, "`pin_memory=True`"),
        ("11 transformers/cache_utils.py:update", 64, 16, "`use_cache=False`"),
        ("11 graphs/data.py:to", 64, 16, "only a change there can: gather these"),
    ],
)
def test_which_uploads_are_to_be_gathered(program, analyse, stack, count, size, words):
    upload_in_steps(program, stack, count, size)
    assert words in only(analyse(program), "blocking-upload")["hint"]


def test_the_page_shows_quoted_code_as_code(program, analyse, tmp_path):
    for _ in range(20):
        program.launch(f"6 {OPTIMIZER} torch/optim/adam.py:_multi_tensor_adam", 2, gap=90)
    analyse(program, "--html", "page.html")
    page = (tmp_path / "page.html").read_text()
    assert 'give the optimizer <code class="quoted">fused=True</code></p>' in page
