"""Lightning on wide layers, with its data on the GPU: the GPU is busy."""

import lightning
import torch
from turns import Turn

turn = Turn(30, torch.cuda.synchronize)


class Module(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layers = torch.nn.Sequential(*[torch.nn.Linear(4096, 4096) for _ in range(4)])

    def training_step(self, batch: torch.Tensor) -> torch.Tensor:
        return self.layers(batch).square().mean()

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
    Module(),
    torch.utils.data.DataLoader([torch.ones(4096, 4096, device="cuda")] * turn.steps, None),
)
