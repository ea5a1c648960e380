"""Streams and graphs, on a real GPU. A stream is held back by a kernel that spins."""

import functools
import gc
import os

import numpy as np
import pytest
from gpuguard.replay import Episodes, Frames, NStep, ReplayBuffer, Sequences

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


def test_jax_waits_for_batches_on_whichever_of_its_streams():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    buffer = ReplayBuffer(4, {"x": ((), "float32")})
    for i in range(1, 6):
        buffer.add(x=jax.numpy.full(4, float(i)))
        stream = torch.cuda.ExternalStream(buffer._intake.chosen.stream())
        for read in (
            functools.partial(buffer.sample, 4),
            functools.partial(buffer.get, [4 * i - 1] * 4),
        ):
            with torch.cuda.stream(stream):
                torch.cuda._sleep(100_000_000)
            assert read()["x"].tolist() == [i] * 4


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


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def hold_back_cupy(cupy):
    with torch.cuda.stream(torch.cuda.ExternalStream(cupy.cuda.get_current_stream().ptr)):
        hold_back()


def full(value):
    return torch.full((256,), value, device="cuda")


FLOATS = {"a": ((), "float32"), "x": ((), "float32")}


@pytest.mark.parametrize("reuse", ["freed", "overwritten"])
def test_a_guest_cannot_reuse_its_rows_too_soon(cupy, reuse):
    buffer = ReplayBuffer(256, FLOATS, framework="cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        a = cupy.zeros(256, "float32")
        for held in (False, True):  # the first time loads the kernels
            if held:
                hold_back_cupy(cupy)
            x = full(1.0)
            buffer.add(a=a, x=x)
            if reuse == "freed":
                del x
                full(-7.0)
            else:
                x.fill_(-7)
            assert not held or not stream.done
            assert buffer.sample(256)["x"].tolist() == [1] * 256


@pytest.mark.parametrize("per_thread", [False, True])
def test_a_guest_cannot_reuse_its_ids_too_soon(cupy, per_thread):
    buffer = counting(256)
    with cupy.cuda.Stream.ptds if per_thread else cupy.cuda.Stream(non_blocking=True):
        for error in (2, 3):
            errors = cupy.full(256, error, "float32")
            hold_back_cupy(cupy)
            with torch.cuda.stream(torch.cuda.Stream()):
                buffer.update(torch.arange(256, device="cuda"), errors)
                full(-7)
    assert list(buffer.priorities()) == [3] * 256


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_rows_made_on_another_stream_are_not_reused_too_soon(cupy, library):
    buffer = ReplayBuffer(256, {"x": ((), "float32")})
    if library == "torch":
        maker, user, make = torch.cuda.Stream(), torch.cuda.Stream(), full
    else:
        maker, user = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
        make = functools.partial(cupy.full, 256, dtype="float32")
    for _ in range(2):
        with maker:
            x = make(1.0)
        maker.synchronize()
        with user:
            hold_back() if library == "torch" else hold_back_cupy(cupy)
            buffer.add(x=x)
        del x
        with maker:
            make(-7.0)
        assert buffer.sample(256)["x"].tolist() == [1] * 256


def test_values_on_the_host_go_up_without_a_wait_and_may_change_at_once():
    buffer, rows = counting(4), np.arange(4)
    buffer.add(x=rows)
    hold_back()
    for _ in range(2):
        rows += 4
        buffer.add(x=rows[:2])
    rows[:] = -7
    assert not torch.cuda.current_stream().query()
    assert buffer.sample(4)["x"].tolist() == [4, 5, 8, 9]
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        buffer.sample(4)
        with pytest.raises(ValueError, match="a graph would not read values on the host"):
            buffer.add(x=rows)


@pytest.mark.parametrize("sequences", [None, Sequences(5, 2, 2)])
def test_a_graph_of_stacks_or_sequences_does_what_the_cpu_does(sequences):
    frame = ((84, 84), "uint8")
    columns = {"obs": frame, "next_obs": frame, "reward": ((), "float32"), "done": ((), "bool")}
    options = {"episodes": Episodes(4, "done"), "frames": Frames("obs", 4), "sequences": sequences}
    options["n_step"] = None if sequences else NStep(3)

    def step(buffer, envs, rows):
        buffer.add_to(envs, rows)
        batch = buffer.sample(16)
        buffer.update(batch.ids, batch["reward"])
        return {**batch, **vars(batch), "read": buffer.get(batch.ids)["obs"], "_columns": None}

    torch.manual_seed(0)
    on_gpu, on_cpu = (ReplayBuffer(80, columns, device=d, **options) for d in ("cuda", "cpu"))
    rows = {x: torch.zeros(4, *s, dtype=getattr(torch, t)) for x, (s, t) in columns.items()}
    envs = torch.ones(4, dtype=torch.bool)
    captured_rows, captured_envs = {x: values.cuda() for x, values in rows.items()}, envs.cuda()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        batch = step(on_gpu, captured_envs, captured_rows)
    for _ in range(60):
        rows["obs"][envs] = rows["next_obs"][envs]
        rows["next_obs"].random_(), rows["reward"].normal_(), rows["done"].bernoulli_(0.1)
        captured_envs.copy_(envs.bernoulli_(0.8))
        for name, values in rows.items():
            captured_rows[name].copy_(values)
        graph.replay()
        for name, expected in step(on_cpu, envs, rows).items():
            assert expected is None or torch.equal(batch[name].cpu(), expected), name
    assert batch["ids"].min() >= 0
