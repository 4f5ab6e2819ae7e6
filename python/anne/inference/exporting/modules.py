"""Torch modules as parts of a graph."""

import copy
import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr

import onnx
import onnx.inliner
import torch
from torch import Tensor, nn

from anne.errors import InputError
from anne.inference.exporting.graph import OPSET

_MOST_BYTES = 2_000_000_000  # A protocol buffer ends at 2 GiB.


def converted(
    module: nn.Module, name: str, examples: Sequence[Tensor], free_axes: Sequence[int] = (0,)
) -> onnx.ModelProto:
    """The module for inputs like the `examples`, but of any size along the `free_axes`."""
    tensors = (*module.parameters(), *module.buffers())
    if sum(tensor.nbytes for tensor in tensors) > _MOST_BYTES:
        raise InputError(
            f"Cannot export {name}: one ONNX file holds at most 2 GB. Train with a smaller model."
        )
    if any(tensor.device.type != "cpu" for tensor in tensors):
        module = copy.deepcopy(module).cpu()
    if len(examples) == 1:  # The exporter would give a buffer `mean` and a mean's result one name.
        module = nn.Sequential(module)
    free = tuple(dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC) for _ in examples)
    try:
        with _quiet(), torch.no_grad():
            program = torch.onnx.export(
                module.eval(),
                tuple(examples),
                dynamic_shapes=free,
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
                optimize=False,  # The runtime does the same, in far less time.
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")[:300]
        raise InputError(
            f"torch.onnx cannot convert {name} for batches of any size ({cause}). "
            "Train with another model, or serve this one with anne.load."
        ) from error
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    model = onnx.inliner.inline_local_functions(model) if model.functions else model
    if any(node.op_type == "CastLike" for node in model.graph.node):
        model = onnx.shape_inference.infer_shapes(model)
        _name_the_casts(model.graph)
    return model


def _name_the_casts(graph: onnx.GraphProto) -> None:
    """onnxruntime warns, whenever it loads the file, of each CastLike between two constants."""
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "CastLike" and (to := types.get(node.input[1])):
            node.CopyFrom(onnx.helper.make_node("Cast", node.input[:1], node.output, to=to))


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter remarks on its own workings, and prints whole graphs when it fails."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)
