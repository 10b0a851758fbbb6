"""Taking in what users pass to the pure core."""

import jax
import jax.numpy as jnp


def floats(*values: jax.Array) -> list[jax.Array]:
    """Arrays of at least float32, from nested lists, integers, booleans or half precision.

    bfloat16 cannot sum a row of probabilities, and unsigned targets would wrap when negated.
    """
    arrays = [jnp.asarray(value) for value in values]
    return [x if x.dtype in (jnp.float32, jnp.float64) else x.astype(jnp.float32) for x in arrays]
