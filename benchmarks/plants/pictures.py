"""python -m benchmarks.plants.pictures: the pictures on four of the families' pages."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

import torchident as ti
from benchmarks.plants import rnn, wiener
from torchident.analysis.scores import response
from torchident.data.plants.fractional import fractional

_FOLDER = Path(__file__).resolve().parents[2] / "docs" / "images"
_TRUE: dict[str, Any] = {"color": "0.75", "linewidth": 4, "label": "true"}


def draw_wiener(left: Any, right: Any) -> None:
    for axes, name, plant in (left, "Example", wiener.EXAMPLE.plant), (right, "Mild", wiener.mild):
        for label, options in wiener.PAPER.items():
            errors = wiener.trace(plant(seed=0), 0, **options)
            iterations = wiener.ITERATIONS * np.arange(1, len(errors) + 1)
            style = "--" if len(options) > 1 else "-", "C0" if options["algo"] == "gi" else "C1"
            axes.semilogy(
                iterations, 100 * errors, style[0], c=style[1], label=label.replace("`", "")
            )
        axes.set(title=f"{name} plant", xlabel="iteration", ylabel="parameter error, %")
        axes.set_yticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])


def draw_hammerstein(left: Any, right: Any) -> None:
    dataset = ti.data.plants.hammerstein()
    result, u, test = (
        ti.fit(ti.models.Hammerstein(), dataset.train),
        np.linspace(-3, 3),
        dataset.test[0],
    )
    for g, style in (dataset.truth, _TRUE), (result.coefficients, {"label": "fitted"}):
        left.plot(u, u + g["g2"] * u**2 + g["g3"] * u**3, **style)
    left.set(title="Static map", xlabel="u", ylabel="x")
    right.plot(test.y[:120], **_TRUE)
    right.plot(result.model.simulate(test)[:120])
    right.set(title="Free run on the test record", xlabel="sample", ylabel="y")


def draw_fractional(left: Any, right: Any) -> None:
    dataset = ti.data.plants.fractional_hammerstein()
    test, t = dataset.test[0], torch.arange(1, 2001) * 0.01
    step = np.ones(len(t))
    left.semilogx(t, fractional(0.9 * step, [1.7, 1.9], [1, 1.3, 1.5], 0.3, 0.01), **_TRUE)
    models = {
        "fractional": ti.models.FractionalHammerstein(),
        "integer, 3 poles": ti.models.Hammerstein(3, 4, 0),
    }
    for label, fresh in models.items():
        model = ti.fit(fresh, dataset.train, initial_state="zero").model
        left.semilogx(t, model.simulate(step), label=label)
        right.plot(t, test.y - model.simulate(test), linewidth=0.5, label=label, zorder=-len(label))
    left.set(title="Step response", xlabel="seconds", ylabel="y")
    right.set(title="Free-run test error", xlabel="seconds")


def draw_rnn(left: Any, right: Any) -> None:
    dataset, shown = ti.data.plants.rational(), slice(50, 80)
    test, random = dataset.test[0], ti.models.RNN()
    random.redraw(np.random.default_rng(0))
    fits = {"lm": (ti.models.RNN(), {}), "SGD": (random, rnn.papers_descent(0.5, 500))}
    left.plot(test.y[shown], **_TRUE)
    for label, (model, options) in fits.items():
        y = response(ti.fit(model, dataset.train, **options).model, test)[0]
        left.plot(y[shown], label=label, linewidth=1)
        right.semilogy(np.abs(y - test.y)[shown], label=label)
    left.set(title="Free run on the test record", xlabel="sample", ylabel="y")
    right.set(title="Absolute error", xlabel="sample")


def main() -> None:
    _FOLDER.mkdir(exist_ok=True)
    for draw in (draw_hammerstein, draw_fractional, draw_wiener, draw_rnn):
        figure = Figure(figsize=(8.4, 3.3), layout="constrained")
        panels = figure.subplots(1, 2)
        draw(*panels)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
        figure.savefig(_FOLDER / f"{draw.__name__.removeprefix('draw_')}.png", dpi=90)


if __name__ == "__main__":
    main()
