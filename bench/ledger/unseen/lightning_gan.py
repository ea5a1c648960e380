"""Lightning's DCGAN, with a callback that frees memory every few batches; fixed, without it."""

import itertools

import lightning
import torch
from lightning.pytorch.utilities.memory import garbage_collection_cuda
from torch import nn
from torch.utils.data import DataLoader, RandomSampler
from turns import FIXED, Turn

BATCH, LATENT, WIDTHS = 128, 100, [64, 128, 256, 512]
turn = Turn(40, torch.cuda.synchronize)


def judged(logits: torch.Tensor, real: bool) -> torch.Tensor:
    return nn.functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, real))


class Gan(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        up, down = [nn.ConvTranspose2d(64, 3, 4, 2, 1), nn.Tanh()], [nn.Conv2d(3, 64, 4, 2, 1)]
        for narrow, wide in itertools.pairwise(WIDTHS):
            up[:0] = nn.BatchNorm2d(wide), nn.ReLU(), nn.ConvTranspose2d(wide, narrow, 4, 2, 1)
            down += nn.LeakyReLU(0.2), nn.Conv2d(narrow, wide, 4, 2, 1), nn.BatchNorm2d(wide)
        self.generator = nn.Sequential(nn.ConvTranspose2d(LATENT, 512, 4), *up)
        self.discriminator = nn.Sequential(*down, nn.LeakyReLU(0.2), nn.Conv2d(512, 1, 4))

    def descend(self, optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
        optimizer.zero_grad()
        self.manual_backward(loss)
        optimizer.step()

    def training_step(self, pixels: torch.Tensor) -> None:
        for_generator, for_discriminator = self.optimizers()
        real = pixels / 127.5 - 1
        fake = self.generator(torch.randn(len(real), LATENT, 1, 1).type_as(real))
        on_real, on_fake = self.discriminator(real), self.discriminator(fake.detach())
        fooled = judged(on_real, True) + judged(on_fake, False)
        self.descend(for_discriminator, fooled)
        caught = judged(self.discriminator(fake), True)
        self.descend(for_generator, caught)
        self.log_dict({"discriminator": fooled, "generator": caught})

    def on_train_batch_end(self, *_: object) -> None:
        turn.tick()

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        halves = self.generator, self.discriminator
        return [torch.optim.Adam(half.parameters(), 2e-4, (0.5, 0.999)) for half in halves]


class FreeMemory(lightning.Callback):
    def on_train_batch_start(self, trainer: object, module: object, batch: object, i: int) -> None:
        if i % 5 == 0:
            garbage_collection_cuda()  # expect: gc-pause


faces = torch.randint(256, (2048, 3, 64, 64), dtype=torch.uint8)
sampler = RandomSampler(faces, replacement=True, num_samples=BATCH * turn.steps)
trainer = lightning.Trainer(
    max_epochs=1,
    devices=1,
    callbacks=[] if FIXED else [FreeMemory()],
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
)
trainer.fit(Gan(), DataLoader(faces, BATCH, sampler=sampler))
