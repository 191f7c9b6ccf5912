"""Learners that are given a DataFrame with categories and missing values."""

import numpy as np
import pandas as pd
import pytest

import otl_bench as otl
from otl_bench._numeric.rows import INDICATOR, NUMERIC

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


class TableLearner(otl.PA):
    accepts_tables = True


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


def test_missing_numbers_need_a_learner_that_accepts_tables():
    with pytest.raises(ValueError, match="NaN"):
        otl.PA().fit(X_source[["size"]], y_source)
    assert hasattr(TableLearner().fit(X_source[["size"]], y_source), "encoder_")


def test_a_number_that_is_missing_only_in_the_target_is_the_source_mean():
    complete = X_source[["size"]].fillna(5.0)
    model = TableLearner().fit(complete, y_source)
    expected = model.decision_function(X_target[["size"]].fillna(complete.mean()))
    assert np.array_equal(model.decision_function(X_target[["size"]]), expected)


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
