"""The function `budget`."""

from typing import Any

from labelsep import _options
from labelsep.workflows.advise.options import Learning, OneMethod
from labelsep.workflows.advise.prepare import prepare
from labelsep.workflows.budget import run
from labelsep.workflows.budget.options import Designs
from labelsep.workflows.budget.result import Budget


@_options.takes(Designs, OneMethod, Learning)
def budget(annotations: Any, features: Any = None, *, gold: Any = None, **options: Any) -> Budget:
    """Measures whether labels are better spent on more items, or on more opinions of each. See docs/budget.md.

    Args:
        annotations: As for `fit`. Many of the items need several labels.
        features: As for `fit`.
        gold: As for `advise`.
        **options: See below.

    Raises:
        InputError: If an input or an option cannot be used. The message names the cause and the remedy.
    """
    values = _options.by_field(options, Designs, OneMethod, Learning)
    plan = _options.read(Designs, values)
    return run.run(*prepare("budget", annotations, features, values, gold), plan)
