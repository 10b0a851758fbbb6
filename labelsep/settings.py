"""Checked settings, as the tasks receive them. `config.py` has the defaults; docs/configuration.md the meanings."""

import dataclasses

LOSSES = ("ce", "backward", "forward", "peer")
NEEDS_TRANSITION = ("backward", "forward")
MODELS_THE_NOISE = ("posterior", "likelihood")
SAFE_AMPLIFICATION = 20
METHODS = ("auto", "majority", "one_coin", "dawid_skene")


@dataclasses.dataclass(frozen=True)
class Reading:
    """How to read the user's labels. An empty field is worked out from the input."""

    layout: str = ""
    item: str = ""
    annotator: str = ""
    label: str = ""
    question: str = ""
    sheet: str = ""
    ignore: tuple[str, ...] = ()
    repeats: str = "share"


@dataclasses.dataclass(frozen=True)
class Aggregate:
    """How a user's labels become one per item. The command and the function share these defaults."""

    method: str = "auto"
    shrinkage: float = 1.0
    calibrate: bool = True
    max_steps: int = 300
    tolerance: float = 1e-4
    seed: int = 0


@dataclasses.dataclass(frozen=True)
class Noise:
    """The simulated annotators."""

    kind: str
    rates: tuple[float, ...]
    num_labels: tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Aggregation:
    """The EM behind `em`, `posterior` and `likelihood`."""

    method: str
    max_steps: int
    tolerance: float


@dataclasses.dataclass(frozen=True)
class Correction:
    """The corrected losses' inputs and guards."""

    transition: str
    shrinkage: float
    floor: float
    absolute_mean: bool
    alpha: float
    alpha_delay: float
    alpha_ramp: float


@dataclasses.dataclass(frozen=True)
class Features:
    """How features are prepared."""

    standardize: bool


@dataclasses.dataclass(frozen=True)
class Model:
    """The network."""

    name: str
    hidden: int


@dataclasses.dataclass(frozen=True)
class Train:
    """The optimisation."""

    epochs: int
    batch_size: int
    learning_rate: float


@dataclasses.dataclass(frozen=True)
class Sweep:
    """Everything that decides a sweep's results."""

    dataset: str
    seed: int
    num_seeds: int
    treatments: tuple[str, ...]
    losses: tuple[str, ...]
    noise: Noise
    aggregation: Aggregation
    correction: Correction
    features: Features
    model: Model
    train: Train

    @property
    def seeds(self) -> range:
        """The seeds to run."""
        return range(self.seed, self.seed + self.num_seeds)

    @property
    def conditions(self) -> list[tuple[float, int]]:
        """Each (noise rate, K)."""
        return [(rate, num_labels) for rate in self.noise.rates for num_labels in self.noise.num_labels]

    @property
    def methods(self) -> list[tuple[str, str]]:
        """Each (treatment, loss) that goes together."""
        return [
            (treatment, loss)
            for treatment in self.treatments
            for loss in self.losses
            if loss == "ce" or treatment not in MODELS_THE_NOISE
        ]

    @property
    def corrected(self) -> list[str]:
        """The treatments that are trained with a transition matrix."""
        return sorted({treatment for treatment, loss in self.methods if loss in NEEDS_TRANSITION})


@dataclasses.dataclass(frozen=True)
class Theory:
    """The problem that the verdicts are for. Each matrix is one case, judged at every K."""

    seed: int
    transitions: tuple[tuple[tuple[float, ...], ...], ...]
    prior: tuple[float, ...]
    num_labels: tuple[int, ...]
    num_items: int
    delta: float
    vc_dimension: float
    loss_range: float
    lipschitz: float
