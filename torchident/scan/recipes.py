"""Tells without tracing that a step is the same as before, where that can be known."""

from collections.abc import Hashable
from typing import Any

from torch import nn

# Their steps read nothing but their own attributes. A user's may read a global, or a file.
_KNOWN = ("torchident.", "torch.nn.")
_PLAIN = (bool, int, float, str, type(None))
_OWN = frozenset(vars(nn.Module())) - {"training"} | {"arguments"}


class _UnknownError(Exception):
    pass


def recipe(step: Any) -> Hashable | None:
    """All that decides the trace of a module's bound `step`, or None if that is not known."""
    owner = getattr(step, "__self__", None)
    parts: list[Any] = []
    if not isinstance(owner, nn.Module):
        return None
    try:
        _describe(owner, parts, {})
    except _UnknownError:
        return None
    return step.__func__, *parts


def _describe(module: nn.Module, parts: list[Any], seen: dict[int, int]) -> None:
    kind = type(module)
    if not kind.__module__.startswith(_KNOWN) or module._forward_hooks or module._forward_pre_hooks:
        raise _UnknownError
    parts += kind.forward, getattr(kind, "step", kind), kind
    parts += [(k, _frozen(v)) for k, v in vars(module).items() if k not in _OWN]
    for tensors in (module._parameters, module._buffers):
        for name, t in tensors.items():
            if t is not None:
                values = t.requires_grad if t.is_floating_point() else t.numpy().tobytes()
                parts.append((name, t.shape, seen.setdefault(id(t), len(seen)), values))
    for name, child in module._modules.items():
        parts.append(name)
        if child is not None:
            _describe(child, parts, seen)


def _frozen(value: Any) -> Hashable:
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, list | tuple):
        return tuple(None if isinstance(each, nn.Module) else _frozen(each) for each in value)
    if hasattr(value, "recipe"):
        return value.recipe
    raise _UnknownError
