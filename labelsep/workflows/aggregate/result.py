"""The result of `aggregate`. Accuracies are fractions."""

import dataclasses
import functools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from labelsep.annotations import Annotations
from labelsep.errors import InputError, suggest
from labelsep.report import Report
from labelsep.report.writer import Displayed
from labelsep.workflows.aggregate import worklists
from labelsep.workflows.aggregate.options import AggregateOptions, Aims

if TYPE_CHECKING:
    from labelsep.workflows.aggregate import reliability
    from labelsep.workflows.aggregate.scales import Scale


class GoldUse(NamedTuple):
    """Records how the gold answers were used. They are always held fixed.

    Attributes:
        num_answers: The number of gold answers for items that have labels.
        kind: As the user gave it: `auto`, `sample` or `corrections`.
        is_sample: Whether they count as a random sample, and so were learnt from.
        why_not: If they do not, the reason.
        accuracy: The result's accuracy on the gold items, each predicted without its own answer; NaN without gold.
        confidence: The mean confidence of those predictions.
        num_changed: The number of other items that got another label.
        exchanged: The classes that were exchanged for everyone.
        is_random: Whether they count as a random sample, which gives the rates an interval under any method.
        num_reviewed: How many of the answers a review list asked for. Unless those are all, the fields from `kind` to
            `is_random` are about the others.
    """

    num_answers: int = 0
    kind: str = "auto"
    is_sample: bool = False
    why_not: str = ""
    accuracy: float = math.nan
    confidence: float = math.nan
    num_changed: int = 0
    exchanged: tuple[Any, ...] = ()
    is_random: bool = False
    num_reviewed: int = 0


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Aggregate(Displayed):
    """Holds the result of `labelsep.aggregate`: one label per item, and what explains it.

    Printing it gives the conclusion. docs/aggregate.md describes the tables' columns.

    Attributes:
        annotations: The labels that were aggregated.
        verdict: `sound`, `check` or `unreliable`.
        reasons: Unless it is sound: what was found and what to do next, the gravest first.
        labels: Indexed by item: `label`, `confidence`, `num_labels`, `tied`, and `p_<class>`. Ratings also have a
            `score` with its `score_error`.
        probabilities: Items by classes.
        annotators: Indexed by annotator: their `accuracy` with a 95% interval, `skill`, whether a likely `spammer`,
            and their `gold_accuracy` over `num_gold` labels. Raters also have an `offset` and a `sharpness`.
        confusions: A row per `annotator`, `true_class` and `label`, with its `count` and `share` of the true class.
        noise: The same for all annotators together.
        disagreements: The items whose label is not their majority's, unanimous votes first.
        relabel: The items most worth another label, in that order.
        class_shares: The estimated class frequencies in the result.
        rates: Indexed by class: its `rate`, with a 95% interval from `low` to `high` if the gold is a random sample.
        judges: Indexed by judge: their `agreement` with the people, their `bias`, and whether each `stands_in`.
        gold: How the gold answers were used, and how often the result matches them when they are held out.
        alpha: Krippendorff's alpha, at the level of the scale.
        scale: `nominal` for classes, or `ordinal` for ratings.
        target: `truth`, or `opinions` if the probabilities are those of one more annotator's answer.
        method: `majority`, `one_coin`, `dawid_skene`, `contested`, `ordinal` or `opinions`.
        reason: Why that method was used, unless the user chose it.
        rivals: The other models that had to agree with each departure from the vote.
        held_out_scores: For the methods that `auto` tried, the mean log-probability of a held-out item's labels.
        error_correlation: The correlation of two annotators' mistakes on one item, beyond what the model explains.
        dependence: From 0 to 1: how far the probabilities were made more careful because of that.
        prior_trust: From 0 to 1: the weight that the labels earned the user's prior; NaN without one.
        log_likelihood: The log-likelihood of all labels under the fitted model; NaN if EM did not run.
        converged: Whether EM met its tolerance.
        num_steps: The number of rounds that EM ran for.
        notices: What was decided or left out along the way, a sentence each.
    """

    annotations: Annotations
    verdict: str
    reasons: tuple[str, ...]
    labels: pd.DataFrame
    probabilities: pd.DataFrame
    annotators: pd.DataFrame
    confusions: pd.DataFrame
    noise: pd.DataFrame
    disagreements: pd.DataFrame
    relabel: pd.DataFrame
    class_shares: pd.Series
    rates: pd.DataFrame
    judges: pd.DataFrame
    gold: GoldUse
    alpha: float
    scale: str
    target: str
    method: str
    reason: str
    rivals: tuple[str, ...]
    held_out_scores: dict[str, float]
    error_correlation: float
    dependence: float
    prior_trust: float
    log_likelihood: float
    converged: bool
    num_steps: int
    notices: tuple[str, ...]
    _scale: "Scale"
    _options: AggregateOptions
    _aims: Aims
    _pool: pd.DataFrame
    _contests: pd.DataFrame

    @functools.cached_property
    def _agreement(self) -> "reliability.Agreement":
        from labelsep.workflows.aggregate import agreement, reliability  # Not at the top, as they need JAX.

        return reliability.Agreement(self.annotations, agreement.vote_counts(self.annotations), self._scale.values)

    @functools.cached_property
    def agreement(self) -> pd.DataFrame:
        """Krippendorff's alpha at each level and Fleiss' kappa: the `value`, from `low` to `high` by the bootstrap."""
        return self._agreement.table()

    @functools.cached_property
    def class_agreement(self) -> pd.DataFrame:
        """Each class's `alpha` against all the others, from `low` to `high`."""
        return self._agreement.by_class()

    @functools.cached_property
    def pairs(self) -> pd.DataFrame:
        """For each `annotator` and `other` who share items: `num_items`, their `agreement` and Cohen's `kappa`."""
        from labelsep.workflows.aggregate import reliability

        return reliability.pairs(self.annotations, self._scale.values if self._scale.is_ordinal else None)

    @functools.cached_property
    def review(self) -> pd.DataFrame:
        """The doubtful items with their text and votes. Fill in `correct_label`, and pass the table as `gold`."""
        from labelsep.workflows.aggregate import agreement

        labels, decided = self.annotations, self.annotations.classes.get_indexer(self.labels["label"])
        listed = worklists.most_doubtful(labels, self.labels, agreement.vote_counts(labels), decided)
        return worklists.for_review(listed, labels, self._pool)

    @functools.cached_property
    def next_batch(self) -> pd.DataFrame:
        """The items to have labelled next, with their text, and who has not seen each."""
        people = worklists.suggested(self.annotators, self._options.judges)
        return worklists.next_batch([self.annotations], [self.relabel], people, self._pool, self._aims.batch_size)

    @functools.cached_property
    def batches(self) -> pd.DataFrame:
        """A row for each batch of labels, with how many labels the last ones changed."""
        from labelsep.workflows.aggregate import progress

        return progress.table(self.annotations, self._options, self._scale)

    @property
    def settled(self) -> bool | None:
        """Whether more labels have stopped changing the result; None if the batches cannot show it."""
        from labelsep.workflows.aggregate import progress

        return progress.is_settled(self.batches)

    def confusion_matrix(self, annotator: Any = None) -> pd.DataFrame:
        """Returns P(label | true class) for one annotator, or by default for the whole crowd.

        There is a row per true class, which is NaN if no item of that class was met.
        """
        tally = self.noise
        if annotator is not None:
            known = self.annotators.index.astype(str)
            if str(annotator) not in known:
                raise InputError(f"There is no annotator {annotator!r}.{suggest(str(annotator), known)}")
            tally = self.confusions[self.confusions["annotator"].astype(str) == str(annotator)]
        return square(tally, self.annotations.classes)

    def _report(self) -> Report:
        from labelsep.workflows.aggregate import report  # It imports this module.

        return report.build(self)


def square(tally: pd.DataFrame, classes: pd.Index) -> pd.DataFrame:
    """Returns a tally's shares as a matrix of true classes by labels. A class that was never met has a row of NaN."""
    rows, columns = (classes.get_indexer(tally[name]) for name in ("true_class", "label"))
    matrix = np.full((len(classes), len(classes)), np.nan)
    matrix[rows[rows >= 0]] = 0
    inside = (rows >= 0) & (columns >= 0)
    matrix[rows[inside], columns[inside]] = tally["share"].to_numpy()[inside]
    return pd.DataFrame(matrix, classes.rename("true_class"), classes.rename("label"))
