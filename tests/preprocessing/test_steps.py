import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler, minmax_scale, normalize
from sklearn.utils import estimator_checks

from otl_bench import FGM, CCAMap, RowMinMax, Standardize, Tfidf, Translation, UnitRows
from otl_bench._numeric.rows import INDICATOR, NUMERIC, WORD, convert_to_dense
from tests.adaptation.support import TIMESTAMP

STEPS = [UnitRows, RowMinMax, Standardize, Tfidf, FGM, CCAMap, Translation]


@st.composite
def draw_counts(draw):
    """Some columns are frequent and some rare, and one row is empty."""
    rng = np.random.RandomState(draw(st.integers(0, 10**6)))
    X = rng.poisson(np.geomspace(3, 0.02, 30), (draw(st.integers(3, 400)), 30))
    X[1] = 0
    return X.astype(float)


@given(draw_counts(), st.sampled_from([np.array, sp.csr_array]))
def test_steps_agree_with_scikit_learn(X, convert):
    for step, expected in [
        (Tfidf(), TfidfTransformer(sublinear_tf=True).fit_transform(X)),
        (UnitRows(), normalize(X)),
        (RowMinMax(), minmax_scale(X, axis=1)),
        (Standardize(), StandardScaler().fit_transform(X)),
    ]:
        actual = step.fit_transform(convert(X))
        np.testing.assert_allclose(convert_to_dense(actual), convert_to_dense(expected), atol=1e-12)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("step", STEPS)
def test_each_step_is_a_scikit_learn_transformer(step):
    estimator_checks.check_estimator(step())
    for check in (
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
    ):
        check(step.__name__, step())


def test_fgm_keeps_the_names_types_and_masks_of_its_features():
    frame = pd.DataFrame({"noise": [0, 0, 0, 0], "signal": [1, -1, 1, -1], "zero": [0, 0, 0, 0]})
    step = FGM(B=1).set_output(transform="pandas").fit(frame, [1, 0, 1, 0])
    assert step.transform(frame).columns.tolist() == ["signal"]
    assert step.transform_feature_types(np.int8([NUMERIC, INDICATOR, WORD])).tolist() == [INDICATOR]
    assert step.transform_feature_types(None) is None
    assert step.transform_feature_mask(np.array([True, False, True])).tolist() == [False]


def test_steps_declare_their_feature_types():
    input_types = np.int8([INDICATOR, WORD])
    for step, expected in [(Tfidf, [WORD] * 2), (Standardize, [NUMERIC] * 2), (UnitRows, [INDICATOR, WORD])]:
        assert step().fit(np.eye(2)).transform_feature_types(input_types).tolist() == expected


def test_minmax_counts_zeros_and_shifts_a_row_with_a_negative_value():
    scaled = RowMinMax().fit_transform(sp.csr_array([[0, -1, 3], [0, 2, 4]]))
    assert convert_to_dense(scaled).tolist() == [[0.25, 0, 1], [0, 0.5, 1]]


def test_idf_counts_a_column_only_where_it_is_covered():
    X = np.array([[1, 1, 0, 1], [1, 1, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0]])
    idf = Tfidf().fit(X, coverage=[4, 2, 0, 4]).idf_
    assert idf[0] == idf[1] == 1
    assert 1 < idf[2] < idf[3]
    with pytest.raises(ValueError, match=r"coverage must have shape \(4,\), not \(2,\)"):
        Tfidf().fit(X, coverage=[4, 2])


@pytest.mark.parametrize("n_absent", [0, 50])
def test_standardize_keeps_the_variance_of_a_timestamp_column(n_absent):
    seconds = np.arange(50.0)
    covered = np.column_stack([TIMESTAMP + seconds, np.full(50, TIMESTAMP + 0.1), seconds])
    step = Standardize().fit(np.vstack([covered, np.zeros((n_absent, 3))]), coverage=[50, 50, 50])
    np.testing.assert_allclose(step.scale_, [seconds.std(), 1, seconds.std()])


def test_a_step_refuses_to_make_a_wide_matrix_dense():
    X = sp.csr_array(([1.0], ([0], [0])), shape=(2000, 473_856))
    assert sp.issparse(RowMinMax().fit_transform(X))
    for step, matrix in [(Standardize(), X), (RowMinMax(), -X)]:
        with pytest.raises(ValueError, match=f"{step.config_name} would make 2,000 sparse rows"):
            step.fit_transform(matrix)
