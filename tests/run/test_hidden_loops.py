"""Loops that no driver call's stack shows: recursion, other threads, and loops without calls."""

import random

import pytest
from made_up import BLOCKED, LOCKED, MODEL
from pytest import approx

RECURSION = """\
def go(n):
    wait()
    work()
    read()
    go(n - 1)
    again(n - 1)
def again(n):
    go(n)
go(steps)
for cycle in cycles:
    go(levels)
"""
HAND_OVER = """\
def work():
    first()
    for layer in layers:
        layer()
for batch in loader:
    wait()
    for thread in threads:
        thread.join()
    pool.submit(work).result()
def consume():
    while queue.get():
        layer()
list(map(work, loader))
for batch in loader:
    work()
"""
NESTED = """\
for {outer}:
    wait()
    if due:
        log()
    for device in devices:
        forwards()
        backwards()
    model(x)
"""
THREAD = "threading.py:_bootstrap"


def recursive_step(program, stack):
    program.host(f"{stack} 2:go", 4000, BLOCKED)
    program.launch(f"{stack} 3:go", 1000)
    program.read_back(f"{stack} 4:go")


@pytest.mark.parametrize("cycle", ["5:go", "6:go 8:again", "5:go wrap.py:inner"])
@pytest.mark.parametrize("depths", [range(12), range(200), range(199, -1, -1)])
def test_each_level_of_a_recursion_is_a_step(program, analyse, cycle, depths):
    """As the probe does, only the innermost 160 frames are kept."""
    program.script.write_text(RECURSION)
    for depth in depths:
        recursive_step(program, " ".join(["9", *cycle.split() * depth][-159:]))
    ledger = analyse(program)
    assert (ledger["steps"], ledger["step_us"]) == (len(depths), approx(5020, rel=0.01))
    assert ledger["rows"]["input-wait", 2] == approx(4000, rel=0.03)
    assert ledger["devices"][0]["busy_us"] == approx(1000, rel=0.02)
    line = ledger["step_loop"]["line"]
    assert line in {5, 6, 8}
    assert analyse(program, "--step", f"train.py:{line}")["steps"] == len(depths)


def test_the_leaves_of_a_recursion_are_steps(program, analyse):
    program.script.write_text(RECURSION)
    for leaf in range(32):
        recursive_step(program, " ".join(["9", *(f"{5 + int(bit)}:go" for bit in f"{leaf:05b}")]))
    ledger = analyse(program)
    assert ledger["steps"] == 32
    assert "how long most kernels take" in ledger["limitations"][0]


@pytest.mark.parametrize("levels", [5, 40])
def test_a_recursion_in_a_loop_is_part_of_its_step(program, analyse, levels):
    program.script.write_text(RECURSION)
    for _ in range(6):
        for depth in range(levels):
            recursive_step(program, "11" + " 5:go" * depth)
    ledger = analyse(program)
    assert (ledger["steps"], ledger["step_loop"]["line"], ledger["limitations"]) == (6, 10, [])


@pytest.mark.parametrize(("header", "turns"), [("epoch in epochs", 5), ("cycle in cycles", 2)])
def test_a_recursion_in_a_loop_that_is_no_step(program, analyse, header, turns):
    program.script.write_text(RECURSION.replace("cycle in cycles", header))
    for _ in range(turns):
        for depth in range(10):
            recursive_step(program, "11" + " 5:go" * depth)
    ledger = analyse(program)
    assert (ledger["steps"], ledger["step_loop"]["line"]) == (10 * turns, 5)


def hand_over(program, threads, stacks, waits_at):
    program.script.write_text(HAND_OVER)
    program.call("cuMemAlloc", 1, 10)
    for step in range(40):
        program.thread = 1
        program.host(6, 4000, BLOCKED)
        for thread in threads(step):
            program.thread = thread
            for stack in stacks:
                program.launch(f"{THREAD} {stack}", 20, stack)
            program.thread = 1
            program.host(f"{waits_at} threading.py:wait", 300, LOCKED)
    return program


@pytest.mark.parametrize("waits_at", [8, 9])
@pytest.mark.parametrize("stacks", [["2"], ["2", *"444"], [*"444"]], ids="".join)
@pytest.mark.parametrize(
    "threads",
    [lambda step: [2 + step], lambda _: [2], lambda step: [2 + step % 4], lambda _: [2, 3]],
    ids=["a thread each", "one worker", "a pool", "two in a step"],
)
def test_a_loop_that_hands_its_turns_to_threads(program, analyse, threads, stacks, waits_at):
    ledger = analyse(hand_over(program, threads, stacks, waits_at))
    assert (ledger["steps"], ledger["step_loop"]["line"]) == (40, 5)
    assert max(ledger["rows"], key=ledger["rows"].get) == ("input-wait", 6)
    assert analyse(program, "--step", "train.py:5")["steps"] == 40


def test_a_worker_with_a_loop_of_its_own_keeps_it(program, analyse):
    program.script.write_text(HAND_OVER)
    program.call("cuMemAlloc", 1, 10)
    for _ in range(30):
        for thread, stack, state in [(1, 6, BLOCKED), (2, f"{THREAD} 11 queue.py:get", LOCKED)]:
            program.thread = thread
            program.host(stack, 3000, state)
        for _ in range(4):
            program.launch(f"{THREAD} 12", 20)
    ledger = analyse(program)
    assert (ledger["steps"], ledger["step_loop"]["line"]) == (120, 11)


@pytest.mark.parametrize(("caller", "line"), [(13, 13), (15, 14)])
def test_a_function_with_a_loop_is_repeated_by_its_caller(program, analyse, caller, line):
    program.script.write_text(HAND_OVER)
    for _ in range(30):
        for own in 4, 4, 4, 2:
            program.launch(f"{caller} {own}:work", 20, f"kernel{own}")
    ledger = analyse(program)
    assert (ledger["steps"], ledger["step_loop"]["line"]) == (30, line)


def nested(program, turns, outer="batch in loader", pause=2, stacks=(6, 7)):
    program.script.write_text(NESTED.format(outer=outer))
    for _ in range(turns):
        program.host(pause, 4000, BLOCKED)
        for stack in stacks * 4:
            program.launch(stack, 100, f"kernel {stack}")
    return program


@pytest.mark.parametrize(
    ("turns", "outer", "pause", "steps"),
    [
        (30, "batch in loader", 2, 30),
        (30, "batch in loader", 1, 30),
        (30, "batch in loader", 4, 120),
        (30, "epoch in epochs", 2, 120),
        (4, "batch in loader", 2, 16),
    ],
)
def test_samples_show_a_loop_without_calls(program, analyse, turns, outer, pause, steps):
    ledger = analyse(nested(program, turns, outer, pause))
    assert (ledger["steps"], ledger["step_loop"]["line"]) == (steps, 1 if steps == turns else 5)
    assert analyse(program, "--step", "train.py:5")["steps"] == 4 * turns
    if pause != 4:
        assert analyse(program, "--step", "train.py:1")["steps"] == turns


def test_a_model_of_like_layers_is_one_step(program, analyse):
    layer = f"8 {MODEL} torch/nn/modules/container.py:forward {MODEL}"
    stacks = f"{layer} torch/nn/modules/linear.py:forward", f"{layer} torch/nn/functional.py:relu"
    assert analyse(nested(program, 30, stacks=stacks))["steps"] == 30


def test_a_loop_without_calls_is_followed(program, analyse):
    ledger = analyse(nested(program, 2000), "--stretch-kb", "64")
    assert (ledger["steps"], ledger["step_us"]) == (2000, approx(4080, rel=0.01))
    assert ledger["step_p99_us"] == approx(4080, rel=0.05)


@pytest.mark.parametrize(("turns", "options"), [(40, []), (2000, ["--stretch-kb", "256"])])
def test_a_loop_without_calls_whose_inner_loop_varies(program, analyse, turns, options):
    program.script.write_text(NESTED.format(outer="request in requests"))
    chance = random.Random(0)
    for _ in range(turns):
        program.host(2, 4000, BLOCKED)
        for stack in (6, 7) * chance.randrange(2, 7):
            program.launch(stack, 100, f"kernel {stack}")
    ledger = analyse(program, *options)
    assert (ledger["steps"], ledger["step_loop"]["line"]) == (turns, 1)
    assert ledger["step_us"] == approx(4080, rel=0.01)


@pytest.mark.parametrize(("second", "expected"), [("batches", (12, 1)), ("val_loader", (96, 2))])
def test_a_loop_that_holds_only_two_loops(program, analyse, second, expected):
    program.script.write_text(
        "for update in updates:\n  for t in ticks:\n    act()\n    read()\n    world()\n"
        f"  for batch in {second}:\n    forwards()\n    backwards()\n"
    )
    for _ in range(12):
        for _ in range(8):
            program.launch(3, 200)
            program.read_back(4)
            program.host(5, 4000, BLOCKED)
        for line in (7, 8) * 4:
            program.launch(line, 1000)
    ledger = analyse(program)
    assert (ledger["steps"], ledger["step_loop"]["line"]) == expected
