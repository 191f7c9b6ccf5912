"""The errors that reach users as one message, without a traceback."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

type KeyPath = tuple[str | int, ...]


class InputError(ValueError):
    """Invalid user input. The message names the file, the line or column, and the cause."""


class ArgumentError(InputError):
    """An argument that does not fit the data. `key_path` is the argument's name, then keys or indices inside it."""

    def __init__(self, key_path: KeyPath, message: str) -> None:
        super().__init__(key_path, message)
        self.key_path = key_path
        self.message = message

    def __str__(self) -> str:
        return f"{self.key_path[0]}: {self.message}" if self.key_path else self.message


class ConflictError(InputError):
    """A request that contradicts what a deployment has recorded under the same id."""


class StorageError(OSError):
    """A deployment's journal cannot be read or written. The request changed nothing."""


class DroppedColumnWarning(UserWarning):
    """A column of a table is no feature, although no argument excludes it."""


def format_unknown_name_error(kind: str, name: str, valid: Iterable[str]) -> str:
    """Return the error message for an unknown name, with the nearest valid one."""
    names_by_casefold = {choice.casefold(): choice for choice in valid}
    if not names_by_casefold:
        return f"unknown {kind} {name!r}; none is valid here"
    nearest = names_by_casefold[get_close_matches(name.casefold(), names_by_casefold, n=1, cutoff=0)[0]]
    valid_names = format_truncated_list(names_by_casefold.values(), 20)
    return f"unknown {kind} {name!r}; the nearest is {nearest!r} (valid: {valid_names})"


def is_one_line(text: str) -> bool:
    """Return whether `text` has no control character, which would break a table or be a terminal escape."""
    return not re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", text)


def format_truncated_list(names: Iterable[object], max_count: int = 8) -> str:
    texts = [str(name) for name in names]
    return ", ".join(texts[:max_count]) + (f" and {len(texts) - max_count:,} more" if len(texts) > max_count else "")
