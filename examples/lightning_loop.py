"""ANNE's selection and MixUp in PyTorch Lightning. Needs `pip install lightning`."""

from typing import Any

import lightning
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

import anne
from anne.losses import mixup, mixup_cross_entropy

EPOCHS = 30


class Classifier(lightning.LightningModule):
    def __init__(self, inputs: Tensor, labels: Tensor) -> None:
        super().__init__()
        self.body, self.head = nn.Sequential(nn.Linear(64, 256), nn.ReLU()), nn.Linear(256, 10)
        self.inputs, self.selector = inputs, anne.Selector(labels, epochs=EPOCHS)
        self.clean, self.labels = torch.ones_like(labels, dtype=torch.bool), labels

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.body(inputs))

    @torch.no_grad()
    def train_dataloader(self) -> DataLoader[Any]:
        """Called before each epoch, given `reload_dataloaders_every_n_epochs=1`."""
        if self.selector.epoch <= self.current_epoch:  # It is called once more on resuming.
            self.eval()
            features = self.body(self.inputs.to(self.device))
            selection = self.selector.step(features, self.head(features).softmax(dim=1))
            self.clean, self.labels = selection.clean.cpu(), selection.labels.cpu()
            self.train()
        clean, labels = self.clean, self.labels
        return DataLoader(TensorDataset(self.inputs[clean], labels[clean]), 64, shuffle=True)

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        inputs, labels = batch
        weight = torch.distributions.Beta(0.3, 0.3).sample().item()
        partner = torch.randperm(len(inputs), device=self.device)
        return mixup_cross_entropy(self(mixup(inputs, partner, weight)), labels, partner, weight)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=3e-3)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["selector"] = self.selector.state_dict()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.selector.load_state_dict(checkpoint["selector"])


torch.manual_seed(0)
pixels, truth = map(torch.as_tensor, load_digits(return_X_y=True))
inputs, test_inputs = (pixels.float() / 16).split(1400)
truth, test_truth = truth.split(1400)
given = torch.as_tensor(anne.add_noise(truth, "sym:0.5"))

model = Classifier(inputs, given)
lightning.Trainer(
    max_epochs=EPOCHS, reload_dataloaders_every_n_epochs=1, devices=1, barebones=True
).fit(model)

is_right = (model.labels == truth)[model.clean]
print(f"Right labels: {(given == truth).float().mean():.0%} of those given,", end=" ")
print(f"{is_right.float().mean():.0%} of those selected.")
print(f"Test accuracy: {(model(test_inputs).argmax(dim=1) == test_truth).float().mean():.0%}")
