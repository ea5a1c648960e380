"""CSV as spreadsheets save it gives the same result as a clean file."""

import re

import pytest


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def row_names(heading):
    def change(text):
        header, *rows = text.splitlines()
        return heading + header + "".join(f'\n"{i}",{row}' for i, row in enumerate(rows, 1))

    return change


SAVED_AS = {
    "R's write.csv": row_names('"",'),
    "R's write.table": row_names(""),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "no last newline": str.rstrip,
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"0\.(\d+)", r'"0,\1"', text),
    "sep line": lambda text: "sep=|\n" + text.replace(",", "|"),
    "all quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "spaces": each_line(lambda line: line.replace(",", " , ")),
    "empty rows": lambda text: text.replace("\n", "\n,,,\n\n"),
    "empty columns": each_line(lambda line: f",{line},,"),
    "title": lambda text: "Loans,,,\nSecond quarter,,,\n" + text,
    "title with commas": lambda text: "Loans, all branches, draft\n\n" + text,
    "scientific": lambda text: text.replace("52000", "5.2E+04"),
    "currency": lambda text: re.sub(r"(\d\d)000,", r'"$\1,000.00",', text),
    "thousands points": lambda text: (
        text.replace(",", ";").replace(".", ",").replace("000;", ".000 €;")
    ),
    "percent": lambda text: text.replace("0.25", "25%").replace("0.125", "12.5 %"),
    "N/A": lambda text: text.replace("\n,", "\n#N/A,"),
}
READ_ALIKE = {
    **SAVED_AS,
    "upper case": str.upper,
    "columns reversed": each_line(lambda line: ",".join(reversed(line.split(",")))),
}


def save(tmp_path, change):
    text = (tmp_path / "loans.csv").read_text()
    assert change(text) != text
    (tmp_path / "saved.csv").write_bytes(change(text).encode())


@pytest.mark.parametrize("form", SAVED_AS)
def test_evolves_the_same_chip(chips, tmp_path, form):
    save(tmp_path, SAVED_AS[form])
    for name in ["loans", "saved"]:
        chips(f"evolve --backend cpu --generations 5 --data {name}.csv -o {name}.out")
    assert (tmp_path / "saved.out").read_text() == (tmp_path / "loans.out").read_text()


@pytest.mark.parametrize("form", READ_ALIKE)
def test_predicts_the_same_classes(chips, tmp_path, form):
    labels = [line.split(",")[-1] for line in (tmp_path / "loans.csv").read_text().splitlines()[1:]]
    save(tmp_path, READ_ALIKE[form])
    assert chips("predict loans.chip --data saved.csv").split() == labels


@pytest.mark.parametrize("heading", ["X", "rownames", "Unnamed: 0"])
def test_row_names_under_a_stock_heading_are_not_data(chips, tmp_path, heading):
    rows = "".join(f"{n},{n % 3},{'high' if n > 20 else 'low'}\n" for n in range(1, 41))
    (tmp_path / "sorted.csv").write_text(f"{heading},size,kind\n{rows}")
    chips("evolve --backend cpu --data sorted.csv -o a.chip")
    assert heading not in (tmp_path / "a.chip").read_text().split("ENCODING")[1]


def test_an_option_settles_an_ambiguous_file(chips, tmp_path):
    (tmp_path / "a.csv").write_text("p,1.5,2\nq,2.5,3\np,0.5,4\n")
    words = "evolve --backend cpu --data a.csv -o a.chip --label #1 --format json"
    assert "--header yes or --header no" in chips(words, status=2)
    assert chips(f"{words} --header no")["train_total"] == 3
    (tmp_path / "b.csv").write_text("a,b;y\n1,5;p\n2,5;q\n")
    words = "evolve --backend cpu --data b.csv -o b.chip --format json"
    assert "pass --separator" in chips(words, status=2)
    assert chips(f"{words} --separator ;")["train_total"] == 2
