"""Aggregate, or not? Compares treatments and losses on your data, and trains the winner.

    labelsep advise --labels FILE --features FILE

The features are a table with a column of ids, or an .npz or .npy file. Columns of text are encoded, and --features
can be left out if the labels' file has the items' text. With --gold FILE, the candidates are scored on those items.
A few thousand items take a minute or two on two cores.

validation.measure is accuracy, balanced_accuracy or macro_f1. validation.groups names a column of the features whose
items stay in one fold. model.name is auto, linear or mlp. train.l2 and train.epochs are tuned unless you set them.
"""

from ml_collections import ConfigDict

from labelsep.config import defaults


def get_config() -> ConfigDict:
    return defaults("advise")
