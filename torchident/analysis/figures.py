"""The figures that every model gets: its free run, its residuals and its convergence."""

from collections.abc import Sequence

import numpy as np

from torchident.analysis.bands import half_width
from torchident.analysis.canvas import (
    BLUE,
    GREY,
    ORANGE,
    PALE,
    Canvas,
    Picture,
    drawable,
    legend,
    logarithmic,
    short,
    styled,
    trace,
)
from torchident.analysis.portraits import portrait
from torchident.analysis.residuals import ResidualTest
from torchident.analysis.scores import Score, response, warmup_of
from torchident.arrays import Array
from torchident.data.record import Data
from torchident.models.base import Model

OUTPUTS = 3  # that are drawn
_CLOSE_UP = 150  # samples


def draw_all(
    model: Model,
    trained_on: Data,
    records: Sequence[Data],
    scores: Sequence[Score],
    warmup: int,
    tests: Sequence[ResidualTest],
    history: Sequence[dict[str, float]],
) -> dict[str, Picture]:
    """The figures by name. `scores` are those of `records`, of which the worst is drawn."""
    fits = np.reshape([score.fit for score in scores], (len(records), -1))
    fits = np.where(np.isnan(fits), np.inf, fits)
    worst = int(fits.min(axis=1).argmin())
    outputs = sorted(fits[worst].argsort()[:OUTPUTS].tolist())
    record = model.align(records[worst])
    with styled():
        simulated, scored = response(model, record, warmup)
        pictures = {"simulation": _simulation(model, record, simulated, outputs, warmup)}
        if tests:
            pictures["residuals"] = _residuals(tests)
        i = int(fits[worst].argmin())
        error = np.where(scored, record.y[:, i] - simulated[:, i], np.nan)
        pictures["model"] = portrait(model, trained_on)
        pictures["convergence"] = _convergence(history, error, record.dt, model.outputs[i])
    return pictures


def _simulation(
    model: Model, record: Data, simulated: Array, outputs: list[int], warmup: int
) -> Picture:
    canvas, time = Canvas(2 * len(outputs), 2), np.arange(len(record)) * record.dt
    start, stop = max(record.spans(), key=lambda span: span[1] - span[0])
    first = warmup_of(record[start:stop], warmup)
    # A record may begin with inputs alone, to fill a long memory.
    skipped = max(first, int(np.argmax(~np.isnan(record.y[start:stop]).all(axis=1))))
    near = slice(start + skipped, min(start + skipped + _CLOSE_UP, stop))
    y_init = record.y[start : start + first] if first else None
    half = half_width(model, record.u[start : near.stop], y_init)[skipped:]
    for i in outputs:
        y, y_hat = record.y[:, i], drawable(simulated[:, i])
        whole = canvas.plot(model.outputs[i], "time (s)")
        trace(whole, time, y, GREY, label="measured")
        trace(whole, time, y_hat, BLUE, label="simulated", alpha=0.75)
        close = canvas.plot("Close-up", "time (s)")
        low, high = drawable(y_hat[near] - half[:, i]), drawable(y_hat[near] + half[:, i])
        close.fill_between(time[near], low, high, color="#b3cdf0", linewidth=0, label="95% band")
        close.plot(time[near], y_hat[near], color=BLUE, linewidth=1, label="simulated")
        close.plot(time[near], y[near], ".", color="#39434e", markersize=3, label="measured")
        least, most = np.fmin.reduce(y), np.fmax.reduce(y)
        for axes in (whole, close):
            bottom, top = axes.get_ylim()
            reach = least - 2 * (most - least), most + 2 * (most - least)
            if most > least and max(bottom, reach[0]) < min(top, reach[1]):
                axes.set_ylim(max(bottom, reach[0]), min(top, reach[1]))  # should it diverge
            if i == outputs[0]:
                legend(axes)
    which = f", for the {OUTPUTS} outputs that fit worst" * (model.n_outputs > OUTPUTS)
    return canvas.picture(
        f"The free run on record {record.name or 1}{which}. The first {first} outputs set the "
        "state; after them the model sees inputs alone. The band should hold 95% of measurements."
    )


def _residuals(tests: Sequence[ResidualTest]) -> Picture:
    kinds = dict.fromkeys(test.kind for test in tests)
    canvas = Canvas(len(kinds))
    for kind in kinds:
        test = min((test for test in tests if test.kind == kind), key=lambda test: test.p)
        against = "itself" if kind == "whiteness" else short(test.signal, 10)
        axes = canvas.plot(f"Against {against}: {test.verdict}", f"lag, for {test.output}")
        axes.fill_between(test.lags, -test.limit, test.limit, color=PALE, linewidth=0)
        colour = ORANGE if test.verdict == "fail" else BLUE
        axes.vlines(test.lags, 0, test.correlation, color=colour, linewidth=2)
    return canvas.picture(
        "The residual's correlations, for the worst pair of signals in each test. By chance, one "
        "lag in twenty lies outside the band."
    )


def _convergence(
    history: Sequence[dict[str, float]], error: Array, dt: float, output: str
) -> Picture:
    canvas, steps = Canvas(2), np.arange(len(history), dtype=float)
    axes, seen = canvas.plot("Cost", "step"), []
    for key, label, colour in (("cost", "training", BLUE), ("validation", "validation", ORANGE)):
        costs = drawable(np.array([row.get(key, np.nan) for row in history]))
        if (costs > 0).any():
            trace(axes, steps, costs, colour, label=label, linewidth=1.4)
            seen += costs[costs > 0].tolist()
    axes.locator_params("x", integer=True)
    if seen:
        legend(axes)
        if max(seen) > 10 * min(seen):
            logarithmic(axes, "y")
    axes = canvas.plot(f"Error of {output} in free run", "time (s)")
    trace(axes, np.arange(len(error)) * dt, error, GREY, linewidth=0.6)
    return canvas.picture(
        "The cost is the mean squared error, in units of each output's variance. Beside it is "
        "what remains of the record drawn above: measured less simulated."
    )
