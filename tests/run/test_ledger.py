"""The ledger's values, on made-up logs whose true times are known."""

import json
import random

import pytest
from made_up import BLOCKED, LOADER, LOCKED, RUNS, SOURCE, WANTS_GIL, Program
from pytest import approx


def starve(program, steps=50, wait_us=57000):
    for _ in range(steps):
        program.host(f"2 {LOADER}", wait_us, LOCKED)
        program.launch(4, 13000)
        program.read_back(7)
    return program


def test_the_wait_for_a_loader_is_not_blamed_on_the_readback_before_it(program, analyse):
    ledger = analyse(starve(program))
    assert (ledger["steps"], ledger["step_us"]) == (50, approx(70020, abs=10))
    assert ledger["rows"]["input-wait", 2] == approx(57000, abs=10)
    assert ledger["rows"]["readback", 7] < 20 and ledger["saves"]["readback", 7] < 400
    assert ledger["saves"]["input-wait", 2] == approx(57000, rel=0.01)
    assert ledger["predicted_step_us"] == approx(13000, rel=0.01)
    assert (
        ledger["findings"][0]["severity"] == "note"
        and "num_workers" in ledger["findings"][0]["hint"]
    )


def test_the_text_opens_with_the_ledger(program, analyse):
    lines = analyse(starve(program), text=True).stderr.splitlines()
    assert lines[:4] == [
        "step 70.0 ms (p50 70.0, p99 70.0), 50 steps. GPU busy 13.0 ms, idle 57.0 ms (81%)",
        "   57.0 ms  input-wait  train.py:2  waits for the next batch",
        "With these fixed, about 13.0 ms a step (estimated by replaying the run).",
        "A step is a turn of the loop at train.py:2.",
    ]
    assert "Worth under 1% of a step each:" in lines


@pytest.mark.parametrize(
    ("work_us", "of_wait", "of_work"), [(4000, 4000, 0), (25000, 10000, 15000)]
)
def test_a_wait_is_charged_with_the_work_that_it_exposes(
    program, analyse, work_us, of_wait, of_work
):
    for _ in range(100):
        program.host(9, work_us)
        program.launch(4, 10000)
        program.wait(7)
    ledger = analyse(program)
    assert ledger["rows"]["sync", 7] == approx(of_wait, abs=30)
    assert ledger["rows"].get(("host-work", 9), 0) == approx(of_work, abs=30)
    assert ledger["saves"]["sync", 7] == approx(of_wait, rel=0.02)


def test_stalls_that_mask_each_other_are_a_group(program, analyse):
    for _ in range(100):
        program.host(9, 3000)
        program.launch(4, 3000)
        program.wait("7 trainer/loop.py:log")
        program.wait("7 trainer/bar.py:draw")
    ledger = analyse(program)
    waits = [f for f in ledger["findings"] if f["rule"] == "sync"]
    assert [f["saving_us"] / 100 for f in waits] == approx([0, 0], abs=10)
    assert [f["saving_with_others_us"] / 100 for f in waits] == approx([3000, 3000], rel=0.02)
    assert len({member["library_line"] for member in ledger["fix_together"]}) == 2
    assert (
        "(in loop.py:1), train.py:7 (in bar.py:1) mask each other"
        in analyse(program, text=True).stderr
    )


def test_launches_are_worth_a_graph(program, analyse):
    for _ in range(30):
        program.launch(4, 1000, "product")
        for _ in range(600):
            program.launch(
                11,
                2,
                "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIfEEEEvv",
            )
    ledger = analyse(program)
    assert (ledger["steps"], ledger["step_us"]) == (30, approx(6010, abs=5))
    assert ledger["rows"]["launch-bound", 11] == approx(3810, abs=20)
    assert ledger["predicted_step_us"] == approx(2200, rel=0.01)
    assert "600 kernels of 2.0 µs each" in ledger["findings"][0]["message"]
    times = {
        t.get("kernel", t.get("line")): (round(t["us"], -1), t["calls"]) for t in ledger["gpu_time"]
    }
    assert times == {
        4: (1000, 1),
        11: (1200, 600),
        "product": (1000, 1),
        "vectorized_elementwise_kernel<CUDAFunctor_add>": (1200, 600),
    }


@pytest.mark.parametrize(
    ("stack", "how", "rule", "words"),
    [
        ("9", {}, "host-work", "computes"),
        ("9", {"state": WANTS_GIL}, "host-work", "GIL"),
        ("9", {"wants_core": True}, "host-work", "have the cores"),
        ("9", {"state": BLOCKED}, "input-wait", "a file, a socket or a sleep"),
        ("9 queue.py:get", {"state": LOCKED}, "input-wait", "another thread"),
        ("9", {"state": LOCKED}, "host-work", "computes"),
        ("9 threading.py:wait", {}, "input-wait", "another thread"),
        ("9 tokenizers/base.py:encode", {"state": LOCKED}, "host-work", "in base.py:1"),
        ("2 torch/utils/data/_utils/fetch.py:fetch 9", {}, "host-work", "without workers"),
        ("9", {"collecting": True}, "gc-pause", "collector"),
        ("9 torch/_dynamo/convert_frame.py:compile", {"collecting": True}, "recompile", "compiles"),
        ("9 jax/_src/compiler.py:backend_compile", {"state": LOCKED}, "recompile", "compiles"),
    ],
)
def test_each_cause_has_its_rule_and_line(program, analyse, stack, how, rule, words):
    for step in range(101):
        if step % 10 == 7:
            program.host(stack, 51000, **how)
        program.launch(4, 990, gap=996)
    ledger = analyse(program)
    top = ledger["findings"][0]
    assert (top["rule"], top["line"], ledger["status"]) == (rule, 9, 0) and words in top["message"]
    assert top["idle_us"] == approx(5000, rel=0.03)
    assert top["saving_us"] / 101 == approx(5000, rel=0.04)
    slowest = ledger["slowest_steps"][0]
    assert slowest["step"] % 10 == 8 and slowest["cause"]["rule"] == rule
    assert (ledger["step_p50_us"], ledger["step_p99_us"]) == approx((1000, 52000), rel=0.02)


@pytest.mark.parametrize("line", ["batch = batches.get()", "with lock:", "for batch in pipeline:"])
def test_a_lock_on_a_line_that_can_wait_is_input(program, analyse, line):
    program.script.write_text(f"while True:\n    {line}\n")
    for _ in range(20):
        program.host(2, 9000, LOCKED)
        program.launch(3, 100)
    assert analyse(program)["rows"]["input-wait", 2] == approx(8900, rel=0.01)


@pytest.mark.parametrize(
    ("stack", "how", "hint"),
    [
        ("9 sklearn/metrics/_ranking.py:roc_auc_score", {}, "score them once"),
        ("9 numpy/lib/format.py:read_array zipfile/__init__.py:read", {}, "uncompressed"),
        ("9 flax/nnx/graph.py:flatten", {}, "nnx.split"),
        ("9 torch/optim/adam.py:step", {}, "own time between launches"),
        ("9 torch/optim/adam.py:step", {"wants_core": True}, "has cores"),
        ("9 http/client.py:begin socket.py:readinto", {"state": BLOCKED}, "a local copy"),
        (
            "9 torch/utils/data/_utils/fetch.py:fetch socket.py:readinto",
            {"state": BLOCKED},
            "num_workers",
        ),
    ],
)
def test_advice_fits_the_library(program, analyse, stack, how, hint):
    for _ in range(20):
        program.host(stack, 9000, **how)
        program.launch(4, 100)
    assert hint in analyse(program)["findings"][0]["hint"]


def test_the_collector_stands_where_most_collections_start(program, analyse):
    for step in range(100):
        program.host(9 if step % 4 else 7, 3000 if step % 4 else 20000, collecting=True)
        program.launch(4, 100)
    assert [key for key in analyse(program)["rows"] if key[0] == "gc-pause"] == [("gc-pause", 9)]


def test_work_before_a_module_is_loaded_is_compiling(program, analyse):
    for _ in range(20):
        program.host(4, 30000)
        program.call("cuModuleLoad", 4, 500)
        program.launch(4, 100)
    assert analyse(program)["rows"]["recompile", 4] == approx(30400, abs=20)


def test_gaps_shorter_than_the_sampling_period_are_explained(program, analyse):
    for _ in range(3000):
        program.host(9, 300)
        program.launch(4, 10)
    assert analyse(program)["rows"]["host-work", 9] == approx(296, abs=12)


def test_time_without_samples_stays_unexplained(program, analyse):
    program.sampled = False
    for _ in range(30):
        program.host(9, 50000)
        program.launch(4, 1000)
    ledger = analyse(program)
    assert ledger["unexplained_idle_us"] == approx(49010, abs=10) and not ledger["findings"]
    text = analyse(program, text=True).stderr
    assert "49.0 ms  unexplained" in text and "No findings" not in text


@pytest.mark.parametrize("error", [0.7, 1, 1.5])
def test_a_busy_gpu_is_said_to_be_busy_whatever_its_samples_say(program, analyse, error):
    program.error = error
    for _ in range(200):
        program.launch(4, 3000)
        program.launch(5, 1000, "gradient")
    ledger = analyse(program)
    assert (ledger["step_us"], ledger["gpu_idle_us"]) == (approx(4000, rel=0.02), 0)
    assert "The GPU is busy" in analyse(program, text=True).stderr


def test_a_run_that_slows_down_later(program, analyse):
    for step in range(1000):
        if step >= 700:
            program.host(9, 17000, BLOCKED)
        program.launch(4, 1190, gap=1196)
    ledger = analyse(program)
    assert (ledger["step_us"], ledger["step_p50_us"], ledger["step_p99_us"]) == approx(
        (6300, 1200, 18200), rel=0.01
    )
    assert ledger["gpu_idle_us"] / ledger["step_us"] == approx(0.81, abs=0.01)


def test_each_gpu_has_its_ledger(program, analyse):
    for _ in range(50):
        program.launch(4, 5000, device=0)
        program.wait(7, device=0)
        program.launch(5, 15000, device=1)
        program.wait(9, device=1)
    ledger = analyse(program)
    idle = {d["device"]: max(d["causes"], key=lambda c: c["idle_us"]) for d in ledger["devices"]}
    assert [(idle[n]["line"], round(idle[n]["idle_us"], -2)) for n in (0, 1)] == [
        (9, 15000),
        (7, 5000),
    ]
    assert ledger["gpu_idle_us"] / ledger["step_us"] == approx(0.5, abs=0.01)
    assert analyse(program, "--max-idle", "60", "--fail-on", "error")["max_idle"][
        "percent"
    ] == approx(75, abs=1)


def test_a_wait_for_one_gpu_says_nothing_of_another(program, analyse):
    for _ in range(50):
        program.launch(4, 9000, device=1)
        program.launch(5, 1000, "other", device=0)
        program.wait(7, device=0, call="cuCtxSynchronize")
        program.host(9, 9000)
    assert [d["busy_us"] for d in analyse(program)["devices"]] == approx([1000, 9000], rel=0.02)


def side_by_side(program, *threads):
    """Each generator is a thread, which yields just before each call with the time of its end."""
    states = [(program.now, program.now, program.now) for _ in threads]
    due = dict.fromkeys(range(len(threads)), 0)
    while due:
        index = min(due, key=due.get)
        program.thread = index + 1
        program.now, program.next_sample, program.returned = states[index]
        due[index] = next(threads[index], None)
        states[index] = program.now, program.next_sample, program.returned
        if due[index] is None:
            del due[index]


@pytest.mark.parametrize("steps", [100, 20000])
def test_a_thread_for_each_gpu(program, analyse, tmp_path, steps):
    """The longer run has several segments."""

    def feed(device, line, state, host_us, device_us):
        for _ in range(steps):
            program.host(line, host_us, state)
            yield program.now + 10
            program.launch(4, device_us, device=device)
            yield program.device_end[device]
            program.wait(7, device=device)

    side_by_side(program, feed(0, 2, BLOCKED, 6000, 2000), feed(1, 9, RUNS, 7000, 1000))
    ledger = analyse(program)
    assert (ledger["steps"], ledger["step_us"]) == (steps, approx(8015, rel=0.01))
    causes = [{c["line"]: c["idle_us"] for c in d["causes"]} for d in ledger["devices"]]
    assert causes[0][2] == approx(6000, rel=0.01)
    assert (causes[1][9], causes[1][7]) == approx((6000, 1000), rel=0.03)
    assert ledger["unexplained_idle_us"] < 10
    assert ledger["predicted_step_us"] == approx(1500, rel=0.03)
    if steps == 100:
        analyse(program, "--html", "page.html", "--trace", "trace.json")
        assert (tmp_path / "page.html").read_text().count("s thread") >= 3
        events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
        lanes = {e["cat"]: e["tid"] for e in events if e["ph"] == "X"}
        assert lanes["input-wait"] != lanes["host-work"]


def test_an_idle_gpu_in_another_process_fails_the_limit(program, analyse, tmp_path):
    starve(Program(program.script), steps=20).save(tmp_path / "logs", pid=2)
    for _ in range(200):
        program.launch(4, 10000, device=1, gap=9000)
    done = analyse(program, "--max-idle", "30", "--fail-on", "error", text=True)
    assert "2 leaves its GPU idle most: 81%" in done.stderr and "limit exceeded" in done.stderr


def test_a_thread_with_little_work_is_not_blamed(program, analyse):
    for _ in range(30):
        for _ in range(5):
            program.host(9, 10000, BLOCKED)
            program.thread = 2
            program.launch(11, 10, "heartbeat", gap=0)
            program.thread = 1
        program.launch(4, 5000)
    program.thread = 2
    program.host(11, 5000, BLOCKED)
    program.launch(11, 10, "heartbeat")
    assert analyse(program)["rows"]["input-wait", 9] == approx(45000, rel=0.02)


def test_jax_waits_outside_the_driver(program, analyse):
    value = "7 jax/_src/array.py:_value"
    for _ in range(300):
        program.launch(4, 400, gap=90, call="cuGraphLaunch")
        program.call("cuLaunchHostFunc", 4, 2)
        program.host(value, 700, LOCKED)
        program.call("cuMemcpyDtoH", value, 4, copy=(2, 3, 64, 4096, 4), thread=2, flags=1)
    ledger = analyse(program)
    assert (ledger["steps"], ledger["gpu_idle_us"]) == (300, approx(400, abs=10))
    assert ledger["saves"]["readback", 7] == approx(400, rel=0.03)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--step=train.py:99", "no GPU work repeats at"),
        ("--step=train.py", "FILE:LINE"),
        ("--max-idle=101", "from 0 to 100"),
        ("--max-idle=nan", "from 0 to 100"),
    ],
)
def test_a_bad_choice_is_refused(program, analyse, option, cause):
    done = analyse(starve(program), option, text=True)
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.parametrize(("limit", "status"), [("79", 1), ("81%", 0)])
def test_max_idle_is_a_gate(program, analyse, limit, status):
    for _ in range(20):
        program.host(9, 8000)
        program.launch(4, 2000)
        program.host(9, 1990)
    ledger = analyse(program, "--max-idle", limit)
    assert (ledger["status"], ledger["max_idle"]["met"]) == (status, not status)
    assert ledger["findings"][0]["severity"] == ("error" if status else "note")


def test_an_accepted_cause_stays_in_the_ledger(program, analyse, tmp_path):
    (tmp_path / "train.py").write_text(SOURCE.replace("loader:", "loader:  # gpu-ok: a slow disk"))
    assert analyse(starve(program))["accepted_idle_us"] == approx(57000, abs=30)
    assert "waits for the next batch (accepted)" in analyse(program, text=True).stderr


@pytest.mark.parametrize(
    ("stack", "hint"),
    [
        ("7 transformers/generation/utils.py:_sample", "can't turn that off"),
        ("7 torch/amp/grad_scaler.py:step", "fused=True"),
        ("5 torch/autograd/graph.py:_engine_run_backward", "forward pass"),
        ("7 torchmetrics/stat.py:_tensor_validation", "validate_args"),
        ("7", "add the values up"),
    ],
)
def test_advice_fits_the_call(program, analyse, stack, hint):
    for _ in range(20):
        program.launch(4, 100)
        program.read_back(stack)
    assert hint in next(f for f in analyse(program)["findings"] if f["rule"] == "readback")["hint"]


@pytest.mark.parametrize("seed", range(12))
def test_random_programs_against_their_true_times(program, analyse, seed):
    """The first is long enough for several segments."""
    chance = random.Random(seed)
    kernels = [(chance.choice([2, 30, 400]), chance.choice([3, 20, 80])) for _ in range(40)]
    causes = {("input-wait", 2): {"state": BLOCKED}, ("gc-pause", 9): {"collecting": True}}
    waits, steps = chance.random() < 0.5, 60 if seed else 3200
    idle = dict.fromkeys(causes, 0)
    for step in range(steps):
        if step == 1:
            start, busy = program.device_end[0], program.busy[0]
        for (rule, line), how in causes.items():
            if step > 5 and chance.random() < 0.3:
                idle_from = max(program.now, program.device_end[0])
                program.host(line, chance.uniform(20000, 40000), **how)
                idle[rule, line] += max(program.now - idle_from, 0)
        for index, (us, gap) in enumerate(kernels):
            program.launch(f"4 net.py:layer{index}", us, f"kernel{index}", gap=gap)
        if waits:
            program.wait(7)
    step_us = (max(program.device_end[0], program.now) - start) / (steps - 1)
    ledger = analyse(program)
    assert (ledger["steps"], ledger["step_us"]) == (steps, approx(step_us, rel=0.01))
    assert ledger["step_us"] - ledger["gpu_idle_us"] == approx(
        (program.busy[0] - busy) / (steps - 1), rel=0.02
    )
    for key, us in idle.items():
        assert ledger["rows"][key] == approx(us / (steps - 1), abs=0.01 * step_us)
