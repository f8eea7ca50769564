"""What a checkpoint remembers of a run's beginning, and the check that the same run goes on."""

import copy
import functools
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec

from torchident.data.record import Data
from torchident.errors import InputError
from torchident.models.base import Model
from torchident.models.storage import from_plain, to_plain
from torchident.training.folder import RunFolder, claim

if TYPE_CHECKING:
    from torchident.training.result import Result

P = ParamSpec("P")

_ABOUT_THE_RUN = ("validation", "test", "truth", "callbacks", "trainer")


def plain(value: Any) -> Any:
    """A value as JSON would return it. A class or a function becomes its name."""

    def simplified(other: Any) -> Any:
        if hasattr(other, "tolist"):
            return other.tolist()
        if isinstance(other, Mapping):
            return dict(other)
        return getattr(other, "__name__", type(other).__name__)

    return json.loads(json.dumps(value, default=simplified))


def fingerprint(*splits: Sequence[Data]) -> str:
    digest = hashlib.sha256()
    for i, records in enumerate(splits):
        for r in records:
            digest.update(repr((i, len(r), r.dt, r.inputs, r.outputs)).encode())
            digest.update(r.u.tobytes() + r.y.tobytes())
    return digest.hexdigest()


def describe_request(model: Model, data: str, **arguments: Any) -> dict[str, Any]:
    """All that decides a fit's result: the model, the data's fingerprint and `fit`'s arguments."""
    named = {f"model.{name}": value for name, value in model.arguments.items()}
    return plain({"model": type(model).__name__, **named, **arguments, "data": data})


def describe_start(model: Model, regularization: float) -> dict[str, Any]:
    return {"model": copy.deepcopy(to_plain(model)), "regularization": regularization}


def restore_start(run: RunFolder, request: dict[str, Any], model: Model) -> tuple[Model, float]:
    """The start that the saved run chose, if it is the run that was asked for."""
    assert run.saved
    if "request" not in run.saved:
        raise InputError(f"{run.checkpoint} is not a checkpoint")
    for name, before in run.saved["request"].items():
        if (now := request.get(name)) != before:
            change = "has changed" if name == "data" else f"was {before}, and is now {now}"
            raise InputError(f"cannot resume {run.path}: its {name} {change}")
    start = run.saved["start"]
    rebuilt = start["model"]["built_in"] and start["model"]["arguments"] is not None
    return from_plain(start["model"], None if rebuilt else model), start["regularization"]


def resumable(search: Callable[P, "Result"]) -> Callable[P, "Result"]:
    """For `search(data, **passed_to_fit)`, which chooses a model and ends by calling `fit`.

    Its folder is claimed before it begins. If a checkpoint is there, that fit goes on at once.
    """

    @functools.wraps(search)
    def claimed(
        data: Any, *more: Any, folder: Any = None, resume: bool = False, **given: Any
    ) -> Any:
        with claim(folder, resume) as run:
            if not (run and run.saved):
                return search(data, *more, folder=run, **given)  # type: ignore[arg-type]
            from torchident.training.fitting import fit

            asked = {k: v for k, v in run.saved["request"].items() if not k.startswith("model")}
            del asked["data"]
            asked |= {k: v for k, v in given.items() if k in (*_ABOUT_THE_RUN, "seed")}
            return fit(from_plain(run.saved["start"]["model"]), data, folder=run, **asked)

    return claimed  # type: ignore[return-value]
