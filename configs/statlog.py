"""Wei's grid on StatLog Landsat: 6 classes, 6,435 items.

    labelsep statlog

The published split, 4,435 to 2,000. At noise rate 0.8 the transition matrix is close to singular.
"""

from ml_collections import ConfigDict

from labelsep.config import defaults


def get_config() -> ConfigDict:
    config = defaults("sweep")
    config.dataset = "statlog"
    config.noise.rates = (0.2, 0.4, 0.6, 0.8)
    return config
