"""Classifiers of feature vectors."""

import functools
import math

import flax.linen as nn
import jax

from labelsep.models.network import Network


class MLP(nn.Module):
    """A ReLU network from `[N, D]` features to `[N, C]` logits; linear when it has no hidden layers.

    Activations are kept as `[features, N]`. Vmapped over models that share a batch, the first layer is then a single
    matrix product, and the softmax over a few classes runs along whole vectors of items.

    The output layer starts at zero, unless `random_output`. A random one starts the model on an arbitrary rule, which
    the weak gradients of very noisy labels take most of a short training to undo.
    """

    hidden: tuple[int, ...]
    num_classes: int
    random_output: bool = False

    @nn.compact
    def __call__(self, features: jax.Array) -> jax.Array:
        """Returns the logits."""
        drawn = nn.initializers.lecun_normal(in_axis=1, out_axis=0)
        x = features.reshape(features.shape[0], math.prod(features.shape[1:])).T
        for index, width in enumerate((*self.hidden, self.num_classes)):
            kernel_init = drawn if self.random_output or index < len(self.hidden) else nn.initializers.zeros
            kernel = self.param(f"kernel_{index}", kernel_init, (width, x.shape[0]))
            bias = self.param(f"bias_{index}", nn.initializers.zeros, (width,))
            x = (_product(kernel, nn.relu(x)) if index else kernel @ x) + bias[:, None]
        return x.T


@jax.custom_vjp
def _product(kernel: jax.Array, x: jax.Array) -> jax.Array:
    """Returns `kernel @ x`. Its gradient, in reverse mode alone, transposes the kernel first, which suits a CPU."""
    return kernel @ x


_product.defvjp(
    lambda kernel, x: (kernel @ x, (kernel, x)),
    lambda kept, slope: (slope @ kept[1].T, jax.lax.optimization_barrier(kept[0].T) @ slope),
)


def build(name: str, hidden: int, num_classes: int, random_output: bool = False) -> MLP:
    """Returns the module called `linear` or `mlp`."""
    return MLP({"linear": (), "mlp": (hidden,)}[name], num_classes, random_output)


def network(name: str, hidden: int, num_classes: int, random_output: bool = False) -> Network:
    """Returns that module, ready to train."""
    module = build(name, hidden, num_classes, random_output)
    return Network(module, module)


@functools.cache
def shapes(module: MLP, num_features: int) -> dict[str, jax.ShapeDtypeStruct]:
    """The shapes of a model's weights."""
    example = jax.ShapeDtypeStruct((1, num_features), "float32")
    return jax.eval_shape(lambda x: module.init(jax.random.key(0), x), example)["params"]
