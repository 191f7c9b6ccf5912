"""Corpora that are slow to parse: their groups of documents are parsed and verified once, then cached."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from otl_bench._utils.files import acquire_lock, write_atomically
from otl_bench.datasets.archives import Members
from otl_bench.datasets.domain import Domain
from otl_bench.datasets.download import check_equal, fetch_and_parse, get_data_directory

type MatrixGroups = dict[str, sp.csr_array]
type TextGroups = dict[str, list[str]]

_CSR_FIELDS = ("data", "indices", "indptr", "shape")

_logger = logging.getLogger("otl_bench")


@dataclass(frozen=True)
class Corpus[Group: (sp.csr_array, list[str])]:
    name: str
    urls: tuple[str, ...]  # alternatives; each ends in the archive's upstream name
    parse: Callable[[Members], dict[str, Group]]
    verify: Callable[[dict[str, Group]], None]  # raises ValueError


def fetch_corpus[Group: (sp.csr_array, list[str])](corpus: Corpus[Group]) -> dict[str, Group]:
    """Return the corpus's groups, from the cache if it is valid."""
    cache_path = get_data_directory() / f"{corpus.name}-1.npz"
    if groups := _read_cache(cache_path):
        return groups

    def parse_and_verify(members: Members) -> dict[str, Group]:
        parsed = corpus.parse(members)
        corpus.verify(parsed)
        return parsed

    with acquire_lock(cache_path.with_suffix(".lock")):
        if groups := _read_cache(cache_path):  # another command has parsed it meanwhile
            return groups
        if cache_path.exists():
            _logger.warning("%s is corrupt; parsing the archive again", cache_path)
        groups = fetch_and_parse(corpus.name, corpus.urls, parse_and_verify)
        _write_cache(cache_path, groups)
    return groups


def convert_to_canonical_csr(X: sp.csr_array) -> sp.csr_array:
    """Return `X` with float64 values and sorted int32 indices. Unlike validate_matrix, this needs no numba."""
    indices, indptr = sp.safely_cast_index_arrays(X, np.int32)
    canonical = sp.csr_array((X.data.astype(np.float64, copy=False), indices, indptr), shape=X.shape)
    canonical.sum_duplicates()
    return canonical


def build_matrix_domain(class_groups: Sequence[sp.csr_array], column_order: Any = None) -> Domain:
    """Stack one group for each class, and permute the columns by `column_order` if it is given."""
    X = sp.vstack(class_groups, format="csr")
    if column_order is not None:
        X = X[:, column_order]
    labels = np.repeat(np.arange(len(class_groups)), [group.shape[0] for group in class_groups])
    return Domain(convert_to_canonical_csr(X), labels)


def check_domain_counts(name: str, class_groups: Sequence[sp.csr_array], expected: tuple[int, ...]) -> None:
    """Check a domain, given as its negative and its positive rows."""
    negative, positive = class_groups
    total = int(negative.data.sum() + positive.data.sum())
    actual = (positive.shape[1], positive.shape[0], negative.shape[0], negative.nnz + positive.nnz, total)
    check_equal(f"{name} (columns, positive rows, negative rows, non-zeros, sum)", actual, expected)


def _write_cache(path: Path, groups: MatrixGroups | TextGroups) -> None:
    arrays: dict[str, Any] = {}
    for name, group in groups.items():
        if isinstance(group, list):
            arrays[f"{name}:json"] = np.frombuffer(json.dumps(group).encode(), np.uint8)
        else:
            arrays |= {f"{name}:{field}": getattr(group, field) for field in _CSR_FIELDS}
    with write_atomically(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)


def _read_cache(path: Path) -> dict[str, Any] | None:
    """Return None for a missing or corrupt cache. zipfile verifies the CRC of each array."""
    groups = {}
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            for name in dict.fromkeys(key.rpartition(":")[0] for key in arrays):
                if f"{name}:json" in arrays:
                    groups[name] = json.loads(arrays[f"{name}:json"].tobytes())
                else:
                    data, indices, indptr, shape = (arrays[f"{name}:{field}"] for field in _CSR_FIELDS)
                    groups[name] = sp.csr_array((data, indices, indptr), shape=tuple(shape))
    except Exception:  # corruption can surface as almost any error type, and parsing again fixes each
        return None
    return groups
