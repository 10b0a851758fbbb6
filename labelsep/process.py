"""Sets up the command line's own process: its devices, memory, compiled programs, error output and cluster.

These changes last until the process ends, so nothing that is imported as a library makes them.
"""

import contextlib
import ctypes
import gc
import io
import os
import platform
import re
import signal
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

from labelsep.errors import InputError
from labelsep.training import silence

_RESNET_DEVICES = 8  # Each holds a copy of the weights and the images. More cores still help, as threads.


def prepare() -> Callable[[], None]:
    """Tunes the process for a command. Each CPU core gets a JAX device, unless the user has chosen a number.

    It must come before JAX is imported. So must the function that it returns, which suits the process to a ResNet.
    """
    cores = (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1
    chosen = "JAX_NUM_CPU_DEVICES" in os.environ or "host_platform_device_count" in os.environ.get("XLA_FLAGS", "")

    def use_devices(number: int) -> None:
        if not chosen:
            os.environ["JAX_NUM_CPU_DEVICES"] = str(number)

    def before_resnet() -> None:
        use_devices(min(cores, _RESNET_DEVICES))
        _keep_freed_memory()

    use_devices(cores)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows code page lacks most of the characters in users' names.
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ["MPLBACKEND"] = "agg"  # A notebook hands down its own, which this environment may lack.
    _keep_compiled_programs()
    silence.ignore_abandoned_work()
    # Imports, tracing and plotting make millions of long-lived objects. Scanning them less often, and not at all on
    # the way out, saves nearly a second on the imports alone.
    gc.set_threshold(1_000_000)
    return before_resnet


def keep_to_cpu() -> None:
    """Keeps JAX from opening a GPU or a TPU, whose memory a command that computes on the CPU would hold for nothing."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    if "jax" in sys.modules:  # A user's config file has imported it, and it reads the variable only then.
        sys.modules["jax"].config.update("jax_platforms", "cpu")


def finish() -> None:
    """Readies the process to exit with its own status, and without a last scan of its objects."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python waits for abandoned threads, which Ctrl-C may cut short.
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would fail to write the rest once more.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()


def join(coordinator: str, num_processes: int | None, process_id: int | None) -> None:
    """Joins the other processes of a run on many hosts, if the fields under `cluster` name any."""
    if not coordinator and num_processes is None and process_id is None:
        return
    has_place = num_processes is not None and process_id is not None and 0 <= process_id < num_processes
    if coordinator != "auto" and not (has_place and re.fullmatch(r"\S+:\d+", coordinator)):
        raise InputError(
            "cluster.coordinator must be auto, or else HOST:PORT of process 0, together with cluster.num_processes and "
            "a cluster.process_id from 0 to one less than that."
        )
    from labelsep.training import cluster  # JAX is slow to import.

    cluster.join(coordinator, num_processes, process_id)


def _keep_freed_memory() -> None:
    """Has glibc reuse large blocks. A ResNet's step on a CPU otherwise spends a sixth of its time on page faults."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8  # From malloc.h.
        for option, value in ((trim_threshold, 2**31 - 1), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def _keep_compiled_programs() -> None:
    """Has JAX reuse programs between runs on input of the same shape, unless the user has chosen a cache."""
    if os.environ.get("JAX_COMPILATION_CACHE_DIR") == "":  # XLA would still keep a GPU's tuning, in the current folder.
        os.environ.setdefault("JAX_ENABLE_COMPILATION_CACHE", "false")
    folder = platformdirs.user_cache_path("labelsep") / "compiled"
    with contextlib.suppress(OSError):
        if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
                os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(100 * 2**20))
                os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.2")
                _empty_on_failure(folder)


def _empty_on_failure(cache: Path) -> None:
    """Empties the cache in place of a warning. JAX never replaces a program that a full disk or a signal cut off."""
    show = warnings.showwarning

    def show_others(message: Warning | str, *details: Any, **named: Any) -> None:
        if re.match("Error (reading|writing) persistent compilation cache entry", str(message)):
            for file in cache.glob("*-*"):  # The programs and their times of use, but not the lock.
                with contextlib.suppress(OSError):
                    file.unlink()
        else:
            show(message, *details, **named)

    warnings.showwarning = show_others
