"""ANNE's selection in a training loop of your own."""

import torch
from sklearn.datasets import load_digits
from torch import nn

import anne

torch.manual_seed(0)
pixels, truth = map(torch.as_tensor, load_digits(return_X_y=True))
inputs, test_inputs = (pixels.float() / 16).split(1400)
truth, test_truth = truth.split(1400)
given = torch.where(torch.rand(1400) < 0.5, torch.randint(10, (1400,)), truth)

body, head = nn.Sequential(nn.Linear(64, 256), nn.ReLU()), nn.Linear(256, 10)
optimiser = torch.optim.Adam([*body.parameters(), *head.parameters()], lr=3e-3)

for epoch in range(30):
    rows, labels = torch.arange(len(given)), given
    if epoch >= 5:  # before that, the features say too little
        with torch.no_grad():
            features = body(inputs)
            selection = anne.select(features, given, head(features).softmax(dim=1))
        rows, labels = rows[selection.clean], selection.labels

    for batch in rows[torch.randperm(len(rows))].split(64):
        loss = nn.functional.cross_entropy(head(body(inputs[batch])), labels[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

print(f"Right labels: {(given == truth).float().mean():.0%} of those given,", end=" ")
print(f"{(labels == truth)[rows].float().mean():.0%} of those selected.")
print(f"Test accuracy: {(head(body(test_inputs)).argmax(dim=1) == test_truth).float().mean():.0%}")
