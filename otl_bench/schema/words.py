"""The words of a text. Hashing them needs no vocabulary, which would have to be fitted on rows yet to arrive."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

import scipy.sparse as sp

from otl_bench._numeric.rows import Matrix, validate_matrix

N_WORD_FEATURES = 2**18
# The scripts without spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")


def estimate_word_count(text: str) -> float:
    """Two characters of a script without spaces count as one word."""
    return len(_UNSPACED_RUN.sub(" ", text).split()) + sum(map(len, _UNSPACED_RUN.findall(text))) / 2


def count_words(texts: Sequence[str], n_features: int = N_WORD_FEATURES, word_pairs: bool = False) -> Matrix:
    """Count each text's lower-case words, and with `word_pairs` its bigrams too, in `n_features` hash buckets.

    In a script without spaces, each character and each pair of adjacent characters is a word.

    >>> sorted(count_words(["Good, GOOD film"]).data.tolist())
    [1.0, 2.0]
    """
    from sklearn.feature_extraction.text import HashingVectorizer

    if not texts:
        return sp.csr_array((0, n_features))
    hasher = HashingVectorizer(
        n_features=n_features,
        token_pattern=rf"[\w{_UNSPACED}]+",
        ngram_range=(1, 2 if word_pairs else 1),
        alternate_sign=False,
        norm=None,
    )
    texts = [text if text.isascii() else _split_unspaced_runs(unicodedata.normalize("NFKC", text)) for text in texts]
    return validate_matrix(hasher.transform(texts))


def _split_unspaced_runs(text: str) -> str:
    return _UNSPACED_RUN.sub(lambda run: " ".join(["", *run[0], *map("".join, pairwise(run[0])), ""]), text)
