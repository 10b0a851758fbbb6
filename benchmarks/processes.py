"""Timing a contestant in a process of its own."""

import compileall
import functools
import os
import subprocess
import sys
import time

import labelsep


@functools.cache
def _compile_package() -> None:
    """Gives a checkout the bytecode that pip makes for every installed package, the peers among them."""
    compileall.compile_dir(labelsep.__path__[0], quiet=1)


def run_process(arguments: list[str], cache: str = "") -> tuple[str, float, float]:
    """Runs Python, and returns its output, its wall-clock seconds and its peak resident megabytes.

    JAX compiles everything anew, unless `cache` names a folder for its programs.
    """
    _compile_package()
    env = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True, env=env) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(arguments)}")
    return output, time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
