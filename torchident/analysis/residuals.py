"""Whether what a model leaves unexplained is white, and unrelated to the inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import fft, special

from torchident.analysis.scores import WARMUP, response
from torchident.analysis.uncertainty import Z95
from torchident.arrays import Array
from torchident.data.record import Data, as_records
from torchident.errors import require_count
from torchident.models.base import Model

LEVEL = 0.01  # the chance that a right model fails one kind of test, on any of its channels
_VALUES = 200_000  # samples times channels that are tested
_RECORD = 500  # samples that cost as much as starting a record
_LEAST = 20  # samples
_EXACT = 1e-7  # of the output's spread: a smaller residual is rounding


@dataclass(frozen=True, eq=False)
class ResidualTest:
    """The correlation of one output's residual e[t] with a signal at t - lag.

    kind: "whiteness", "input", "input squared" or "output squared" (the simulated output).
    limit: for each lag, the size within which 95% of chance correlations lie.
    p: the chance of correlations this large, at any lag, were there no relation.
    verdict: "pass", "fail", or "coloured" for a residual that the model never claimed is white.
    """

    output: str
    kind: str
    signal: str
    lags: np.ndarray
    correlation: Array
    limit: Array
    p: float
    verdict: str

    @property
    def worst_lag(self) -> int:
        return int(self.lags[np.argmax(np.abs(self.correlation) / self.limit)])

    @property
    def worst_correlation(self) -> float:
        return float(self.correlation[self.lags == self.worst_lag][0])

    @property
    def finding(self) -> str:
        """What a test that did not pass says of the model."""
        related = f"the residual of {self.output} follows {self.signal} at lag {self.worst_lag}"
        if self.verdict == "coloured":
            return (
                f"the residual of {self.output} is coloured, which does not harm a simulation; "
                "noise_ma or noise_ar would model it"
            )
        return {
            "whiteness": f"the residual of {self.output} is not white: raise noise_ma or noise_ar",
            "input": f"{related}: dynamics are missing, so check nk, na and nb",
        }.get(self.kind, f"{related}: a nonlinearity is missing")


def residual_tests(
    model: Model,
    data: Data | Sequence[Data],
    *,
    warmup: int = WARMUP,
    horizon: int | None = None,
    lags: int | None = None,
) -> list[ResidualTest]:
    """Test the errors of the free run, after the model's noise filter; or those `horizon` ahead.

    Whiteness is Ljung and Box's test. The others take each correlation's variance from Bartlett's
    formula, sum_k rho_e(k) rho_u(k) / N, so that colour in the noise alone does not fail them.
    There are no tests for an output that diverges, is met exactly, or has under 20 samples.
    """
    reach = min(max(25, model.n_states + 10), 200) if lags is None else lags
    require_count("lags", reach, 1, 10_000)
    e, u, simulated = _signals(model, as_records(data), warmup, horizon, reach)
    usable = np.array([_testable(x) for x in (e / model.calibration.y_spread).T])
    if not usable.any():
        return []
    outputs = [name for name, kept in zip(model.outputs, usable, strict=True) if kept]
    residual = _Signals(e[:, usable])
    shifts = np.arange(min(reach, int(residual.known.sum(axis=0).min()) // 4) + 1)
    claimed = bool(model.noise.order or (horizon == 1 and model.feeds_back))
    tests = _whiteness(outputs, residual, shifts[1:], "fail" if claimed else "coloured")
    inputs = _Signals(u)
    tests += _related(outputs, residual, "input", model.inputs, inputs, shifts)
    squares = {"input squared": (model.inputs, inputs)}
    if horizon is None:
        squares["output squared"] = model.outputs, _Signals(simulated)
    for kind, (names, signals) in squares.items():
        squared = _Signals(np.where(signals.known > 0, signals.values**2, np.nan))
        tests += _related(outputs, residual, kind, [f"{x}²" for x in names], squared, shifts)
    return tests


def _signals(
    model: Model, records: list[Data], warmup: int, horizon: int | None, gap: int
) -> list[Array]:
    """Residuals, inputs and simulated outputs, with NaN between records so no lag joins two."""
    room, tables = max(_VALUES // (model.n_inputs + model.n_outputs), 5000), []
    for record in (part for whole in records for part in model.align(whole).segments()):
        if room <= 0:
            break
        unmeasured = int(np.argmax(~np.isnan(record.y).all(axis=1)))  # they fill a long memory
        head, room = record[: unmeasured + room], room - max(len(record) - unmeasured, _RECORD)
        y, scored = response(model, head, warmup, horizon)
        with np.errstate(all="ignore"):
            e = np.where(np.isfinite(y), head.y - y, np.inf)
        e[~scored] = np.nan
        if horizon is None and model.noise.order and not np.isinf(e).any():
            seen = ~np.isnan(e)
            with torch.no_grad():
                white = model.noise.whiten(torch.tensor(np.nan_to_num(e)), torch.tensor(1.0 * seen))
            e = np.where(seen, white.numpy(), np.nan)
        table = np.c_[e, head.u, y][max(unmeasured - gap, 0) :]
        tables.append(np.pad(table, [(0, gap), (0, 0)], constant_values=np.nan))
    edges = np.cumsum([model.n_outputs, model.n_inputs])
    return np.split(np.concatenate(tables or [np.zeros((0, edges[0] + edges[1]))]), edges, axis=1)


def _testable(e: Array) -> bool:
    seen = e[~np.isnan(e)]
    return len(seen) >= _LEAST and np.abs(seen).max() < 1e50 and seen.std() > _EXACT


class _Signals:
    """Columns of zero mean and unit variance, which are zero where unknown or constant."""

    def __init__(self, signals: Array) -> None:
        self.known = (np.abs(signals) < 1e100).astype(float)
        count = np.maximum(self.known.sum(axis=0), 1)
        given = np.where(self.known > 0, signals, 0)
        mean = given.sum(axis=0) / count
        centred = (given - mean) * self.known
        spread = np.sqrt((centred**2).sum(axis=0) / count)
        self.varies = spread > 1e-9 * np.abs(mean)
        self.values = centred / np.where(self.varies, spread, np.inf)
        self.autocorrelation = autocovariance(self.values, len(signals) // 4) / count


def autocovariance(signals: Array, lags: int) -> Array:
    """sum_t x[t] x[t - k] for k from 0 to `lags`: (lag, channel)."""
    size = fft.next_fast_len(len(signals) + lags + 1, real=True)
    return fft.irfft(np.abs(fft.rfft(signals, size, axis=0)) ** 2, size, axis=0)[: lags + 1]


def _whiteness(outputs: list[str], e: _Signals, lags: np.ndarray, bad: str) -> list[ResidualTest]:
    pairs, tests = autocovariance(e.known, lags[-1]).round(), []
    for i, name in enumerate(outputs):
        used = lags[pairs[lags, i] > 0]
        if len(used):
            count = pairs[0, i]
            r, deviation = e.autocorrelation[used, i], np.sqrt(pairs[used, i] / count / (count + 2))
            p = float(special.chdtrc(len(used), np.square(r / deviation).sum()))
            verdict = "pass" if p * len(outputs) >= LEVEL else bad
            tests.append(
                ResidualTest(name, "whiteness", name, used, r, Z95 * deviation, p, verdict)
            )
    return tests


def _related(
    outputs: list[str], e: _Signals, kind: str, names: Sequence[str], x: _Signals, lags: np.ndarray
) -> list[ResidualTest]:
    length = len(e.values)
    sums = np.array([e.values[k:].T @ x.values[: length - k] for k in lags])
    pairs = np.maximum([e.known[k:].T @ x.known[: length - k] for k in lags], 1)
    # Beyond the lags at which the residual is clearly coloured, the products are only noise.
    count = e.known.sum(axis=0)
    clear = np.abs(e.autocorrelation) > 2 / np.sqrt(count)
    reach = [2 * np.argmin(np.convolve(c, np.ones(5))[4:] > 0) or len(c) for c in clear.T]
    taken = np.arange(len(clear))[:, None] < np.array(reach) + 3
    inflation = np.maximum(2 * (e.autocorrelation * taken).T @ x.autocorrelation - 1, 0.05)
    tests = []
    for i, j in np.ndindex(len(outputs), len(names)):
        if x.varies[j]:
            r, deviation = sums[:, i, j] / pairs[:, i, j], np.sqrt(inflation[i, j] / pairs[:, i, j])
            p = min(1.0, float(2 * len(lags) * special.ndtr(-np.abs(r / deviation).max())))
            verdict = "pass" if p * inflation.size >= LEVEL else "fail"
            limit = Z95 * deviation
            tests.append(ResidualTest(outputs[i], kind, names[j], lags, r, limit, p, verdict))
    return tests


def findings(tests: Sequence[ResidualTest]) -> list[str]:
    """For each kind of test, what its worst failure says."""
    failed = sorted((test for test in tests if test.verdict == "fail"), key=lambda test: -test.p)
    return list({test.kind: test.finding for test in failed}.values())
