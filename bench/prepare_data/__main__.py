import argparse
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import bench.prepare_data
from anne.errors import InputError
from bench.prepare_data import adult, cifar10n, labelme, music, texts
from bench.prepare_data.job import Job

SETS: dict[str, Callable[[Job], None]] = {
    "cifar10n": cifar10n.prepare,
    "agnews": texts.agnews,
    "hausa": texts.hausa,
    "music": music.prepare,
    "labelme": labelme.prepare,
    "adult": adult.prepare,
}


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench.prepare_data",
        description=bench.prepare_data.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("name", choices=SETS)
    parser.add_argument("source", type=Path, help="the unpacked download")
    parser.add_argument("--out", type=Path, required=True, help="the benchmarks' --data")
    parser.add_argument("--encoder", help="in place of the one behind the documented figures")
    parser.add_argument("--device", help="such as cpu or cuda:1; by default CUDA if there is one")
    options = parser.parse_args(arguments)
    if options.encoder and options.name in ("music", "adult"):
        parser.error(f"{options.name} is not embedded, so it takes no --encoder")
    return options


def prepare(options: argparse.Namespace) -> Path:
    target: Path = options.out / options.name
    if target.exists():
        raise InputError(f"{target} already exists. Choose another --out, or delete it.")
    if not options.source.is_dir():
        raise InputError(f"{options.source} is not a folder. Unpack the download, and name that.")
    options.out.mkdir(parents=True, exist_ok=True)
    # Built aside, so that a failure leaves no half of a set for a benchmark to read.
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=options.out) as aside:
        (folder := Path(aside, options.name)).mkdir()
        SETS[options.name](Job(options.source, folder, options.encoder, options.device))
        folder.rename(target)
    return target


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        print(f"Wrote {prepare(parse(arguments))}.")
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
