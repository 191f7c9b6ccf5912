"""What the raw-text corpora share: their content pin, and their domains as tables of one text column."""

import hashlib
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from otl_bench._utils.hashing import compute_digest
from otl_bench.datasets.corpus import TextGroups
from otl_bench.datasets.domain import Dataset, Domain
from otl_bench.schema.columns import ColumnRecord, declare_column_types

_COLUMN = "text"


def compute_corpus_digest(groups: TextGroups) -> str:
    """Hash each group's texts, disregarding their order and white space, in which copies of a release can differ."""
    digests = {
        name: sorted(hashlib.sha256("".join(text.split()).encode()).hexdigest() for text in texts)
        for name, texts in groups.items()
    }
    return compute_digest(digests)


def build_text_dataset(domains: Mapping[str, Sequence[list[str]]], classes: Sequence[str], credit: str) -> Dataset:
    """`domains` maps each name to one list of texts for each class."""
    return Dataset(
        {name: _build_text_domain(class_groups) for name, class_groups in domains.items()},
        list(classes),
        column_names=[_COLUMN],
        credit=credit,
        column_records=[ColumnRecord(_COLUMN, "text")],
    )


def _build_text_domain(class_groups: Sequence[list[str]]) -> Domain:
    import pandas as pd

    frame = pd.DataFrame({_COLUMN: list(chain.from_iterable(class_groups))}, dtype="str")
    labels = np.repeat(np.arange(len(class_groups)), [len(texts) for texts in class_groups])
    return Domain(declare_column_types(frame, {_COLUMN: "text"}), labels)
