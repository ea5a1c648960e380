"""No hint tells the user to remove a wait that something depends on."""

import pytest

PYTHON = """import torch

side = torch.cuda.Stream()
pinned = torch.empty(8, pin_memory=True)
for step in range(1000):
    x = torch.rand(8, device="cuda")
"""
CUDA = """#include <cuda_runtime.h>
void train(float *data, float *managed, cudaStream_t first, cudaStream_t second) {
  float *host;
  cudaMallocHost(&host, 64);
  for (int step = 0; step < 1000; step++) {
    %s
  }
}
"""
DOWN = 'y = x.to("cpu", non_blocking=True)'
WAIT = "torch.cuda.synchronize()"
NEEDED = {
    "before a read": [DOWN, WAIT, "print(y)"],
    "before it is handed over": [DOWN, WAIT, "publish(y)"],
    "of a readback": [DOWN, "n = x.sum().item()", "print(y)"],
    "of an unused readback": [DOWN, "x.cpu()", "print(y)"],
    "of an upload": [DOWN, 'z = torch.tensor([1, 2], device="cuda")', "print(y)"],
    "before a source is written again": [
        "pinned[0] = step",
        'z = pinned.to("cuda", non_blocking=True)',
        WAIT,
    ],
    "of an upload on a side stream": [
        "with torch.cuda.stream(side):",
        '    z = torch.ones(8).to("cuda")',
        "x = z + 1",
    ],
    "between streams": ["with torch.cuda.stream(side):", "    z = x * 2", WAIT, "x = z + 1"],
}
NEEDED_IN_CUDA = {
    "before a read": "cudaMemcpyAsync(host, data, 64, cudaMemcpyDeviceToHost, first);"
    "cudaStreamSynchronize(first); total += host[0];",
    "managed memory": "add<<<1, 1, 0, first>>>(managed); cudaDeviceSynchronize(); n += managed[0];",
    "between streams": "add<<<1, 1, 0, first>>>(data); cudaDeviceSynchronize();"
    "add<<<1, 1, 0, second>>>(data);",
}


def hints(check, path, statements):
    is_python = path.suffix == ".py"
    path.write_text(
        PYTHON + "".join(f"    {s}\n" for s in statements) if is_python else CUDA % statements
    )
    return [found["hint"] for found in check() if found["severity"] != "note"]


@pytest.mark.parametrize(
    ("name", "statements"),
    [*(("a.py", s) for s in NEEDED.values()), *(("a.cu", s) for s in NEEDED_IN_CUDA.values())],
    ids=[*NEEDED, *(f"{name}, in CUDA" for name in NEEDED_IN_CUDA)],
)
def test_a_needed_wait_is_said_to_be(check, tmp_path, name, statements):
    (hint,) = hints(check, tmp_path / name, statements)
    assert "needed" in hint and "event" in hint.lower()
    assert "remove" not in hint and "delete" not in hint


HELPERS = """import torch

def fetch(x):
    return x.to("cpu", non_blocking=True)

def show(y):
    torch.cuda.synchronize()
    print(y)
"""


@pytest.mark.parametrize("statements", [["y = fetch(x)", WAIT, "print(y)"], [DOWN, "show(y)"]])
def test_a_wait_is_needed_across_functions(check, tmp_path, statements):
    (tmp_path / "helpers.py").write_text(HELPERS)
    (hint,) = hints(check, tmp_path / "a.py", ["from helpers import fetch, show", *statements])
    assert hint.startswith("this wait is needed")


def test_of_several_waits_only_the_last_explicit_one_is_needed(check, tmp_path):
    found = hints(check, tmp_path / "a.py", [DOWN, WAIT, WAIT, "n = x.sum().item()", "print(y)"])
    assert ["is needed" in hint for hint in found] == [False, True, False]


def test_a_wait_that_orders_nothing_is_not(check, tmp_path):
    ordered = ["with torch.cuda.stream(side):", "    z = x * 2", "main.wait_stream(side)", WAIT]
    for statements in ([WAIT], [*ordered, "x = z + 1"]):
        (hint,) = hints(check, tmp_path / "a.py", statements)
        assert "is needed" not in hint
