"""Experts: each maps a block of rows to the scores that it gave before each label, and keeps its state."""

from itertools import pairwise
from typing import Protocol, Self

import numpy as np

from otl_bench._numeric.primitives import NO_LABELS, mark_labeled
from otl_bench._numeric.rows import Array, Rows


class Expert(Protocol):
    def run(self, rows: Rows, labels: Array) -> Array:
        """Score each row, then learn its label: a class index, or a number. With empty `labels`, only score.

        The result has one column for numbers, one for two classes (positive for class 1), or one for each class.
        If the expert sets `accepts_unlabeled = True`, a label may be UNLABELED, or NaN among numbers: score that row
        and change no state.
        """


class ScoreFunction(Protocol):
    """A linear or kernel function with one output for each score."""

    def score(self, rows: Rows) -> Array: ...

    def run_pa_epoch(self, rows: Rows, labels: Array, C: float, epsilon: float) -> tuple[Array, Array]:
        """Return each row's scores before its label, and the PA-I coefficients with which the row was added."""

    def add_rows(self, rows: Rows, steps: Array) -> None: ...

    def initialize_from(self, other: Self, factor: float) -> None: ...


def run_expert(expert: Expert, rows: Rows, labels: Array) -> Array:
    """Call `expert.run`, splitting the block if it has unlabelled rows that the expert does not accept."""
    if getattr(expert, "accepts_unlabeled", False) or (is_labeled := mark_labeled(labels)).all():
        return expert.run(rows, labels)
    boundaries = [0, *(np.flatnonzero(np.diff(is_labeled)) + 1).tolist(), len(labels)]
    scores = [
        expert.run(rows[start:stop], labels[start:stop] if is_labeled[start] else NO_LABELS)
        for start, stop in pairwise(boundaries)
    ]
    return np.concatenate(scores)


class Frozen:
    """An expert for a linear or kernel function that is never updated."""

    accepts_unlabeled = True

    def __init__(self, function: ScoreFunction) -> None:
        self.function = function

    def __deepcopy__(self, _: object) -> Frozen:
        return self

    def run(self, rows: Rows, labels: Array) -> Array:
        return self.function.score(rows)


class PassiveAggressive:
    """An expert for a linear or kernel function that is updated by PA-I."""

    accepts_unlabeled = True

    def __init__(self, function: ScoreFunction, C: float, epsilon: float = 0.0) -> None:
        self.function = function
        self.C = float(C)
        self.epsilon = float(epsilon)

    def run(self, rows: Rows, labels: Array) -> Array:
        if len(labels):
            return self.function.run_pa_epoch(rows, labels, self.C, self.epsilon)[0]
        return self.function.score(rows)


def count_outputs(n_classes: int) -> int:
    """Numeric labels have 0 classes."""
    return 1 if n_classes <= 2 else n_classes


def convert_classes_to_scores(class_indices: Array, n_classes: int) -> Array:
    """Return scores for a classifier that predicts a class and has no scores of its own."""
    if n_classes == 2:
        return 2.0 * class_indices[:, None] - 1
    return (class_indices[:, None] == np.arange(n_classes)).astype(np.float64)


def convert_weights_to_logits(class_weights: Array) -> Array:
    """Return the scores whose softmax is proportional to `class_weights`, which has one column for each class."""
    log_weights = np.log(np.maximum(class_weights, np.finfo(np.float64).tiny))
    return np.diff(log_weights) if log_weights.shape[1] == 2 else log_weights


def convert_logits_to_probabilities(logits: Array) -> Array:
    """Return the softmax of the scores, with one column for each class."""
    if logits.shape[1] == 1:
        logits = np.hstack([np.zeros_like(logits), logits])
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)
