"""How much memory a call takes, native code included."""

from collections.abc import Callable
from pathlib import Path

_STATUS = Path("/proc/self/status")


def peak_growth(call: Callable[[], object]) -> float:
    """The bytes by which resident memory peaks above its level before the call. NaN off Linux."""
    if not _STATUS.exists():
        call()
        return float("nan")
    Path("/proc/self/clear_refs").write_text("5")  # forgets earlier peaks
    before = _bytes("VmRSS")
    call()
    return _bytes("VmHWM") - before


def _bytes(field: str) -> int:
    return 1024 * int(_STATUS.read_text().split(f"{field}:")[1].split()[0])
