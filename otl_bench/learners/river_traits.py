"""The properties of a model with river's interface. river need not be installed."""

import sys
from typing import Any

_LINEAR_MODELS = ("LogisticRegression", "Perceptron", "SoftmaxRegression", "LinearRegression")
_COUNT_MODELS = ("MultinomialNB", "ComplementNB")
# Their results do not depend on keys whose value is 0.
_ZERO_INVARIANT_MODELS = ("PAClassifier", "PARegressor", "Normalizer", "MaxAbsScaler", *_COUNT_MODELS)


def _is_instance(model: object, base_class_name: str) -> bool:
    """A model of river exists only after river has been imported."""
    return "river.base" in sys.modules and isinstance(model, getattr(sys.modules["river.base"], base_class_name))


def _get_river_class_name(model: object) -> str:
    """Return "" for a class from elsewhere, such as a subclass that may behave differently."""
    return type(model).__name__ if type(model).__module__.startswith("river.") else ""


def _get_final_step(model: Any) -> Any:
    while _is_instance(model, "Estimator") and hasattr(model, "_last_step"):
        model = model._last_step
    return model


def _get_components(model: Any) -> list[Any]:
    """Return the models to which `model` passes its rows."""
    match _get_river_class_name(model):
        case "Pipeline":
            return [component for step in model.steps.values() for component in _get_components(step)]
        case "OneVsRestClassifier" | "OneVsOneClassifier":
            return _get_components(model.classifier)
    return [model]


def get_estimator_type(model: object) -> str | None:
    """`model` may be a class."""
    model_class = model if isinstance(model, type) else type(_get_final_step(model))
    names = ("Classifier", "Regressor", "Clusterer") if "river.base" in sys.modules else ()
    return next(
        (name.lower() for name in names if issubclass(model_class, getattr(sys.modules["river.base"], name))), None
    )


def supports_multiclass(model: object) -> bool:
    return bool(getattr(_get_final_step(model), "_multiclass", True))


def has_probabilities(model: Any) -> bool:
    """river's base class has a `predict_proba_one` that raises NotImplementedError."""
    model = _get_final_step(model)
    if not _is_instance(model, "Classifier"):
        return hasattr(model, "predict_proba_one")
    if type(model).predict_proba_one is sys.modules["river.base"].Classifier.predict_proba_one:
        return False
    if _get_river_class_name(model) == "VotingClassifier":
        return model.use_probabilities
    return not _is_instance(model, "Wrapper") or has_probabilities(model._wrapped_model)


def treats_absent_as_zero(model: object) -> bool:
    return all(map(_ignores_zeros, _get_components(model)))


def counts_keys_as_vocabulary(model: object) -> bool:
    """Such a model must learn one row with all keys. After that, zeros have no effect on it."""
    return any(_get_river_class_name(component) in _COUNT_MODELS for component in _get_components(model))


def _ignores_zeros(model: Any) -> bool:
    name = _get_river_class_name(model)
    if name not in _LINEAR_MODELS:
        return name in _ZERO_INVARIANT_MODELS or bool(getattr(model, "accepts_sparse", False))
    # A penalty, momentum or a random initial value changes a weight whose gradient is 0, if its key is present.
    has_penalty = model.l2 or getattr(model, "l1", 0)
    starts_at_zero = not hasattr(model, "initializer") or _get_river_class_name(model.initializer) == "Zeros"
    return not has_penalty and starts_at_zero and _get_river_class_name(model.optimizer) in ("SGD", "AdaGrad")
