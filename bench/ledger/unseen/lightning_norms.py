"""Lightning's transformer, which reads each gradient's norm to log their total; fixed, one norm."""

import tempfile

import lightning
import torch
from torch import nn
from turns import FIXED, Turn

turn = Turn(30, torch.cuda.synchronize)


class Forecaster(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(512, 8, 1024, dropout=0, batch_first=True)
        self.layers = nn.Sequential(
            nn.Linear(8, 512), nn.TransformerEncoder(layer, 18), nn.Linear(512, 8)
        )

    def training_step(self, series: torch.Tensor) -> torch.Tensor:
        loss = nn.functional.smooth_l1_loss(self.layers(series[:, :1024]), series[:, 1024:])
        self.log("loss", loss)
        return loss

    def on_before_optimizer_step(self, _: torch.optim.Optimizer) -> None:
        gradients = [p.grad for p in self.parameters() if p.grad is not None]
        if FIXED:
            self.log("gradient", nn.utils.get_total_norm(gradients))
        else:
            total = 0.0
            for gradient in gradients:
                total += gradient.norm().item() ** 2  # expect: readback
            self.log("gradient", total**0.5)

    def on_train_batch_end(self, *_: object) -> None:
        turn.tick()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=1e-4, fused=True)


loader = torch.utils.data.DataLoader(torch.randn(2 * turn.steps, 2048, 8), 2, shuffle=True)
with tempfile.TemporaryDirectory() as folder:
    trainer = lightning.Trainer(
        max_epochs=1,
        devices=1,
        logger=lightning.pytorch.loggers.TensorBoardLogger(folder),
        log_every_n_steps=10,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(Forecaster(), loader)
