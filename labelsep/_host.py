"""Running work on the host's CPU, whichever device JAX would choose.

A TPU lacks float64, and a GPU waits for the host at each turn of a loop whose length depends on the data.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax


@contextlib.contextmanager
def on_cpu(*, float64: bool = False) -> Iterator[None]:
    """Has a block or a decorated function compute on this process's first CPU device, in float64 if that is asked for.

    If `JAX_PLATFORMS` leaves out the CPU, the work stays on the default device.
    """
    with contextlib.ExitStack() as stack:
        if (device := _cpu()) is not None:
            stack.enter_context(jax.default_device(device))
        if float64:
            stack.enter_context(jax.enable_x64(True))
        yield


def side_by_side(function: Callable[[Any], Any], values: Iterable[Any]) -> list[Any]:
    """Maps a function that keeps one core busy, such as EM, over two values at a time. Ctrl-C waits for neither."""
    config: Any = jax.config
    x64, ranks, types = config.jax_enable_x64, config.jax_numpy_rank_promotion, config.jax_numpy_dtype_promotion

    def call(value: Any) -> Any:  # JAX keeps what a `with` block sets to the caller's thread.
        with jax.enable_x64(x64), jax.numpy_rank_promotion(ranks), jax.numpy_dtype_promotion(types):
            return function(value)

    threads = ThreadPoolExecutor(2)
    try:
        return list(threads.map(call, values))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def has_float64() -> bool:
    """Returns whether `on_cpu` can compute in float64, which it cannot if JAX has nothing but TPUs."""
    return _cpu() is not None or jax.default_backend() != "tpu"


def _cpu() -> Any:
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return None
