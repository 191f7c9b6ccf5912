"""20 Newsgroups as word counts, in the "bydate" MATLAB release."""

import io
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.rows import WORD
from otl_bench._utils.hashing import compute_digest, create_rng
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
from otl_bench.datasets.names import NEWSGROUP_CLASSES, NEWSGROUPS, PAPER_NEWSGROUPS
from otl_bench.errors import InputError, format_unknown_name_error

BASE_URLS = ("http://qwone.com/~jason/20Newsgroups", "http://people.csail.mit.edu/jrennie/20Newsgroups")

_COLUMN_ORDERS = ("shuffled", "release")
_SPLITS = ("train", "test")
_N_FEATURES = 61_188
_N_MESSAGES = 18_774
_EXPECTED_COUNTS = {
    "os_versus_crypt": (_N_FEATURES, 963, 989, 248_016, 456_660),
    "ibm_versus_electronics": (_N_FEATURES, 979, 984, 198_556, 328_927),
    "mac_versus_med": (_N_FEATURES, 958, 987, 227_442, 400_286),
    "x_versus_space": (_N_FEATURES, 982, 985, 247_226, 485_125),
}


def load_newsgroups(
    domains: Mapping[str, Sequence[str]] = PAPER_NEWSGROUPS,
    classes: Sequence[str] = NEWSGROUP_CLASSES,
    column_order: Literal["shuffled", "release"] = "shuffled",
) -> Dataset:
    """Load 20 Newsgroups as counts of 61,188 words.

    Parameters
    ----------
    domains : mapping of str to list of str
        For each domain, one newsgroup for each class. The default is the four domains of Wu et al.
    classes : list of str
        The class names.
    column_order : {"shuffled", "release"}
        The release numbers the words by first appearance in class-sorted documents, so its order leaks the label to a
        learner that splits the columns by position.
    """
    check_group_selection(domains, classes)
    if column_order not in _COLUMN_ORDERS:
        raise InputError(format_unknown_name_error("column_order", str(column_order), _COLUMN_ORDERS))
    groups = fetch_corpus(CORPUS)
    permutation = create_rng("newsgroups", "columns").permutation(_N_FEATURES) if column_order == "shuffled" else None
    return Dataset(
        {name: build_matrix_domain([groups[group] for group in names], permutation) for name, names in domains.items()},
        list(classes),
        feature_types=np.full(_N_FEATURES, WORD, np.int8),
        credit="20 Newsgroups by K. Lang; MATLAB release by J. Rennie.",
    )


def check_group_selection(domains: Mapping[str, Sequence[str]], classes: Sequence[str]) -> None:
    for name, group_names in domains.items():
        if not len(group_names) == len(set(group_names)) == len(classes):
            raise InputError(f"domain {name!r}: expected a different group for each of the classes {list(classes)}")
        for group in group_names:
            if group not in NEWSGROUPS:
                raise InputError(f"domain {name!r}: {format_unknown_name_error('group', group, NEWSGROUPS)}")


def parse_archive(members: Members) -> MatrixGroups:
    required = {f"{split}.{suffix}" for split in _SPLITS for suffix in ("data", "label", "map")}
    files = {path.name: file.read() for path, file in members if path.name in required}
    matrices = []
    row_groups = []
    for split in _SPLITS:
        names = {int(number): name for name, number in map(str.split, files[f"{split}.map"].decode().splitlines())}
        labels = [names[int(number)] for number in files[f"{split}.label"].split()]
        document, word, count = np.loadtxt(io.BytesIO(files[f"{split}.data"]), np.int32, ndmin=2).T
        matrices.append(sp.csr_array((count, (document - 1, word - 1)), shape=(len(labels), _N_FEATURES)))
        row_groups += labels
    X = convert_to_canonical_csr(sp.vstack(matrices, format="csr"))
    group_of_row = np.array(row_groups)
    return {name: _sort_rows_by_content(X[group_of_row == name]) for name in NEWSGROUPS}


def _sort_rows_by_content(X: sp.csr_array) -> sp.csr_array:
    """Copies of the release differ in their row order; results must not."""
    rows = [slice(start, stop) for start, stop in pairwise(X.indptr)]
    digests = [compute_digest(X.indices[row].astype("<i4"), X.data[row].astype("<f8")) for row in rows]
    return X[np.argsort(digests, kind="stable")]


def verify_groups(groups: MatrixGroups) -> None:
    check_equal("messages", sum(groups[name].shape[0] for name in NEWSGROUPS), _N_MESSAGES)
    for name, group_names in PAPER_NEWSGROUPS.items():
        check_domain_counts(name, [groups[group] for group in group_names], _EXPECTED_COUNTS[name])


CORPUS = Corpus(
    "newsgroups", tuple(f"{url}/20news-bydate-matlab.tgz" for url in BASE_URLS), parse_archive, verify_groups
)
