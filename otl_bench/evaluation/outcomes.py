"""The predictions of one run, and the statistics of them that metrics are built from."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from otl_bench.evaluation.metrics import count_mistakes
from otl_bench.evaluation.schedule import count_known_labels
from otl_bench.schema.label_types import LabelType, get_label_type


@dataclass
class Outcomes:
    """The input of a metric. `y_true` and `y_pred` hold class indices or, with 0 classes, numbers."""

    y_true: np.ndarray
    y_pred: np.ndarray
    n_classes: int
    seconds: float = 0.0
    scores: np.ndarray | None = None  # (n,) for two classes, (n, n_classes), or the (n, 2) bounds of intervals
    probabilities: np.ndarray | None = None  # (n, n_classes)
    costs: np.ndarray | None = None  # of a mistake on a row of each class; None for 1
    arrivals: np.ndarray | None = None  # the label schedule, as in `PrequentialResult`
    is_labeled: np.ndarray | None = None
    initial_prediction: float | None = None  # of numeric labels, before the first has arrived
    true_labels: np.ndarray | None = None  # of a known concept

    def select_rows(self, indices: np.ndarray) -> Outcomes:
        """Return some of the rows, with the no-change predictions that they got in the whole stream."""
        columns = {name: getattr(self, name) for name in ("y_true", "y_pred", "scores", "probabilities", "true_labels")}
        part = replace(self, **{name: values[indices] for name, values in columns.items() if values is not None})
        part.no_change_predictions = self.no_change_predictions[indices]
        return part

    @property
    def n_rows(self) -> int:
        return len(self.y_true)

    @property
    def label_type(self) -> LabelType:
        return get_label_type(self.n_classes)

    @property
    def residuals(self) -> np.ndarray:
        return self.y_pred.astype(float) - self.y_true

    @cached_property
    def mistakes(self) -> int:
        return count_mistakes(self)

    @cached_property
    def losses(self) -> np.ndarray:
        return self.label_type.compute_losses(self.y_true, self.y_pred, self.costs)

    @cached_property
    def regrets(self) -> np.ndarray | None:
        """Each row's loss, minus that of the true concept."""
        if self.true_labels is None:
            return None
        return 1.0 * self.losses - self.label_type.compute_losses(self.y_true, self.true_labels, self.costs)

    @cached_property
    def label_counts(self) -> np.ndarray:
        """The number of labels that have arrived when each row is predicted."""
        return count_known_labels(self.n_rows, self.arrivals, self.is_labeled)

    @cached_property
    def no_change_predictions(self) -> np.ndarray:
        """The latest label that has arrived. Before the first, it is what the learner NoChange predicts."""
        labels = self.y_true if self.is_labeled is None else self.y_true[self.is_labeled]
        return self.find_latest_labels(labels, self.label_counts)

    def find_latest_labels(self, labels: np.ndarray, label_counts: np.ndarray) -> np.ndarray:
        """`labels` are in the order of their arrival."""
        return np.append(self.n_classes - 1 if self.n_classes else self.initial_prediction or 0, labels)[label_counts]

    def list_trivial_outcomes(self) -> list[Outcomes]:
        """Return the outcomes of the constant prediction of least loss, and of the no-change predictor."""
        constant = self.label_type.find_best_constant(self.y_true, self.n_classes, self.costs)
        predictions = np.full(self.n_rows, constant), self.no_change_predictions
        return [Outcomes(self.y_true, y_pred, self.n_classes, costs=self.costs) for y_pred in predictions]

    @cached_property
    def true_counts(self) -> np.ndarray:
        return self._count_classes(self.y_true)

    @cached_property
    def predicted_counts(self) -> np.ndarray:
        return self._count_classes(self.y_pred)

    @cached_property
    def true_positives(self) -> np.ndarray:
        return self._count_classes(self.y_true[self.y_true == self.y_pred])

    def average_ratio(self, denominators: np.ndarray) -> float:
        """Return true positives over `denominators`: the positive class's, or the mean of the classes that occur."""
        with np.errstate(invalid="ignore"):
            ratios = self.true_positives / denominators
        occurs = self.true_counts + self.predicted_counts > 0  # as in scikit-learn
        return float(ratios[1] if self.n_classes == 2 else ratios[occurs].mean())

    def compute_mcc(self) -> float:
        """Return Gorodkin's correlation coefficient, which is Matthews' for two classes."""
        squared_count = self.n_rows**2
        true_variance = squared_count - self.true_counts @ self.true_counts
        predicted_variance = squared_count - self.predicted_counts @ self.predicted_counts
        covariance = self.true_positives.sum() * self.n_rows - self.true_counts @ self.predicted_counts
        denominator = math.sqrt(true_variance * predicted_variance)
        return float(covariance / denominator) if denominator else math.nan

    def compute_kappa(self) -> float:
        """Return Cohen's kappa: the share of the mistakes expected by chance that is avoided."""
        return self._compute_skill(self.n_rows - self.true_counts @ self.predicted_counts / self.n_rows)

    def compute_temporal_kappa(self) -> float:
        """Return the share of the no-change predictor's mistakes that is avoided."""
        return self._compute_skill(self.list_trivial_outcomes()[1].mistakes)

    def compute_balanced_accuracy(self) -> float:
        """Return the mean recall of the classes that occur in `y_true`."""
        present = self.true_counts > 0
        return float((self.true_positives[present] / self.true_counts[present]).mean())

    def compute_roc_auc_percent(self) -> float | None:
        return self._average_curves(_integrate_roc_curve)

    def compute_average_precision_percent(self) -> float | None:
        return self._average_curves(_integrate_precision_recall_curve)

    def compute_log_loss(self) -> float | None:
        """Return the mean negative log-likelihood in nats, with probabilities clipped as scikit-learn clips them."""
        if self.probabilities is None:
            return None
        epsilon = np.finfo(float).eps
        likelihoods = self.probabilities[np.arange(self.n_rows), self.y_true]
        return float(-np.log(likelihoods.clip(epsilon, 1 - epsilon)).mean())

    def compute_rmse(self) -> float:
        return math.sqrt((self.residuals**2).mean())

    def compute_relative_rmse(self) -> float:
        deviation = float((self.y_true - self.y_true[0]).std())
        return self.compute_rmse() / deviation if deviation else math.nan

    def compute_coverage_percent(self) -> float | None:
        if self.scores is None:
            return None
        return 100 * float(((self.scores[:, 0] <= self.y_true) & (self.y_true <= self.scores[:, 1])).mean())

    def compute_interval_width(self) -> float | None:
        """Without sources, the first intervals are unbounded, and left out."""
        if self.scores is None:
            return None
        widths = self.scores[:, 1] - self.scores[:, 0]
        return float(widths[np.isfinite(widths)].mean()) if np.isfinite(widths).any() else math.nan

    def _compute_skill(self, reference_mistakes: float) -> float:
        return float(1 - self.mistakes / reference_mistakes) if reference_mistakes else math.nan

    def _count_classes(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, minlength=self.n_classes).astype(float)

    def _average_curves(self, integrate: Callable[[np.ndarray, np.ndarray], float]) -> float | None:
        if self._threshold_counts is None:
            return None
        areas = [integrate(*counts) for counts in self._threshold_counts]
        return 100 * sum(areas) / len(areas) if areas else math.nan

    @cached_property
    def _threshold_counts(self) -> list[tuple[np.ndarray, np.ndarray]] | None:
        """The counts of each one-vs-rest curve: an empty list if no curve is defined, and None without scores."""
        if self.n_classes == 2 and self.scores is not None:
            columns = {1: self.scores}  # unlike probabilities, scores do not saturate into ties
        else:
            # A row's logits have an arbitrary offset, so only probabilities compare between rows.
            matrix = self.scores if self.probabilities is None else self.probabilities
            if matrix is None:
                return None
            classes = [1] if self.n_classes == 2 else np.flatnonzero(self.true_counts).tolist()
            columns = {index: matrix[:, index] for index in classes}
        if np.count_nonzero(self.true_counts) < 2 or any(np.isnan(column).any() for column in columns.values()):
            return []
        return [_count_positives(self.y_true == index, column) for index, column in columns.items()]


def _count_positives(is_positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers of true and false positives at each distinct threshold, from the highest."""
    order = np.argsort(-scores)
    sorted_scores = scores[order]
    last_indices = np.flatnonzero(np.append(sorted_scores[1:] != sorted_scores[:-1], True))
    true_positives = np.cumsum(is_positive[order])[last_indices]
    return true_positives, last_indices + 1 - true_positives


def _integrate_roc_curve(true_positives: np.ndarray, false_positives: np.ndarray) -> float:
    true_rates = np.append(0, true_positives / true_positives[-1])
    false_rates = np.append(0, false_positives / false_positives[-1])
    return float(np.trapezoid(true_rates, false_rates))


def _integrate_precision_recall_curve(true_positives: np.ndarray, false_positives: np.ndarray) -> float:
    precisions = true_positives / (true_positives + false_positives)
    return float(np.diff(true_positives, prepend=0) @ precisions / true_positives[-1])
