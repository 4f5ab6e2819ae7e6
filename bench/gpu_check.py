"""Builds, tests and times everything on a GPU machine, with the tools that are there.

Needs no network. Goes on after a failed step, ends within 8 minutes, and writes table.md and a
log per step to the folder given. Uses only the standard library, as nothing is installed yet.
"""

import asyncio
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

TIME_LIMIT = 470
WORK = Path("build/gpu-check").resolve()
SITE = WORK / "site"
PYTEST = "{python} -m pytest -q -p no:cacheprovider"
# One case of each kernel with ragged tiles, and one whose lists overflow.
FEW_CASES = "tests/core -k 'cuda and (edges and 129 or worked or overflows)'"
SANITIZE = "compute-sanitizer --error-exitcode 1 --kernel-name kns=anne --tool"
# Without its cache, torch's allocator shows the sanitizer where each array ends.
NO_CACHE = "PYTORCH_NO_CUDA_MEMORY_CACHING=1"
DIGITS = (
    "import sys, numpy; from sklearn.datasets import load_digits; d = load_digits(); "
    "numpy.savez(sys.argv[1], x=(d.images * 15).astype('uint8'), y=d.target)"
)


@dataclass(frozen=True)
class Step:
    name: str
    command: str
    seconds: int
    needs_gpu: bool = True


# The steps of a stage run side by side, so a timed step has a stage to itself.
STAGES = [
    [
        Step(
            "build",
            "{python} -m pip install --no-index --no-build-isolation --no-deps --upgrade"
            " --target {site} -Cbuild-dir={work}/cmake -Ccmake.define.ANNE_CUDA=ON .",
            240,
            needs_gpu=False,
        )
    ],
    [
        Step("doctor", "{python} -m anne doctor", 90, needs_gpu=False),
        Step("every case", f"{PYTEST} tests/core -k cuda", 120),
        Step("training and encoders", f"{PYTEST} tests/test_gpu.py", 120),
        Step(
            "train",
            "{python} -c {digits} {work}/digits.npz && rm -rf {work}/run && {python} -m anne train"
            " {work}/digits.npz --noise sym:0.5 --holdout 0.2 --epochs 10 --device cuda"
            " --out {work}/run",
            90,
        ),
        Step("memcheck", f"{NO_CACHE} {SANITIZE} memcheck {PYTEST} {FEW_CASES}", 120),
        Step("racecheck", f"{SANITIZE} racecheck {PYTEST} {FEW_CASES}", 120),
        Step("synccheck", f"{SANITIZE} synccheck {PYTEST} {FEW_CASES}", 120),
    ],
    [Step("aknn 50,000×512", "{python} -m bench.gpu 50000", 40)],
    [Step("CIFAR-10 epoch", "{python} -m bench.epoch", 90)],
    [Step("aknn 1,000,000×512", "{python} -m bench.gpu 1000000", 120)],
]


def find_gpu() -> str | None:
    query = "import torch; print(torch.cuda.get_device_name())"
    answer = subprocess.run(
        [sys.executable, "-c", query], capture_output=True, text=True, timeout=60
    )
    return answer.stdout.strip() if answer.returncode == 0 else None


async def run(step: Step, log: Path, limit: float) -> tuple[str, str]:
    """The outcome, and the last line of output."""
    words = {"python": sys.executable, "site": SITE, "work": WORK, "digits": DIGITS}
    command = step.command.format(**{key: shlex.quote(str(word)) for key, word in words.items()})
    path = [os.environ["PATH"], str(Path(shutil.which("nvcc") or ".").resolve().parent)]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(SITE), *filter(None, [os.getenv("PYTHONPATH")])]),
        "PYTHONUNBUFFERED": "1",
        "PATH": os.pathsep.join(path),
    }
    with log.open("w") as output:
        process = await asyncio.create_subprocess_shell(
            command, env=environment, stdout=output, stderr=output, start_new_session=True
        )
        try:
            outcome = "FAILED" if await asyncio.wait_for(process.wait(), limit) else "passed"
        except TimeoutError:
            outcome = "FAILED: out of time"
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
    lines = log.read_text(errors="replace").strip().splitlines() or [""]
    return outcome, " ".join(lines[-1].replace("|", "/").split())[:200]


async def main(out: Path) -> int:
    deadline = time.monotonic() + TIME_LIMIT
    for folder in (out, WORK):
        folder.mkdir(parents=True, exist_ok=True)
    gpu = find_gpu()
    table = [f"GPU: {gpu}" if gpu else "There is no GPU here that torch can use.", ""]
    table += ["| Step | Outcome | Seconds | Last line |", "|---|---|---|---|"]
    outcomes = []

    async def row(step: Step) -> str:
        start, outcome, last_line = time.monotonic(), "not run: no GPU", ""
        if gpu or not step.needs_gpu:
            print(f"{step.name} ...", flush=True)
            log = out / f"{re.sub(r'[^a-zA-Z0-9]+', '-', step.name.replace(',', ''))}.log"
            outcome, last_line = await run(step, log, max(0, min(step.seconds, deadline - start)))
        outcomes.append(outcome)
        return f"| {step.name} | {outcome} | {time.monotonic() - start:.0f} | {last_line} |"

    for stage in STAGES:
        table += await asyncio.gather(*map(row, stage))
    (out / "table.md").write_text("\n".join(table) + "\n")
    print("", *table, "", f"This table and each step's log are in {out}.", sep="\n")
    return int(set(outcomes) != {"passed"})


if __name__ == "__main__":
    sys.exit(asyncio.run(main(Path(sys.argv[1]))))
