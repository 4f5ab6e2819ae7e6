"""Ctrl-C and SIGTERM: stop at once, and say how to go on."""

import os
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer


@contextmanager
def resumable() -> Iterator[None]:
    def interrupt(number: int, _: object) -> None:
        raise KeyboardInterrupt(number)

    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    except KeyboardInterrupt as stop:
        if is_lead():
            print(
                f"\nStopped. To go on from the last finished epoch:\n  {_command()}",
                file=sys.stderr,
            )
        raise typer.Exit(128 + (stop.args or [signal.SIGINT])[0]) from None
    finally:
        signal.signal(signal.SIGTERM, before)


def is_lead() -> bool:
    return os.getenv("RANK", "0") == "0" or os.getenv("WORLD_SIZE", "1") == "1"


def _command() -> str:
    arguments = shlex.join([*(word for word in sys.argv[1:] if word != "--resume"), "--resume"])
    everywhere, here = os.getenv("WORLD_SIZE", "1"), os.getenv("LOCAL_WORLD_SIZE", "1")
    if everywhere == "1":
        return f"anne {arguments}"
    if everywhere == here:
        return f"torchrun --nproc-per-node {here} -m anne {arguments}"
    return f"torchrun [each machine's flags as before] -m anne {arguments}"
