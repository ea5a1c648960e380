"""`straggler` and the ranks' ledgers, on made-up jobs whose true times are known."""

import json
import random

import pytest
from made_up import BLOCKED
from made_up_job import MAIN, SIDE, Job

STEPS, WORK_US, TRANSFER_US = 40, 10_000, 1000
FORWARD, EXTRA, REDUCE, LOG, OTHER, SAVE = 2, 3, 4, 5, 6, "7 torch/serialization.py:save"


@pytest.fixture
def script(tmp_path):
    (tmp_path / "train.py").write_text("for batch in loader:\n" + "    line()\n" * 7)
    return tmp_path / "train.py"


def train(script, size, delay=None, waits=False, launches=1, steps=STEPS, **options):
    """`delay(rank, step)` makes ranks late. With `waits`, each step ends with a wait."""
    job = Job(script, size)
    for step in range(steps):
        for rank in job.ranks:
            if delay:
                delay(rank, step)
            for _ in range(launches):
                rank.launch(FORWARD, WORK_US / launches, gap=6 if launches == 1 else 90)
        job.all_reduce(REDUCE, TRANSFER_US, **options)
        for rank in job.ranks if waits else ():
            rank.wait(LOG)
    return job


def step_us(job):
    return (job.end_us() - 1e6) / STEPS


def on(ranks, act):
    return lambda rank, step: act(rank) if rank.number in ranks else None


@pytest.fixture
def report(gpuguard, tmp_path):
    def run(job, *options):
        done = gpuguard("report", "--format", "json", *options, *job.save(tmp_path / "job"))
        assert done.stdout, done.stderr
        found = json.loads(done.stdout)
        summary = found["summary"]
        charged = sum(finding["idle_us"] for finding in found["findings"])
        assert charged + summary["unexplained_idle_us"] == pytest.approx(
            summary["gpu_idle_us"], abs=0.1
        )
        return summary, [f for f in found["findings"] if f["rule"] == "straggler"]

    return run


CAUSES = {
    "host-work": lambda rank: rank.host(EXTRA, 30_000),
    "input-wait": lambda rank: rank.host(EXTRA, 30_000, BLOCKED),
    "gc-pause": lambda rank: rank.host(EXTRA, 30_000, collecting=True),
    "gpu-work": lambda rank: rank.launch(EXTRA, 8000, "more"),
}


@pytest.mark.parametrize("waits", [False, True], ids=["runs ahead", "waits"])
@pytest.mark.parametrize(("size", "late"), [(2, 1), (4, 0)])
@pytest.mark.parametrize("cause", CAUSES)
def test_the_late_rank_is_named_with_its_line_and_cost(script, report, cause, size, late, waits):
    job = train(script, size, on({late}, CAUSES[cause]), waits)
    cost = step_us(job) - step_us(train(script, size, waits=waits))
    summary, [found] = report(job)
    assert (found["line"], found["severity"], found["cause"]) == (EXTRA, "note", cause)
    assert (found["rank"], found["ranks"], found["host"]) == (late, [late], f"node{late}")
    assert found["idle_us"] == pytest.approx(cost, rel=0.05)
    assert found["saving_us"] / STEPS == pytest.approx(cost, rel=0.05)
    assert summary["steps"] == STEPS
    assert summary["step_us"] == pytest.approx(step_us(job), rel=0.03)
    assert summary["predicted_step_us"] == pytest.approx(step_us(job) - cost, rel=0.05)
    for row in summary["ranks"]:
        is_late = row["rank"] == late
        assert row["late"] == is_late
        assert row["wait_us"] == pytest.approx(0 if is_late else cost, rel=0.05, abs=50)
        assert row["transfer_us"] == pytest.approx(TRANSFER_US, rel=0.05)


def test_waiting_is_not_gpu_time(script, report):
    summary, _ = report(train(script, 2, on({1}, CAUSES["host-work"])))
    by_kernel = {row["kernel"]: row["us"] for row in summary["gpu_time"] if "kernel" in row}
    assert by_kernel == pytest.approx(
        {"work": WORK_US, "ncclDevKernel_AllReduce": TRANSFER_US}, rel=0.03
    )
    assert summary["devices"][0]["busy_us"] == pytest.approx(WORK_US + TRANSFER_US, rel=0.03)


def test_the_last_collective_of_a_short_run_counts(script, report):
    _, [found] = report(train(script, 2, on({1}, CAUSES["host-work"]), True, steps=6))
    assert found["idle_us"] == pytest.approx(30_000, rel=0.01)


@pytest.mark.parametrize("waits", [False, True], ids=["runs ahead", "waits"])
def test_a_long_run_adds_up_from_its_stretches(script, gpuguard, tmp_path, waits):
    for rank in train(script, 2, on({1}, CAUSES["host-work"]), waits, steps=1500).ranks:
        rank.save(tmp_path / "logs", pid=1 + rank.number)
    done = gpuguard("run", "--from-log=logs", "--stretch-kb=64", "--format=json")
    report = json.loads(done.stdout)
    [found] = [f for f in report["findings"] if f["rule"] == "straggler"]
    assert (found["ranks"], found["line"]) == ([1], EXTRA)
    assert [row["steps"] for row in report["summary"]["ranks"]] == [1500, 1500]
    assert report["summary"]["step_us"] == pytest.approx(30_000 + 11_000 * waits, rel=0.03)
    assert found["saving_us"] / 1500 == pytest.approx(19_000 + 11_000 * waits, rel=0.05)


def test_a_kernels_name_is_enough(script, report):
    _, [found] = report(train(script, 2, on({1}, CAUSES["host-work"]), True, wrapped=False))
    assert (found["rank"], found["line"]) == (1, EXTRA)
    assert found["idle_us"] == pytest.approx(30_000, rel=0.05)


def test_the_cost_is_not_the_wait_where_the_host_is_slow_too(script, report):
    """Launches take longer than their kernels, which rank 0 hides behind its wait."""
    options = {"launches": 300}
    job = train(script, 2, on({1}, lambda rank: rank.host(EXTRA, 8000)), **options)
    _, [found] = report(job)
    assert (found["line"], found["cause"]) == (EXTRA, "host-work")
    assert found["idle_us"] > 20_000
    cost = step_us(job) - step_us(train(script, 2, **options))
    assert found["saving_us"] / STEPS == pytest.approx(cost, rel=0.1)


def test_a_delay_that_a_wait_exposes_is_still_the_cause(script, report):
    _, [found] = report(train(script, 2, on({1}, lambda rank: rank.host(EXTRA, 4000)), True))
    assert (found["line"], found["cause"]) == (EXTRA, "host-work")


def test_a_rank_that_alone_saves_is_late(script, report):
    def save(rank, step):
        if rank.number == 0 and step % 10 == 5:
            rank.host(SAVE, 200_000)

    _, [found] = report(train(script, 2, save, True))
    assert (found["rank"], found["line"], found["cause"]) == (0, 7, "saving")
    assert found["idle_us"] == pytest.approx(20_000, rel=0.1)


def test_two_causes_are_two_findings(script, report):
    def delay(rank, step):
        if rank.number in (1, 2):
            rank.host(EXTRA, 20_000)
        if rank.number == 5:
            rank.host(OTHER, 15_000, BLOCKED)

    summary, found = report(train(script, 8, delay, True))
    assert [(f["line"], f["ranks"]) for f in found] == [(EXTRA, [1, 2]), (OTHER, [5])]
    assert [f["saving_us"] / STEPS for f in found] == pytest.approx([5000, 0], abs=300)
    assert sum(f["idle_us"] for f in found) == pytest.approx(20_000, rel=0.05)
    assert summary["predicted_step_us"] == pytest.approx(WORK_US + TRANSFER_US, rel=0.05)


def test_waits_are_followed_through_groups(script, report):
    """Rank 2 waits for rank 3 in their pair, and so comes late to rank 0."""
    job = Job(script, 4)
    for _ in range(STEPS):
        job.ranks[3].host(EXTRA, 20_000)
        for rank in job.ranks:
            rank.launch(FORWARD, WORK_US)
        for group, line in [((0, 1), REDUCE), ((2, 3), REDUCE), ((0, 2), OTHER), ((1, 3), OTHER)]:
            job.all_reduce(line, TRANSFER_US, size=1000 * line, among=group)
        for rank in job.ranks:
            rank.wait(LOG)
    _, [found] = report(job)
    assert (found["ranks"], found["line"]) == ([3], EXTRA)
    assert found["idle_us"] == pytest.approx(20_000, rel=0.05)


def take_turns(rank, step):
    if step % 4 == rank.number:
        rank.host(EXTRA, 8000)


EVEN = {
    "alike": {},
    "all slow": {"delay": on({0, 1, 2, 3}, CAUSES["host-work"])},
    "one quick": {"delay": on({0, 1, 2}, CAUSES["host-work"]), "waits": True},
    "hidden delay": {"delay": on({1}, lambda rank: rank.host(EXTRA, 5000))},
    "one runs ahead": {"delay": on({1}, lambda rank: rank.host(EXTRA, 500)), "launches": 300},
    "a somewhat slower host": {
        "delay": lambda rank, step: rank.host(EXTRA, 3000 + 1200 * (rank.number == 1)),
        "waits": True,
    },
    "in turns, but hidden": {"delay": take_turns},
    "all at once, now and then": {
        "delay": lambda rank, step: rank.host(EXTRA, 40_000 * (step % 4 == 0)),
        "waits": True,
    },
}


@pytest.mark.parametrize("case", EVEN)
def test_even_ranks_have_no_straggler(script, report, case):
    summary, found = report(train(script, 4, **EVEN[case]))
    assert found == []
    assert not any(row["late"] for row in summary["ranks"])


def test_a_network_that_is_slow_now_and_then_is_no_straggler(script, report, gpuguard, tmp_path):
    job, pick = Job(script, 4), random.Random(1)
    for _ in range(STEPS):
        for rank in job.ranks:
            rank.host(EXTRA, pick.uniform(2000, 2500))
            rank.launch(FORWARD, WORK_US)
        job.all_reduce(REDUCE, pick.choice([1000, 20_000]))
        for rank in job.ranks:
            rank.wait(LOG)
    assert report(job)[1] == []
    text = gpuguard("report", *(tmp_path / "job").iterdir()).stdout
    assert "ms  in collectives, waiting for other ranks" in text


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize("cause", ["host-work", "input-wait", "gc-pause"])
def test_ranks_that_take_turns_are_named_with_the_line_and_cost(script, report, cause, size):
    def delay(rank, step):
        rank.host(OTHER, 20_000 + 50_000 * (step % 7 == 0))
        if step % size == rank.number:
            CAUSES[cause](rank)

    summary, [found] = report(train(script, size, delay, True, steps=2 * STEPS))
    assert (found["line"], found["cause"], found["in_turns"]) == (EXTRA, cause, True)
    assert found["ranks"] == list(range(size)) and "take turns" in found["message"]
    assert found["idle_us"] == pytest.approx(30_000 * (size - 1) / size, rel=0.05)
    assert found["saving_us"] / summary["steps"] == pytest.approx(30_000, rel=0.05)
    assert found["cause_us"] == pytest.approx(30_000 / size, rel=0.1)
    assert summary["predicted_step_us"] == pytest.approx(WORK_US + TRANSFER_US, rel=0.1)


def after_the_collective(job, late):
    job.all_reduce(REDUCE, TRANSFER_US)
    for rank in job.ranks:
        rank.wait(LOG)
        rank.host(EXTRA, 20_000 * late(rank))


def before_one_of_many(job, late):
    for layer in range(6):
        for rank in job.ranks:
            rank.host(EXTRA, 20_000 * late(rank) * (layer == 0))
            rank.host(OTHER, 1500 * (layer > 0))
        job.all_reduce(REDUCE, TRANSFER_US)
    for rank in job.ranks:
        rank.wait(LOG)


def on_the_device(job, late):
    for rank in job.ranks:
        rank.launch(EXTRA, 15_000 + 20_000 * late(rank), "attention")
    job.all_reduce(REDUCE, TRANSFER_US)


@pytest.mark.parametrize(("size", "takers"), [(3, 3), (8, 8), (4, 2)])
@pytest.mark.parametrize("rest", [after_the_collective, before_one_of_many, on_the_device])
def test_turns_that_fall_at_random(script, report, rest, size, takers):
    def train(chance):
        job, pick = Job(script, size), random.Random(size)
        for _ in range(200):
            for rank in job.ranks:
                rank.host(8, 12_000 * (rest != on_the_device))
                rank.launch(FORWARD, 2000)
            rest(job, lambda rank: rank.number < takers and pick.random() < chance)
        return job

    _, [found] = report(train(0.2))
    assert (found["line"], found["in_turns"], found["ranks"]) == (EXTRA, True, list(range(takers)))
    assert found["saving_us"] == pytest.approx(train(0.2).end_us() - train(0).end_us(), rel=0.15)
    assert report(train(0))[1] == []


def data_parallel(script, pick, late_us):
    """As DDP does it: buckets go out beside the backward pass, and no host waits for its loss."""
    size, buckets, queue = pick.randint(2, 5), pick.randint(1, 4), pick.choice([0, 30, 100])
    late, bucket_us = pick.randrange(size), pick.choice([300, 3000, 12_000])
    layer_us, gap_us = pick.choice([300, 2000]), pick.choice([6, 90])
    buffers, on_device = pick.choice([0, 30, 5000]), pick.random() < 0.5
    job = Job(script, size, queue=queue)
    for _ in range(STEPS):
        if late_us and on_device:
            job.ranks[late].launch(EXTRA, late_us, "more")
        elif late_us:
            job.ranks[late].host(
                EXTRA, late_us + (buckets + 1) * 8 * layer_us + bucket_us * buckets
            )
        if buffers:
            job.broadcast(LOG, buffers)
        for bucket in range(buckets + 1):
            for rank in job.ranks:
                for _ in range(8):
                    rank.launch(FORWARD, layer_us, gap=gap_us)
            if bucket:
                job.all_reduce(REDUCE, bucket_us, size=1 << 24, stream=SIDE)
        for rank in job.ranks:
            rank.order(REDUCE, SIDE, MAIN)
            rank.launch(OTHER, 500, "adam")
    return job, late


@pytest.mark.parametrize("seed", range(24))
def test_hosts_that_run_ahead_of_overlapped_collectives(script, report, tmp_path, seed):
    (slow, late), (even, _) = (data_parallel(script, random.Random(seed), us) for us in (25_000, 0))
    _, [found] = report(slow)
    assert (found["ranks"], found["line"], found["in_turns"]) == ([late], EXTRA, False)
    assert found["saving_us"] / STEPS == pytest.approx(step_us(slow) - step_us(even), rel=0.1)
    assert found["idle_us"] > 0.9 * found["saving_us"] / STEPS
    assert report(even)[1] == []


def test_waiting_counts_against_the_idle_limit(script, report):
    slower = on({1}, CAUSES["gpu-work"])
    for delay, met in [(None, True), (slower, False)]:
        assert report(train(script, 2, delay), "--max-idle", "5")[0]["max_idle"]["met"] == met


def test_a_rank_alone_is_not_said_to_be_busy_in_its_collectives(script, gpuguard, tmp_path):
    waiting, _ = train(script, 2, on({1}, CAUSES["host-work"])).save(tmp_path / "job")
    done = gpuguard("run", "--from-log", waiting, "--max-idle", "20")
    assert done.returncode == 2
    assert "Idle limit not judged" in done.stderr
    assert "The GPU is busy" not in done.stderr
    assert gpuguard("run", "--from-log", waiting, "--max-idle", "70").returncode == 0


def test_the_late_rank_may_change_from_stretch_to_stretch(script, gpuguard, tmp_path):
    def delay(rank, step):
        rank.host(EXTRA, 20_000 * (rank.number == step // 200))

    for rank in train(script, 2, delay, True, steps=400).ranks:
        rank.save(tmp_path / "logs", pid=1 + rank.number)
    done = gpuguard("run", "--from-log=logs", "--stretch-kb=16", "--format=json")
    report = json.loads(done.stdout)
    for row in report["summary"]["ranks"]:
        assert (row["busy_us"], row["wait_us"]) == pytest.approx((11_000, 10_000), rel=0.05)
    [found] = [f for f in report["findings"] if f["rule"] == "straggler"]
    assert (found["line"], found["in_turns"]) == (EXTRA, True)
    assert found["saving_us"] / 400 == pytest.approx(20_000, rel=0.05)


def test_a_comment_on_the_late_line_accepts_it(script, report):
    lines = script.read_text().splitlines()
    lines[EXTRA - 1] += "  # gpu-ok: this rank keeps the books"
    script.write_text("\n".join(lines))
    summary, found = report(train(script, 2, on({1}, CAUSES["host-work"]), True))
    assert found == []
    assert summary["accepted_idle_us"] == pytest.approx(30_000, rel=0.05)


@pytest.mark.parametrize("seed", range(8))
def test_random_jobs_against_the_same_job_without_the_delay(script, report, seed):
    pick = random.Random(seed)
    size, waits = pick.randint(2, 6), pick.random() < 0.5
    late, us = pick.randrange(size), pick.uniform(15_000, 60_000)
    noise = [[pick.uniform(0, 1500) for _ in range(STEPS)] for _ in range(size)]

    def job(us):
        def delay(rank, step):
            rank.host(OTHER, noise[rank.number][step])
            rank.host(EXTRA, us * (rank.number == late))

        return train(script, size, delay, waits)

    _, [found] = report(job(us))
    assert (found["ranks"], found["line"]) == ([late], EXTRA)
    assert found["saving_us"] / STEPS == pytest.approx(step_us(job(us)) - step_us(job(0)), rel=0.1)
    assert report(job(0))[1] == []


@pytest.mark.parametrize(("frame", "severity"), [("_pre_forward", "note"), ("other", "error")])
def test_the_timers_of_ddp_fail_no_short_run(program, analyse, frame, severity):
    for step in range(STEPS):
        if step < 10:
            program.wait(f"4 torch/nn/parallel/distributed.py:{frame}", call="cuEventSynchronize")
        program.launch(4, WORK_US)
    [found] = [f for f in analyse(program)["findings"] if f["rule"] == "sync"]
    assert found["severity"] == severity
