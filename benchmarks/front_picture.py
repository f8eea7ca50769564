"""python -m benchmarks.front_picture: the README's picture."""

import tempfile

import numpy as np
from matplotlib.figure import Figure

import torchident as ti
from benchmarks.processes import ROOT
from torchident.analysis.scores import response
from torchident.cli import main


def draw() -> None:
    with tempfile.TemporaryDirectory() as folder:
        main(["train", "experiment=silverbox", f"hydra.run.dir={folder}"])
        model = ti.load(folder)
    arrow = ti.data.benchmark("silverbox").test[1]
    y, t = 1e3 * arrow.y[50:, 0], arrow.dt * np.arange(50, len(arrow))
    error = 1e3 * response(model, arrow)[0][50:, 0] - y
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    whole, detail = figure.subplots(1, 2, width_ratios=(2, 1))
    whole.plot(t, y, color="0.7", linewidth=0.4, label="measured")
    rmse = np.sqrt(np.mean(error**2))
    whole.plot(t, error, color="C3", linewidth=0.8, label=f"free-run error, {rmse:.2f} mV RMS")
    whole.set(xlabel="s", ylabel="mV", title="Silverbox test record (Wigren and Schoukens, 2013)")
    whole.legend(loc="upper left", frameon=False)
    peak = slice(np.abs(y).argmax() - 40, np.abs(y).argmax() + 40)
    detail.plot(t[peak], y[peak], "o", color="0.7", markersize=4)
    detail.plot(t[peak], (y + error)[peak], color="C0", linewidth=1)
    detail.set(xlabel="s", title="Simulated at its peak")
    detail.locator_params(axis="x", nbins=3)
    figure.savefig(ROOT / "docs" / "images" / "silverbox.png", dpi=100)


if __name__ == "__main__":
    draw()
