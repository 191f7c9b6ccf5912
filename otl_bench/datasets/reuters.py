"""The Reuters RCV1/RCV2 multilingual collection: documents of five origins, each in five languages (views)."""

import io
import re
from collections.abc import Iterable

import scipy.sparse as sp

from otl_bench.datasets.archives import Members
from otl_bench.datasets.corpus import Corpus, MatrixGroups, build_matrix_domain, convert_to_canonical_csr, fetch_corpus
from otl_bench.datasets.domain import Dataset
from otl_bench.datasets.download import check_equal
from otl_bench.datasets.names import LANGUAGES, REUTERS_DOMAINS

_CLASSES = ("M11", "C15")
_FEATURE_COUNTS = dict(zip(LANGUAGES, (21_531, 24_893, 34_279, 15_506, 11_547), strict=True))
_ROW_COUNTS = dict(zip(LANGUAGES, (6_309, 9_446, 10_000, 6_745, 5_737), strict=True))
_INDEX_NAME = re.compile(rf"Index_(?P<origin>{'|'.join(LANGUAGES)})-(?P<view>{'|'.join(LANGUAGES)})")


def load_reuters() -> Dataset:
    """Load the Reuters classes M11 (negative) and C15 (positive) as 25 domains named `<origin>-<view>`."""
    groups = fetch_corpus(CORPUS)
    domains = {}
    for name in REUTERS_DOMAINS:
        # pop frees each group, so the corpus is never in memory twice.
        domains[name] = build_matrix_domain([groups.pop(f"{name}/{label}") for label in _CLASSES])
    return Dataset(
        domains,
        list(_CLASSES),
        credit="Reuters RCV1/RCV2 multilingual collection by Amini, Usunier and Goutte (NIPS 2009); research use only.",
        notes=["Only the layout, column counts and row counts of this corpus are verified, not its values."],
    )


def parse_index(lines: Iterable[bytes], view: str) -> MatrixGroups:
    """Parse the rows of the paper's two classes from lines of `<class> <id>:<value> …`."""
    from sklearn.datasets import load_svmlight_file

    lines_by_class: dict[bytes, list[bytes]] = {label.encode(): [] for label in _CLASSES}
    for line in lines:
        label, _, pairs = line.strip().partition(b" ")
        if label in lines_by_class:
            lines_by_class[label].append(b"0 " + pairs)
    groups = {}
    for label, rows in lines_by_class.items():
        X, _ = load_svmlight_file(io.BytesIO(b"\n".join(rows)), n_features=_FEATURE_COUNTS[view], zero_based=False)
        groups[label.decode()] = convert_to_canonical_csr(sp.csr_array(X))
    return groups


def parse_archive(members: Members) -> MatrixGroups:
    groups = {}
    for path, file in members:
        if (match := _INDEX_NAME.fullmatch(path.name)) and path.parent.name == match["view"]:
            for label, X in parse_index(file, match["view"]).items():
                groups[f"{match['origin']}-{match['view']}/{label}"] = X
    return groups


def verify_groups(groups: MatrixGroups) -> None:
    for name in REUTERS_DOMAINS:
        origin, view = name.split("-")
        negative, positive = (groups[f"{name}/{label}"] for label in _CLASSES)
        actual = (negative.shape[0] + positive.shape[0], positive.shape[1])
        check_equal(f"Index_{name} (C15 and M11 rows, columns)", actual, (_ROW_COUNTS[origin], _FEATURE_COUNTS[view]))


CORPUS = Corpus(
    "reuters",
    (
        "https://archive.ics.uci.edu/static/public/259/"
        "reuters+rcv1+rcv2+multilingual+multiview+text+categorization+test+collection.zip",
        "https://archive.ics.uci.edu/ml/machine-learning-databases/00259/rcv1rcv2aminigoutte.tar.bz2",
    ),
    parse_archive,
    verify_groups,
)
