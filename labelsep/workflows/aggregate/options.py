"""The options of `aggregate`, which `advise`, `fit` and `budget` also take. docs/aggregate.md has more on each."""

import collections
import dataclasses
import importlib
from collections.abc import Iterable
from typing import Any

from labelsep import settings
from labelsep._options import anything, between, flag, listed, one_of, option, share, whole
from labelsep.errors import InputError
from labelsep.inputs.options import FeatureFile, GoldFile, ItemReading, LabelFiles

_METHODS = one_of(lambda: ("auto", "majority", *importlib.import_module("labelsep.aggregation._models").MODELS))
_SCALES = one_of(("auto", "nominal", "ordinal"))
_GOLD_KINDS = one_of(("auto", "sample", "corrections"))


def _names(field: str, given: Any) -> tuple[str, ...]:
    """Checks the user's own names, which are matched as text."""
    from labelsep.inputs.files.cells import as_text  # pandas is slow to import.

    names = tuple(as_text(name).strip() for name in listed(given))
    if twice := [name for name, number in collections.Counter(names).items() if number > 1]:
        raise InputError(f"{field} has {twice[0]!r} twice. List each once.")
    return names


def _groups(field: str, related: Any) -> tuple[tuple[str, ...], ...]:
    """Checks groups of names, of which a flat list is one."""
    from labelsep.inputs.files.cells import as_text  # pandas is slow to import.
    from labelsep.inputs.files.names import listing, quote

    entries = listed(related)
    is_flat = all(isinstance(entry, str) or not isinstance(entry, Iterable) for entry in entries)
    given = [entries] if entries and is_flat else entries
    groups = tuple(tuple(dict.fromkeys(as_text(name).strip() for name in listed(group))) for group in given)
    names = [name for group in groups for name in group]
    if alone := [group for group in groups if len(group) < 2]:
        raise InputError(
            f"A group in {field} needs two annotators or more, but one has {listing(alone[0]) or 'none'}.\n"
            f'Write --config.{field}=a,b,c once for each group (in Python, related=[("a", "b", "c")]).'
        )
    if twice := [name for name, number in collections.Counter(names).items() if number > 1]:
        raise InputError(f"{field} has {quote(twice[0])} in two groups. Join those into one.")
    return groups


@dataclasses.dataclass(frozen=True)
class AggregateOptions:
    """How a user's labels become one per item."""

    method: str = option(
        "aggregation.method",
        "auto",
        _METHODS,
        "`auto`, `majority`, `one_coin`, `dawid_skene`, `contested` or `ordinal`.",
    )
    scale: str = option(
        "aggregation.scale", "auto", _SCALES, "`nominal` for classes, `ordinal` for ratings, or `auto`."
    )
    order: tuple[str, ...] = option("aggregation.order", (), _names, "The levels of a rating scale, from the lowest.")
    shrinkage: float = option(
        "aggregation.shrinkage", 1.0, between(0, 1000), "Pulls annotators toward the crowd. 0 gives the textbook EM."
    )
    calibrate: bool = option("aggregation.calibrate", True, flag, "Whether confidence allows for shared mistakes.")
    max_steps: int = option("aggregation.max_steps", 300, whole(1, 100_000), "The most rounds of EM.")
    tolerance: float = option("aggregation.tolerance", 1e-4, share, "EM stops once no probability moves this much.")
    related: tuple[tuple[str, ...], ...] = option(
        "aggregation.related", (), _groups, "Groups of annotators who share their mistakes. Each counts as one."
    )
    judges: tuple[str, ...] = option(
        "aggregation.judges", (), _names, "The annotators that are models. They count as related."
    )
    gold_kind: str = option(
        "gold.kind",
        "auto",
        _GOLD_KINDS,
        "A random `sample`, to learn from; `corrections`; or `auto`.",
        keyword="gold_kind",
    )
    seed: int = settings.seed()

    def __post_init__(self) -> None:
        if len(self.order) == 1:
            raise InputError(
                f"aggregation.order has only {self.order[0]!r}. List every level: "
                "on the command line with commas, and in Python as a list."
            )
        if self.is_ordinal and (self.scale == "nominal" or self.method not in ("auto", "majority", "ordinal")):
            unordered = "aggregation.scale=nominal" if self.scale == "nominal" else f"The method {self.method}"
            raise InputError(
                f"{unordered} takes the classes as unordered, but other options order them. Leave one out."
            )

    @property
    def is_ordinal(self) -> bool:
        """Whether the user has declared the classes to be ratings."""
        return self.scale == "ordinal" or self.method == "ordinal" or bool(self.order)

    @property
    def groups(self) -> tuple[tuple[str, ...], ...]:
        """The groups that count as one annotator. The judges are one, with anyone who is related to any of them."""
        joined = [group for group in self.related if not set(group).isdisjoint(self.judges)]
        judges = tuple(dict.fromkeys(sum(joined, self.judges)))
        return (*(group for group in self.related if group not in joined), *([judges] if len(judges) > 1 else []))


@dataclasses.dataclass(frozen=True)
class Aims:
    """What is asked of the labels. Only `aggregate` has these options."""

    target: str = option(
        "aggregation.target", "truth", one_of(("truth", "opinions")), "The `truth`, or one more annotator's `opinions`."
    )
    margin: float = option("aggregation.margin", 0.15, share, "The lead that the stand-in test allows a person.")
    batch_size: int | None = option(
        "next_batch.size", None, whole(1, 10_000), "The items in the next batch.", kind=int, keyword="batch_size"
    )


@dataclasses.dataclass(frozen=True)
class PriorFile:
    """The user's own predictions, for the command."""

    path: str = option("prior.path", "", anything, "A file of your model's out-of-fold class probabilities.")


COMMANDS = {
    "aggregate": (LabelFiles, GoldFile, PriorFile, FeatureFile, ItemReading, AggregateOptions, Aims, settings.Page)
}
