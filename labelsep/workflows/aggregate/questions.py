"""Several questions in one run. Each is aggregated on its own, and each annotator gets one scorecard for all."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from labelsep.annotations import Annotations, Questions
from labelsep.errors import InputError, suggest
from labelsep.inputs import spelling
from labelsep.inputs.files.cells import natural_order, texts
from labelsep.inputs.files.names import listing, quote
from labelsep.report import Report
from labelsep.report.writer import Displayed
from labelsep.workflows.aggregate import judges, levels, run, scales, verdict, worklists
from labelsep.workflows.aggregate.options import AggregateOptions, Aims
from labelsep.workflows.aggregate.result import Aggregate


def _stacked(name: str, doc: str) -> "functools.cached_property[pd.DataFrame]":
    def table(self: "Aggregates") -> pd.DataFrame:
        tables = {question: getattr(own, name) for question, own in self.items()}
        filled = {question: own for question, own in tables.items() if len(own)}
        return pd.concat(filled or tables, names=["question"])

    table.__doc__ = doc
    return functools.cached_property(table)


class Aggregates(Displayed, Mapping[str, Aggregate]):
    """Holds the result of `labelsep.aggregate` on several questions: the `Aggregate` of each, by its name.

    Each of their tables is also here for all questions together, with `question` as the outer level of its index.

    Attributes:
        annotations: The labels that were aggregated.
        scorecard: Indexed by annotator: their record over all questions and, for a judge, the stand-in test on all.
    """

    labels = _stacked("labels", "Each item's label for each question.")
    probabilities = _stacked("probabilities", "The probabilities, with NaN for another question's classes.")
    annotators = _stacked("annotators", "Each annotator's record on each question.")
    confusions = _stacked("confusions", "Each annotator's confusions.")
    noise = _stacked("noise", "The crowd's confusions.")
    disagreements = _stacked("disagreements", "The items whose label is not their majority's.")
    relabel = _stacked("relabel", "The items most worth another label.")
    rates = _stacked("rates", "Each class's share of the items.")
    judges = _stacked("judges", "Each judge's record on each question.")
    agreement = _stacked("agreement", "The coefficients of agreement.")
    class_agreement = _stacked("class_agreement", "Each class's alpha.")
    batches = _stacked("batches", "How many labels each batch changed.")
    pairs = _stacked("pairs", "Cohen's kappa of each two annotators.")

    def __init__(
        self,
        annotations: Questions,
        results: Mapping[str, Aggregate],
        scorecard: pd.DataFrame,
        options: AggregateOptions,
    ) -> None:
        self.annotations, self._results, self.scorecard, self._options = annotations, dict(results), scorecard, options

    def __getitem__(self, question: str) -> Aggregate:
        return self._results[question]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def questions(self) -> pd.DataFrame:
        """A row per question: its `verdict`, its sizes, its `scale` and `method`, and `alpha` with its interval."""
        rows = [
            {
                "verdict": own.verdict,
                "num_items": len(own.labels),
                "num_labels": own.annotations.num_labels,
                "num_classes": len(own.annotations.classes),
                "scale": own.scale,
                "method": own.method,
                **dict(zip(("alpha", "alpha_low", "alpha_high"), own.agreement.loc[f"alpha_{own.scale}"], strict=True)),
                "mean_confidence": float(own.labels["confidence"].mean()),
            }
            for own in self.values()
        ]
        return pd.DataFrame(rows, pd.Index(self, name="question"))

    @functools.cached_property
    def review(self) -> pd.DataFrame:
        """Every question's doubtful items, the least sure first. Fill in `correct_label`, and pass it as `gold`."""
        table = pd.concat({name: own.review.drop(columns="question") for name, own in self.items()}, names=["question"])
        return table.sort_values("confidence", kind="stable")

    @functools.cached_property
    def next_batch(self) -> pd.DataFrame:
        """The items to have labelled next, by their priority over all questions."""
        each, first = list(self.values()), next(iter(self.values()))
        people = worklists.suggested(self.scorecard, self._options.judges)
        labels, relabel = [own.annotations for own in each], [own.relabel for own in each]
        return worklists.next_batch(labels, relabel, people, first._pool, first._aims.batch_size)

    @property
    def settled(self) -> bool | None:
        """Whether more labels have stopped changing every question's result; None if the batches cannot show it."""
        known = [own.settled for own in self.values() if own.settled is not None]
        return all(known) if known else None

    @property
    def verdict(self) -> str:
        """The gravest of the questions' verdicts."""
        return max((own.verdict for own in self.values()), key=verdict.LEVELS.index)

    @property
    def reasons(self) -> tuple[str, ...]:
        """The questions' reasons, the gravest first."""
        gravest = sorted(self, key=lambda name: -verdict.LEVELS.index(self[name].verdict))
        return self._merged({name: self[name].reasons for name in gravest})

    @property
    def notices(self) -> tuple[str, ...]:
        """What was decided or left out along the way."""
        return (*self.annotations.notices, *self._merged({name: own.notices for name, own in self.items()}))

    def _merged(self, sentences: dict[str, tuple[str, ...]]) -> tuple[str, ...]:
        """Gives each sentence once, after the questions that it is about unless those are all."""
        about: dict[str, list[str]] = {}
        for name, own in sentences.items():
            for text in own:
                about.setdefault(text, []).append(name)
        return tuple(text if len(own) == len(self) else f"{listing(own)}: {text}" for text, own in about.items())

    def _report(self) -> Report:
        from labelsep.workflows.aggregate import questions_report  # It imports this module.

        return questions_report.build(self)


def aggregate_each(questions: Questions, options: AggregateOptions, aims: Aims, pool: pd.DataFrame) -> Aggregates:
    """Aggregates each question with those of the options that apply to it."""
    present = {name: {text.strip() for text in texts(own.annotators).to_pylist()} for name, own in questions.items()}
    everyone = set().union(*present.values())
    for field, names in (("judges", options.judges), ("related", sum(options.related, ()))):
        if unknown := [name for name in names if name not in everyone]:
            raise InputError(
                f"aggregation.{field} names {quote(unknown[0])}, who has no labels in {questions.source} or was left "
                f"out.{suggest(unknown[0], everyone)}\n"
                f"The annotators are {listing(sorted(everyone), 8) or 'anonymous'}."
            )
    rated = [name for name, own in questions.items() if _is_on_the_scale(own, options)] or list(questions)
    asked, found, results = {}, {}, {}
    for name, labels in questions.items():
        groups = (tuple(x for x in group if x in present[name]) for group in options.related)
        related, named = tuple(x for x in groups if len(x) > 1), tuple(x for x in options.judges if x in present[name])
        own = dataclasses.replace(options, related=related, judges=named)
        if name not in rated:
            own = dataclasses.replace(own, scale="auto", order=(), method=own.method.replace("ordinal", "auto"))
        with _naming(name):
            asked[name] = scales.sorted_by(labels, own.order), own
            found[name] = scales.of(*asked[name])
    for name, (labels, own) in asked.items():
        with _naming(name):
            results[name] = run.run(labels, None, own, aims, scales.shared(labels, found[name], found.values()), pool)
    scorecard = _scorecard(results)
    if options.judges:
        contests = pd.concat([own._contests for own in results.values() if len(own.judges)])
        ids = pd.Series(scorecard.index.astype(str), scorecard.index)
        tested = judges.stand_in(contests, ids[ids.str.strip().isin(options.judges)].tolist(), aims.margin)
        judges.check_enough_people(tested, questions.source)
        scorecard = scorecard.join(
            tested.astype({"num_people": "Int64", "stands_in": "boolean"}).reindex(ids).set_axis(ids.index)
        )
        scorecard["stands_in"] = scorecard["stands_in"].mask(
            scorecard["spammer"] & scorecard["stands_in"].notna(), False
        )
    return Aggregates(questions, results, scorecard, options)


@contextlib.contextmanager
def _naming(question: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In the question {quote(question)}: {error}") from None


def _is_on_the_scale(labels: Annotations, options: AggregateOptions) -> bool:
    """Returns whether a declared scale is meant for this question, since most of its labels are on it."""
    written = texts(labels.classes).to_pylist()
    listed = np.isin([spelling.key(text) for text in written], [spelling.key(text) for text in options.order])
    fits = listed if options.order else ~np.isnan(levels.numbers_of(written))
    return not options.is_ordinal or bool(np.average(fits[labels.label], weights=labels.weight) > 0.5)


def _scorecard(results: Mapping[str, Aggregate]) -> pd.DataFrame:
    """Returns each annotator's record over all questions, in which each of their labels counts once."""
    table = pd.concat({name: own.annotators for name, own in results.items()}, names=["question"]).reset_index()
    by = table.groupby("annotator", sort=False)

    def mean(column: str, weight: str) -> pd.Series:
        sums = pd.DataFrame({"sum": table[column] * table[weight], "size": table[column].notna() * table[weight]})
        sums = sums.groupby(table["annotator"], sort=False).sum()
        return sums["sum"] / sums["size"].where(sums["size"] > 0)

    flagged = (table["spammer"] * table["num_scored"]).groupby(table["annotator"], sort=False).sum()
    scored = table[table["num_scored"] >= 10].dropna(subset="skill").sort_values("skill", kind="stable")
    card = pd.DataFrame(
        {
            "num_questions": by.size(),
            **{name: by[name].sum() for name in ("num_labels", "num_scored")},
            **{
                name: mean(name, "num_scored") for name in ("accuracy", "skill", "offset", "sharpness") if name in table
            },
            "spammer": 2 * flagged > by["num_scored"].sum(),
            "num_flags": by["spammer"].sum(),
            "num_gold": by["num_gold"].sum(),
            "gold_accuracy": mean("gold_accuracy", "num_gold"),
        }
    )
    card["weakest_question"] = scored.drop_duplicates("annotator").set_index("annotator")["question"]
    return card.iloc[natural_order(texts(card.index))]
