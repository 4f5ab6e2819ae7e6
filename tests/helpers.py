"""Short ways to the package's own types, for tests of its parts."""

import numpy as np

from anne.data.image_files import ImageFiles
from anne.data.inputs.features import Features
from anne.data.inputs.images import Images
from anne.data.inputs.network import Form
from anne.data.inputs.texts import Texts
from anne.data.labels.columns import Columns
from anne.data.loading import read_dataset
from anne.data.readers.request import Request
from anne.methods.registry import METHODS

SELECTING_METHODS = [name for name, method in METHODS.items() if method.selector]


def read_samples(
    data,
    *,
    label_column=None,
    id_column=None,
    true_label_column=None,
    text_column=None,
    is_test=False,
    seed=0,
    **request,
):
    columns = Columns(label_column, id_column, true_label_column, is_test, text_column)
    return read_dataset(data, Request(columns, **request), seed)


def inputs_of(values):
    if isinstance(values, ImageFiles):
        return Images(values)
    return {1: Texts, 2: Features, 4: Images}[np.ndim(values)](values)


def form_of(shape):
    return Form(Features if len(shape) == 1 else Images, shape)
