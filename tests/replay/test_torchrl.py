"""The adapter for TorchRL. Most of it needs only tensordict; the rest drives TorchRL itself."""

import io

import pytest

tensordict = pytest.importorskip("tensordict")

import torch  # noqa: E402
from gpuguard.replay import Frames, Sequences  # noqa: E402
from gpuguard.replay.torchrl import (  # noqa: E402
    TensorDictPrioritizedReplayBuffer,
    TensorDictReplayBuffer,
)


def rollout(first=0, device="cpu"):
    """Four steps of two environments, as from a collector. The first times out at step 1."""
    obs = first + torch.tensor([[0, 1, 2, 3], [100, 101, 102, 103]])[..., None].double()
    after = {"observation": obs + 1, "reward": torch.ones(2, 4, 1), "done": obs == 1}
    after["terminated"] = obs == 103
    data = {"observation": obs, "next": after, "empty": {}}
    return tensordict.TensorDict(data, [2, 4], device=device)


def prioritized(target, **options):
    return TensorDictPrioritizedReplayBuffer(
        storage=40, alpha=1, beta=1, eps=0, device=target, **options
    )


def test_samples_are_the_steps_and_their_own(target):
    buffer, data = TensorDictReplayBuffer(storage=40, batch_size=50), rollout(device=target)
    index = buffer.extend(data)
    assert (buffer[index].exclude("index") == data.exclude("empty")).all()
    first, second = buffer.sample(), next(iter(buffer))
    assert first.shape == (50,) and (first == buffer[first["index"]]).all()
    assert not torch.equal(first["index"], second["index"])
    assert buffer[buffer.add(data[1, 2])]["observation"].item() == 102
    assert len(buffer) == buffer.write_count == len(buffer[:]) == 9
    buffer.empty()
    assert len(buffer) == 0


def numbered(first, last):
    return tensordict.TensorDict({"x": torch.arange(first, last)}, [last - first])


@pytest.mark.parametrize("ring", [[1, 2, 3, 4, 5], [9, 10, 11, 12, 5, 6, 7, 8]])
def test_indexing_is_that_of_a_tensor_of_the_ring(target, ring):
    buffer, size = TensorDictReplayBuffer(storage=8, device=target), len(ring)
    buffer.extend(numbered(1, 4))
    assert buffer.extend(numbered(4, max(ring) + 1)).tolist() == [
        i % 8 for i in range(3, max(ring))
    ]
    ring = torch.tensor(ring)
    mask = ring % 2 == 1
    indices = [*range(-size, size), slice(None), slice(-2, None), slice(1, 99, 2), slice(3, 1), ...]
    indices += [mask, mask.numpy(), mask.tolist(), mask & False, [], [0, -1], range(2), (1,)]
    for index in [*indices, torch.tensor([[0, 1], [-1, 2]], dtype=torch.int32)]:
        assert buffer[index]["x"].tolist() == ring[index].tolist(), index
    assert buffer["x"].tolist() == ring.tolist()
    for index in (size, -size - 1, 50, [0, size], mask[1:], 1.5, torch.ones(2)):
        with pytest.raises(IndexError):
            buffer[index]
    batch = buffer.sample(50).cpu()
    assert torch.equal(batch["x"], ring[batch["index"]])


def test_priorities_go_to_their_place_after_the_ring_wraps(target):
    buffer = prioritized(target)
    buffer.extend(numbered(0, 44))
    assert buffer.add(numbered(44, 45)[0]) == 4
    buffer.update_priority(torch.ones(40, dtype=torch.bool), 0.0)
    buffer.update_priority(torch.tensor([2, 7, -1, 40]).int(), torch.tensor([1.0, 3, 9, 9]))
    batch = buffer.sample(4)
    assert (batch["x"].tolist(), batch["index"].tolist()) == ([42, 7, 7, 7], [2, 7, 7, 7])


def test_what_would_give_wrong_steps_is_refused():
    with pytest.raises(ValueError, match="n_steps=3 needs a gamma"):
        TensorDictReplayBuffer(storage=8, n_steps=3)
    with pytest.raises(TypeError, match="frames cannot be used"):
        TensorDictReplayBuffer(storage=8, frames=Frames("observation"))


def test_priorities_come_from_td_errors(target):
    buffer, data = prioritized(target), rollout()
    data["td_error"] = torch.tensor([[1.0, 0, 0, 0], [0, 0, 3, 0]])[..., None]
    buffer.extend(data)
    batch, info = buffer.sample(4, return_info=True)
    assert batch["observation"][:, 0].tolist() == [0, 102, 102, 102]
    assert info["priority_weight"].tolist() == pytest.approx([1, 1 / 3, 1 / 3, 1 / 3])
    batch["td_error"] = torch.tensor([[5.0, 7], [2, 1], [2, 1], [2, 1]])
    buffer.update_tensordict_priority(batch)
    buffer.update_priority(1, 4.0)
    assert list(buffer.buffer.priorities()) == [7, 4, 0, 0, 0, 2, 0, 0]


def test_n_step_returns_keep_to_their_environment(target):
    buffer = prioritized(target, n_steps=3, gamma=0.5)
    steps = buffer[buffer.extend(rollout())]
    assert steps["next", "observation"][..., 0].tolist() == [[2, 2, 4, 4], [103, 104, 104, 104]]
    assert steps["next", "reward"][..., 0].tolist() == [[1.5, 1, 1.5, 1], [1.75, 1.75, 1.5, 1]]
    assert steps["steps_to_next_obs"].tolist() == [[2, 1, 2, 1], [3, 3, 2, 1]]
    with pytest.raises(ValueError, match="1 environments, not 2"):
        buffer.extend(rollout().reshape(-1))


def test_sequences_have_a_mask_and_one_priority(target):
    buffer = prioritized(target, sequences=Sequences(3, stride=3, max_share=0))
    buffer.extend(rollout())
    batch = buffer.sample(3)
    assert batch["observation"][..., 0].tolist() == [[0, 1, 0], [100, 101, 102], [103, 0, 0]]
    assert batch["collector", "mask"].sum(1).tolist() == [2, 3, 1]
    batch["td_error"] = batch["observation"] + 1
    buffer.update_tensordict_priority(batch)
    assert list(buffer.buffer.priorities()) == [1.5, 102, 104]


@pytest.mark.parametrize("way", ["state", "folder"])
def test_a_restored_buffer_goes_on_alike(target, tmp_path, way):
    original, restored, file = prioritized(target), prioritized(target), io.BytesIO()
    original.extend(rollout())
    if way == "state":
        torch.save(original.state_dict(), file)
        restored.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    else:
        original.dumps(tmp_path / "replay")
        restored.loads(tmp_path / "replay")
    assert torch.equal(original.extend(rollout(9)), restored.extend(rollout(9)))
    assert (original.sample(5) == restored.sample(5)).all()


def test_what_is_no_tensor_is_named():
    data = rollout()
    data["task"] = "walk"
    with pytest.raises(TypeError, match="'task' is no tensor"):
        TensorDictReplayBuffer(storage=8).extend(data)


@pytest.fixture
def torchrl():
    pytest.importorskip("gymnasium")
    return pytest.importorskip("torchrl", reason="TorchRL is not installed")


def test_steps_are_those_of_torchrls_own_buffer(torchrl):
    from torchrl.collectors import Collector
    from torchrl.envs import GymEnv, RewardScaling, SerialEnv
    from torchrl.trainers import ReplayBufferTrainer

    def made(kind):
        scaling = RewardScaling(0, 3, in_keys=[("next", "reward")])
        return kind(storage=torchrl.data.LazyTensorStorage(100), batch_size=16, transform=scaling)

    ours, own = made(TensorDictReplayBuffer), made(torchrl.data.TensorDictReplayBuffer)
    hook = ReplayBufferTrainer(ours)
    env = SerialEnv(2, lambda: GymEnv("CartPole-v1"))
    for data in Collector(env, frames_per_batch=40, total_frames=80):
        hook.extend(data.reshape(-1))
        own.extend(data.reshape(-1))
    hook.load_state_dict(hook.state_dict())
    batch = hook.sample(None)
    hook.update_priority(batch)
    assert (batch.exclude("index") == own[batch["index"]].exclude("index")).all()
    assert set(batch.keys(True, True)) == set(own.sample().keys(True, True))


def test_a_collector_writes_into_it(torchrl):
    from torchrl.collectors import Collector
    from torchrl.envs import GymEnv

    buffer = TensorDictReplayBuffer(storage=100)
    list(
        Collector(GymEnv("CartPole-v1"), frames_per_batch=20, total_frames=60, replay_buffer=buffer)
    )
    assert len(buffer) == 60


def test_the_example_learns(torchrl, example_scores):
    before, after = example_scores("with_torchrl.py")
    assert after > max(100, before + 50)


def test_a_larger_batch_keeps_entries_and_priorities(target):
    buffer = prioritized(target)
    index = buffer.extend(rollout(device=target)).reshape(-1)
    buffer.update_priority(index, (index == index[5]).float())
    assert buffer.sample(2000)["observation"].unique().tolist() == [101]
    assert len(buffer) == 8
