"""evolve on a CUDA card."""

import json

EVOLVE = "evolve --data loans.csv --seed 3"


def test_no_generation_stalls_or_allocates(build, gpuguard, tmp_path):
    watch = "run --budget all=0 --all-default-streams --fail-on note --format json -o run.json --"
    words = f"{EVOLVE} --backend cuda --generations 2000 -o a.chip"
    done = gpuguard(*watch.split(), build / "gpuguard", "chips", *words.split())
    report = json.loads((tmp_path / "run.json").read_text())
    assert (done.returncode, report["findings"]) == (0, [])
    assert report["summary"]["steps"] >= 1990


def test_an_interrupted_search_resumes_on_the_cpu(chips, interrupt, tmp_path):
    total = interrupt(f"{EVOLVE} --backend cuda -o a.chip")["generations"] + 5
    chips(f"{EVOLVE} --backend cpu --generations {total} -o a.chip --resume")
    chips(f"{EVOLVE} --backend cuda --generations {total} -o b.chip")
    for ending in ["", ".log", ".state"]:
        resumed, whole = (tmp_path / f"{name}.chip{ending}" for name in "ab")
        assert resumed.read_bytes() == whole.read_bytes()
