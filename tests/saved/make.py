"""Adds a saved model of each family in the present format, with its response to a known input."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

import torchident as ti
from torchident.models.storage import FORMAT

SMALL = {
    "GRU": {"hidden": 2},
    "LSTM": {"hidden": 2},
    "RNN": {"hidden": (3,)},
    "StateSpace": {"na": 2, "hidden": 2, "saturation": True},
    "Volterra": {"order": 2, "memory": 3},
    "Wiener": {"noise_ma": 1, "nonlinearity": "spline", "units": 5},
    "Hammerstein": {"noise_ar": 1, "nonlinearity": "mlp", "units": 2},
    "PWA": {"regions": 2},
}


def main():
    folder = Path(__file__).parent / f"format{FORMAT}"
    folder.mkdir(exist_ok=True)
    for name in ti.models.__all__:
        if (folder / f"{name}.pt").exists():
            continue
        plant = getattr(
            ti.data.plants, name.lower() if name in ("Tanks", "Positioner") else "pendulum"
        )
        record = plant(samples=400).train[0]
        level = 0 if name in ("Tanks", "Positioner") else 5
        data = ti.Data(
            record.u + level, record.y - level, record.dt, inputs=["volts"], outputs=["speed"]
        )
        family, options = ("StateSpace", {"average": 2}) if name == "Ensemble" else (name, {})
        model = ti.fit(
            getattr(ti.models, family)(**SMALL.get(family, {})), data, steps=5, **options
        ).model
        model.save(folder / f"{name}.pt")
        u, y = data.u[100:130], data.y[100:130]
        columns = [u, y, model.simulate(u), model.simulate(u, y[:10]), model.predict(u, y)]
        np.savetxt(
            folder / f"{name}.txt", np.hstack(columns), "%.17g", header="u y rest warm predicted"
        )
    if not (folder / "checkpoint.pt").exists():
        with tempfile.TemporaryDirectory() as run:
            checkpointed_fit(run)
            shutil.copy(Path(run) / "checkpoint.pt", folder)


def checkpointed_fit(folder, **options):
    """On data that is exact in binary, so that its fingerprint is the same on every machine."""
    u = (np.arange(300) * 37 % 101 - 50) / 64
    y = np.convolve(u, [0, 0.5, 0.25])[:300] + (np.arange(300) * 53 % 17 - 8) / 1024
    return ti.fit(
        ti.models.Linear(1, 2), ti.Data(u, y), "pso", population=8, folder=folder, **options
    )


if __name__ == "__main__":
    main()
