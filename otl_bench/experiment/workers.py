"""Background threads and processes that never outlive the command or delay its exit."""

import os
import queue
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any

_PARENT_POLL_SECONDS = 0.5
_SINGLE_THREADED = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class DaemonThread:
    """Executes calls in order. Unlike ThreadPoolExecutor, it lets Ctrl-C end the program during a long call."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        threading.Thread(target=self._execute_calls, daemon=True).start()

    def submit[T](self, function: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._calls.put(partial(_resolve_future, future, function))
        return future

    def stop(self) -> None:
        self._calls.put(None)

    def _execute_calls(self) -> None:
        while call := self._calls.get():
            call()
            del call  # it references the result


def chain_future[T](source: Any, get_result: Callable[[Any], T]) -> Future[T]:
    """Return a future of `get_result(source)`, which is called once `source`, a future of any library, is done."""
    future: Future[T] = Future()
    source.add_done_callback(lambda _: _resolve_future(future, partial(get_result, source)))
    return future


def start_process(initializer: Callable[[], object] | None = None, n_workers: int = 1) -> Executor:
    """Workers start on first use. Unlike multiprocessing, loky does not import the caller's main module in them."""
    from joblib.externals.loky import ProcessPoolExecutor

    arguments = (os.getpid(), initializer)
    return ProcessPoolExecutor(n_workers, initializer=_initialize_process, initargs=arguments, env=_SINGLE_THREADED)


def stop_process(process: Any) -> None:
    process.shutdown(kill_workers=True)


def count_cores() -> int:
    """Count the cores that this process may use, which a container may limit."""
    from joblib import cpu_count

    return cpu_count()


def _resolve_future[T](future: Future[T], function: Callable[[], T]) -> None:
    try:
        future.set_result(function())
    except BaseException as error:
        future.set_exception(error)


def _initialize_process(parent_id: int, initializer: Callable[[], object] | None) -> None:
    threading.Thread(target=_exit_with_parent, args=(parent_id,), daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C also reaches the parent, which stops its workers
    sys.dont_write_bytecode = True  # bytecode would hide an edit of a user's module within the same second
    _show_each_warning_once()
    if initializer:
        initializer()


def _show_each_warning_once() -> None:
    """A model may warn at every row. The filter "once" fails, as scikit-learn resets its state in every call."""
    show_warning = warnings.showwarning
    shown_locations = set()

    def show_new_warning(message: Any, category: type[Warning], filename: str, lineno: int, *streams: Any) -> None:
        if (filename, lineno) not in shown_locations:
            shown_locations.add((filename, lineno))
            show_warning(message, category, filename, lineno, *streams)

    warnings.showwarning = show_new_warning  # type: ignore[assignment]


def _exit_with_parent(parent_id: int) -> None:
    while os.getppid() == parent_id:
        time.sleep(_PARENT_POLL_SECONDS)
    os._exit(1)
