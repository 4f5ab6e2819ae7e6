"""Times aknn on a GPU beside torch's matmul + topk, and checks sampled rows.

python -m bench.gpu ROWS
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

import anne_core
from anne.runtime.devices import true_float32
from anne_core import _inputs, _reference
from bench.usable_gpu import require_gpu

KMIN = 40
# A peer's time grows in step with its queries, so past this many it is scaled up from them.
PEER_QUERIES = 50_000


def seconds(call: Callable[[], object]) -> float:
    """The best of three, after one to warm up."""
    times = []
    for _ in range(4):
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def torch_seconds(features: Tensor, dtype: torch.dtype) -> float:
    """Only the top kmin + 1, which is less than a range vote needs."""
    unit = torch.nn.functional.normalize(features).to(dtype)
    queries = unit[:PEER_QUERIES]
    blocks = torch.split(queries, max(1, 2**29 // len(unit)))
    taken = seconds(lambda: [(block @ unit.T).topk(KMIN + 1, sorted=False) for block in blocks])
    return taken * len(unit) / len(queries)


def multiplies_in_float32(device: torch.device) -> bool:
    """Tried, since the environment can overrule torch's settings. TF32 keeps 10 bits of 23."""
    values = torch.full((512, 512), 1 + 2**-20, device=device)
    return torch.equal(values @ torch.eye(512, device=device), values)


def main(count: int) -> int:
    require_gpu()
    array, classes = _inputs.make("relu", count, 512, classes=10)
    features, labels = torch.from_numpy(array).cuda(), torch.from_numpy(classes).cuda()

    rows = np.arange(0, count, count // 20)
    verdicts = [part.cpu().numpy()[rows] for part in anne_core.aknn(features, labels, KMIN)]
    _reference.check_aknn(verdicts, array, classes, KMIN, rows)

    ours = seconds(lambda: anne_core.aknn(features, labels, KMIN))
    with true_float32():
        if not multiplies_in_float32(features.device):
            raise SystemExit("torch multiplies float32 in TF32. Unset any *TF32*OVERRIDE variable.")
        single = torch_seconds(features, torch.float32) / ours
    half = torch_seconds(features, torch.half) / ours
    scaled = ", peers scaled from 50,000 queries" if count > PEER_QUERIES else ""
    print(
        f"exact; {ours * 1e3:.1f} ms: {single:.1f}× torch float32 (target 3), "
        f"{half:.1f}× torch half (target 1){scaled}"
    )
    return int(single < 3 or half < 1)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
