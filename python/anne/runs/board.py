"""A run's metrics for TensorBoard, which is an optional extra."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from anne.errors import InputError


def require_tensorboard() -> None:
    if find_spec("tensorboard") is None:
        raise InputError("tensorboard=true needs TensorBoard: pip install tensorboard.")


class Board:
    def __init__(self, folder: Path, epochs_done: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        # Hides whatever a killed run logged past its checkpoint.
        self._writer: Any = SummaryWriter(str(folder), purge_step=epochs_done + 1)

    def log(self, record: dict[str, Any]) -> None:
        for key, value in record.items():
            if key not in ("epoch", "format_version") and isinstance(value, int | float):
                self._writer.add_scalar(key, value, record["epoch"])
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
