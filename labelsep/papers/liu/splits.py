"""The data of Liu & Wang's Appendix B.1, split and scaled for a seed."""

from typing import NamedTuple

import numpy as np

from labelsep.datasets import adult_compas, images
from labelsep.datasets.labelled import Records
from labelsep.errors import InputError
from labelsep.papers.liu.options import BalanceTable
from labelsep.workflows.embed import run as embed

_TEST_SHARE, _VALIDATION_SHARE = 0.2, 0.1
_FACE_DIMENSIONS = 50
_LEAST_ITEMS = 10  # Of each class in each group.


class Split(NamedTuple):
    """Holds the items to train and to test on.

    Attributes:
        train: N items, in `num_samples` equal runs. A row of the data is at most once in each run.
        test: M items, none of whose rows is trained on.
        held_out: `[N]` marks the training items that choose alpha.
        weights: `[M]` how much each test item counts.
        num_samples: 1, unless rows are repeated.
    """

    train: Records
    test: Records
    held_out: np.ndarray
    weights: np.ndarray
    num_samples: int = 1


def load(table: BalanceTable) -> tuple[Records, Records | None]:
    """Returns the items, and the published test set if there is one."""
    if table.dataset in ("adult", "compas"):
        return getattr(adult_compas, table.dataset)(), None
    if table.dataset == "mnist":
        digits = images.load("mnist", num_train=table.sizes.num_train, num_test=table.sizes.num_test)
        parts = [
            embed.Embedded(x.reshape(len(x), -1) / np.float32(255), y, None) for x, y in (digits.train, digits.test)
        ]
    else:
        parts = list(embed.public(table.dataset, table.sizes.num_train, table.sizes.num_test))
    train, test = (Records(x, y.astype(np.int32), np.zeros(len(y), np.int32) if z is None else z) for x, y, z in parts)
    return _scaled(train, test, table.dataset)


def draw(table: BalanceTable, items: Records, test: Records | None, seed: int) -> Split:
    """Returns the published split, or else a random 80:20 split."""
    rng = np.random.default_rng(seed)
    if table.resampling == "all":
        return _from_all_rows(table, items, rng)
    if test is None:
        rows = rng.permutation(len(items.labels))
        if table.dataset == "adult":
            cells = (2 * items.groups + items.labels)[rows]
            rows = rng.permutation(np.concatenate([rows[cells == k][: np.bincount(cells).min()] for k in range(4)]))
        tested, trained = np.split(rows, [round(_TEST_SHARE * len(rows))])
        trained, tested = trained[: table.sizes.num_train], tested[: table.sizes.num_test]
        items, test = _scaled(items.take(trained), items.take(tested), "")
    _check_size(table, items)
    size = len(items.labels)
    return Split(items, test, rng.permutation(size) < _VALIDATION_SHARE * size, np.ones(len(test.labels)))


def _from_all_rows(table: BalanceTable, items: Records, rng: np.random.Generator) -> Split:
    """Splits each class of each group 80:20, and then balances the training part by resampling, the test by weights.

    The training part keeps about its size. It is a series of balanced samples, each of which has all rows of the rarest
    cell and the next rows of the others. A row's repeats are all held out, or all trained on.
    """
    cells = 2 * items.groups + items.labels
    shuffled = [rng.permutation(np.flatnonzero(cells == cell)) for cell in range(4)]
    tested, trained = zip(*(np.split(rows, [round(_TEST_SHARE * len(rows))]) for rows in shuffled), strict=True)
    each = min(sum(map(len, trained)), table.sizes.num_train or len(cells)) // 4
    width = max(1, min(each, *map(len, trained)))
    num_samples = max(1, round(each / width))
    turns = np.arange(num_samples * width).reshape(num_samples, width)
    places = np.hstack([turns % len(rows) for rows in trained]).ravel()
    train = items.take(np.hstack([rows[turns % len(rows)] for rows in trained]).ravel())
    test = items.take(rng.permutation(np.concatenate(tested))[: table.sizes.num_test])
    _check_size(table, train)
    test_cells = 2 * test.groups + test.labels
    held_out, weights = places % round(1 / _VALIDATION_SHARE) == 0, 1 / np.bincount(test_cells)[test_cells]
    return Split(*_scaled(train, test, ""), held_out, weights, num_samples)


def _check_size(table: BalanceTable, items: Records) -> None:
    size, num_cells = len(items.labels), table.num_classes * (items.groups.max() + 1)
    if np.bincount(items.groups * table.num_classes + items.labels, minlength=num_cells).min() < _LEAST_ITEMS:
        raise InputError(
            f"Some class has fewer than {_LEAST_ITEMS} of the {size:,} training items, in some group if there are "
            "groups.\nRaise data.num_train."
        )


def _scaled(train: Records, test: Records, dataset: str) -> tuple[Records, Records]:
    """Centres and standardises on the training items. Pixels keep their scale, and faces are projected by PCA."""
    mean, spread = train.features.mean(axis=0), train.features.std(axis=0)
    scale = 1 if dataset in ("mnist", "fairface") else np.where(spread > 0, spread, 1)
    ours, theirs = ((part.features - mean) / scale for part in (train, test))
    if dataset == "fairface":
        axes = np.linalg.eigh(ours.T @ ours)[1][:, -_FACE_DIMENSIONS:]
        axes /= (ours @ axes).std()
        ours, theirs = ours @ axes, theirs @ axes
    return train._replace(features=ours), test._replace(features=theirs)
