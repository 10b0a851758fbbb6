"""Keeps Orbax from printing tracebacks beside the one error that it raises."""

import contextlib
import functools
import logging
import re
import sys
from collections.abc import Iterator

_TENSORSTORE_ERROR = re.compile(r"[A-Z_]{7,}: ")  # A status such as NOT_FOUND or RESOURCE_EXHAUSTED.


@contextlib.contextmanager
def orbax() -> Iterator[None]:
    """Drops Orbax's log, which has several tracebacks for each error."""
    _ignore_abandoned_arrays()
    logger, nothing = logging.getLogger("absl"), logging.Filter("no logger has this name")
    logger.addFilter(nothing)
    try:
        yield
    finally:
        logger.removeFilter(nothing)


@functools.cache
def _ignore_abandoned_arrays() -> None:
    """When one array fails, Orbax closes its event loop on the others, and each then prints a traceback.

    They end in TensorStore's threads, and cannot be waited for. So these two filters stay, and are narrow.
    """
    report = sys.unraisablehook

    def report_others(event: "sys.UnraisableHookArgs") -> None:
        is_from_c = event.object is None and event.err_msg is None
        if not (is_from_c and str(event.exc_value) == "Event loop is closed"):
            report(event)

    def is_other(record: logging.LogRecord) -> bool:
        return not (record.exc_info and _TENSORSTORE_ERROR.match(str(record.exc_info[1])))

    sys.unraisablehook = report_others
    logging.getLogger("asyncio").addFilter(is_other)
