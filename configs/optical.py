"""Wei's grid on Optical Digits: 10 classes, 5,620 items.

    labelsep optical

The published split, 3,823 to 1,797. The paper shows this grid in its Figure 4.
"""

from ml_collections import ConfigDict

from labelsep.config import defaults


def get_config() -> ConfigDict:
    config = defaults("sweep")
    config.dataset = "optical"
    config.noise.rates = (0.2, 0.4, 0.6, 0.8)
    return config
