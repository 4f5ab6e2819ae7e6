"""VGG-19 with BatchNorm (Simonyan and Zisserman, 2015), as ANNE uses it on ANIMAL-10N."""

from torch import nn

_STAGES = ((64, 2), (128, 2), (256, 4), (512, 4), (512, 4))  # channels, convolutions
_GRID = 2  # what five poolings leave of 64 pixels
_WIDTH = 4096


def vgg19_bn(shape: tuple[int, ...]) -> tuple[nn.Module, int]:
    layers: list[nn.Module] = []
    inputs = shape[0]
    for outputs, depth in _STAGES:
        for _ in range(depth):
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
            nn.init.kaiming_normal_(convolution.weight, mode="fan_out", nonlinearity="relu")
            layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
            inputs = outputs
        layers.append(nn.MaxPool2d(2, ceil_mode=True))
    layers += [nn.AdaptiveAvgPool2d(_GRID), nn.Flatten()]
    for width in (inputs * _GRID**2, _WIDTH):
        layers += [nn.Linear(width, _WIDTH), nn.ReLU(inplace=True), nn.Dropout(0.2)]
    return nn.Sequential(*layers), _WIDTH
