"""The function `aggregate`."""

from collections.abc import Iterable, Mapping
from typing import Any

from labelsep import _options
from labelsep.annotations import Annotations, Questions
from labelsep.errors import InputError
from labelsep.inputs import features as feature_files
from labelsep.inputs import labels
from labelsep.inputs.features import LabelSource
from labelsep.inputs.options import ItemReading
from labelsep.workflows.aggregate import judges, questions, run, scales
from labelsep.workflows.aggregate.options import AggregateOptions, Aims
from labelsep.workflows.aggregate.questions import Aggregates
from labelsep.workflows.aggregate.result import Aggregate


@_options.takes(AggregateOptions, Aims, ItemReading)
def aggregate(
    annotations: Any,
    *,
    gold: Any = None,
    prior: Any = None,
    features: Any = None,
    exclude: Iterable[Any] = (),
    **options: Any,
) -> Aggregate | Aggregates:
    """Gives each item one label with a confidence, and tells who labels well. docs/aggregate.md has the methods.

    Args:
        annotations: From `read_annotations`, or anything that it reads without options.
        gold: Known answers, which are held fixed: a path, DataFrame, Series or dict by item, or an array with -1s.
        prior: Your own model's out-of-fold class probabilities: a path or DataFrame with ids and a column per class,
            or an array with its rows numbered as features' are, and the columns in the order of `annotations.classes`.
        features: A path or DataFrame with the items' ids and any text, for the review list and the next batch. It may
            have items without labels.
        exclude: Annotators to leave out.
        **options: See below.

    Returns:
        The result; or for several questions, a mapping from each one's name to its result, with the tables of all.

    Raises:
        InputError: If an input or an option cannot be used. The message names the cause and the remedy.
    """
    values = _options.by_field(options, AggregateOptions, Aims, ItemReading)
    _options.read(AggregateOptions, values)  # A mistake in these is found before any reading.
    votes = labels.read_all(annotations)
    votes = votes if gold is None else labels.with_gold(votes, gold)
    return from_labels(votes, prior, features, exclude, values, LabelSource(annotations))


def from_labels(
    votes: Annotations | Questions,
    prior: Any,
    features: Any,
    exclude: Any,
    values: Mapping[str, Any],
    origin: LabelSource,
) -> Aggregate | Aggregates:
    """Aggregates labels that have been read from their `origin`. The options' `values` go by config field."""
    how, aims = _options.read(AggregateOptions, values), _options.read(Aims, values)
    each = list(votes.values()) if isinstance(votes, Questions) else [votes]
    widest, reading = max(each, key=lambda own: len(own.items)), _options.read(ItemReading, values)
    given = None if features is None else feature_files.read_items(features, widest, reading)
    kept = labels.without(votes, _options.listed(exclude))
    pool = feature_files.pool(kept.values() if isinstance(kept, Questions) else [kept], given, *origin)
    if isinstance(kept, Questions):
        if prior is not None:
            raise InputError(
                f"A prior is for one question, but {kept.source} has several. Pick one with labels.question."
            )
        return questions.aggregate_each(kept, how, aims, pool)
    # The prior's rows and columns follow the labels as the caller knows them.
    kept, probabilities = scales.sorted_by(kept, how.order), None if prior is None else labels.read_prior(widest, prior)
    if probabilities is not None and kept is not widest:
        probabilities = probabilities[widest.items.get_indexer(kept.items)][:, widest.classes.get_indexer(kept.classes)]
    result = run.run(kept, probabilities, how, aims, pool=pool)
    if how.judges:
        judges.check_enough_people(result.judges, kept.source)
    return result
