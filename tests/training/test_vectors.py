import jax
import numpy as np
from numpy.testing import assert_allclose

from labelsep.models import vectors
from labelsep.training.sparse_rows import map_rows


def test_a_networks_gradient_is_that_of_its_plain_formula():
    rng, module = np.random.default_rng(0), vectors.build("mlp", 6, 3)
    params = {name: rng.standard_normal(x.shape, np.float32) for name, x in vectors.shapes(module, 4).items()}
    features, weights = rng.standard_normal((2, 5, 4), np.float32)

    def plain(own, x):
        return jax.nn.relu(x @ own["kernel_0"].T + own["bias_0"]) @ own["kernel_1"].T + own["bias_1"]

    def gradient(logits):
        return jax.jit(jax.grad(lambda *x: (logits(*x) * weights[:, :3]).sum(), (0, 1)))(params, features)

    found = gradient(lambda own, x: module.apply({"params": own}, x))
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-5), found, gradient(plain))


def test_rows_that_are_classified_in_batches_keep_their_order():
    rows = np.arange(3 * 1001, dtype=np.float32).reshape(-1, 3)
    assert_allclose(jax.jit(lambda x: map_rows(lambda batch: batch[:, 1:] + 1, x))(rows), rows[:, 1:] + 1)
