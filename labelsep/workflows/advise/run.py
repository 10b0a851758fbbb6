"""`advise` and `fit`: cross-validate the candidates, choose one, and train it on all items."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from tqdm import tqdm

from labelsep import _host
from labelsep.inputs.features import Examples
from labelsep.inputs.options import TFIDF
from labelsep.methods import LOSSES, Method
from labelsep.treatments import TREATMENTS
from labelsep.workflows.advise import choice, crowd, estimate, objectives, protected, race, winner
from labelsep.workflows.advise.options import Learning
from labelsep.workflows.advise.result import AdviceResults, FairFitResults
from labelsep.workflows.advise.trials import Setting
from labelsep.workflows.advise.validation import Study
from labelsep.workflows.aggregate import agreement, items, statistics, verdict, worklists
from labelsep.workflows.aggregate import run as aggregate
from labelsep.workflows.aggregate.result import Aggregate
from labelsep.workflows.predict.classifier import Classifier
from labelsep.workflows.single_labels import plateaus
from labelsep.workflows.theory.options import Question
from labelsep.workflows.theory.run import verdicts

_CLEAR = 2  # Standard errors.
_LEAST_RATE = 0.01
_PREFERRED = ("likelihood", "posterior", "separate", "em", "majority")
_HINT_CLASSES, _HINT_LABELS = 30, 100  # The exact majority vote takes too long past these.


def run(examples: Examples, options: Learning, *, compare: bool) -> tuple[AdviceResults, Classifier]:
    """Returns the findings and the model. Without `compare` there is one method, and no labels or hints are made."""
    with tqdm(desc="Training", unit=" models", disable=None, leave=False) as progress:
        study = Study(examples, options, progress.update)
        if examples.grouping:
            study.group_noise = protected.check(study)
        methods = _losses_alone(options.methods) if study.single and compare else list(options.methods)
        heat = race.run(study, methods, _defaults(study, methods))
        methods, folds = heat.finalists, slice(0 if heat.started is None else 1, None)
        afterwards = 2 if study.single else 1 + winner.ROUNDS
        progress.reset(len(methods) * study.grid.num_runs * len(study.folds[folds]) + afterwards * study.num_folds + 1)
        predictions = study.predictions(methods, folds)
        if heat.started is not None:
            predictions += heat.started
        chosen, rechosen = _choose(study, methods, predictions)
        method, setting = methods[chosen.method], study.grid.settings[chosen.settings[chosen.method]]
        probabilities, temperature, witness = winner.validated(study, method, setting)
        opinion, noise = winner.second_opinion(study, method, _plainest(study, predictions[chosen.method], setting))
        params = winner.final(study, method, setting, noise)

    estimator = estimate.Estimator(study, probabilities.argmax(axis=1), witness, rechosen)
    accuracy, score = estimator.score("accuracy"), estimator.score(options.measure)
    table = _results(study, heat, chosen, predictions)
    margin, margin_error = np.nan, np.nan
    if len(table) > 1:
        margin, margin_error = -float(table["difference"].iloc[1]), float(table["difference_error"].iloc[1])
    matrix = objectives.noise_of(noise, noise.shares, np.ones(len(probabilities), bool))
    shares = noise.posterior.mean(axis=0)
    noise_rate = _single_noise_rate(study) if study.single else 1 - shares @ matrix.diagonal()
    improved = _improved_labels(study, opinion) if compare else None
    notices = (*study.notices(), *_notices(study, compare, predictions, score.low, noise))
    held_out, free = probabilities.argmax(axis=1), predictions[chosen.method, chosen.settings[chosen.method]]
    if measures := examples.grouping and protected.measure(study, noise, setting.network, params, held_out):
        notices += tuple(protected.notices(study, measures, noise, free, held_out))
    level, reasons = _verdict(study, noise, improved, score.low)
    results = AdviceResults(
        verdict=level,
        reasons=reasons,
        treatment=method.treatment.name,
        loss=method.loss.label,
        estimated_accuracy=accuracy.value,
        interval=(accuracy.low, accuracy.high),
        measure=options.measure,
        estimated_score=score,
        results=table,
        grid=_grid(study, methods, predictions),
        margin=margin,
        margin_error=margin_error,
        clear=bool(margin > _CLEAR * margin_error + 1e-9),
        scored_on="gold" if study.gold else "labels",
        num_scored=len((study.gold or study.truth).rows),
        num_items=len(probabilities),
        num_labels=examples.labels.num_labels,
        num_features=study.encoding.width,
        num_folds=study.num_folds,
        noise_model=noise.method,
        noise_rate=float(noise_rate),
        least_noise_rate=study.plateaus.wrong(study.plateaus.low * study.plateaus.clear) if study.single else np.nan,
        corrected_accuracy=estimator.corrected_accuracy(),
        is_suspect=estimator.is_suspect,
        hints=_hints(study, matrix, shares) if compare else pd.DataFrame(),
        aggregate=improved,
        review=None if improved is None else _review(study, improved, opinion),
        texts=examples.features.raw_texts(examples.labels.items),
        source=examples.labels.source,
        notices=notices,
    )
    training = {"treatment": results.treatment, "loss": results.loss, "model": setting.network, "l2": setting.l2}
    training |= {"epochs": setting.epochs, "seed": options.seed, "num_items": len(probabilities)}
    training |= {"estimated_accuracy": accuracy.value, "interval": list(results.interval), "notices": list(notices)}
    if study.encoding.texts:
        training["encoder"] = study.encoding.encoder.name if study.encoding.encoder else TFIDF
    if measures:
        results, training["fairness"] = FairFitResults(**vars(results), fairness=measures), protected.record(measures)
    network = (setting.network, options.hidden, params, temperature)
    return results, Classifier(examples.labels.classes, study.encoding, *network, training)


def _single_noise_rate(study: Study) -> float:
    """Returns the share of wrong labels on any gold that is scored on, and else a bound on that share."""
    if study.gold:
        return 1 - float(np.mean(np.sum(study.single_noise.shares[study.gold.rows] * study.gold.weights, axis=1)))
    found = study.plateaus
    missed = np.mean(study.scores.argmax(axis=1) != study.voted)  # Every wrong label tends to count as a miss too.
    bound = min(max(found.share @ found.high, found.wrong(found.high)), statistics.wilson(missed, len(study.voted))[1])
    return float(max(bound, found.wrong(found.established())))


def _losses_alone(methods: tuple[Method, ...]) -> list[Method]:
    """Returns a method per loss. With single labels all treatments agree, and `likelihood` is the forward loss."""
    losses = dict.fromkeys(LOSSES["forward"] if x.treatment.kind == "likelihood" else x.loss for x in methods)
    return [Method(TREATMENTS["separate"], loss) for loss in sorted(losses, key=lambda x: _rank(x.kind, LOSSES))]


def _rank(kind: str, preferred: Iterable[str]) -> int:
    return [*preferred, kind].index(kind)


def _defaults(study: Study, methods: list[Method]) -> list[int]:
    """Returns the positions of the methods that are preferred, unless another is clearly better."""
    first_loss = "forward" if study.single and study.plateaus.clear.any() else "ce"
    ranks = [(_rank(x.treatment.kind, _PREFERRED), x.loss.kind != first_loss, x.loss.kind != "ce") for x in methods]
    return [place for place, rank in enumerate(ranks) if rank == min(ranks)]


def _choose(study: Study, methods: list[Method], predictions: np.ndarray) -> tuple[choice.Choice, np.ndarray]:
    """Returns the choice, and `[N]` predictions without selection bias: each fold's use a choice made without it."""
    defaults = _defaults(study, methods)

    def among(kept: np.ndarray) -> choice.Choice:
        gold = study.gold.among(kept) if study.gold and kept[study.gold.rows].any() else None
        return choice.choose(predictions, study.grid, study.truth.among(kept), gold, study.examples.groups, *defaults)

    rechosen = np.empty(len(study.fold_of), predictions.dtype)
    for fold in study.folds:
        other = among(fold.train)
        rechosen[~fold.train] = predictions[other.method, other.settings[other.method], ~fold.train]
    return among(np.ones(len(rechosen), bool)), rechosen


def _plainest(study: Study, predictions: np.ndarray, best: Setting) -> Setting:
    """Returns the best linear setting for one method's `[settings, N]` predictions, or `best` if it is clearly better.

    A model that can hardly copy the mistakes that the crowd shares is the better second opinion on its labels.
    """
    if best.network == "linear" or "linear" not in study.grid.penalties:
        return best
    linear = study.grid._replace(penalties={"linear": study.grid.penalties["linear"]})
    own = predictions[None, [study.grid.settings.index(setting) for setting in linear.settings]]
    rival = linear.settings[choice.choose(own, linear, study.truth, study.gold, study.examples.groups, 0).settings[0]]
    both = predictions[[study.grid.settings.index(setting) for setting in (best, rival)]]
    scores, deviations = (study.gold or study.truth).jackknife(both, study.examples.groups)
    return best if scores[0] - scores[1] > _CLEAR * np.linalg.norm(deviations[0] - deviations[1]) else rival


def _results(study: Study, heat: race.Heat, chosen: choice.Choice, predictions: np.ndarray) -> pd.DataFrame:
    """Returns a row per method. One that a race dropped is compared with the chosen one in the first fold alone."""
    tuned, labels = predictions[np.arange(len(predictions)), chosen.settings], study.gold or study.truth

    def compared(entries: list[tuple[Method, int, np.ndarray]], kept: np.ndarray, num_folds: int) -> pd.DataFrame:
        own = np.stack([tuned[chosen.method], *(classes for *_, classes in entries)])
        scores, deviations = labels.among(kept).jackknife(own, study.examples.groups)
        votes = study.truth._replace(weights=study.folds[0].crowd.shares, measure="accuracy").among(kept)
        rows = [(*method.names, *study.grid.settings[best]) for method, best, _ in entries]
        return pd.DataFrame(rows, columns=["treatment", "loss", "model", "l2", "epochs"]).assign(
            score=scores[1:] + (chosen.scores[chosen.method] - scores[0]),
            standard_error=np.linalg.norm(deviations[1:], axis=1),
            difference=scores[1:] - scores[0],
            difference_error=np.linalg.norm(deviations[1:] - deviations[0], axis=1),
            agreement=votes.of(own[1:]),
            chosen=[method is heat.finalists[chosen.method] for method, *_ in entries],
            num_folds=num_folds,
        )

    finalists = list(zip(heat.finalists, chosen.settings, tuned, strict=True))
    parts = [compared(finalists, np.ones(tuned.shape[1], bool), study.num_folds)]
    parts += [compared(heat.dropped, ~study.folds[0].train, 1)] if heat.dropped else []
    return pd.concat(parts).sort_values(
        ["chosen", "num_folds", "score"], ascending=False, kind="stable", ignore_index=True
    )


def _grid(study: Study, methods: list[Method], predictions: np.ndarray) -> pd.DataFrame:
    rows = [(*method.names, *setting) for method in methods for setting in study.grid.settings]
    scores = np.where((predictions < 0).any(axis=2), np.nan, (study.gold or study.truth).of(predictions))
    return pd.DataFrame(rows, columns=["treatment", "loss", "model", "l2", "epochs"]).assign(score=scores.ravel())


def _improved_labels(study: Study, probabilities: np.ndarray) -> Aggregate:
    labels, options = crowd.for_em(study.examples.everything, study.options.aggregation)
    prior = np.full((len(labels.items), len(labels.classes)), np.nan, np.float32)
    prior[study.examples.positions] = probabilities
    return aggregate.run(labels, prior, options, pool=study.examples.pool)


def _review(study: Study, improved: Aggregate, probabilities: np.ndarray) -> pd.DataFrame:
    """Returns the items whose majority is probably wrong or is contradicted by the model, the most doubtful first."""
    labels, positions = study.examples.labels, study.examples.positions
    votes, rows = agreement.vote_counts(labels), np.arange(len(positions))
    final = improved.probabilities.to_numpy()[positions]
    if study.single:
        final = np.where(labels.gold[:, None] < 0, _if_plateaus_are_noise(study, probabilities), final)
    # A tie in the vote goes to the likelier class, and so is no mistake.
    majority, predicted = np.argmax((items.winners(votes) > 0) * (1 + final), axis=1), probabilities.argmax(axis=1)
    table = improved.labels.iloc[positions][["label", "confidence", "num_labels"]].assign(
        majority=labels.classes.take(majority),
        majority_votes=votes[rows, majority],
        prediction=labels.classes.take(predicted),
        prediction_confidence=probabilities[rows, predicted],
        doubt=1 - final[rows, majority],
    )
    listed = ((predicted != majority) | (final.argmax(axis=1) != majority)) & (labels.gold < 0)
    known = improved.labels.loc[improved.annotations.gold >= 0, ["label", "confidence", "num_labels"]]
    doubtful = table[listed].sort_values("doubt", ascending=False, kind="stable")
    rows = pd.concat([doubtful, known.join(table.drop(columns=known.columns))]) if len(known) else doubtful
    return worklists.for_review(rows, study.examples.everything, study.examples.pool)


def _if_plateaus_are_noise(study: Study, probabilities: np.ndarray) -> np.ndarray:
    """Returns `[N, C]` posteriors of single labels under the likeliest rates. They rank the labels, and change none."""
    likeliest = plateaus.matrix(np.maximum(study.plateaus.rate, _LEAST_RATE))
    noisy = probabilities @ study.single_noise.transition
    # The model was trained on part of that noise. A floor keeps the order of the items whose class it then rules out.
    classes = np.maximum(noisy @ np.linalg.inv(likeliest), _LEAST_RATE * probabilities)
    joint = classes * (study.single_noise.shares @ likeliest.T)
    return joint / np.maximum(joint.sum(axis=1, keepdims=True), 1e-30)


def _hints(study: Study, matrix: np.ndarray, shares: np.ndarray) -> pd.DataFrame:
    """Returns the paper's verdicts, at the estimated noise and the median number of labels."""
    num_labels = round(float(np.median(np.bincount(study.labels.item, study.labels.weight))))
    if not 2 <= num_labels <= _HINT_LABELS or len(matrix) > _HINT_CLASSES or not _host.has_float64():
        return pd.DataFrame()
    rows, prior = (x.astype(np.float64) / x.sum(axis=-1, keepdims=True, dtype=np.float64) for x in (matrix, shares))
    problem = Question(0, (tuple(map(tuple, rows)),), tuple(prior), (num_labels,), len(study.fold_of))
    return verdicts(problem)[["rule", "loss", "K", "separate", "aggregate", "verdict", "vacuous"]]


def _verdict(study: Study, noise: crowd.Crowd, improved: Aggregate | None, low: float) -> tuple[str, tuple[str, ...]]:
    """Judges the model, whose score is at least `low`. Noisy labels are no reason, as training allows for them."""
    shares = (noise.shares if study.single else noise.posterior).mean(axis=0)
    if low <= estimate.baseline(study.options.measure, shares):
        finding = "The model is not clearly better than one that ignores the features."
        step = "check that features and labels belong together, and then label more items or find better features"
        return verdict.UNRELIABLE, (f"{finding} Next: {step}.", *noise.cautions)
    is_chance = improved is not None and not study.single and improved.verdict == verdict.UNRELIABLE
    reasons = improved.reasons if improved is not None and is_chance else noise.cautions
    return verdict.CHECK if reasons else verdict.SOUND, reasons


def _notices(study: Study, compare: bool, predictions: np.ndarray, low: float, noise: crowd.Crowd) -> list[str]:
    notices, shares = list(noise.cautions), (noise.shares if study.single else noise.posterior).mean(axis=0)
    if study.single and not compare:
        notices.append("Few or no items have a second label, so there is nothing to aggregate.")
    if diverged := int((predictions[:, len(study.grid.epochs) - 1 :: len(study.grid.epochs)] < 0).any(axis=2).sum()):
        notices.append(f"The weights of {diverged:,} of the candidates overflowed. Lower train.learning_rate.")
    if low <= (blind := estimate.baseline(study.options.measure, shares)):
        notices.append(f"The model is not clearly better than one that ignores the features, and scores {blind:.1%}.")
    return notices
