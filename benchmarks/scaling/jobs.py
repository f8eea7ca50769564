"""The job of one cell, through Python or the command line, and the system that it works on."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import lfilter

import torchident as ti
from torchident.analysis.figures import draw_all
from torchident.analysis.report import render
from torchident.data.writing import write_table
from torchident.training.settings import defaults_of

MODELS: dict[str, Any] = {
    "linear": ti.models.Linear,
    "wiener": ti.models.Wiener,
    "hammerstein": ti.models.Hammerstein,
    "hammerstein_wiener": ti.models.HammersteinWiener,
    "wiener_hammerstein": ti.models.WienerHammerstein,
    "fractional_hammerstein": ti.models.FractionalHammerstein,
    "volterra": ti.models.Volterra,
    "narx": ti.models.NARX,
    "pwa": ti.models.PWA,
    "rnn": ti.models.RNN,
    "gru": ti.models.GRU,
    "lstm": ti.models.LSTM,
    "hysteresis": ti.models.Hysteresis,
    "oscillator": ti.models.Oscillator,
    "state_space": ti.models.StateSpace,
    "tanks": ti.models.Tanks,
    "positioner": ti.models.Positioner,
}
ALGORITHMS = ("lm", "lbfgs", "gradient", "rls", "pso", "de", "ga", "adels")
USES = ("simulate", "predict", "report", "export")  # of a fitted model
SIZES = (500, 50_000, 1_000_000)
STEPS = 2
_HORIZON = 10


class Cell(NamedTuple):
    """`job` is an algorithm, a use of a model, or "read", which has no model."""

    model: str
    job: str
    samples: int
    channels: int
    interface: str
    cache: str

    def exists(self) -> bool:
        if self.job == "report" and self.interface == "cli":
            return False  # `train` always writes it
        return self.channels == 1 or not self.model or "n_inputs" in defaults_of(MODELS[self.model])


class Workshop(NamedTuple):
    """The files that cells share, for the random system of this seed."""

    folder: Path
    seed: int

    def record(self, samples: int, channels: int) -> ti.Data:
        """Mixed inputs drive a resonance, a soft limit and a lag for each output. Noise is 5%."""
        rng = np.random.default_rng([self.seed, channels])
        mixing = rng.standard_normal((channels, channels))
        poles = rng.uniform([0.5, 0.2, 0.2], [0.95, 1.5, 0.8], (channels, 3))
        u, y = rng.standard_normal((samples, channels)), np.empty((samples, channels))
        for i, (radius, angle, lag) in enumerate(poles):
            x = lfilter([0, 1], [1, -2 * radius * np.cos(angle), radius**2], u @ mixing[i])
            y[:, i] = lfilter([1], [1, -lag], np.tanh(x / x.std() + 0.3))
        return ti.Data(u, y + 0.05 * y.std(axis=0) * rng.standard_normal(y.shape))

    def file(self, cell: Cell) -> Path:
        return self.folder / f"{cell.samples}_{cell.channels}.csv"

    def saved(self, cell: Cell) -> Path:
        return self.folder / f"{cell.model}_{cell.channels}.pt"

    def prepare(self, cell: Cell) -> None:
        """Write what the cell reads: the record as CSV, and a model fitted on the smallest size."""
        if (cell.job == "read" or cell.interface == "cli") and not self.file(cell).exists():
            record = self.record(cell.samples, cell.channels)
            signals = zip(record.inputs + record.outputs, [*record.u.T, *record.y.T], strict=True)
            write_table(self.file(cell), dict(signals))
        if cell.job in USES and not self.saved(cell).exists():
            record = self.record(SIZES[0], cell.channels)
            ti.fit(_model(cell), record, steps=STEPS).model.save(self.saved(cell))

    def python(self, cell: Cell, output: Path) -> Callable[[], object]:
        if cell.job == "read":
            return lambda: ti.read(self.file(cell), *_columns(cell))
        record = self.record(cell.samples, cell.channels)
        if cell.job in ALGORITHMS:
            return lambda: ti.fit(_model(cell), record, cell.job, steps=STEPS, polish=False)
        model = ti.load(self.saved(cell))
        if cell.job == "report":
            result = ti.fit(model, record, "lbfgs", steps=0)
            return lambda: _report(result)
        uses: dict[str, Callable[[], object]] = {
            "simulate": lambda: model.simulate(record),
            "predict": lambda: model.predict(record, horizon=_HORIZON),
            "export": lambda: ti.export.to_c(model, output / "model.c"),
        }
        return uses[cell.job]

    def words(self, cell: Cell, output: Path) -> list[str]:
        """The command that does the job. It also reads the file, and writes the results."""
        file, saved = str(self.file(cell)), str(self.saved(cell))
        inputs, outputs = (",".join(names) for names in _columns(cell))
        train = f"train model={cell.model} algo={cell.job} fit.steps={STEPS} fit.polish=false"
        data = f"data=file data.inputs=[{inputs}] data.outputs=[{outputs}]"
        places = [f"data.path='{file}'", f"hydra.run.dir='{output / 'run'}'"]
        return {
            "read": ["inspect", file, "--inputs", inputs, "--outputs", outputs],
            "simulate": ["simulate", saved, file, "-o", str(output / "run.csv")],
            "predict": ["evaluate", saved, file, "--horizon", str(_HORIZON)],
            "export": ["export", saved, "-o", str(output / "model.c")],
        }.get(cell.job, [*train.split(), *data.split(), *places])


def _columns(cell: Cell) -> tuple[list[str], list[str]]:
    named = ti.Data(*np.zeros((2, 1, cell.channels)))
    return list(named.inputs), list(named.outputs)


def _model(cell: Cell) -> ti.Model:
    several = {"n_inputs": cell.channels, "n_outputs": cell.channels}
    return MODELS[cell.model](**several if cell.channels > 1 else {})


def _report(result: Any) -> str:
    held = result.splits[result.held_out]
    scores = [score for score in result.scores if score.split == result.held_out]
    rest = result.options["warmup"], result.residual_tests, result.history
    return render(result, draw_all(result.model, result.splits["train"][0], held, scores, *rest))
