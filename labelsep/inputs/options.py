"""The options that say where the user's files are, and how to read them."""

import dataclasses
import os
from typing import Any

from labelsep._options import anything, flag, option, part, text, texts

VIT = "google/vit-base-patch32-224-in21k"
E5 = "intfloat/e5-small-v2"
AUTO, TFIDF = "auto", "tfidf"


def _encoder(_: str, name: Any) -> str:
    """Accepts an encoder. The two words may be in any letter case, and `./tfidf` is a folder."""
    name = os.path.expanduser(str(name).strip()) or AUTO  # noqa: PTH111
    return key if (key := name.lower().replace("-", "")) in (AUTO, TFIDF) else name


@dataclasses.dataclass(frozen=True)
class Reading:
    """Says how to read the user's labels. An empty field is worked out from the input."""

    layout: str = option("labels.layout", "", text, "`long`, `wide`, `counts` or `by_annotator`, if that is ambiguous.")
    item: str = option("labels.item", "", text, "The column of item ids, or several with commas between them.")
    annotator: str = option("labels.annotator", "", text, "The column of annotators, if its name is unusual.")
    label: str = option("labels.label", "", text, "The column of labels, if its name is unusual.")
    question: str = option("labels.question", "", text, "The question to read, or a choice to read as yes or no.")
    sheet: str = option("labels.sheet", "", text, "Which sheet of a workbook to read.")
    ignore: tuple[str, ...] = option("labels.ignore", (), texts, "Columns that hold no labels.")
    repeats: str = option(
        "labels.repeats", "share", text, "Whether repeated answers `share` one vote, or `keep` one each."
    )
    levels: tuple[str, ...] = option(
        "labels.levels", (), texts, "What nested JSON's keys are, such as annotator, item."
    )
    lists: str = option("labels.lists", "", text, "What several values in a cell are: `votes`, `choices` or `classes`.")
    missing: tuple[str, ...] | None = option(
        "labels.missing", None, texts, "More values that mean no label. With (), every value is a class.", kind=tuple
    )
    encoding: str = option("labels.encoding", "", text, "That of a text file that is not UTF-8, such as `cp932`.")
    header: bool = option(
        "labels.header", True, flag, "False if the first row is data. Columns are then 1, 2 and so on."
    )


@dataclasses.dataclass(frozen=True)
class LabelFiles:
    """Names the user's files of labels, for a command."""

    path: Any = option("labels.path", "", anything, "A file, several, a folder, a pattern or a zip.", kind=object)
    reading: Reading = part(Reading)
    exclude: tuple[Any, ...] = option("labels.exclude", (), anything, "Annotators to leave out.")


@dataclasses.dataclass(frozen=True)
class GoldFile:
    """Names the file of known answers, for a command."""

    path: str = option("gold.path", "", anything, "A file of known answers.")
    item: str = option("gold.item", "", text, "Its column of item ids.")
    label: str = option("gold.label", "", text, "Its column of answers.")


@dataclasses.dataclass(frozen=True)
class FeatureFile:
    """Names the user's file of features, for a command."""

    path: str = option("features.path", "", anything, "A file with a row for each item.")


@dataclasses.dataclass(frozen=True)
class FeatureIds:
    """Says where the ids of the features' items are."""

    item: str = option("features.item", "", text, "The features' column of ids.")
    sheet: str = option("features.sheet", "", text, "The features' sheet in a workbook.")


@dataclasses.dataclass(frozen=True)
class ItemReading(FeatureIds):
    """Says which columns are text."""

    text: tuple[str, ...] | None = option(
        "features.text", None, texts, "The columns of text, which are found by default. () is none.", kind=tuple
    )


@dataclasses.dataclass(frozen=True)
class TextReading(ItemReading):
    """Says which columns are text, and what encodes them."""

    encoder: str = option("features.encoder", AUTO, _encoder, "For text: `auto`, `tfidf`, or a model's name or folder.")


@dataclasses.dataclass(frozen=True)
class FeatureReading(TextReading):
    """Says how to read features for training.

    Attributes:
        groups: A column for each config field that asks for one.
        images: Whether the features are images, which a ResNet needs.
    """

    ignore: tuple[str, ...] = option("features.ignore", (), texts, "Columns that are no features.")
    keep: tuple[str, ...] = option("features.keep", (), texts, "Columns that are features, though they look like ids.")
    groups: dict[str, str] = dataclasses.field(default_factory=dict)
    images: bool = False


def groupings(values: Any, *fields: str) -> dict[str, Any]:
    """Returns the values of those of these config fields that give groups."""
    given = {field: values[field] for field in fields if values.get(field) is not None}
    return {field: groups for field, groups in given.items() if not isinstance(groups, str) or groups}
