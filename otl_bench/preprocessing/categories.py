"""The indicator features of a column's categories."""

import re
from collections import Counter
from functools import lru_cache

import pandas as pd
from sklearn.utils import murmurhash3_32

from otl_bench._numeric.table_features import NO_FEATURE
from otl_bench._utils.names import normalize_name
from otl_bench.schema.cells import MISSING_MARKERS, Cells

MISSING = ""
_MAX_FEW_CATEGORIES = 24  # each of these has its own feature, however rare it is
_MIN_FREQUENT_COUNT = 5
_MIN_BUCKETS, _MAX_BUCKETS = 16, 2**16


class CategoryFeatures:
    """`features` gives the frequent categories' own features. Any other sets two of the features `buckets`."""

    def __init__(self, column: str, features: dict[str, int], buckets: range) -> None:
        self.column = normalize_name(column)
        # A table that stores the category `038` as the number 38 must find it too.
        self.features = {_get_number_spelling(key): feature for key, feature in features.items()} | features
        self.buckets = buckets

    def find_features(self, text: str) -> tuple[int, int]:
        """Return a category's two features. The second is NO_FEATURE for a frequent category."""
        key = _get_key(text)
        if (feature := self.features.get(key)) is not None:
            return feature, NO_FEATURE
        if (feature := self.features.get(_get_number_spelling(key))) is not None:
            return feature, NO_FEATURE
        if not self.buckets:
            return NO_FEATURE, NO_FEATURE
        # Two distinct buckets, so that two categories seldom share both.
        digest = murmurhash3_32(f"{self.column}={_get_number_spelling(key)}", positive=True)
        quotient, first = divmod(digest, len(self.buckets))
        return self.buckets[first], self.buckets[(first + 1 + quotient % (len(self.buckets) - 1)) % len(self.buckets)]


def _get_key(text: str) -> str:
    """Case and spacing do not distinguish categories."""
    key = normalize_name(text)
    return MISSING if key in MISSING_MARKERS else key


def select_categories(cells: Cells, max_categories: int | None) -> tuple[list[str], int]:
    """Return the categories that get a feature, from the most frequent, and the number of all."""
    keys = list(map(_get_key, cells.texts))
    counts: Counter[str] = Counter()
    # The order of first appearance does not depend on a file's format or on the spelling of its missing values.
    for code in pd.unique(cells.codes).tolist():
        counts[keys[code]] += int(cells.counts[code])
    n_frequent = max(sum(count >= _MIN_FREQUENT_COUNT for count in counts.values()), _MAX_FEW_CATEGORIES)
    return [key for key, _ in counts.most_common(max_categories or n_frequent)], len(counts)


def count_buckets(n_categories: int) -> int:
    """Return a power of 2 that leaves a linear model room to tell this many categories apart."""
    return min(max(1 << (2 * n_categories - 1).bit_length(), _MIN_BUCKETS), _MAX_BUCKETS)


@lru_cache(maxsize=2**12)
def _get_number_spelling(key: str) -> str:
    return str(float(key)).removesuffix(".0") if re.fullmatch(r"[-+]?\d{1,15}(\.\d+)?", key) else key
