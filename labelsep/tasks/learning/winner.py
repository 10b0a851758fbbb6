"""The chosen candidate: its out-of-fold probabilities, and its training on all items."""

from typing import Any

import numpy as np

from labelsep.errors import InputError
from labelsep.tasks import confidence
from labelsep.tasks.learning import classifier, crowd, objectives
from labelsep.tasks.learning.trials import Setting, Split
from labelsep.tasks.learning.validation import Fold, Study
from labelsep.training.step import Objective

_TEMPERATURES = 2 ** np.linspace(3, -5, 33, dtype=np.float32)
_SAMPLE_CELLS = 2**21


def out_of_fold(study: Study, method: tuple[str, str], setting: Setting) -> tuple[np.ndarray, float]:
    """`[N, C]` probabilities, each from the model that did not train on the item, and their temperature.

    A strong penalty leaves a model too unsure, and a peer loss too sure. The temperature is the highest at which the
    held-out labels are about as likely as at any.
    """

    def logits(fold: Fold) -> np.ndarray:
        split = study.split(fold.train, fold.encoding)
        params = _train(
            study, split, method, setting, objectives.build(fold.crowd, fold.train, method, study.options.seed)
        )
        return classifier.logits(study.trainer.network(setting.network), params, split.features)

    scores = study.held_out(logits)
    likelihood = confidence.softmax(study.held_out(lambda fold: fold.crowd.log_likelihood))
    if study.gold:
        likelihood[study.gold.rows] = study.gold.weights
    rows = slice(None, None, 1 + scores.size // _SAMPLE_CELLS)
    evidence = np.array(
        [
            np.log(np.sum(confidence.softmax(scores[rows] / t) * likelihood[rows], axis=1) + 1e-4).sum()
            for t in _TEMPERATURES
        ]
    )
    temperature = _TEMPERATURES[np.argmax(evidence >= evidence.max() - 0.5)]
    return confidence.softmax(scores / temperature), float(temperature)


def final(
    study: Study, method: tuple[str, str], setting: Setting, probabilities: np.ndarray
) -> tuple[Any, crowd.Crowd]:
    """The weights from training on all items, and the noise that they were trained with.

    The annotators are judged once more, with the gold, and the out-of-fold `probabilities` as each item's prior.
    """
    labels, everyone, seed = study.examples.labels, np.ones(len(probabilities), bool), study.options.seed
    split = study.split(everyone, study.encoding)
    if study.single:
        noise = crowd.from_neighbours(labels, split.features, everyone, seed)
    else:
        noise = crowd.from_annotators(labels, None, study.options.aggregation, prior=probabilities)
    return _train(study, split, method, setting, objectives.build(noise, everyone, method, seed, labels.gold)), noise


def _train(study: Study, split: Split, method: tuple[str, str], setting: Setting, objective: Objective) -> Any:
    params = study.trainer.fit(split, study.grid, setting, method, objective)
    if params is None:
        raise InputError(
            "The training diverged: its weights overflowed.\nLower train.learning_rate, or leave it unset."
        )
    return params
