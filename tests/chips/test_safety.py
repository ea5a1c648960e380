"""No chips command loses a file, and none keeps quiet about what it could not read."""

import json
import signal
import subprocess
import time
import unicodedata

import pytest

EVOLVE = "evolve --backend cpu --population 2 --data xor.pla"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


COMMANDS = {
    "eval xor.chip b.chip --data xor.pla --test t.pla": (["-o"], "xor.chip b.chip xor.pla t.pla"),
    "predict xor.chip --data xor.pla": (["-o"], "xor.chip xor.pla"),
    "export xor.chip --format c": (["-o"], "xor.chip"),
    f"{EVOLVE} --validate v.pla --test t.pla --overwrite -o a.chip": (
        ["-o", "--log", "--state"],
        "xor.pla v.pla t.pla",
    ),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_an_output_is_never_an_input(chips, tmp_path, command):
    for copy, original in [("b.chip", "xor.chip"), ("t.pla", "xor.pla"), ("v.pla", "xor.pla")]:
        (tmp_path / copy).write_bytes((tmp_path / original).read_bytes())
    options, inputs = COMMANDS[command]
    for name in inputs.split():
        (tmp_path / f"{name}.link").symlink_to(name)
    before = contents(tmp_path)
    for option in options:
        for name in inputs.split():
            for spelling in [name, f"{name}.link"]:
                assert "overwrite an input" in chips(f"{command} {option} {spelling}", status=2)
    assert contents(tmp_path) == before


def test_two_outputs_are_two_files(chips):
    assert "would both write" in chips(f"{EVOLVE} -o a.chip --log a.chip.state", status=2)


def test_evolve_keeps_an_earlier_search_unless_told(chips, tmp_path):
    chips(f"{EVOLVE} --generations 9 -o a.chip")
    before = contents(tmp_path)
    assert "a.chip.state holds an earlier search" in chips(f"{EVOLVE} -o a.chip", status=2)
    assert "xor.chip exists" in chips(f"{EVOLVE} -o xor.chip", status=2)
    assert contents(tmp_path) == before
    chips(f"{EVOLVE} --generations 2 -o a.chip --overwrite")
    assert len((tmp_path / "a.chip.log").read_text().splitlines()) == 2


def test_saving_keeps_modes_and_links_and_leaves_read_only_files(chips, tmp_path):
    (tmp_path / "real.chip").touch(0o600)
    (tmp_path / "a.chip").symlink_to("real.chip")
    chips(f"{EVOLVE} --generations 1 -o a.chip")
    assert (tmp_path / "a.chip").is_symlink()
    assert (tmp_path / "real.chip").stat().st_mode & 0o777 == 0o600
    (tmp_path / "a.chip.state").chmod(0o444)
    before = contents(tmp_path)
    assert "cannot write a.chip.state" in chips(f"{EVOLVE} -o a.chip --resume", status=2)
    assert contents(tmp_path) == before


def test_resume_after_a_kill_leaves_a_whole_log(build, chips, tmp_path):
    chips(f"{EVOLVE} --generations 5 -o a.chip")
    log = tmp_path / "a.chip.log"
    command = [build / "gpuguard", "chips", *f"{EVOLVE} -o a.chip --resume --seconds 200".split()]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        while log.stat().st_size < 4096 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    log.write_bytes(log.read_bytes() + b'{"schema":1,"gener')
    chips(f"{EVOLVE} --generations 12 -o a.chip --resume")
    chips(f"{EVOLVE} --generations 12 -o b.chip")
    assert log.read_bytes() == (tmp_path / "b.chip.log").read_bytes()


@pytest.fixture
def cities(chips, tmp_path):
    rows = "Zürich,1,oui\nBern,2,non\nZürich,2,oui\nBern,1,non\n" * 3
    (tmp_path / "train.csv").write_text("città,n,y\n" + rows)
    chips("evolve --backend cpu --data train.csv --generations 5 -o c.chip")


def test_letter_case_and_normal_form_make_no_new_category(cities, gpuguard, tmp_path):
    names = ["ZÜRICH", unicodedata.normalize("NFD", "Zürich"), "bern."]
    (tmp_path / "new.csv").write_text("CITTÀ,n\n" + "".join(f"{name},1\n" for name in names))
    done = gpuguard("chips", "predict", "c.chip", "--data", "new.csv")
    assert (done.stdout.split(), done.stderr) == (["oui", "oui", "non"], "")


def test_predict_says_which_column_has_unseen_categories(cities, gpuguard, tmp_path):
    (tmp_path / "new.csv").write_text("città,n\nParis,1\nZürich,1\nParis,2\n,2\n")
    done = gpuguard("chips", "predict", "c.chip", "--data", "new.csv", "--format", "json")
    assert "in column 'città', 2 of 4 rows" in done.stderr
    assert json.loads(done.stdout)["unseen"] == [{"column": "città", "rows": 2, "example": "Paris"}]


def old_chip(tmp_path, first, second):
    (tmp_path / "old.chip").write_bytes(
        b"CHIP v0\nFEATURES n=2\nGATES m=0\nOUTPUT = f1\nENCODING v1\n"
        b'LABEL "y" "no" "yes"\nf0 = "c" IS "%s"\nf1 = "c" IS "%s"\n' % (first, second)
    )


def test_an_older_chip_still_tells_its_spellings_apart(chips, tmp_path):
    old_chip(tmp_path, "É".encode(), "é".encode())
    (tmp_path / "new.csv").write_text("c,d\nÉ,1\né,1\n")
    assert chips("predict old.chip --data new.csv") == "no\nyes\n"


def test_an_older_chip_with_windows_bytes_still_finds_them(chips, tmp_path):
    old_chip(tmp_path, b"Bern", b"Z\xfcrich")
    (tmp_path / "new.csv").write_bytes(b"c,d\nBern,1\nZ\xfcrich,1\n")
    assert chips("predict old.chip --data new.csv --encoding windows-1252") == "no\nyes\n"


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [("windows-1252", "new.csv:1: byte 0xE0 is not UTF-8"), ("utf-16", "UTF-16")],
)
def test_other_encodings_are_refused_until_named(cities, chips, tmp_path, encoding, cause):
    (tmp_path / "new.csv").write_text("Città,n\nZürich,1\nBern,1\n", encoding)
    message = chips("predict c.chip --data new.csv", status=2)
    assert cause in message and "--encoding" in message
    assert chips(f"predict c.chip --data new.csv --encoding {encoding}") == "oui\nnon\n"
    assert "unknown encoding" in chips("predict c.chip --data new.csv --encoding x", status=2)


@pytest.mark.parametrize("words", ["c --name int", "c --name __asm", "verilog --name wire"])
def test_an_export_is_not_named_like_a_keyword(chips, words):
    assert "is reserved in" in chips(f"export xor.chip --format {words}", status=2)


@pytest.mark.parametrize(
    ("command", "victims"),
    [
        ("eval xor.chip --data xor.pla -o", "chip state"),
        ("predict xor.chip --data xor.pla -o", "chip state"),
        ("export xor.chip --format c -o", "chip state"),
        ("vote xor.chip xor.chip --overwrite -o", "state"),
        (f"{EVOLVE} --overwrite -o", "state"),
        (f"{EVOLVE} --overwrite -o a.chip --state", "chip"),
        (f"{EVOLVE} -o a.chip --log", "chip state"),
    ],
)
def test_no_other_kind_of_output_replaces_a_chip_or_a_search(chips, tmp_path, command, victims):
    (tmp_path / "edited").write_text("\ufeff# mine\r\n\r\nchip v0\r\nfeatures n=2\r\n")
    files = {"chip": ["plants.chip", "edited"], "state": ["loans-v1.state", "plants-v2.state"]}
    before = contents(tmp_path)
    for kind in victims.split():
        for name in files[kind]:
            assert f"{name} holds a" in chips(f"{command} {name}", status=2)
    assert contents(tmp_path) == before


def test_an_export_replaces_an_earlier_one(chips, tmp_path):
    for kind in ["rules", "blif", "dot", "verilog", "c", "rules"]:
        chips(f"export loans.chip --format {kind} -o out")
        assert (tmp_path / "out").read_text() == chips(f"export loans.chip --format {kind}")


def test_vote_keeps_an_earlier_chip_unless_told(chips, tmp_path):
    before = contents(tmp_path)
    assert "loans.chip exists" in chips("vote xor.chip xor.chip -o loans.chip", status=2)
    assert contents(tmp_path) == before
    chips("vote xor.chip xor.chip -o loans.chip --overwrite")
    assert (tmp_path / "loans.chip").read_text() == chips("vote xor.chip xor.chip")


@pytest.mark.parametrize("option", ["--population=2", "--no-tallies"])
@pytest.mark.parametrize("method", ["auto", "circuit"])
def test_an_option_that_rules_ignore_gets_a_warning(gpuguard, method, option):
    words = f"evolve -q --backend cpu --data loans.csv -o a.chip --generations 1 --method {method}"
    done = gpuguard("chips", *words.split(), option)
    assert done.returncode == 0
    assert (f"{option.split('=')[0]} has no effect" in done.stderr) == (method == "auto")


def test_predict_counts_the_rows_with_no_value(gpuguard, tmp_path):
    (tmp_path / "new.csv").write_text("income,debt,home,note\n1,,,a\n,,,-\n,,own,b\nNA,?,,c\n")
    done = gpuguard("chips", "predict", "loans.chip", "--data", "new.csv")
    assert done.stdout.split() == ["refused", "refused", "approved", "refused"]
    assert "2 of 4 rows have no value" in done.stderr
