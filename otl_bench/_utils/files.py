"""Atomic writes and file locks, so that neither a crash nor a concurrent command leaves a partial file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

_SILENT_WAIT_SECONDS = 0.5


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block raises nothing. Hold the directory's lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.part")
    try:
        yield temporary_path
        temporary_path.replace(path)
    except OSError as error:
        # Setting the filename of an error without an errno would replace its message.
        if error.errno is not None and error.filename is None:
            error.filename = str(path)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


@contextmanager
def acquire_lock(path: Path) -> Iterator[None]:
    """Hold an exclusive lock, which the operating system releases if the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(timeout=_SILENT_WAIT_SECONDS)
    except Timeout:
        logging.getLogger("otl_bench").warning("Waiting for another otl-bench command that is using %s", path.parent)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
