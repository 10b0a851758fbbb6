"""Learning from several noisy labels per example.

`read_annotations` and `aggregate` work on your own labels, and `advise`, `fit`, `budget` and `balance` on those with
features, which `embed` makes from images. `sweep` compares methods, your own too, on data with clean classes. The
public modules are `aggregation`, `balancing`, `config`, `crowd_losses`, `fairness`, `losses`, `noise`, `theory`,
`transition` and `treatments`. Each name is loaded on first use.

Axes are named `N` (items), `K` (labels per item), `A` (annotators) and `C` (classes), a missing label is -1, and
`transition[i, j]` is P(noisy j | clean i).
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # What `__getattr__` loads, for editors and type checkers.
    from labelsep import aggregation as aggregation
    from labelsep import balancing as balancing
    from labelsep import config as config
    from labelsep import crowd_losses as crowd_losses
    from labelsep import fairness as fairness
    from labelsep import losses as losses
    from labelsep import noise as noise
    from labelsep import theory as theory
    from labelsep import transition as transition
    from labelsep import treatments as treatments
    from labelsep.annotations import Annotations as Annotations
    from labelsep.annotations import Questions as Questions
    from labelsep.errors import InputError as InputError
    from labelsep.inputs.reading import read_annotations as read_annotations
    from labelsep.methods import Loss as Loss
    from labelsep.workflows.advise.api import Advice as Advice
    from labelsep.workflows.advise.api import advise as advise
    from labelsep.workflows.advise.api import fit as fit
    from labelsep.workflows.advise.model import Model as Model
    from labelsep.workflows.advise.model import load_model as load_model
    from labelsep.workflows.aggregate.api import aggregate as aggregate
    from labelsep.workflows.aggregate.questions import Aggregates as Aggregates
    from labelsep.workflows.aggregate.result import Aggregate as Aggregate
    from labelsep.workflows.balance.api import balance as balance
    from labelsep.workflows.balance.result import Balance as Balance
    from labelsep.workflows.budget.api import budget as budget
    from labelsep.workflows.budget.result import Budget as Budget
    from labelsep.workflows.embed.api import embed as embed
    from labelsep.workflows.sweep.api import sweep as sweep
    from labelsep.workflows.sweep.result import Sweep as Sweep

__version__ = "0.1.0"

_MODULES = (
    "aggregation",
    "balancing",
    "config",
    "crowd_losses",
    "fairness",
    "losses",
    "noise",
    "theory",
    "transition",
    "treatments",
)
_HOMES = {
    "Advice": "workflows.advise.api",
    "Aggregate": "workflows.aggregate.result",
    "Aggregates": "workflows.aggregate.questions",
    "Annotations": "annotations",
    "Balance": "workflows.balance.result",
    "Budget": "workflows.budget.result",
    "InputError": "errors",
    "Loss": "methods",
    "Model": "workflows.advise.model",
    "Questions": "annotations",
    "Sweep": "workflows.sweep.result",
    "advise": "workflows.advise.api",
    "aggregate": "workflows.aggregate.api",
    "balance": "workflows.balance.api",
    "budget": "workflows.budget.api",
    "embed": "workflows.embed.api",
    "fit": "workflows.advise.api",
    "load_model": "workflows.advise.model",
    "read_annotations": "inputs.reading",
    "sweep": "workflows.sweep.api",
}
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
