"""TabularEncoder."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from otl_bench import PA, TabularEncoder
from otl_bench._numeric.rows import INDICATOR, NUMERIC, WORD, convert_to_dense
from otl_bench.preprocessing import tabular
from otl_bench.schema.inference import infer_schema

SOURCE_CSV = """size,rate,plan,day,notes
1.5,10%,basic,31/01/2024,came late
?,20%,pro,01/02/2024,very good
2.5,35%,basic,15/06/2024,
4,5%,,02/02/2024,good price
"""
TARGET_ROWS = st.tuples(
    st.sampled_from(["3", "?", "-1e90", "1,200.50", "1,234"]),
    st.sampled_from(["12%", "", "0.5"]),
    st.sampled_from(["basic", "PRO", "new", "newer", "NA"]),
    st.sampled_from(["03/04/2024", "25/12/1999", "2024-05-06", ""]),
    st.sampled_from(["good", "", "unheard of"]),
)


def read_source():
    return pd.read_csv(io.StringIO(SOURCE_CSV))


def read_typed_source():
    return infer_schema([pd.read_csv(io.StringIO(SOURCE_CSV), dtype=str, keep_default_na=False)])[1]


def encode_frame(source, target, **parameters):
    return TabularEncoder(**parameters).set_output(transform="pandas").fit(source).transform(target)


def test_numbers_and_categories_equal_scikit_learn():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(5, 2, 50), "job": rng.choice(["a", "b", "c"], 50)})
    encoded = encode_frame(frame, frame)
    np.testing.assert_allclose(encoded[["x"]], StandardScaler().fit_transform(frame[["x"]]))
    one_hot = OneHotEncoder().fit(frame[["job"]])
    np.testing.assert_array_equal(encoded[one_hot.get_feature_names_out()], one_hot.transform(frame[["job"]]).toarray())
    assert not encoded.filter(like="unseen").any(axis=None)


@given(st.lists(TARGET_ROWS, min_size=2, max_size=6), st.sampled_from([{}, {"notes": "text"}]))
def test_no_other_target_row_changes_a_row_s_features(rows, types):
    encoder = TabularEncoder(types=types, n_word_features=64).fit(read_source())
    target = pd.DataFrame(rows, columns=read_source().columns)
    batch = convert_to_dense(encoder.transform(target))
    for index in range(len(rows)):
        np.testing.assert_array_equal(convert_to_dense(encoder.transform(target.iloc[[index]]))[0], batch[index])
    assert np.abs(batch).max() <= 50


def test_a_raw_data_frame_equals_the_typed_one():
    typed = read_typed_source()
    pd.testing.assert_frame_equal(encode_frame(read_source(), read_source()), encode_frame(typed, typed))


def test_a_missing_number_is_imputed_and_indicated():
    encoded = encode_frame(read_source(), read_source().assign(rate=[None, "17.5%", "17.5%", "17.5%"]))
    assert encoded.loc[1, ["size", "size_missing"]].tolist() == [0, 1]
    assert encoded["rate"].tolist() == pytest.approx([0] * 4)
    assert encoded.filter(like="unseen").sum(axis=1).tolist() == [2, 0, 0, 0]


def test_calendar_features_repeat_with_their_period():
    frame = pd.DataFrame({"day": pd.to_datetime(["2024-01-01 06:00", "2024-01-08 06:00", "2024-01-04 18:00"])})
    encoded = encode_frame(frame, frame)
    assert encoded["day_day_sin"].tolist() == pytest.approx([1, 1, -1])
    assert encoded["day_week_cos"][0] == pytest.approx(encoded["day_week_cos"][1])
    assert encoded["day_week_cos"][0] == pytest.approx(-encoded["day_week_cos"][2], abs=1e-6)


@pytest.mark.parametrize("n_source_rows", [0, 1, 4])
def test_categories_first_seen_in_the_target_are_learnable(n_source_rows):
    source = read_typed_source()[["plan"]][:n_source_rows]
    codes = np.arange(300) % 6
    X = TabularEncoder().fit(source).transform(pd.DataFrame({"plan": [f"new {code}" for code in codes]}))
    assert (PA().prequential(X, codes % 2, classes=[0, 1]) == codes % 2)[60:].all()


def test_rare_categories_share_buckets():
    frame = pd.DataFrame({"city": [f"c{index}" for index in range(100)] * 2 + ["common"] * 5})
    encoded = encode_frame(frame, frame, max_categories=1)
    assert encoded.filter(like="city").shape[1] == 17
    assert encoded["city_common"].sum() == 5
    assert len(encoded.drop_duplicates()) > 50


def test_extreme_values_keep_their_order():
    scores = encode_frame(pd.DataFrame({"x": [-1.0, 1]}), pd.DataFrame({"x": [3, 5, 1e3, 1e9]}))["x"]
    assert scores.is_monotonic_increasing
    assert scores[0] == 3
    assert scores[2] < scores[3] < 25


def test_identifiers_are_dropped_from_a_data_frame_but_not_from_a_matrix():
    frame = pd.DataFrame({"n": np.arange(30), "x": np.arange(30) % 3})
    assert list(TabularEncoder().fit(frame).column_types_) == ["x"]
    assert list(TabularEncoder(types={"n": "numeric"}).fit(frame).column_types_) == ["n", "x"]
    assert list(TabularEncoder().fit(frame.to_numpy()).column_types_) == ["x0", "x1"]


@given(st.integers(20, 200), st.floats(1e3, 1e90), st.sampled_from(["normal", "binary", "mostly 0"]))
def test_one_outlier_leaves_the_other_rows_scores(n_rows, outlier, kind):
    x = np.random.default_rng(n_rows).normal(size=n_rows)
    frame = pd.DataFrame({"x": {"normal": x, "binary": x > 0, "mostly 0": x * (np.arange(n_rows) < 4)}[kind] + 0.5})
    encoded = encode_frame(pd.concat([frame, pd.DataFrame({"x": [outlier]})]), frame)
    np.testing.assert_allclose(encoded["x"], encode_frame(frame, frame)["x"], atol=1e-9)


def test_frequent_categories_stay_apart_in_a_sparse_matrix():
    frame = pd.DataFrame({"city": [f"c{index}" for index in range(3000)] * 5})
    X = TabularEncoder().fit_transform(frame)
    assert (X.nnz, len(set(X.indices))) == (15_000, 3000)


def test_names_types_and_masks_describe_the_same_features():
    encoder = TabularEncoder(types={"notes": "text"}, n_word_features=8).fit(read_source())
    names = encoder.get_feature_names_out()
    types = dict(zip(names, encoder.transform_feature_types(None), strict=True))
    assert len(types) == encoder.transform(read_source()).shape[1]
    expected = {"size": NUMERIC, "size_missing": INDICATOR, "plan_pro": INDICATOR, "day_year_sin": NUMERIC}
    assert types.items() >= {**expected, "unseen_hash0": INDICATOR, "notes_word7": WORD}.items()
    masked = names[encoder.transform_feature_mask(np.array([True, False, False, False, True]))]
    assert list(masked) == ["size", "size_missing", *(f"notes_word{index}" for index in range(8))]
    assert encoder.transform_feature_mask(np.ones(5, bool)).all()


def test_sparse_output_equals_dense_output(monkeypatch):
    target = read_source().assign(plan=["x", "pro", "y", None], notes=list("abcd"), rate=[None, 1, None, 2])
    expected = TabularEncoder().fit(read_source()).transform(target)
    monkeypatch.setattr(tabular, "_MAX_DENSE_VALUES", 0)
    monkeypatch.setattr(tabular, "_BLOCK_ROWS", 3)
    actual = TabularEncoder().fit(read_source()).transform(target)
    assert sp.issparse(actual)
    np.testing.assert_array_equal(actual.toarray(), expected)


def test_columns_are_matched_by_name_after_pickling():
    encoder = TabularEncoder().fit(read_source())
    restored = pickle.loads(pickle.dumps(encoder))
    np.testing.assert_array_equal(restored.transform(read_source().iloc[:, ::-1]), encoder.transform(read_source()))
    with pytest.raises(ValueError, match="rate"):
        encoder.transform(read_source().drop(columns="rate"))


def test_errors_name_the_row_and_the_column():
    with pytest.raises(ValueError, match="row 2, column 'size': 'big' is not a number"):
        encode_frame(read_source(), read_source().assign(size=[1, 2, "big", 3]))
    with pytest.raises(ValueError, match="the nearest is 'notes'"):
        TabularEncoder(types={"note": "text"}).fit(read_source())


def test_scikit_learn_estimator_checks():
    check_estimator(TabularEncoder(), on_skip=None)


def test_a_numpy_duration_in_a_dict_is_in_seconds():
    encoder = TabularEncoder(scale=False).fit(pd.DataFrame({"wait": pd.to_timedelta([1.5, 4], "s")}))
    assert encoder.transform([{"wait": np.timedelta64(2 * 10**9, "ns")}])[0, 0] == 2
