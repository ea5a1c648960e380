"""Lightning's transformer, which reads each tensor's norm to log their total; fixed, one norm."""

import tempfile

import lightning
import torch
from torch import nn
from turns import FIXED, Turn

turn = Turn(20, torch.cuda.synchronize)


class Forecaster(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(512, 8, 1024, dropout=0, batch_first=True)
        self.layers = nn.Sequential(
            nn.Linear(8, 512), nn.TransformerEncoder(layer, 18), nn.Linear(512, 8)
        )

    def training_step(self, series: torch.Tensor) -> torch.Tensor:
        loss = nn.functional.smooth_l1_loss(self.layers(series[:, :2048]), series[:, 2048:])
        self.log("loss", loss)
        return loss

    def on_before_optimizer_step(self, _: torch.optim.Optimizer) -> None:
        weights = [p.detach() for p in self.parameters()]
        gradients = [p.grad for p in self.parameters() if p.grad is not None]
        for name, tensors in ("weights", weights), ("gradients", gradients):
            if FIXED:
                self.log(name, nn.utils.get_total_norm(tensors))
            else:
                total = 0.0
                for tensor in tensors:
                    total += tensor.norm().item() ** 2  # expect: readback
                self.log(name, total**0.5)

    def on_train_batch_end(self, *_: object) -> None:
        turn.tick()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=1e-4, fused=True)


loader = torch.utils.data.DataLoader(torch.randn(turn.steps, 4096, 8), 1, shuffle=True)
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
