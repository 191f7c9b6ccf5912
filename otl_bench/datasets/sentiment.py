"""The multi-domain sentiment data: Amazon reviews as counts of words and word pairs."""

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.rows import WORD
from otl_bench._utils.hashing import create_rng
from otl_bench.datasets.archives import Members
from otl_bench.datasets.corpus import (
    Corpus,
    MatrixGroups,
    build_matrix_domain,
    check_domain_counts,
    convert_to_canonical_csr,
    fetch_corpus,
)
from otl_bench.datasets.domain import Dataset
from otl_bench.datasets.download import check_equal
from otl_bench.datasets.names import AMAZON_DIRECTORIES

BASE_URL = "https://www.cs.jhu.edu/~mdredze/datasets/sentiment"
CLASSES = ("negative", "positive")
CREDIT = "Amazon reviews by Blitzer, Dredze and Pereira (ACL 2007)."

_N_FEATURES = 473_856
_EXPECTED_COUNTS = {
    "books": (_N_FEATURES, 1000, 1000, 479_173, 551_188),
    "dvd": (_N_FEATURES, 1000, 1000, 468_995, 534_565),
    "electronics": (_N_FEATURES, 1000, 1000, 307_629, 353_190),
    "kitchen": (_N_FEATURES, 1000, 1000, 263_469, 298_102),
}


def load_sentiment() -> Dataset:
    """Load Amazon reviews of books, DVDs, electronics and kitchen goods, as counts of 473,856 words and word pairs."""
    groups = fetch_corpus(CORPUS)
    domains = {
        name: build_matrix_domain([groups[f"{directory}/{label}"] for label in CLASSES])
        for name, directory in AMAZON_DIRECTORIES.items()
    }
    return Dataset(domains, list(CLASSES), feature_types=np.full(_N_FEATURES, WORD, np.int8), credit=CREDIT)


def parse_archive(members: Members) -> MatrixGroups:
    required = {f"{directory}/{label}.review" for directory in _EXPECTED_COUNTS for label in CLASSES}
    vocabulary: dict[bytes, int] = {}
    parsed = {}
    for path, file in members:
        if f"{path.parent.name}/{path.name}" in required:
            parsed[f"{path.parent.name}/{path.stem}"] = _parse_reviews(file.read(), path.stem, vocabulary)
    # In order of first appearance, a prefix of the columns would come from one class of one domain.
    sorted_term_ids = [vocabulary[term] for term in sorted(vocabulary)]
    column_of_term = np.empty(len(vocabulary), np.int32)
    column_of_term[sorted_term_ids] = create_rng("sentiment", "columns").permutation(len(vocabulary))
    groups = {}
    for name, (counts, term_ids, indptr) in parsed.items():
        X = sp.csr_array((np.array(counts), column_of_term[term_ids], indptr), shape=(len(indptr) - 1, len(vocabulary)))
        groups[name] = convert_to_canonical_csr(X)
    return groups


def _parse_reviews(content: bytes, label: str, vocabulary: dict[bytes, int]) -> tuple[list[int], list[int], list[int]]:
    """Split bytes, because some terms hold characters that `str` treats as white space or line breaks."""
    counts = []
    term_ids = []
    indptr = [0]
    for line in filter(None, content.split(b"\n")):
        *pairs, last_field = filter(None, line.split(b" "))
        check_equal("the last field of a review", last_field, f"#label#:{label}".encode())
        for pair in pairs:
            term, _, count = pair.rpartition(b":")
            term_ids.append(vocabulary.setdefault(term, len(vocabulary)))
            counts.append(int(count))
        indptr.append(len(term_ids))
    return counts, term_ids, indptr


def verify_groups(groups: MatrixGroups) -> None:
    for directory, expected in _EXPECTED_COUNTS.items():
        check_domain_counts(directory, [groups[f"{directory}/{label}"] for label in CLASSES], expected)


CORPUS = Corpus("sentiment", (f"{BASE_URL}/processed_acl.tar.gz",), parse_archive, verify_groups)
