"""More items, or more labels per item? Measures it on samples of your data.

    labelsep budget --labels FILE --features FILE

budget.num_labels lists the labels per item to compare, and budget.totals the numbers of labels to spend. Left empty,
they are worked out from the file. The other fields are those of fit.
"""

from ml_collections import ConfigDict

from labelsep.config import defaults


def get_config() -> ConfigDict:
    return defaults("budget")
