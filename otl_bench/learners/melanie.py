"""Melanie: the trees of every concept so far, weighted by their recent margin on the target."""

from typing import ClassVar

import numpy as np

from otl_bench._numeric.rows import Array
from otl_bench.learners.concepts import ConceptClassifier, ConceptVote

_MARGIN = 0.5


class _MarginVote(ConceptVote):
    """A weight is the discounted mean of 1 − loss since the target's last drift."""

    def reset_weights(self, member_count: int) -> None:
        self.weights = np.zeros(member_count)
        self.discounted_count = 0.0

    def update_weights(self, row: Array, label: int, earlier_probabilities: Array) -> None:
        unchanged = earlier_probabilities[: len(self.weights) - self.settings.n_models]
        probabilities = np.concatenate([unchanged, self.concepts[-1].predict_members(row)])
        losses = np.maximum(probabilities - probabilities[:, [label]] + _MARGIN, 0).sum(axis=1) - _MARGIN
        self.discounted_count = self.settings.forgetting * self.discounted_count + 1
        self.weights += (1 - losses - self.weights) / self.discounted_count


class Melanie(ConceptClassifier):
    """Weighted vote of Hoeffding trees, with an ensemble for each concept so far.

    Each stream, source or target, has the drift detector HDDM_A, and only its newest ensemble learns, by online
    bagging. The time for a row grows with the number of drifts. It needs the extra `peers`.

    Parameters
    ----------
    n_models, grace_period : int, default=10, 200
        The trees of an ensemble, and the number of rows that a leaf observes between two split attempts.
    threshold : float, default=0.5
        A tree votes if its weight is higher. If none does, the target's newest ensemble predicts.
    forgetting : float, default=0.9
        The factor θ by which each label discounts the earlier ones.
    columns, random_state
        As in `PAIO`.
    shuffle : bool, default=True
        Set it to false for sources in time order, so that their drifts are detected.

    Examples
    --------
    >>> model = Melanie().fit([[0.1], [0.2], [0.8], [0.9]] * 25, [0, 0, 1, 1] * 25)
    >>> model.prequential([[0.8], [0.2]] * 3, [1, 0] * 3)[-2:]
    array([1, 0])

    References
    ----------
    Du, Minku and Zhou. Multi-source transfer learning for non-stationary environments. IJCNN, 2019.
    """

    config_name: ClassVar[str] = "Melanie"
    vote_class: ClassVar[type[ConceptVote]] = _MarginVote
