"""The options of a grid: of small models on arrays, and of ResNets. docs/configuration.md has more on each."""

import dataclasses
import functools
import importlib
import re
from typing import TYPE_CHECKING, Any

from labelsep import settings
from labelsep._options import (
    anything,
    between,
    flag,
    later,
    number,
    one_of,
    option,
    part,
    positive,
    several,
    share,
    text,
    whole,
)
from labelsep.errors import InputError

if TYPE_CHECKING:
    from labelsep.methods import Loss, Method
    from labelsep.noise_kinds import Noise
    from labelsep.treatments import Treatment

_EM_METHODS = one_of(lambda: importlib.import_module("labelsep.treatments").METHODS)
_DECISIONS = one_of(lambda: importlib.import_module("labelsep.treatments").DECISIONS)
_HOLDOUT = number("a share from 0 to 0.5, such as 0.1", lambda value: 0 <= value <= 0.5)
_NUM_LABELS = several(whole(1, settings.MAX_LABELS), least=0)


@dataclasses.dataclass(frozen=True)
class Annotators:
    """Who labels the items. Labels that are not simulated have one rate, which is measured."""

    kind: "Noise" = option(
        "noise.kind", "symmetric", later("choosing.noise"), "A name, or your function.", kind=object, keyword="noise"
    )
    rates: tuple[float, ...] = option("noise.rates", settings.PAPERS_RATES, anything, "The shares of wrong labels.")
    num_labels: tuple[int, ...] = option("noise.num_labels", settings.PAPERS_K, _NUM_LABELS, "K, the labels per item.")
    matrices: Any = option(
        "noise.matrices",
        None,
        anything,
        "One transition matrix, or one for each annotator, in place of rates.",
        kind=object,
    )


@dataclasses.dataclass(frozen=True)
class Aggregation:
    """The EM behind `em`, `posterior` and `likelihood`."""

    method: str = option("aggregation.method", "auto", _EM_METHODS, "EM's model of the annotators.")
    max_steps: int = option("aggregation.max_steps", 100, whole(1, 100_000), "The most rounds of EM.")
    tolerance: float = option("aggregation.tolerance", 1e-6, share, "Ends EM, unless it waits for stable labels.")
    decision: str = option("aggregation.decision", "auto", _DECISIONS, "`em`'s label: `weighted_vote` or `posterior`.")


@dataclasses.dataclass(frozen=True)
class Grid:
    """The cells of an experiment, and how their labels are made and treated."""

    dataset: str = ""
    seed: int = settings.seed()
    num_seeds: int = settings.num_seeds(5, 10_000)
    treatments: "tuple[Treatment, ...]" = option(
        "treatments", settings.TREATMENTS, later("choosing.treatments"), "Names, or your functions.", kind=object
    )
    losses: "tuple[Loss, ...]" = option(
        "losses",
        ("ce", "backward", "peer"),
        later("choosing.losses"),
        "Names, functions or `Loss` values.",
        kind=object,
    )
    holdout: float = option("train.holdout", 0.0, _HOLDOUT, "The share of items whose noisy labels choose the epoch.")
    noise: Annotators = part(Annotators)
    aggregation: Aggregation = part(Aggregation)
    correction: settings.Correction = part(settings.Correction)

    @property
    def seeds(self) -> range:
        """The seeds to run."""
        return range(self.seed, self.seed + self.num_seeds)

    @property
    def conditions(self) -> list[tuple[float, int]]:
        """Each (noise rate, K)."""
        return [(rate, num_labels) for rate in self.noise.rates for num_labels in self.noise.num_labels]

    @property
    def measures(self) -> dict[str, str]:
        """The epoch at which each accuracy in the results is taken."""
        chosen = {"chosen_accuracy": "chosen epoch"} if self.holdout else {}
        return {"accuracy": "last epoch", "best_accuracy": "best epoch", **chosen}

    def num_kept(self, num_items: int) -> int:
        """Returns how many items are trained on. The rest, which come last, are held out."""
        return num_items - round(self.holdout * num_items)

    @functools.cached_property
    def methods(self) -> "tuple[Method, ...]":
        """Each treatment with each variant of the losses that go with it."""
        return importlib.import_module("labelsep.choosing").pairings(self.treatments, self.losses)

    @property
    def is_corrected(self) -> bool:
        """Whether some loss takes a transition matrix."""
        return any("transition" in method.loss.needs for method in self.methods)

    @property
    def axes(self) -> dict[str, tuple[float, ...]]:
        """The values of each setting of the training that is a column of the results."""
        return {}

    @property
    def as_published(self) -> bool:
        """Whether its cells can be set beside the paper's."""
        return False


@dataclasses.dataclass(frozen=True)
class VectorGrid(Grid):
    """Everything that decides the results of a grid of small models.

    Attributes:
        digests: Of the user's own data and model, if there are any.
    """

    standardize: bool = settings.standardize()
    model: Any = option(
        "model.name", "mlp", later("choosing.model"), "A name, or your linen module.", kind=object, keyword="model"
    )
    hidden: int = settings.hidden()
    output: str = settings.output()
    epochs: int = settings.epochs(100)
    batch_size: int = settings.batch_size(128)
    learning_rate: tuple[float, ...] = option(
        "train.learning_rate", 1e-3, several(positive), "Adam's step size, or several.", kind=object
    )
    l2: tuple[float, ...] = option(
        "train.l2", 0.0, several(between(0, 1000)), "The penalty on the squared weights, or several.", kind=object
    )
    digests: tuple[tuple[str, str], ...] = ()

    @property
    def axes(self) -> dict[str, tuple[float, ...]]:
        """The learning rates and the penalties."""
        return {"learning_rate": self.learning_rate, "l2": self.l2}

    @property
    def as_published(self) -> bool:
        """Whether it trains a built-in network in one way, so that each of the paper's cells is one of ours."""
        return (
            isinstance(self.model, str) and not self.holdout and all(len(values) == 1 for values in self.axes.values())
        )


@dataclasses.dataclass(frozen=True)
class Data:
    """The items of a sweep."""

    dataset: Any = option("dataset", "breast", anything, "A name, or your arrays.", kind=object, keyword="")
    votes: Any = option("votes", None, anything, "`[N, K]` real labels, in place of simulated ones.", kind=object)
    chunk_size: int | None = option(
        "chunk_size", None, whole(1, 100_000), "The models a device takes at once.", kind=int
    )


@dataclasses.dataclass(frozen=True)
class ImageData:
    """How many images a grid trains and tests on, how many the whole set has for that, and a digest of them."""

    num_train: int = 0
    num_test: int = 0
    whole_train: int = 0
    whole_test: int = 0
    digest: str = ""

    @property
    def is_whole(self) -> bool:
        """Whether no image is left out."""
        return (self.num_train, self.num_test) == (self.whole_train, self.whole_test)


@dataclasses.dataclass(frozen=True)
class ImageGrid(Grid):
    """Everything that decides the results of a grid of ResNets."""

    num_seeds: int = settings.num_seeds(1, 10_000)
    recipe: settings.Recipe = part(settings.Recipe)
    data: ImageData = ImageData()

    @property
    def as_published(self) -> bool:
        """Whether the network, its training, its losses and the amount of data are those that stand for the paper's."""
        is_same = dataclasses.replace(self.recipe, precision="auto") == settings.Recipe().mirroring(True)
        return self.data.is_whole and not self.holdout and is_same and self.correction == settings.Correction()


def _part(field: str, value: Any) -> tuple[int, int] | None:
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", str(value))
    if value and not (match and int(match[1]) < int(match[2])):
        raise InputError(f"{field} is {value!r}, but it must be I/N for part I of N. Eight parts are 0/8 to 7/8.")
    return (int(match[1]), int(match[2])) if match else None


@dataclasses.dataclass(frozen=True)
class Running:
    """How a grid is run and reported, which changes no model."""

    t_test: str = option("t_test", "paired", one_of(("paired", "independent")), "The kind of test in tests.csv.")
    share: tuple[int, int] | None = option("part", "", _part, "I/N trains only part I of N.", keyword="")
    tensorboard: bool = option("tensorboard", False, flag, "Whether the workdir gets TensorBoard logs of each model.")
    page: settings.Page = part(settings.Page)


@dataclasses.dataclass(frozen=True)
class Cluster:
    """The processes of a run on many hosts."""

    coordinator: str = option("cluster.coordinator", "", text, "`auto`, or HOST:PORT of process 0.")
    num_processes: int | None = option("cluster.num_processes", None, anything, "How many there are.", kind=int)
    process_id: int | None = option("cluster.process_id", None, anything, "This one's number, from 0.", kind=int)


COMMANDS = {"sweep": (VectorGrid, Data, Running, Cluster)}
