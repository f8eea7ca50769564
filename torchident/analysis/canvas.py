"""A plain grid of plots that is quick to draw, without pyplot and without a layout engine."""

import contextlib
import io
import threading
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from torchident.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREY, PALE = "#1f63b5", "#dd6b20", "#8b95a1", "#d5e4f7"
COLOURS = [BLUE, ORANGE, "#2f9e6e", "#b5388f", "#c9a400", "#1aa3b8", "#7a55c7", "#8c5a3c"]
_WIDTH, _ROW, _DPI = 11.0, 2.45, 110  # inches
_LEFT, _RIGHT, _BELOW, _ABOVE = 0.66, 0.14, 0.5, 0.36
_HUGE = 1e100
_STYLE: Any = {
    "text.parse_math": False,  # a $ in a user's name is a dollar sign
    "text.hinting": "none",
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.edgecolor": "#b8c0c9",
    "axes.labelcolor": "#4a5561",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-3, 5),
    "grid.color": "#eceff3",
    "xtick.color": "#4a5561",
    "ytick.color": "#4a5561",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "lines.linewidth": 1.4,
    "legend.fontsize": 8,
    "legend.edgecolor": "none",
}
_style_lock = threading.Lock()


class Picture(NamedTuple):
    png: bytes
    width: int
    height: int
    caption: str


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """Draw in our style, whatever the caller's is, and leave that as it was."""
    import matplotlib

    with _style_lock, matplotlib.rc_context(), warnings.catch_warnings(), np.errstate(all="ignore"):
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph")
        yield


class Canvas:
    """Room for `count` plots, in rows of at most `columns`."""

    def __init__(self, count: int, columns: int = 4) -> None:
        from matplotlib.figure import Figure

        self.rows = -(-count // columns)
        self.columns = -(-count // self.rows)
        self.figure = Figure((_WIDTH, _ROW * self.rows), _DPI)
        self.used = 0

    def plot(self, title: str, xlabel: str = "", ylabel: str = "") -> "Axes":
        row, column = divmod(self.used, self.columns)
        self.used += 1
        width, height = _WIDTH / self.columns, _ROW * self.rows
        left, bottom = (column * width + _LEFT) / _WIDTH, (height - (row + 1) * _ROW + _BELOW)
        size = (width - _LEFT - _RIGHT) / _WIDTH, (_ROW - _BELOW - _ABOVE) / height
        axes = self.figure.add_axes((left, bottom / height, *size))
        axes.set_title(short(title, int(width * 10)), pad=13)
        axes.set_xlabel(short(xlabel, int(width * 10)))
        axes.set_ylabel(short(ylabel, 22))
        # Fixed places spare matplotlib from measuring every tick label a second time.
        axes.xaxis.set_label_coords(0.5, -0.16)
        axes.yaxis.set_label_coords(-0.49 / (width - _LEFT - _RIGHT), 0.5)
        axes.locator_params(nbins=4)
        return axes

    def picture(self, caption: str) -> Picture:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from PIL import Image

        canvas, file = FigureCanvasAgg(self.figure), io.BytesIO()
        canvas.draw()
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        image.save(file, "png", compress_level=1)
        return Picture(file.getvalue(), *image.size, caption)


def short(text: str, length: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length - 1]}…"


def drawable(values: Array) -> Array:
    """Values that a diverging model gives are left out."""
    return np.where(np.abs(values) < _HUGE, values, np.nan)


def trace(axes: "Axes", time: np.ndarray, values: Array, colour: str, **style: Any) -> None:
    """A line; or, for more samples than pixels, the area between their least and greatest."""
    values = drawable(values)
    style.setdefault("linewidth", 1.0)
    if len(values) <= 1200:
        axes.plot(time, values, color=colour, **style)
        return
    starts = np.linspace(0, len(values), 400, endpoint=False).astype(int)
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    axes.fill_between(time[starts], low, high, color=colour, **style)


def legend(axes: "Axes", columns: int = 4) -> None:
    """Above the plot on the right, where it hides nothing."""
    axes.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, borderaxespad=0, borderpad=0
    )


def logarithmic(axes: "Axes", which: str) -> None:
    """Ticks as plain numbers, since typeset powers of ten are slow to draw."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

    getattr(axes, f"set_{which}scale")("log")
    axis = getattr(axes, f"{which}axis")
    low, high = getattr(axes, f"get_{which}lim")()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 30 * low else (1, 2, 5), numticks=5))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.3g}"))
