"""The two lists that people act on: the items to review, and the next batch to have labelled."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from labelsep.annotations import ANSWER, DOUBTFUL, LISTED_AS, NEW_CLASS, OTHER_GOLD, Annotations
from labelsep.inputs.files import names

_MOST_TO_REVIEW = 1000
_MOST_NAMES = 10
_BATCH_SHARE, _LEAST_BATCH = 0.1, 20
_OUR_COLUMNS = ("item", "question", "num_labels", "priority", "seen_by", "not_seen_by")


def most_doubtful(labels: Annotations, table: pd.DataFrame, votes: np.ndarray, decided: np.ndarray) -> pd.DataFrame:
    """Returns the items whose label is not every annotator's, or is less likely than not, the least sure first."""
    confidence, support = table["confidence"].to_numpy(), votes[np.arange(len(votes)), decided] / votes.sum(axis=1)
    rows = np.flatnonzero(((support < 1 - 1e-6) | (confidence < 0.5)) & (labels.gold < 0))
    if len(rows) > _MOST_TO_REVIEW:
        rows = np.sort(rows[np.argpartition(confidence[rows], _MOST_TO_REVIEW)[:_MOST_TO_REVIEW]])
    rows = np.concatenate([rows[np.argsort(confidence[rows], kind="stable")], np.flatnonzero(labels.gold >= 0)])
    return table.iloc[rows][[name for name in ("label", "confidence", "score", "num_labels") if name in table]]


def for_review(listed: pd.DataFrame, labels: Annotations, pool: pd.DataFrame) -> pd.DataFrame:
    """Puts a column for the right answer, the items' texts and their votes before a table by item.

    The answers that are known are filled in, so that one file collects them from round to round. A last column tells
    the user's other gold from the doubtful items, since only the former may be a random sample.
    """
    positions = labels.items.get_indexer(listed.index)
    answers = np.array([*labels.classes, None], object)[labels.gold[positions]]
    is_known = labels.gold[positions] >= 0
    shown = np.where(is_known & (np.cumsum(is_known) > _MOST_TO_REVIEW), -1, positions)
    # The file is read again as gold, in which no text may pass for the ids, the question or the answer.
    reserved = {*names.ITEM, *names.QUESTION, *names.GOLD, *map(names.key, (*listed.columns, "votes", LISTED_AS))}
    texts = _texts(pool, listed.index, reserved).assign(votes=_votes(labels, shown))
    table = pd.concat([pd.Series(answers, listed.index, object, ANSWER), texts, listed], axis=1)
    is_new = is_known & ~np.isin(labels.gold[positions], np.flatnonzero(np.bincount(labels.label)))
    kinds = np.select([labels._without_review().gold[positions] >= 0, is_new], [OTHER_GOLD, NEW_CLASS], DOUBTFUL)
    return table.assign(**{LISTED_AS: kinds}, **({"question": labels._title} if labels.question else {}))


def _texts(pool: pd.DataFrame, ids: pd.Index, reserved: set[str]) -> pd.DataFrame:
    texts = pool.reindex(ids, fill_value="").rename_axis("item")
    return texts.rename(columns=lambda name: f"{name}_text" if names.key(name) in reserved else name)


def _spans(labels: Annotations, positions: np.ndarray) -> list[slice]:
    """Returns the labels of the items at these positions; none for -1."""
    return list(map(slice, np.searchsorted(labels.item, positions), np.searchsorted(labels.item, positions, "right")))


def _votes(labels: Annotations, positions: np.ndarray) -> list[str]:
    """Returns each item's votes, as in `cat (2): ann, bo; dog (1): cy`."""
    classes, people, written = labels.classes.astype(str).tolist(), labels.annotators.astype(str).tolist(), []
    for span in _spans(labels, positions):
        sides: dict[int, list[tuple[int, float]]] = {}
        for label, who, weight in zip(
            *(x[span].tolist() for x in (labels.label, labels.annotator, labels.weight)), strict=True
        ):
            sides.setdefault(label, []).append((who, weight))
        parts = []
        for label, side in sorted(sides.items(), key=lambda pair: (-sum(x for _, x in pair[1]), pair[0])):
            voters = f": {_some([people[who] for who, _ in side])}" if people else ""
            parts.append(f"{classes[label]} ({sum(weight for _, weight in side):.6g}){voters}")
        written.append("; ".join(parts))
    return written


def _some(people: Sequence[str]) -> str:
    more = f" and {len(people) - _MOST_NAMES:,} more" if len(people) > _MOST_NAMES else ""
    return ", ".join(people[:_MOST_NAMES]) + more


def next_batch(
    questions: Sequence[Annotations],
    relabel: Sequence[pd.DataFrame],
    people: Sequence[str],
    pool: pd.DataFrame,
    size: int | None,
) -> pd.DataFrame:
    """Returns the items to have labelled next: those without a label, and then the others by priority.

    It holds no label, which would sway whoever sees the file.

    Args:
        questions: The labels of each question.
        relabel: Each question's doubtful items. An item's priorities add up.
        people: The annotators to suggest, the best first.
        pool: The items' texts, and the items without labels.
        size: The most items. By default it takes all without a label, and as many others as the last batch had labels.
    """
    is_new = np.logical_and.reduce([labels.items.get_indexer(pool.index) < 0 for labels in questions])
    priority = pd.concat([own["priority"] for own in relabel]).groupby(level=0, sort=False).sum()
    if size is None:
        last = [labels._arrivals.sizes.iloc[-1] for labels in questions if labels._arrivals is not None]
        usual = max(round(_BATCH_SHARE * max(len(labels.items) for labels in questions)), _LEAST_BATCH)
        size = int(is_new.sum()) + (min(max(last), 5 * usual) if last else usual)
    parts = pd.Series(float(len(questions)), pool.index[is_new]), priority.sort_values(ascending=False, kind="stable")
    chosen = pd.concat([part for part in parts if len(part)] or parts[1:]).iloc[:size]
    seen: list[dict[str, None]] = [{} for _ in chosen]
    sizes = np.zeros(len(chosen))
    for labels in questions:
        known, positions = labels.annotators.astype(str).tolist(), labels.items.get_indexer(chosen.index)
        sizes = np.maximum(sizes, np.append(np.bincount(labels.item, labels.weight), 0)[positions])
        for own, span in zip(seen, _spans(labels, positions), strict=True) if known else ():
            own.update(dict.fromkeys(known[who] for who in labels.annotator[span].tolist()))
    return _texts(pool, chosen.index, set(map(names.key, _OUR_COLUMNS))).assign(
        num_labels=np.rint(sizes).astype(int),
        priority=chosen.to_numpy(),
        seen_by=[", ".join(own) for own in seen],
        not_seen_by=[
            ", ".join([x for x in people[: _MOST_NAMES + len(own)] if x not in own][:_MOST_NAMES]) for own in seen
        ],
    )


def suggested(annotators: pd.DataFrame, judges: Sequence[str]) -> list[str]:
    """Returns the people who are no likely spammers, starting with those who are most surely good."""
    kept = annotators[~annotators["spammer"] & ~annotators.index.astype(str).str.strip().isin(judges)]
    surely = kept["accuracy_low"] if "accuracy_low" in kept else kept["accuracy"] - 1 / np.sqrt(kept["num_scored"] + 1)
    return surely.sort_values(ascending=False, kind="stable").index.astype(str).tolist()
