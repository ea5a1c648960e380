"""Logs and machine code from tests/races/programs, as recorded on an H200: 22 pairs of pairs.cu by
version 0.1.0, and orderings.cu, graphs.cu and flags.cu.

The program itself isn't kept, so findings have offsets in place of lines.
"""

import json
import lzma
import random
from collections import Counter
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent / "samples"
FIRST_RECORD = 4096


def unpack(sample, folder):
    for packed in (SAMPLES / sample).iterdir():
        (folder / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
    return next(folder.glob("*.gglog"))


@pytest.fixture
def log(tmp_path):
    return unpack("races", tmp_path)


def races(gpuguard, *options):
    report = json.loads(gpuguard("run", "--from-log", ".", "--format", "json", *options).stdout)
    return [f for f in report["findings"] if f["rule"] == "stream-race"]


def test_every_pair_is_found(gpuguard, log):
    found = races(gpuguard)
    assert Counter(f["severity"] for f in found) == {"error": 19, "warning": 3}
    pairs = Counter(tuple(access["operation"] for access in f["accesses"]) for f in found)
    assert pairs["a graph", "scale"] == 1
    assert pairs["scale_batch", "scale_batch"] == pairs["scale_plain", "scale_plain"] == 1
    assert not {"add_one_from", "count"} & {name for pair in pairs for name in pair}


def verdicts(gpuguard):
    return {(*(a["address"] for a in f["accesses"]), f["severity"]) for f in races(gpuguard)}


@pytest.mark.parametrize("sample", ["races", "orderings/fixed", "orderings/racy", "flags"])
@pytest.mark.parametrize("left", [None, 0, 20, 1000])
def test_lost_machine_code_is_said_and_adds_no_finding(gpuguard, tmp_path, sample, left):
    """Its file is missing, or cut to so many bytes."""
    unpack(sample, tmp_path)
    whole = verdicts(gpuguard)
    [code] = tmp_path.glob("*.ggcode")
    code.unlink() if left is None else code.write_bytes(code.read_bytes()[:left])
    assert verdicts(gpuguard) <= whole | {(*pair, "warning") for *pair, _ in whole}
    said = gpuguard("run", "--from-log", ".").stderr
    assert "launches went unjudged" in said and "1 of its .ggcode files" in said


def test_orderings_and_ranges_on_the_real_driver(gpuguard, tmp_path):
    unpack("orderings/racy", tmp_path)
    found = races(gpuguard)
    assert [f["severity"] for f in found] == ["error"] * 10
    pairs = Counter(tuple(access["operation"] for access in f["accesses"]) for f in found)
    assert pairs["cuMemFreeAsync", "scale"] == pairs["slow_fill", "scale"] == 1
    assert pairs["fill", "cuMemcpyDtoHAsync"] == pairs["fill", "cuMemUnmap"] == 1


def test_their_fixed_forms_are_clean(gpuguard, tmp_path):
    unpack("orderings/fixed", tmp_path)
    done = gpuguard("run", "--from-log", ".")
    assert "[stream-race]" not in done.stderr and "2 of 20 launches went unjudged" in done.stderr


@pytest.mark.parametrize(
    ("sample", "severities"), [("graphs", {"error": 5, "warning": 1}), ("flags", {"warning": 2})]
)
def test_edited_graphs_and_flags_on_the_real_driver(gpuguard, tmp_path, sample, severities):
    unpack(sample, tmp_path)
    assert Counter(f["severity"] for f in races(gpuguard)) == severities


@pytest.mark.parametrize("sample", ["races", "orderings/racy", "graphs"])
def test_a_mutated_log_never_crashes(gpuguard, tmp_path, sample):
    log = unpack(sample, tmp_path)
    original = log.read_bytes()
    end = len(original.rstrip(b"\0"))
    chance = random.Random(4)
    analysed = 0
    for _ in range(100):
        mutated = bytearray(original)
        for _ in range(chance.choice([1, 4, 16])):
            mutated[chance.randrange(FIRST_RECORD, end)] = chance.choice([0, 1, 9, 128, 255])
        log.write_bytes(mutated)
        done = gpuguard("run", "--from-log", ".", "--html", "page.html", "--trace", "trace.json")
        assert done.returncode in (0, 1, 2), done.stderr
        assert not any(word in done.stderr for word in ("Sanitizer", "runtime error", "CRITICAL"))
        analysed += "[stream-race]" in done.stderr
    assert analysed > 40


@pytest.mark.parametrize("sample", ["races", "orderings/fixed", "orderings/racy"])
def test_no_cut_invents_a_race(gpuguard, tmp_path, sample):
    unpack(sample, tmp_path)

    def places(*options):
        return {(f["offset"], f["severity"]) for f in races(gpuguard, *options)}

    whole = places()
    for size in "1", "2", "3", "5":
        assert places("--stretch-kb", size) == whole
        for period in "2", "3":
            errors = {
                p for p in places("--stretch-kb", size, "--skim-period", period) if p[1] == "error"
            }
            assert errors <= whole
