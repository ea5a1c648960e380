"""`memory-growth`, and what held the memory at the end, on made-up logs and the test driver."""

import itertools
import json
import random
import struct
import sys
from pathlib import Path

import made_up
import pytest
from made_up_job import Rank
from pytest import approx

MB, GB = 1 << 20, 1 << 30
ALLOC, FREE, MEMORY_RECORD, FAILED, CAPTURED = 9, 10, 80, 2, 4
KINDS = {"cuMemAlloc": 3, "cuMemHostAlloc": 2, "cuMemAllocManaged": 4, "cuMemCreate": 6}
KINDS |= {"cuMemMap": 3, "cuMemFree": 3, "cuMemRelease": 6, "cuMemUnmap": 3}
FREES = ("cuMemFree", "cuMemRelease", "cuMemUnmap")
made_up.OPS |= {name: FREE if name in FREES else ALLOC for name in KINDS}
SOURCE = """\
weights = load()
for batch in loader:
    y = model(batch)
    history.append(y.clone())
    other.append(y + 1)
    del scratch
finish()
"""
CLIENT = Path(__file__).parent / "clients/leak.py"


class Program(made_up.Program):
    """Its cards have 8 GiB, of which 1 is taken by others."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.addresses = itertools.count(1 << 40, 1 << 34)
        self.blocks, self.tells = {}, True

    def allocate(self, line, size, call="cuMemAlloc", device=0, flags=0, address=None):
        address = address or next(self.addresses)
        if not flags and call == "cuMemAlloc":
            self.blocks[address] = device, size
        free = 7 * GB - sum(size for on, size in self.blocks.values() if on == device)
        if self.tells:
            self.record(MEMORY_RECORD, struct.pack("iIQQ", device, flags == FAILED, free, 8 * GB))
        self.call(call, line, 5, copy=(KINDS[call], 0, address, 0, size), flags=flags)
        return address

    def free(self, address, call="cuMemFree", size=0):
        self.blocks.pop(address, None)
        self.call(call, 6, 5, copy=(KINDS[call], 0, address, 0, size))

    def steps(self, count=100):
        """Each takes 10 ms."""
        for step in range(count):
            self.launch(3, 10000)
            yield step
            self.wait(3)


@pytest.fixture
def program(tmp_path):
    (tmp_path / "train.py").write_text(SOURCE)
    program = Program(tmp_path / "train.py")
    program.allocate(1, GB)
    return program


@pytest.fixture
def report(gpuguard, program, tmp_path):
    def run(text=False):
        program.save(tmp_path / "logs")
        done = gpuguard("run", "--from-log", "logs", "--format", "text" if text else "json")
        return done.stderr if text else json.loads(done.stdout)

    return run


@pytest.fixture
def growth(report):
    return lambda: {f["line"]: f for f in report()["findings"] if f["rule"] == "memory-growth"}


def test_a_leak_has_its_lines_its_rate_and_the_time_until_the_card_is_full(program, growth, report):
    for _ in program.steps():
        scratch = program.allocate(3, 500 * MB)
        program.allocate(4, 12 * MB)
        program.allocate(5, 4 * MB)
        program.free(scratch)
    found = growth()
    assert {line: f["bytes_per_step"] for line, f in found.items()} == {4: 12 * MB, 5: 4 * MB}
    leak = found[4]
    assert (leak["severity"], leak["memory"], leak["device"]) == ("warning", "device", 0)
    assert leak["bytes_per_second"] == approx(1200 * MB, rel=0.01)
    assert leak["full_in_steps"] == approx(6 * 1024 / 16 - 100, abs=1)
    assert leak["full_in_us"] == approx(leak["full_in_steps"] * 10000, rel=0.01)
    assert "12.6 MB a step is allocated here and stays: memory on GPU 0 rose" in report(text=True)


@pytest.mark.parametrize(
    ("call", "memory"), [("cuMemHostAlloc", "pinned"), ("cuMemAllocManaged", "managed")]
)
def test_other_memory_fills_no_card(program, growth, call, memory):
    for _ in program.steps():
        program.allocate(4, MB, call)
    assert growth()[4]["memory"] == memory and "full_in_steps" not in growth()[4]


def test_a_log_of_the_first_release_has_the_leak_without_a_forecast(program, growth):
    program.tells = False
    for _ in program.steps():
        program.allocate(4, MB)
    assert growth()[4]["bytes_per_step"] == MB and not {"device", "full_in_us"} & set(growth()[4])


def test_each_card_is_counted_by_itself(program, growth):
    shrinking = [program.allocate(1, MB) for _ in range(100)]
    for _ in program.steps():
        program.free(shrinking.pop())
        program.allocate(4, MB, device=1)
    assert growth()[4]["device"] == 1


@pytest.mark.parametrize("rates", [(1, 40), (40, 1)])
def test_of_several_cards_the_one_that_is_full_first_is_shown(program, growth, rates):
    for _ in program.steps():
        for device, rate in enumerate(rates):
            program.allocate(4, rate * MB, device=device)
    assert (growth()[4]["device"], growth()[4]["bytes_per_step"]) == (rates.index(40), 40 * MB)


class RankProgram(Program, Rank):
    pass


@pytest.mark.parametrize("worst", [0, 2])
def test_of_several_ranks_the_one_that_is_full_first_is_named(gpuguard, program, tmp_path, worst):
    for number in range(3):
        rank = RankProgram(program.script, number, 3, 0, 1, 0)
        for _ in rank.steps():
            rank.allocate(4, (40 if number == worst else 1) * MB)
        if number == worst:
            rank.allocate(7, 9 * GB, flags=FAILED)
        rank.save(tmp_path / "logs", pid=1 + number)
    report = json.loads(gpuguard("report", "--format=json", "logs").stdout)
    [leak] = (f for f in report["findings"] if f["rule"] == "memory-growth")
    assert (leak["rank"], leak["bytes_per_step"]) == (worst, 40 * MB)
    assert leak["message"].startswith(f"in rank {worst}, 41.9 MB a step")
    assert [refusal["rank"] for refusal in report["summary"]["out_of_memory"]] == [worst]
    assert f", rank {worst}, ran out of memory" in gpuguard("report", "logs").stdout


@pytest.mark.parametrize("worst", [3, 50, 97])
def test_the_worst_leak_of_many_ended_processes_is_shown(gpuguard, program, tmp_path, worst):
    for number in range(100):
        one = Program(program.script)
        for _ in one.steps(20 if number == worst else 30):
            one.allocate(4, (40 if number == worst else 1) * MB)
        one.save(tmp_path / "logs", pid=1 + number)
    findings = json.loads(gpuguard("report", "--format=json", "logs").stdout)["findings"]
    assert [f["bytes_per_step"] for f in findings if f["rule"] == "memory-growth"] == [40 * MB]


@pytest.mark.parametrize(("most", "emptied"), [(49, True), (32, True), (100, False)])
def test_a_buffer_beside_a_leak_is_not_blamed(program, growth, most, emptied):
    kept = []
    for _ in program.steps(295):
        program.allocate(4, 2 * MB)
        kept.append(program.allocate(5, 3 * MB))
        for _ in range((len(kept) if emptied else 1) * (len(kept) > most)):
            program.free(kept.pop(0))
    assert {line: f["bytes_per_step"] for line, f in growth().items()} == {4: 2 * MB}


def test_a_second_leak_that_begins_later_is_blamed(program, growth):
    for step in program.steps(200):
        program.allocate(4, 4 * MB)
        if step > 140:
            program.allocate(5, 4 * MB)
    assert sorted(growth()) == [4, 5]


def test_a_leak_through_a_caching_allocator_comes_in_lumps(program, growth):
    for step in program.steps(400):
        if step % 20 == 7:
            program.allocate(4, 20 * MB)
    assert growth()[4]["bytes_per_second"] == approx(100 * MB, rel=0.06)


def test_a_buffer_that_is_replaced_by_a_larger_one_grows(program, growth):
    old = program.allocate(1, MB)
    for step in program.steps():
        new = program.allocate(4, (step + 2) * MB)
        program.free(old)
        old = new
    assert growth()[4]["bytes_per_step"] == MB


@pytest.mark.parametrize("release", [True, False])
@pytest.mark.parametrize("unmap", [True, False])
def test_virtual_memory_counts_once_until_it_is_released_and_unmapped(
    program, growth, release, unmap
):
    for step in program.steps():
        start = (1 << 46) + step * 4 * MB
        for offset in (0, 2 * MB):
            handle = program.allocate(4, 2 * MB, "cuMemCreate")
            program.allocate(5, 2 * MB, "cuMemMap", address=start + offset)
            if release:
                program.free(handle, "cuMemRelease")
        if unmap:
            program.free(start, "cuMemUnmap", 4 * MB)
    rates = {line: f["bytes_per_step"] for line, f in growth().items()}
    assert rates == ({} if release and unmap else {4: 4 * MB})


@pytest.mark.parametrize(
    ("most", "emptied"), [(30, False), (75, False), (7, True), (25, True), (60, True)]
)
def test_a_bounded_queue_or_a_buffer_that_is_emptied_is_no_leak(program, growth, most, emptied):
    kept = []
    for _ in program.steps():
        kept.append(program.allocate(4, 10 * MB))
        for _ in range((len(kept) if emptied else 1) * (len(kept) > most)):
            program.free(kept.pop(0))
    assert not growth()


@pytest.mark.parametrize("seed", range(10))
def test_a_cache_that_grows_for_each_larger_batch_is_no_leak(program, growth, seed):
    generator, largest = random.Random(seed), 0
    for _ in program.steps(300):
        if (size := generator.randrange(MB, 100 * MB)) > largest:
            program.allocate(4, largest := size)
    assert not growth()


@pytest.mark.parametrize(
    "how",
    [{"size": 512}, {"size": MB, "flags": CAPTURED}, {"size": MB, "address": 1 << 30}],
    ids=["a list of losses", "in a graph", "freed with its context"],
)
def test_what_takes_next_to_nothing_is_no_leak(program, growth, how):
    for _ in program.steps():
        program.allocate(4, **how)
    assert not growth()


def test_a_leak_can_be_accepted(program, growth):
    program.script.write_text(SOURCE.replace("clone())", "clone())  # gpu-ok: they fit"))
    for _ in program.steps():
        program.allocate(4, MB)
        program.allocate(5, MB)
    assert list(growth()) == [5]


def test_the_holders_are_those_of_the_last_refusal(program, report):
    cache = program.allocate(3, GB)
    kept = [program.allocate(4, GB) for _ in range(4)]
    program.allocate(5, 3 * GB, flags=FAILED)
    program.free(cache)
    program.allocate(5, 3 * GB, flags=FAILED)
    for address in kept:
        program.free(address)
    (refusal,) = report()["summary"]["out_of_memory"]
    assert refusal["refused"] == {"path": "train.py", "line": 5, "bytes": 3 * GB}
    assert [(h["line"], h["bytes"]) for h in refusal["holders"]] == [(4, 4 * GB), (1, GB)]
    assert report(text=True).splitlines()[:5] == [
        "Process 1 ran out of memory on GPU 0 when train.py:5 asked for 3.2 GB. "
        "By the line that got it from the driver:",
        "     4.3 GB  train.py:4",
        "     1.1 GB  train.py:1",
        "     1.1 GB  other processes, contexts, code and pools' reserves",
        "     2.1 GB  free",
    ]


@pytest.mark.parametrize(("retries", "steps"), [(True, 2), (False, 200)])
def test_a_refusal_that_the_program_gets_over_is_not_reported(program, report, retries, steps):
    program.allocate(1, 20 * GB, flags=FAILED)
    if retries:
        program.allocate(1, GB)
    list(program.steps(steps))
    assert "out_of_memory" not in report()["summary"]


@pytest.mark.parametrize("seed", range(5))
def test_the_holders_are_what_was_not_freed(program, report, seed):
    generator, live = random.Random(seed), {}
    for _ in range(300):
        if live and generator.random() < 0.4:
            program.free(address := generator.choice(list(live)))
            del live[address]
        else:
            block = generator.randrange(3, 6), generator.randrange(1, MB)
            live[program.allocate(*block)] = block
    program.allocate(7, 9 * GB, flags=FAILED)
    held = {n: sum(size for line, size in live.values() if line == n) for n in (3, 4, 5)}
    holders = report()["summary"]["out_of_memory"][0]["holders"]
    assert {holder["line"]: holder["bytes"] for holder in holders} == {1: GB, **held}


def test_the_probe_tells_how_full_the_card_is(watch):
    env = {"TEST_DRIVER_MEMORY": str(100 * MB)}
    done = watch(sys.executable, CLIENT, env=env)
    (leak,) = (f for f in done.report["findings"] if f["rule"] == "memory-growth")
    assert (leak["line"], leak["bytes_per_step"]) == (14, MB)
    assert leak["full_in_steps"] == approx(40, abs=1) and "out_of_memory" not in done.summary

    done = watch(sys.executable, CLIENT, "forever", env=env)
    (refusal,) = done.summary["out_of_memory"]
    assert (done.status, refusal["card_bytes"], refusal["free_bytes"]) == (3, 100 * MB, 0)
    assert [(h["line"], h["bytes"]) for h in refusal["holders"]] == [(14, 80 * MB), (12, 20 * MB)]


@pytest.mark.parametrize("status", [0, 3])
def test_a_refusal_that_work_follows_counts_if_the_program_then_fails(watch, status):
    env = {"TEST_DRIVER_MEMORY": str(100 * MB)}
    done = watch(sys.executable, CLIENT, "forever", "saves", str(status), env=env)
    lines = [refusal["refused"]["line"] for refusal in done.summary.get("out_of_memory", [])]
    assert lines == ([14] if status else [])
