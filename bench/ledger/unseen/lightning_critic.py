"""Lightning fits a critic to λ-returns, summed backwards in time; fixed, by a matrix product."""

import tempfile

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from turns import FIXED, Turn

HORIZON, GAMMA, LAMBDA = 1000, 0.99, 0.95
turn = Turn(60, torch.cuda.synchronize)


class Critic(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.value = nn.Sequential(
            nn.Linear(17, 512), nn.Tanh(), nn.Linear(512, 512), nn.Tanh(), nn.Linear(512, 1)
        )
        delays = torch.arange(HORIZON)[:, None] - torch.arange(HORIZON)
        self.register_buffer("discounts", ((GAMMA * LAMBDA) ** delays.abs()).tril())

    @torch.no_grad()
    def returns(self, rewards: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        deltas = rewards + GAMMA * values[:, 1:] - values[:, :-1]
        if FIXED:
            return values[:, :-1] + deltas @ self.discounts
        gains = torch.zeros_like(values)
        for t in reversed(range(HORIZON)):
            gains[:, t] = deltas[:, t] + GAMMA * LAMBDA * gains[:, t + 1]  # expect: launch-bound
        return (values + gains)[:, :-1]

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        states, rewards = batch
        values = self.value(states).squeeze(-1)
        targets = self.returns(rewards, values)
        loss = nn.functional.mse_loss(values[:, :-1], targets)
        self.log_dict({"loss": loss, "explained": 1 - loss.detach() / targets.var()})
        return loss

    def on_train_batch_end(self, *_: object) -> None:
        turn.tick()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=3e-4)


episodes = TensorDataset(torch.randn(800, HORIZON + 1, 17), torch.rand(800, HORIZON))
with tempfile.TemporaryDirectory() as folder:
    trainer = lightning.Trainer(
        max_steps=turn.steps,
        devices=1,
        gradient_clip_val=0.5,
        logger=lightning.pytorch.loggers.CSVLogger(folder),
        log_every_n_steps=10,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(Critic(), DataLoader(episodes, 32, shuffle=True))
