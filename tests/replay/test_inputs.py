"""What people really pass: other types, single rows, Python numbers and nested observations."""

import itertools
import math

import numpy as np
import pytest
from gpuguard.replay import Episodes, Frames, NStep, ReplayBuffer, _casts

TYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
EDGES = [0, 1, 2, -1, 127, 128, 255, 256, 2049, 32767, 65535, 65504, 0.5, 0.1, 1e30, 1e300]
EDGES += [2**24 + 1, 2**31 - 1, 2**31, -(2**31), 2**53 + 1, 2**63 - 1, 2**63, -(2**63), 2**64 - 1]
EDGES += [math.inf, -math.inf, math.nan]


def buffer_of(columns, **options):
    return ReplayBuffer(16, columns, device="cpu", **options)


def held_as(value, dtype):
    """What the type makes of a Python number, or None if that is not the number."""
    try:
        with np.errstate(all="ignore"):
            held = np.array(value).astype(dtype).item()
    except OverflowError:
        return None
    return held if held == value or (held != held and value != value) else None


@pytest.mark.parametrize("dtype", TYPES)
def test_a_value_is_stored_exactly_or_refused(dtype):
    for given, value in itertools.product([*TYPES, "uint16", "uint32", "uint64"], EDGES):
        if held_as(value, given) is None:
            continue
        buffer, expected = buffer_of({"x": ((), dtype)}), held_as(value, dtype)
        if (given, dtype) == ("float64", "float32") and abs(value) < 1e38:
            expected = np.float32(value)
        if expected is None:
            with pytest.raises(ValueError, match=f"'x' holds .*, which {dtype} cannot"):
                buffer.add(x=np.array([0, value], given))
            assert len(buffer) == 0
            assert not _casts.always_fits(given, dtype) or value == 1e300
        else:
            buffer.add(x=np.array([value], given))
            np.testing.assert_array_equal(buffer.sample(1)["x"], [expected])


@pytest.mark.parametrize("dtype", TYPES)
def test_an_integer_among_floats_is_stored_exactly_or_refused(dtype):
    for value in [x for x in EDGES if isinstance(x, int)] + [-(2**53) - 1]:
        array = np.array([value])
        for rows in ([[value], [1.0]], ((array[0],), (np.float32(1),)), [array, np.ones(1)]):
            buffer = buffer_of({"x": ((1,), dtype)})
            if held_as(value, dtype) is None:
                with pytest.raises(ValueError, match=f"'x' holds .*, which {dtype} cannot"):
                    buffer.add(x=rows)
            else:
                buffer.add(x=rows)
                assert buffer.get([0, 1])["x"].tolist() == [[value], [1]]


def test_single_rows_lists_and_numbers():
    columns = {"obs": ((2,), "float32"), "reward": ((1,), "float32"), "done": ((), "bool")}
    buffer = buffer_of(columns)
    buffer.add(obs=np.array([1.0, 2.0]), reward=1, done=np.False_)
    buffer.add(obs=[3, 4], reward=np.float64(2), done=1)
    buffer.add(obs=[[5, 6], [7, 8]], reward=np.array([3, 4], ">f4"), done=False)
    buffer.add(obs=np.zeros((2, 2)), reward=0.5, done=np.array([[1], [0]]))
    buffer.add(obs=np.zeros((0, 2)), reward=[], done=False)
    batch = buffer.sample(6)
    assert batch["obs"][:4].tolist() == [[1, 2], [3, 4], [5, 6], [7, 8]]
    assert batch["reward"].tolist() == [[1], [2], [3], [4], [0.5], [0.5]]
    assert batch["done"].tolist() == [False, True, False, False, True, False]


@pytest.mark.parametrize("value", ["1", None, [1, [2]], 2**70, 1j, {"a": 1}, np.array(["a"])])
def test_what_is_not_numbers_is_refused(value):
    with pytest.raises((TypeError, ValueError), match="column 'x'"):
        buffer_of({"x": ((), "int64")}).add(x=value)


OBS = {"image": ((2, 2), "uint8"), "state": (((3,), "float32"), ((), "int64"))}


def observed(step):
    return {"state": ([step] * 3, step), "image": np.full((2, 2), step)}


def test_nested_columns_come_back_nested():
    buffer = buffer_of(
        {"obs": OBS, "next_obs": OBS, "reward": ((), "float32"), "info": {"done": ((), "bool")}},
        episodes=Episodes(terminated="info.done"),
        n_step=NStep(2, 1.0),
        frames=[Frames("obs.image", stack=2), Frames("obs.state")],
    )
    for step in range(1, 4):
        buffer.add(obs=observed(step), next_obs=observed(step + 1), reward=1, info={"done": False})
    for batch in (buffer.sample(3), buffer.get([0, 1, 2])):
        assert list(batch) == ["obs", "next_obs", "reward", "info"]
        assert batch["obs"]["image"][:, :, 0, 0].tolist() == [[1, 1], [1, 2], [2, 3]]
        assert batch["next_obs"]["image"][:, :, 0, 0].tolist() == [[2, 3], [3, 4], [3, 4]]
        vector, number = batch["next_obs"]["state"]
        assert vector[:, 0].tolist() == number.tolist() == [3, 4, 4]


@pytest.mark.parametrize(
    "obs, message",
    [
        (np.zeros(3), "'obs' must be a dict"),
        ({"image": np.zeros((2, 2))}, "'obs.state' is missing"),
        (observed(1) | {"more": 1}, "'obs.more' is unknown"),
        (observed(1) | {"state": (1,)}, "'obs.state' must be a tuple of 2"),
        (observed(1) | {"state": ([1, 2], 1)}, r"'obs.state.0' has shape \(2,\)"),
        (observed(256), "'obs.image' holds 256"),
    ],
)
def test_a_nested_mistake_is_named_by_its_path(obs, message):
    with pytest.raises((TypeError, ValueError), match=message):
        buffer_of({"obs": OBS}).add(obs=obs)
