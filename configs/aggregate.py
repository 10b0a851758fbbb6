"""One label per item from your annotation file, and who labels well.

    labelsep aggregate --labels FILE

The file is a long, wide or vote-count table, or an export of Mechanical Turk, Toloka or Label Studio.
--gold FILE holds known answers fixed, and --prior FILE adds your own model's out-of-fold probabilities.
gold.kind is auto, sample (drawn at random, and learnt from) or corrections (held fixed, and no more).

Every question is read, unless labels.question picks some. aggregation.scale=ordinal declares ratings, and
aggregation.order=poor,fair,good their levels. aggregation.judges=a,b names the annotators that are models, and tests
whether they can stand in for a person. aggregation.target=opinions is for questions with no one true answer.

aggregation.method is auto, majority, one_coin, dawid_skene or contested. aggregation.related=a,b,c names annotators who
share their mistakes; repeat the flag for another group. labels.layout is long, wide or counts, and labels.repeats is
share or keep. labels.exclude lists annotators to leave out. An empty field is worked out from the file.
"""

from ml_collections import ConfigDict

from labelsep.config import defaults


def get_config() -> ConfigDict:
    return defaults("aggregate")
