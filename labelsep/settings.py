"""The options that several workflows share. Each workflow declares its own in its `options.py`.

None of these modules imports JAX or pandas, so that `--help` answers at once.
"""

import dataclasses
from typing import Any

from labelsep._options import (
    between,
    flag,
    listed,
    number,
    one_of,
    option,
    positive,
    several,
    share,
    split_names,
    whole,
)
from labelsep.errors import InputError

SAFE_AMPLIFICATION = 20
MAX_LABELS = 2000
PAPERS_RATES, PAPERS_K = (0.1, 0.2, 0.3, 0.4), (3, 5, 9, 15, 25, 49)
TREATMENTS = ("majority", "em", "separate", "posterior", "likelihood")  # Those that are compared by default.
VECTOR_FORMATS = ("pdf", "svg")
NETWORKS, RESNETS = ("linear", "mlp"), ("resnet8", "resnet18", "resnet34")


def seed() -> Any:
    """Declares `seed`."""
    return option("seed", 0, whole(0, 2**30), "Fixes every random choice.")


def num_seeds(default: int, most: int) -> Any:
    """Declares `num_seeds`."""
    return option("num_seeds", default, whole(1, most), "How many seeds are run, from `seed` on.")


def standardize() -> Any:
    """Declares `features.standardize`."""
    return option("features.standardize", True, flag, "Whether each feature is scaled to a spread of 1.")


def hidden() -> Any:
    """Declares `model.hidden`."""
    return option("model.hidden", 64, whole(1, 16_384), "The width of the hidden layer of `mlp`.")


def output() -> Any:
    """Declares `model.output`."""
    return option("model.output", "zero", one_of(("zero", "random")), "How a built-in network's output layer starts.")


def epochs(default: int | None) -> Any:
    """Declares `train.epochs`."""
    return option("train.epochs", default, whole(1, 10_000), "The passes over the training items.", kind=int)


def batch_size(default: int | None) -> Any:
    """Declares `train.batch_size`."""
    return option("train.batch_size", default, whole(1, 1_000_000), "The items in a step.", kind=int)


def learning_rate(default: float | None) -> Any:
    """Declares `train.learning_rate` as one number."""
    return option("train.learning_rate", default, positive, "The optimiser's step size.", kind=float)


def augment() -> Any:
    """Declares `train.augment`."""
    return option("train.augment", "auto", one_of(("auto", "crop_flip", "crop", "none")), "How a ResNet's images move.")


def precision() -> Any:
    """Declares `train.precision`."""
    return option("train.precision", "auto", one_of(("auto", "float32", "bfloat16")), "Of a ResNet's activations.")


def slack() -> Any:
    """Declares `fairness.slack`."""
    check = number("a share above 0 and below 1, such as 0.05", lambda value: 0 < value < 1)
    return option("fairness.slack", 0.05, check, "How far a group's true- or false-positive rate may be from all's.")


def below_chance(rates: Any, num_classes: int) -> tuple[float, ...]:
    """Checks symmetric `noise.rates`, at which a label must still say something about its class."""
    chance = (num_classes - 1) / num_classes
    wanted = (
        f"at least 0 and below {chance:.4g}: with {num_classes} classes, labels at that rate are pure chance, and "
        "the transition matrix is singular"
    )
    found = several(number(wanted, lambda rate: 0 <= rate < chance - 1e-4))("noise.rates", rates)
    return tuple(sorted({round(rate, 6) for rate in found}))  # So that 0.1 + 0.2 names the paper's cell at 0.3.


def _formats(field: str, given: Any) -> tuple[str, ...]:
    names = split_names(",".join(map(str, listed(given))))
    return tuple(sorted({one_of(("png", *VECTOR_FORMATS))(field, name.lstrip(".")) for name in names} - {"png"}))


@dataclasses.dataclass(frozen=True)
class Page:
    """Whether a command draws its report."""

    report: bool = option("report", True, flag, "False skips report.html and the figures.", keyword="")
    formats: tuple[str, ...] = option(
        "figures", (), _formats, "`pdf`, `svg` or both, to write each figure so too.", kind=object, keyword=""
    )


@dataclasses.dataclass(frozen=True)
class Sizes:
    """How much of a public data set is used."""

    num_train: int | None = option("data.num_train", None, whole(1, 10**9), "The most training items.", kind=int)
    num_test: int | None = option("data.num_test", None, whole(1, 10**9), "The most test items.", kind=int)


@dataclasses.dataclass(frozen=True)
class Correction:
    """The corrected losses' inputs and guards."""

    transition: str = option(
        "correction.transition", "measured", one_of(("measured", "em", "hoc")), "Where the losses' matrix comes from."
    )
    shrinkage: float = option("correction.shrinkage", 0.0, share, "The share of the identity that is mixed into it.")
    floor: float = option("correction.floor", 1e-5, share, "Bounds `backward` and `peer` below; 0 switches that off.")
    absolute_mean: bool = option("correction.absolute_mean", False, flag, "Keeps the mean of `backward` above zero.")
    alpha: float = option("correction.alpha", 1.0, between(-100, 100), "The peer loss's final weight.")
    alpha_delay: float = option("correction.alpha_delay", 0.1, share, "The share of training with alpha at 0.")
    alpha_ramp: float = option("correction.alpha_ramp", 0.3, share, "The share of training in which alpha rises.")


_MOMENTUM = number("at least 0 and below 1", lambda momentum: 0 <= momentum < 1)
_DROPS = several(number("a share of the epochs, above 0 and below 1", lambda x: 0 < x < 1), may_repeat=True, least=0)


@dataclasses.dataclass(frozen=True)
class Recipe:
    """How a ResNet is trained. The defaults are those of Wei's Appendix D.2."""

    network: str = option("model.name", "resnet34", one_of(RESNETS), "The ResNet.")
    epochs: int = epochs(120)
    batch_size: int = batch_size(128)
    learning_rate: float = learning_rate(0.1)
    momentum: float = option("train.momentum", 0.9, _MOMENTUM, "That of SGD.")
    weight_decay: float = option("train.weight_decay", 5e-4, share, "The penalty on all weights.")
    schedule: str = option("train.schedule", "step", one_of(("step", "cosine")), "How the learning rate falls.")
    drops: tuple[float, ...] = option("train.drops", (50 / 120,), _DROPS, "When `step` divides the rate by ten.")
    augment: str = augment()
    precision: str = precision()

    def __post_init__(self) -> None:
        if self.schedule != "step" and self.drops != Recipe.drops:
            raise InputError(f"train.drops is for the step schedule, but train.schedule is {self.schedule}.")

    def even_batches(self, num_items: int) -> tuple[int, int]:
        """Returns the steps in an epoch, and the size of the largest batch when they share the items evenly."""
        num_steps = -(-num_items // self.batch_size)
        return num_steps, -(-num_items // num_steps)

    def mirroring(self, keeps_class: bool) -> "Recipe":
        """Returns the recipe with `auto` augmentation settled by whether a mirrored image keeps its class."""
        suitable = "crop_flip" if keeps_class else "crop"
        return dataclasses.replace(self, augment=suitable) if self.augment == "auto" else self
