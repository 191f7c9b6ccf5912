"""Print progress, and turn the errors that a user can correct into one message each, without a traceback."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import click

from otl_bench.errors import InputError


class ErrorCollector:
    """Lets a command continue after an error in one of its arguments, and fail at the end."""

    def __init__(self) -> None:
        self._messages: list[str] = []

    @contextmanager
    def capture_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._messages.append(str(error))
        except BrokenPipeError:
            raise  # click exits silently
        except OSError as error:
            has_details = error.filename and error.strerror
            self._messages.append(f"{error.filename}: {error.strerror}" if has_details else str(error))
        except MemoryError as error:
            self._messages.append(f"out of memory ({error}); finished runs are stored, and a lower --jobs needs less")

    def raise_errors(self) -> None:
        if self._messages:
            raise click.ClickException("\nError: ".join(dict.fromkeys(self._messages)))


@contextmanager
def report_errors() -> Iterator[None]:
    """For a command that stops at its first error."""
    errors = ErrorCollector()
    with errors.capture_errors():
        yield
    errors.raise_errors()


def show_log_messages() -> None:
    """Print the package's progress messages to stderr until the command ends."""
    logger = logging.getLogger("otl_bench")
    handler = logging.StreamHandler()
    context = click.get_current_context()
    context.call_on_close(partial(logger.removeHandler, handler))
    context.call_on_close(partial(logger.setLevel, logger.level))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
