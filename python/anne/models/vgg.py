"""VGG-19 with BatchNorm (Simonyan and Zisserman, 2015), as ANNE uses it on ANIMAL-10N."""

from torch import nn

_STAGES = ((64, 2), (128, 2), (256, 4), (512, 4), (512, 4))  # channels, convolutions
_WIDTH = 4096


def vgg19_bn(shape: tuple[int, ...], grid: int = 7) -> tuple[nn.Module, int]:
    """The dense layers see `grid` cells a side. Five poolings leave 2 of 64 pixels."""
    layers: list[nn.Module] = []
    inputs = shape[0]
    for outputs, depth in _STAGES:
        for _ in range(depth):
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
            nn.init.kaiming_normal_(convolution.weight, mode="fan_out", nonlinearity="relu")
            layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
            inputs = outputs
        layers.append(nn.MaxPool2d(2, ceil_mode=True))
    layers += [nn.AdaptiveAvgPool2d(grid), nn.Flatten()]
    for width in (inputs * grid**2, _WIDTH):
        layers += [small_linear(width, _WIDTH), nn.ReLU(inplace=True), nn.Dropout(0.2)]
    return nn.Sequential(*layers), _WIDTH


def small_linear(inputs: int, outputs: int) -> nn.Linear:
    """A layer that starts as the authors' dense layers and classifier do."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, 0, 0.005)
    nn.init.zeros_(layer.bias)
    return layer
