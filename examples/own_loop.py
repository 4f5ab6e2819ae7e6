"""ANNE's selection in a plain torch loop."""

import torch
from sklearn.datasets import load_digits
from torch import nn

import anne

EPOCHS = 30

torch.manual_seed(0)
pixels, truth = map(torch.as_tensor, load_digits(return_X_y=True))
inputs, test_inputs = (pixels.float() / 16).split(1400)
truth, test_truth = truth.split(1400)
given = torch.as_tensor(anne.add_noise(truth, "sym:0.5"))

body, head = nn.Sequential(nn.Linear(64, 256), nn.ReLU()), nn.Linear(256, 10)
optimiser = torch.optim.Adam([*body.parameters(), *head.parameters()], lr=3e-3)
selector = anne.Selector(given, epochs=EPOCHS)

for _ in range(EPOCHS):
    with torch.no_grad():
        features = body(inputs)
        selection = selector.step(features, head(features).softmax(dim=1))
    rows, labels = selection.clean.nonzero()[:, 0], selection.labels

    for batch in rows[torch.randperm(len(rows))].split(64):
        loss = nn.functional.cross_entropy(head(body(inputs[batch])), labels[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

print(f"Right labels: {(given == truth).float().mean():.0%} of those given,", end=" ")
print(f"{(labels == truth)[rows].float().mean():.0%} of those selected.")
print(f"Test accuracy: {(head(body(test_inputs)).argmax(dim=1) == test_truth).float().mean():.0%}")
