"""Ordinary tables, from evolve to predict and the exports that take their values."""

import json
import math
import random
import re
import struct
import unicodedata

import pytest

EVOLVE = "evolve --backend cpu --data train.csv"
HEADER = 'Size (cm),int,größe,"a ""b""",kind'
COLOURS = ["red", "Grün", 'b"l\\ue??/', "grey"]


def draw_row(rng, classes):
    size, count, colour = rng.uniform(-3, 3), rng.randrange(9), rng.choice([*COLOURS, None])
    if rng.random() < 0.1:
        size = None
    kind = (size is None or size > 1.25) + 2 * (colour in ("Grün", None)) + (count > 6)
    return [size, count, colour, rng.random(), f"k{min(kind, classes - 1)}"]


def write(path, rows):
    def cell(value):
        return "" if value is None else '"' + str(value).replace('"', '""') + '"'

    path.write_text("\n".join([HEADER, *(",".join(map(cell, row)) for row in rows)]))


@pytest.fixture(params=[2, 5])
def rows(request, tmp_path):
    """Writes train.csv and new.csv, with two classes or five, and returns the new rows."""
    rng = random.Random(request.param)
    train, new = ([draw_row(rng, request.param) for _ in range(n)] for n in (600, 200))
    write(tmp_path / "train.csv", train)
    write(tmp_path / "new.csv", new)
    return new


@pytest.fixture
def predicted(chips, rows):
    """Evolves a.chip, and returns the place of its class for each new row."""
    chips(f"{EVOLVE} -o a.chip")
    return [int(name[1:]) for name in chips("predict a.chip --data new.csv").split()]


def test_evolve_eval_and_predict_agree(chips, rows, tmp_path):
    result = chips(f"{EVOLVE} --test new.csv -o a.chip --format json")
    assert (result["method"], result["train_total"]) == ("rules", 600)
    assert result["stopped"] and 110 < result["validate_total"] <= 120
    (again,) = chips("eval a.chip --data train.csv --test new.csv --format json")["results"]
    assert again == {field: result[field] for field in again}
    classes = chips("predict a.chip --data new.csv").split()
    right = sum(name == row[-1] for name, row in zip(classes, rows, strict=True))
    assert right == result["test_correct"] >= 192
    version = 0 if result["classes"] == 2 else 1
    assert (tmp_path / "a.chip").read_text().startswith(f"CHIP v{version}\n")


def test_test_rows_never_guide_the_search(chips, rows, tmp_path):
    chips(f"{EVOLVE} -o a.chip --threads 1")
    chips(f"{EVOLVE} -o b.chip --threads 3 --test new.csv")
    assert (tmp_path / "a.chip").read_text() == (tmp_path / "b.chip").read_text()


@pytest.mark.parametrize("method", ["rules", "circuit"])
def test_a_threshold_is_learned_between_the_quantiles(chips, tmp_path, method):
    lines = "".join(f"{n},{n * 7 % 11},{'high' if n >= 37 else 'low'}\n" for n in range(60))
    (tmp_path / "train.csv").write_text("size,noise,kind\n" + lines * 4)
    chips(f"{EVOLVE} --method {method} --population 4 -o a.chip")
    assert (tmp_path / "a.chip").read_text().split("ENCODING v1\n")[1].splitlines() == [
        'LABEL "kind" "high" "low"',
        'f0 = "size" >= 37',
    ]
    (tmp_path / "new.csv").write_text("size\n36\n37\n")
    assert chips("predict a.chip --data new.csv") == "low\nhigh\n"


@pytest.mark.parametrize("method", ["rules", "circuit"])
def test_noise_stops_the_search_unless_its_length_is_given(chips, tmp_path, method):
    rng = random.Random(0)
    lines = "".join(f"{rng.random()},{rng.random()},{rng.randrange(2)}\n" for _ in range(200))
    (tmp_path / "train.csv").write_text("a,b,y\n" + lines)
    words = f"{EVOLVE} --method {method} --population 2 --gates 999 -o a.chip --overwrite"
    result = chips(f"{words} --format json")
    assert result["stopped"] == "patience" and result["generations"] < 1000
    assert chips(f"{words} --generations 70 --format json")["generations"] == 70
    assert chips(f"{words} --generations 5 --holdout 0 --format json")["validate_total"] == 0


def test_a_truth_table_is_learned_whole(chips, tmp_path):
    lines = [f"{','.join(f'{n:06b}')},{(n ^ n >> 1 ^ n >> 3) & 1}\n" for n in range(64)]
    (tmp_path / "train.csv").write_text("a,b,c,d,e,f,y\n" + "".join(lines))
    result = chips(f"{EVOLVE} --generations 30 --population 16 -o a.chip --format json")
    assert (result["method"], result["train_correct"]) == ("circuit", 64)
    assert "FEATURES n=6\n" in (tmp_path / "a.chip").read_text()


def scores_by_rules(text, row):
    """Reads the rules as a person would, and returns each class's points and the mark."""
    names = dict(zip(['"Size (cm)"', "int", '"größe"', r'"a \"b\""'], row, strict=False))

    def holds(test):
        name, relation, other = re.fullmatch(r"(.*?) (>=|<|is not|is) (.*)", test).groups()
        value = names[name]
        if relation in (">=", "<"):
            return (value is not None and value >= float(other)) == (relation == ">=")
        return (value == (None if other == "missing" else json.loads(other))) == (relation == "is")

    mark = re.search(r"add up to (-?\d+) or more", text)
    scores = [int(mark[1]) - 1, 0] if mark else []
    for line in text.splitlines():
        if start := re.search(r"starts with (-?\d+)", line):
            scores.append(int(start[1]))
        elif rule := re.fullmatch(r" +([-+]\d+) if (.*)", line):
            scores[-1] += int(rule[1]) * all(map(holds, rule[2].split(" and ")))
    return scores


def class_by_rules(text, row):
    scores = scores_by_rules(text, row)
    return scores.index(max(scores))


def test_the_rules_say_what_the_chip_does(chips, rows, predicted):
    text = chips("export a.chip --format rules")
    assert [class_by_rules(text, row) for row in rows] == predicted


def test_the_rules_of_a_circuit(chips):
    assert chips("export loans.chip --format rules").splitlines()[0] == (
        'outcome is "approved", and not "refused", if home is "own" or '
        "(income >= 47000 and debt < 0.5 and income is not missing)"
    )


def test_a_vote_joins_chips_with_other_thresholds(chips, rows):
    for seed in range(3):
        chips(f"{EVOLVE} --seed {seed} --bins {5 + seed} --generations 12 -o {seed}.chip")
    chips("vote 0.chip 1.chip 2.chip -o all.chip")
    texts = [chips(f"export {seed}.chip --format rules") for seed in range(3)]
    for row, name in zip(rows, chips("predict all.chip --data new.csv").split(), strict=True):
        scores = [sum(each) for each in zip(*(scores_by_rules(t, row) for t in texts), strict=True)]
        ayes = sum(class_by_rules(text, row) for text in texts)
        assert int(name[1:]) == (ayes > 1 if len(scores) == 2 else scores.index(max(scores)))
    assert "other classes" in chips("vote 0.chip loans.chip", status=2)


def by_identifier(row):
    return dict(zip(["size_cm", "C_int", "gr_e", "a_b"], row, strict=False))


def test_raw_c_needs_no_encoder(chips, tool, rows, predicted, tmp_path):
    code = chips("export a.chip --format c --raw --name plant")
    fields = re.findall(r"^  (?:double |const char \*)(\w+);", code, re.MULTILINE)

    def literal(field, row):
        value = by_identifier(row)[re.sub(r"^C\d+", "C", field)]
        if value is None:
            return "0" if field == "gr_e" else "NAN"
        if value in ("Grün", "red"):
            value = [value, value.upper(), unicodedata.normalize("NFD", value)][row[1] % 3]
        return json.dumps(value, ensure_ascii=False).replace("?", r"\?")

    table = ",\n".join("{" + ",".join(literal(f, row) for f in fields) + "}" for row in rows)
    main = f"""#include <math.h>
    #include <stdio.h>
    static const struct plant_row ROWS[] = {{{table}}};
    int main(void) {{
      for (int i = 0; i < {len(rows)}; i++) puts(plant_classes[plant(&ROWS[i])]);
    }}"""
    (tmp_path / "a.c").write_text(code + main)
    tool("cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "a.c")
    assert tool(tmp_path / "a.out").split() == [f"k{c}" for c in predicted]


def test_raw_verilog_needs_no_encoder(chips, tool, rows, predicted, tmp_path):
    code = chips("export a.chip --format verilog --raw")
    ports = re.findall(r"^  input (\[\d+:0\]) in_(\w+);", code, re.MULTILINE)
    codes = {json.loads(word): n for n, word in re.findall(r"//   (\d+) is (.*)", code)}

    def literal(port, row):
        value = by_identifier(row)[re.sub(r"^C\d+", "C", port)]
        if port == "gr_e":
            return codes.get(value, 0)
        return "64'h" + struct.pack(">d", math.nan if value is None else value).hex()

    steps = "".join(
        "".join(f"{port} = {literal(port, row)}; " for _, port in ports)
        + '#1 $display("%0d", out);\n'
        for row in rows
    )
    bench = f"""module bench;
      {"".join(f"reg {width} {port}; " for width, port in ports)}
      wire {"[2:0]" if max(predicted) > 1 else ""} out;
      chip under_test({", ".join(port for _, port in ports)}, out);
      initial begin {steps} end
    endmodule"""
    (tmp_path / "a.v").write_text(code + bench)
    tool("iverilog", "-o", "a.vvp", "a.v")
    assert [int(line) for line in tool("vvp", "a.vvp").split()] == predicted


def test_a_class_of_one_row_gets_a_warning(gpuguard, tmp_path):
    (tmp_path / "train.csv").write_text(
        (tmp_path / "loans.csv").read_text() + "1,0.5,own,aproved\n"
    )
    done = gpuguard("chips", *f"{EVOLVE} -o a.chip --quiet".split())
    assert done.returncode == 0 and "only one row has the class 'aproved'" in done.stderr


def test_the_saved_rules_still_resume_to_the_same_chip(chips, tmp_path):
    words = "evolve --data plants.csv --seed 7 --holdout 20 --generations 9 -o a.chip"
    assert "limit of gates" in chips(f"{words} --state plants-v2.state --resume --bins 3", status=2)
    chips(f"{words} --state plants-v2.state --resume")
    assert (tmp_path / "a.chip").read_text() == (tmp_path / "plants.chip").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("evolve --data plants.csv --method circuit -o a", "tells two classes apart, not 3"),
        ("evolve --data plants.csv --gates 9 -o a", "at least 15 gates"),
        ("evolve --data plants.csv --label height -o a", "too many to be classes"),
        ("evolve --data plants.csv --holdout 95 -o a", "--holdout must be from 0 to 90"),
        ("eval plants.chip --data plants.csv --label leaf", "missing label"),
        ("export xor.chip --format c --raw", "has no encoding"),
        ("vote plants.chip loans.chip -o plants.chip", "overwrite an input"),
    ],
)
def test_mistakes_name_their_cause(chips, words, cause):
    assert cause in chips(words, status=2)


@pytest.mark.parametrize(
    "label, method",
    [
        (lambda bits, noise: sum(bits[:4]) % 2, "circuit"),
        (lambda bits, noise: int(sum(i * bit for i, bit in enumerate(bits)) + noise > 95), "rules"),
    ],
)
def test_a_trial_picks_the_method_for_columns_of_bits(chips, tmp_path, label, method):
    rng = random.Random(0)
    width = 8 if method == "circuit" else 20
    rows = [[rng.randrange(2) for _ in range(width)] for _ in range(600)]
    lines = [[f"c{i}" for i in range(width)] + ["y"]]
    lines += [[*bits, label(bits, rng.gauss(0, 8))] for bits in rows]
    (tmp_path / "train.csv").write_text("\n".join(",".join(map(str, line)) for line in lines))
    result = chips(f"{EVOLVE} -o a.chip --format json")
    assert result["method"] == method
    assert result["validate_correct"] >= 0.8 * result["validate_total"]
