"""The seconds that an epoch of the CIFAR-10 recipe takes, on generated images.

python -m bench.epoch [--images N] [--device NAME] [--set KEY=VALUE]...
"""

import argparse
from typing import Any

import numpy as np
from numpy.typing import NDArray

import anne
from bench.usable_gpu import require_gpu

RECIPE, IMAGES, CLASSES = "anne-cifar10-sym50", 50_000, 10
PHASES = ("features", "selection", "training")


def generate(count: int) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Images of CIFAR's shape whose classes can be learnt: a pattern for each, under noise."""
    random = np.random.default_rng(0)
    looks = random.integers(0, 128, (CLASSES, 4, 4, 3), np.uint8).repeat(8, 1).repeat(8, 2)
    labels = np.arange(count) % CLASSES
    return looks[labels] + random.integers(0, 128, (count, 32, 32, 3), np.uint8), labels


def time_epochs(count: int, device: str, **settings: Any) -> list[dict[str, float]]:
    """The seconds of each phase in three epochs. The first also warms the device up."""
    images, labels = generate(count)
    settings = {"recipe": RECIPE, "epochs": 3, **settings}
    run = anne.train(images, labels=labels, device=device, progress=False, **settings)
    return [{phase: record[f"{phase}_seconds"] for phase in PHASES} for record in run.metrics]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--images", type=int, default=IMAGES)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args(arguments)
    if options.device.lower().startswith("cuda"):
        require_gpu(options.device)
    settings = dict(text.partition("=")[::2] for text in options.set)
    epochs = time_epochs(options.images, options.device, **settings)
    phases = ", ".join(f"{phase} {seconds:.2f}" for phase, seconds in epochs[-1].items())
    print(
        f"{sum(epochs[-1].values()):.2f} s an epoch of {options.images:,} images ({phases}); "
        f"the first took {sum(epochs[0].values()):.2f} s. The aim is 6 s for {IMAGES:,} on an H100."
    )


if __name__ == "__main__":
    main()
