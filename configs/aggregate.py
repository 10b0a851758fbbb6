"""One label per item from your annotation file, and who labels well.

    labelsep aggregate --labels FILE

The file is a long, wide or vote-count table, or an export of Mechanical Turk, Toloka or Label Studio.
"""

from ml_collections import ConfigDict

from labelsep.config import defaults


def get_config() -> ConfigDict:
    return defaults("aggregate")
