"""Which loop is the step, and what is set aside, on made-up logs."""

import random

import pytest
from made_up import BLOCKED, MODEL, OPTIMIZER
from pytest import approx

BACKWARD = "torch/autograd/graph.py:_engine_run_backward"
TRAIN_THRICE = """\
def train():
    for batch in loader:
        x = batch.cuda()
        loss = model(x)
        loss.backward()
        update()
        print(loss.item())
train()
train()
train()
"""


def test_steps_whose_kernels_vary(program, analyse):
    chance = random.Random(0)
    for _ in range(60):
        for layer in range(chance.randrange(3, 9)):
            program.launch(f"4 {MODEL} net.py:layer{layer}", 20, f"tile{chance.randrange(6)}")
        program.launch(6, 20, f"tile{chance.randrange(6)}")
        for _ in range(12 * (chance.random() < 0.3)):
            program.launch(9, 5, f"clip{_}")
    assert analyse(program)["steps"] == 60


def test_a_long_thin_inner_loop_is_not_the_step(program, analyse):
    chance, turns = random.Random(0), 0
    for _ in range(20):
        program.launch(6, 2000, "product")
        for _ in range(chance.randrange(200, 1200)):
            program.launch(11, 2, "small")
            turns += 1
    assert analyse(program)["steps"] == 20
    assert analyse(program, "--step", "train.py:10")["steps"] == turns


def test_a_compiled_function_that_meets_new_shapes(program, analyse):
    for step in range(200):
        stack = "4 jax/_src/pjit.py:cache_miss" if step % 10 == 0 else "4"
        if step % 10 == 0:
            program.launch(stack, 5, "prepare")
        program.launch(stack, 1000, f"graph{step // 10}", call="cuGraphLaunch")
        program.call("cuLaunchHostFunc", stack, 2)
    ledger = analyse(program)
    assert (ledger["steps"], ledger["step_us"]) == (200, approx(1000, rel=0.02))


def test_a_kernel_that_is_compiled_again_is_the_same_step(program, analyse):
    for step in range(100):
        program.launch(4, 1000, f"heat#{step // 4}")
    assert analyse(program)["steps"] == 100


def test_a_kernel_that_the_first_step_repeats_adds_no_steps(program, analyse):
    for step in range(33):
        for _ in range(1 if step else 4):
            program.launch(4, 10, "fill")
        program.launch(5, 1000)
        program.launch(f"6 {OPTIMIZER}", 100)
    assert analyse(program)["steps"] == 33


def test_an_allocation_now_and_then_makes_no_loop(program, analyse):
    for step in range(600):
        if step % 20 == 0:
            program.call("cuMemAlloc", 6, 5, copy=(3, 0, 4096 * step + 4096, 0, 64))
        program.launch(6, 100)
    assert analyse(program)["steps"] == 600


def train(program, epochs=6, steps=20):
    def forward(line):
        for layer in range(10):
            program.launch(f"{line} {MODEL} net.py:layer{layer}", 94, gap=96)

    program.call("cuMemAlloc", 1, 10)
    program.host(1, 200_000)
    for epoch in range(epochs):
        for step in range(steps):
            if (epoch, step) == (0, 1):
                program.host("4 torch/_dynamo/convert_frame.py:compile", 100_000)
            for _ in range(3):
                forward(4)
                program.launch(5, 94, gap=96)
            program.launch(f"6 {OPTIMIZER}", 94, gap=96)
        for _ in range(15):
            forward(13)
        program.host("14 torch/serialization.py:save", 30000, BLOCKED)
    program.wait(14)
    return program


def test_warm_up_evaluation_and_saving_are_phases(program, analyse):
    ledger = analyse(train(program))
    assert (ledger["steps"], ledger["warm_up_steps"], ledger["step_us"]) == (
        120,
        2,
        approx(3400, rel=0.02),
    )
    phases = {phase["name"]: phase["us"] / 1000 for phase in ledger["phases"]}
    assert phases.pop("afterwards", 0) < 2
    assert phases == approx(
        {"start-up": 200, "warm-up": 107, "steps": 401, "evaluation": 90, "saving": 180}, rel=0.03
    )
    assert ledger["gpu_idle_us"] == approx(34 * 6, abs=20)


@pytest.mark.parametrize(("line", "steps"), [(2, 120), (3, 360), (4, 360), (6, 120)])
def test_another_loop_can_be_the_step(program, analyse, line, steps):
    assert analyse(train(program), "--step", f"train.py:{line}")["steps"] == steps


def test_the_text_says_which_loop_is_the_step(program, analyse):
    text = analyse(train(program), text=True).stderr
    assert (
        "the optimizer's, in the loop at train.py:2. It holds 3 turns of the loop at train.py:3"
        in text
    )


def test_an_optimizer_that_makes_its_state_is_no_loop(program, analyse):
    for index in range(30):
        program.call("cuMemAlloc", f"6 {OPTIMIZER}", 5, copy=(3, 0, 4096 * index + 4096, 0, 64))
        program.launch(f"6 {OPTIMIZER}", 1)
    for _ in range(20):
        program.launch(4, 50000, gap=50000)
    assert not [rule for rule, _ in analyse(program)["rows"] if rule == "hot-alloc"]


def test_a_longer_loop_is_named(program, analyse):
    for _ in range(10):
        program.launch(13, 1000, gap=150000)
    for _ in range(100):
        program.launch(4, 5000, "other", gap=5000)
    assert "--step train.py:12 gives its ledger" in analyse(program, text=True).stderr
    assert analyse(program, "--step", "train.py:12")["steps"] == 10


def run_model(program, line):
    for layer in range(3):
        for _ in range(2):
            program.launch(f"{line} {MODEL} net.py:layer{layer}", 20, f"layer{layer}")


def test_an_optimizer_that_runs_now_and_then_is_not_the_step(program, analyse):
    program.script.write_text(
        "for step in steps:\n    model(x)\n    critic.step()\n"
        "    if step % 16 == 0:\n        penalty(x)\n        critic.step()\n"
    )
    for step in range(100):
        for line in [2, 5][: 1 + (step % 16 == 0)]:
            run_model(program, line)
            program.launch(f"{line + 1} {OPTIMIZER}", 20)
    assert analyse(program)["steps"] == 100


@pytest.mark.parametrize("searches", [0, 4])
def test_a_step_that_is_all_inside_the_optimizer(program, analyse, searches):
    """Only the logger leaves it. One that searches a line calls the closure again."""
    for step in range(60):
        for caller in ["first"] + ["again"] * searches:
            closure = f"6 {OPTIMIZER} {caller}.py:step"
            run_model(program, f"{closure} 4")
            program.launch(f"{closure} 5 {BACKWARD}", 20, "gradient")
            program.launch(f"6 {OPTIMIZER} update_{caller}.py:step", 20)
        if step % 10 == 9:
            program.read_back(7)
    assert analyse(program)["steps"] == 60


def test_optimizers_inside_backward_are_not_the_step(program, analyse):
    for _ in range(50):
        run_model(program, 4)
        for _ in range(8):
            program.launch(f"5 {BACKWARD}", 20, "gradient")
            program.launch(f"5 {BACKWARD} hooks.py:update {OPTIMIZER}", 20)
    assert analyse(program)["steps"] == 50


def test_a_loop_over_epochs_may_name_them_only_in_its_range(program, analyse):
    program.script.write_text(
        "for e in range(1, args.epochs + 1):\n    for x in data:\n        update(x)\n    log()\n"
    )
    for _ in range(20):
        for _ in range(10):
            program.launch(3, 20, "gradient")
            program.launch(3, 20, "update")
        program.read_back(4)
    assert analyse(program)["steps"] == 200


def test_a_step_whose_kernels_all_repeat(program, analyse):
    program.script.write_text(
        "for x in data:\n    model(x)\n    for row in x:\n        show(row)\n"
    )
    for step in range(80):
        run_model(program, 2)
        for _ in range(1 + step % 9):
            program.launch(4, 5, "sum")
            program.read_back(4)
    assert analyse(program)["steps"] == 80


@pytest.mark.parametrize(("header", "steps"), [("t in range(64)", 12), ("x in test_data", 192)])
def test_rollouts_are_part_of_the_step_and_evaluation_is_not(program, analyse, header, steps):
    program.script.write_text(
        f"for update in updates:\n    for {header}:\n        action = policy(x)\n"
        "        x = world.step(action)\n    for batch in batches:\n        policy(batch)\n"
        "        optimizer.step()\n"
    )
    for _ in range(12):
        for _ in range(64):
            run_model(program, 3)
            program.read_back(3)
            program.host(4, 2000)
        for _ in range(16):
            run_model(program, 6)
            program.launch(f"7 {OPTIMIZER}", 20)
    assert analyse(program, "--stretch-kb", "180")["steps"] == steps
    ledger = analyse(program)
    assert (ledger["steps"], ledger["step_loop"]["line"]) == (steps, 1 if steps == 12 else 5)
    assert ledger["rows"].get(("host-work", 4), 0) == approx(
        124000 * (steps == 12), rel=0.05, abs=200
    )


def test_an_evaluation_with_most_of_the_calls_is_still_a_phase(program, analyse):
    for _ in range(3):
        for _ in range(20):
            run_model(program, 4)
            program.launch(f"6 {OPTIMIZER}", 20)
        for _ in range(400):
            run_model(program, 13)
    ledger = analyse(program)
    assert (ledger["steps"], ledger["step_us"]) == (60, approx(140, rel=0.05))


def test_the_inner_loop_is_counted_by_its_own_turns(program, analyse):
    for _ in range(40):
        for _ in range(5):
            program.launch(4, 20, "embed")
            run_model(program, 4)
            program.launch(5, 20)
        program.launch(f"6 {OPTIMIZER}", 20)
    assert "It holds 5 turns of the loop at train.py:3" in analyse(program, text=True).stderr


def test_a_loop_that_holds_only_loops_is_named_when_it_is_chosen(program, analyse):
    for _ in range(4):
        for _ in range(20):
            program.launch(4, 100)
            program.launch(6, 100)
        for _ in range(10):
            program.launch(13, 100)
    ledger = analyse(program, "--step", "train.py:1")
    assert (ledger["steps"], ledger["step_loop"]["line"]) == (4, 1)


@pytest.mark.parametrize(
    ("kernel_us", "steps", "severity"), [(1, 20, "error"), (500, 1000, "note")]
)
def test_brief_launches_and_a_wait_are_one_step(program, analyse, kernel_us, steps, severity):
    for _ in range(20):
        for _ in range(50):
            program.launch(4, kernel_us)
        program.wait(7)
    ledger = analyse(program)
    [wait] = [f for f in ledger["findings"] if f["rule"] == "sync"]
    assert (ledger["steps"], wait["severity"]) == (steps, severity)


WAYS = """\
for step in steps:
    if step % 2:
        forwards(a, b)
        check(b)
    elif step % 3:
        sideways(a)
    else:
        backwards(b, a)
        check(a)
for step in steps:
    if step % 2:
        forwards(a, b)
        continue
    backwards(b, a)
for step in steps:
    choose(tasks)()
def first():
    forwards(a, b)
    check(b)
def second():
    backwards(b, a)
for step in steps:
    if training:
        with timer():
            total = (
                forwards(a, b)
                if check(a)
                else 0
            )
            for layer in layers:
                layer(a)
                check(a)
"""
LAYERS = [24, 27, 26, *[31, 32] * 3, 24]


def take_ways(program, ways, steps):
    program.script.write_text(WAYS)
    chance = random.Random(0)
    for _ in range(steps):
        program.host(1, 1000, BLOCKED)
        for stack in chance.choice(ways):
            program.launch(stack, 20, f"kernel {stack}")
    return program


@pytest.mark.parametrize(
    "ways",
    [
        [[3, 4], [6], [8, 9]],
        [[12], [14]],
        [["16 18:first", "16 19:first"], ["16 21:second"]],
        [LAYERS],
    ],
    ids=["branches", "continue", "functions", "one way"],
)
def test_each_turn_is_a_step_whichever_way_it_takes(program, analyse, ways):
    ledger = analyse(take_ways(program, ways, 90))
    assert ledger["steps"] == 90
    assert ledger["step_us"] == approx(1000, rel=0.12)


def test_models_that_take_turns_are_no_evaluation(program, analyse):
    program.script.write_text(WAYS)
    for step in range(90):
        program.launch(1, 20, "fetch")
        for part in range(3):
            program.launch(f"{[3, 6, 8][step % 3]} {MODEL}", 1000, f"part{part}")
    ledger = analyse(program)
    assert (ledger["steps"], ledger["step_us"]) == (90, approx(3020, rel=0.02))


def test_a_line_without_a_driver_call_names_its_loop(program, analyse):
    for _ in range(12):
        program.launch(6, 20)
        for _ in range(10):
            program.launch(4, 20)
    assert analyse(program)["steps"] == 12
    assert analyse(program, "--step", "train.py:5")["steps"] == 120


def test_a_loop_whose_turns_dont_show_is_refused(program, analyse):
    for _ in range(60):
        program.launch(4, 20)
        program.launch(5, 20)
    done = analyse(program, "--step", "train.py:2", text=True)
    assert done.returncode == 2 and "all of it is in one inner loop" in done.stderr


def test_a_loop_is_found_past_texts_and_functions(program, analyse):
    program.script.write_text(
        "for batch in loader:\n    def hook():\n        pass\n    say('''\nfor all\n''')\n"
        "    model(batch)\n    score(batch)\n"
    )
    for _ in range(20):
        program.launch(7, 20)
        program.launch(8, 20)
    assert analyse(program)["step_loop"]["line"] == 1


def call_train(program, line, steps, kernel="work", wait_us=2000):
    program.host(line, 300_000)
    for _ in range(steps):
        program.host(f"{line} 2:train", wait_us, BLOCKED)
        program.launch(f"{line} 4:train", 1000, kernel)
        program.read_back(f"{line} 7:train")


@pytest.mark.parametrize("options", [[], ["--step", "train.py:7"]])
@pytest.mark.parametrize("steps", [(20, 20, 20), (5, 5, 5), (150, 200, 120)])
def test_calls_of_one_loop_from_several_lines_add_up(program, analyse, steps, options):
    program.script.write_text(TRAIN_THRICE)
    for line, count in enumerate(steps, 8):
        call_train(program, line, count)
    ledger = analyse(program, *options)
    assert (ledger["steps"], ledger["step_us"]) == (sum(steps), approx(3015, rel=0.02))
    assert ledger["rows"]["input-wait", 2] == approx(2000, rel=0.05)


def test_calls_of_one_loop_add_up_across_stretches(program, analyse):
    """The first two steps of a call show no loop yet, if a stretch ends with them."""
    program.script.write_text(TRAIN_THRICE)
    for line in (8, 9, 10):
        call_train(program, line, 150)
    ledger = analyse(program, "--stretch-kb", "8")
    assert 446 <= ledger["steps"] <= 450 and ledger["step_us"] == approx(3015, rel=0.02)


def test_calls_of_one_loop_for_other_work_stay_apart(program, analyse):
    program.script.write_text(TRAIN_THRICE)
    call_train(program, 8, 30, wait_us=5000)
    call_train(program, 9, 30, "other")
    call_train(program, 10, 30, wait_us=5000)
    ledger = analyse(program)
    assert (ledger["steps"], ledger["step_us"]) == (60, approx(6015, rel=0.02))


EPOCHS = """\
for epoch in range(epochs):
    for batch in loader:
        update(batch)
    {other}()
def {other}():
    prepare()
    for batch in others:
        predict(batch)
    score()
"""


def train_and_then(program, other, batches, kernels, optimizer="", score_us=0):
    program.script.write_text(EPOCHS.format(other=other))
    for _ in range(4):
        for _ in range(50):
            program.launch(3, 1000, "gradient")
            program.launch(f"3 {optimizer}", 1000, "update")
        for _ in range(batches):
            for kernel in range(kernels):
                program.launch(f"4 8:{other} net.py:layer{kernel}", 100, f"layer{kernel}")
        program.wait(f"4 8:{other}")
        program.host(f"4 9:{other}", score_us)
    return program


@pytest.mark.parametrize("optimizer", ["", OPTIMIZER])
@pytest.mark.parametrize(
    ("other", "batches", "kernels"),
    [("validate", 25, 2), ("validate", 40, 5), ("validate", 60, 4), ("holdout", 25, 2)],
)
def test_a_loop_beside_the_training_is_not_around_it(
    program, analyse, other, batches, kernels, optimizer
):
    ledger = analyse(train_and_then(program, other, batches, kernels, optimizer))
    assert (ledger["steps"], ledger["step_loop"]["line"]) == (200, 2)
    assert ledger["step_us"] == approx(2000, rel=0.03)
    assert "It holds" not in analyse(program, text=True).stderr


def test_an_evaluation_goes_on_after_its_last_call(program, analyse):
    ledger = analyse(train_and_then(program, "validate", 10, 2, score_us=200_000))
    assert ledger["step_us"] == approx(2000, rel=0.03)
    phases = {phase["name"]: phase["us"] for phase in ledger["phases"]}
    assert phases["evaluation"] == approx(3 * 200_000 + 4 * 2000, rel=0.02)


def test_an_evaluation_of_few_batches_in_many_epochs(program, analyse):
    program.script.write_text(EPOCHS.format(other="validate"))
    for _ in range(20):
        for stack, batches in (3, 6), ("4 8:validate", 3):
            for _ in range(batches):
                program.launch(stack, 1000)
                program.read_back(stack)
    ledger = analyse(program)
    assert (ledger["steps"], ledger["step_us"]) == (120, approx(1015, rel=0.02))


def test_an_evaluation_may_be_named_by_its_loop_alone(program, analyse):
    for _ in range(4):
        for line, batches in (4, 20), (13, 6):
            for _ in range(batches):
                program.launch(line, 1000)
                program.read_back(line)
    assert analyse(program)["step_us"] == approx(1015, rel=0.02)


@pytest.mark.parametrize(("optimizer", "batches"), [("", 30), (OPTIMIZER, 30), (OPTIMIZER, 300)])
def test_an_evaluation_at_the_end_is_a_phase(program, analyse, optimizer, batches):
    for _ in range(50):
        program.launch(f"6 {optimizer}", 1000, "update")
        program.read_back(7)
    for _ in range(batches):
        program.launch(f"13 {MODEL}", 1000, "predict")
        program.read_back(13)
    ledger = analyse(program)
    phases = {phase["name"]: phase["us"] for phase in ledger["phases"]}
    assert (ledger["steps"], phases["evaluation"]) == (50, approx(1015 * batches, rel=0.02))


def test_a_gpu_that_only_evaluates_is_not_idle_in_the_steps(program, analyse):
    for _ in range(4):
        for _ in range(20):
            program.launch(4, 1000)
            program.wait(7)
        for _ in range(6):
            program.launch(f"13 {MODEL}", 1000, "predict", device=1)
        program.wait(13, device=1)
    ledger = analyse(program, "--max-idle", "10")
    assert [device["device"] for device in ledger["devices"]] == [0] and ledger["max_idle"]["met"]
    phases = {phase["name"]: phase["us"] for phase in ledger["phases"]}
    assert phases["evaluation"] == approx(24_000, rel=0.03)


@pytest.mark.parametrize(
    ("other", "batches", "us", "steps"),
    [
        ("validate", 200, 100, 30),
        ("validate", 20, 3000, 30),
        ("validate", 20, 60_000, 60),
        ("prepare", 30, 10, 30),
        ("solve", 8, 9000, 24),
    ],
)
def test_of_two_loops_in_an_epoch_the_longer_is_the_step(
    program, analyse, other, batches, us, steps
):
    program.script.write_text(EPOCHS.format(other=other))
    for _ in range(3):
        for stack, turns, length in (3, 10, 3000), (f"4 8:{other}", batches, us):
            for _ in range(turns):
                program.launch(stack, length)
                program.read_back(f"{stack} tensor.py:item")
    assert analyse(program)["steps"] == steps


def test_a_training_that_never_waits_has_the_time_of_the_wait_after_it(program, analyse):
    program.script.write_text(EPOCHS.format(other="holdout"))
    for _ in range(3):
        for _ in range(40):
            program.launch(3, 2000)
        for _ in range(20):
            program.launch("4 8:holdout", 1000)
            program.read_back("4 8:holdout")
    assert analyse(program)["steps"] == 120
