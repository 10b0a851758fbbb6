"""What a saved model records of its text encoder. Reading that needs neither JAX nor Flax."""

from typing import NamedTuple


class Identity(NamedTuple):
    """Holds all that decides a text's vector. A saved model records it.

    Attributes:
        name: The name on the hub, or the folder's absolute path.
        revision: The commit on the hub; empty for a folder.
        sha256: The digest of the settings, the tokenizer and the weights.
        prefix: What is put before each text.
        pooling: `mean` for the mean of the tokens' states, or `cls` for the first token's.
        max_tokens: The length at which a text is cut off.
    """

    name: str
    revision: str
    sha256: str
    prefix: str
    pooling: str
    max_tokens: int
