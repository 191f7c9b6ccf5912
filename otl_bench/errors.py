"""The error that reaches users as one message, without a traceback."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Invalid user input. The message names the file, the line or column, and the cause."""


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
