"""The comparison of names that users type."""

import re
import unicodedata
from functools import lru_cache

_UNNAMED_PATTERN = re.compile(r"(unnamed: \d+([._](\d+|[xy]))?|\.\.\.\d+|__index_level_\d+__)?")


@lru_cache(maxsize=2**14)
def normalize_name(name: str) -> str:
    """Return the form in which column names, labels and categories are compared."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_unnamed(name: str) -> bool:
    """Return whether a column's name is empty, or one that pandas or R gives to a column without a name."""
    return bool(_UNNAMED_PATTERN.fullmatch(normalize_name(name)))
