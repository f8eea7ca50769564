"""The algorithms by name."""

from torchident import optim
from torchident.errors import InputError, require_choice
from torchident.models.base import Model
from torchident.optim.base import FlatOptimizer
from torchident.training import fractional, minibatches, pruning, pseudolinear, recursive
from torchident.training.algorithm import Algorithm
from torchident.training.objective import Objective

# Where a name has several forms, a model gets the first that suits it.
ALGORITHMS: dict[str, list[Algorithm]] = {
    "gradient": [minibatches.GRADIENT],
    "lbfgs": [Algorithm(optim.LBFGS)],
    "lm": [Algorithm(optim.LM)],
    "rls": recursive.RLS_FORMS,
    "pso": [Algorithm(optim.PSO)],
    "de": [Algorithm(optim.DE)],
    "ga": [pruning.PRUNING_GA, Algorithm(optim.GA)],
    "adels": [Algorithm(optim.ADELS)],
    "psoi": [pseudolinear.PSOI],
    "gi": [pseudolinear.GI],
    "adels_oamrls": [fractional.ADELS_OAMRLS],
}


def resolve(algo: str | type[FlatOptimizer] | None, model: Model) -> tuple[str, Algorithm]:
    """The algorithm of that name or class, unless it cannot train this model."""
    if isinstance(algo, type) and issubclass(algo, FlatOptimizer):
        if not hasattr(Objective, algo.needs):
            raise InputError(
                f"{algo.__name__} needs a problem with `{algo.needs}`, which a fit builds only for "
                f"an algorithm that is given by name: one of {', '.join(ALGORITHMS)}"
            )
        return algo.__name__, Algorithm(algo)
    name = require_choice("algo", model.algorithm if algo is None else algo, list(ALGORITHMS))
    suitable = {
        key: form
        for key, forms in ALGORITHMS.items()
        for form in reversed(forms)
        if isinstance(model, form.suits)
    }
    if name not in suitable:
        suited = " and ".join(kind.__name__ for form in ALGORITHMS[name] for kind in form.suits)
        raise InputError(
            f"{name} trains only {suited} models; "
            f"{type(model).__name__} trains with {', '.join(suitable)}"
        )
    return name, suitable[name]
