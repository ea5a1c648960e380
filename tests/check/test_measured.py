"""Statements that were timed behind a busy GPU. Those that blocked must be found, and no other."""

import csv
from pathlib import Path

HERE = Path(__file__).parent
SHARED_WITH_RUN = HERE.parent / "run/gpu/statements"

KNOWN_MISTAKES = {
    # It waits only above a size that the source does not show.
    "torch.isin(torch.arange(4096, device=dev), torch.arange(2048, device=dev))",
    # Only an index of booleans makes it wait.
    "cp.ix_(mask)",
    # These were timed with nothing to wait for: an empty cache, and an idle stream.
    "torch.cuda.empty_cache()",
    "side.synchronize()",
}


def test_statements_are_found_if_they_block(check, tmp_path):
    rows = []
    for table in (SHARED_WITH_RUN / "blocking-calls.tsv", HERE / "measured/statements.tsv"):
        with table.open() as lines:
            rows += csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    for number, row in enumerate(rows):
        name = f"prelude_{row['library']}.py"
        prelude = next(
            p for p in (SHARED_WITH_RUN / name, HERE / "measured" / name) if p.exists()
        ).read_text()
        program = f"{prelude}\nfor step in range(1000):\n    out = v * 2\n    {row['statement']}\n"
        (tmp_path / f"case{number}.py").write_text(program)
        row["place"] = (f"case{number}.py", program.count("\n"))

    found = {(f["path"], f["line"]) for f in check() if f["severity"] != "note"}
    assert found <= {row["place"] for row in rows}
    wrong = {r["statement"] for r in rows if (r["place"] in found) != (r["blocks"] == "yes")}
    assert wrong == KNOWN_MISTAKES
