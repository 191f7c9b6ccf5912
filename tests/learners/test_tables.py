"""Learners that are given a DataFrame with categories and missing values."""

import numpy as np
import pandas as pd
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

import otl_bench as otl
from otl_bench._numeric.rows import INDICATOR, NUMERIC
from otl_bench.errors import DroppedColumnWarning

rng = np.random.RandomState(0)
frame = pd.DataFrame({"size": rng.normal(size=120), "color": rng.choice(["red", "blue", "green"], 120)})
y = np.where(frame["color"] == "red", 1, -1)
frame.loc[::7, "size"] = np.nan
X_source, y_source, X_target, y_target = frame[:80], y[:80], frame[80:], y[80:]
domain = np.arange(80) % 2


class SourceRecorder(otl.HetOTLMS):
    def build(self, sources):
        self.sources = sources
        return super().build(sources)


def test_a_table_is_encoded_by_an_encoder_that_is_fitted_on_the_sources():
    encoder = otl.TabularEncoder().fit(X_source)
    expected = otl.HomOTLMS().fit(encoder.transform(X_source), y_source, domain)
    actual = otl.HomOTLMS().fit(X_source, y_source, domain)
    expected_scores = otl.evaluate_prequential(expected, encoder.transform(X_target), y_target).scores
    assert np.array_equal(otl.evaluate_prequential(actual, X_target, y_target).scores, expected_scores)
    assert (actual.predict(X_target) == y_target).all()


def test_sources_get_the_feature_types_and_only_their_input_columns():
    model = SourceRecorder(columns={0: ["size"], 1: ["color"]}).fit(X_source, y_source, domain)
    size_source, color_source = model.sources.copy_if_borrowed().each
    assert NUMERIC in size_source.rows.feature_types[size_source.columns]
    assert set(color_source.rows.feature_types[color_source.columns]) == {INDICATOR}
    changed = X_source.copy()
    changed.loc[domain == 1, "size"] = 1e6
    changed.loc[domain == 0, "color"] = "purple"
    refitted = SourceRecorder(columns=model.columns).fit(changed, y_source, domain)
    assert np.array_equal(refitted.decision_function(X_target), model.decision_function(X_target))


def test_without_sources_no_later_row_changes_an_earlier_score():
    whole = otl.evaluate_prequential(otl.PA(), frame, y)
    assert np.array_equal(otl.evaluate_prequential(otl.PA(), frame[:20], y[:20]).scores, whole.scores[:20])
    assert (whole.y_pred == y)[60:].mean() > 0.9


@pytest.mark.parametrize(
    "model", [otl.PAIO(), otl.TransferPipeline([otl.UnitRows(), otl.PAIO()])], ids=["bare", "piped"]
)
def test_every_form_of_a_table_is_matched_by_name(model):
    expected = clone(model).fit(X_source, y_source).decision_function(X_target)
    records = [{key: value for key, value in row.items() if value == value} for row in frame.to_dict("records")]
    for table in (frame, polars.from_pandas(frame), records):
        model = clone(model).fit(table[:80], y_source)
        reordered = X_target[["color", "size"]].rename(columns=str.upper)
        for rows in (reordered, polars.from_pandas(reordered), records[80:]):
            assert np.array_equal(model.decision_function(rows), expected)
        assert model.predict(records[84:85]) == y[84]  # no row of this batch has a size
        for empty in (table[:0], []):
            assert model.predict(empty).shape == model.decision_function(empty).shape == (0,)
            assert len(model.partial_fit(empty, []).prequential(empty, [])) == 0
    with pytest.raises(ValueError, match="lacks columns that the model uses: 'size'"):
        model.predict(X_target[["color"]])
    with pytest.warns(UserWarning, match="unknown columns extra"):
        assert np.array_equal(model.decision_function(X_target.assign(extra=1)), expected)


def test_a_cell_may_be_missing_although_the_sources_had_none():
    model = otl.PAIO().fit(X_source[["size"]].fillna(5.0), y_source)
    assert model.decision_function([{"size": None}]) == 0


@pytest.mark.parametrize("values", [np.where(y > 0, "spring", "winter"), 1000 + 5.0 * y])
def test_a_column_that_is_blank_in_the_sources_is_learned(values):
    model = otl.PAIO().fit(pd.DataFrame({"coupon": [np.nan] * 20}), [1, -1] * 10)
    assert (model.prequential(pd.DataFrame({"coupon": values}), y) == y)[40:].mean() > 0.95


@pytest.mark.parametrize("first_value", [50.0, np.nan, 9999.0])
@pytest.mark.parametrize("learner", [otl.PA(), otl.AROW(), otl.StackOTL()], ids=str)
def test_without_sources_no_result_depends_on_the_first_row(learner, first_value):
    values = np.random.RandomState(0).normal(50, 5, 1000)
    labels = np.where(values > 50, 1, -1)
    values[0] = first_value
    assert np.mean(clone(learner).prequential(pd.DataFrame({"a": values}), labels) != labels) < 0.06


@pytest.mark.parametrize("is_chinese", [False, True])
def test_without_sources_text_is_learned(is_chinese):
    noise = np.random.RandomState(0).choice(list("我们觉得这个产品质量快递服务"), (len(y), 10))
    texts = [
        ("" if is_chinese else " ").join([*row, "满意" if label > 0 else "失望"])
        for row, label in zip(noise, y, strict=True)
    ]
    assert (otl.PA().prequential(pd.DataFrame({"review": texts}), y) == y)[60:].mean() > 0.9


@given(st.integers(0, 40), st.sampled_from([0.3, 1]), st.booleans())
def test_without_sources_a_backtest_equals_a_loop_of_calls(label_delay, label_fraction, is_sparse):
    table = frame.assign(notes="a few words of plain text") if is_sparse else frame
    steps = [otl.TabularEncoder(types={"notes": "text"} if is_sparse else None, n_word_features=8), otl.PA()]
    result = otl.evaluate_prequential(
        otl.TransferPipeline(steps), table, y, label_delay=label_delay, label_fraction=label_fraction
    )
    model = otl.TransferPipeline(steps)
    otl.evaluate_prequential(model, table[1:2], y[1:2], label_fraction=0)  # shows the types, and teaches nothing
    for t in range(60):
        assert model.decision_function(table[t : t + 1]) == pytest.approx(result.scores[t])
        arrived = t - label_delay
        if arrived >= 0 and (result.is_labeled is None or result.is_labeled[arrived]):
            model.partial_fit(table[arrived : arrived + 1], y[arrived : arrived + 1])


@pytest.mark.parametrize("n_sources", [0, 1, 2])
def test_a_row_counter_in_each_source_does_not_leak_the_label(n_sources):
    generator = np.random.RandomState(0)
    numbers = np.concatenate([generator.permutation(300) for _ in range(3)])
    table, labels = pd.DataFrame({"n": numbers, "x": generator.normal(size=900)}), np.where(numbers < 150, -1, 1)
    n_rows = 300 * n_sources
    with pytest.warns(DroppedColumnWarning, match="'n' is dropped"):
        model = otl.PA().fit(table[:n_rows], labels[:n_rows], np.arange(n_rows) // 300) if n_sources else otl.PA()
        assert 0.4 < np.mean(model.prequential(table[600:], labels[600:]) != labels[600:]) < 0.6
    with pytest.raises(ValueError, match="'n' predicts the label"):
        otl.PA().fit(table, labels)  # without `domain`, the values cannot settle it


def test_refitting_on_a_matrix_discards_the_encoder():
    model = otl.PA().fit(X_source, y_source).fit(np.eye(2), [1, -1])
    assert model.predict(np.eye(2)).tolist() == [1, -1]


@pytest.mark.parametrize("has_sources", [True, False])
@pytest.mark.parametrize("is_pipeline", [True, False])
def test_an_identifier_in_a_numeric_frame_does_not_leak_the_label(has_sources, is_pipeline):
    order = np.random.RandomState(0).permutation(200)
    numeric = pd.DataFrame({"CustomerId": order - 100, "size": np.random.RandomState(1).normal(size=200)})
    labels = np.where(order < 100, -1, 1)
    scores = []
    for X in (numeric, numeric[["size"]], numeric.to_numpy()):
        model = otl.PAIO(kernel="gaussian") if has_sources else otl.PA(kernel="gaussian")
        if is_pipeline:
            model = otl.TransferPipeline([model])
        if has_sources:
            model.fit(X[:100], labels[:100])
        scores.append(otl.evaluate_prequential(model, X[100:], labels[100:]).scores)
    assert np.allclose(scores[0], scores[1])
    assert np.mean(scores[2] * labels[100:] > 0) > 0.8  # an array keeps every column
