"""`balance`: NOISE+ on a user's labels, by class or by group. It changes them only for a gap that is clearly there."""

from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from labelsep import balancing
from labelsep.errors import InputError
from labelsep.inputs.features import Encoding, Examples, Groups, with_columns
from labelsep.inputs.files import limits
from labelsep.inputs.files.names import count, listing, quote
from labelsep.workflows.aggregate import agreement, items
from labelsep.workflows.balance import assumptions, gaps
from labelsep.workflows.balance.evidence import NoiseEvidence
from labelsep.workflows.balance.options import BalanceOptions
from labelsep.workflows.balance.result import Balance
from labelsep.workflows.single_labels import folds, probe

_LEAST_ITEMS = 30  # The fewest that a class or a group may have.
_MAX_ITEMS = 1_000_000  # The time grows with the square.
_MOST = 0.5  # The limit on a class's estimated rate, and on a chance to flip.
_DIRECTIONS = 256
_UNCHANGED = "No label was changed."


class _Outcome(NamedTuple):
    labels: np.ndarray
    chances: np.ndarray
    rates: dict[str, np.ndarray]
    why_not: str
    assumptions: pd.DataFrame


def run(examples: Examples, options: BalanceOptions) -> Balance:
    """Balances the items that have features. The others keep their labels."""
    everything, groups = examples.everything, examples.grouping
    original = items.decide(agreement.vote_counts(everything), options.seed, counted=True).label.astype(np.int32)
    labels, num_classes = original[examples.positions], len(everything.classes)
    parts = groups or Groups(everything.classes, labels)
    _check_sizes(examples, labels, parts)
    variant, notices = _variant(options.variant, groups is not None, num_classes), []

    encoding = Encoding.fit(examples.features, np.arange(len(labels)), standardize=options.standardize)
    encoded, members = encoding.apply(examples.features), groups and groups.codes
    features = _dense(encoded, options.seed) if encoding.is_sparse else encoded
    tie_key, flip_key = jax.random.split(jax.random.key(options.seed))
    neighbours = np.asarray(balancing.two_nearest(tie_key, features, members).indices)
    evidence = NoiseEvidence(neighbours, num_classes, groups, variant == "agreement", options.seed)
    gap = _gap(examples, encoded, labels, options.seed, is_named=options.variant != "auto")
    if variant == "prior_free" or (variant == "unanimity" and gap.why_not):
        outcome = _by_rates(flip_key, gap, labels, parts, groups is not None, num_classes)
    else:
        _check_signal(examples, evidence, labels)
        outcome = _by_search(flip_key, evidence, labels, features, parts.names, options.tolerance)
    new = outcome.labels
    table = pd.DataFrame(
        {
            "num_items": np.bincount(parts.codes + 1)[1:],
            "chance": outcome.chances,
            "num_flipped": np.bincount(parts.codes + 1, new != labels)[1:].astype(int),
            "agreement_before": evidence.agreement(labels),
            "agreement_after": evidence.agreement(new),
            **outcome.rates,
            "rate_bound": gap.bounds,
        },
        parts.names.rename("class" if groups is None else "group"),
    )
    if everything.num_labels > len(original):
        notices.append("Some items have several labels. NOISE+ needs one, so it began from their majority vote.")
    if (everything.gold >= 0).any():
        notices.append("NOISE+ makes no use of the gold answers. It flips their items' labels like any others.")
    if groups and (loose := int(np.sum(groups.codes < 0))):
        notices.append(f"There is no group for {count(loose, 'item')}, whose labels stay as they were.")
    return Balance(
        labels=_labels_table(examples, original, new),
        rates=table,
        variant=variant,
        clear=not outcome.why_not,
        why_not=outcome.why_not,
        assumptions=outcome.assumptions,
        source=everything.source,
        notices=(*examples.notices, *notices),
    )


def _dense(features: Any, seed: int) -> np.ndarray:
    """Returns sparse features along their main directions, since the search for neighbours takes dense rows."""
    from sklearn.utils.extmath import randomized_svd  # scikit-learn is slow to import.

    if features.shape[1] <= _DIRECTIONS:
        return features.toarray()
    rows, lengths, _ = randomized_svd(features, _DIRECTIONS, n_iter=2, random_state=seed)
    return rows * lengths


def _variant(wanted: str, by_group: bool, num_classes: int) -> str:
    """Returns the variant to run."""
    if by_group and wanted == "agreement" and num_classes > 2:
        raise InputError("By group, the variant agreement is for two classes. Leave the variant out.")
    return "prior_free" if wanted == "auto" else wanted


def _gap(examples: Examples, features: Any, labels: np.ndarray, seed: int, *, is_named: bool) -> gaps.Gap:
    groups, size = examples.grouping, len(examples.labels.classes)
    if groups:
        features = with_columns(features, np.column_stack(groups.members()))
    scores = probe.scores(features, labels, size, folds.together(examples), seed)
    return gaps.of_groups(scores, labels, groups) if groups else gaps.of_classes(scores, labels, is_trusted=is_named)


def _by_rates(key: jax.Array, gap: gaps.Gap, labels: np.ndarray, parts: Groups, by_group: bool, size: int) -> _Outcome:
    """Flips by the chances that the established rates call for."""
    if not gap.why_not:
        _check_rates(parts.names, gap.rates * (not by_group), gap.chances, "group" if by_group else "class")
    new = np.asarray(balancing.flip(key, labels, np.where(parts.codes >= 0, gap.chances[parts.codes], 0), size))
    rates = {"rate_before": gap.rates, "rate_error": gap.errors, "rate_after": gap.after}
    findings = {assumptions.ONE_RATE: gap.uneven} if by_group and not gap.why_not else {}
    return _Outcome(new, gap.chances, rates, gap.why_not, assumptions.table_of(findings))


def _by_search(
    key: jax.Array, evidence: NoiseEvidence, labels: np.ndarray, features: np.ndarray, names: pd.Index, tolerance: float
) -> _Outcome:
    """Flips until the neighbours agree equally often, as the paper does."""
    neighbours, size, groups = evidence.neighbours, evidence.num_classes, evidence.groups
    if groups:
        how = {"tolerance": tolerance, "positives_only": evidence.by_label}
        found = jax.device_get(balancing.by_group(key, labels, neighbours, groups.codes, len(names), size, **how))
    else:
        found = jax.device_get(balancing.by_agreement(key, labels, neighbours, size, tolerance=tolerance))
        _check_rates(names, evidence.rates(labels), found.chances, "class")
    if not found.found:
        raise InputError(_no_flips(evidence.by_label, names, found.before))
    clear = _is_clear(evidence, evidence.agreement, labels)
    new, error = found.labels if clear else labels, evidence.standard_error(evidence.rates, labels)
    rates = {"rate_before": evidence.rates(labels), "rate_error": error, "rate_after": evidence.rates(new)}
    checked = assumptions.check(evidence, labels, features, pd.DataFrame(rates, names))
    return _Outcome(new, found.chances * clear, rates, "" if clear else gaps.ALIKE, checked)


def _is_clear(evidence: NoiseEvidence, statistic: Callable[[np.ndarray], np.ndarray], labels: np.ndarray) -> bool:
    """Returns whether some entry differs from their mean by more than chance, at 5% over all entries."""

    def deviations(labels: np.ndarray) -> np.ndarray:
        values = statistic(labels)
        return values - values.mean()

    found = np.abs(deviations(labels))
    threshold = NormalDist().inv_cdf(1 - 0.025 / (len(found) - 1))
    return bool(np.any(found > threshold * evidence.standard_error(deviations, labels)))


def _labels_table(examples: Examples, original: np.ndarray, new: np.ndarray) -> pd.DataFrame:
    labels, classes = original.copy(), examples.everything.classes
    labels[examples.positions] = new
    columns = {"label": classes.take(labels), "original_label": classes.take(original), "flipped": labels != original}
    return pd.DataFrame(columns, examples.everything.items.rename("item"))


def _check_sizes(examples: Examples, labels: np.ndarray, parts: Groups) -> None:
    source, kind = examples.labels.source, "class" if examples.grouping is None else "group"
    if len(labels) < 3:
        raise InputError(
            f"Only {count(len(labels), 'item')} of {source} can be matched with features. NOISE+ compares each item "
            f"with two others, and needs {_LEAST_ITEMS} of each {kind}.\nLabel more items, and check the ids."
        )
    if np.ptp(labels) == 0:
        name = quote(examples.labels.classes[labels[0]])
        raise InputError(f"The labels of {source} are all of one class, {name}.\nBalancing needs at least two.")
    if len(parts.names) < 2:
        found = f"only the group {listing(parts.names)}" if len(parts.names) else "no group"
        raise InputError(f"The items have {found}.\nName a column with several, or leave `by` out to balance classes.")
    sizes = np.bincount(parts.codes + 1, minlength=len(parts.names) + 1)[1:]
    if (small := sizes < _LEAST_ITEMS).sum() > _LEAST_ITEMS and examples.grouping:
        raise InputError(
            f"balance.by has {len(sizes):,} groups, and {small.sum():,} of them have under {_LEAST_ITEMS} items.\n"
            "Name a column of categories. Put a number such as age into ranges first."
        )
    if small.any():
        or_fewer = " or fewer" if small.sum() > 1 else ""
        raise InputError(
            f"The {kind} {listing(parts.names[small])} is too small to measure its noise: it has "
            f"{count(int(sizes[small].max()), 'item')}{or_fewer}, and needs {_LEAST_ITEMS}."
            f"\nMerge it with another {kind}, or leave its items out."
        )
    kinds = pd.Series(labels).groupby(parts.codes).nunique().drop(-1, errors="ignore").to_numpy()
    if examples.grouping and (kinds == 1).any():
        raise InputError(
            f"In the group {listing(parts.names[kinds == 1])}, all items have the same label, so its noise cannot be "
            "measured.\nMerge it with another group, or leave `by` out to balance the classes."
        )
    limits.check(source, len(labels), _MAX_ITEMS, "items to find neighbours among", "Use a sample of them.")


def _check_signal(examples: Examples, evidence: NoiseEvidence, labels: np.ndarray) -> None:
    """Refuses features that say nothing of the class. Matching such a group would turn the others' labels to noise."""
    if (blind := evidence.is_blind(labels)).any():
        where = f" in the group {listing(evidence.groups.names[blind])}" if evidence.groups else ""
        raise InputError(
            f"Neighbours' labels agree no more than by chance{where}, so the noise cannot be measured. {_UNCHANGED}\n"
            f"Check that {examples.features.source} tells the classes apart, and that its ids are the labels'."
        )


def _check_rates(names: pd.Index, rates: np.ndarray, chances: np.ndarray, kind: str) -> None:
    """Refuses to match the others to a class or group that is mostly noise, such as "unsure"."""
    if (rates >= _MOST).any() or not chances.max() <= _MOST:
        worst = names[rates.argmax() if rates.any() else chances.argmin()]
        raise InputError(
            f"The {kind} {quote(worst)} seems mostly noise, so matching the others to it would ruin them. "
            f"{_UNCHANGED}\nMerge it with another {kind}, or leave its items out."
        )


def _no_flips(by_label: bool, names: pd.Index, before: np.ndarray) -> str:
    if not np.isfinite(before).all():
        return (
            f"The noise rates could not be estimated well enough to balance them. {_UNCHANGED}\n"
            "Use more items, or features that tell the classes apart better."
        )
    remedy = "That happens when classes are unequally common: leave the variant out." if by_label else ""
    return (
        f"The search found no change of sign: flipping up to half of the labels does not bring every agreement down "
        f"to the {before.min():.1%} of {quote(names[before.argmin()])}. {_UNCHANGED}\n"
        f"{remedy or 'Merge that group with another, or leave its items out.'}"
    )
