"""The ids, labels, probabilities and intervals of a request, in the form in which the journal has them."""

import math
import re
from collections.abc import Sequence
from datetime import date
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from otl_bench._numeric.primitives import UNLABELED
from otl_bench._numeric.rows import Array
from otl_bench.deployment.definition import Definition
from otl_bench.errors import InputError, format_truncated_list, format_unknown_name_error, is_one_line
from otl_bench.learners.conformal import build_intervals
from otl_bench.learners.experts import convert_logits_to_probabilities
from otl_bench.limits import OUT_OF_RANGE
from otl_bench.schema.cells import MISSING_MARKERS, PLACEHOLDERS, create_cell_error
from otl_bench.schema.columns import CellFormat
from otl_bench.schema.labels import get_label_key
from otl_bench.schema.records import CELL_ERRORS, read_number, read_text

_FLOAT_SPELLING = re.compile(r"-?\d+\.0")  # pandas writes integers so beside a missing value
_MIN_RECODED_LABELS = 10


class Items:
    """A sequence argument, whose errors name the item: by its index or, in a Series, by its row and column."""

    def __init__(self, name: str, source: Any) -> None:
        self.name = name
        self.source = source
        array = source if isinstance(source, list | pd.Series) else np.asarray(source, object)
        if getattr(array, "ndim", 1) != 1:
            raise InputError(f"{name} must be a sequence with one item for each row")
        self.values: list[Any] = array if isinstance(array, list) else array.tolist()

    def format_error(self, index: int, message: str) -> str:
        if isinstance(self.source, pd.Series):
            return str(create_cell_error(self.source, index, message))
        return f"{self.name}[{index}]: {message}"

    def check_length(self, count: int, name: str) -> None:
        if len(self.values) != count:
            raise InputError(f"{self.name} has {len(self.values):,} items for {count:,} {name}")


def convert_ids(ids: Items) -> list[str]:
    """Return the ids as text, so that 17 in Python is `17` in a file."""
    texts = [value.strip() if isinstance(value, str) else _format_id(value) for value in ids.values]
    if not (all(texts) and is_one_line("".join(texts))):
        index = next(index for index, text in enumerate(texts) if not (text and is_one_line(text)))
        raise InputError(ids.format_error(index, "the id is missing, or is not an exact number or text on one line"))
    return [text[:-2] if text.endswith(".0") and _FLOAT_SPELLING.fullmatch(text) else text for text in texts]


def _format_id(value: Any) -> str:
    """Return "" for an invalid id. A large float has lost digits."""
    if isinstance(value, float):
        return read_text(value) if abs(value) < 2**53 else ""
    is_valid = isinstance(value, int | np.integer | UUID | date) and value is not pd.NaT
    return str(value) if is_valid and not isinstance(value, bool) else ""


class Classes:
    """A deployment's classes. The journal numbers them in the order of their arrival, and a learner sorts them.

    With `uses_codes`, the learner gets what it does in a study: -1 and 1, or indices. Otherwise it gets the labels.
    """

    def __init__(self, labels: Sequence[Any], uses_codes: bool) -> None:
        self.labels = list(labels)
        self.uses_codes = uses_codes
        self.learner_labels = self._compute_learner_labels()  # by number
        self.numbers = np.argsort(self.learner_labels)  # by the learner's index
        self.indices = np.argsort(self.numbers)  # by number
        self.sorted_labels = [self.labels[number] for number in self.numbers]
        self._numbers_by_text = {read_text(label): number for number, label in enumerate(labels)}
        self._numbers_by_key = {get_label_key(text): number for text, number in self._numbers_by_text.items()}
        if set(labels) == {0, 1}:  # as in Python, True is 1
            spellings = {str(kind(label)): number for number, label in enumerate(labels) for kind in (int, bool)}
            self._numbers_by_text |= spellings | {text.lower(): number for text, number in spellings.items()}

    def encode_labels(self, labels: Items, accepts_new: bool) -> tuple[list[Any], list[Any]]:
        """Return each label's class number, or None for a missing label, and the new classes."""
        texts = []
        for value in labels.values:
            try:
                texts.append("" if value is pd.NA else read_text(value))
            except TypeError:
                raise InputError(labels.format_error(len(texts), "a label must be text or a number")) from None
        numbers: dict[str, int | None] = {}
        numbers_by_key = dict(self._numbers_by_key)
        new_labels: list[Any] = []
        for text in dict.fromkeys(texts):
            key = get_label_key(text)
            numbers[text] = self._numbers_by_text.get(text, numbers_by_key.get(key))
            if numbers[text] is None and key[1] not in MISSING_MARKERS:
                numbers[text] = numbers_by_key[key] = len(self.labels) + len(new_labels)
                try:
                    new_labels.append(self._create_label(text, accepts_new))
                except ValueError as error:
                    raise InputError(labels.format_error(texts.index(text), str(error))) from None
        is_recoded = len(new_labels) >= len(self.labels) and not set(numbers.values()) & set(range(len(self.labels)))
        if is_recoded and len(texts) >= _MIN_RECODED_LABELS:
            found, known = map(format_truncated_list, (new_labels, self.labels))
            message = f"the labels are {found}, but the classes are {known}; if they are new classes, send one first"
            raise InputError(labels.format_error(0, message))
        return list(map(numbers.__getitem__, texts)), new_labels

    def get_label(self, value: Any) -> Any:
        """Return the label that a value of the journal stands for."""
        return self.labels[value]

    def convert_to_learner(self, values: Any) -> Array:
        """Return the learner's encoded labels for the journal's values, among which None is no label."""
        numbers = np.array([UNLABELED if value is None else value for value in values], np.intp)
        return np.where(numbers == UNLABELED, UNLABELED, self.indices[numbers])

    def convert_from_learner(self, predictions: Array, scores: Array | None) -> tuple[Array, Array | None]:
        """Return the journal's values, and the probabilities by class number."""
        probabilities = None if scores is None else convert_logits_to_probabilities(scores)[:, self.indices]
        return self.numbers[predictions], probabilities

    def unpack_outputs(self, blobs: Sequence[bytes | None]) -> Array:
        """Return a column for each class, in the learner's order. A class that arrived after a prediction has 0."""
        return _unpack_doubles(blobs, len(self.labels))[:, self.numbers]

    def _create_label(self, text: str, accepts_new: bool) -> Any:
        is_word, value, _ = get_label_key(text)
        if not accepts_new:
            cause = format_unknown_name_error("label", text[:40], map(str, self.labels))
            raise ValueError(f"`classes` does not list it: {cause}")
        if value in PLACEHOLDERS or not is_one_line(text):
            raise ValueError(f"{text[:40]!r} cannot be a new class; leave the label blank if it is missing")
        label_type = type(self.labels[0])
        if label_type in (int, float) and not is_word and abs(float(value)) < 2**53 and value == int(value):
            return label_type(value)
        if label_type is not str and not self.uses_codes:
            raise ValueError(f"{text[:40]!r} is not of the type of the classes {format_truncated_list(self.labels)}")
        return text

    def _compute_learner_labels(self) -> Array:
        if not self.uses_codes:
            return np.array(self.labels)
        return np.array([-1, 1]) if len(self.labels) == 2 else np.arange(len(self.labels))


class Numbers:
    """The counterpart of `Classes` for numeric labels, which the journal has as they are, with their intervals."""

    def __init__(self, cell_format: CellFormat, coverage: float) -> None:
        self.cell_format = cell_format
        self.coverage = coverage
        self.labels = self.sorted_labels = list[Any]()

    def encode_labels(self, labels: Items, accepts_new: bool) -> tuple[list[Any], list[Any]]:
        numbers: list[float | None] = []
        for index, value in enumerate(labels.values):
            try:
                number = math.nan if value is pd.NA else read_number(value, self.cell_format)
            except CELL_ERRORS:
                raise InputError(labels.format_error(index, f"{str(value)[:40]!r} {OUT_OF_RANGE}")) from None
            numbers.append(None if math.isnan(number) else number)
        return numbers, []

    def get_label(self, value: Any) -> Any:
        return value

    def convert_to_learner(self, values: Any) -> Array:
        return np.array(values, float)

    def convert_from_learner(self, predictions: Array, radii: Any) -> tuple[Array, Array | None]:
        return predictions, build_intervals(predictions, radii, self.coverage)

    def unpack_outputs(self, blobs: Sequence[bytes | None]) -> Array:
        return _unpack_doubles(blobs, 2)


def create_label_codec(definition: Definition, labels: Sequence[Any]) -> Classes | Numbers:
    """`labels` are those of the journal's classes."""
    if definition.coverage is None:
        return Classes(labels, uses_codes=definition.is_study)
    return Numbers(definition.label_format, definition.coverage)


def pack_outputs(outputs: Array | None, n_rows: int) -> list[bytes | None]:
    """Return each row's probabilities or bounds as little-endian doubles."""
    if outputs is None:
        return [None] * n_rows
    return np.ascontiguousarray(outputs, "<f8").view(f"V{8 * outputs.shape[1]}").ravel().tolist()


def _unpack_doubles(blobs: Sequence[bytes | None], count: int) -> Array:
    content = b"".join([(blob or b"").ljust(8 * count, b"\0") for blob in blobs])
    return np.frombuffer(content, "<f8").reshape(len(blobs), count)
