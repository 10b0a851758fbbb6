"""The baselines' losses against their papers' formulas, written out one label at a time."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from labelsep import crowd_losses, losses

pytestmark = pytest.mark.usefixtures("float64")

P = np.array([[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]])
VOTES = np.array([[0, 1, -1, -1], [2, -1, 0, -1]])  # The last annotator has no label.
LABELS = [(0, 0, 0), (0, 1, 1), (1, 0, 2), (1, 2, 0)]
RNG = np.random.default_rng(0)
WEIGHTS, FEATURES = RNG.normal(size=(4, 3, 3)), RNG.normal(size=(2, 5))


def summed(answer):
    """Minus the log-probability of each item's labels, where `answer(item, annotator)` is a distribution."""
    return np.bincount([item for item, _, _ in LABELS], [-np.log(answer(n, a)[label]) for n, a, label in LABELS])


def test_smoothing_and_symmetric_cross_entropy_reference_values():
    logits, shares = np.log(P[0]), np.array([2, 1, 0]) / 3
    # 0.9 of the plain loss, 0.863422, and 0.1 of that against uniform targets, 1.168853.
    assert losses.label_smoothing(logits, shares) == pytest.approx(0.893965412777, abs=1e-9)
    # The reverse is 4 * 0.5 for each of the two labels 0, and 4 * 0.7 for the label 1.
    assert losses.symmetric_cross_entropy(logits, shares) == pytest.approx(0.086342238848 + 6.8 / 3, abs=1e-9)
    assert losses.label_smoothing(logits, np.zeros(3)) == losses.symmetric_cross_entropy(logits, np.zeros(3)) == 0


def test_peers_drawn_from_the_marginal_average_to_the_reference_value():
    logits, shares = np.tile(np.log(P[0]), (200_000, 1)), np.tile(np.array([2, 1, 0]) / 3, (200_000, 1))
    drawn = losses.sampled_peer(jax.random.key(0), logits, shares, floor=0, marginal=np.array([0.5, 0.25, 0.25]))
    assert drawn.mean() == pytest.approx(-0.1865038809880396, abs=0.004)
    assert drawn.std() > 0.3


def test_crowd_layer_reference_values():
    expected = summed(lambda n, a: softmax(P[n] @ WEIGHTS[a]))
    assert_allclose(crowd_losses.crowd_layer(np.log(P), VOTES, WEIGHTS), expected)


@pytest.mark.slow
def test_crowd_layer_matches_crowd_kit():
    torch, learning = pytest.importorskip("torch"), pytest.importorskip("crowdkit.learning")
    layer, (items, annotators, labels) = learning.CrowdLayer(3, 4), torch.tensor(LABELS).T
    layer.weight.data = torch.tensor(WEIGHTS.swapaxes(1, 2))
    theirs = torch.nn.functional.cross_entropy(layer(torch.tensor(P)[items], annotators), labels, reduction="sum")
    assert crowd_losses.crowd_layer(np.log(P), VOTES, WEIGHTS).sum() == pytest.approx(theirs.item())


def test_trace_reference_values():
    confusions = np.log1p(np.exp(WEIGHTS))
    confusions /= confusions.sum(axis=2, keepdims=True)
    expected = summed(lambda n, a: P[n] @ confusions[a]) + 0.3 * np.mean([np.trace(own) for own in confusions[:3]])
    assert_allclose(crowd_losses.trace_regularized(np.log(P), VOTES, WEIGHTS, 0.3), expected)


def test_conal_reference_values():
    start = crowd_losses.conal_start(jax.random.key(0), 4, 3, 5)
    own = jax.device_get(start)._replace(common=WEIGHTS.mean(axis=0), individual=WEIGHTS)

    def answer(n, a):
        item, annotator = FEATURES[n] @ own.projection + own.offset, own.annotators[a]
        shared = expit(item @ annotator / np.linalg.norm(item) / np.linalg.norm(annotator))
        return softmax(shared * P[n] @ own.common + (1 - shared) * P[n] @ WEIGHTS[a])

    expected = summed(answer) - 0.3 * sum(np.linalg.norm(x - own.common) for x in WEIGHTS[:3])
    assert_allclose(crowd_losses.conal(np.log(P), VOTES, FEATURES, own, 0.3), expected)
    # At the start every own layer equals the shared one, where a plain norm has no gradient.
    gradient = jax.grad(lambda x: crowd_losses.conal(np.log(P), VOTES, FEATURES, x).sum())(start)
    assert all(np.isfinite(part).all() for part in gradient)
