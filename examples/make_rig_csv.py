"""Makes rig.csv, the tutorial's recording: a made-up fan whose drive saturates.

The file is as a logger leaves it: titles, units, semicolons, decimal commas, a jittery clock, a
text column, blank cells and a hole. Run it as: python examples/make_rig_csv.py
"""

from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from torchident.data import random_steps

SAMPLES, STEP_MS = 1500, 20
HOLE = range(900, 925)


def recording() -> str:
    rng = np.random.default_rng(0)
    voltage = random_steps(SAMPLES, low=0, high=10, hold=12, seed=1)[:, 0].round(2)
    drive = 1500 * (1 + np.tanh((voltage - 5) / 4))
    speed = lfilter([0, 0, 0, 0.05, 0.03], [1, -1.6, 0.68], drive) + rng.normal(0, 15, SAMPLES)
    clock = STEP_MS * np.arange(SAMPLES) + rng.integers(-1, 2, SAMPLES)
    lines = [
        "Fan test bench, run 7 (made-up data)",
        "Operator;day shift",
        "",
        "Time;Voltage;Speed;Status",
        "(ms);(V);(rpm);",
    ]
    for k in range(50, SAMPLES):  # the fan is already running when the log begins
        if k not in HOLE:
            measured = "" if rng.random() < 0.01 else f"{speed[k]:.1f}"
            row = f"{clock[k]};{voltage[k]:.2f};{measured};{'ok' if measured else 'no pulse'}"
            lines.append(row.replace(".", ","))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("rig.csv").write_text(recording())
