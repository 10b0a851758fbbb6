"""The result of `advise` and `fit`. Accuracies are fractions."""

import dataclasses
from typing import Any, NamedTuple

import pandas as pd

from labelsep.report import Report
from labelsep.report.writer import Displayed
from labelsep.workflows.aggregate.result import Aggregate


class Estimate(NamedTuple):
    """Holds a score on the true classes, and its 95% interval."""

    value: float
    low: float
    high: float


@dataclasses.dataclass(frozen=True, eq=False)
class FairnessResults:
    """Describes how a model treats each group. docs/fairness.md explains the columns.

    Attributes:
        groups: A row per group.
        positive: The class that the rates are of.
        slack: The constraint's slack; None without one.
        violation: The largest distance of a group's rate from the overall one: in `train`, `held_out` and `corrected`.
        gap: The largest distance between two groups' rates, under the same keys.
        interval: The 95% interval of the held-out violation on the true classes.
        is_corrected: Whether noise is established, so that a constraint acts on the corrected rates.
        num_without_group: The items that are in no measure.
    """

    groups: pd.DataFrame
    positive: Any
    slack: float | None
    violation: dict[str, float]
    gap: dict[str, float]
    interval: tuple[float, float]
    is_corrected: bool
    num_without_group: int


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class AdviceResults(Displayed):
    """Holds what cross-validation found. Printing it gives the conclusion, and docs/advise.md describes the tables.

    Attributes:
        verdict: `sound`, `check`, or `unreliable` if the model is no better than one that ignores the features.
        reasons: Unless it is sound: what was found and what to do next.
        treatment: The treatment to use.
        loss: The loss to use.
        estimated_accuracy: The model's estimated accuracy on the true classes of new items.
        interval: The 95% interval of that.
        measure: What the candidates were compared by.
        estimated_score: The `value`, `low` and `high` of that measure.
        results: A row per treatment and loss at its best setting: the chosen one, then the others by score.
        grid: A row per treatment, loss and setting that ran in all folds.
        margin: The chosen candidate's lead over the best other one; negative if the default was kept against a
            challenger, and NaN if it had none.
        margin_error: The paired standard error of that.
        clear: Whether the lead is more than twice its standard error.
        scored_on: `gold` or `labels`.
        num_scored: The number of items that were scored on.
        num_items: The number of items with labels and features.
        num_labels: The number of their labels.
        num_features: The number of features after encoding.
        num_folds: The number of folds in the cross-validation.
        noise_model: `one_coin`, `dawid_skene`, `contested`, `ordinal`, `pooled`, or `single` with one label per item.
        noise_rate: The estimated share of wrong labels; with one label per item and no gold to score on, a bound.
        least_noise_rate: With one label per item, the share that is established if a plateau is noise; otherwise NaN.
        corrected_accuracy: The estimate if that noise is real. It differs only with one label per item.
        is_suspect: Whether the interval was widened, because the annotators do not err independently.
        hints: The paper's verdicts for that noise; empty where they do not apply.
        aggregate: All items' labels, with the out-of-fold predictions as their prior; None from `fit`.
        review: The items whose label is likeliest to be a mistake of the crowd's, with their text and votes; None from
            `fit`. Fill in `correct_label`, and pass the table as `gold`.
        texts: The columns of text that were trained on, as they were written and by item; None if there were none.
        source: Where the labels came from.
        notices: What was decided or left out along the way, a sentence each.
    """

    verdict: str
    reasons: tuple[str, ...]
    treatment: str
    loss: str
    estimated_accuracy: float
    interval: tuple[float, float]
    measure: str
    estimated_score: Estimate
    results: pd.DataFrame
    grid: pd.DataFrame
    margin: float
    margin_error: float
    clear: bool
    scored_on: str
    num_scored: int
    num_items: int
    num_labels: int
    num_features: int
    num_folds: int
    noise_model: str
    noise_rate: float
    least_noise_rate: float
    corrected_accuracy: float
    is_suspect: bool
    hints: pd.DataFrame
    aggregate: Aggregate | None
    review: pd.DataFrame | None
    texts: pd.DataFrame | None
    source: str
    notices: tuple[str, ...]

    @property
    def _is_dropped(self) -> pd.Series:
        """Marks the rows of `results` that a race left behind in the first fold."""
        return self.results["num_folds"] < self.num_folds

    def _report(self) -> Report:
        from labelsep.workflows.advise import report  # It imports this module.

        return report.build(self)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class FairFitResults(AdviceResults):
    """Holds what `fit` found with a protected attribute, which includes the measures of each group."""

    fairness: FairnessResults
