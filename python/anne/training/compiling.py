"""`compile=true`: the network's features through `torch.compile`."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from anne.errors import InputError
from anne.models import Network


class Compiled:
    """Compiles a function of our own. `Module.compile` would skip a `Sequential` in silence."""

    def __init__(self, network: Network) -> None:
        self._features = {member: torch.compile(member.features) for member in network.members}

    @contextmanager
    def __call__(self) -> Iterator[None]:
        """Outside of this the network is plain, and can be copied, pickled and exported."""
        from torch._dynamo.exc import BackendCompilerFailed

        for network, features in self._features.items():
            vars(network)["features"] = features
        try:
            yield
        except BackendCompilerFailed as error:
            cause = " ".join(str(error).partition("\n\n")[0].split())[:300]
            raise InputError(f"torch.compile failed ({cause}). Use --set compile=false.") from error
        finally:
            for network in self._features:
                del vars(network)["features"]
