"""Liu & Wang's Table B2, NOISE+ on ten classes; :mnist or :cifar10 picks the data.

    labelsep balance_multiclass:mnist
    labelsep balance_multiclass:cifar10 --config.data.num_train=10000 --config.data.num_test=2000

MNIST trains an MLP on pixels. CIFAR-10 trains a linear model on ViT features, which need the extra `embed`, and are
kept for later runs.
"""

from ml_collections import ConfigDict

from labelsep.config import defaults


def get_config(dataset: str = "mnist") -> ConfigDict:
    config = defaults("balance_table")
    config.table, config.dataset = "multiclass", dataset
    config.noise.gaps = (0.1, 0.2, 0.3)
    config.peer.alphas = (0.0, 0.3, 0.6, 0.9)
    config.balance.max_chance = 0.9  # With ten classes, a flip at this chance leaves nothing of a label.
    config.train.update(epochs=10, learning_rate=1e-3)
    if dataset.strip().lower() == "mnist":
        config.model.name, config.train.l2 = "mlp", 1e-4
        # The peer term stops pushing a class that is already less likely than chance. With a tiny floor, the MLP spends
        # itself on ruling out the rarest wrong labels, and every alpha above 0 does harm.
        config.peer.floor = 0.1
    else:
        config.train.l2 = 0.03
    return config
