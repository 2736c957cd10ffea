"""Times the guard through every interface, taking turns with the baselines, and prints Markdown tables.

    python -m benchmarks.speed [--only PART ...] [--size 1]

The inputs come from the domains of `data/` that neither model was trained on. Run it on a quiet machine.
"""

import argparse
import math

from benchmarks.speed import interfaces, scaling, streams, targets
from benchmarks.speed.timing import Bench
from benchmarks.speed.workloads import WARM_UP
from lqc_guard import Guard

TARGET_PARTS = {
    "review": targets.review,
    "verify": targets.verify,
    "check": targets.check,
    "turns": targets.tenth_turn,
    "audit": targets.audit,
    "memory": targets.memory,
}
"""Each gives rows of the first table."""
OTHER_PARTS = {
    "queries": interfaces.queries,
    "answers": interfaces.answers,
    "streams": streams.waits,
    "ray": scaling.on_ray,
    "rows": scaling.memory_by_rows,
}
"""Each prints a table of its own."""
ONLY_ON_REQUEST = ("ray", "rows")


def main():
    parts = [*TARGET_PARTS, *OTHER_PARTS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=parts,
        default=[part for part in parts if part not in ONLY_ON_REQUEST],
        help=f"by default, all but {' and '.join(ONLY_ON_REQUEST)}",
    )
    parser.add_argument("--size", type=float, default=1, help="multiplies the number of inputs; 0 is the fewest")
    args = parser.parse_args()
    if not 0 <= args.size < math.inf:
        parser.error("--size must be a number from 0 up")
    bench = Bench(Guard().load(), args.size)
    bench.guard.review(WARM_UP.chat.whole)  # The first answer compiles patterns and opens the language detector.
    if measures := [measure for name, measure in TARGET_PARTS.items() if name in args.only]:
        targets.print_targets(row for measure in measures for row in measure(bench))
    for name, measure in OTHER_PARTS.items():
        if name in args.only:
            measure(bench)


if __name__ == "__main__":
    main()
