"""Baselines from river and Vowpal Wabbit. They need the extra `peers`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

import numpy as np

from otl_bench._numeric.rows import Array
from otl_bench._utils.hashing import create_rng
from otl_bench._utils.optional import import_optional_module
from otl_bench._utils.parameters import PositiveFloat, PositiveInt
from otl_bench.learners.experts import Expert
from otl_bench.learners.external import ExternalClassifier, ExternalLearner
from otl_bench.learners.regressor import OnlineRegressor
from otl_bench.learners.row_by_row import RiverExpert
from otl_bench.learners.sources import Sources
from otl_bench.registry import SourceMode

MAX_FOREST_FEATURES = 10_000


def check_river_tree_size(name: str, n_features: int) -> None:
    if n_features > MAX_FOREST_FEATURES:
        raise ValueError(
            f"{name} takes at most {MAX_FOREST_FEATURES:,} columns, because river needs each of them "
            f"in every row, zeros included; found {n_features:,}. Select fewer first, for example with the step fgm"
        )


class _ThirdPartyClassifier(ExternalClassifier):
    source_mode: ClassVar[SourceMode] = "pretrain"
    scores_are_logits: ClassVar[bool] = True


class RiverLogistic(_ThirdPartyClassifier):
    """river's logistic regression with AdaGrad, for two classes.

    Parameters
    ----------
    learning_rate : float, default=0.5
        AdaGrad's learning rate.
    shuffle, random_state
        As in `PAIO`.

    Examples
    --------
    >>> RiverLogistic().prequential([[1, 0], [0, 1], [0, 2]], [1, -1, -1])
    array([ 1,  1, -1])

    References
    ----------
    river's `linear_model.LogisticRegression`.
    """

    config_name: ClassVar[str] = "RiverLogistic"
    required_module: ClassVar[str] = "river"
    two_classes_only: ClassVar[bool] = True
    learning_rate: PositiveFloat = 0.5

    def build(self, sources: Sources | None) -> Expert:
        optimizer = import_optional_module("river.optim", self.config_name).AdaGrad(self.learning_rate)
        model = import_optional_module("river.linear_model", self.config_name).LogisticRegression(optimizer)
        return self._pretrain(RiverExpert(model, self.classes_), sources)


class _AdaptiveRandomForest(ExternalLearner):
    source_mode: ClassVar[SourceMode] = "pretrain"
    required_module: ClassVar[str] = "river"
    n_models: PositiveInt = 10
    grace_period: PositiveInt = 50

    def check_size(self, n_features: int, n_classes: int, n_sources: int) -> None:
        super().check_size(n_features, n_classes, n_sources)
        check_river_tree_size("AdaptiveRandomForest", n_features)

    def _create_expert(self, class_name: str, **options: object) -> RiverExpert:
        forest_class = getattr(import_optional_module("river.forest", "AdaptiveRandomForest"), class_name)
        seed = create_rng(None).randint(2**31 - 1) if self.random_state is None else self.random_state
        model = forest_class(n_models=self.n_models, grace_period=self.grace_period, seed=int(seed), **options)
        return RiverExpert(model, self._get_classes())


class AdaptiveRandomForest(_AdaptiveRandomForest, _ThirdPartyClassifier):
    """river's adaptive random forest: Hoeffding trees with drift detection.

    Parameters
    ----------
    n_models : int, default=10
        The number of trees.
    grace_period : int, default=50
        The number of rows that a leaf observes between two split attempts.
    shuffle : bool, default=True
        Whether the source rows are shuffled before training.
    random_state : int or None, default=0
        The seed of the forest, of that shuffle, and of the resampling by `sample_weight`.

    Examples
    --------
    >>> AdaptiveRandomForest().partial_fit([[0], [1]] * 50, [-1, 1] * 50).predict([[0], [1]])
    array([-1,  1])

    References
    ----------
    Gomes et al. Adaptive random forests for evolving data stream classification. Machine Learning, 2017.
    """

    config_name: ClassVar[str] = "AdaptiveRandomForest"

    def build(self, sources: Sources | None) -> Expert:
        return self._pretrain(self._create_expert("ARFClassifier"), sources)


class AdaptiveRandomForestRegressor(_AdaptiveRandomForest, OnlineRegressor):
    """river's adaptive random forest of regression trees with drift detection.

    A leaf predicts its mean, a split chooses among 60% of the columns, and the trees are averaged. On tables, that
    is more accurate than river's defaults.

    Parameters
    ----------
    n_models, grace_period, shuffle, random_state
        As in `AdaptiveRandomForest`.

    Examples
    --------
    >>> AdaptiveRandomForestRegressor().partial_fit([[0], [1]] * 200, [10, 20] * 200).predict([[0], [1]]).round()
    array([10., 20.])

    References
    ----------
    Gomes, Barddal, Ferreira and Bifet. Adaptive random forests for data stream regression. ESANN, 2018.
    """

    config_name: ClassVar[str] = "AdaptiveRandomForest"

    def build(self, sources: Sources | None) -> Expert:
        options = {"leaf_prediction": "mean", "max_features": 0.6, "aggregation_method": "mean"}
        return self._pretrain(self._create_expert("ARFRegressor", **options), sources)


class VowpalWabbit(_ThirdPartyClassifier):
    """Vowpal Wabbit with logistic loss and adaptive steps, for two classes.

    Parameters
    ----------
    learning_rate : float, default=0.5
        The option `--learning_rate`.
    normalized : bool, default=True
        The option `--normalized`, which is Vowpal Wabbit's default: it adapts the steps to each feature's scale.
    shuffle, random_state
        As in `PAIO`.

    Examples
    --------
    >>> VowpalWabbit(learning_rate=2.0, normalized=False)
    VowpalWabbit(learning_rate=2.0, normalized=False)

    References
    ----------
    The package `vowpalwabbit`, with the options `--loss_function=logistic --adaptive --invariant`.
    """

    config_name: ClassVar[str] = "VowpalWabbit"
    required_module: ClassVar[str] = "vowpalwabbit"
    two_classes_only: ClassVar[bool] = True
    learning_rate: PositiveFloat = 0.5
    normalized: bool = True

    def build(self, sources: Sources | None) -> Expert:
        hash_bits = max(self.n_features_in_.bit_length(), 18)
        arguments = ["--quiet", "--loss_function=logistic", f"-b{hash_bits}", "--adaptive", "--invariant"]
        arguments.append(f"--learning_rate={self.learning_rate}")
        if self.normalized:
            arguments.append("--normalized")
        return self._pretrain(_VowpalExpert(_VowpalModel(arguments), self.classes_), sources)


class _VowpalModel:
    """Vowpal Wabbit behind river's interface. It is copied and pickled through its own model file."""

    accepts_sparse = True

    def __init__(self, arguments: list[str], saved_model: bytes = b"") -> None:
        self.arguments = arguments
        self.logit = 0.0  # of the last prediction
        self._predicted_row: dict[int, float] | None = None
        self._predicted_text = ""
        with TemporaryDirectory() as directory:
            if saved_model:
                path = Path(directory, "model")
                path.write_bytes(saved_model)
                arguments = [*arguments, "-i", str(path)]
            self.workspace = import_optional_module("vowpalwabbit", "VowpalWabbit").Workspace(arg_list=arguments)

    def __reduce__(self) -> tuple[type, tuple[list[str], bytes]]:
        with TemporaryDirectory() as directory:
            path = Path(directory, "model")
            self.workspace.save(path)
            return _VowpalModel, (self.arguments, path.read_bytes())

    def predict_one(self, row: dict[int, float]) -> bool:
        self._predicted_row = row
        self._predicted_text = format_vowpal_example(row)
        self.logit = self.workspace.predict(self._predicted_text)
        return self.logit >= 0

    def learn_one(self, row: dict[int, float], label: bool) -> None:
        text = self._predicted_text if row is self._predicted_row else format_vowpal_example(row)
        self.workspace.learn(f"{1 if label else -1} {text}")


class _VowpalExpert(RiverExpert):
    def score_row(self, row: dict[int, float]) -> Array:
        """The row has just been predicted."""
        return np.array([[self.model.logit]])


def format_vowpal_example(row: dict[int, float]) -> str:
    return "| " + " ".join([f"{column}:{value:.7g}" for column, value in row.items()])
