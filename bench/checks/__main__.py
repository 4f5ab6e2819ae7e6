"""python -m bench.checks --data DIR [SET...]: a Markdown table of recall and false alarms."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.checks import sets
from bench.checks.planting import in_images, in_records, in_texts, in_vectors
from bench.checks.trial import Line

Sets = dict[str, Callable[[Path], Iterator[Line]]]

CHOSEN_ON: Sets = {
    "labelme-photos": lambda data: in_images(sets.labelme(data, "train")),
    "cifar-images": lambda data: in_images(sets.cifar(data)),
    "agnews-texts": lambda data: in_texts(sets.texts(data, "agnews", 1000)),
    "cifar-vectors": lambda data: in_vectors(sets.vectors(data, "cifar10n")),
    "labelme-vectors": lambda data: in_vectors(sets.vectors(data, "labelme")),
    "agnews-vectors": lambda data: in_vectors(sets.vectors(data, "agnews", 3000)),
    "adult": lambda data: in_records(sets.adult(data)),
    "wine": lambda _: in_records(sets.bundled("wine")),
    "iris": lambda _: in_records(sets.bundled("iris")),
}
HELD_OUT: Sets = {
    "labelme-test-photos": lambda data: in_images(sets.labelme(data, "test")),
    "fashion-images": lambda _: in_images(sets.fashion()),
    "hausa-texts": lambda data: in_texts(sets.texts(data, "hausa", 1000)),
    "hausa-ngrams": lambda data: in_texts(sets.texts(data, "hausa", 2045), "ngrams"),
    "music-vectors": lambda data: in_vectors(sets.vectors(data, "music")),
    "digits": lambda _: in_records(sets.bundled("digits")),
    "breast-cancer": lambda _: in_records(sets.bundled("breast_cancer")),
}


def main() -> None:
    known = CHOSEN_ON | HELD_OUT
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the public sets")
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"any of {', '.join(known)}")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sets if name not in known]:
        parser.error(f"no such set: {', '.join(unknown)}")
    print("| Set | Held out | Check | Planted | Found | False alarms |\n" + "|---" * 6 + "|")
    for name in arguments.sets or known:
        for line in known[name](arguments.data):
            cells = [f"`{name}`", "yes" if name in HELD_OUT else "no", *line]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
