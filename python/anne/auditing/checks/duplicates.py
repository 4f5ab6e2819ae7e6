"""Groups of samples that are the same, or nearly, within the data and across to a test set."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import anne_core
from anne.auditing.checks.base import Copies, Neighbours, Report, Subject
from anne.auditing.samples import AuditSamples
from anne.data.inputs.images import Images
from anne.data.inputs.records import Records
from anne.data.labels.classes import key_of
from anne.runtime import progress

# Cosine distances mean little by themselves, so a near copy is one that is much nearer than is
# usual in this data, and also much nearer than the rest of the sample's own neighbours.
_USUAL_RANK = 10
_SHARE_OF_USUAL = 0.15
_SHARE_OF_OWN = 0.3
# With fewer features, different samples lie that near by chance.
MIN_FEATURES = 32
# Saving a small image as JPEG moves its embedding far, so fairly near images are also compared
# as grey thumbnails, whose difference is measured against their contrast.
_SHARE_OF_USUAL_FOR_PIXELS = 0.6
_SHARE_OF_CONTRAST = 0.06
_THUMBNAIL_SIDE = 16

Pairs: TypeAlias = tuple[NDArray[Any], NDArray[Any]]


def check(subject: Subject) -> Report:
    """Groups with different labels come first, then those shared with the test set."""
    samples, groups = subject.samples, subject.groups
    doubt, digests = np.nan_to_num(subject.error_probability, nan=2), samples.digests
    members = defaultdict(list)
    for row in np.flatnonzero(np.bincount(groups)[groups] > 1).tolist():
        members[groups[row]].append(row)
    found = []
    for rows in members.values():
        if samples.is_test(rows[0]):  # Copies within the test set alone.
            continue
        rows.sort(key=lambda row: -1 if samples.is_test(row) else doubt[row])
        exact = len({digests[row] for row in rows}) == 1
        labels = {key_of(samples.label(row)) for row in rows} - {None}
        found.append(Copies(rows, exact, len(labels) > 1, samples.is_test(rows[0])))
    return Report(sorted(found, key=lambda group: (not group.conflicting, not group.in_test)))


def group_samples(samples: AuditSamples, neighbours: Neighbours) -> NDArray[np.intp]:
    data, test, inputs = samples.data, samples.test, samples.data.dataset.inputs
    searches = [neighbours]
    if test is not None:
        searches.append(anne_core.knn(data.vectors, neighbours[0].shape[1], queries=test.vectors))

    def picture(row: int, least_side: int) -> Image.Image:
        images, at = samples.input(row)
        assert isinstance(images, Images)
        return images.open(at, least_side)

    is_wide = data.vectors.shape[1] >= MIN_FEATURES and not isinstance(inputs, Records)
    return find_groups(
        samples.digests,
        searches if is_wide else [],
        picture if isinstance(inputs, Images) else None,
    )


def find_groups(
    digests: Sequence[bytes],
    searches: Sequence[Neighbours],
    picture: Callable[[int, int], Image.Image] | None = None,
) -> NDArray[np.intp]:
    """A number for each sample, which its copies share.

    The test samples follow the data's in `digests`. `searches` holds the neighbours, in the data,
    of the data and then of the test set; with none, only exact copies are found. `picture` gives
    the image of a row, decoded at no less than a given side.
    """
    first_row: dict[bytes, int] = {}
    firsts = [first_row.setdefault(digest, row) for row, digest in enumerate(digests)]
    pairs = [(np.arange(len(digests)), np.array(firsts)), *_near_pairs(searches, picture)]
    left, right = (np.concatenate(side) for side in zip(*pairs, strict=True))
    graph = coo_array((np.ones(len(left)), (left, right)), shape=(len(digests), len(digests)))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.intp)


def _near_pairs(
    searches: Sequence[Neighbours], picture: Callable[[int, int], Image.Image] | None
) -> Iterator[Pairs]:
    if not searches:
        return
    distance = 1 - np.concatenate([similarity for similarity, _ in searches])
    index = np.concatenate([index for _, index in searches])
    reach = distance[: len(searches[0][0]), :_USUAL_RANK][:, -1]
    if not len(reach := reach[reach > 1e-5]):  # Among exact copies, it says nothing.
        return
    usual = np.median(reach)
    is_near = distance < np.minimum(_SHARE_OF_USUAL * usual, _SHARE_OF_OWN * distance[:, -1:])
    yield np.nonzero(is_near)[0], index[is_near]
    if picture is not None:
        rows = np.flatnonzero(
            ~is_near[:, 0] & (distance[:, 0] < _SHARE_OF_USUAL_FOR_PIXELS * usual)
        )
        rows = rows[_look_alike(rows, index[rows, 0], picture)]
        yield rows, index[rows, 0]


def _look_alike(
    left: NDArray[Any], right: NDArray[Any], picture: Callable[[int, int], Image.Image]
) -> NDArray[np.bool_]:
    @cache
    def thumbnail(row: int) -> NDArray[np.float32]:
        grey = picture(row, 4 * _THUMBNAIL_SIDE).convert("L")
        return np.asarray(grey.resize((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)), dtype=np.float32)

    alike = []
    with progress.counting("Comparing similar images", len(left)) as advance:
        for a, b in zip(map(thumbnail, left.tolist()), map(thumbnail, right.tolist()), strict=True):
            alike.append(np.sqrt(np.mean((a - b) ** 2)) < _SHARE_OF_CONTRAST * a.std())
            advance(1)
    return np.array(alike, dtype=bool)
