"""MARLINE: Melanie's ensembles, each of which gets the target's row mapped into its own concept."""

from typing import ClassVar, NamedTuple

import numpy as np

from otl_bench._numeric.rows import Array
from otl_bench._utils.parameters import Fraction
from otl_bench.learners.concepts import Concept, ConceptClassifier, ConceptVote

_MIN_LENGTH = 1e-100


class ClassAxes(NamedTuple):
    """For each concept: the centroid of class 0, and the direction and the distance from it to that of class 1."""

    origins: Array
    directions: Array
    lengths: Array  # a column; 0 while the concept lacks a class


def _compute_class_axes(concepts: list[Concept]) -> ClassAxes:
    sums, counts = np.array([x.class_sums for x in concepts]), np.array([x.class_counts for x in concepts])
    origins, ends = np.unstack(sums / np.maximum(counts, _MIN_LENGTH)[:, :, None], axis=1)
    lengths = np.linalg.norm(ends - origins, axis=1, keepdims=True) * counts.all(axis=1, keepdims=True)
    return ClassAxes(origins, (ends - origins) / np.where(lengths, lengths, 1), lengths)


def map_row(row: Array, target: ClassAxes, axes: ClassAxes) -> Array:
    """Return the row for each of `axes`, after the rotation and the scaling that take the target's centroids there."""
    offsets = row - target.origins
    for normals in target.directions + axes.directions, axes.directions:  # two Householder reflections
        offsets = offsets - 2 * (np.vecdot(offsets, normals) / (np.vecdot(normals, normals) + 1e-20))[:, None] * normals
    return axes.origins + axes.lengths / target.lengths * offsets


class _MappedVote(ConceptVote):
    """A weight is a member's share of correct votes, in which a row counts more if the ensemble errs on it."""

    def reset_weights(self, member_count: int) -> None:
        self.weights = np.ones(member_count)
        self.totals = np.zeros((member_count, 2))  # of the votes for the correct class, and for the wrong one
        self.axes = _compute_class_axes(self.concepts)  # all but the last are final

    def update_weights(self, row: Array, label: int, earlier_probabilities: Array) -> None:
        votes = self.weights[:, None] * self.predict_members(row)[:, [label, 1 - label]]
        correct_sum, wrong_sum = votes.sum(axis=0)
        if correct_sum > 1e-100:  # else the row's weight S_w/S_c is not finite
            self.totals = self.settings.forgetting * self.totals + votes / correct_sum * [wrong_sum / correct_sum, 1]
            totals = self.totals.sum(axis=1)
            np.divide(self.totals[:, 0], totals, out=self.weights, where=totals > 0)

    def predict_members(self, row: Array) -> Array:
        """A concept abstains while it or the target's lacks a class."""
        *others, current = self.concepts
        probabilities = np.zeros((len(self.concepts), self.settings.n_models, 2))
        probabilities[-1] = current.predict_members(row)
        if (target := _compute_class_axes([current])).lengths > _MIN_LENGTH:
            mapped_rows = map_row(row, target, self.axes)
            for index in np.flatnonzero(self.axes.lengths[:-1]).tolist():
                probabilities[index] = others[index].predict_members(mapped_rows[index])
        return probabilities.reshape(-1, 2)


class MARLINE(ConceptClassifier):
    """Melanie's trees, each on the row as mapped into its own concept.

    The mapping is the rotation and the scaling that take the target's class centroids to those of the concept.
    It takes two classes, and needs the extra `peers`.

    Parameters
    ----------
    n_models, grace_period, forgetting, columns, shuffle, random_state
        As in `Melanie`. `forgetting` also applies to the centroids.
    threshold : float, default=0.6
        A tree votes if its weight is higher.

    Examples
    --------
    >>> model = MARLINE().fit([[0.1], [0.2], [0.8], [0.9]] * 25, [0, 0, 1, 1] * 25)
    >>> model.prequential([[10], [90]] * 3, [1, 0] * 3)[-2:]
    array([1, 0])

    References
    ----------
    Du, Minku and Zhou. MARLINE: multi-source mapping transfer learning for non-stationary environments. ICDM, 2020.
    """

    config_name: ClassVar[str] = "MARLINE"
    two_classes_only: ClassVar[bool] = True
    vote_class: ClassVar[type[ConceptVote]] = _MappedVote
    threshold: Fraction = 0.6
