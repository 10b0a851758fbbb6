"""A user's labels after reading: the same, whatever the layout or the order of rows and columns was."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

# Of the review list: the column for the right answer, and the one that says why an item is there, with its values.
ANSWER, LISTED_AS = "correct_label", "listed_as"
DOUBTFUL, NEW_CLASS, OTHER_GOLD = "doubtful", "new", "gold"


class Arrivals(NamedTuple):
    """Says when labels came.

    Attributes:
        sizes: The number of answers in each batch, by its name and in order.
        first: By item and annotator, the position of the first batch that has them. It may cover only some items.
    """

    sizes: pd.Series
    first: pd.Series


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Annotations:
    """L weighted labels of N items, from A annotators, in C classes. `labelsep.read_annotations` makes them.

    The four arrays are sorted by item, annotator and label, and hold each such triple once. Every item and annotator
    has a label. Ids and classes are in natural order (`2` before `10`).

    Attributes:
        items: `[N]` the user's ids.
        annotators: `[A]` the user's ids. Empty if the labels are anonymous; `annotator` is then all 0.
        classes: `[C]` the user's class names, including any that only the gold answers have.
        item: `[L]` int32 positions in `items`.
        annotator: `[L]` int32 positions in `annotators`.
        label: `[L]` int32 positions in `classes`.
        weight: `[L]` float32 votes: 1, a share of an annotator's vote, or a count of equal answers.
        gold: `[N]` int32 known classes; -1 where there is none.
        source: The file's path, or `the DataFrame` or `the array`.
        layout: `long`, `wide`, `counts`, `by_annotator`, `array`, or a platform such as `mturk`.
        skipped: How many answers were not taken as labels, by reason.
        unlabelled_items: The ids that were left without a label.
        unlabelled_annotators: The same, for annotators.
        notices: What the reader decided or left out, a sentence each.
        question: The name of the question or of the choice, if the source has one for it.
    """

    items: pd.Index
    annotators: pd.Index
    classes: pd.Index
    item: np.ndarray
    annotator: np.ndarray
    label: np.ndarray
    weight: np.ndarray
    gold: np.ndarray
    source: str
    layout: str
    skipped: dict[str, int]
    unlabelled_items: pd.Index
    unlabelled_annotators: pd.Index
    notices: tuple[str, ...]
    question: str = ""
    _choice: str = ""  # If the classes say whether this choice was made.
    _choices: tuple[str, ...] = ()  # All the choices, of which that is one.
    _unread: frozenset[str] = frozenset()  # The source's other questions.
    _arrivals: Arrivals | None = None  # If the labels came in several batches.
    _reviewed: pd.Index | None = None  # The items whose gold answers a review list asked for.
    _has_other_columns: bool = False  # Whether the source may also hold the items' text.
    _shuffled_rows: int = 0  # Of a frame whose ids are row numbers that a shuffle or a split left behind.

    @property
    def anonymous(self) -> bool:
        """Whether it is unknown who gave which label."""
        return self.annotators.empty

    @property
    def num_labels(self) -> int:
        """The number of votes, after repeats are merged."""
        return round(self.weight.sum(dtype=np.float64))

    @property
    def _title(self) -> str:
        """The question's name, with that of any choice."""
        is_whole = self.question.rpartition(": ")[2] == self._choice or self.question == self._choice
        return self.question if is_whole or not self._choice else f"{self.question}: {self._choice}"

    def _without_review(self) -> "Annotations":
        """Returns the labels with only the gold that may be a random sample. A review list picks the hardest items."""
        if self._reviewed is None:
            return self
        gold = np.where(self.items.isin(self._reviewed), -1, self.gold).astype(np.int32)
        return dataclasses.replace(self, gold=gold, _reviewed=None)

    def to_frame(self) -> pd.DataFrame:
        """A row per label: `item`, `annotator` (unless anonymous), `label` and `weight`."""
        who = {} if self.anonymous else {"annotator": self.annotators[self.annotator]}
        return pd.DataFrame(
            {"item": self.items[self.item], **who, "label": self.classes[self.label], "weight": self.weight}
        )

    def __repr__(self) -> str:
        who = "anonymous" if self.anonymous else f"{len(self.annotators):,} annotators"
        sizes = f"{self.num_labels:,} labels, {len(self.items):,} items, {who}, {len(self.classes):,} classes"
        return "\n".join([f"Annotations({sizes})", *self.notices])


class Questions(Mapping[str, Annotations]):
    """Holds the `Annotations` of several questions by name, in the order in which the source first has them.

    Attributes:
        notices: What the reader decided or left out of the source as a whole.
    """

    def __init__(self, by_name: Mapping[str, Annotations], notices: tuple[str, ...] = ()) -> None:
        self._by_name, self.notices = dict(by_name), notices

    def __getitem__(self, question: str) -> Annotations:
        return self._by_name[question]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    @property
    def source(self) -> str:
        """The file's path, or `the DataFrame`."""
        return next(iter(self.values())).source

    def to_frame(self) -> pd.DataFrame:
        """A row per label: `question`, `item`, `annotator` (unless anonymous), `label` and `weight`."""
        frames = pd.concat({name: own.to_frame() for name, own in self.items()}, names=["question"])
        return frames.reset_index("question").reset_index(drop=True)

    def __repr__(self) -> str:
        lines = [f"  {name!r}: {repr(own).splitlines()[0]}" for name, own in self.items()]
        return "\n".join([f"Questions({len(self):,})", *lines, *self.notices])
