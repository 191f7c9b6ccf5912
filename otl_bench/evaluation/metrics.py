"""The metrics of a run. A new metric is one more object in `METRICS`. This module imports no numerical library."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import numpy as np

    from otl_bench.evaluation.outcomes import Outcomes

_CLASSIFICATION = ("classification",)
_REGRESSION = ("regression",)
_RATINGS = ("ratings",)


@dataclass(frozen=True)
class Metric:
    """A function of one run, with what a report needs to present it."""

    name: str
    label: str
    function: Callable[[Outcomes], float | None]  # NaN if undefined; None if the learner lacks the required output
    unit: str = "%"
    greater_is_better: bool = True
    bounds: tuple[float, float] = (0, 100)  # in `unit`; confidence intervals are clipped to them
    decimals: int = 2
    requires_scores: bool = False
    is_ranked: bool = True  # false if neither more nor less is better
    has_label_unit: bool = False
    is_total: bool = False  # a sum over the rows, as opposed to a rate
    kinds: tuple[str, ...] = _CLASSIFICATION  # of the experiments that it applies to
    # A table's footnotes. {coverage} is that of the intervals, and {positive} the positive class.
    note: str = ""
    two_class_note: str = ""
    multiclass_note: str = ""

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    @property
    def loss_sign(self) -> int:
        """The factor that makes a lower value the better one."""
        return -1 if self.greater_is_better else 1

    @property
    def is_duration(self) -> bool:
        return self.unit == "s"

    def format_note(self, classes: Sequence[object], coverage: float | None) -> str:
        class_note = self.two_class_note.format(positive=classes[1]) if len(classes) == 2 else self.multiclass_note
        return class_note or self.note.format(coverage=f"{100 * (coverage or 0):g}")


def _build_error_metric(name: str, label: str, function: Callable[[Outcomes], float | None], **options: Any) -> Metric:
    options = {"kinds": _REGRESSION, "has_label_unit": True, **options}
    return Metric(name, label, function, "", greater_is_better=False, bounds=(0, math.inf), decimals=3, **options)


def _build_class_metric(name: str, label: str, function: Callable[[Outcomes], float]) -> Metric:
    return Metric(
        name,
        label,
        function,
        two_class_note="Precision, recall and F-measure are those of the class {positive}.",
        multiclass_note="Precision, recall and F-measure are macro averages.",
    )


METRICS = {
    metric.name: metric
    for metric in [
        Metric("mistakes", "Mistake", lambda run: 100 * run.mistakes / run.n_rows, greater_is_better=False),
        Metric(
            "time",
            "Time",
            lambda run: run.seconds,
            unit="s",
            greater_is_better=False,
            bounds=(0, math.inf),
            kinds=_CLASSIFICATION + _REGRESSION + _RATINGS,
        ),
        Metric("accuracy", "Accuracy", lambda run: 100 * (run.n_rows - run.mistakes) / run.n_rows),
        _build_class_metric("precision", "Precision", lambda run: 100 * run.average_ratio(run.predicted_counts)),
        _build_class_metric("recall", "Recall", lambda run: 100 * run.average_ratio(run.true_counts)),
        _build_class_metric(
            "f_measure", "F-measure", lambda run: 100 * run.average_ratio((run.predicted_counts + run.true_counts) / 2)
        ),
        Metric("mcc", "MCC", lambda run: 100 * run.compute_mcc(), bounds=(-100, 100)),
        Metric("balanced_accuracy", "Balanced accuracy", lambda run: 100 * run.compute_balanced_accuracy()),
        Metric("kappa", "Kappa", lambda run: 100 * run.compute_kappa(), bounds=(-100, 100)),
        Metric(
            "kappa_temporal", "Temporal kappa", lambda run: 100 * run.compute_temporal_kappa(), bounds=(-math.inf, 100)
        ),
        Metric(
            "cost",
            "Cost",
            lambda run: float(run.losses.sum()),
            unit="",
            greater_is_better=False,
            bounds=(0, math.inf),
            is_total=True,
        ),
        Metric(
            "regret",
            "Regret",
            lambda run: None if run.regrets is None else float(run.regrets.sum()),
            unit="",
            greater_is_better=False,
            bounds=(-math.inf, math.inf),
            decimals=1,
            is_total=True,
            kinds=_CLASSIFICATION + _REGRESSION,
            note="Regret is the total loss (mistakes, costs or squared errors) minus that of the true concept.",
        ),
        Metric(
            "roc_auc",
            "ROC AUC",
            lambda run: run.compute_roc_auc_percent(),
            requires_scores=True,
            multiclass_note="ROC AUC is the one-vs-rest macro average over the classes in the target.",
        ),
        Metric(
            "average_precision",
            "Average precision",
            lambda run: run.compute_average_precision_percent(),
            requires_scores=True,
            two_class_note="Average precision is that of the class {positive}.",
            multiclass_note="Average precision is the one-vs-rest macro average over the classes in the target.",
        ),
        Metric(
            "log_loss",
            "Log loss",
            lambda run: run.compute_log_loss(),
            unit="",
            greater_is_better=False,
            bounds=(0, math.inf),
            decimals=3,
            requires_scores=True,
        ),
        _build_error_metric("mae", "MAE", lambda run: abs(run.residuals).mean(), kinds=_REGRESSION + _RATINGS),
        _build_error_metric("rmse", "RMSE", lambda run: run.compute_rmse(), kinds=_REGRESSION + _RATINGS),
        _build_error_metric(
            "relative_rmse",
            "Relative RMSE",
            lambda run: run.compute_relative_rmse(),
            has_label_unit=False,
            note="Relative RMSE is the RMSE over the standard deviation of the labels that are scored.",
        ),
        Metric(
            "r2",
            "R²",
            lambda run: 1 - run.compute_relative_rmse() ** 2,
            unit="",
            bounds=(-math.inf, 1),
            decimals=3,
            kinds=_REGRESSION,
        ),
        Metric(
            "coverage",
            "Coverage",
            lambda run: run.compute_coverage_percent(),
            decimals=1,
            requires_scores=True,
            is_ranked=False,
            kinds=_REGRESSION,
            note="Coverage is the share of the labels within their {coverage}% prediction intervals.",
        ),
        _build_error_metric(
            "interval_width",
            "Interval width",
            lambda run: run.compute_interval_width(),
            requires_scores=True,
            note="Interval width is the mean of the {coverage}% prediction intervals that are bounded.",
        ),
    ]
}


class Predictions(Protocol):
    """Anything that holds true and predicted labels."""

    @property
    def y_true(self) -> np.ndarray: ...

    @property
    def y_pred(self) -> np.ndarray: ...


def get_metric_names(kind: str = "classification") -> list[str]:
    """Return the names of the metrics for experiments of one kind: "classification", "regression" or "ratings"."""
    return [name for name, metric in METRICS.items() if kind in metric.kinds]


def choose_main_metric(names: Iterable[str], default: str) -> str:
    """Return the first of `names` that measures the quality of the predictions."""
    return next((name for name in names if METRICS[name].is_ranked and not METRICS[name].is_duration), default)


def requires_scores(names: Iterable[str]) -> bool:
    """Return whether any of the named metrics needs each row's scores."""
    return any(METRICS[name].requires_scores for name in names)


def count_mistakes(run: Predictions) -> int:
    return int((run.y_true != run.y_pred).sum())
