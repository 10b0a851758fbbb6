"""`read_annotations`."""

from collections.abc import Iterable
from typing import Any

from labelsep import _options
from labelsep.annotations import Annotations, Questions
from labelsep.inputs import labels
from labelsep.inputs.options import Reading


@_options.takes(Reading)
def read_annotations(source: Any, *, exclude: Iterable[Any] = (), **options: Any) -> Annotations | Questions:
    """Reads labels in any of the layouts in docs/input-files.md. Most inputs need no option.

    Args:
        source: A path, a folder, a pattern, a zip, a DataFrame, or a list of any of these; a dict or a list of dicts
            as JSON would hold them; or an `[N, K]` array with a column per annotator and -1 for no label. One label
            per item may also be a Series by id, or a flat array or list.
        exclude: Annotators to leave out.
        **options: See below.

    Returns:
        The labels; or if the source has several questions, a mapping from each one's name to its labels.

    Raises:
        InputError: If the input is unreadable, ambiguous or past a limit. The message names the cause and the remedy.
    """
    reading = _options.read(Reading, _options.by_field(options, Reading))
    return labels.without(labels.read_all(source, reading), _options.listed(exclude))
