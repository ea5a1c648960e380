"""Each export, run or proved by an outside tool against a truth table that is worked out here."""

import random

import pytest

FEATURES = 7
ROWS = [[row >> f & 1 for f in range(FEATURES)] for row in range(1 << FEATURES)]


def random_gates(rng):
    gates = []
    for count in range(FEATURES, FEATURES + 14):
        kind = rng.choice(["AND", "OR", "NOT", "THRESH", "THRESH", "THRESH"])
        width = {"NOT": 1, "THRESH": rng.randrange(16)}.get(kind, rng.randrange(4))
        k = rng.choice([0, width + 1, *[width // 2, width // 2 + 1] * 4])
        gates.append((kind, k, rng.choices(range(count), k=width)))
    # The output reads every gate, so that none is left out.
    return [*gates, ("THRESH", (FEATURES + 14) // 2, list(range(FEATURES + 14)))]


def run(gates, row):
    values = list(row)
    for kind, k, inputs in gates:
        ones = sum(values[i] for i in inputs)
        values.append(
            {"AND": ones == len(inputs), "OR": ones > 0, "NOT": ones == 0, "THRESH": ones >= k}[
                kind
            ]
        )
    return int(values[-1])


@pytest.fixture(params=range(5))
def truth(request, tmp_path):
    """Writes a.chip, and returns its output for each of ROWS. The first has no gates."""
    gates = random_gates(random.Random(request.param)) if request.param else []
    names = [f"f{f}" for f in range(FEATURES)] + [f"g{g}" for g in range(len(gates))]
    lines = ["CHIP v0", f"FEATURES n={FEATURES}", f"GATES m={len(gates)}"]
    for g, (kind, k, inputs) in enumerate(gates):
        arguments = [str(k)] * (kind == "THRESH") + [names[i] for i in inputs]
        lines.append(f"g{g} = {kind}({','.join(arguments)})")
    (tmp_path / "a.chip").write_text("\n".join([*lines, f"OUTPUT = {names[-1]}"]))
    outputs = "".join(str(run(gates, row)) for row in ROWS)
    assert set(outputs) == {"0", "1"}
    return outputs


def abc_verdict(tool, tmp_path, outputs, export):
    rows = [
        f"{''.join(map(str, row))} 1\n"
        for row, out in zip(ROWS, outputs, strict=True)
        if out == "1"
    ]
    (tmp_path / "truth.pla").write_text(f".i {FEATURES}\n.o 1\n{''.join(rows)}.e\n")
    return tool("berkeley-abc", "-c", f"cec -n truth.pla {export}")


def test_abc_proves_blif_equivalent(chips, tool, tmp_path, truth):
    chips("export a.chip -o a.blif")
    assert "Networks are equivalent" in abc_verdict(tool, tmp_path, truth, "a.blif")
    one_row_wrong = str(1 - int(truth[0])) + truth[1:]
    assert "NOT EQUIVALENT" in abc_verdict(tool, tmp_path, one_row_wrong, "a.blif")


def test_the_cubes_that_abc_writes_are_read_as_the_whole_function(chips, tool, tmp_path):
    (tmp_path / "a.chip").write_text(
        "CHIP v0\nFEATURES n=6\nGATES m=3\ng0 = NOT(f0)\ng1 = AND(g0,f1)\n"
        "g2 = THRESH(2,g1,f2,f3,f5)\nOUTPUT = g2\n"
    )
    chips("export a.chip -o a.blif")
    tool("berkeley-abc", "-c", "read a.blif; collapse; write_pla a.pla")
    (result,) = chips("eval a.chip --data a.pla --backend cpu --format json")["results"]
    assert (result["train_correct"], result["train_total"]) == (64, 64)


def test_c_computes_the_truth_table(chips, tool, tmp_path, truth):
    main = f"""#include <stdio.h>
    int main(void) {{
      for (int row = 0; row < {len(ROWS)}; row++) {{
        unsigned char f[{FEATURES}];
        for (int i = 0; i < {FEATURES}; i++) f[i] = row >> i & 1;
        printf("%d", mine(f));
      }}
    }}"""
    (tmp_path / "a.c").write_text(chips("export a.chip --format c --name mine") + main)
    tool("cc", "-Wall", "-Wextra", "-Werror", "a.c")
    assert tool(tmp_path / "a.out") == truth


def test_verilog_computes_the_truth_table(chips, tool, tmp_path, truth):
    bench = f"""module bench;
      integer row;
      wire out;
      chip under_test(row[{FEATURES - 1}:0], out);
      initial for (row = 0; row < {len(ROWS)}; row = row + 1) #1 $write("%b", out);
    endmodule"""
    (tmp_path / "a.v").write_text(chips("export a.chip --format verilog") + bench)
    tool("iverilog", "-o", "a.vvp", "a.v")
    assert tool("vvp", "a.vvp") == truth


def test_column_names_stay_text(chips, tool, tmp_path):
    chip = (tmp_path / "loans.chip").read_text().replace('"debt"', r'"<b>&lt;\"]; */\x0a#error\\"')
    (tmp_path / "a.chip").write_text(chip)
    chips("export a.chip -o a.c")
    tool("cc", "-Wall", "-Werror", "-c", "a.c")
    chips("export a.chip -o a.dot")
    picture = tool("dot", "-Tsvg", "a.dot")
    assert picture.count('class="node"') == 9 and picture.count('class="edge"') == 8
    assert r"&lt;b&gt;&amp;lt;&quot;]; */ #error\ &gt;= 0.5" in picture


@pytest.fixture
def scored(chips, tmp_path):
    """Writes a.chip with five classes, and returns its class for each of ROWS."""
    rng = random.Random(0)
    weights = [[rng.randint(-6, 6) for _ in range(FEATURES + 2)] for _ in range(5)]
    for own in weights:
        own[-1] -= sum(own) // 2
    names = [f"*f{f}" for f in range(FEATURES)] + ["*g0", ""]
    lines = [f"CHIP v1\nFEATURES n={FEATURES}\nGATES m=1\ng0 = OR(f0,f1)\nSCORES k=5"]
    for c, own in enumerate(weights):
        lines.append(f"s{c} = " + "".join(f"{w:+}{n}" for w, n in zip(own, names, strict=True)))
    (tmp_path / "a.chip").write_text("\n".join(lines))

    def classify(row):
        values = [*row, row[0] | row[1], 1]
        scores = [sum(w * v for w, v in zip(own, values, strict=True)) for own in weights]
        return scores.index(max(scores))

    classes = [classify(row) for row in ROWS]
    assert len(set(classes)) > 3
    return classes


def test_abc_proves_a_blif_of_many_classes_equivalent(chips, tool, tmp_path, scored):
    chips("export a.chip -o a.blif")
    rows = "".join(
        f"{''.join(map(str, row))} {f'{c:03b}'[::-1]}\n"
        for row, c in zip(ROWS, scored, strict=True)
    )
    (tmp_path / "truth.pla").write_text(f".i {FEATURES}\n.o 3\n{rows}.e\n")
    assert "are equivalent" in tool("berkeley-abc", "-c", "cec -n truth.pla a.blif")


def test_a_picture_of_many_classes_has_a_node_for_each(chips, tool, tmp_path, scored):
    chips("export a.chip -o a.dot")
    assert tool("dot", "-Tsvg", "a.dot").count('class="node"') == FEATURES + 1 + 5 + 1


def test_raw_c_reads_words_as_predict_does(chips, tool, tmp_path):
    spellings = {
        "St. G.": ["St. G.", "St. G", "st. g", " St. G.\t"],
        "Bern": ["Bern", "BERN "],
        "bern.": ["bern.", "Bern."],
        "москва": ["Москва", "МОСКВА."],
        "Straße": ["STRASSE", "straße."],
        "gone": ["", " ", "NA", "na", " N/A ", "?", "null", "#DIV/0!"],
        "other": ["St. G..", "St.", "NA.", "Berne", "Be rn"],
    }
    tests = [f'IS "{name}"' for name in list(spellings)[:5]] + ["MISSING"]
    lines = ["CHIP v1\nFEATURES n=6\nGATES m=0\nSCORES k=7"]
    lines += [f"s{f} = 2*f{f}" for f in range(6)] + ["s6 = 1\nENCODING v2"]
    lines.append('LABEL "y" ' + " ".join(f'"{c}"' for c in range(7)))
    lines += [f'f{f} = "city" {test}' for f, test in enumerate(tests)]
    (tmp_path / "a.chip").write_text("\n".join(lines))
    words = [word for group in spellings.values() for word in group]
    right = [str(c) for c, group in enumerate(spellings.values()) for _ in group]
    (tmp_path / "new.csv").write_text("city,n\n" + "".join(f"{word},1\n" for word in words))
    calls = "".join(f'printf("%d ", chip(&(struct chip_row){{"{word}"}}));' for word in words)
    calls += "return chip(&(struct chip_row){0}) != 5;"
    main = f"#include <stdio.h>\nint main(void) {{ {calls} }}"
    (tmp_path / "a.c").write_text(chips("export a.chip --format c --raw") + main)
    tool("cc", "-Wall", "-Wextra", "-Werror", "a.c")
    assert tool(tmp_path / "a.out").split() == right
    assert chips("predict a.chip --data new.csv").split() == right
