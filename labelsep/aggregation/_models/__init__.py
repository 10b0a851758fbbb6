"""The models of an annotator, by name, from the simplest to the freest. A new one is a file here, and a line below."""

from labelsep.aggregation._models import contested, dawid_skene, one_coin, ordinal
from labelsep.aggregation._models.model import AnnotatorModel

MODELS: dict[str, AnnotatorModel] = {
    "one_coin": one_coin.MODEL,
    "dawid_skene": dawid_skene.MODEL,
    "contested": contested.MODEL,
    "ordinal": ordinal.MODEL,
}
