"""eval, evolve and predict, as a user runs them."""

import json
import random
import re

import pytest

EVOLVE = "evolve --backend cpu --population 8 --data train.pla"


@pytest.fixture(autouse=True)
def noisy_sets(tmp_path):
    rng = random.Random(1)
    for name in ["train", "validate", "test", "other"]:
        rows = [f"{rng.getrandbits(10):010b}" for _ in range(300)]
        lines = [f"{row} {int((row[:5] > row[5:]) != (rng.random() < 0.1))}\n" for row in rows]
        (tmp_path / f"{name}.pla").write_text(".i 10\n.o 1\n" + "".join(lines))


def test_eval_reports_counts_and_their_origin(chips, tmp_path):
    (tmp_path / "wire.chip").write_text("CHIP v0\nFEATURES n=2\nGATES m=0\nOUTPUT = f1\n")
    (tmp_path / "t.csv").write_text("a,b,y\n0,1,1\n1,1,1\n1,1,1\n")
    report = chips(
        "eval xor.chip wire.chip --data xor.pla --test t.csv --backend cpu --format json"
    )
    fields = ["path", "train_correct", "train_total", "test_correct", "test_total"]
    counts = [[result[field] for field in fields] for result in report["results"]]
    assert counts == [["xor.chip", 4, 4, 1, 3], ["wire.chip", 2, 4, 3, 3]]
    assert report["backend"] == "cpu" and report["adapter"].startswith("CPU")
    assert re.fullmatch("[0-9a-f]{32}", report["shader_hash"])


def test_each_chip_reads_the_file_with_its_own_encoding(chips, tmp_path):
    (tmp_path / "strict.chip").write_text(
        (tmp_path / "loans.chip").read_text().replace("47000", "8e4")
    )
    report = chips(
        "eval loans.chip strict.chip loans.chip --data loans.csv --backend cpu --format json"
    )
    assert [result["train_correct"] for result in report["results"]] == [12, 10, 12]


def test_evolve_logs_each_generation_and_reports_its_chip(chips, tmp_path):
    words = "--validate validate.pla --test test.pla --generations 25 --gates 12 -o a.chip"
    result = chips(f"{EVOLVE} {words} --format json")
    log = [json.loads(line) for line in (tmp_path / "a.chip.log").read_text().splitlines()]
    assert [entry["generation"] for entry in log] == list(range(1, 26))
    assert log[-1]["validate_correct"] == result["validate_correct"]
    (again,) = chips("eval a.chip --data train.pla --test test.pla --backend cpu --format json")[
        "results"
    ]
    assert again == {field: result[field] for field in again}
    assert f"GATES m={result['gates']}\n" in (tmp_path / "a.chip").read_text()
    assert result["gates"] <= 12 and result["test_correct"] > 240


def test_the_seed_decides_the_chip_and_test_data_does_not(chips, tmp_path):
    def chip(words):
        chips(f"{EVOLVE} --generations 20 -o a.chip --overwrite {words}")
        return (tmp_path / "a.chip").read_text()

    first = chip("--seed 1")
    assert chip("--seed 1 --test test.pla --threads 1") == first
    assert chip("--seed 1 --test other.pla --threads 5 --simd portable") == first
    assert chip("--seed 2") != first


def test_ctrl_c_keeps_the_chip_and_resume_goes_on(chips, interrupt, tmp_path):
    stopped = interrupt(f"{EVOLVE} -o a.chip")
    kept = chips("eval a.chip --data train.pla --backend cpu --format json")["results"][0]
    assert kept["train_correct"] == stopped["train_correct"]

    total = stopped["generations"] + 9
    chips(f"{EVOLVE} --generations {total} -o a.chip --resume")
    chips(f"{EVOLVE} --generations {total} -o b.chip")
    for ending in ["", ".log", ".state"]:
        resumed, whole = (tmp_path / f"{name}.chip{ending}" for name in "ab")
        assert resumed.read_bytes() == whole.read_bytes()


def test_seconds_end_the_search(chips):
    assert chips(f"{EVOLVE} --seconds 0.2 -o a.chip --format json")["seconds"] >= 0.2


def test_the_saved_sample_still_resumes_to_the_same_chip(chips, tmp_path):
    words = "evolve --backend cpu --data loans.csv --population 2 --seed 7 --generations 9"
    chips(f"{words} -o old.chip --state loans-v1.state --resume")
    assert (tmp_path / "old.chip").read_text() == (tmp_path / "loans-v1-resumed.chip").read_text()
    assert len((tmp_path / "old.chip.log").read_text().splitlines()) == 4


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("--seed 9", "saved with seed 0"),
        ("--gates 9", "a limit of 256 gates"),
        ("--data other.pla", "other training data"),
        ("--validate other.pla", "other validation data"),
        ("--state xor.pla", "not a saved search"),
    ],
)
def test_resume_refuses_another_search_and_loses_nothing(chips, tmp_path, change, cause):
    chips(f"{EVOLVE} --generations 2 -o a.chip")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cause in chips(f"{EVOLVE} -o a.chip --resume {change}", status=2)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_predict_needs_no_labels(chips, tmp_path):
    (tmp_path / "new.csv").write_text("id,home,debt,income\n1,boat,0.1,50000\n2,rent,0.1,\n")
    assert chips("predict loans.chip --data new.csv") == "approved\nrefused\n"
    (tmp_path / "bits.csv").write_text("a,b\n0,1\n1,1\n")
    (tmp_path / "bits.pla").write_text(".i 2\n01\n11 -\n")
    for name in ["bits.csv", "bits.pla"]:
        assert chips(f"predict xor.chip --data {name} --format json")["predictions"] == ["1", "0"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("eval xor.chip", "--data is required"),
        ("eval none.chip --data xor.pla", "none.chip: No such file"),
        ("eval xor.chip --data xor.pla --backend tpu", "unknown back end 'tpu'"),
        ("eval xor.chip --data train.pla --backend cpu", "has 10 features, but the chip has 2"),
        ("eval xor.chip --data loans.csv --backend cpu", "is not 0 or 1"),
        ("evolve --data loans.csv --label nope -o a.chip", "missing label: no column is named"),
        (f"{EVOLVE}", "-o is required"),
        (f"{EVOLVE} -o a.chip --gates 0", "--gates must be from 1"),
        (f"{EVOLVE} -o a.chip --seconds nan", "--seconds must be above 0"),
        (f"{EVOLVE} -o a.chip --test xor.pla", "but the training data has 10"),
        (f"{EVOLVE} -o none/a.chip", "cannot write none/a.chip"),
        ("export xor.chip --format vhdl", "--format must be"),
        ("export xor.chip --format c --name a;b", "not an identifier"),
    ],
)
def test_mistakes_name_their_cause(chips, words, cause):
    assert cause in chips(words, status=2)
