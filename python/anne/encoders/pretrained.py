"""Pretrained image and text encoders, from the Hugging Face Hub or a folder."""

import hashlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import huggingface_hub
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from anne.data.content import image_at
from anne.data.dataset import Inputs
from anne.data.labels.classes import some
from anne.errors import InputError

DEFAULT_ENCODERS = {
    "images": "facebook/dinov2-small",
    "texts": "sentence-transformers/all-MiniLM-L6-v2",
}
MAX_TOKENS = 256
# DINOv2 takes any size. An image within the smaller side gains nothing from the larger one.
_DINO_SIDES = (168, 224)
_LEAST_DECODED_SIDE = 448
_MODEL_SUFFIXES = (".json", ".safetensors", ".txt", ".model")

Encode: TypeAlias = Callable[[Inputs], NDArray[np.float32]]


@dataclass(frozen=True)
class EncoderSource:
    name: str
    fingerprint: str
    revision: str | None = None
    """The Hub's commit. A folder has none."""

    def load(self, kind: str, device: str | torch.device) -> Encode:
        with _blaming(self.name, "cannot be loaded"), _quiet():
            try:  # Without asking the Hub, so that a machine that is offline does not wait for it.
                run = self._load(kind, device, local_files_only=True)
            except (OSError, ValueError, AttributeError, TypeError):
                if self.revision is None:
                    raise
                run = self._load(kind, device, local_files_only=False)

        def encode(batch: Inputs) -> NDArray[np.float32]:
            with _blaming(self.name, f"failed on these {kind}"), torch.inference_mode():
                vectors = run(batch).float().cpu().numpy()
            if not np.isfinite(vectors).all():
                raise InputError(f"The encoder {self.name} gives vectors that are not finite.")
            return vectors

        return encode

    def _load(
        self, kind: str, device: str | torch.device, *, local_files_only: bool
    ) -> Callable[[Inputs], torch.Tensor]:
        import transformers

        options: dict[str, Any] = {
            "revision": self.revision,
            "local_files_only": local_files_only,
            "trust_remote_code": False,
        }
        model, report = transformers.AutoModel.from_pretrained(
            self.name,
            use_safetensors=True,  # The other format is a pickle.
            dtype=torch.float32,
            output_loading_info=True,
            **options,
        )
        # A weight that the file lacks is random, and would differ between cached and new vectors.
        missing = sorted(report["missing_keys"])
        if essential := [key for key in missing if "pooler" not in key]:
            raise InputError(f"The encoder {self.name} has no weights for {some(essential)}.")
        model = getattr(model, "vision_model" if kind == "images" else "text_model", model)
        if model.config.is_encoder_decoder:
            model = model.get_encoder()
        if model.main_input_name != ("pixel_values" if kind == "images" else "input_ids"):
            raise InputError(
                f"--encoder: {self.name} does not take {kind}. {DEFAULT_ENCODERS[kind]} does."
            )
        model = model.to(device).eval()
        if kind == "images":
            loader: Any = transformers.AutoImageProcessor
            processor = loader.from_pretrained(self.name, **options)
            return partial(_encode_images, model, processor, not missing)
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(self.name, **options)
        if len(tokenizer) <= len(tokenizer.all_special_tokens):  # What it makes up from no files.
            raise FileNotFoundError("its tokenizer's files are missing")
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return partial(_encode_texts, model, tokenizer)


def find_encoder(name: str) -> EncoderSource:
    """Identify the encoder without loading it. The Hub is asked only the first time."""
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        if not (folder / "config.json").is_file():
            raise InputError(
                f"--encoder: {folder} has no config.json. Write it with save_pretrained()."
            )
        digest = hashlib.sha256()
        with _blaming(name, "cannot be read"):
            for path in sorted(folder.iterdir()):
                if path.suffix in _MODEL_SUFFIXES and path.is_file():
                    with path.open("rb") as file:
                        digest.update(hashlib.file_digest(file, "sha256").digest())
        return EncoderSource(str(folder.resolve()), digest.hexdigest()[:40])
    with _blaming(name, "is not a folder, and cannot be fetched from the Hugging Face Hub"):
        config = huggingface_hub.try_to_load_from_cache(name, "config.json")
        if not isinstance(config, str):
            config = huggingface_hub.hf_hub_download(name, "config.json")
    revision = Path(config).parent.name
    return EncoderSource(name, revision, revision)


def _encode_images(model: Any, processor: Any, has_pooler: bool, batch: Inputs) -> torch.Tensor:
    def pixels_of(row: int) -> torch.Tensor:
        image = image_at(batch, row, _LEAST_DECODED_SIDE)
        if model.config.model_type.startswith("dinov2"):
            return _dino_pixels(image, processor)
        pixels: torch.Tensor = processor(images=image, return_tensors="pt")["pixel_values"]
        return pixels[0]

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        pixels = list(pool.map(pixels_of, range(len(batch))))
    vectors: dict[int, torch.Tensor] = {}
    for shape in {image.shape for image in pixels}:
        rows = [row for row, image in enumerate(pixels) if image.shape == shape]
        output = model(pixel_values=torch.stack([pixels[row] for row in rows]).to(model.device))
        if not has_pooler or (pooled := output.get("pooler_output")) is None:
            states = output.last_hidden_state
            pooled = states.mean((2, 3)) if states.ndim == 4 else states.mean(1)
        vectors.update(zip(rows, pooled.flatten(1), strict=True))
    return torch.stack([vectors[row] for row in range(len(batch))])


def _dino_pixels(image: Image.Image, processor: Any) -> torch.Tensor:
    """The whole image as a square, since a crop could cut off what the label is about."""
    small, large = _DINO_SIDES
    if max(image.size) > small:
        image = image.resize((large, large), Image.Resampling.BICUBIC)
    pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255
    if max(image.size) <= small:  # In floats: rounding would draw steps across the smooth result.
        pixels = torch.nn.functional.interpolate(pixels[None], (small, small), mode="bicubic")[0]
    mean, deviation = torch.tensor([processor.image_mean, processor.image_std])[..., None, None]
    return pixels.sub(mean).div(deviation)


def _encode_texts(model: Any, tokenizer: Any, batch: Inputs) -> torch.Tensor:
    """The mean of each text's token vectors."""
    positions = getattr(model.config, "max_position_embeddings", MAX_TOKENS)
    tokens = tokenizer(
        # JSON can hold half an emoji, which the tokenizer refuses.
        [str(text).encode(errors="replace").decode() for text in batch],
        padding=True,
        padding_side="right",
        truncation=True,
        max_length=min(MAX_TOKENS, tokenizer.model_max_length, positions),
        return_tensors="pt",
    ).to(model.device)
    mask = tokens["attention_mask"]
    states = model(input_ids=tokens["input_ids"], attention_mask=mask).last_hidden_state
    means: torch.Tensor = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(1)
    return means


@contextmanager
def _blaming(name: str, what: str) -> Iterator[None]:
    """The libraries raise many kinds of error for an encoder that is absent or unfit."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(f"The encoder {name!r} {what} ({cause}).") from error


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
