"""The options of Liu & Wang's tables. docs/balance-tables.md has more on each."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from labelsep import _options, settings
from labelsep._options import anything, between, number, one_of, option, part, several, share
from labelsep.errors import InputError
from labelsep.workflows.balance.options import tolerance

DATA = {
    "binary": ("adult", "compas", "fairface"),
    "multiclass": ("mnist", "cifar10"),
    "fair": ("adult", "compas", "fairface"),
}
_ALPHAS = tuple(step / 20 for step in range(-16, 17))
_CHANCE = number("above 0 and at most 1", lambda chance: 0 < chance <= 1)
# The first release had no such fields, and worked as these values do. It stored its unfinished runs without them.
IMPLIED: dict[str, Any] = {"output": "random", "peer_floor": 1e-5, "max_chance": 0.5, "resampling": "smallest"}


@dataclasses.dataclass(frozen=True)
class BalanceTable:
    """Holds everything that decides one table. Each of its `conditions` is a row's gap, or its pair of rates."""

    kind: str = option("table", "binary", one_of(DATA), "`binary`, `multiclass` or `fair`.")
    dataset: str = option("dataset", "adult", anything, "One of that table's data sets.")
    seed: int = settings.seed()
    num_seeds: int = settings.num_seeds(5, 1000)
    rates: Any = option("noise.rates", (), anything, "Each row's pair of noise rates.")
    gaps: Any = option("noise.gaps", (), anything, "For `multiclass`, each row's gap between the rates.")
    variant: str = option("balance.variant", "agreement", anything, "The variant of NOISE+.")
    tolerance: float = tolerance()
    max_chance: float = option("balance.max_chance", 0.5, _CHANCE, "The largest chance of a flip that a search tries.")
    alphas: tuple[float, ...] = option(
        "peer.alphas", _ALPHAS, several(between(-1, 10)), "The peer weights to choose from."
    )
    peer_floor: float = option("peer.floor", 1e-5, share, "Below this probability, the peer term stops pushing.")
    surrogate: str = option(
        "surrogate", "unbiased", one_of(("unbiased", "weighted")), "The form of the surrogate loss."
    )
    slack: float = settings.slack()
    model: str = option("model.name", "linear", one_of(settings.NETWORKS), "`linear` or `mlp`.")
    hidden: int = settings.hidden()
    output: str = settings.output()
    epochs: int = settings.epochs(20)
    batch_size: int = settings.batch_size(128)
    learning_rate: float = settings.learning_rate(0.01)
    l2: float = option("train.l2", 1e-3, share, "The penalty on the squared weights.")
    resampling: str = option(
        "data.resampling", "smallest", one_of(("smallest", "all")), "How Adult's classes and groups are balanced."
    )
    sizes: settings.Sizes = part(settings.Sizes)
    conditions: tuple[tuple[float, ...], ...] = ()

    @property
    def seeds(self) -> range:
        """Returns the seeds to run."""
        return range(self.seed, self.seed + self.num_seeds)

    @property
    def columns(self) -> list[str]:
        """Returns the names of a condition's numbers."""
        return {"binary": ["e_neg", "e_pos"], "multiclass": ["noise_gap"], "fair": ["e_a", "e_b"]}[self.kind]

    @property
    def num_classes(self) -> int:
        """Returns the number of classes in the data set."""
        return 10 if self.kind == "multiclass" else 2

    def identity(self) -> dict[str, Any]:
        """Returns the settings under the keys that an unfinished run is stored with."""
        names = ("kind", "dataset", "conditions", "variant", "tolerance", "alphas", "surrogate", "slack", "l2")
        found = {name: getattr(self, name) for name in names} | vars(self.sizes) | {"seeds": list(self.seeds)}
        found |= {f"train.{name}": getattr(self, name) for name in ("epochs", "batch_size", "learning_rate")}
        found |= {name: getattr(self, name) for name, implied in IMPLIED.items() if getattr(self, name) != implied}
        return found | {"model.name": self.model, "model.hidden": self.hidden}


def read(values: Mapping[str, Any]) -> BalanceTable:
    """Checks every field that affects the results, and those that depend on the kind of table."""
    table = _options.read(BalanceTable, values)
    variants = ("unanimity", "agreement") if table.kind == "fair" else ("prior_free", "agreement", "resampled")
    dataset = one_of(DATA[table.kind])("dataset", table.dataset)
    variant = one_of(variants)("balance.variant", table.variant)
    if table.kind == "fair" and table.peer_floor != BalanceTable.peer_floor:
        raise InputError(
            f"Training under the constraint has a fixed floor. Leave peer.floor at {BalanceTable.peer_floor}."
        )
    resampling = table.resampling if dataset == "adult" else BalanceTable.resampling  # No other set is resampled.
    if resampling == "all" and variant == "resampled":
        raise InputError(
            "balance.variant=resampled would take a row's repeats for its neighbours. Set data.resampling=smallest."
        )
    return dataclasses.replace(
        table, dataset=dataset, variant=variant, resampling=resampling, conditions=_conditions(table), rates=(), gaps=()
    )


def _conditions(table: BalanceTable) -> tuple[tuple[float, ...], ...]:
    fields = [("noise.rates", table.rates), ("noise.gaps", table.gaps)]
    (field, given), (other, unused) = fields[::-1] if table.kind == "multiclass" else fields
    if unused or not given:
        raise InputError(f"The {table.kind} table takes its noise from {field}. Set that, and leave {other} empty.")
    if table.kind == "multiclass":
        rows, check = [(gap,) for gap in given], between(0, 0.6)
    else:
        rows = given if isinstance(given[0], tuple | list) else [given]
        check = number("at least 0 and below 0.5", lambda rate: 0 <= rate < 0.5)
        if any(not isinstance(pair, tuple | list) or len(pair) != 2 for pair in rows):
            raise InputError(f'{field} takes one pair of rates, such as 0.1,0.3, or several, as "((0,0.2),(0.1,0.3))".')
    return tuple(dict.fromkeys(tuple(round(check(field, value), 6) for value in row) for row in rows))


COMMANDS = {"balance_table": (BalanceTable, settings.Page)}
