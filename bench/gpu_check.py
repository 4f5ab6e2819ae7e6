"""Builds, tests and times everything on a GPU machine, with the tools that are there.

Needs no network. Goes on after a failed step, ends within 8 minutes, and writes table.md and a
log per step to the folder given. Uses only the standard library, as nothing is installed yet.
"""

import os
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
PYTEST = "{python} -m pytest -q -p no:cacheprovider tests/core"
SANITIZE = "compute-sanitizer --error-exitcode 1 --kernel-name kns=anne --tool "
# One case of each kernel with ragged tiles, and one whose lists overflow.
FEW_CASES = " -k 'cuda and (edges and 129 or worked or overflows)'"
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


STEPS = [
    Step(
        "build",
        "{python} -m pip install --no-index --no-build-isolation --no-deps --upgrade"
        " --target {site} -Cbuild-dir={work}/cmake -Ccmake.define.ANNE_CUDA=ON .",
        240,
        needs_gpu=False,
    ),
    Step("doctor", "{python} -m anne doctor", 60, needs_gpu=False),
    Step("every case", PYTEST + " -k cuda", 120),
    Step(
        "train",
        "{python} -c {digits} {work}/digits.npz && rm -rf {work}/run && {python} -m anne train"
        " {work}/digits.npz --noise sym:0.5 --holdout 0.2 --epochs 10 --device cuda"
        " --out {work}/run",
        60,
    ),
    Step("aknn 50,000×512", "{python} -m bench.gpu 50000", 40),
    Step("CIFAR-10 epoch", "{python} -m bench.epoch", 90),
    Step("aknn 1,000,000×512", "{python} -m bench.gpu 1000000", 120),
    # Without its cache, torch's allocator shows the sanitizer where each array ends.
    Step(
        "memcheck",
        "PYTORCH_NO_CUDA_MEMORY_CACHING=1 " + SANITIZE + "memcheck " + PYTEST + FEW_CASES,
        60,
    ),
    Step("racecheck", SANITIZE + "racecheck " + PYTEST + FEW_CASES, 60),
    Step("synccheck", SANITIZE + "synccheck " + PYTEST + FEW_CASES, 60),
]


def find_gpu() -> str | None:
    query = "import torch; print(torch.cuda.get_device_name())"
    answer = subprocess.run(
        [sys.executable, "-c", query], capture_output=True, text=True, timeout=60
    )
    return answer.stdout.strip() if answer.returncode == 0 else None


def run(step: Step, log: Path, limit: float) -> tuple[str, str]:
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
        process = subprocess.Popen(
            command,
            shell=True,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            outcome = "passed" if process.wait(limit) == 0 else "FAILED"
        except subprocess.TimeoutExpired:
            outcome = "FAILED: out of time"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    lines = log.read_text(errors="replace").strip().splitlines() or [""]
    return outcome, " ".join(lines[-1].replace("|", "/").split())[:200]


def main(out: Path) -> int:
    deadline = time.monotonic() + TIME_LIMIT
    for folder in (out, WORK):
        folder.mkdir(parents=True, exist_ok=True)
    gpu = find_gpu()
    table = [f"GPU: {gpu}" if gpu else "There is no GPU here that torch can use.", ""]
    table += ["| Step | Outcome | Seconds | Last line |", "|---|---|---|---|"]
    passed = True
    for number, step in enumerate(STEPS, 1):
        start = time.monotonic()
        if step.needs_gpu and not gpu:
            outcome, last_line = "not run: no GPU", ""
        else:
            print(f"{step.name} ...", flush=True)
            limit = max(0, min(step.seconds, deadline - start))
            outcome, last_line = run(step, out / f"step-{number}.log", limit)
            passed &= outcome == "passed"
        table.append(f"| {step.name} | {outcome} | {time.monotonic() - start:.0f} | {last_line} |")
    (out / "table.md").write_text("\n".join(table) + "\n")
    print("", *table, "", f"This table and each step's log are in {out}.", sep="\n")
    return int(not (passed and gpu))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
