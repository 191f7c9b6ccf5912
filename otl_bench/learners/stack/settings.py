"""StackOTL's tuned numbers: the meta-learner's priors, a few constants, and the base learners' parameters.

The other modules have only limits on time and memory.
"""

from typing import Annotated, Any, ClassVar, NamedTuple

from otl_bench._utils.estimator import DataclassEstimator
from otl_bench._utils.parameters import NonNegativeFloat, PositiveFloat, PositiveInt, require_integer

# The meta-learner's models. Each has the scores of those before it, and more.
TARGET_ONLY, TRANSFER, ORDERED = range(3)


class Prior(NamedTuple):
    """The Gaussian prior of one score's weight in the meta-learner."""

    first_model: int
    mean: float
    variance: float
    target_only_mean: float = 0.0
    warmup: float = 0.0  # the score is multiplied by h² / (h² + warmup²), for a class-balanced sample size h
    is_normalized: bool = False  # the score is no logit, so it is divided by its running root mean square
    needs_each_class: bool = False  # it misleads until every class has rows, so more classes lengthen its warm-up


# The scores share a few values, which leaves less to overfit.
_WEAK, _STRONG, _DOMINANT = 0.2, 0.5, 3  # means
_SMALL, _MEDIUM, _LARGE = 0.005, 0.05, 0.5  # variances
_MINIMAL, _SHORT, _LONG = 2, 20, 100  # warm-ups
PRIORS = {
    "target linear": Prior(TARGET_ONLY, 0, _SMALL, _STRONG, _MINIMAL),
    "forest": Prior(TARGET_ONLY, _WEAK, _MEDIUM, _STRONG, _MINIMAL),
    "kernel vote": Prior(TARGET_ONLY, _STRONG, _MEDIUM, _WEAK, _SHORT),
    "nearest row": Prior(TARGET_ONLY, _WEAK, _MEDIUM, _WEAK, _SHORT),
    "nearest recent row": Prior(TARGET_ONLY, 0, _SMALL, _WEAK, _SHORT),
    "intercept": Prior(TARGET_ONLY, 0, 2),
    "source vote": Prior(TRANSFER, _STRONG, _SMALL),
    "source linear": Prior(TRANSFER, 0, _SMALL),
    "source trees": Prior(TRANSFER, _STRONG, _SMALL),
    "residual linear": Prior(TRANSFER, _STRONG, _SMALL, warmup=_MINIMAL),
    "pooled vote": Prior(TRANSFER, 0, _MEDIUM),
    "pooled nearest row": Prior(TRANSFER, _STRONG, _MEDIUM),
    "last label": Prior(ORDERED, _WEAK, _MEDIUM, warmup=_MINIMAL),
    "older label": Prior(ORDERED, 0, _SMALL, warmup=_SHORT),
    "detrended": Prior(ORDERED, 0, _SMALL, warmup=_MINIMAL),
    "transition": Prior(ORDERED, _WEAK, _SMALL, warmup=_MINIMAL),
    "text intercept": Prior(TARGET_ONLY, 0, _SMALL),
    "embedding linear": Prior(TARGET_ONLY, 1, _LARGE, 1, _MINIMAL),
    "embedding vote": Prior(TARGET_ONLY, 1, _LARGE, 1, _LONG, is_normalized=True, needs_each_class=True),
    "pooled linear": Prior(TRANSFER, _STRONG, _MEDIUM),
    "target text model": Prior(TARGET_ONLY, 1, _LARGE, 1, _LONG, is_normalized=True),
    "source naive Bayes": Prior(TRANSFER, _STRONG, _LARGE, warmup=_LONG, is_normalized=True),
    "transfer AROW": Prior(TRANSFER, _DOMINANT, _LARGE, is_normalized=True),
    "classifier": Prior(TRANSFER, _WEAK, _LARGE, warmup=_MINIMAL, is_normalized=True),
}

# The meta-learner
TARGET_ONLY_PRIOR = 0.01  # the probability of that model, if the rows are independent
SWITCH_RATE = 0.001  # of the fixed share between its models
ORDERED_SHRINKAGE = 0.3  # of the other scores' prior means, in the model of an ordered stream
MAX_CLASS_FACTOR = 5.0
CALIBRATION_WEIGHT = 5.0  # in a score's root mean square, the sample of source rows counts as this many target rows

# Runs of one class, and concept drift
RUN_LENGTH_FACTOR = 3.0  # a row counts half after this many times the usual run length of its class
MIN_ROW_WEIGHT = 0.1
SINGLE_CLASS_WEIGHT = 0.02  # of a row in the class-balanced sample size, while all rows are of one class
DRIFT_THRESHOLD = 12.0  # in log odds; a class needs at least eleven mistakes
DRIFT_PRIOR_ROWS = 10.0  # in each class's error rate; half of them are mistakes
MIN_ERROR_RATE = 0.1  # so that a short run of hard rows is no drift
MIN_REBUILD_ROWS = 16  # between rebuilds of the forest; as many of each class outlast a drift

# The sources
TYPICAL_SKILL = 0.6  # that the priors assume, and that of a source that is too small to test
MIN_SKILL = 0.05
MIN_TESTABLE_ROWS = 50
MAX_TESTABLE_ERROR = 0.06  # the standard error of the balanced accuracy
SUFFICIENT_GAIN = 0.08  # over chance, in the balanced accuracy, even if it is within three standard errors
VOTE_LEARNING_RATE = 0.3
VOTE_FORGETTING = 0.02
SOURCE_VARIANCE = 0.3  # of a weight of a source's logistic regression, and of a source model's slope in the vote
SOURCE_REGRESSION_VARIANCE = 0.1  # of a weight of a source's ridge regression, relative to the noise
FULL_VARIANCE_ROWS = 3000  # with fewer source rows, their pooled logistic regression is shrunk more
BOOSTING_OPTIONS: dict[str, Any] = {
    "num_leaves": 12,
    "max_bin": 63,
    "min_data_in_leaf": 10,
    "learning_rate": 0.15,
    "lambda_l2": 5,
    "feature_fraction": 0.6,
}

# The columns of a bare matrix
MEASUREMENT_MEAN = 20.0  # a larger mean is not that of a word count
FREQUENT_SHARE = 0.1  # of the rows: those that a frequent column has, or those in which a measurement is negative
TABLE_SHARES = 0.5, 0.7  # of the non-zeros that lie in frequent columns: text has less, and a table has more

# The dense views
MAX_Z_SCORE = 4.0
NARROW_TABLE_COLUMNS = 64  # more columns share the same total prior variance
EMBEDDING_VARIANCE_FACTOR = 100.0  # an embedding has unit length, not unit variance in each column
VOTING_ROWS = 4  # of a leaf, the latest ones
AVERAGED_ROWS = 24  # as many, for numeric labels
SOURCE_LEAF_SIZE = 2  # of a regression tree
MIN_RELATIVE_DISTANCE = 0.05  # added to that of a nearest row, so that a duplicate has a finite score
TREND_RATE = 1 / 24
TRACKING_VARIANCE = 0.5


class BaseLearner(DataclassEstimator):
    name: ClassVar[str]


class SparseLearner(BaseLearner):
    """Multinomial naive Bayes and AROW on sparse columns, each once on the target alone and once from the sources.

    Parameters
    ----------
    rate_floor : float
        The idf is -log(rate_floor + document frequency).
    smoothing, source_share, background_share : float
        The prior counts of naive Bayes: a constant, and a share of the sources' counts. Those are by class in the model
        from the sources, and regardless of class in the other.
    relevance_smoothing : float
        A column's relevance is its log ratio between the classes in the sources, with this added to each count.
    source_relevance_gain, target_relevance_gain : float
        A weight's prior standard deviation is 1 + gain * relevance, in the source models and in the transfer model.
    emphasis : float
        The transfer model's inputs are multiplied by 1 + emphasis * |the current log likelihood ratio|.
    noise, shrinkage : float
        AROW's `r`, and a factor on its precision update.
    min_variance : float
        The lower bound of a weight's variance, which lets the models follow gradual concept drift.
    transfer_warmup : float
        The class-balanced sample size at which the steps of the transfer model are halved.
    source_weight, source_weight_variance : float
        The prior mean of the sum of the sources' weights in the transfer model, and the prior variance of each.
    """

    name: ClassVar[str] = "sparse"
    rate_floor: PositiveFloat = 0.001
    smoothing: PositiveFloat = 0.005
    source_share: NonNegativeFloat = 0.02
    background_share: NonNegativeFloat = 0.07
    relevance_smoothing: PositiveFloat = 0.3
    source_relevance_gain: NonNegativeFloat = 2.5
    target_relevance_gain: NonNegativeFloat = 0.4
    emphasis: NonNegativeFloat = 0.4
    noise: PositiveFloat = 0.5
    shrinkage: PositiveFloat = 0.3
    min_variance: NonNegativeFloat = 0.05
    transfer_warmup: NonNegativeFloat = 20.0
    source_weight: NonNegativeFloat = 0.35
    source_weight_variance: PositiveFloat = 0.03


class LinearLearner(BaseLearner):
    """A Bayesian logistic regression on the target alone, the sources' models, and a correction of their vote.

    An embedding also gets one that learns the pooled sources and then the target.

    Parameters
    ----------
    target_variance, residual_variance : float
        The prior variance of a weight, in the first model and in the correction.
    process_noise : float
        The share of that variance that a weight regains at each row.
    """

    name: ClassVar[str] = "linear"
    target_variance: PositiveFloat = 0.3
    residual_variance: PositiveFloat = 0.06
    process_noise: NonNegativeFloat = 1e-3


class TreeLearner(BaseLearner):
    """Boosted trees on the sources, and randomized trees on each source and on the target.

    Parameters
    ----------
    n_source_rounds : int
        The number of boosting rounds.
    n_trees, n_candidates : int
        The size of the target's forest, and the number of random splits of which a node takes the best.
    window_size : int
        The number of latest target rows on which that forest is rebuilt.
    """

    name: ClassVar[str] = "trees"
    n_source_rounds: PositiveInt = 80
    n_trees: PositiveInt = 48
    n_candidates: PositiveInt = 12
    window_size: PositiveInt = 8192


class NeighborLearner(BaseLearner):
    """A kernel-weighted vote of the latest target rows, and each class's nearest row among them.

    Parameters
    ----------
    sharpness : float
        A row's vote is about exp(-sharpness * its distance / the mean distance).
    window_size, recent_size : int
        The number of rows that are retained, and that of the latest ones, among which the nearest is found once more.
    """

    name: ClassVar[str] = "neighbors"
    sharpness: PositiveFloat = 10.0
    window_size: PositiveInt = 2048
    recent_size: PositiveInt = 100


class TrackingLearner(BaseLearner):
    """Two logistic regressions that follow concept drift in a table.

    One reads each measurement's deviation from its moving average. The other also reads the row, its difference from
    the last labelled row, and that row's label.

    Parameters
    ----------
    detrended_process_noise, transition_process_noise : float
        The share of its prior variance that a weight regains at each row.
    """

    name: ClassVar[str] = "tracking"
    detrended_process_noise: PositiveFloat = 0.02
    transition_process_noise: PositiveFloat = 5e-4


class LabelHistoryLearner(BaseLearner):
    """An intercept, and the latest labels, from which the meta-learner fits persistence and seasonality.

    Parameters
    ----------
    n_lags : int
        The number of labels. Data without a table view gets the last label only.
    """

    name: ClassVar[str] = "label_history"
    n_lags: Annotated[int, require_integer(1, 1000)] = 50
