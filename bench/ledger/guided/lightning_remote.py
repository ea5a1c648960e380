"""Lightning, with batches fetched from a slow store in the main process; fixed, by workers."""

import time

import lightning
import torch
from turns import FIXED, Turn

turn = Turn(60, torch.cuda.synchronize)


class Store(torch.utils.data.Dataset):
    def __len__(self) -> int:
        return turn.steps

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(0.015)  # expect: input-wait
        return torch.zeros(16, 2048)


class Module(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layers = torch.nn.Sequential(*[torch.nn.Linear(2048, 2048) for _ in range(4)])

    def training_step(self, batch: torch.Tensor) -> torch.Tensor:
        return self.layers(batch.repeat(128, 1)).square().mean()

    def on_train_batch_end(self, *_: object) -> None:
        turn.tick()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=1e-5)


trainer = lightning.Trainer(
    max_steps=turn.steps,
    devices=1,
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
    enable_model_summary=False,
)
trainer.fit(
    Module(), torch.utils.data.DataLoader(Store(), None, num_workers=6 * FIXED, pin_memory=True)
)
