"""The indicator features of a column's categories."""

import re
from collections import Counter
from functools import lru_cache

import numpy as np
import pandas as pd
from sklearn.utils import murmurhash3_32

from otl_bench._numeric.rows import Array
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

    def find_features(self, keys: list[str]) -> Array:
        """Return two features for each key, of which the second is -1 for a frequent category."""
        return np.array([self._find_pair(key) for key in keys], np.int32)

    def _find_pair(self, key: str) -> tuple[int, int]:
        for spelling in key, _get_number_spelling(key):
            if spelling in self.features:
                return self.features[spelling], -1
        if not self.buckets:
            return -1, -1
        # Two distinct buckets, so that two categories seldom share both.
        digest = murmurhash3_32(f"{self.column}={_get_number_spelling(key)}", positive=True)
        quotient, first = divmod(digest, len(self.buckets))
        return self.buckets[first], self.buckets[(first + 1 + quotient % (len(self.buckets) - 1)) % len(self.buckets)]


def get_keys(cells: Cells) -> list[str]:
    """Case and spacing do not distinguish categories."""
    return [MISSING if key in MISSING_MARKERS else key for key in map(normalize_name, cells.texts)]


def select_categories(cells: Cells, max_categories: int | None) -> tuple[list[str], int]:
    """Return the categories that get a feature, from the most frequent, and the number of all."""
    keys = get_keys(cells)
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
