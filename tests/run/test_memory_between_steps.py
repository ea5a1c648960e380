"""`memory-growth` for what is allocated once an epoch, in an evaluation or by another thread."""

import json
import random

import pytest
from made_up import MODEL, OPTIMIZER
from pytest import approx
from test_memory import GB, MB, Program

SOURCE = """\
weights = load()
for epoch in range(epochs):
    for batch in loader:
        loss = model(batch)
        optimizer.step()
    snapshots.append(copy(model))
    for batch in validation:
        outputs.append(model(batch))
for batch in test:
    results.append(model(batch))
convert(model)
"""
EPOCH = 60


class Training(Program):
    def train(self, steps=EPOCH):
        for step in range(steps):
            for _ in range(3):
                self.launch(f"4 {MODEL}", 3000, "forward")
            yield step
            self.launch(f"5 {OPTIMIZER}", 1000, "adam")
            self.wait(5)

    def epochs(self, count):
        for epoch in range(count):
            list(self.train())
            yield epoch

    def evaluate(self, line, batches, size=0):
        blocks = []
        for _ in range(batches):
            for _ in range(3):
                self.launch(f"{line} {MODEL}", 100, "forward")
            blocks += [self.allocate(line, size)] if size else []
            self.wait(line)
        return blocks


@pytest.fixture
def program(tmp_path):
    (tmp_path / "train.py").write_text(SOURCE)
    program = Training(tmp_path / "train.py")
    program.allocate(1, GB)
    return program


@pytest.fixture(params=[[], ["--stretch-kb=64"]], ids=["whole", "in stretches"])
def growth(gpuguard, program, tmp_path, request):
    def run():
        program.save(tmp_path / "logs")
        done = gpuguard("run", "--from-log", "logs", "--format=json", *request.param)
        findings = json.loads(done.stdout)["findings"]
        return {f["line"]: f for f in findings if f["rule"] == "memory-growth"}

    return run


@pytest.mark.parametrize("epochs", [3, 4, 5, 8, 9, 12])
def test_a_leak_in_each_epoch_has_its_rate(program, growth, epochs):
    for _ in program.epochs(epochs):
        program.allocate(6, 120 * MB)
    found = growth()
    assert {line: f["bytes_per_step"] for line, f in found.items()} == {
        6: approx(120 * MB / EPOCH, rel=0.12)
    }
    left = (6 * 1024 / 120 - (epochs - 1)) * EPOCH
    assert found[6]["full_in_steps"] == approx(left, rel=0.13)


def test_the_first_evaluation_may_also_warm_a_cache_up(program, growth):
    for epoch in program.epochs(6):
        if not epoch:
            program.evaluate(8, 5, 200 * MB)
        program.allocate(6, 120 * MB)
    assert {line: f["bytes_per_step"] for line, f in growth().items()} == {6: 2 * MB}
    assert growth()[6]["message"].startswith("125.8 MB is allocated here every 60 steps and stays")


@pytest.mark.parametrize("batches", [10, 300])
@pytest.mark.parametrize("epochs", [2, 3, 7])
def test_a_leak_in_each_evaluation(program, growth, epochs, batches):
    for _ in program.epochs(epochs):
        program.evaluate(8, batches, MB)
    found = growth()
    assert list(found) == [8] and found[8]["bytes_per_second"] > 0
    if batches == 10:
        assert found[8]["bytes_per_step"] == approx(batches * MB / EPOCH, rel=0.02)


@pytest.mark.parametrize("batches", [50, 1000])
def test_a_leak_after_the_last_step(program, growth, batches):
    list(program.train(1000))
    start = program.now
    program.evaluate(10, batches, 4 * MB)
    seconds, found = (program.now - start) / 1e6, growth()
    assert list(found) == [10] and "bytes_per_step" not in found[10]
    assert found[10]["severity"] == "note"
    assert found[10]["bytes_per_second"] == approx(batches * 4 * MB / seconds, rel=0.05)
    left = (6 * 1024 / 4 - batches) / batches * seconds
    assert found[10]["full_in_us"] == approx(left * 1e6, rel=0.05)


def test_a_leak_in_a_training_that_a_longer_one_follows(program, growth):
    for _ in range(100):
        for _ in range(20):
            program.launch(f"8 {MODEL}", 500, "probe")
        program.launch(f"10 {OPTIMIZER}", 1000, "descend")
        program.allocate(8, 2 * MB)
        program.read_back(8)
    list(program.train(300))
    assert {line: f["bytes_per_step"] for line, f in growth().items()} == {8: 2 * MB}


def test_features_that_are_computed_before_the_training_are_no_leak(program, growth):
    program.evaluate(8, 200, 4 * MB)
    list(program.train(300))
    assert not growth()


def test_a_leak_in_the_steps_keeps_their_figures_when_it_goes_on_after_them(program, growth):
    for _ in program.train(300):
        program.allocate(6, MB)
    for _ in range(100):
        program.launch(10, 10)
        program.allocate(6, MB)
    found = growth()[6]
    assert (found["severity"], found["bytes_per_step"]) == ("warning", approx(MB, rel=0.01))


@pytest.mark.parametrize("period", [1, 7, 55])
def test_a_leak_in_another_thread(program, growth, period):
    for step in program.train(300):
        if step % period == period // 2:
            program.thread = 2
            program.allocate(11, 8 * MB, "cuMemHostAlloc")
            program.thread = 1
    assert growth()[11]["bytes_per_step"] == approx(8 * MB / period, rel=0.05)


def test_another_thread_keeps_time_by_the_clock(program, growth):
    due = program.now
    for step in program.train(300):
        program.host(3, 10000 * (step > 150))
        if program.now > due:
            due += 700000
            program.allocate(11, 8 * MB, "cuMemHostAlloc")
    assert growth()[11]["bytes_per_second"] == approx(8 * MB / 0.7, rel=0.15)


def test_a_search_that_keeps_each_trial_s_model(program, growth):
    for _ in range(4):
        for _ in range(12):
            program.allocate(6, 10 * MB)
        list(program.train())
    assert growth()[6]["bytes_per_step"] == approx(120 * MB / EPOCH, rel=0.02)


@pytest.mark.parametrize("steps", [201, 203])
@pytest.mark.parametrize("other", ["warms up", "jumps", "swings", "shrinks"])
def test_a_larger_change_at_another_line_hides_no_leak(program, growth, other, steps):
    generator = random.Random(steps)
    blocks = [program.allocate(1, 20 * MB) for _ in range(40)]
    for step in program.train(steps):
        program.allocate(6, MB)
        if other == "swings" or (other == "shrinks" and blocks):
            program.free(blocks.pop())
        if other == "swings":
            blocks.append(program.allocate(8, generator.randrange(MB, GB)))
        if (other == "warms up" and step < 30) or (other == "jumps" and step == 100):
            program.allocate(8, 100 * MB if other == "warms up" else 3 * GB)
    assert {line: f["bytes_per_step"] for line, f in growth().items()} == {6: MB}


def test_a_line_that_takes_another_s_place_is_no_leak(program, growth):
    queue = [program.allocate(1, 4 * MB) for _ in range(300)]
    for _ in program.train(200):
        program.free(queue.pop(0))
        queue.append(program.allocate(6, 4 * MB))
    assert not growth()


@pytest.mark.parametrize("epochs", [1, 3, 6])
def test_an_evaluation_that_gives_its_outputs_back_is_no_leak(program, growth, epochs):
    for _ in program.epochs(epochs):
        for block in program.evaluate(8, 50, 4 * MB):
            program.free(block)
    assert not growth()


@pytest.mark.parametrize("epochs", [2, 3, 6])
def test_a_cache_that_the_first_evaluation_fills_is_no_leak(program, growth, epochs):
    program.evaluate(8, 2, 4 * MB)
    for epoch in program.epochs(epochs):
        program.evaluate(8, 50, 0 if epoch else 4 * MB)
    assert not growth()


def test_a_cache_that_levels_off_after_the_last_step_is_no_leak(program, growth):
    list(program.train(300))
    program.evaluate(10, 60, 4 * MB)
    program.evaluate(10, 40)
    assert not growth()


def test_a_model_that_is_loaded_after_the_last_step_is_no_leak(program, growth):
    list(program.train(300))
    for _ in range(100):
        program.allocate(11, 20 * MB)
        program.launch(11, 10, "initialise")
    program.evaluate(10, 5)
    for _ in range(100):
        program.allocate(6, 20 * MB)
    assert not growth()


def test_a_last_checkpoint_is_no_leak(program, growth):
    list(program.train(300))
    for _ in range(100):
        program.launch("11 torch/serialization.py:save", 10, "contiguous")
        program.allocate(11, 20 * MB, "cuMemHostAlloc")
    assert not growth()


@pytest.mark.parametrize("kept", [1, 4, 5])
def test_keeping_the_latest_snapshots_is_no_leak(program, growth, kept):
    snapshots = []
    for _ in program.epochs(7):
        snapshots.append(program.allocate(6, 120 * MB))
        if len(snapshots) > kept:
            program.free(snapshots.pop(0))
    assert not growth()


def test_images_that_get_larger_in_stages_are_no_leak(program, growth):
    for side in 128, 160, 192, 224, 256:
        for step in program.train():
            for _ in range(10 * (not step)):
                program.allocate(4, 500 * side * side)
    assert not growth()


@pytest.mark.parametrize(("first", "second", "size"), [(0, 3, 20), (1, 3, 28)])
def test_two_evaluations_that_meet_a_larger_batch_are_no_leak(program, growth, first, second, size):
    for epoch in program.epochs(5):
        program.evaluate(8, 10, {first: 20 * MB, second: size * MB}.get(epoch, 0))
    assert not growth()


@pytest.mark.parametrize("seed", range(8))
def test_a_cache_that_takes_a_few_blocks_at_odd_times_is_no_leak(program, growth, seed):
    generator = random.Random(seed)
    times = generator.sample(range(400), generator.randrange(3, 8))
    for step in program.train(400):
        if step in times:
            program.allocate(4, 20 * MB)
    assert not growth()
