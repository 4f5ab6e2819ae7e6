"""A cell: runs that differ only in their seed. It is kept in `runs/NAME/`, as `cell.json`."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from anne.runtime.files import reading, write_whole

RUNS, _FILE = "runs", "cell.json"
# Settings that do not tell one cell from another.
NEUTRAL = ("recipe", "seed", "workers", "compile", "tensorboard")


@dataclass(frozen=True)
class Cell:
    # These four are its identity.
    recipe: str | None
    settings: dict[str, Any]  # the user's over the recipe's, always with method and noise
    digests: dict[str, Any]  # of the data
    device: str  # its type, on which the default network, schedule and precision depend

    inputs: dict[str, Any]  # the data as the user named it
    recipe_settings: dict[str, Any]
    recipe_data: str | None
    published: dict[str, float]
    order: list[int]  # when it was first asked for, and its place in that grid

    @property
    def method(self) -> str:
        return str(self.settings["method"])

    @property
    def noise(self) -> str:
        return str(self.settings["noise"] or "none")

    @cached_property
    def name(self) -> str:
        """Of its folder. The words are only for the reader: the digest tells cells apart."""
        identity = json.dumps(
            [self.recipe, self.settings, self.digests, self.device], sort_keys=True
        )
        words = re.sub("[^a-z0-9]+", "-", (self.recipe or f"{self.method} {self.noise}").lower())
        return f"{words[:48]}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}".lstrip("-")

    def run_folder(self, out: Path, seed: int) -> Path:
        return out / RUNS / self.name / f"seed-{seed}"

    def save(self, out: Path) -> None:
        folder = out / RUNS / self.name
        folder.mkdir(parents=True, exist_ok=True)
        text = json.dumps({"format_version": 1} | asdict(self), indent=2) + "\n"
        with FileLock(folder / ".lock"):
            if not (folder / _FILE).exists():
                write_whole(folder / _FILE, lambda path: path.write_text(text, encoding="utf-8"))


def is_finished(run: Path) -> bool:
    return (run / "summary.json").exists()


def read_cells(out: Path) -> list[Cell]:
    cells = []
    for file in (out / RUNS).glob(f"*/{_FILE}"):
        with reading(file, "a benchmark's cell"):
            content = json.loads(file.read_bytes())
            del content["format_version"]
            cells.append(Cell(**content))
    return sorted(cells, key=lambda cell: cell.order)
