"""Liu & Wang's Table B3, fairness when groups differ in noise; :adult, :compas or :fairface picks the data.

    labelsep balance_fair:adult
    labelsep balance_fair:compas --config.fairness.slack=0.02

Each pair in noise.rates is the two groups' rates. The slack is below the effects that the paper reports, and there are
enough rows and seeds to see those. Adult takes a quarter of an hour or more, and COMPAS minutes.
"""

from ml_collections import ConfigDict

from labelsep.config import defaults


def get_config(dataset: str = "adult") -> ConfigDict:
    config = defaults("balance_table")
    config.table, config.dataset = "fair", dataset
    config.balance.variant = "unanimity"
    config.noise.rates = ((0.1, 0.3), (0.2, 0.3), (0.2, 0.4), (0.3, 0.4))
    config.fairness.slack = 0.01
    name = dataset.strip().lower()
    if name == "adult":
        config.data.resampling, config.train.epochs, config.num_seeds = "all", 5, 12
    elif name == "compas":
        config.num_seeds = 20
    elif name == "fairface":
        config.noise.rates = ((0.0, 0.1), (0.0, 0.2), (0.1, 0.3), (0.2, 0.3), (0.2, 0.4))
    return config
