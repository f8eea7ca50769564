"""How often the 95% intervals hold the Wiener plant's true coefficients.

    python benchmarks/coverage.py [--seeds 200]

It also counts how often these right models fail a residual test, and how many test samples their
bands hold. The status is 1 if a model's coverage lies outside 92% to 98%.
"""

import argparse
import warnings
from collections import Counter

import numpy as np

import torchident as ti


def study(noise_ma: int, seeds: int) -> bool:
    covered: Counter[str] = Counter()
    failed: Counter[str] = Counter()
    within = []
    for seed in range(seeds):
        plant = ti.data.plants.wiener(seed=seed)
        result = ti.fit(ti.models.Wiener(noise_ma=noise_ma), plant.train, test=plant.test)
        for name, estimate in result.estimates.items():
            low, high = estimate.interval
            covered[name] += bool(low <= plant.truth.get(name, 0.0) <= high and high < np.inf)
        for test in result.residual_tests:
            failed[test.kind] += test.verdict == "fail"
        record = plant.test[0]
        band = ti.analysis.band(result.model, record)
        within.append(np.mean((band.low <= record.y) & (record.y <= band.high)))
    share = covered.total() / (seeds * len(covered))
    print(f"noise_ma={noise_ma}: coverage {share:.1%} ({_shares(covered, seeds)})")
    print(f"  residual tests that fail: {_shares(failed, seeds)}")
    print(f"  test samples within the band: {np.mean(within):.1%}")
    return 0.92 <= share <= 0.98


def _shares(counts: Counter[str], seeds: int) -> str:
    return ", ".join(f"{name} {count / seeds:.1%}" for name, count in counts.items())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("--seeds", type=int, default=200)
    count = parser.parse_args().seeds
    warnings.simplefilter("ignore", ti.TorchidentWarning)  # a test input may pass training's range
    held = [study(noise_ma, count) for noise_ma in (1, 0)]
    raise SystemExit(not all(held))
