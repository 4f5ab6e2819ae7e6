"""A perceptron for feature vectors."""

from torch import nn


def mlp(shape: tuple[int, ...]) -> tuple[nn.Module, int]:
    (inputs,) = shape
    return nn.Sequential(*dense(inputs, 512), *dense(512, 128)), 128


def dense(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)]
