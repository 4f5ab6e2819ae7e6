"""Every back end of this machine behind one face: NumPy in, NumPy out."""

import contextlib
import os
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch

import anne_core
from anne_core import _kernels, _places


class Backend:
    def __getattr__(self, kernel):
        function = getattr(anne_core, kernel)
        return lambda *arguments, **options: self.call(function, arguments, options)


class Simd(Backend):
    is_cuda = False

    def __init__(self, name):
        self.name = name

    def call(self, function, arguments, options):
        with mock.patch.dict(os.environ, ANNE_SIMD=self.name):
            return function(*arguments, **options)


class Cuda(Backend):
    name = "cuda"
    is_cuda = True
    device = torch.device("cuda", 0)

    def call(self, function, arguments, options):
        result = function(self.upload(arguments[0]), *arguments[1:], **options)
        parts = result if isinstance(result, tuple) else [result]
        assert {part.device for part in parts} == {self.device}
        arrays = [part.cpu().numpy() for part in parts]
        return type(result)(*arrays) if isinstance(result, tuple) else arrays[0]

    def upload(self, array):
        """A tensor with the array's strides, where torch can express them."""
        try:
            span = 1 + sum(
                (n - 1) * s // array.itemsize
                for n, s in zip(array.shape, array.strides, strict=True)
            )
            flat = np.lib.stride_tricks.as_strided(array, [span], [array.itemsize])
            strides = [step // array.itemsize for step in array.strides]
            if min(strides) >= 0 and array.size:
                return self.copy_in(flat).as_strided(array.shape, strides)
            return self.copy_in(array)
        except (TypeError, ValueError):
            return self.copy_in(array.astype(np.float64))

    def copy_in(self, array):
        return torch.from_numpy(array.copy()).to(self.device)


class Emulated(Cuda):
    """The CUDA kernels and their Python side, with CPU tensors standing for device memory."""

    device = torch.device("cpu")

    def __init__(self, name):
        self.name = name

    def call(self, function, arguments, options):
        with self.standing_in():
            return super().call(function, arguments, options)

    @contextlib.contextmanager
    def standing_in(self):
        real_empty = torch.empty

        def spoilt(*shape, **options):
            # Fresh pages are zero, which would hide a read of what was never written.
            tensor = real_empty(*shape, **options)
            tensor.view(-1).view(torch.uint8).fill_(0x7F)
            return tensor

        with (
            mock.patch.dict(os.environ, ANNE_EMULATE=self.name),
            mock.patch.object(
                _kernels, "place_for", lambda progress=None, **_: _places.Gpu(self.device, progress)
            ),
            mock.patch.object(torch, "empty", spoilt),
            mock.patch.object(torch.cuda, "device", contextlib.nullcontext),
            mock.patch.object(
                torch.cuda, "current_stream", lambda _: SimpleNamespace(cuda_stream=0)
            ),
        ):
            yield


IS_EMULATED = anne_core.build_info()["cuda_targets"] == ["emulator"]
HAS_GPU = not IS_EMULATED and torch.cuda.is_available() and not _places.obstacle(Cuda.device)


def available():
    backends = [Simd(name) for name in anne_core.build_info()["available_simd"]]
    if IS_EMULATED:
        backends += map(Emulated, ["sm80-forward", "sm75-backward"])
    return backends + [Cuda()] * HAS_GPU
