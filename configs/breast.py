"""Wei's grid on Breast Cancer Wisconsin: 2 classes, 569 items, no download.

    labelsep breast

Random halves for training and testing. The paper's Table 1 has the same cells at noise rates 0.2 and 0.4.
"""

from ml_collections import ConfigDict

from labelsep.config import defaults


def get_config() -> ConfigDict:
    config = defaults("sweep")
    config.dataset = "breast"
    config.noise.rates = (0.1, 0.2, 0.3, 0.4)
    return config
