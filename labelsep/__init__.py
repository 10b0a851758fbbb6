"""Learning from several noisy labels per example.

The public modules are `aggregation`, `config`, `losses`, `noise`, `theory`, `transition` and `treatments`. Each is
loaded on first use. Axes are named `N` (items), `K` (labels per item), `A` (annotators) and `C` (classes), a missing
label is -1, and `transition[i, j]` is P(noisy j | clean i).
"""

import importlib
from types import ModuleType

__version__ = "0.1.0"
__all__ = ["aggregation", "config", "losses", "noise", "theory", "transition", "treatments"]


def __getattr__(name: str) -> ModuleType:
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
