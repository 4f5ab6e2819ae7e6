import argparse
import sys
from pathlib import Path

import bench.label_errors
from bench.label_errors import costs
from bench.label_errors.comparison import HEADER, compare
from bench.label_errors.families import HELD_OUT, TUNING

COSTS = {"speed": costs.speed, "memory": costs.memory}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench.label_errors",
        description=bench.label_errors.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parts = [*HELD_OUT, *TUNING, *COSTS]
    parser.add_argument("--data", type=Path, required=True, help="a folder for each public set")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path.home() / ".cache/anne/bench-cleanlab",
        help="where cleanlab's results are kept",
    )
    return parser.parse_args()


def main() -> int:
    options, all_met = parse(), True
    for title, families in (("Held out", HELD_OUT), ("Used to choose constants", TUNING)):
        chosen = [family for name, family in families.items() if name in options.only]
        if chosen:
            print(f"\n{title}\n\n| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|")
        for case in (case for family in chosen for case in family(options.data)):
            cells, missed = compare(case, options.cache)
            all_met &= not missed
            note = f" MISSED: {', '.join(missed)}" if missed else ""
            print(f"| {' | '.join(cells)} |{note}", flush=True)
    for name, measure in COSTS.items():
        if name in options.only:
            line, met = measure(options.data)
            all_met &= met
            print(f"\n{line}{'' if met else ' MISSED'}", flush=True)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
