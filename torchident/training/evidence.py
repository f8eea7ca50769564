"""How far to trust a fitted model, and the report that says so."""

from pathlib import Path

import numpy as np

from torchident.analysis.excitation import FEW_LEVELS, RICH, Excitation, excitation
from torchident.analysis.figures import draw_all
from torchident.analysis.report import render
from torchident.analysis.uncertainty import in_doubt, is_black_box, natural_size
from torchident.arrays import Array
from torchident.data.record import Data
from torchident.files import write_atomically
from torchident.layers.base import Block
from torchident.layers.static_maps import StaticMap
from torchident.models import StateSpace
from torchident.models.base import Model
from torchident.models.lagged import LaggedModel
from torchident.scan.eager import EagerCell
from torchident.training.board import Board
from torchident.training.covariance import covariance
from torchident.training.objective import Objective
from torchident.training.result import Result
from torchident.training.stress import has_polynomial_feedback, is_fragile

MOST_PARAMETERS = 500  # whose covariance a model keeps
_WHOLE_JACOBIAN = 30_000_000  # values, where it does not come in chunks
_NAMED = 12  # coefficients in a sentence


def assess(
    result: Result, objective: Objective, theta: Array, splits: dict[str, list[Data]]
) -> None:
    """Give the result its criteria and cautions, and the model its covariance."""
    model, c, n = result.model, result.model.calibration, objective.n_free
    residuals = objective.residuals(theta)
    result.splits, c.deviations, c.blind = splits, None, None
    with np.errstate(all="ignore"):
        result.criteria = _criteria(objective, residuals, len(theta))
    if result.criteria and (found := _covariance(objective, theta, residuals)):
        c.deviations, c.blind = found
    _caution(result, excitation(splits["train"]), natural_size(theta[:n], model))
    if has_polynomial_feedback(model) and is_fragile(model, splits["train"]):
        result.cautions.append(
            "this polynomial diverges on inputs like the training ones but 30% larger: lower its "
            "degree, or use a network or a spline"
        )


def _covariance(
    objective: Objective, theta: Array, residuals: list[Array]
) -> tuple[Array, Array] | None:
    if objective.n_free > MOST_PARAMETERS:
        return None
    if not isinstance(objective.cell, EagerCell):
        return covariance(objective, theta, residuals)
    if max(r.size for r in residuals) * objective.n_free > _WHOLE_JACOBIAN:
        return None
    try:
        return covariance(objective, theta, residuals)
    except RuntimeError:  # torch has no forward derivative for one of the model's operations
        return None


def _caution(result: Result, inputs: list[Excitation], size: Array) -> None:
    model, c = result.model, result.model.calibration
    causes = "; ".join(text for each in inputs for text in each.weaknesses())
    few_levels = min(each.levels for each in inputs) < _levels_needed(model)
    if sum(each.order for each in inputs) < _order_needed(model) or (
        few_levels and not (c.blind is not None and c.blind.size)
    ):
        # Whatever the Jacobian then shows comes from one transient, or from noise on the input.
        c.deviations, c.blind = np.zeros((len(size), 0)), np.diag(size)
        result.cautions.append(f"the data cannot determine this model: {causes}")
        return
    names = [k for k, x in result.estimates.items() if x.error == np.inf] if in_doubt(model) else []
    listed = ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
    if names and causes:
        result.cautions.append(f"the data cannot determine {listed}: {causes}")
    elif names:
        result.notes.append(
            f"no standard errors for {listed}: the input is rich, but other values give the "
            "same outputs"
        )
    elif causes and (c.blind is None or is_black_box(model) or isinstance(model, LaggedModel)):
        result.cautions.append(f"the data determines this model only for such inputs: {causes}")


def _levels_needed(model: Model) -> int:
    """Those that a static map on the inputs takes, as far as they count as few."""
    first = next((m for m in model.children() if isinstance(m, Block)), None)
    return min(first.weights().shape[-1] + 1, FEW_LEVELS) if isinstance(first, StaticMap) else 0


def _order_needed(model: Model) -> int:
    """The persistent excitation that a family's linear dynamics take; 0 if they are not known."""
    if not model.scaled:
        return 0
    orders = [(getattr(m, "na", None), getattr(m, "nb", None)) for m in model.modules()]
    taps = [na + nb for na, nb in orders if isinstance(na, int) and isinstance(nb, int)]
    return min(2 * model.na if isinstance(model, StateSpace) else max(taps, default=1), RICH)


def _criteria(objective: Objective, residuals: list[Array], estimated: int) -> dict[str, float]:
    """-2 log L = sum over outputs of N (1 + log(2 pi mean(e^2))), for e in physical units."""
    model = objective.model
    counts = sum(w.stream[:, -model.n_outputs :].sum(axis=0) for w in objective.windows)
    squares = sum(np.einsum("ij,ij->j", r, r) for r in residuals) / np.maximum(counts, 1)
    variances = np.maximum(squares, 1e-30) * model.calibration.y_spread**2
    misfit = float(np.sum(counts * (1 + np.log(2 * np.pi * variances))))
    if not (np.isfinite(misfit) and np.max(squares) < 1e100):
        return {}
    bic = misfit + estimated * float(np.log(objective.count))
    return {"aic": misfit + 2 * estimated, "bic": bic, "estimated": estimated}


def publish(result: Result, splits: dict[str, list[Data]], folder: Path, board: Board) -> None:
    """Write report.html, and give TensorBoard the same figures."""
    result.splits = splits
    pictures = draw_all(
        result.model,
        splits["train"][0],
        splits[result.held_out],
        [score for score in result.scores if score.split == result.held_out],
        result.options["warmup"],
        result.residual_tests,
        result.history,
    )
    write_atomically(folder / "report.html", render(result, pictures))
    board.finish(result, pictures)
