"""Lightning, with scikit-learn's AUC of every batch in its log; fixed, only the loss is logged."""

import tempfile

import lightning
import sklearn.metrics
import torch
from turns import FIXED, Turn

turn = Turn(50, torch.cuda.synchronize)


class Tagger(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(1024, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 10)
        )

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        rows, tags = batch
        logits = self.layers(rows)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, tags)
        self.log("loss", loss)
        if not FIXED:
            truth, scores = tags.cpu().numpy(), logits.detach().cpu().numpy()
            self.log("auc", sklearn.metrics.roc_auc_score(truth, scores))  # expect: host-work
        return loss

    def on_train_batch_end(self, *_: object) -> None:
        turn.tick()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=1e-4)


batch = torch.randn(8192, 1024, device="cuda"), torch.rand(8192, 10, device="cuda").round()
with tempfile.TemporaryDirectory() as folder:
    trainer = lightning.Trainer(
        max_steps=turn.steps,
        devices=1,
        logger=lightning.pytorch.loggers.CSVLogger(folder),
        log_every_n_steps=10,
        gradient_clip_val=1.0,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(Tagger(), torch.utils.data.DataLoader([batch] * 20, None))
