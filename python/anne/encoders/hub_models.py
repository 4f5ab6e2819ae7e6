"""Loading and running the image and text models of transformers."""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from PIL import Image

from anne.data.inputs.base import KINDS, Inputs
from anne.data.inputs.images import Images
from anne.data.inputs.texts import Texts
from anne.encoders.base import Vectors
from anne.encoders.pretrained import blaming
from anne.encoders.tokens import whole, window_length
from anne.errors import InputError, some
from anne.runtime.devices import pick_device

# Of a longer text, so many windows are taken, evenly spread.
MOST_WINDOWS = 32
_CHARACTERS_PER_PIECE = 4096
_WINDOWS_PER_BATCH = 32
# DINOv2 takes any size. An image within the smaller side gains nothing from the larger one.
DINO_SIDES = (168, 224)
_LEAST_DECODED_SIDE = 448
_MAIN_INPUTS = {Images.kind: "pixel_values", Texts.kind: "input_ids"}

Loaded = TypeVar("Loaded")


class HubModel(NamedTuple):
    model: Any
    preprocessor: Any  # an image processor, or a tokenizer
    has_pooler: bool


def open_model(name: str, revision: str | None, kind: str, device: str | None) -> HubModel:
    """A folder has no `revision`."""
    return _local_first(name, revision, partial(_load, name, kind, pick_device(device)))


def load(
    name: str, revision: str | None, kind: str, device: str | None
) -> Callable[[Inputs, bool], Vectors]:
    """A function from a batch, and whether to read its texts in windows, to its vectors."""
    model, preprocessor, has_pooler = open_model(name, revision, kind, device)

    def encode(batch: Any, in_windows: bool) -> Vectors:
        with blaming(name, f"failed on these {kind}"), torch.inference_mode():
            if kind == Images.kind:
                output = _encode_images(model, preprocessor, has_pooler, batch)
            else:
                output = _encode_texts(model, preprocessor, batch, in_windows)
            vectors = output.float().cpu().numpy()
        if not np.isfinite(vectors).all():
            raise InputError(f"The encoder {name} gives vectors that are not finite.")
        return vectors

    return encode


def load_tokenizer(name: str, revision: str | None) -> Any:
    return _local_first(name, revision, partial(_load_tokenizer, name))


def batching_order(inputs: Inputs, rows: list[int]) -> list[int]:
    """Texts of like length waste little on padding."""
    if not isinstance(inputs, Texts):
        return rows
    return sorted(rows, key=lambda row: -len(inputs.values[row]))


def _local_first(
    name: str, revision: str | None, read: Callable[[dict[str, Any]], Loaded]
) -> Loaded:
    with blaming(name, "cannot be loaded"), _quiet():
        options = {"revision": revision, "trust_remote_code": False}
        try:  # Without asking the Hub, so that a machine that is offline does not wait for it.
            return read(options | {"local_files_only": True})
        except (OSError, ValueError, AttributeError, TypeError) as error:
            if revision is None or isinstance(error, InputError):
                raise
            return read(options)


def _load(name: str, kind: str, device: torch.device, options: dict[str, Any]) -> HubModel:
    import transformers

    model, report = transformers.AutoModel.from_pretrained(
        name,
        use_safetensors=True,  # The other format is a pickle.
        dtype=torch.float32,
        output_loading_info=True,
        **options,
    )
    # A weight that the file lacks is random, and would differ between cached and new vectors.
    missing = sorted(report["missing_keys"])
    if essential := [key for key in missing if "pooler" not in key]:
        raise InputError(f"The encoder {name} has no weights for {some(essential)}.")
    model = getattr(model, "vision_model" if kind == Images.kind else "text_model", model)
    if model.config.is_encoder_decoder:
        model = model.get_encoder()
    if model.main_input_name != _MAIN_INPUTS.get(kind):
        raise InputError(
            f"--encoder: {name} does not take {kind}. {KINDS[kind].default_encoder} does."
        )
    model = model.to(device).eval()
    if kind == Images.kind:
        loader: Any = transformers.AutoImageProcessor
        return HubModel(model, loader.from_pretrained(name, **options), not missing)
    return HubModel(model, _load_tokenizer(name, options), not missing)


def _load_tokenizer(name: str, options: dict[str, Any]) -> Any:
    import transformers

    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, **options)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):  # What it makes up from no files.
        raise FileNotFoundError("its tokenizer's files are missing")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer


def _encode_images(model: Any, processor: Any, has_pooler: bool, batch: Images) -> torch.Tensor:
    def pixels_of(row: int) -> torch.Tensor:
        image = batch.open(row, _LEAST_DECODED_SIDE)
        if is_dino(model):
            return _dino_pixels(image, processor)
        pixels: torch.Tensor = processor(images=image, return_tensors="pt")["pixel_values"]
        return pixels[0]

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        pixels = list(pool.map(pixels_of, range(len(batch))))
    vectors: dict[int, torch.Tensor] = {}
    for shape in {image.shape for image in pixels}:
        rows = [row for row, image in enumerate(pixels) if image.shape == shape]
        alike = torch.stack([pixels[row] for row in rows]).to(model.device)
        vectors.update(zip(rows, pooled_vectors(model, has_pooler, alike), strict=True))
    return torch.stack([vectors[row] for row in range(len(batch))])


def pooled_vectors(model: Any, has_pooler: bool, prepared: torch.Tensor) -> torch.Tensor:
    output = model(pixel_values=prepared)
    if not has_pooler or (pooled := output.get("pooler_output")) is None:
        states = output.last_hidden_state
        pooled = states.mean((2, 3)) if states.ndim == 4 else states.mean(1)
    vectors: torch.Tensor = pooled.flatten(1)
    return vectors


def is_dino(model: Any) -> bool:
    return bool(model.config.model_type.startswith("dinov2"))


def _dino_pixels(image: Image.Image, processor: Any) -> torch.Tensor:
    """The whole image as a square, since a crop could cut off what the label is about."""
    small, large = DINO_SIDES
    if max(image.size) > small:
        image = image.resize((large, large), Image.Resampling.BICUBIC)
    pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255
    if max(image.size) <= small:  # In floats: rounding would draw steps across the smooth result.
        pixels = torch.nn.functional.interpolate(pixels[None], (small, small), mode="bicubic")[0]
    mean, deviation = torch.tensor([processor.image_mean, processor.image_std])[..., None, None]
    return pixels.sub(mean).div(deviation)


def _encode_texts(model: Any, tokenizer: Any, batch: Texts, in_windows: bool) -> torch.Tensor:
    """The mean of each text's token vectors: of those in its first window, or in all."""
    positions = getattr(model.config, "max_position_embeddings", None)
    length = window_length(tokenizer.model_max_length, positions)
    if in_windows:
        windows = [_windows(tokenizer, text, length) for text in batch.values]
    else:
        tokens = tokenizer(list(map(whole, batch.values)), truncation=True, max_length=length)
        windows = [[ids] for ids in tokens["input_ids"]]
    flat = [ids for own in windows for ids in own]
    sums = torch.cat(
        [
            _sum_states(model, tokenizer, flat[start : start + _WINDOWS_PER_BATCH])
            for start in range(0, len(flat), _WINDOWS_PER_BATCH)
        ]
    )
    parts = zip(torch.split(sums, list(map(len, windows))), windows, strict=True)
    return torch.stack([part.sum(0) / max(sum(map(len, own)), 1) for part, own in parts])


def _windows(tokenizer: Any, text: str, length: int) -> list[list[int]]:
    """Runs of about equal length, each framed by the special tokens as a whole text is."""
    if len(text) > MOST_WINDOWS * _CHARACTERS_PER_PIECE:  # It would be slow even to split.
        starts = np.linspace(0, len(text) - _CHARACTERS_PER_PIECE, MOST_WINDOWS, dtype=int)
        text = " ".join(text[start : start + _CHARACTERS_PER_PIECE] for start in starts)
    tokens = tokenizer(whole(text), return_special_tokens_mask=True, verbose=False)
    ids, own = tokens["input_ids"], np.flatnonzero(np.equal(tokens["special_tokens_mask"], 0))
    if len(ids) <= length:
        return [ids]
    head, body, tail = ids[: own[0]], ids[own[0] : own[-1] + 1], ids[own[-1] + 1 :]
    runs = np.array_split(body, math.ceil(len(body) / (length - len(head) - len(tail))))
    chosen = np.linspace(0, len(runs) - 1, min(len(runs), MOST_WINDOWS)).round().astype(int)
    return [[*head, *runs[number].tolist(), *tail] for number in chosen]


def _sum_states(model: Any, tokenizer: Any, windows: list[list[int]]) -> torch.Tensor:
    lengths = torch.tensor(list(map(len, windows)))
    mask = torch.arange(max(int(lengths.max()), 1)) < lengths[:, None]
    ids = torch.full(mask.shape, tokenizer.pad_token_id)
    ids[mask] = torch.tensor([token for window in windows for token in window], dtype=ids.dtype)
    mask = mask.long().to(model.device)
    states = model(input_ids=ids.to(model.device), attention_mask=mask).last_hidden_state
    sums: torch.Tensor = (states * mask[..., None]).sum(1)
    return sums


@contextmanager
def _quiet() -> Iterator[None]:
    """Without the loading bar, and the table of a classifier's weights that go unused."""
    from transformers.utils import logging

    log: Any = logging
    level, had_bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    finally:
        log.set_verbosity(level)
        if had_bars:
            log.enable_progress_bar()
