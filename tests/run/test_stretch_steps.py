"""Which loop is the step, in a log whose loops and pauses outlast its stretches."""

import made_up
import pytest
import test_stretches
from made_up import BLOCKED, LOADER, LOCKED, MODEL, OPTIMIZER
from pytest import approx
from test_steps import take_ways
from test_stretches import SMALL, assert_same_counts, assert_same_times, stalls

program, report = test_stretches.program, test_stretches.report  # fixtures


def test_the_step_stays_the_same_loop_when_an_inner_one_grows(program, report):
    for step in range(300):
        for _ in range(3 if step < 250 else 150):
            program.launch(11, 20, "average")
        program.launch(4, 300)
        program.read_back(7)
    parts = report(*SMALL)
    assert (parts["steps"], parts["step_loop"]["line"]) == (300, 2)


def test_an_evaluation_longer_than_a_stretch_is_no_part_of_a_step(program, report):
    for _ in range(3):
        for _ in range(400):
            program.step()
        for _ in range(3000):
            program.launch(f"13 {MODEL}", 100, "forward", gap=90)
        program.wait(13)
    whole, parts = report(), report(*SMALL)
    assert parts["steps"] == whole["steps"] == 1200
    assert parts["rows"]["readback", 7]["count"] == 1200
    assert parts["step_us"] == approx(whole["step_us"], rel=0.03)
    shares = [{p["name"]: p["share"] for p in summary["phases"]} for summary in (parts, whole)]
    assert shares[0]["evaluation"] == approx(shares[1]["evaluation"], abs=0.03)


def epochs(program, count, steps, pause_us):
    for _ in range(count):
        for _ in range(steps):
            program.step()
        for _ in range(1000):
            program.host(f"12 {LOADER}", 500, LOCKED)
            for _ in range(3):
                program.launch(f"13 {MODEL}", 100, "forward", gap=30)
            program.read_back(13)
        program.wait(14)
        program.host(2, pause_us, BLOCKED)
    for _ in range(steps):
        program.step()


@pytest.mark.parametrize("size", ["48", "64", "100"])
@pytest.mark.parametrize("pause_us", [0, 200_000])
def test_a_long_evaluation_is_judged_as_a_short_one(program, report, pause_us, size):
    """It takes longer than the training, and the pause after it is the steps' idle time."""
    epochs(program, 3, 300, pause_us)
    whole, parts = report(), report("--stretch-kb", size)
    assert stalls(whole)["readback", 13][:2] == ("warning", 3000)
    assert_same_counts(parts, whole)
    assert_same_times(parts, whole)
    assert parts["gpu_idle_us"] == approx(15 + 3 * pause_us / 1200, rel=0.05)


@pytest.mark.parametrize("seconds", [5, 40])
@pytest.mark.parametrize("stack", [f"2 {LOADER}", "14 torch/serialization.py:save"])
def test_a_pause_whose_samples_fill_stretches_keeps_its_cause(program, report, stack, seconds):
    for step in range(1000):
        if step == 500:
            program.host(stack, seconds * 0.75e6, LOCKED)
            program.host(9, seconds * 0.25e6)
        program.step()
    whole, parts = report(), report(*SMALL)
    assert parts["rows"]["host-work", 9]["idle_us"] == approx(seconds * 250, rel=0.02)
    assert_same_counts(parts, whole)
    for field in "step_us", "gpu_idle_us":
        assert parts[field] == approx(whole[field], rel=0.02)
    shares = [{p["name"]: p["share"] for p in summary["phases"]} for summary in (parts, whole)]
    assert shares[0].get("saving", 0) == approx(shares[1].get("saving", 0), abs=0.01)


def test_the_pause_after_an_evaluation_is_saved_once(program, report):
    """The stretch after it is two timelines, of which only one is usually replayed."""
    for _ in range(1000):
        program.step()
    for _ in range(130_000):
        program.launch(f"13 {MODEL}", 1, "forward", gap=1)
    program.host(2, 1e6, BLOCKED)
    for _ in range(12_000):
        program.step(us=20)
    found = report("--stretch-kb", "7000")["rows"]["input-wait", 2]
    assert found["saving_us"] == approx(1e6, rel=0.1)


def test_a_few_steps_between_long_evaluations_are_found(program, report):
    epochs(program, 5, 10, 0)
    whole, parts = report(), report(*SMALL)
    assert parts["steps"] == whole["steps"] == 60
    for line in 7, 13:
        assert stalls(parts)["readback", line] == stalls(whole)["readback", line]
    assert parts["step_us"] == approx(whole["step_us"], rel=0.03)


def micro_batch(program, updates):
    program.launch(f"4 {MODEL}", 100, "forward")
    program.launch(5, 100, "backward")
    if updates:
        program.launch(f"6 {OPTIMIZER}", 100, "adam")
        program.read_back(7)


def after_its_inner_loop_alone(program):
    for turn in range(1500 + 3 * 1500):
        program.launch(11, 200, "average")
        program.wait(11)
        if turn >= 1500 and turn % 3 == 2:
            program.step()


def with_an_optimizer_that_starts_late(program):
    for turn in range(1000 + 4 * 1500):
        micro_batch(program, turn >= 1000 and turn % 4 == 3)


def that_accumulates_later(program):
    for turn in range(500 + 4 * 1000):
        micro_batch(program, turn < 500 or turn % 4 == 3)


@pytest.mark.parametrize("size", ["48", "64", "100"])
@pytest.mark.parametrize(
    "job", [after_its_inner_loop_alone, with_an_optimizer_that_starts_late, that_accumulates_later]
)
def test_the_step_is_chosen_again_when_the_loop_changes(program, report, job, size):
    job(program)
    whole, parts = report(), report("--stretch-kb", size)
    assert whole["steps"] == 1500 and parts["steps"] == approx(1500, rel=0.05)
    assert parts["step_p50_us"] == approx(whole["step_p50_us"], rel=0.02)
    assert stalls(parts)["readback", 7][:2] == ("error", 1500)


@pytest.mark.parametrize("steps", [30, 600])
def test_loading_that_fills_stretches_is_start_up(program, report, steps):
    for weight in range(2500):
        copy = (made_up.DEVICE, made_up.PAGEABLE, 1 << 40 | weight << 20, 4096, 1 << 20)
        program.call("cuMemcpyDtoH", 11, 300, copy=copy)
        program.launch(11, 10, "convert")
    for _ in range(steps):
        program.step()
    whole, parts = report(), report(*SMALL)
    assert_same_counts(parts, whole)
    assert stalls(parts).keys() == {("readback", 7)}


def test_a_warm_up_loop_that_fills_stretches_is_start_up(program, report):
    for _ in range(700):
        program.launch(11, 200, "work")
        program.wait(11)
    for _ in range(3000):
        program.launch(4, 200, "work")
        program.read_back(7)
    assert_same_counts(report(*SMALL), report())


@pytest.mark.parametrize("calls_before", range(600, 1400, 100))
def test_a_loop_that_begins_at_the_end_of_a_stretch_gets_its_step(program, report, calls_before):
    for _ in range(calls_before):
        program.call("cuModuleLoad", 1, 1)
        program.record(made_up.OVERHEAD, bytes(8))
    for _ in range(40):
        for _ in range(30):
            program.launch(4, 20, "layer")
        program.launch(6, 20, "head")
        program.read_back(7)
    assert_same_counts(report(*SMALL), report())


def test_saving_at_the_end_is_no_loop(program, report):
    for _ in range(1000):
        program.step()
    for weight in range(50):
        copy = (made_up.PAGEABLE, made_up.DEVICE, 64, 4096 * weight, 4)
        program.call("cuMemcpyDtoH", 14, 10, copy=copy)
    assert stalls(report(*SMALL)).keys() == {("readback", 7)}


def test_a_later_loop_that_takes_longer_is_the_main_one(program, report):
    for _ in range(1000):
        program.launch(11, 10, "average")
        program.wait(11)
    for _ in range(600):
        program.step()
    whole, parts = report(), report(*SMALL)
    assert (parts["steps"], parts["step_loop"]) == (600, whole["step_loop"])
    assert parts["step_us"] == approx(whole["step_us"], rel=0.02)


def test_turns_that_no_call_marks_are_followed(program, report):
    take_ways(program, [[3, 4], [6], [8, 9]], 6000)
    parts = report(*SMALL)
    assert (parts["steps"], parts["step_us"]) == (6000, approx(1016, rel=0.01))
