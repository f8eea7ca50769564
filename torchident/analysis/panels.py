"""Single plots, from which each family's picture is put together."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from torchident.analysis.canvas import COLOURS, GREY, PALE, Canvas, drawable, logarithmic, short
from torchident.arrays import Array


def lines(
    title: str,
    xlabel: str,
    ylabel: str,
    x: np.ndarray,
    curves: dict[str, Array],
    canvas: Canvas,
    *,
    log: bool = False,
    named: bool = True,
) -> None:
    axes, pairs = canvas.plot(title, xlabel, ylabel), zip(curves.values(), COLOURS, strict=False)
    drawn = [axes.plot(x, drawable(y), color=colour)[0] for y, colour in pairs]
    if log:
        logarithmic(axes, "x")
    if named and len(curves) > 1:
        place: Any = "lower left" if log else "center right"
        axes.legend(drawn, [short(name, 24) for name in curves], loc=place, labelspacing=0.2)


def static_map(
    title: str, x: Array, y: Array, inputs: Sequence[str], outputs: Sequence[str], canvas: Canvas
) -> None:
    """A curve for each column of x and y."""
    single = x.shape[1] == 1
    xlabel = inputs[0] if inputs and single else "its input"
    axes = canvas.plot(title, xlabel, outputs[0] if outputs and single else "")
    columns = zip(drawable(x.T), drawable(y.T), COLOURS[:4], strict=False)
    drawn = [axes.plot(each, mapped, color=colour)[0] for each, mapped, colour in columns]
    if not single and (names := inputs or outputs):
        axes.legend(drawn, [short(name, 20) for name in names[: len(drawn)]], loc="upper left")


def angles(samples: int, poles: Sequence[np.ndarray]) -> Array:
    """Radians a sample, from below the slowest pole up to half the sample rate."""
    distances = np.abs(1 - np.concatenate([[1 - 10 / samples] * (not poles), *poles]))
    slowest = distances[distances > 1e-9].min(initial=1.0)
    return np.geomspace(np.clip(slowest / 20, 1e-5, 0.03), np.pi * 0.999, 300)


def bode(rates: Array, responses: dict[str, np.ndarray]) -> list[Callable[[Canvas], None]]:
    """The gain and the phase, at `rates` in radians a second."""
    gains = {name: 20 * np.log10(np.abs(h)) for name, h in responses.items()}
    phases = {name: np.degrees(np.unwrap(np.angle(h))) for name, h in responses.items()}
    hertz = rates / (2 * np.pi)
    return [
        partial(lines, "Gain (dB)", "frequency (Hz)", "", hertz, gains, log=True),
        partial(lines, "Phase (°)", "frequency (Hz)", "", hertz, phases, log=True, named=False),
    ]


def roots(filters: dict[str, tuple[Array, Array]], canvas: Canvas) -> None:
    """The poles and zeros of each (b, a), less those at the origin, which are delays."""
    axes, circle = canvas.plot("Poles and zeros", "real"), np.exp(2j * np.linspace(0, np.pi, 100))
    axes.plot(circle.real, circle.imag, color=GREY, linewidth=0.8)
    for polynomials, colour in zip(filters.values(), COLOURS, strict=False):
        for polynomial, marker in zip(polynomials, "ox", strict=True):
            found = np.roots(np.trim_zeros(polynomial))
            found = found[np.abs(found) < 3]
            axes.plot(found.real, found.imag, marker, color=colour, fillstyle="none", mew=1.4)
    axes.set_aspect("equal", "datalim")


def surface(title: str, values: Array, canvas: Canvas) -> None:
    axes, size = canvas.plot(title, "tap", "tap"), np.abs(values).max() or 1.0
    axes.imshow(values, "RdBu_r", vmin=-size, vmax=size, origin="lower", interpolation="nearest")
    axes.text(1.04, 1, f"red\n+{size:.2g}\n\nblue\n-{size:.2g}", transform=axes.transAxes, va="top")
    axes.set_anchor("W")
    axes.locator_params(integer=True)
    axes.grid(False)


def bars(title: str, sizes: dict[str, float], canvas: Canvas) -> None:
    axes = canvas.plot(title, "RMS")
    axes.barh(-np.arange(len(sizes)), drawable(np.array(list(sizes.values()))), color=PALE)
    for place, name in enumerate(sizes):
        within = axes.get_yaxis_transform()
        axes.text(0.02, -place, short(name, 44), va="center", size=8, transform=within)
    axes.set_yticks([])


def regions(points: Array, labels: np.ndarray, xlabel: str, ylabel: str, canvas: Canvas) -> None:
    axes = canvas.plot("Regions", xlabel, ylabel)
    for region in np.unique(labels[labels >= 0]):
        colour = COLOURS[int(region) % len(COLOURS)]
        axes.plot(*points[labels == region].T, ".", markersize=3, color=colour)
