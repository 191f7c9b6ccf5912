"""StackOTLRegressor's tuned numbers. None has the label's unit."""

from otl_bench.learners.stack.settings import ORDERED, TARGET_ONLY, TRANSFER, Prior

# A "target" score predicts a label's difference from the mean so far, and a "residual" one that from the vote.
_SMALL, _MEDIUM = 5e-4, 0.03  # variances
PRIORS = {
    "target linear": Prior(TARGET_ONLY, 0.05, _MEDIUM, 0.4),
    "target neighbors": Prior(TARGET_ONLY, 0, _MEDIUM, 0.1),
    "target forest": Prior(TARGET_ONLY, 0.1, _MEDIUM, 0.5),
    "target sparse": Prior(TARGET_ONLY, 0.1, _MEDIUM, 1),
    "source vote": Prior(TRANSFER, 0.85, _MEDIUM),
    "pooled model": Prior(TRANSFER, 0, _MEDIUM),
    "residual linear": Prior(TRANSFER, 0.15, _MEDIUM),
    "residual neighbors": Prior(TRANSFER, 0.2, _MEDIUM),
    "residual forest": Prior(TRANSFER, 0.25, _MEDIUM),
    "residual sparse": Prior(TRANSFER, 0.6, _MEDIUM),
    "last label": Prior(ORDERED, 0.2, _MEDIUM),
    "second last label": Prior(ORDERED, 0, _MEDIUM),
    "older label": Prior(ORDERED, 0, _SMALL),
    "last residual": Prior(ORDERED, 0.1, _MEDIUM),
    "tracking": Prior(ORDERED, 0, _MEDIUM),
    "transition": Prior(ORDERED, 0, _MEDIUM),
    "transition forest": Prior(ORDERED, 0.1, _MEDIUM),
}

# The meta-learner
META_PROCESS_NOISE, ORDERED_PROCESS_NOISE = 2e-5, 1e-4
ORDERED_PRIOR = 0.2
ORDERED_SHRINKAGE = 0.7
META_LEARNING_RATE, META_FORGETTING = 0.15, 0.01  # of its models' shares
NOISE_FORGETTING = 0.03
HUBER_THRESHOLD = 2.0  # in standard deviations of an error; a larger one moves the weights no further
MAX_NOISE_RATIO = 25.0  # of one squared error to the running variance that it updates
SURPRISE_PROCESS_NOISE = 0.05  # after a larger error
MIN_NOISE_RATIO = 4.0  # to a prediction's variance, so that a few equal labels cannot fix the weights
MIN_RECENT_NOISE = 0.5  # relative to that of the whole stream, so that quiet periods do not decide the weights

# The sources
MAX_SCALE_RATIO = 5.0  # between the deviations of two sources' labels that have the same unit
MAX_MEAN_DISTANCE = 4.0  # between their means, in the larger deviation
OTHER_UNIT_RATIO = 8.0  # between the target's deviation and the expected one, beyond which it has another unit
POOLED_PRIOR = 1.0  # in the vote, where all models of single sources have at most as much
POOLED_LINEAR_SHARES = 0.6, 0.0  # of the ridge regression that each boosted model corrects
BOOSTING_ROUNDS, ROWS_PER_ROUND = 150, 25  # fewer rows get fewer rounds
BOOSTING_OPTIONS = {"num_leaves": 20, "min_data_in_leaf": 4, "learning_rate": 0.12, "lambda_l2": 1}
VOTE_LEARNING_RATE, VOTE_FORGETTING = 0.03, 0.005
SLOPE_VARIANCE = 0.1  # relative to the square of its prior mean
# A model's bias has the first, plus this share of its own square, as its variance.
OFFSET_VARIANCE, BIAS_SHARE = 0.05, 0.25

# The base learners. A weight's variance is relative to the noise's.
LINEAR_VARIANCE, LINEAR_PROCESS_NOISE = 0.03, 1e-3
TRACKING_VARIANCE, TRACKING_PROCESS_NOISE = 0.02, 0.04
TRANSITION_VARIANCE, TRANSITION_PROCESS_NOISE = 0.1, 3e-3
SPARSE_VARIANCE, MIN_SPARSE_VARIANCE = 2.0, 0.05
LINEAR_SHARE = 0.5  # of the linear model's prediction, which a forest corrects; trees do not extrapolate
TREE_COUNT, CANDIDATE_COUNT = 24, 24
FOREST_GROWTH = 1.0  # the share by which the rows grow between two rebuilds
LEAF_SIZES = {"target": 2, "residual": 10, "transition": 8}
LAG_COUNT = 48
MIN_ERROR_SCALE = 0.1
