"""Statements that were timed behind a busy GPU. Those that blocked must be found, and no other."""

import runpy
from pathlib import Path

HERE = Path(__file__).parent
MEASURE = runpy.run_path(str(HERE / "measured/measure.py"))
TABLES = (HERE.parent / "run/gpu/statements/blocking-calls.tsv", HERE / "measured/statements.tsv")
# The statement stands on the last line.
STEP_LOOPS = {
    ".py": "for step in range(1000):\n    out = v * 2\n    %s\n",
    ".cu": "int main() { prepare(); for (int step = 0; step < 1000; step++) { occupy();\n%s }}\n",
}

KNOWN_MISTAKES = {
    # These wait only above a size, which real source seldom shows.
    "torch.isin(torch.arange(4096, device=dev), torch.arange(2048, device=dev))",
    "torch.isin(v, w)",
    "torch.isin(idx, torch.arange(64, device=dev))",
    "torch.isin(v, torch.arange(2048, device=dev), assume_unique=True)",
    "cudaMemcpyAsync(device, pageable, large, cudaMemcpyHostToDevice, stream);",
    # It waits for vectors, which the analysis does not tell from iterators and pointers.
    "w = v;",
    # These allocate, which with CUDA 13 no longer waits. The source does not show the version.
    "thrust::sort(thrust::cuda::par_nosync.on(stream), w.begin(), w.end());",
    "thrust::inclusive_scan(thrust::cuda::par_nosync.on(stream), v.begin(), v.end(), w.begin());",
    "thrust::exclusive_scan(thrust::cuda::par_nosync, v.begin(), v.end(), w.begin());",
    "thrust::inclusive_scan_by_key(thrust::cuda::par_nosync, v.begin(), v.end(), v.begin(), "
    "w.begin());",
    "thrust::merge(thrust::cuda::par_nosync, v.begin(), v.end(), v.begin(), v.end(), "
    "twice.begin());",
    "thrust::adjacent_difference(thrust::cuda::par_nosync, v.begin(), v.end(), w.begin());",
}


def test_statements_are_found_if_they_block(check, tmp_path):
    rows = [row for table in TABLES for row in MEASURE["read_table"](table)]
    for number, row in enumerate(rows):
        prelude = MEASURE["prelude_of"](row["library"])
        program = MEASURE["text_of"](prelude) + STEP_LOOPS[prelude.suffix] % row["statement"]
        name = f"case{number}{prelude.suffix}"
        (tmp_path / name).write_text(program)
        row["place"] = (name, program.count("\n"))

    # Work on the default stream is reported for what it holds up on the device, not on the host.
    stalls = [f for f in check() if f["severity"] != "note" and f["rule"] != "default-stream"]
    found = {(f["path"], f["line"]) for f in stalls}
    assert found <= {row["place"] for row in rows}
    wrong = {r["statement"] for r in rows if (r["place"] in found) != (r["blocks"] == "yes")}
    assert wrong == KNOWN_MISTAKES
