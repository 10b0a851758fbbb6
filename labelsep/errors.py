"""Telling users about their mistakes."""

import difflib
from collections.abc import Iterable

BUSY_STATUSES = (408, 429, *range(500, 600))  # The HTTP answers after which another attempt may succeed.


class InputError(ValueError):
    """Bad input. The message names the file or field and the remedy; the command line shows it without a traceback."""


def suggest(typed: str, names: Iterable[str]) -> str:
    """A sentence that offers the closest name, with a leading space; empty if none is close."""
    return "".join(f" Did you mean {name!r}?" for name in difflib.get_close_matches(typed.lower(), list(names), n=1))


class Stopped(KeyboardInterrupt):
    """A training that ended early, in good order, because the process got a `signal`."""

    def __init__(self, signal: int, message: str) -> None:
        super().__init__(message)
        self.signal = signal
