"""A finite state for a fractional model, whose memory has no end, with a bound on the error."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchident.arrays import Array
from torchident.errors import InputError, require_count, require_number
from torchident.models.base import Model, RecurrentModel
from torchident.models.fractional_hammerstein import FractionalHammerstein

_LONGEST = 1_000_000  # samples of a horizon
_SHORTEST = 256  # samples that a fit sees
_MODES = 56  # at most, for each output
_ROUNDING = 1e-9  # of the largest output: the model's own convolution holds to about 1e-10


class Approximation(RecurrentModel):
    """z_k[t+1] = p_k z_k[t] + c_k . v[t],  y_i = Re sum_(k of i) z_k + d_i . v + offset_i,

    where v is the model's map of u. The state holds the real parts of all modes, then the
    imaginary parts of those that oscillate, which come first. From rest, for `horizon` samples
    of any input within `input_range` (2, input), each output is within `bound` of the model's.
    """

    horizon: int
    input_range: Array
    bound: Array
    decay: Tensor
    turn: Tensor
    drive: Tensor
    direct: Tensor

    def __init__(
        self, model: FractionalHammerstein, modes: list[tuple[Array, Array]], direct: Array
    ) -> None:
        poles, gains = (np.concatenate(each) for each in zip(*modes, strict=True))
        owners = np.repeat(range(len(modes)), [len(own) for own, _ in modes])
        order, pairs = np.argsort(poles.imag == 0, kind="stable"), np.count_nonzero(poles.imag)
        poles, gains = poles[order], gains[order]
        super().__init__(model.n_inputs, model.n_outputs, len(poles) + int(pairs))
        self.kind, self.calibration = type(model).__name__, copy.copy(model.calibration)
        self.calibration.states = None
        self.map, self.offset = copy.deepcopy((model.map, model.offset))
        self.owned = [np.flatnonzero(owners[order] == i).tolist() for i in range(len(modes))]
        self.register_buffer("decay", torch.tensor(np.r_[poles.real, poles.real[:pairs]]))
        self.register_buffer("turn", torch.tensor(poles.imag[:pairs]))
        self.register_buffer("drive", torch.tensor(np.r_[gains.real, gains.imag[:pairs]]))
        self.register_buffer("direct", torch.tensor(direct))

    def step(self, x: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        v, pairs = self.map(u), len(self.turn)
        real, plain, imaginary = x.split([pairs, self.n_states - 2 * pairs, pairs], -1)
        turned = torch.cat([-self.turn * imaginary, torch.zeros_like(plain), self.turn * real], -1)
        sums = torch.stack([x[..., own].sum(-1) for own in self.owned], -1)
        return self.decay * x + turned + v @ self.drive.T, sums + v @ self.direct.T + self.offset

    def statement(self) -> str:
        ranges = ", ".join(
            f"{name} from {low!r} to {high!r}"
            for name, (low, high) in zip(self.inputs, self.input_range.T.tolist(), strict=True)
        )
        bounds = ", ".join(f"{b:.2g} in {y}" for b, y in zip(self.bound, self.outputs, strict=True))
        return (
            f"This is an approximation, with {self.n_states} states, of a fractional model. For "
            f"{self.horizon:,} samples from rest, with {ranges}, its error is at most {bounds}."
        )


def approximate(
    model: Model,
    horizon: int = 100_000,
    input_range: Any = None,
    tolerance: float = 1e-6,
) -> Approximation:
    """A recurrent model whose impulse response is a sum of exponentials close to the model's.

    `input_range` is (low, high), each a number or one for each input; by default the range of
    the training data. Modes are added until the error is `tolerance` times the largest possible
    swing of the output, or no longer falls. For the responses h and g and the mapped inputs v,

        |error_i| <= sum_j max |v_j| sum_(t < horizon) |h_ij[t] - g_ij[t]|.
    """
    if type(model) is not FractionalHammerstein:  # a subclass may compute something else
        raise InputError(f"only FractionalHammerstein is approximated, not {type(model).__name__}")
    length = max(require_count("horizon", horizon, 1, _LONGEST), _SHORTEST)
    tolerance = require_number("tolerance", tolerance, 0, 1)
    input_range = _checked_range(model, input_range)
    with torch.no_grad():
        response = model.impulse_response(length).numpy()
        peaks = _peaks(model.map.weights().numpy(), model.calibration.scale_u(input_range))
    swings = np.abs(response).sum(axis=0) @ peaks
    if not np.isfinite(swings).all():
        raise InputError("the model's response over this horizon and input range is not finite")
    fits = [
        _fit(h, peaks, tolerance * swing)
        for h, swing in zip(response[1:].swapaxes(0, 1), swings, strict=True)
    ]
    result = Approximation(model, [fit[1:] for fit in fits], response[0])
    c, errors = model.calibration, np.array([fit[0] for fit in fits])
    level = np.abs(c.restore_y(model.offset.detach().numpy())) + np.abs(c.y_offset)
    bound = (errors + _ROUNDING * swings) * c.y_scale + 1e-15 * level + 1e-300
    digit = 10 ** (np.floor(np.log10(bound)) - 1)  # round up to the two digits that are stated
    result.horizon, result.input_range = horizon, input_range
    result.bound = np.ceil(bound / digit) * digit
    return result


def _checked_range(model: FractionalHammerstein, given: Any) -> Array:
    if given is None and not np.isfinite(model.calibration.u_range).all():
        raise InputError("the model has no training range: use approximate(model, input_range=...)")
    try:
        ends = model.calibration.u_range if given is None else given
        low, high = (np.broadcast_to(np.array(end, dtype=float), model.n_inputs) for end in ends)
        if np.isfinite([low, high]).all() and (low <= high).all():
            return np.stack([low, high])
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"the input range must be (low, high), finite and in order, each one number or "
        f"{model.n_inputs}, not {given!r}"
    )


def _peaks(weights: Array, ends: Array) -> Array:
    """The largest size of each polynomial, which lies at an end or where its slope is zero."""
    polynomials = [np.polynomial.Polynomial([0, *row]) for row in np.nan_to_num(weights)]
    peaks = [
        np.abs(g(np.r_[low, high, g.deriv().roots().real].clip(low, high))).max()
        for g, (low, high) in zip(polynomials, ends.T, strict=True)
    ]
    return np.where(np.isfinite(weights).all(axis=1), peaks, np.nan)


def _fit(h: Array, peaks: Array, target: float) -> tuple[float, Array, Array]:
    """The error's bound, poles (mode,) and gains (mode, input) for h[t] = Re sum gain pole^t.

    Moving a sum of exponentials on by one sample multiplies each by its pole. So the poles are
    the eigenvalues of that shift on the main directions of the response's windows.
    """
    from scipy.signal import fftconvolve

    rng = np.random.default_rng(0)
    half = len(h) // 2
    mixtures = np.zeros((_MODES + 4, len(h) - half + 1))  # random sums of all the windows
    for column in (h * peaks).T:
        mixtures += [fftconvolve(column, rng.normal(size=half), "valid") for _ in mixtures]
    directions = np.linalg.svd(mixtures.T, full_matrices=False)[0]
    overlaps, shifts = directions[:-1].T @ directions[:-1], directions[:-1].T @ directions[1:]
    fits = []
    for n in range(4, _MODES + 1, 4):
        poles = np.linalg.eigvals(np.linalg.lstsq(overlaps[:n, :n], shifts[:n, :n])[0]) + 0j
        poles = poles[poles.imag >= 0]
        fits.append(_with_gains(h, poles / np.maximum(1, np.abs(poles) ** 2), peaks))  # stable
        if fits[-1][0] <= target:
            break
    return min(fits, key=lambda fit: fit[0])


def _with_gains(h: Array, poles: Array, peaks: Array) -> tuple[float, Array, Array]:
    powers = np.tile(poles[:, None], len(h))
    powers[:, 0] = 1
    np.cumprod(powers, axis=1, out=powers)
    powers[np.abs(powers) < 1e-100] = 0  # denormal numbers are slow
    basis = np.r_[powers.real, -powers.imag[poles.imag > 0]].T
    weights = np.sqrt(np.arange(1, len(h) + 1))[:, None]  # the long tail adds up in the bound
    sizes = np.linalg.norm(basis * weights, axis=0) + 1e-100
    parts = np.linalg.lstsq(basis * weights / sizes, h * weights, rcond=1e-13)[0] / sizes[:, None]
    gains = parts[: len(poles)] + 0j
    gains[poles.imag > 0] += 1j * parts[len(poles) :]
    # A mode grows to `memory` times its drive, and keeps each step's rounding for as long.
    memory = np.abs(powers).sum(axis=1)
    rounding = 4 * np.finfo(float).eps * (memory * (memory + 8)) @ np.abs(gains)
    return float((np.abs(basis @ parts - h).sum(axis=0) + rounding) @ peaks), poles, gains
