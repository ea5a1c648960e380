"""Streams and graphs, on a real GPU. A stream is held back by a kernel that spins."""

import gc
import os

import numpy as np
import pytest
from gpuguard.replay import ReplayBuffer

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("needs a GPU", allow_module_level=True)

COLUMNS = {"x": ((), "int64")}


def hold_back():
    torch.cuda._sleep(500_000_000)


def counting(count, **options):
    buffer = ReplayBuffer(count, COLUMNS, alpha=1, eps=0, **options)
    buffer.add(x=torch.arange(count, device="cuda"))
    buffer.sample(1)["x"].clone()  # loading a kernel could wait, and hide a missing order
    torch.cuda.synchronize()
    return buffer


def test_calls_run_on_the_current_stream_and_do_not_wait():
    buffer, stream = counting(64), torch.cuda.Stream()
    rows, errors = torch.arange(64, 128, device="cuda"), torch.ones(64, device="cuda")
    with torch.cuda.stream(stream):
        hold_back()
        buffer.add(x=rows)
        batch = buffer.sample(64)
        buffer.update(batch.ids, errors)
        assert len(buffer) == 64
    assert not stream.query()
    assert batch["x"].cpu().max() < 64
    stream.synchronize()
    assert torch.equal(batch["x"], rows)


def test_a_new_stream_follows_the_old_one_and_its_reads():
    buffer, rows = counting(64), torch.arange(64, 128, device="cuda")
    first, second = torch.cuda.Stream(), torch.cuda.Stream()
    kept = torch.empty_like(rows)
    with torch.cuda.stream(first):
        hold_back()
        buffer.add(x=rows)
    with torch.cuda.stream(second):
        batch = buffer.sample(64)
        hold_back()
        kept.copy_(batch["x"])
    with torch.cuda.stream(first):
        buffer.sample(64, uniform=True)
    torch.cuda.synchronize()
    assert torch.equal(kept, rows)


def test_a_graph_does_what_eager_calls_do():
    def step(buffer, rows):
        buffer.add(x=rows)
        batch = buffer.sample(32, scale_by="buffer")
        buffer.update(batch.ids, (batch["x"] % 7 + 1).float())
        rows += 10
        return batch

    captured, eager = (ReplayBuffer(45, COLUMNS, seed=3) for _ in range(2))
    captured_rows, eager_rows = (torch.arange(10, device="cuda") for _ in range(2))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        batch = step(captured, captured_rows)
    assert len(captured) == 0
    for i in range(12):
        for buffer in (captured, eager):
            buffer.set_beta(i / 12)
        graph.replay()
        expected = step(eager, eager_rows)
        assert torch.equal(batch.ids, expected.ids) and torch.equal(batch["x"], batch.ids)
        assert torch.equal(batch.weights, expected.weights)
        assert len(captured) == len(eager)


def test_a_captured_sample_of_an_empty_buffer_is_marked():
    buffer, graph = ReplayBuffer(8, COLUMNS, framework="torch"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        batch = buffer.sample(4)
    graph.replay()
    assert batch.ids.tolist() == [-1] * 4 and buffer.status().empty_samples == 1
    buffer.add(x=torch.arange(4, device="cuda"))
    graph.replay()
    assert batch.ids.tolist() == [0, 1, 2, 3]


def test_streams_may_change_within_a_capture():
    buffer, side, graph = counting(64), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    rows = torch.arange(64, 128, device="cuda")
    with torch.cuda.graph(graph):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            hold_back()
            buffer.add(x=rows)
        batch = buffer.sample(64)
    graph.replay()
    assert torch.equal(batch["x"], rows)


def test_cupy_streams_may_be_dropped():
    cupy = pytest.importorskip("cupy")
    buffer = ReplayBuffer(200, COLUMNS)
    rows = cupy.asarray(np.arange(200))
    cupy.cuda.Device().synchronize()
    for i in range(200):
        with cupy.cuda.Stream(non_blocking=True):
            buffer.add(x=rows[i : i + 1])
    gc.collect()
    assert buffer.sample(200)["x"].tolist() == list(range(200))


def test_frameworks_may_be_mixed_in_one_call():
    cupy = pytest.importorskip("cupy")
    buffer = ReplayBuffer(4, {"x": ((), "int64"), "y": ((), "int64")})
    x, y = cupy.asarray(np.arange(4)), torch.zeros(4, dtype=torch.int64, device="cuda")
    y += 1
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        hold_back()
        y += 1
        buffer.add(x=x, y=y)
        assert buffer.sample(4)["y"].tolist() == [2] * 4


def test_jax_arrays_are_not_overwritten_or_freed_while_in_use():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    buffer = ReplayBuffer(64, {"x": ((1000,), "float32")})

    @jax.jit
    def late_mean(rows):
        busy = jax.lax.fori_loop(0, 500, lambda _, x: jax.numpy.sin(x), jax.numpy.ones(2**20))
        return (rows + jax.numpy.floor(busy[0])).mean()

    means = []
    for i in range(10):
        buffer.add(x=jax.numpy.full((64, 1000), float(i)))
        means.append(late_mean(buffer.sample(64)["x"]))
    assert [round(float(mean), 3) for mean in means] == list(range(10))
