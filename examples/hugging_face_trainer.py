"""ANNE's selection in Hugging Face's Trainer. Needs `pip install accelerate`.

The model is a tiny vision transformer, so that nothing is downloaded. A text model works alike.
"""

import tempfile
from typing import Any

import torch
import transformers
from sklearn.datasets import load_digits
from torch import Tensor
from torch.utils.data import DataLoader, StackDataset

import anne
from anne.losses import masked_cross_entropy

EPOCHS = 16


class SelectEachEpoch(transformers.TrainerCallback):
    """Trainer draws from the whole data set, so the loss leaves out what was not selected."""

    def __init__(self, inputs: StackDataset[Any], labels: Tensor) -> None:
        self.inputs, self.selector = inputs, anne.Selector(labels, epochs=EPOCHS)

    @torch.no_grad()
    def on_epoch_begin(self, *_: Any, model: Any, **__: Any) -> None:
        features, probs = [], []
        model.eval()
        for batch in DataLoader(self.inputs, batch_size=256):
            batch = {key: value.to(model.device) for key, value in batch.items()}
            outputs = model(**batch, output_hidden_states=True)
            features.append(outputs.hidden_states[-1][:, 1:].flatten(1))
            probs.append(outputs.logits.softmax(dim=1))
        model.train()
        self.selection = self.selector.step(torch.cat(features), torch.cat(probs))

    def loss(self, outputs: Any, rows: Tensor, **_: Any) -> Tensor:
        labels, clean = self.selection.labels[rows], self.selection.clean[rows]
        return masked_cross_entropy(outputs.logits, labels, clean)


torch.manual_seed(0)
pixels, truth = map(torch.as_tensor, load_digits(return_X_y=True))
images, test_images = (pixels.float() / 8 - 1).view(-1, 1, 8, 8).split(1400)
truth, test_truth = truth.split(1400)
given = torch.as_tensor(anne.add_noise(truth, "sym:0.5"))

shape = {"image_size": 8, "patch_size": 4, "num_channels": 1, "num_labels": 10}
size = {
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
}
config = transformers.ViTConfig(**shape, **size, initializer_range=0.1)
model = transformers.ViTForImageClassification(config)

selecting = SelectEachEpoch(StackDataset(pixel_values=images), given)
with tempfile.TemporaryDirectory() as folder:
    arguments = transformers.TrainingArguments(
        folder,
        num_train_epochs=EPOCHS,
        per_device_train_batch_size=32,
        learning_rate=3e-3,
        save_strategy="no",
        report_to="none",
    )
    # Each item's label is its row number, by which the loss looks up the latest selection.
    items = StackDataset(pixel_values=images, labels=torch.arange(len(images)))
    transformers.Trainer(
        model,
        arguments,
        train_dataset=items,
        compute_loss_func=selecting.loss,
        callbacks=[selecting],
    ).train()

is_right = (selecting.selection.labels.cpu() == truth)[selecting.selection.clean.cpu()]
predicted = model.cpu().eval()(test_images).logits.argmax(dim=1)
print(f"Right labels: {(given == truth).float().mean():.0%} of those given,", end=" ")
print(f"{is_right.float().mean():.0%} of those selected.")
print(f"Test accuracy: {(predicted == test_truth).float().mean():.0%}")
