"""PreAct ResNet-18 (He et al., 2016) for small images, as ANNE's authors build it."""

from torch import Tensor, nn


class PreActBlock(nn.Module):
    """Its shortcut starts after the activation, or with `raw_identity` only where it projects."""

    def __init__(self, inputs: int, outputs: int, stride: int, raw_identity: bool) -> None:
        super().__init__()
        self.activate = nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(inplace=True))
        self.residual = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
            nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
        )
        reshapes = stride != 1 or inputs != outputs
        self.project = nn.Conv2d(inputs, outputs, 1, stride, bias=False) if reshapes else None
        self.raw_identity = raw_identity

    def forward(self, inputs: Tensor) -> Tensor:
        activated = self.activate(inputs)
        if self.project is not None:
            shortcut = self.project(activated)
        else:
            shortcut = inputs if self.raw_identity else activated
        outputs: Tensor = self.residual(activated) + shortcut
        return outputs


def preact_resnet18(shape: tuple[int, ...], *, v1: bool = False) -> tuple[nn.Module, int]:
    """`v1` has no activation after the first convolution, and identities that skip the blocks'."""
    layers: list[nn.Module] = [nn.Conv2d(shape[0], 64, 3, padding=1, bias=False)]
    if not v1:
        layers += [nn.BatchNorm2d(64), nn.ReLU(inplace=True)]
    inputs = 64
    for outputs, stride in ((64, 1), (128, 2), (256, 2), (512, 2)):
        layers += [PreActBlock(inputs, outputs, stride, v1), PreActBlock(outputs, outputs, 1, v1)]
        inputs = outputs
    # Nothing follows the last block, so the features are signed.
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()), inputs
