"""The estimators through scikit-learn's interface."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import otl_bench as otl
from otl_bench.registry import get_components
from tests.learners.support import create_component
from tests.support import make_domain

X, y = make_domain("north")
RESAMPLING_FAILURES = dict.fromkeys(
    ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
    "an epoch over resampled rows differs from an epoch over repeated ones",
)
SOURCE_FAILURES = dict.fromkeys(
    ["check_estimators_partial_fit_n_features", "check_n_features_in_after_fitting"],
    "partial_fit learns target rows, and needs fit on the sources first",
)
TABLE_FAILURES = {"check_classifier_data_not_an_array": "a DataFrame is encoded, and an array is not"}
UNTRAINED_FAILURES = dict.fromkeys(["check_classifiers_classes", "check_classifiers_train"], "fit learns nothing")
SPECS = {name: spec for name, spec in get_components("algorithm").items() if not spec.required_module}


@pytest.mark.parametrize("name", [*SPECS, "Adapted"])
def test_scikit_learns_checks(name):
    estimator = create_component(SPECS[name]) if name in SPECS else otl.Adapted()
    expected_failures = RESAMPLING_FAILURES | TABLE_FAILURES
    if name not in SPECS or SPECS[name].requires_sources:
        expected_failures |= SOURCE_FAILURES
    if name in ("HetOTL0", "Majority", "NoChange"):
        expected_failures |= UNTRAINED_FAILURES
    if estimator.counts_only:
        expected_failures["check_decision_proba_consistency"] = "the check ignores the tag positive_only"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(estimator, expected_failed_checks=expected_failures, on_fail=None)
    assert sum(result["status"] == "passed" for result in results) > 30
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


@pytest.mark.parametrize("labels", [["ham", "spam"], [False, True], [1.0, 2.0], [-7, 300]])
def test_labels_come_back_as_given(labels):
    given = np.array(labels)[y]
    predicted = otl.HomOTLMS().fit(X, given).prequential(X, given)
    assert predicted.dtype == given.dtype
    assert np.array_equal(predicted, np.array(labels)[otl.HomOTLMS().fit(X, y).prequential(X, y)])


def test_classes_never_come_from_the_stream():
    model = otl.PA()
    with pytest.raises(ValueError, match="classes= in the first call"):
        model.prequential(X, y)
    assert set(model.prequential(X, y, classes=[0, 1])) == {0, 1}


def test_a_transfer_learner_needs_its_sources():
    with pytest.raises(NotFittedError, match="call fit"):
        otl.PAIO().prequential(X, 2 * y - 1)


@pytest.mark.parametrize("convert", [np.array, sp.csr_array, sp.coo_matrix])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_invalid_values_and_column_counts_are_refused(convert, value):
    model = otl.PAIO().fit(convert(X), y)
    invalid = X.copy()
    invalid[3, 2] = value
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        model.prequential(convert(invalid), y)
    with pytest.raises(ValueError, match="features"):
        model.prequential(convert(X[:, 1:]), y)


@pytest.mark.parametrize("indices", [[0, 9], [-1, 2], [5, -3]])
def test_a_malformed_sparse_matrix_never_reaches_a_loop(indices):
    invalid = sp.csr_array(([1.0, 1.0], [0, 1], [0, 2]), shape=(1, 6))
    invalid.indices[:] = indices
    with pytest.raises(ValueError, match="malformed"):
        otl.PA().prequential(invalid, [1])


@pytest.mark.parametrize("learner", [otl.HomOTLMS(), otl.PAIO(kernel="gaussian"), otl.StackOTL()], ids=str)
def test_noncanonical_sparse_matrices_give_the_same_result_and_stay_unchanged(learner):
    """64-bit indices, in descending order, each value stored as two halves, zeros included."""
    indices = np.tile(np.arange(6)[::-1].repeat(2), len(X))
    noncanonical = sp.csr_array(
        (X[:, ::-1].repeat(2, axis=1).ravel() / 2, indices, np.arange(len(X) + 1) * 12), shape=X.shape
    )
    noncanonical.indices, noncanonical.indptr = (
        noncanonical.indices.astype(np.int64),
        noncanonical.indptr.astype(np.int64),
    )
    before = [array.copy() for array in (noncanonical.data, noncanonical.indices, noncanonical.indptr)]
    assert np.array_equal(
        clone(learner).fit(noncanonical, y).prequential(noncanonical, y), clone(learner).fit(X, y).prequential(X, y)
    )
    assert all(map(np.array_equal, before, (noncanonical.data, noncanonical.indices, noncanonical.indptr), strict=True))


def test_a_pipeline_passes_domains_on():
    names = np.arange(len(y)) % 2
    pipeline = make_pipeline(otl.FGM(B=2), otl.RowMinMax(), otl.HomOTLMS()).fit(X, y, homotlms__domain=names)
    assert pipeline[-1].sources_ == [0, 1]
    assert pipeline.score(X, y) > 0.6


@pytest.mark.parametrize("columns", [3, range(3), [0, 1, 2], [range(2), 2], ["a", "b", "c"], [True] * 3 + [False] * 3])
def test_a_source_covers_a_prefix_ranges_a_list_or_names(columns):
    frame = pd.DataFrame(X, columns=list("abcdef"))
    covered = frame[["a", "b", "c"]]
    expected = otl.PAIO().fit(covered, y).prequential(covered, y)
    assert np.array_equal(otl.PAIO(columns=columns).fit(frame, y).prequential(frame, y), expected)


@pytest.mark.parametrize(("parameters", "message"), [({"C": 0}, "C must be"), ({"kernel": "gausian"}, "'gaussian'")])
def test_parameters_are_checked(parameters, message):
    with pytest.raises(ValueError, match=message):
        otl.PA(**parameters).fit(X, y)


def test_sizes_past_the_limits_are_refused_by_name():
    with pytest.raises(ValueError, match="the limit is 33,554,432"):
        otl.PA().prequential(sp.csr_array((1, 2**30)), [1])
    with pytest.raises(ValueError, match="more weights than the limit"):
        otl.StackOTL().prequential(sp.csr_array((1, 2**24)), [1], classes=range(100))


def test_the_size_is_checked_without_any_data():
    otl.HomOTLMS().check_size(n_features=2**20, n_classes=2, n_sources=100)
    with pytest.raises(ValueError, match="1000 sources need more weights than the limit"):
        otl.HomOTLMS().check_size(n_features=2**20, n_classes=2, n_sources=1000)
    with pytest.raises(ValueError, match="at most 10,000 columns"):
        otl.AdaptiveRandomForest().check_size(n_features=2**18, n_classes=2, n_sources=0)
    with pytest.raises(ValueError, match="Only binary classification is supported by HetOTL"):
        otl.HetOTL().check_size(n_features=5, n_classes=3, n_sources=1)


@pytest.mark.parametrize("learner_class", [otl.HomOTLMS, otl.HetOTLMS])
def test_cloning_preserves_the_metadata_requests_and_the_source_models(learner_class):
    domain = np.arange(len(y)) % 2
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(otl.Standardize(), learner_class().set_fit_request(domain=True))
        assert len(cross_val_score(pipeline, X, y, params={"domain": domain}, cv=2, error_score="raise")) == 2
    source_model = LogisticRegression().fit(X, y)
    assert clone(learner_class(source_models=[source_model])).source_models[0] is source_model


def test_a_random_state_of_none_follows_the_global_generator():
    def compute_scores(global_seed):
        np.random.seed(global_seed)
        return otl.SourceOnly(random_state=None).fit(X, y).decision_function(X)

    assert np.array_equal(compute_scores(0), compute_scores(0))
    assert not np.array_equal(compute_scores(0), compute_scores(1))


def test_a_subclass_may_reuse_a_parameter_name_with_another_range():
    class Scaled(otl.PA):
        alpha: float = 1.0

    assert np.array_equal(Scaled(alpha=1.0).fit(X, y).predict(X), otl.PA().fit(X, y).predict(X))


def test_many_sources_are_split_in_the_order_of_their_first_rows():
    class SourceRecorder(otl.PA):
        def build(self, sources):
            self.sources = sources
            return super().build(None)

    domain = np.random.RandomState(0).permutation(3000) % 1000
    row_numbers = np.arange(3000.0)[:, None]
    sources = SourceRecorder().fit(row_numbers, np.arange(3000) % 2, domain).sources.each
    assert [source.name for source in sources] == list(dict.fromkeys(domain.tolist()))
    for source in sources[::50]:
        assert source.rows.copy_matrix().ravel().tolist() == np.flatnonzero(domain == source.name).tolist()
