"""Compile loops with numba: on first use, without the GIL, and with a disk cache where one is writable."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.sigutils import normalize_signature

from otl_bench._utils.cache import setup_event_counter
from otl_bench._utils.declarations import PACKAGE_DIRECTORY
from otl_bench._utils.hashing import compute_digest

_CACHE_ROOT = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("otl-bench"))
# The wrappers that C and Python callers need take longer to compile than a short function does.
_KERNEL_OPTIONS: Any = {"error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": False}
INLINE_OPTIONS: Any = _KERNEL_OPTIONS | {"no_cpython_wrapper": True, "forceinline": True, "_nrt": False}
_VECTORIZED_OPTIONS: Any = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}}


class _CompilerLockListener(event.Listener):
    """numba acquires its compiler lock both to compile a function and to load one from the cache."""

    def on_start(self, _: event.Event) -> None:
        setup_event_counter.start()

    def on_end(self, _: event.Event) -> None:
        setup_event_counter.stop()


class _CompilationListener(event.Listener):
    has_logged = False

    def on_end(self, _: event.Event) -> None:
        pass

    def on_start(self, _: event.Event) -> None:
        if not self.has_logged:
            self.has_logged = True
            logging.getLogger("otl_bench").info("Compiling the numerical kernels; later runs load them from a cache")


event.register("numba:compiler_lock", _CompilerLockListener())
event.register("numba:compile", _CompilationListener())


class _RecoveringCache(FunctionCache):
    """Treats a corrupt index or data file as a cache miss, and ignores a failed write."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            result = super().load_overload(signature, target_context)
        except Exception:  # a truncated pickle can raise almost any exception type
            with suppress(OSError):
                self.flush()
            return None
        # Processes that compile different signatures at the same time can choose the same data file.
        if result is None or tuple(result.signature.args) != tuple(normalize_signature(signature)[0]):
            return None
        return result

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # a write also reads the index, which stays corrupt in a read-only directory
            super().save_overload(signature, result)


@cache
def _get_cache_directory() -> Path:
    """numba detects changes only in a function's own file, so the name covers every module that it may import."""
    paths = [
        path for name in ("_numeric", "adaptation", "learners") for path in (PACKAGE_DIRECTORY / name).rglob("*.py")
    ]
    sources = map(Path.read_bytes, sorted([*paths, PACKAGE_DIRECTORY / "limits.py"]))
    return _CACHE_ROOT / f"compiled-{compute_digest(*sources)}"


def _create_cached_dispatcher(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    dispatcher: Any = numba.njit(function, nogil=True, **options)
    config: Any = numba.config
    user_settings = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
    config.CACHE_DIR = str(_get_cache_directory())
    config.CACHE_LOCATOR_CLASSES = "UserProvidedCacheLocator"  # the fallback directories have no digest in their names
    try:
        with suppress(RuntimeError):  # the directory is not writable, so each process compiles
            dispatcher._cache = _RecoveringCache(function)
    finally:
        config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = user_settings
    return dispatcher


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls."""
    return _create_cached_dispatcher(function, _KERNEL_OPTIONS)


def compile_allocation_free(function: Callable[..., Any]) -> Any:
    """As `compile_kernel`, for a function that allocates no array. Passing it arrays takes less than half the time."""
    return _create_cached_dispatcher(function, _KERNEL_OPTIONS | {"_nrt": False})


def compile_vectorized(function: Callable[..., Any]) -> Any:
    """As `compile_kernel`, but sums may be reordered for vectorisation, so their last bits depend on the CPU."""
    return _create_cached_dispatcher(function, _KERNEL_OPTIONS | _VECTORIZED_OPTIONS)


def compile_vectorized_inline(function: Callable[..., Any]) -> Any:
    """As `compile_inline`, with the reordering of `compile_vectorized`."""
    return numba.extending.register_jitable(**INLINE_OPTIONS | _VECTORIZED_OPTIONS)(function)


def compile_inline(function: Callable[..., Any]) -> Any:
    """Compile a helper that only compiled code calls. It has no reference counting, so it must allocate no array."""
    return numba.extending.register_jitable(**INLINE_OPTIONS)(function)
