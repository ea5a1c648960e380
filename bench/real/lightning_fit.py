"""Lightning's `Trainer.fit`: ResNet-18 on CIFAR-sized images, logging its loss and accuracy.

`--fixed` changes the three lines that use `fixed`.
"""

import lightning
import torch
import torchmetrics
import torchvision
from clock import ON_GPU, Clock
from lightning.pytorch.callbacks import LambdaCallback, TQDMProgressBar
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import Tensor, nn
from torch.utils.data import DataLoader

BATCH, SIDE = (512, 32) if ON_GPU else (4, 8)


class Classifier(lightning.LightningModule):
    def __init__(self, fixed: bool) -> None:
        super().__init__()
        self.fixed = fixed
        self.net = torchvision.models.resnet18(num_classes=10)
        self.net.conv1 = nn.Conv2d(3, 64, 3, padding=1, bias=False)
        self.net.maxpool = nn.Identity()
        self.accuracy = torchmetrics.Accuracy("multiclass", num_classes=10, validate_args=not fixed)

    def training_step(self, batch: list[Tensor]) -> Tensor:
        images, labels = batch
        logits = self.net(images)
        loss = nn.functional.cross_entropy(logits, labels)
        self.accuracy(logits.argmax(dim=1), labels)
        self.log("accuracy", self.accuracy)
        self.log("loss", loss, prog_bar=not self.fixed)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.01, momentum=0.9)


def main() -> None:
    clock = Clock(steps_per_round=20)
    model = Classifier(clock.fixed).to(memory_format=torch.channels_last)
    batches = [(torch.randn(BATCH, 3, SIDE, SIDE), torch.randint(10, (BATCH,))) for _ in range(8)]
    loader = DataLoader(batches * clock.steps, batch_size=None, pin_memory=clock.fixed)
    trainer = lightning.Trainer(
        max_steps=clock.steps,
        devices=1,
        precision="bf16-mixed" if ON_GPU else "32-true",
        callbacks=[TQDMProgressBar(), LambdaCallback(on_train_batch_end=lambda *_: clock.tick())],
        plugins=[LightningEnvironment()],  # or Lightning starts MPI where mpi4py is installed
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
    )
    trainer.fit(model, loader)
    clock.finish(model, trainer.callback_metrics["loss"], trainer.callback_metrics["accuracy"])


if __name__ == "__main__":
    main()
