"""A trained network with its preprocessing and class names, and the file that keeps them."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import nn

from anne.augment.crops import Cropper
from anne.data.dataset import Inputs, Samples, kind_of
from anne.data.loading import read_samples
from anne.errors import InputError
from anne.feeding.feeds import check_fit, plain_batches
from anne.models import CUSTOM, build_network
from anne.runtime.devices import pick_device
from anne.runtime.progress import counting, showing
from anne.runtime.tensor_file import pack, read_about
from anne.training.display import Display

FORMAT_VERSION = 1
MODEL_FILE = "model.safetensors"
_VALUES_IN_A_BATCH = 1 << 22


@dataclass(frozen=True)
class Blueprint:
    """What, beside its weights, it takes to rebuild a network and to feed it."""

    model: str
    input_shape: tuple[int, ...]
    classes: list[Any]
    crop_share: float = 1.0
    float_images: bool = False
    encoder: dict[str, str] | None = None
    text_column: str | None = None
    feature_columns: Sequence[str] | None = None


class Classifier:
    """Labels new data as a run would. Get one from `anne.load`, or as `Run.classifier`.

    Attributes:
        model: the network, in eval mode. It maps N×d features (an encoder's embeddings, if the
            run had one), or N×C×H×W pixels from 0 to 255, to logits.
        classes: the label of each logit.
    """

    def __init__(self, model: nn.Module, blueprint: Blueprint) -> None:
        self.model, self.classes, self._blueprint = model.eval(), blueprint.classes, blueprint

    def predict(self, data: Any, **options: Any) -> pd.DataFrame:
        """Each sample's `id`, `label` and `confidence`. It takes what `predict_proba` takes."""
        table = self.predict_proba(data, **options)
        probs = table.to_numpy()
        labels = pd.Series(self.classes).to_numpy()[probs.argmax(axis=1)]
        return pd.DataFrame({"id": table.index, "label": labels, "confidence": probs.max(axis=1)})

    def predict_proba(
        self,
        data: Any,
        *,
        id_column: str | None = None,
        text_column: str | None = None,
        split: str | None = None,
        progress: bool = True,
    ) -> pd.DataFrame:
        """A row per sample, indexed by id, and a column per class.

        `data` is anything that `anne.train` takes, or a list of strings for a model of texts.
        What cannot be read is left out, with a note unless `progress` is false.
        """
        display, blueprint = Display(progress), self._blueprint
        device = next(self.model.parameters()).device
        with showing(progress):
            samples = self._read(data, id_column, text_column, split)
            for note in samples.notes:
                display.say(note)
            inputs = self._embed(samples.inputs, device, display)
            check_fit("new", inputs, blueprint.input_shape, blueprint.float_images, any_colour=True)
            cropper = Cropper(blueprint.input_shape, share=blueprint.crop_share)
            size = max(1, min(512, _VALUES_IN_A_BATCH // int(np.prod(blueprint.input_shape))))
            probs = []
            with torch.no_grad(), counting("Predicting", len(inputs)) as advance:
                for batch in plain_batches(inputs, cropper, size, device):
                    probs.append(self.model(batch).softmax(dim=1).cpu())
                    advance(len(batch))
        index = pd.Index(samples.ids, name="id")
        return pd.DataFrame(torch.cat(probs).double().numpy(), index, self.classes)

    def _read(
        self, data: Any, id_column: str | None, text_column: str | None, split: str | None
    ) -> Samples:
        if self._blueprint.text_column is not None:
            text_column = text_column or self._blueprint.text_column
            if isinstance(data, list | tuple | pd.Series | np.ndarray):
                if not len(data) or not all(isinstance(text, str) for text in data):
                    raise InputError(
                        "This model takes texts: a table's path, or a list of strings."
                    )
                return Samples(np.array(data, dtype=object), np.arange(len(data)))
        elif text_column is not None:
            raise InputError("--text-column: this model was not trained on texts.")
        return read_samples(
            data,
            id_column=id_column,
            text_column=text_column,
            split=split,
            ignore_labels=True,
            feature_columns=self._blueprint.feature_columns,
        )

    def _embed(self, inputs: Inputs, device: torch.device, display: Display) -> Inputs:
        encoder = self._blueprint.encoder
        if encoder is None or kind_of(inputs) == "features":
            return inputs
        from anne.encoders.embedding import embed

        result = embed(inputs, encoder["name"], device, progress=display.visible)
        if result.fingerprint != encoder["fingerprint"]:
            # A folder's fingerprint is of its files. The Hub's also changes with a model's card.
            if Path(encoder["name"]).is_dir():
                raise InputError(f"The encoder in {encoder['name']} has changed since training.")
            display.say(
                f"The model was trained on revision {encoder['fingerprint']} of {encoder['name']}, "
                f"and this is {result.fingerprint}. If its weights differ, train again."
            )
        return result.vectors


def serialise(classifier: Classifier) -> bytes:
    about = {"format_version": FORMAT_VERSION} | asdict(classifier._blueprint)
    return pack(classifier.model.state_dict(), about)


def load(
    run: str | os.PathLike[str],
    *,
    model: nn.Module | None = None,
    device: str | torch.device | None = None,
) -> Classifier:
    """Loads the model of a run, with its preprocessing and class names.

    Args:
        run: a run's folder, or its `model.safetensors`.
        model: only for a run of your own module: another like it, which gets the weights.
        device: such as "cpu" or "cuda:1"; by default a CUDA device if there is one.
    """
    where, path = pick_device(device), Path(run).expanduser()
    path = path / MODEL_FILE if path.is_dir() else path
    blueprint, weights = read_model(path)
    if blueprint.model == CUSTOM and model is None:
        raise InputError(f"{path} is of your own module. Use anne.load(run, model=module).")
    if blueprint.model != CUSTOM and model is not None:
        raise InputError(f"{path} is of {blueprint.model}, so leave out model=.")
    with torch.random.fork_rng([]):  # The initial weights are overwritten at once.
        network = build_network(
            blueprint.model if model is None else model,
            blueprint.input_shape,
            len(blueprint.classes),
            weights["mean"],
            weights["deviation"],
        )
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"The weights in {path} do not fit the network. {cause}") from error
    return Classifier(network.to(where), blueprint)


def read_model(path: Path) -> tuple[Blueprint, dict[str, torch.Tensor]]:
    if not path.is_file():
        raise InputError(f"{path} does not exist. Name the folder of a run that has finished.")
    try:
        about = read_about(path)
        if about["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a later release of anne. Upgrade to read it.")
        known = {key.name: about[key.name] for key in fields(Blueprint) if key.name in about}
        blueprint = replace(Blueprint(**known), input_shape=tuple(about["input_shape"]))
        weights = safetensors.torch.load_file(path)
        return blueprint, weights | {key: weights[key] for key in ("mean", "deviation")}
    except InputError:
        raise
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a model that anne wrote.") from error
