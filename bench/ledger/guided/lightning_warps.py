"""Lightning's denoiser behind one worker that warps with scikit-image; fixed, there are eight."""

import lightning
import numpy as np
import skimage.transform
import torch
import torchmetrics
from torch import nn
from turns import FIXED, Turn

turn = Turn(32, torch.cuda.synchronize)


class Scans(torch.utils.data.Dataset):
    def __init__(self) -> None:
        self.scans = np.random.rand(64, 128, 128).astype(np.float32)

    def __len__(self) -> int:
        return 16 * turn.steps

    def __getitem__(self, index: int) -> torch.Tensor:
        scan = skimage.transform.rotate(self.scans[index % 64], index % 360, order=3)
        scan = skimage.transform.swirl(scan, strength=2, radius=60)
        return torch.from_numpy(scan).float()[None]


class Denoiser(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(1, 64, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(64, 128, 4, 2, 1),
            nn.ReLU(),
            nn.ConvTranspose2d(128, 64, 4, 2, 1),
            nn.ReLU(),
            nn.Conv2d(64, 1, 3, padding=1),
        )
        self.error = torchmetrics.MeanAbsoluteError()

    def training_step(self, clean: torch.Tensor) -> torch.Tensor:
        restored = self.layers(clean + 0.1 * torch.randn_like(clean))
        loss = nn.functional.mse_loss(restored, clean)
        self.error(restored, clean)
        self.log("loss", loss, prog_bar=True)
        self.log("error", self.error)
        return loss

    def on_train_batch_end(self, *_: object) -> None:
        turn.tick()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=1e-3)


loader = torch.utils.data.DataLoader(Scans(), 16, num_workers=8 if FIXED else 1, pin_memory=True)
trainer = lightning.Trainer(
    max_epochs=1, devices=1, logger=False, enable_checkpointing=False, enable_progress_bar=False
)
trainer.fit(Denoiser(), loader)  # expect: input-wait
