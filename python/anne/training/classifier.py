"""The names under which release 0.1 pickled a `Classifier`."""

from anne.inference.classifier import Classifier, load
from anne.inference.model_file import ModelCard

Blueprint = ModelCard

__all__ = ["Blueprint", "Classifier", "load"]
