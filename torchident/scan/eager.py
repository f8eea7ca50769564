"""The interface of a compiled cell, computed by torch: on any device, for any operations."""

import threading
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from torchident.arrays import Array
from torchident.scan.compiled import Gradients, Run

# (parameters, x0 (batch, state), u (batch, time, input)) -> outputs, states after each sample
Sequential = Callable[[list[Tensor], Tensor, Tensor], tuple[Tensor, Tensor]]

_VALUES = 2**22  # samples times members, or times tangents, to evaluate at once
_forward_mode = threading.Lock()  # torch has one level of it for all threads


class EagerCell:
    """Its methods are those of `CompiledCell`. `like` gives the shapes of the parameter tensors."""

    def __init__(self, run: Sequential, like: Sequence[Tensor], device: str = "cpu") -> None:
        self._run, self._device = run, device
        self._shapes = [tensor.shape for tensor in like]
        self._vectorises = True

    def simulate(self, p: Array, x0: Array, u: Array, *, keep_states: bool = False) -> Run:
        with torch.no_grad():
            y, after = map(_array, self._call(*self._tensors(p, x0, u)))
        states = np.concatenate([x0[:, None], after[:, :-1]], axis=1) if keep_states else None
        return Run(y, after[:, -1], states)

    def losses(self, population: Array, x0: Array, u: Array) -> tuple[Array, Array]:
        members, starts, inputs = self._tensors(population, x0, u[None])

        def member(p: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
            y, after = self._call(p, x[None], inputs)
            return y.square().sum(), after[0, -1]

        with torch.no_grad():
            if self._vectorises:
                try:
                    at_once = torch.vmap(member, chunk_size=max(1, _VALUES // 8 // len(u)))
                    losses, finals = at_once(members, starts)
                except RuntimeError:  # the model branches on values
                    self._vectorises = False
            if not self._vectorises:
                losses, finals = map(torch.stack, zip(*map(member, members, starts), strict=True))
        return _array(losses), _array(finals)

    def linearize(
        self, p: Array, x0: Array, u: Array
    ) -> tuple[Run, Callable[[Array, Array], Gradients]]:
        with torch.enable_grad():
            leaves = [tensor.requires_grad_() for tensor in self._tensors(p, x0)]
            y, after = self._call(*leaves, *self._tensors(u))

        def pull(y_bar: Array, final_bar: Array) -> Gradients:
            with torch.enable_grad():
                on_y, on_final = self._tensors(y_bar, final_bar)
                total = (y * on_y).sum() + (after[:, -1] * on_final).sum()
            by_p, by_x0 = torch.autograd.grad(total, leaves, materialize_grads=True)
            return Gradients(_array(by_p), _array(by_x0), None)

        return Run(_array(y), _array(after[:, -1]), None), pull

    def jacobian(
        self, p: Array, x0: Array, u: Array, n_free: int
    ) -> Iterator[tuple[Array, Array, Array, Array]]:
        point, fixed, inputs = self._tensors(np.r_[p[:n_free], x0], p[n_free:], u[None])

        def results(z: Tensor) -> tuple[Tensor, Tensor]:
            y, after = self._call(torch.cat([z[:n_free], fixed]), z[None, n_free:], inputs)
            return y[0], after[0, -1]

        def along(direction: Tensor) -> tuple[Tensor, Tensor]:
            return torch.func.jvp(results, (point,), (direction,))[1]

        with _forward_mode, torch.no_grad():
            y, final = results(point)
            at_once = torch.vmap(along, chunk_size=max(1, _VALUES // 8 // len(u)))
            directions = torch.eye(len(point), dtype=point.dtype, device=point.device)
            by_y, by_final = (tangent.movedim(0, -1) for tangent in at_once(directions))
        yield _array(y), _array(by_y), _array(final), _array(by_final)

    def _call(self, p: Tensor, x0: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        parts = p.split([shape.numel() for shape in self._shapes])
        return self._run([x.view(s) for x, s in zip(parts, self._shapes, strict=True)], x0, u)

    def _tensors(self, *arrays: Array) -> list[Tensor]:
        return [torch.tensor(array, device=self._device) for array in arrays]


def _array(tensor: Tensor) -> Array:
    return tensor.detach().cpu().numpy()
