"""The picture that shows what a model of each family has learnt."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from torchident.analysis import panels
from torchident.analysis.canvas import Canvas, Picture
from torchident.arrays import Array
from torchident.data.record import Data
from torchident.estimate.terms import evaluate_terms
from torchident.layers.linear_filter import LinearFilter
from torchident.layers.play import Play
from torchident.layers.static_maps import StaticMap
from torchident.models import PWA, FractionalHammerstein, Oscillator, Volterra
from torchident.models.base import Model
from torchident.models.block import BlockModel, response
from torchident.models.loops import FreeRun, Loops
from torchident.models.narx import PolynomialModel
from torchident.models.state import rest_state

Panel = Callable[[Canvas], None]

_SAMPLES = 4000  # of the training record that a picture is made from
_CURVES = 4
_KERNEL = 2_000_000  # entries
_SWINGS = (1, 0, 1, 0.15, 0.85, 0.3, 0.7)  # of the range: a full loop, and smaller ones within it
_STEP = 1500  # samples


def portrait(model: Model, record: Data) -> Picture:
    """`record` is one that the model was trained on."""
    head = record[:_SAMPLES]
    with torch.no_grad():
        if isinstance(model, Oscillator):
            drawn, caption = _forces(model, head)
        elif isinstance(model, BlockModel):
            drawn, caption = _blocks(model, head)
        elif isinstance(model, FractionalHammerstein):
            drawn, caption = _fractional(model)
        elif isinstance(model, Volterra) and model.n_regressors**model.order <= _KERNEL:
            drawn, caption = _kernels(model)
        else:
            drawn, caption = _steps(model, len(head))
            if isinstance(model, PWA):
                drawn = [_regions(model, head), *drawn]
                caption = f"The region of each training sample. {caption}"
            elif isinstance(model, PolynomialModel) and len(model.polynomial.terms):
                drawn = [_terms(model, head), *drawn]
                caption = f"The RMS of the largest terms on the training data. {caption}"
        canvas = Canvas(len(drawn))
        for panel in drawn:
            panel(canvas)
    return canvas.picture(caption)


def _blocks(model: BlockModel, record: Data) -> tuple[list[Panel], str]:
    scales = [scale.numpy() for scale in model.signal_scales()]
    c, blocks = model.calibration, model.blocks()
    signal, filters = c.scale_u(record.u), {}
    drawn: list[Panel] = []
    for place, (name, block) in enumerate(blocks.items()):
        before, after = scales[place : place + 2]
        label = name.replace("_", " ").replace("in ", "input ").replace("out ", "output ")
        if isinstance(block, Play):
            low, high = c.scale_u(c.u_range)
            x = low + (high - low) * np.interp(np.arange(241) / 40, range(7), _SWINGS)[:, None]
            curves = x * before + c.u_offset, block.on_array(x) * after + c.u_offset
            drawn.append(partial(panels.static_map, "Hysteresis", *curves, model.inputs, ()))
            signal = block.on_array(signal)
        if isinstance(block, StaticMap):
            first, last = place == 0, place == len(blocks) - 1
            low, high = c.scale_u(c.u_range) if first else (signal.min(axis=0), signal.max(axis=0))
            x = np.linspace(low, high, 100)
            offsets = c.u_offset if first else 0, c.y_offset if last else 0
            curves = x * before + offsets[0], block.on_array(x) * after + offsets[1]
            names = model.inputs if first else (), model.outputs if last else ()
            title = "Static map" if name == "map" else label.capitalize()
            drawn.append(partial(panels.static_map, title, *curves, *names))
            signal = block.on_array(signal)
            continue
        parts = [each for each in block.modules() if isinstance(each, LinearFilter)]
        for k, part in enumerate(parts):
            a, b = (polynomial.numpy() for polynomial in part.polynomials())
            gains = after[:, None] / (before if part is block else before[k : k + 1])
            for i, j in np.ndindex(*b.shape[:2]):
                path = f" {j + k + 1} → {i + 1}" * (len(parts) * b[..., 0].size > 1)
                filters[label + path] = b[i, j] * gains[i, j], np.r_[1, a[i]]
        if isinstance(block, LinearFilter):
            signal = response(block, signal)
    shown = dict(list(filters.items())[:_CURVES])
    angles = panels.angles(len(record), [np.roots(a) for _, a in shown.values()])
    delay = np.exp(-1j * angles)
    responses = {
        name: np.polyval(b[::-1], delay) / np.polyval(a[::-1], delay)
        for name, (b, a) in shown.items()
    }
    if shown:
        drawn += [*panels.bode(angles / model.dt, responses), partial(panels.roots, shown)]
    some = f" Of {len(filters)} paths, the first {_CURVES} are drawn." * (len(filters) > _CURVES)
    return drawn, (
        "The blocks as the equations give them; a map spans the range that training saw. Crosses "
        f"are poles and circles are zeros.{some}"
    )


def _forces(model: Oscillator, record: Data) -> tuple[list[Panel], str]:
    """Each mass moves alone, over the range of the states that training visited."""
    body, c, units, n = model.body, model.calibration, model.units(), model.n_outputs
    visited = np.outer([-1, 1], np.ones(model.n_states)) if c.states is None else c.states
    states = visited[:, model.filter.n_states :]
    span = torch.from_numpy(np.linspace(states.min(axis=0), states.max(axis=0), 400))
    v, x = span[:, :n], span[:, n : 2 * n]

    def curve(title: str, label: str, at: Tensor, force: Callable[[Tensor], Tensor]) -> Panel:
        own = force(at.diag_embed()).diagonal(dim1=1, dim2=2) * units.force
        shown = (at * getattr(units, label)).numpy()
        shown += c.y_offset * (label == body.measures)
        return partial(panels.static_map, title, shown, own.numpy(), [label] * (n == 1), ())

    drawn = [curve("Damping and friction", "speed", v, lambda v: body.viscous(v) + body.rubbing(v))]
    if body.K is not None:
        drawn.append(curve("Spring", "position", x, body.elastic))
    steps, caption = _steps(model, len(record))
    return [*drawn, *steps], f"The forces on a unit of mass, as training saw them. {caption}"


def _fractional(model: FractionalHammerstein) -> tuple[list[Panel], str]:
    c, slope = model.calibration, model.map.slope().numpy()
    x = c.scale_u(np.linspace(c.u_range[0], c.u_range[1], 100))
    curves = x * c.u_scale + c.u_offset, model.map.on_array(x) * c.u_scale / slope
    gains = c.y_scale[:, None] * slope / c.u_scale
    a, b = (polynomial.numpy() for polynomial in model.filter.polynomials())
    angles = panels.angles(_SAMPLES, [])
    derivative = (1 - np.exp(-1j * angles)) ** model.filter.derivative.order.item()
    step, responses, steps = model.impulse_response(200).cumsum(0).numpy() * gains, {}, {}
    for i, j in list(np.ndindex(*gains.shape))[:_CURVES]:
        ratio = np.polyval(b[i, j, ::-1], derivative) / np.polyval(a[i, ::-1], derivative)
        name = f"{model.inputs[j]} → {model.outputs[i]}"
        responses[name], steps[name] = gains[i, j] * ratio, step[:, i, j]
    time = np.arange(len(step)) * model.dt
    return [
        partial(panels.static_map, "Static map", *curves, model.inputs, ()),
        *panels.bode(angles / model.dt, responses),
        partial(panels.lines, "Step response", "time (s)", "", time, steps),
    ], "The map over the range that training saw, and the fractional filter behind it."


def _kernels(model: Volterra) -> tuple[list[Panel], str]:
    kernels = [kernel[0] for kernel in model.kernels()[1:]]
    linear = kernels[0].reshape(model.n_inputs, -1)
    lags = np.arange(linear.shape[1], dtype=float)
    curves = dict(zip(model.inputs[:_CURVES], linear, strict=False))
    drawn: list[Panel] = [partial(panels.lines, "Kernel of order 1", "tap", "", lags, curves)]
    for order, kernel in enumerate(kernels[1:4], start=2):
        flat = kernel.reshape(-1, *kernel.shape[-2:])
        title = f"Order {order}" + ", flattened" * (order > 2)
        largest = np.take_along_axis(flat, np.abs(flat).argmax(axis=0)[None], axis=0)[0]
        drawn.append(partial(panels.surface, title, largest))
    return drawn, (
        f"The kernels of {model.outputs[0]}, with the taps of one input after another. A "
        "flattened kernel shows its largest entry for each pair of taps."
    )


def _steps(model: Model, samples: int) -> tuple[list[Panel], str]:
    """Steps from rest in the first input, which any model can show."""
    c, loops = model.calibration, Loops(FreeRun(model))
    levels = np.linspace(c.u_range[0, 0], c.u_range[1, 0], 9)
    u, x0 = np.tile(c.u_rest, (min(samples, _STEP), 1)), rest_state(model, loops)
    runs = []
    for level in levels:
        u[:, 0] = level
        runs.append(c.restore_y(loops.outputs(x0, c.scale_u(u)))[:, 0])
    y = np.array(runs)
    y[~(np.abs(y - y[:, :1]) < 100 * c.y_spread[0])] = np.nan
    end, slack = y[:, -1 - y.shape[1] // 10 :], 0.01 * c.y_spread[0]  # it may be a limit cycle
    outside = (y < end.min(axis=1)[:, None] - slack) | (y > end.max(axis=1)[:, None] + slack)
    moving = np.flatnonzero(outside.any(axis=0))
    length = min(max(int(1.2 * moving.max(initial=0)), 30), y.shape[1])
    curves = {f"{levels[k]:.3g}": y[k, :length] for k in (0, 2, 6, 8)}
    name, output, time = model.inputs[0], model.outputs[0], np.arange(length) * model.dt
    title = f"Level after {y.shape[1]} samples"
    return [
        partial(panels.lines, "Step responses", "time (s)", output, time, curves),
        partial(
            panels.static_map, title, levels[:, None], end.mean(axis=1)[:, None], [name], [output]
        ),
    ], (
        f"The response to steps of {name} from rest to the levels shown, and where they end. A "
        "level that training never held for long is an extrapolation."
    )


def _terms(model: PolynomialModel, record: Data) -> Panel:
    scaled = model.calibration.scale(record)
    measured = scaled.replace(y=np.nan_to_num(scaled.y))
    values = evaluate_terms(model.regression([measured])[0], model.polynomial.terms.numpy())
    weights = np.abs(model.polynomial.weight[0].numpy()) * model.calibration.y_scale[0]
    sizes: Array = np.sqrt(np.mean(values**2, axis=0)) * weights
    names = model.polynomial.names(model.regressor_names(*model.symbols()))
    return partial(
        panels.bars, "Terms", {names[k] or "1": sizes[k] for k in (-sizes).argsort()[:8]}
    )


def _regions(model: PWA, record: Data) -> Panel:
    part = record[:1500]
    regions = model.region_of(part)
    phi = np.column_stack([np.roll(part.u[:, 0], model.nk[0]), np.roll(part.y[:, 0], 1)])
    inputs, outputs = model.symbols()
    labels = f"{inputs[0]}[t-{model.nk[0]}]", f"{outputs[0]}[t-1]"
    return partial(panels.regions, phi, regions, *labels)
