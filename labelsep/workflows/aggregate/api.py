"""The function `aggregate`."""

from collections.abc import Iterable
from typing import Any

from labelsep import _options
from labelsep.annotations import Questions
from labelsep.errors import InputError
from labelsep.inputs import labels
from labelsep.workflows.aggregate import judges, questions, run, scales
from labelsep.workflows.aggregate.options import AggregateOptions, Aims
from labelsep.workflows.aggregate.questions import Aggregates
from labelsep.workflows.aggregate.result import Aggregate


@_options.takes(AggregateOptions, Aims)
def aggregate(
    annotations: Any, *, gold: Any = None, prior: Any = None, exclude: Iterable[Any] = (), **options: Any
) -> Aggregate | Aggregates:
    """Gives each item one label with a confidence, and tells who labels well. docs/aggregate.md has the methods.

    Args:
        annotations: From `read_annotations`, or anything that it reads without options.
        gold: Known answers, which are held fixed: a path, DataFrame, Series or dict by item, or an array with -1s.
        prior: Your own model's out-of-fold class probabilities: a path or DataFrame with ids and a column per class,
            or an array with its rows numbered as features' are, and the columns in the order of `annotations.classes`.
        exclude: Annotators to leave out.
        **options: See below.

    Returns:
        The result; or for several questions, a mapping from each one's name to its result, with the tables of all.

    Raises:
        InputError: If an input or an option cannot be used. The message names the cause and the remedy.
    """
    values = _options.by_field(options, AggregateOptions, Aims)
    how, aims = _options.read(AggregateOptions, values), _options.read(Aims, values)
    votes = labels.read_all(annotations)
    if gold is not None:
        votes = labels.with_gold(votes, gold)
    if isinstance(votes, Questions):
        if prior is not None:
            raise InputError(
                f"A prior is for one question, but {votes.source} has several. Pick one with labels.question."
            )
        return questions.aggregate_each(labels.without(votes, _options.listed(exclude)), how, aims)
    # The prior is matched first, since its rows and columns follow the labels as the caller knows them.
    probabilities = None if prior is None else labels.read_prior(votes, prior)
    kept = scales.sorted_by(labels.without(votes, _options.listed(exclude)), how.order)
    if probabilities is not None and kept is not votes:
        probabilities = probabilities[votes.items.get_indexer(kept.items)][:, votes.classes.get_indexer(kept.classes)]
    result = run.run(kept, probabilities, how, aims)
    if how.judges:
        judges.check_enough_people(result.judges, kept.source)
    return result
