"""A convolutional network that trains in minutes on two cores."""

import math

from torch import nn

from anne.models.mlp import dense

_GRID = 4  # the dense layer sees at most this many cells a side


def small_cnn(shape: tuple[int, ...]) -> tuple[nn.Module, int]:
    channels, height, width = shape
    layers: list[nn.Module] = []
    stage = 0
    # Three stages, and one more each time that the image doubles past 32 pixels.
    while stage < 3 or max(height, width) > _GRID:
        outputs = min(16 << stage, 128)
        layers.append(nn.Conv2d(channels, outputs, 3, padding=1, bias=False))
        if max(height, width) > _GRID:
            # Pooling first leaves the two memory-bound layers a quarter of the work.
            layers.append(nn.MaxPool2d(2, ceil_mode=True))
            height, width = math.ceil(height / 2), math.ceil(width / 2)
        layers += [nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        channels, stage = outputs, stage + 1
    return nn.Sequential(*layers, nn.Flatten(), *dense(channels * height * width, 128)), 128
