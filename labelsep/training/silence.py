"""Keeps Orbax from printing tracebacks beside the one error that it raises."""

import contextlib
import functools
import logging
import re
import sys
import threading
import weakref
from collections.abc import Iterator

# TensorStore raises a ValueError that starts with a status.
_STATUS = re.compile(
    "(ABORTED|ALREADY_EXISTS|CANCELLED|DATA_LOSS|DEADLINE_EXCEEDED|FAILED_PRECONDITION|INTERNAL|INVALID_ARGUMENT"
    "|NOT_FOUND|OUT_OF_RANGE|PERMISSION_DENIED|RESOURCE_EXHAUSTED|UNAVAILABLE|UNKNOWN): "
)
_left_running = weakref.WeakSet[threading.Thread]()


@contextlib.contextmanager
def orbax() -> Iterator[None]:
    """Drops Orbax's log, which has several tracebacks for each error."""
    _ignore_abandoned_work()
    logger, nothing = logging.getLogger("absl"), logging.Filter("no logger has this name")
    earlier = set(threading.enumerate())
    logger.addFilter(nothing)
    try:
        yield
    finally:
        _left_running.update(set(threading.enumerate()) - earlier)
        logger.removeFilter(nothing)


@functools.cache
def _ignore_abandoned_work() -> None:
    """Orbax raises at the first failure, and leaves its other threads and TensorStore's to fail later, and loudly.

    It offers no way to wait for them. So these filters stay, and are narrow enough to pass the caller's own errors.
    """
    report = sys.unraisablehook

    def report_others(event: "sys.UnraisableHookArgs") -> None:
        is_from_c = event.object is None and event.err_msg is None
        if not (is_from_c and str(event.exc_value) == "Event loop is closed"):
            report(event)

    def is_other_error(record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        return not (type(error) is ValueError and _STATUS.match(str(error)))

    def is_other_thread(record: logging.LogRecord) -> bool:
        return not ("orbax" in record.pathname and threading.current_thread() in _left_running)

    sys.unraisablehook = report_others
    logging.getLogger("asyncio").addFilter(is_other_error)
    logging.getLogger("absl").addFilter(is_other_thread)
