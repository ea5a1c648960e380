"""evolve on a CUDA card."""

import json
import random

EVOLVE = "evolve --data loans.csv --seed 3 --method circuit"
# Every program has some of these.
IDLE_CAUSES = {"input-wait", "host-work", "launch-bound"}


def test_no_generation_stalls_or_allocates(build, gpuguard, tmp_path):
    watch = "run --budget all=0 --all-default-streams --format json -o run.json --"
    words = f"{EVOLVE} --backend cuda --generations 2000 -o a.chip"
    done = gpuguard(*watch.split(), build / "gpuguard", "chips", *words.split())
    report = json.loads((tmp_path / "run.json").read_text())
    rules = {finding["rule"] for finding in report["findings"]}
    assert (done.returncode, rules - IDLE_CAUSES) == (0, set())
    assert report["summary"]["steps"] >= 1990


def test_rules_neither_stall_nor_differ_from_the_cpus(build, chips, gpuguard, tmp_path):
    rng = random.Random(0)
    rows = "".join(f"{rng.random()},{rng.random()},{rng.randrange(3)}\n" for _ in range(3000))
    (tmp_path / "noise.csv").write_text("a,b,y\n" + rows)
    watch = "run --budget all=0 --all-default-streams --format json -o run.json --"
    words = "evolve --data noise.csv --generations 300 --gates 9000"
    command = [build / "gpuguard", "chips", *f"{words} --backend cuda -o a.chip".split()]
    done = gpuguard(*watch.split(), *command)
    findings = json.loads((tmp_path / "run.json").read_text())["findings"]
    assert (done.returncode, [f for f in findings if f["severity"] != "note"]) == (0, [])
    chips(f"{words} --backend cpu -o b.chip")
    assert (tmp_path / "a.chip.state").read_bytes() == (tmp_path / "b.chip.state").read_bytes()


def test_an_interrupted_search_resumes_on_the_cpu(chips, interrupt, tmp_path):
    total = interrupt(f"{EVOLVE} --backend cuda -o a.chip")["generations"] + 5
    chips(f"{EVOLVE} --backend cpu --generations {total} -o a.chip --resume")
    chips(f"{EVOLVE} --backend cuda --generations {total} -o b.chip")
    for ending in ["", ".log", ".state"]:
        resumed, whole = (tmp_path / f"{name}.chip{ending}" for name in "ab")
        assert resumed.read_bytes() == whole.read_bytes()
