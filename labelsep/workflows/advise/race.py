"""Racing the candidates. With many items one fold tells most of them apart, so only a few go through the others."""

from typing import NamedTuple

import numpy as np

from labelsep.methods import Method
from labelsep.workflows.advise import choice
from labelsep.workflows.advise.trials import TuningGrid
from labelsep.workflows.advise.validation import Study

LEAST_ITEMS = 10_000  # With fewer, one fold's scores are too rough, and the whole grid is quick.
_LEAST_GROUPS = 30  # In the first fold. Its errors come from leaving groups out, and a few are not typical of all.
_BEHIND = 2  # Paired standard errors.
_CHALLENGERS = 3


class Heat(NamedTuple):
    """Holds the first fold's outcome.

    Attributes:
        finalists: The methods that go on, in their first order.
        started: Their `[finalists, settings, N]` predictions, which are known in the first fold; None without a race.
        dropped: The other methods, each with the position of its best setting, and its `[N]` predictions there.
    """

    finalists: list[Method]
    started: np.ndarray | None
    dropped: list[tuple[Method, int, np.ndarray]]


def run(study: Study, methods: list[Method], defaults: list[int]) -> Heat:
    """Narrows the study's grid by the first default's scores, and then the methods by their scores on that grid.

    The `defaults` and the usual majority vote always go on, and so do the best challengers that are not clearly behind.
    Gold is too scarce to judge by in one fold, and may overrule the labels. So with gold to score on, none is dropped.
    """
    if not _can_race(study.fold_of, study.examples.groups):
        return Heat(methods, None, [])
    truth, groups = study.truth.among(~study.folds[0].train), study.examples.groups
    if study.grid.num_runs > 1:
        (own,) = study.predictions([methods[defaults[0]]], slice(1))
        study.grid = _narrowed(study.grid, *truth.jackknife(own, groups))
    started = study.predictions(methods, slice(1))
    found = choice.choose(started, study.grid, truth, None, groups, *defaults)
    is_close = ~_is_behind(found.scores, found.deviations, max(defaults, key=lambda k: found.scores[k]))
    kept = {*defaults, *(k for k, method in enumerate(methods) if study.gold or method.names == ("majority", "ce"))}
    kept |= set([k for k in np.argsort(-found.scores, kind="stable") if is_close[k] and k not in kept][:_CHALLENGERS])
    others = [(methods[k], best, started[k, best].copy()) for k, best in enumerate(found.settings) if k not in kept]
    return Heat([methods[k] for k in sorted(kept)], started[sorted(kept)], others)


def _can_race(fold_of: np.ndarray, groups: np.ndarray) -> bool:
    """Returns whether there are many items, and many groups in the first fold by Kish's effective number."""
    sizes = np.bincount(groups[fold_of == 0])
    return len(fold_of) >= LEAST_ITEMS and bool(sizes.sum() ** 2 >= _LEAST_GROUPS * (sizes @ sizes))


def _narrowed(grid: TuningGrid, scores: np.ndarray, deviations: np.ndarray) -> TuningGrid:
    """Keeps the best run, its network's next unless that is clearly behind, and a linear one as a second opinion."""
    ranked = np.argsort(-scores, kind="stable")
    runs = list(dict.fromkeys(grid.settings[k][:2] for k in ranked))
    close = {grid.settings[k][:2] for k in ranked[~_is_behind(scores, deviations, ranked[0])[ranked]]}
    kept = {
        *close.intersection([run for run in runs if run[0] == runs[0][0]][:2]),
        *[run for run in runs if run[0] == "linear"][:1],
    }
    penalties = {name: tuple(l2 for l2 in own if (name, l2) in kept) for name, own in grid.penalties.items()}
    return grid._replace(penalties={name: own for name, own in penalties.items() if own})


def _is_behind(scores: np.ndarray, deviations: np.ndarray, leader: int) -> np.ndarray:
    return scores[leader] - scores > _BEHIND * np.linalg.norm(deviations - deviations[leader], axis=1) + 1e-9
