"""MARLINE: Melanie's ensembles, each of which gets the target's row mapped into its own concept."""

from typing import ClassVar

import numpy as np

from otl_bench._numeric.rows import Array
from otl_bench._utils.parameters import Fraction
from otl_bench.learners.concepts import Concept, ConceptClassifier, ConceptVote


class _MappedVote(ConceptVote):
    """A weight is a member's share of correct votes, in which a row counts more if the ensemble errs on it."""

    def reset_weights(self, member_count: int) -> None:
        self.weights = np.ones(member_count)
        self.totals = np.zeros((member_count, 2))  # of the votes for the correct class, and for the wrong one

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
        target_axis, abstentions = _get_class_axis(current), np.zeros((self.settings.n_models, 2))
        blocks = [
            concept.predict_members(map_row(row, target_axis, axis)) if target_axis and axis else abstentions
            for concept, axis in zip(others, map(_get_class_axis, others), strict=True)
        ]
        return np.concatenate([*blocks, current.predict_members(row)])


def _get_class_axis(concept: Concept) -> tuple[Array, Array, float] | None:
    """Return the centroid of class 0, and the direction and the distance from it to that of class 1."""
    if not concept.class_counts.all():
        return None
    origin, end = concept.class_sums / concept.class_counts[:, None]
    length = float(np.linalg.norm(end - origin))
    return (origin, (end - origin) / length, length) if length > 1e-100 else None


def map_row(row: Array, target_axis: tuple[Array, Array, float], source_axis: tuple[Array, Array, float]) -> Array:
    """Apply the rotation and the scaling that take the target's centroids to the source's."""
    (target_origin, target_direction, target_length), (origin, direction, length) = target_axis, source_axis
    offset = row - target_origin
    for normal in target_direction + direction, direction:  # two Householder reflections
        if (squared_norm := normal @ normal) > 1e-20:
            offset = offset - 2 * (offset @ normal) / squared_norm * normal
    return origin + length / target_length * offset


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
