"""What training spends beside the network: on augmentation, on selection and in memory."""

from typing import NamedTuple


class Line(NamedTuple):
    """A row of the table."""

    title: str
    measured: str
    figure: str
    target: str = ""
    met: bool = True
