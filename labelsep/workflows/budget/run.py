"""More items, or more labels per item? Models are trained on samples of the labels, and scored on all held-out ones."""

import dataclasses
import functools
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from tqdm import tqdm

from labelsep.annotations import Annotations
from labelsep.errors import InputError
from labelsep.inputs.features import Examples
from labelsep.workflows.advise import choice, crowd, objectives
from labelsep.workflows.advise.options import Learning
from labelsep.workflows.advise.trials import TuningGrid
from labelsep.workflows.advise.validation import Study
from labelsep.workflows.aggregate import agreement
from labelsep.workflows.aggregate.consensus import ballots
from labelsep.workflows.budget.options import Designs
from labelsep.workflows.budget.result import Budget
from labelsep.workflows.single_labels import plateaus, probe

_NUM_LABELS = (1, 2, 3, 5, 9, 15)
_LEAST_FOR_PLATEAUS = 50  # Items per class. Fewer seldom show one.
_HALVINGS = 3  # The smallest total is the largest at one label per item, halved this often.
_LEAST_ITEMS = 20


def run(examples: Examples, options: Learning, plan: Designs) -> Budget:
    """Trains and scores every design: a total of labels, spent at some number per item."""
    with tqdm(desc="Training", unit=" models", disable=None, leave=False) as progress:
        study = Study(examples, options, progress.update)
        sizes = agreement.num_annotators(study.labels)
        per_item = plan.num_labels or _usual(study, sizes)
        # Items with many labels may be the hard ones, so every design draws from the same items.
        pool = sizes >= max(per_item)
        designs, notices = _designs(study, pool, per_item, plan.totals)
        progress.reset(len(designs) * plan.num_seeds * study.num_folds * study.grid.num_runs)
        draws = [_Draw(study, pool, max(per_item), seed) for seed in range(options.seed, options.seed + plan.num_seeds)]
        rows = [_measure(study, draws, *design) for design in designs]
    return Budget(
        results=_compare(pd.DataFrame(rows)),
        treatment=options.methods[0].treatment.name,
        loss=options.methods[0].loss.label,
        measure=options.measure,
        scored_on="gold" if study.gold else "labels",
        num_items=int(pool.sum()),
        num_draws=plan.num_seeds * study.num_folds,
        source=examples.labels.source,
        notices=(*study.notices(), *study.folds[0].crowd.cautions, *notices),
    )


def _usual(study: Study, sizes: np.ndarray) -> tuple[int, ...]:
    """Returns the default numbers of labels per item: from 1 up to the median, or that of the items with several."""
    if study.single:
        raise InputError(
            f"Hardly any item of {study.labels.source} has several labels, so their worth cannot be measured.\n"
            "Have a few hundred items labelled three times or more."
        )
    most = min(int(np.median(sizes if np.median(sizes) >= 2 else sizes[sizes > 1])), _NUM_LABELS[-1])
    return (*(k for k in _NUM_LABELS if k < most), most)


def _designs(
    study: Study, pool: np.ndarray, per_item: tuple[int, ...], totals: tuple[int, ...]
) -> tuple[list[tuple[int, int]], list[str]]:
    """Returns each (total, labels per item) that every fold has the items for, and notices of what is left out."""
    available = int(pool.sum() - np.bincount(study.fold_of, pool).max())
    least = max(_LEAST_ITEMS, 2 * len(study.labels.classes))
    usual = [per_item[0] * available << doublings >> _HALVINGS for doublings in range(2 * _HALVINGS + 1)]
    fitting = {total: [k for k in per_item if least <= total // k <= available] for total in totals or usual}
    designs = [(total, k) for total, ks in fitting.items() for k in ks]
    rule = (
        f"{pool.sum():,} items of {study.labels.source} have {max(per_item)} labels or more, which leaves "
        f"{available:,} to train on in a fold. A design needs at least {least}."
    )
    if not any(len(ks) > 1 for ks in fitting.values()):
        raise InputError(
            f"No total of labels can be spent in two ways. {rule}\n"
            "Label more items, or change budget.num_labels and budget.totals."
        )
    notices = [f"Left out the total {total:,}. {rule}" for total in totals if not fitting[total]]
    if not pool.all():
        notices.append(f"Every design draws from the {pool.sum():,} items that have {max(per_item)} labels or more.")
    return designs, notices


class _Draw:
    """Shuffles the items in the pool, and the labels of each. A design takes the first few of both.

    Attributes:
        labels: At most `most` whole votes for each item, in the order drawn.
        turn: `[L]` each one's place among its item's.
        order: The items of the pool.
    """

    def __init__(self, study: Study, pool: np.ndarray, most: int, seed: int) -> None:
        labels, rng = study.labels, np.random.default_rng([seed, 1])
        if labels.anonymous:
            votes = np.repeat(np.arange(len(labels.item)), np.rint(labels.weight).astype(int))
        else:  # One answer of each annotator on each item, with chances by their weights.
            race = rng.exponential(size=len(labels.item)) / labels.weight
            votes = np.lexsort((race, np.cumsum(first := agreement.is_first(labels))))[first]
        votes = votes[np.lexsort((rng.random(len(votes)), labels.item[votes]))]
        turn = np.arange(len(votes)) - np.searchsorted(labels.item[votes], labels.item[votes])
        drawn, self.turn = ballots.only(labels, votes[turn < most]), turn[turn < most]
        self.labels = dataclasses.replace(drawn, weight=np.ones_like(drawn.weight))
        self.order, self.seed = rng.permutation(np.flatnonzero(pool)), seed

    def predictions(self, study: Study, grid: TuningGrid, num_items: int, per_item: int) -> np.ndarray:
        """Returns `[settings, N]` out-of-fold classes. Each model learns the noise, too, from its sample alone."""
        found = np.empty((len(grid.settings), len(study.fold_of)), np.int16)
        for number, fold in enumerate(study.folds):
            # Each fold starts elsewhere in the order, so that small samples differ between the folds.
            order = np.roll(self.order, -number * len(self.order) // study.num_folds)
            train = np.zeros(len(fold.train), bool)
            train[order[fold.train[order]][:num_items]] = True
            split = study.split(train, study.encode(train))._replace(test=np.flatnonzero(~fold.train))
            kept = train[self.labels.item] & (self.turn < per_item)
            if per_item == 1:
                noise = self._single_noise(ballots.only(self.labels, kept), split.features, study.examples.groups)
            else:
                noise = crowd.from_annotators(self.labels, train, study.options.aggregation, kept=kept)
            build = functools.partial(objectives.build, noise, train, seed=self.seed, measure=study.options.measure)
            found[:, split.test] = study.trainer.sweep(split, grid, study.options.methods, build)[0]
        return found

    def _single_noise(self, labels: Annotations, features: Any, groups: np.ndarray) -> crowd.Crowd:
        """Returns labels of which no item has two, with the noise that they establish among themselves."""
        rates, rows = np.zeros(len(labels.classes)), labels.item
        if len(rows) >= _LEAST_FOR_PLATEAUS * len(rates) and np.ptp(groups[rows]):
            together = pd.factorize(groups[rows])[0]
            scores = probe.scores(features[rows], labels.label, len(rates), together, self.seed)
            rates = plateaus.find(scores, labels.label).established()
        return crowd.from_single(labels, rates)


def _measure(study: Study, draws: list[_Draw], total: int, per_item: int) -> dict[str, Any]:
    """Returns one design's score at its best setting, and its jackknife deviations by item and by fold."""
    grid = TuningGrid.of(study.options, total // per_item, len(study.fold_of), is_sparse=study.encoding.is_sparse)
    predictions = np.stack([draw.predictions(study, grid, total // per_item, per_item) for draw in draws])

    def best(kept: np.ndarray) -> int:
        gold = study.gold.among(kept) if study.gold and kept[study.gold.rows].any() else None
        on_gold = gold and (gold.of(predictions).mean(axis=0)[None], len(gold.rows))
        return choice.tune(study.truth.among(kept).of(predictions).mean(axis=0)[None], grid, on_gold)[0]

    # Each fold is scored at the setting that the others choose, as the best of many settings is optimistic.
    chosen = np.array([best(fold.train) for fold in study.folds])[study.fold_of]
    tuned = predictions[:, chosen, np.arange(len(chosen))]
    judge, setting = study.gold or study.truth, grid.settings[best(np.ones(len(chosen), bool))]
    scores, deviations = judge.jackknife(tuned, study.examples.groups)
    tallies = judge.tallies(tuned, study.fold_of).mean(axis=0)
    without = judge.score(tallies.sum(axis=0) - tallies)
    return {
        "total": total,
        "K": per_item,
        "num_items": total // per_item,
        "model": setting.network,
        "l2": setting.l2,
        "epochs": setting.epochs,
        "score": scores.mean(),
        "by_item": deviations.mean(axis=0),
        "by_fold": (without - without.mean()) * np.sqrt(1 - 1 / len(without)),
    }


def _compare(table: pd.DataFrame) -> pd.DataFrame:
    """Adds each design's standard error, and its difference from the best at the same total.

    A jackknife over the folds also sees the draws' variance, but rests on few numbers. So the larger error counts,
    and a clear difference passes Student's t at the degrees of freedom of the folds.
    """
    best = table.groupby("total")["score"].transform("idxmax").to_numpy()
    sources = [np.stack(table.pop(name).tolist()) for name in ("by_item", "by_fold")]
    table = table.assign(
        standard_error=np.max([np.linalg.norm(x, axis=1) for x in sources], axis=0),
        difference=table["score"] - table["score"].to_numpy()[best],
        difference_error=np.max([np.linalg.norm(x - x[best], axis=1) for x in sources], axis=0),
        best=table.index == best,
    )
    bar = special.stdtrit(sources[1].shape[1] - 1, 0.975)
    return table.assign(clearly_worse=table["difference"] < -bar * table["difference_error"] - 1e-9)
