"""BERT (Devlin et al., 2019) and its relatives, for features only: it has no head and no dropout.

A row of tokens may hold several texts, which do not attend to each other. So little work goes to padding, and a few
shapes of batch serve texts of every length.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp


class _Block(nn.Module):
    """Applies attention and an MLP to `[rows * L, width]` tokens, each followed by a residual and a layer norm."""

    num_heads: int
    mlp_width: int
    epsilon: float

    @nn.compact
    def __call__(self, x: jax.Array, visible: jax.Array) -> jax.Array:
        (num_rows, length, _), width = visible.shape, x.shape[1]

        def heads(name: str) -> jax.Array:
            return nn.Dense(width, name=name)(x).reshape(num_rows, length, self.num_heads, -1).swapaxes(1, 2)

        scores = heads("query") @ heads("key").swapaxes(2, 3) / (width // self.num_heads) ** 0.5
        attended = jax.nn.softmax(jnp.where(visible[:, None], scores, -jnp.inf)) @ heads("value")
        x = x + nn.Dense(width, name="merge")(attended.swapaxes(1, 2).reshape(x.shape))
        x = nn.LayerNorm(self.epsilon, use_fast_variance=False, name="attention_norm")(x)
        y = nn.Dense(self.mlp_width, name="expand")(x)
        # The exact GELU. JAX's own goes through erfc, which is slower on a CPU.
        x = x + nn.Dense(width, name="contract")(y * (1 + jax.lax.erf(y * 0.5**0.5)) / 2)
        return nn.LayerNorm(self.epsilon, use_fast_variance=False, name="mlp_norm")(x)


class Bert(nn.Module):
    """Maps rows of tokens to the last layer's state of each token.

    Attributes:
        num_types: The kinds of segment that the model has vectors for. Every token is of the first. DistilBERT has 0.
        first_position: The position of a text's first token. RoBERTa counts from past its padding token.
    """

    num_tokens: int
    num_positions: int
    width: int
    depth: int
    num_heads: int
    mlp_width: int
    epsilon: float
    num_types: int
    first_position: int = 0

    @nn.compact
    def __call__(self, tokens: jax.Array, places: jax.Array) -> jax.Array:
        """Returns `[rows, L, width]` states, given `[rows, L]` tokens and each one's place in its own text, from 0."""
        zeros = nn.initializers.zeros
        x = self.param("tokens", zeros, (self.num_tokens, self.width))[tokens]
        x = x + self.param("positions", zeros, (self.num_positions, self.width))[self.first_position + places]
        if self.num_types:
            x = x + self.param("types", zeros, (self.num_types, self.width))[0]
        x = nn.LayerNorm(self.epsilon, use_fast_variance=False, name="norm")(x.reshape(-1, self.width))
        text = jnp.cumsum(places == 0, axis=1)
        visible = text[:, :, None] == text[:, None]
        for layer in range(self.depth):
            x = _Block(self.num_heads, self.mlp_width, self.epsilon, name=f"block{layer}")(x, visible)
        return x.reshape(*tokens.shape, self.width)
