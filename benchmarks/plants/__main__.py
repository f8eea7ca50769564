"""python -m benchmarks.plants [FAMILY ...] [--seeds N]: Markdown tables of accuracy."""

import argparse
import importlib

FAMILIES = ("wiener", "hammerstein", "fractional", "rnn", "volterra", "pwa", "auto")


def main() -> None:
    parser = argparse.ArgumentParser(description="Accuracy on the example plants.")
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(FAMILIES))
    parser.add_argument("--seeds", type=int, default=100, help="slow rows take a tenth of them")
    given = parser.parse_args()
    if set(given.families) - set(FAMILIES) or given.seeds < 1:
        parser.error(f"give at least one seed, and families among {', '.join(FAMILIES)}")
    for family in given.families or FAMILIES:
        importlib.import_module(f"benchmarks.plants.{family}").report(given.seeds)


if __name__ == "__main__":
    main()
