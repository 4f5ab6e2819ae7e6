"""`anne doctor`."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from typing import Annotated

import typer

from anne.errors import InputError
from anne.runtime.devices import torch_obstacle

_OLDEST_GPU_OF_THE_CORE = (7, 5)


def doctor(
    require_gpu: Annotated[
        bool,
        typer.Option(
            "--require-gpu", help="Fail unless there is a GPU, and the kernels run on every one."
        ),
    ] = False,
) -> None:
    """Show versions and devices, and check each back end against a slow reference."""
    import torch

    import anne_core
    from anne_core._places import obstacle
    from anne_core._self_test import failures

    try:
        info = anne_core.build_info()
    except ValueError as error:
        raise InputError(str(error)) from error
    packages = (f"{name} {version(name)}" for name in ("numpy", "torch", "torchvision"))
    _show("anne", info["version"])
    _show("Python", f"{platform.python_version()} on {platform.platform()}")
    _show("Packages", ", ".join(packages))
    _show("Instruction set", f"{info['simd']}, on {info['threads']} threads")
    _show("CUDA targets", " ".join(info["cuda_targets"]) or "none: built without nvcc")

    results = []
    for simd in info["available_simd"]:
        with _instruction_set(simd):
            results.append(_report(f"CPU, {simd}", failures(lambda array: array)))
    gpus, checked = torch.cuda.device_count(), 0
    for index in range(gpus):
        device = torch.device("cuda", index)
        if torch.cuda.is_available():
            gpu = torch.cuda.get_device_properties(device)
            size = f"{gpu.total_memory / 2**30:.0f} GiB"
            _show(str(device), f"{gpu.name}, sm_{gpu.major}{gpu.minor}, {size}")
        else:
            _show(str(device), "found by the driver")
        if cause := torch_obstacle(device):
            _show("", f"not used, the CPU computes instead: {cause}.")
        elif (gpu.major, gpu.minor) < _OLDEST_GPU_OF_THE_CORE:
            _show("", "runs networks and encoders. The CPU selects: the core needs sm_75 or later.")
        elif cause := obstacle(device):
            _show("", f"not used, the CPU computes instead: {cause}.")
        else:
            results.append(_report("", failures(partial(torch.as_tensor, device=device))))
            checked += 1
    if not gpus:
        _show("CUDA devices", "none that torch can see")
    if require_gpu and not gpus:
        raise InputError("--require-gpu: there is no GPU.")
    if require_gpu and checked < gpus:
        raise InputError(f"--require-gpu: the kernels load on {checked} of {gpus} GPUs.")
    if not all(results):
        raise typer.Exit(1)


@contextmanager
def _instruction_set(name: str) -> Iterator[None]:
    """The core reads this variable on every call, and takes an empty one for unset."""
    chosen, os.environ["ANNE_SIMD"] = os.getenv("ANNE_SIMD", ""), name
    try:
        yield
    finally:
        os.environ["ANNE_SIMD"] = chosen


def _report(backend: str, failures: list[str]) -> bool:
    _show(backend, "FAILED" if failures else "every kernel agrees with the reference")
    for failure in failures:
        _show("", failure)
    return not failures


def _show(name: str, value: str) -> None:
    print(f"{name:<17}{value}", flush=True)
