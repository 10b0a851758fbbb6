"""Wei's bounds and verdicts for any N, K and T, with Figures 1-3 and Table 2.

    labelsep theory

Set num_items, noise.num_labels, and either noise.rates with num_classes or noise.transition. Nothing is trained.
"""

from ml_collections import ConfigDict

from labelsep.config import defaults


def get_config() -> ConfigDict:
    return defaults("theory")
