"""TransferPipeline as a library object."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

from otl_bench import (
    FGM,
    PA,
    PAIO,
    Adapted,
    CCAMap,
    HetOTLMS,
    HomOTLMS,
    NaiveBayes,
    Standardize,
    TabularEncoder,
    Tfidf,
    TransferPipeline,
    UnitRows,
    evaluate_prequential,
)
from otl_bench._utils.cache import LRUCache
from tests.support import make_domain

X_SOURCE, Y_SOURCE = map(np.concatenate, zip(make_domain("south"), make_domain("west"), strict=True))
DOMAIN = np.repeat(["south", "west"], 40)
X, Y = make_domain("north")


def fit_pipeline(*steps, **parameters):
    return TransferPipeline(list(steps), **parameters).fit(X_SOURCE, Y_SOURCE, domain=DOMAIN)


@pytest.mark.parametrize("step", [Standardize(), MaxAbsScaler()])
@pytest.mark.parametrize("learner", [HomOTLMS(horizon=40), Adapted(warmup=10)])
def test_a_pipeline_equals_its_parts_and_leaves_them_unfitted(step, learner):
    fitted_step = clone(step).fit(X_SOURCE)
    fitted_learner = clone(learner).fit(fitted_step.transform(X_SOURCE), Y_SOURCE, DOMAIN)
    expected = fitted_learner.prequential(fitted_step.transform(X), Y)
    assert np.array_equal(fit_pipeline(step, learner).prequential(X, Y), expected)
    assert not hasattr(step, "n_features_in_")
    assert not hasattr(learner, "classes_")


def test_single_rows_a_pickle_and_a_whole_stream_agree():
    model = fit_pipeline(Tfidf(), HomOTLMS(horizon=40))
    expected = evaluate_prequential(clone(model).fit(X_SOURCE, Y_SOURCE, DOMAIN), X, Y).y_pred
    predictions = []
    for index in range(20):
        predictions.extend(model.predict(X[[index]]))
        model.partial_fit(X[[index]], Y[[index]])
    predictions.extend(pickle.loads(pickle.dumps(model)).prequential(X[20:], Y[20:]))
    assert np.array_equal(predictions, expected)


def test_grid_search_sets_the_parameters_of_the_steps_and_the_learner():
    grid = {"fgm__B": [1, 6], "homotlms__C": [0.01, 1]}
    search = GridSearchCV(TransferPipeline([FGM(), HomOTLMS()]), grid, cv=LeaveOneGroupOut(), error_score="raise")
    best_model = search.fit(X_SOURCE, Y_SOURCE, groups=DOMAIN, domain=DOMAIN).best_estimator_
    assert search.best_params_ == {"fgm__B": best_model.steps_[0].B, "homotlms__C": best_model.learner_.C}
    assert best_model.learner_.sources_ == ["south", "west"]
    assert isinstance(best_model.set_params(homotlms=PAIO()).steps[1], PAIO)


def test_a_pipeline_passes_the_estimator_checks():
    reason = "a weight decides how often a row is drawn"
    expected_failures = {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    expected_failures["check_classifier_data_not_an_array"] = "a DataFrame is encoded, and an array is not"
    check_estimator(TransferPipeline([UnitRows(), PA()]), expected_failed_checks=expected_failures, on_skip=None)


def test_columns_refer_to_the_input_and_follow_the_steps():
    model = fit_pipeline(FGM(B=1), HetOTLMS(columns={"south": [0, 1, 2, 3]}))
    expected_mask = model.steps_[0].transform_feature_mask(np.arange(6) < 4)
    assert np.array_equal(model.learner_.columns["south"], expected_mask)
    coverage_model = fit_pipeline(Standardize(), PA(), columns={"south": 2})
    assert coverage_model.steps_[0].mean_[2:] == pytest.approx(X_SOURCE[40:, 2:].mean(axis=0))


def test_a_selection_of_all_input_columns_is_valid_after_a_step():
    frame = pd.DataFrame(X_SOURCE, columns=list("abcdef"))
    model = TransferPipeline([FGM(B=1), PAIO(columns=list("abcdef"))]).fit(frame, Y_SOURCE, DOMAIN)
    assert np.array_equal(
        model.predict(frame), TransferPipeline([FGM(B=1), PAIO()]).fit(frame, Y_SOURCE, DOMAIN).predict(frame)
    )


def test_without_pretraining_the_learner_starts_from_zero():
    expected = PA().prequential(Standardize().fit(X_SOURCE).transform(X), Y, classes=[0, 1])
    assert np.array_equal(fit_pipeline(Standardize(), PA(), pretrain=False).prequential(X, Y), expected)


def test_only_stateless_steps_stream_without_fit():
    expected = PA().prequential(UnitRows().fit_transform(X), Y, classes=[0, 1])
    assert np.array_equal(TransferPipeline([UnitRows(), PA()]).prequential(X, Y, classes=[0, 1]), expected)
    with pytest.raises(NotFittedError, match="Standardize needs sources"):
        TransferPipeline([Standardize(), PA()]).prequential(X, Y, classes=[0, 1])


def test_a_paired_step_maps_each_side():
    projection = np.random.RandomState(0).normal(size=(6, 9))
    pairs = X_SOURCE, X_SOURCE @ projection
    model = TransferPipeline([CCAMap(components=6), PAIO()]).fit(X_SOURCE, Y_SOURCE, pairs=pairs)
    assert model.score(X @ projection, Y) > 0.7
    with pytest.raises(ValueError, match="CCAMap needs pairs"):
        model.fit(X_SOURCE, Y_SOURCE)


def test_a_table_gets_an_encoder_and_a_matrix_does_not():
    frame = pd.DataFrame(X_SOURCE, columns=list("abcdef"))
    assert fit_pipeline(PAIO()).steps_ == []
    assert [type(step) for step in TransferPipeline([PAIO()]).fit(frame, Y_SOURCE).steps_] == [TabularEncoder]


@pytest.mark.parametrize("steps", [[TabularEncoder(scale=False)], [Tfidf()]])
def test_raw_values_are_kept_on_request_and_for_a_step_that_needs_counts(steps):
    expected = evaluate_prequential(fit_pipeline(*[step for step in steps if isinstance(step, Tfidf)], PAIO()), X, Y)
    model = TransferPipeline([*steps, PAIO()]).fit(pd.DataFrame(X_SOURCE), Y_SOURCE, DOMAIN)
    assert np.array_equal(evaluate_prequential(model, pd.DataFrame(X), Y).scores, expected.scores)


def test_pipelines_that_share_a_cache_fit_equal_steps_once():
    cache = LRUCache(2)
    models = [TransferPipeline([FGM(B=B), PA()]).fit(X_SOURCE, Y_SOURCE, cache=cache) for B in (1, 1, 2)]
    assert models[0].steps_[0] is models[1].steps_[0]
    assert models[2].steps_[0].B == 2


def convert_to_table(X):
    return pd.DataFrame({"kind": np.where(X[:, 0], "some", "none"), "b": X[:, 1], "c": X[:, 2]})


@pytest.mark.parametrize(
    ("step", "convert"),
    [
        (make_column_transformer((OneHotEncoder(), [0]), (MaxAbsScaler(), [1, 2])), convert_to_table),
        (make_column_transformer((OneHotEncoder(), ["kind"]), (MaxAbsScaler(), ["c"])), convert_to_table),
        (SimpleImputer(), lambda X: np.where(X == 2, np.nan, X)),
        (TfidfVectorizer(), lambda X: [" ".join(f"word{index}" for index in np.flatnonzero(row)) for row in X]),
    ],
)
def test_a_first_step_from_scikit_learn_gets_the_input_as_it_is(step, convert):
    fitted_step = clone(step).fit(convert(X_SOURCE))
    learner = PAIO().fit(fitted_step.transform(convert(X_SOURCE)), Y_SOURCE)
    model = TransferPipeline([step, PAIO()]).fit(convert(X_SOURCE), Y_SOURCE)
    expected = evaluate_prequential(learner, fitted_step.transform(convert(X)), Y).scores
    np.testing.assert_allclose(evaluate_prequential(model, convert(X), Y).scores, expected)


def test_probabilities_are_available_if_the_learner_has_them():
    assert not hasattr(TransferPipeline([PAIO()]), "predict_proba")
    assert fit_pipeline(NaiveBayes()).predict_proba(X).sum(axis=1) == pytest.approx(np.ones(40))


def test_the_last_step_must_be_a_learner():
    with pytest.raises(TypeError, match="ends with an OnlineClassifier"):
        fit_pipeline(Standardize())
